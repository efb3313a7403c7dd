"""Whether a leaf queue has too much of the cluster, or too little."""

from bisect import bisect_right
from collections import Counter

from clew.events.durations import duration
from clew.explain.capacity.figures import QueueCapacity, Stretch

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


def verdict(row: QueueCapacity, timeline: list[Stretch], above: list[list[Stretch]]) -> tuple[str, str]:
    """One of TITLES, and a clause that follows the queue's name. `above` has its ancestors' timelines, from root."""
    covered_ms, p95_mb, guaranteed_mb = 1000 * row["covered_s"], row["p95_mb"], row["guaranteed_mb"]
    unsure = "unknown", f"has an exactly known usage for only {row['known']:.0%} of the time"
    if p95_mb is None or not covered_ms:
        return unsure
    shortage, ms = max(_shortages(timeline, above).items(), key=lambda item: item[1], default=("", 0))
    needs = f"its 95th percentile is {'' if row['complete'] else 'at least '}{size(p95_mb)}"
    needs += f", and its guarantee {size(guaranteed_mb)}" if guaranteed_mb else ""
    if ms >= max(min(_SHARE * covered_ms, _ALWAYS_MS), _LEAST_MS):
        waited = f"had work waiting for {duration(ms)}"
        return {
            "maximum": ("too-little", f"{waited} at its maximum; {needs}"),
            "parent": ("too-little", f"{waited} with a queue above it at its maximum; {needs}"),
            "guarantee": ("too-little", f"{waited} with its guarantee used up and the cluster full; {needs}"),
            "full": ("too-little", f"{waited} while the cluster was full; {needs}"),
            "lent": ("crowded-out", f"{waited} below its guarantee, which other queues held; preemption returns it"),
            "room": ("other-limit", f"{waited} with memory to spare, as under an AM or user limit"),
            "unknown": ("unknown", f"{waited}, and the events do not show whether there was room"),
        }[shortage]
    # An INFO log does not show what running applications lack, so living beyond the guarantee has to tell it.
    if (at_max_ms := 1000 * (row["at_max_s"] or 0)) >= max(covered_ms / 4, _LEAST_MS):
        return "too-little", f"was at its maximum for {at_max_ms / covered_ms:.0%} of the time; {needs}"
    if guaranteed_mb and (above_ms := 1000 * (row["above_guarantee_s"] or 0)) >= max(covered_ms / 4, _LEAST_MS):
        return "too-little", f"lived on borrowed room for {above_ms / covered_ms:.0%} of the time; {needs}"
    if row["known"] < _SURE:
        return unsure
    if guaranteed_mb is None:
        return "unknown", f"has a guarantee that the events do not show; {needs}"
    if p95_mb < guaranteed_mb / 2:
        return "too-much", f"left {size(guaranteed_mb - p95_mb)} of its {size(guaranteed_mb)} idle for 95% of the time"
    return "enough", f"shows no lasting shortage; {needs}"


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
    is_known = all(None not in (one.used_mb, one.max_mb) and not one.is_floor for one in (own, cluster, *parents))
    return "room" if is_known else "unknown"
