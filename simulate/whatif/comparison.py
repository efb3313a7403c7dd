"""Runs the baseline and the what-if, and sets them beside what happened."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import msgspec

from clew.core.config.fair.names import ALLOCATIONS, WHOLE_FILE
from clew.core.rm.resource_manager import SCHEDULER_VERSION
from clew.events.errors import ClewError
from clew.events.ids import host_and_port
from clew.events.text.times import utc_text
from clew.replay.names import identify
from clew.replay.writing.recorder import recording
from clew.simulate.run_progress import RunNote
from clew.simulate.whatif.baseline import Recorded, UnknownSettings, baseline_of, read_recorded
from clew.simulate.whatif.changes import Changes, changed
from clew.simulate.whatif.differences import differences
from clew.simulate.whatif.results import Results
from clew.simulate.whatif.schedulers import CAPACITY_QUEUES
from clew.simulate.whatif.simulation import Simulation
from clew.simulate.whatif.trials import Outcome, Progress, run_trials
from clew.simulate.whatif.variation import Variation, variations_of
from clew.simulate.workload.model import Workload
from clew.simulate.workload.period import Period
from clew.store.packing import pack_text
from clew.store.reader import Reader


def compare(
    reader: Reader, period: Period, changes: Changes, repeats: int | None, out: Path | None, progress: Progress
) -> dict[str, object]:
    if out and out.exists():
        raise ClewError(f"{out} exists already; --out makes a new store")
    changes = changes._replace(drop_nodes=[node for text in changes.drop_nodes for node in _nodes_named(reader, text)])
    notes: list[str] = []
    recorded, baseline, changes = _baseline(reader, period, changes, notes)
    whatif = changed(baseline, changes, notes, recorded.clock)
    variations = variations_of(baseline, repeats)
    sides = [baseline] if whatif == baseline else [baseline, whatif]
    done = dict(run_trials([(side, variation) for side in sides for variation in variations], progress))
    outcomes = [done[index] for index in range(len(done))]
    before, after = outcomes[: len(variations)], outcomes[-len(variations) :]
    if out:
        _keep(whatif, out, reader)
    results = Results(recorded, before, after, recorded.apps.keys() - {job.id for job in whatif.jobs})
    copies = [job for job in whatif.jobs if job.copy_of and job.id in after[0].apps]
    different = differences(baseline.settings[0][1], whatif.settings[0][1], changes.settings)
    unset = [one for one in different if one["baseline"] is None and one["name"] not in changes.settings]
    if unset and not (baseline.known.all_settings or changes.baseline_conf):
        notes.append("what the baseline has as not set may only be missing from the store; --baseline-conf would tell")
    return {
        **description(baseline, variations),
        "differences": different,
        "baseline_error": results.baseline_error(),
        "total": results.total(),
        "queues": results.queues(),
        "apps": results.apps,
        "copies": [{"of": job.copy_of, "queue": job.queue, "whatif": after[0].apps[job.id]} for job in copies],
        "out": str(out) if out else None,
        "notes": notes + refusals("baseline", before[0]) + refusals("what-if", after[0]) + results.rejections(),
    }


def description(workload: Workload, variations: Sequence[Variation]) -> dict[str, object]:
    """What was simulated, and how often."""
    known = workload.known
    return {
        "from": utc_text(workload.start_ms),
        "to": utc_text(workload.end_ms),
        "demand": "recorded" if known.all_asks else "observed" if workload.asks_observed else "inferred",
        "hungry": [job.id for job in workload.hungry_jobs()],
        "heartbeat_s": workload.heartbeat_ms / 1000,
        "repeats": len(variations),
    }


def refusals(title: str, outcome: Outcome) -> list[str]:
    return [
        f"in the {title} the RM refused {count:,} of the {op} commands, the last with: {example}"
        for op, (count, example) in outcome.refusals.items()
    ]


def _baseline(reader: Reader, period: Period, changes: Changes, notes: list[str]) -> tuple[Recorded, Workload, Changes]:
    """Where the store lacks the settings, a `--conf` beside other changes is the file that held, and no change."""
    recorded = read_recorded(reader, period, notes, changes.baseline_conf)
    try:
        return recorded, baseline_of(recorded, changes.baseline_conf, notes), changes
    except UnknownSettings:
        has_others = changes.settings or changes.add_nodes or changes.drop_nodes or changes.scale
        if has_others and (WHOLE_FILE if recorded.was_fair else CAPACITY_QUEUES) in changes.conf:
            notes[:] = ["the store does not show the settings, so those of --conf are taken to have held"]
            held = {**changes.baseline_conf, **changes.conf}
            return _baseline(reader, period, changes._replace(conf={}, baseline_conf=held), notes)
        if recorded.was_fair and not any(name.startswith(ALLOCATIONS) for name in (*changes.conf, *changes.settings)):
            notes.append(
                "the store has no allocation file, so the baseline has equal weights and the default limits; "
                "give the one that held with --baseline-conf"
            )
            return recorded, baseline_of(recorded, {**changes.baseline_conf, WHOLE_FILE: "parent"}, notes), changes
        raise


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


def _keep(workload: Workload, out: Path, origin: Reader) -> None:
    """The run with the times on record, as a new store."""
    with recording(out, "run", origin.zone, [origin.path]) as recorder:
        note = msgspec.json.encode(RunNote(SCHEDULER_VERSION)).decode()
        text = recorder.add_text(f"what-if of {origin.path.name}", pack_text(""), note=note)
        Simulation(workload, recorder.cluster, lambda events: recorder.append_decided(events, text), Variation()).run(
            lambda _: None
        )
