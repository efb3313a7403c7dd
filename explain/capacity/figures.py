"""One queue's window as stretches in which nothing changed, and the figures that follow from them."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypedDict

from clew.events.text.times import utc_text
from clew.explain.capacity.levels import Limits
from clew.explain.capacity.unknown_times import Doubt, Level
from clew.explain.report.am_waits import Wait

NOTICED_WAIT_MS = 10_000
"""A shorter wait for an AM is a matter of heartbeats, not of room."""


class QueueCapacity(TypedDict):
    """The two limits are those at the window's end.

    Usage is exact for the `known` share of the window. `covered_s` adds that with an estimate or a lower bound.
    """

    id: str
    guaranteed_mb: int | None
    max_mb: int | None
    mean_mb: float | None
    p95_mb: int | None
    peak_mb: int | None
    peak_time: str | None
    above_guarantee_s: float | None
    at_max_s: float | None
    idle_guarantee_mb: float | None
    waits: int
    wait_p95_s: float | None
    longest_wait_s: float | None
    waiting_s: float
    preempted: int | None
    covered_s: float
    limits_known_s: float
    known: float
    complete: bool
    verdict: str | None
    advice: str | None


class Stretch(NamedTuple):
    from_ms: int
    to_ms: int
    used_mb: int | None
    guaranteed_mb: int | None
    max_mb: int | None
    is_at_max: bool  # Not even the smallest of its containers would fit.
    waiting: int  # For an AM, and for long enough to notice.
    has_asks: bool
    doubt: Doubt

    @property
    def ms(self) -> int:
        return self.to_ms - self.from_ms


def stretches(
    usage: list[Level], limits: list[Limits], waits: Sequence[Wait], to_ms: int, least_mb: int
) -> Iterator[Stretch]:
    noticed = [wait for wait in waits if wait.length_ms >= NOTICED_WAIT_MS]
    counts = sorted([(wait.start_ms, 1) for wait in noticed] + [(wait.end_ms, -1) for wait in noticed])
    level, limit, waiting, since_ms = usage[0], Limits(0), 0, usage[0].ms
    changes: Iterable[Level | Limits | tuple[int, int]]
    changes = heapq.merge(usage, limits, counts, [(to_ms, 0)], key=lambda change: change[0])
    for change in changes:
        if (ms := min(change[0], to_ms)) > since_ms:
            is_at_max = bool(level.used_mb and limit.max_mb and level.used_mb + least_mb > limit.max_mb)
            has_asks = bool(level.pending_mb)
            yield Stretch(since_ms, ms, level.used_mb, *limit[1:], is_at_max, waiting, has_asks, level.doubt)
            since_ms = ms
        if isinstance(change, Level):
            level = change
        elif isinstance(change, Limits):
            limit = change
        else:
            waiting += change[1]


def figures(
    path: str,
    timeline: list[Stretch],
    highs: Iterable[Level],
    limits: Limits,
    waits: Sequence[Wait],
    preempted: int | None,
) -> QueueCapacity:
    held = Counter[int]()
    above_ms = at_max_ms = idle = guaranteed_ms = limited_ms = 0
    for from_ms, to_ms, used_mb, guaranteed_mb, max_mb, is_at_max, *_ in timeline:
        if used_mb is None:
            continue
        held[used_mb] += (ms := to_ms - from_ms)
        if guaranteed_mb is not None:
            guaranteed_ms += ms
            above_ms += ms * (used_mb > guaranteed_mb)
            idle += ms * max(guaranteed_mb - used_mb, 0)
        limited_ms += ms * (max_mb is not None)
        at_max_ms += ms * is_at_max
    covered_ms, whole_ms = held.total(), sum(stretch.ms for stretch in timeline)
    known_ms = covered_ms - sum(stretch.ms for stretch in timeline if stretch.doubt)
    if min(guaranteed_ms, limited_ms) < covered_ms / 2:  # So little of the time would mislead.
        guaranteed_ms = limited_ms = 0
    peak = max((one for one in highs if one.used_mb is not None), key=lambda one: one.used_mb or 0, default=None)
    lengths = Counter(wait.length_ms for wait in waits)
    return {
        "id": path,
        "guaranteed_mb": limits.guaranteed_mb,
        "max_mb": limits.max_mb,
        "mean_mb": round(sum(mb * ms for mb, ms in held.items()) / covered_ms, 1) if covered_ms else None,
        "p95_mb": _percentile(held, 0.95) if covered_ms else None,
        "peak_mb": peak.used_mb if peak else None,
        "peak_time": utc_text(peak.ms) if peak and peak.used_mb else None,
        "above_guarantee_s": above_ms / 1000 if guaranteed_ms else None,
        "at_max_s": at_max_ms / 1000 if limited_ms else None,
        "idle_guarantee_mb": round(idle / guaranteed_ms, 1) if guaranteed_ms else None,
        "waits": len(waits),
        "wait_p95_s": _percentile(lengths, 0.95) / 1000 if waits else None,
        "longest_wait_s": max(lengths) / 1000 if waits else None,
        "waiting_s": sum(stretch.ms for stretch in timeline if stretch.waiting) / 1000,
        "preempted": preempted,
        "covered_s": covered_ms / 1000,
        "limits_known_s": limited_ms / 1000,
        "known": round(known_ms / whole_ms, 4) if whole_ms else 0,
        "complete": known_ms == whole_ms and peak is not None,
        "verdict": None,
        "advice": None,
    }


def _percentile(weights: Mapping[int, int], share: float) -> int:
    """By nearest rank."""
    values, wanted = sorted(weights), share * sum(weights.values())
    reached = accumulate(weights[value] for value in values)
    return next(value for value, weight in zip(values, reached, strict=True) if weight >= wanted)
