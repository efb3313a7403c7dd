"""What repeated runs say of an application: the range of each figure, and whether a change is beyond it."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Literal, TypedDict

from clew.simulate.workload.metrics import AppResult

Range = tuple[float, float]
Verdict = Literal["better", "worse"] | None

NOTICEABLE_SHARE = 0.05
NOTICEABLE_HEARTBEATS = 2


class AppRanges(TypedDict):
    waited_s: Range | None
    run_s: Range | None
    memory_gb_s: Range | None


def range_of(values: Iterable[float | None]) -> Range | None:
    known = [value for value in values if value is not None]
    return (min(known), max(known)) if known else None


def app_ranges(runs: Sequence[AppResult]) -> AppRanges:
    return {
        "waited_s": range_of(run["waited_s"] for run in runs),
        "run_s": range_of(run["run_s"] for run in runs),
        "memory_gb_s": range_of(run["memory_gb_s"] for run in runs),
    }


def verdict(before: Sequence[AppResult], after: Sequence[AppResult], heartbeat_s: float) -> Verdict:
    """By when it ends; failing that, by when it gets its AM. Even so it can lose containers, or get fewer."""
    noise_s = NOTICEABLE_HEARTBEATS * heartbeat_s
    if found := _beyond([*map(_is_cut_short, before)], [*map(_is_cut_short, after)], 0):
        return found
    for figure in (_end_s, _start_s):
        if found := _beyond([*map(figure, before)], [*map(figure, after)], noise_s):
            return found
    if min(run["preempted"] for run in after) > max(run["preempted"] for run in before):
        return "worse"
    if max(run["containers"] for run in after) < min(run["containers"] for run in before):
        return "worse"
    return None


def was_rejected(run: AppResult) -> bool:
    return run["state"] in ("FAILED", "REFUSED") and run["wait_s"] is None and not run["memory_gb_s"]


def _is_cut_short(run: AppResult) -> float:
    """To be turned away is worse than to be killed, as at the end of a lifetime, and neither is a quick end."""
    return 2 if was_rejected(run) else run["state"] == "KILLED"


def _start_s(run: AppResult) -> float:
    return inf if run["wait_s"] is None else run["wait_s"]


def _end_s(run: AppResult) -> float:
    return inf if run["run_s"] is None else (run["wait_s"] or 0) + run["run_s"]


def _beyond(before: list[float], after: list[float], noise: float) -> Verdict:
    """Less is better."""
    if max(after) + max(noise, NOTICEABLE_SHARE * max(after)) < min(before):
        return "better"
    if max(before) + max(noise, NOTICEABLE_SHARE * max(before)) < min(after):
        return "worse"
    return None
