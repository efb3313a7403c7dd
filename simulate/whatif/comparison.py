"""Runs the baseline and the what-if, and sets them beside what happened."""

from collections import defaultdict
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from statistics import fmean
from typing import Literal, TypedDict, get_args

import msgspec

from clew.core.rm.resource_manager import SCHEDULER_VERSION
from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.events.ids import host_and_port
from clew.replay.names import identify
from clew.replay.recorder import recording
from clew.simulate.run_progress import RunNote
from clew.simulate.whatif.changes import Changes, baseline_of, changed
from clew.simulate.whatif.extraction import extract
from clew.simulate.whatif.history import History
from clew.simulate.whatif.metrics import AppResult
from clew.simulate.whatif.simulation import Simulation
from clew.simulate.whatif.workload import Workload
from clew.store.packing import pack_text
from clew.store.reader import Reader

Side = Literal["actual", "baseline", "whatif"]
SIDES: tuple[Side, ...] = get_args(Side)

Progress = Callable[[float], None]

_REFUSED = AppResult(state="REFUSED", wait_s=None, waited_s=None, run_s=None, memory_gb_s=0, preempted=0)


class AppComparison(TypedDict):
    id: str
    name: str | None
    user: str | None
    queue: str | None
    actual: AppResult
    baseline: AppResult
    whatif: AppResult


def compare(reader: Reader, changes: Changes, out: Path | None, progress: Progress) -> dict[str, object]:
    if out and out.exists():
        raise ClewError(f"{out} exists already; --out makes a new store")
    changes = changes._replace(drop_nodes=[node for text in changes.drop_nodes for node in _nodes_named(reader, text)])
    notes: list[str] = []
    history = History(reader)
    workload = extract(history, notes)
    if not workload.jobs:
        raise ClewError(f"{reader.path} shows no application at work, so there is no workload to run")
    baseline = baseline_of(workload, changes, history.cluster.scheduler == "fair", notes)
    whatif = changed(baseline, changes, notes)
    actual = history.metrics.rows(workload.end_ms)
    before = after = _simulate(baseline, "baseline", notes, lambda share: progress(share / 2))
    if out or whatif != baseline:
        after = _simulate(whatif, "what-if", notes, lambda share: progress(0.5 + share / 2), out, reader)
    apps = [
        AppComparison(
            id=app.id,
            name=app.name,
            user=app.user,
            queue=app.queue or app.asked_queue,
            actual=actual[app.id],
            baseline=before.get(app.id, _REFUSED),
            whatif=after.get(app.id, _REFUSED),
        )
        for app in (history.metrics.apps[job.id] for job in workload.jobs)
    ]
    # One that was under way when the log began starts afresh in a simulation, so its times cannot be held to its own.
    earlier = {job.id for job in workload.jobs if workload.began_earlier(job)}
    whole = [app for app in apps if app["id"] not in earlier]
    return {
        "demand": "recorded" if workload.known.all_asks else "inferred",
        "heartbeat_s": workload.heartbeat_ms / 1000,
        "baseline_error": {"wait": _error(whole, "waited_s"), "run": _error(whole, "run_s")},
        "total": _summary(apps),
        "queues": _queues(apps),
        "apps": apps,
        "out": str(out) if out else None,
        "notes": notes + _rejections(apps),
    }


def _nodes_named(reader: Reader, text: str) -> list[str]:
    nodes = [row["id"] for row in reader.rows("SELECT id FROM nodes")]
    try:
        thing = identify(reader, text)
    except ClewError:
        nearest = get_close_matches(text[:200], nodes, n=3, cutoff=0) or ["none"]
        raise ClewError(f"--drop-node {text}: that names no one node; the nearest are {', '.join(nearest)}") from None
    if named := [node for node in nodes if thing.id in (node, host_and_port(node)[0])]:
        return named
    raise ClewError(f"--drop-node {text}: that is no node, but the {thing.kind} {thing.id}")


def _simulate(
    workload: Workload,
    title: str,
    notes: list[str],
    progress: Progress,
    out: Path | None = None,
    origin: Reader | None = None,
) -> dict[str, AppResult]:
    if out and origin:
        with recording(out, "run", origin.zone, [origin.path]) as recorder:
            note = msgspec.json.encode(RunNote(SCHEDULER_VERSION)).decode()
            text = recorder.add_text(f"what-if of {origin.path.name}", pack_text(""), note=note)
            simulation = Simulation(workload, recorder.cluster, lambda events: recorder.append_decided(events, text))
            rows = simulation.run(progress)
    else:
        cluster = Cluster()
        simulation = Simulation(workload, cluster, lambda _: cluster.outbox.clear())
        rows = simulation.run(progress)
    for op, (count, example) in simulation.refusals.items():
        notes.append(f"in the {title} the RM refused {count:,} of the {op} commands, the last with: {example}")
    return rows


def _error(apps: list[AppComparison], figure: Literal["waited_s", "run_s"]) -> dict[str, object]:
    """The baseline's, over the applications that have the figure in both. `share` is of the sum of the real ones."""
    pairs = [(real, app["baseline"][figure]) for app in apps if (real := app["actual"][figure]) is not None]
    errors = [abs(simulated - real) for real, simulated in pairs if simulated is not None]
    real_s = sum(real for real, simulated in pairs if simulated is not None)
    return {
        "apps": len(errors),
        "missing": len(pairs) - len(errors),
        "mean_s": round(fmean(errors), 3) if errors else None,
        "max_s": round(max(errors), 3) if errors else None,
        "share": round(sum(errors) / real_s, 4) if real_s else None,
    }


def _queues(apps: list[AppComparison]) -> list[dict[str, object]]:
    by_queue = defaultdict[str | None, list[AppComparison]](list)
    for app in apps:
        by_queue[app["queue"]].append(app)
    return [{"id": path, **_summary(by_queue[path])} for path in sorted(by_queue, key=str)]


def _summary(apps: list[AppComparison]) -> dict[str, object]:
    """A mean is over the applications that have the figure on all three sides, so that the three can be compared."""
    summary: dict[str, object] = {"apps": len(apps)}
    waited = [app for app in apps if all(app[side]["waited_s"] is not None for side in SIDES)]
    ran = [app for app in apps if all(app[side]["run_s"] is not None for side in SIDES)]
    for side in SIDES:
        waits = [app[side]["waited_s"] or 0.0 for app in waited]
        summary[side] = {
            "mean_wait_s": round(fmean(waits), 3) if waits else None,
            "max_wait_s": max(waits, default=None),
            "mean_run_s": round(fmean(app[side]["run_s"] or 0.0 for app in ran), 3) if ran else None,
            "ended": sum(app[side]["state"] in ("FINISHED", "FAILED", "KILLED") for app in apps),
            "memory_gb_s": round(sum(app[side]["memory_gb_s"] for app in apps), 1),
            "preempted": sum(app[side]["preempted"] for app in apps),
        }
    return summary


def _rejections(apps: list[AppComparison]) -> list[str]:
    notes = []
    for side, title in zip(SIDES[1:], ("baseline", "what-if"), strict=True):
        lost = [app for app in apps if _was_rejected(app[side]) and not _was_rejected(app["actual"])]
        if lost:
            queues = ", ".join(sorted({str(app["queue"]) for app in lost})[:5])
            notes.append(
                f"the {title} rejects {len(lost):,} of the applications that were accepted in reality: {queues}"
            )
    return notes


def _was_rejected(side: AppResult) -> bool:
    return side["state"] in ("FAILED", "REFUSED") and side["wait_s"] is None and not side["memory_gb_s"]
