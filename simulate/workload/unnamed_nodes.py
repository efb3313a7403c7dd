"""Where a container ran, if no line says. From Hadoop 3 a FairScheduler's log names only the nodes of AMs.

A node is given a container in a heartbeat, and reports its start and its end in others. So containers that share one
of those times share a node, and that is the node whose known heartbeats their times fit best.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from math import inf
from statistics import fmean

from clew.simulate.workload.attempts import Work

_MOST_NODES = 32
"""Among more, several beat at any moment, and it hardly matters which of them does."""
_NEAR_PERIODS = 4
"""A node's pace drifts, so a heartbeat further away says nothing of its phase."""
_SAME = 0.02
_UNKNOWN = 0.2
"""A little less than a time that has nothing to do with a node is off its pace, on average, as a share of a period."""


def find_nodes(work: Iterable[Work], seen: Mapping[str, list[int]], period_ms: int) -> None:
    """Sets the `node` of each, and adds its times to those `seen` of that node."""
    if not 0 < len(seen) <= _MOST_NODES:
        return
    for times in seen.values():
        times.sort()
    for group in sorted(_groups([one for one in work if one.beats and not one.node]), key=len, reverse=True):
        beats = sorted({ms for one in group for ms in one.beats})
        _, _, node = min((_misfit(times, beats, period_ms), len(times), node) for node, times in seen.items())
        seen[node][:] = sorted(seen[node] + beats)
        for one in group:
            one.node = node


def _groups(work: list[Work]) -> list[list[Work]]:
    by_time: dict[int, list[Work]] = {}
    for one in work:
        for ms in one.beats:
            by_time.setdefault(ms, []).append(one)
    groups = []
    while by_time:
        found, due = dict[int, Work](), [next(iter(by_time))]
        while due:
            for one in by_time.pop(due.pop(), ()):
                found[id(one)] = one
                due += one.beats
        groups.append(list(found.values()))
    return groups


def _misfit(known: Sequence[int], beats: Sequence[int], period_ms: int) -> float:
    """A time that is among the known settles it. Two less than a period apart all but rule the node out."""
    offs = []
    for ms in beats:
        index = bisect_left(known, ms)
        periods = min((abs(ms - other) for other in known[max(0, index - 1) : index + 1]), default=inf) / period_ms
        if periods == 0:
            return -1
        if periods > _NEAR_PERIODS:
            offs.append(_UNKNOWN)
        else:
            offs.append(1 if _SAME < periods < 0.8 else abs(periods - round(periods)))
    return fmean(offs)
