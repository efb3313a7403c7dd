"""Sets the runs of the baseline and of a what-if beside what happened."""

from collections import defaultdict
from collections.abc import Sequence, Set
from statistics import fmean
from typing import Literal, NamedTuple, TypedDict, get_args

from clew.simulate.whatif.baseline import Recorded
from clew.simulate.whatif.ranges import AppRanges, Range, Verdict, app_ranges, range_of, verdict, was_rejected
from clew.simulate.whatif.trials import Outcome
from clew.simulate.workload.metrics import AppResult

Side = Literal["actual", "baseline", "whatif"]
Figure = Literal["waited_s", "run_s", "memory_gb_s"]
SIDES: tuple[Side, ...] = get_args(Side)
SIMULATED = SIDES[1:]

_REFUSED = AppResult(state="REFUSED", wait_s=None, waited_s=None, run_s=None, memory_gb_s=0, preempted=0, containers=0)


class AppComparison(TypedDict):
    """A side's own figures are from the run with the times on record, and its ranges from all runs."""

    id: str
    name: str | None
    user: str | None
    queue: str | None
    actual: AppResult
    baseline: AppResult
    whatif: AppResult
    ranges: dict[Side, AppRanges]
    verdict: Verdict


class Totals(TypedDict):
    mean_wait_s: float | None
    max_wait_s: float | None
    mean_run_s: float | None
    ended: int
    memory_gb_s: float
    preempted: int


class Summary(TypedDict):
    id: str | None
    apps: int
    better: int
    worse: int
    actual: Totals
    baseline: Totals
    whatif: Totals
    ranges: dict[Side, dict[str, Range | None]]


class Error(TypedDict):
    apps: int
    missing: int
    mean_s: float | None
    max_s: float | None
    share: float | None


class _Runs(NamedTuple):
    app: AppComparison
    sides: dict[Side, list[AppResult]]


class Results:
    """`left_out` are the applications that the what-if does not submit."""

    def __init__(
        self, recorded: Recorded, before: Sequence[Outcome], after: Sequence[Outcome], left_out: Set[str] = frozenset()
    ) -> None:
        self._workload = recorded.workload
        # An INFO log shows few heartbeats, so it dates what a wait depends on only to within one.
        is_inferred = not (self._workload.known.all_asks or self._workload.asks_observed)
        self._margin_s = self._workload.heartbeat_ms / 2000 if is_inferred and len(before) > 1 else 0
        self._runs: list[_Runs] = []
        for key, app in recorded.apps.items():
            absent = _REFUSED | {"state": "LEFT_OUT"} if key in left_out else _REFUSED
            baselines = [outcome.apps.get(key, _REFUSED) for outcome in before]
            whatifs = [outcome.apps.get(key, absent) for outcome in after]
            row = AppComparison(
                id=key,
                name=app.name,
                user=app.user,
                queue=app.queue or app.asked_queue,
                actual=recorded.actual[key],
                baseline=baselines[0],
                whatif=whatifs[0],
                ranges={"baseline": app_ranges(baselines), "whatif": app_ranges(whatifs)},
                verdict=None if key in left_out else verdict(baselines, whatifs, self._workload.heartbeat_ms / 1000),
            )
            self._runs.append(_Runs(row, {"actual": [row["actual"]], "baseline": baselines, "whatif": whatifs}))
        self.apps = [runs.app for runs in self._runs]

    def total(self) -> Summary:
        return _summary("all", self._runs, self._margin_s)

    def queues(self) -> list[Summary]:
        by_queue = defaultdict[str | None, list[_Runs]](list)
        for runs in self._runs:
            by_queue[runs.app["queue"]].append(runs)
        return [_summary(path, by_queue[path], self._margin_s) for path in sorted(by_queue, key=str)]

    def baseline_error(self) -> dict[str, object]:
        """One that was under way in an unknown state starts afresh, so its times cannot be held to its own."""
        earlier = {job.id for job in self._workload.jobs if self._workload.began_earlier(job)}
        whole = [app for app in self.apps if app["id"] not in earlier]
        real, simulated = (sum(app[side]["memory_gb_s"] for app in self.apps) for side in SIDES[:2])
        memory = {
            "actual_gb_s": round(real, 1),
            "baseline_gb_s": round(simulated, 1),
            "share": round(abs(simulated - real) / real, 4) if real else None,
        }
        return {"wait": _error(whole, "waited_s"), "run": _error(whole, "run_s"), "memory": memory}

    def rejections(self) -> list[str]:
        notes = []
        for side, title in zip(SIMULATED, ("baseline", "what-if"), strict=True):
            if lost := [app for app in self.apps if was_rejected(app[side]) and not was_rejected(app["actual"])]:
                queues = ", ".join(sorted({str(app["queue"]) for app in lost})[:5])
                notes.append(
                    f"the {title} rejects {len(lost):,} of the applications that were accepted in reality: {queues}"
                )
        return notes


def _error(apps: list[AppComparison], figure: Figure) -> Error:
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


def _summary(key: str | None, apps: list[_Runs], margin_s: float) -> Summary:
    totals = {side: [_totals(apps, side, run) for run in range(len(apps[0].sides[side]))] for side in SIDES}
    return {
        "id": key,
        "apps": len(apps),
        "better": sum(runs.app["verdict"] == "better" for runs in apps),
        "worse": sum(runs.app["verdict"] == "worse" for runs in apps),
        "actual": totals["actual"][0],
        "baseline": totals["baseline"][0],
        "whatif": totals["whatif"][0],
        "ranges": {side: _ranges(totals[side], margin_s) for side in SIMULATED},
    }


def _ranges(runs: list[Totals], margin_s: float) -> dict[str, Range | None]:
    waits = range_of(run["mean_wait_s"] for run in runs)
    return {
        "mean_wait_s": waits and (round(max(0.0, waits[0] - margin_s), 3), round(waits[1] + margin_s, 3)),
        "max_wait_s": range_of(run["max_wait_s"] for run in runs),
        "mean_run_s": range_of(run["mean_run_s"] for run in runs),
        "memory_gb_s": range_of(run["memory_gb_s"] for run in runs),
    }


def _totals(apps: list[_Runs], side: Side, run: int) -> Totals:
    waits, lengths = _comparable(apps, "waited_s", side, run), _comparable(apps, "run_s", side, run)
    results = [runs.sides[side][run] for runs in apps]
    return {
        "mean_wait_s": round(fmean(waits), 3) if waits else None,
        "max_wait_s": max(waits, default=None),
        "mean_run_s": round(fmean(lengths), 3) if lengths else None,
        "ended": sum(one["state"] in ("FINISHED", "FAILED", "KILLED") for one in results),
        "memory_gb_s": round(sum(one["memory_gb_s"] for one in results), 1),
        "preempted": sum(one["preempted"] for one in results),
    }


def _comparable(apps: list[_Runs], figure: Figure, side: Side, run: int) -> list[float]:
    """Of the applications that have the figure on all three sides, so that the three can be compared."""
    shared = (runs for runs in apps if all(runs.app[one][figure] is not None for one in SIDES))
    return [value for runs in shared if (value := runs.sides[side][run][figure]) is not None]
