"""Whether a leaf queue has too much of the cluster, or too little."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable

from clew.events.text.durations import duration
from clew.explain.capacity.figures import QueueCapacity, Stretch
from clew.explain.wording import count

TITLES = {
    "too-little": "Too little",
    "crowded-out": "Crowded out",
    "other-limit": "Other limit",
    "too-much": "Too much",
    "enough": "Enough",
    "unknown": "Unknown",
}
_LEAST_MS, _ALWAYS_MS, _SHARE = 30_000, 3_600_000, 0.05
"""A shortage counts from 5% of the window. Half a minute never does, and an hour always."""
_SURE = 0.8
"""A lower bound can show that a queue is short of room, but not that it has enough."""
_PREEMPTED_SHARE = 0.01
_SHORTAGES = {
    "maximum": ("too-little", "at its maximum"),
    "parent": ("too-little", "with a queue above it at its maximum"),
    "guarantee": ("too-little", "with its guarantee used up and the cluster full"),
    "full": ("too-little", "while the cluster was full"),
    "lent": ("crowded-out", "below its guarantee, which other queues held; preemption returns it"),
    "room": ("other-limit", "with memory to spare, as under an AM or user limit"),
}


def verdict(row: QueueCapacity, timeline: list[Stretch], above: list[list[Stretch]], ended: int) -> tuple[str, str]:
    """One of TITLES, and a clause that follows the queue's name.

    `above` has its ancestors' timelines, from root. `ended` is how many of its containers ended in the window.
    """
    limited_ms, p95_mb, guaranteed_mb = 1000 * row["limits_known_s"], row["p95_mb"], row["guaranteed_mb"]
    sure = _share(timeline, lambda one: one.used_mb is not None and one.doubt != "at-least")
    unsure = "unknown", f"has a usage that is not known for {percent(1 - sure)} of the time"
    if p95_mb is None:
        return unsure
    is_low = _share(timeline, lambda one: one.doubt == "at-least") > 0
    needs = f"its 95th percentile is {'at least ' * is_low}{size(p95_mb)}"
    needs += f", and its guarantee {size(guaranteed_mb)}" if guaranteed_mb else ""
    lost = f"lost {count(row['preempted'] or 0, 'container')} to preemption"
    also = f", and {lost}" * bool(row["preempted"])
    waiting = _waiting(row, _shortages(timeline, above))
    if waiting and waiting[0] != "unknown":
        return waiting[0], waiting[1] + also + f"; {needs}" * (waiting[0] == "too-little")
    # An INFO log does not show what running applications lack, so living beyond the guarantee has to tell it.
    if (at_max_ms := 1000 * (row["at_max_s"] or 0)) >= max(limited_ms / 4, _LEAST_MS):
        return "too-little", f"was at its maximum for {at_max_ms / limited_ms:.0%} of the time{also}; {needs}"
    if guaranteed_mb and (above_ms := 1000 * (row["above_guarantee_s"] or 0)) >= max(limited_ms / 4, _LEAST_MS):
        return "too-little", f"lived on borrowed room for {above_ms / limited_ms:.0%} of the time{also}; {needs}"
    if (row["preempted"] or 0) > _PREEMPTED_SHARE * ended:
        return "too-little", f"{lost}, of {ended:,} that ended; {needs}"
    if waiting or sure < _SURE:
        return waiting or unsure
    if guaranteed_mb is None:
        return "unknown", f"has a guarantee that the events do not show; {needs}"
    if p95_mb < guaranteed_mb / 2:
        idle = f"left {size(guaranteed_mb - p95_mb)} of its {size(guaranteed_mb)} idle for 95% of the time{also}"
        return "too-much", idle + f"; its peak was {size(row['peak_mb'] or 0)}" * (row["peak_mb"] != p95_mb)
    return "enough", f"shows no lasting shortage{also}; {needs}"


def _share(timeline: list[Stretch], holds: Callable[[Stretch], bool]) -> float:
    return sum(one.ms for one in timeline if holds(one)) / (sum(one.ms for one in timeline) or 1)


def _waiting(row: QueueCapacity, shortages: Counter[str]) -> tuple[str, str] | None:
    """A wait that the window cuts counts at its whole length. The shortage is the main one of those that are known."""
    total_ms, longest_ms = shortages.total(), round(1000 * (row["longest_wait_s"] or 0))
    least_ms = max(min(_SHARE * 1000 * row["covered_s"], _ALWAYS_MS), _LEAST_MS)
    if not total_ms or max(total_ms, longest_ms) < least_ms:
        return None
    total_ms = max(total_ms, longest_ms)
    shortage = max(_SHORTAGES, key=lambda name: shortages[name])
    if shortages[shortage] < shortages["unknown"] / 4:
        return (
            "unknown",
            f"had work waiting for {duration(total_ms)}, and the events do not show whether there was room",
        )
    found, how = _SHORTAGES[shortage]
    part = f", at least {duration(shortages[shortage])} of it" * (shortages[shortage] < 0.9 * total_ms)
    return found, f"had work waiting for {duration(total_ms)}{part} {how}"


def size(memory_mb: float) -> str:
    return f"{memory_mb:,.0f} MB" if memory_mb < 1024 else f"{memory_mb / 1024:,.1f} GB".replace(".0 ", " ")


def percent(share: float) -> str:
    """Never 0% for some of the time, nor 100% for less than all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _shortages(timeline: list[Stretch], above: list[list[Stretch]]) -> Counter[str]:
    """How long work waited, by what was short."""
    found = Counter[str]()
    for own in timeline:
        ms = own.from_ms if own.used_mb is not None and (own.waiting or own.has_asks) else own.to_ms
        while ms < own.to_ms:
            ancestors = [one[bisect_right(one, ms, key=lambda stretch: stretch.from_ms) - 1] for one in above]
            until_ms = min(stretch.to_ms for stretch in (own, *ancestors))
            if shortage := _shortage(own, *ancestors):
                found[shortage] += until_ms - ms
            ms = until_ms
    return found


def _shortage(own: Stretch, cluster: Stretch, *parents: Stretch) -> str | None:
    if cluster.is_at_max and not (own.is_at_max and own.max_mb != cluster.max_mb):
        if not own.guaranteed_mb:
            return "full"
        return "guarantee" if (own.used_mb or 0) >= 0.9 * own.guaranteed_mb else "lent"
    if own.is_at_max:
        return "maximum"
    if any(parent.is_at_max for parent in parents):
        return "parent"
    if not own.waiting:  # Asks are pending for a moment even in an empty cluster.
        return None
    chain = own, cluster, *parents
    is_known = all(None not in (one.used_mb, one.max_mb) and one.doubt != "at-least" for one in chain)
    return "room" if is_known else "unknown"
