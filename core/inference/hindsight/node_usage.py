"""Which node had an earlier container. No line need say, but a node's printed totals fall when one of its own ends."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from clew.core.config.arithmetic import add_up
from clew.core.scheduler.resource_calculator import minus, plus, within
from clew.core.state.entities import NOTHING, Size
from clew.core.state.hindsight import EarlierContainer, Readings, Sightings

_MOST_CANDIDATES = 20
"""More departures than this between two totals of a node seldom leave just one explanation."""
_ROUNDS = 4
_NEVER = 2**62


class _Departure(NamedTuple):
    step: int  # At which its node was credited.
    container: EarlierContainer
    is_booked: bool  # The second fold will have it in its books.


class NodeUsage:
    """Gives the containers in `held` the nodes that the totals prove."""

    def __init__(self, seen: Sightings, held: dict[str, EarlierContainer]) -> None:
        self._readings = {key: found for key, found in seen.readings.items() if _only_falls(found)}
        if any(one.resized for one in seen.containers.values()) or any(app.resized for app in seen.apps.values()):
            self._readings = {}
        self._all = [
            _Departure(one.freed or one.ended or _NEVER, one, key in held and one.size is not None)
            for key, one in seen.containers.items()
        ]
        self._all.sort(key=lambda one: one.step)
        self._steps = [one.step for one in self._all]
        for _ in range(_ROUNDS):
            if not sum(self._place(key, *pair) for key, found in self._readings.items() for pair in pairwise(found)):
                break
        self._on_node: dict[str | None, list[_Departure]] = {}
        for one in self._all:
            self._on_node.setdefault(one.container.node, []).append(one)
        self._unplaced = [one.step for one in self._on_node.get(None, ()) if one.step < _NEVER]

    def _between(self, after: int, before: int) -> list[_Departure]:
        return self._all[bisect_left(self._steps, after + 1) : bisect_left(self._steps, before + 1)]

    def _place(self, node: str, earlier: Readings, later: Readings) -> bool:
        """If the fall takes every container that could have a part in it, they were all on this node."""
        if bisect_left(self._steps, later.first + 1) - bisect_left(self._steps, earlier.last + 1) > _MOST_CANDIDATES:
            return False
        left = [one.container for one in self._between(earlier.last, later.first) if one.container.node in (None, node)]
        if any(one.size is None or one.freed is None for one in left):
            return False
        fall = minus(minus(earlier.beyond, later.beyond), _sum(one for one in left if one.node))
        needed = _in_every_choice([one for one in left if one.node is None], fall)
        for one in needed:
            one.node = node
        return bool(needed)

    def first(self, node: str) -> Size | None:
        """What it held at the start, beyond the containers that are known to be on it."""
        if node not in self._readings:
            return None
        first = self._readings[node][0]
        own = self._on_node.get(node, [])
        if self._unplaced and self._unplaced[0] <= first.first:
            return None
        if any(one.step <= first.first and not one.is_booked for one in own):
            return None
        beyond = minus(first.beyond, _sum(one.container for one in own if one.is_booked and one.step > first.first))
        return beyond if within(NOTHING, beyond) else None

    def steady(self) -> dict[str, list[tuple[int, int]]]:
        """The spans in which containers ended whose node is unknown, and a node's totals show that none was its own."""
        found = {key: list(self._steady(key, readings)) for key, readings in self._readings.items()}
        return {key: spans for key, spans in found.items() if spans}

    def _steady(self, node: str, readings: list[Readings]) -> Iterator[tuple[int, int]]:
        spans = [(one.first, one.last) for one in readings]
        for earlier, later in pairwise(readings):
            own = [one.container for one in self._on_node.get(node, ()) if earlier.last < one.step <= later.first]
            if minus(earlier.beyond, later.beyond) == _sum(own):
                spans.append((earlier.last, later.first))
        for first, last in sorted(spans):
            index = bisect_left(self._unplaced, last + 1)
            if index and self._unplaced[index - 1] > first:
                yield first, self._unplaced[index - 1]


def _only_falls(readings: list[Readings]) -> bool:
    """A rise means that two threads printed out of order, or that lines are missing."""
    return all(within(NOTHING, one.beyond) for one in readings) and all(
        within(later.beyond, earlier.beyond) for earlier, later in pairwise(readings)
    )


def _in_every_choice(candidates: list[EarlierContainer], fall: Size) -> list[EarlierContainer]:
    """Those that are in every choice whose sizes add up to the fall."""
    sizes = Counter(one.size for one in candidates if one.size and one.size[0] <= fall[0])
    if not within(NOTHING, fall) or fall == NOTHING or not _can_make(sizes, fall):
        return []
    needed = {size for size in sizes if not _can_make(sizes - Counter([size]), fall)}
    return [one for one in candidates if one.size in needed]


def _can_make(sizes: Counter[Size], wanted: Size) -> bool:
    sums = {NOTHING}
    for size in sizes.elements():
        sums |= {plus(so_far, size) for so_far in sums if so_far[0] + size[0] <= wanted[0]}
    return wanted in sums


def _sum(containers: Iterable[EarlierContainer]) -> Size:
    return add_up([one.size for one in containers if one.size])
