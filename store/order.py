"""Replay order. `seq` is the order of appending; an older file comes later in the log, but earlier in the replay.

Each placement says that the events from its `first_seq` up to the next placement's go directly after the event
`after` (0 is the very start). Following them in turn, and leaving out what was withdrawn, gives the order.
"""

import sqlite3
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from clew.store.chain import last_key


class Run(NamedTuple):
    """`length` events that are neighbours in both orders. Steps count from 1."""

    step: int
    seq: int
    length: int


class ReplayOrder:
    """A linked list of ranges of seq, each known by its first."""

    def __init__(self) -> None:
        self._firsts = [0]
        self._last = {0: 0}
        self._next: dict[int, int | None] = {0: None}
        self._withdrawn: set[int] = set()

    @classmethod
    def load(cls, connection: sqlite3.Connection) -> "ReplayOrder":
        order = cls()
        placements = connection.execute("SELECT first_seq, after FROM placements ORDER BY id").fetchall()
        for (first, after), (following, _) in pairwise([*placements, (last_key(connection, "log_entries") + 1, 0)]):
            order.place(first, following - 1, after)
        for (seq,) in connection.execute("SELECT seq FROM withdrawals"):
            order.withdraw(seq)
        return order

    def place(self, first: int, last: int, after: int) -> None:
        anchor = self._cut_after(after)
        if anchor and after == first - 1 and anchor not in self._withdrawn:  # Or each poll would add a range.
            self._last[anchor] = last
            return
        self._firsts.append(first)
        self._last[first], self._next[first], self._next[anchor] = last, self._next[anchor], first

    def withdraw(self, seq: int) -> None:
        self._cut_after(seq - 1)
        self._withdrawn.add(self._cut_after(seq))

    def runs(self) -> list[Run]:
        runs: list[Run] = []
        step, first = 1, self._next[0]
        while first is not None:
            if first not in self._withdrawn:
                length = self._last[first] - first + 1
                if runs and runs[-1].seq + runs[-1].length == first:
                    runs[-1] = runs[-1]._replace(length=runs[-1].length + length)
                else:
                    runs.append(Run(step, first, length))
                step += length
            first = self._next[first]
        return runs

    def sorted(self, seqs: Iterable[int]) -> list[int]:
        """In replay order. Events of one stretch of time are neighbours, and then the cost is theirs alone."""
        ranges: defaultdict[int, list[int]] = defaultdict(list)
        for seq in sorted(seqs):
            ranges[self._firsts[bisect_right(self._firsts, seq) - 1]].append(seq)
        starts = ranges.keys() - set(map(self._live_after, ranges))
        first = starts.pop() if len(starts) == 1 else self._live_after(0)
        ordered: list[int] = []
        while ranges and first is not None:
            ordered += ranges.pop(first, ())
            first = self._live_after(first)
        return ordered

    def following(self, seq: int) -> Iterator[tuple[int, int]]:
        """The first and last seq of each range after an event. What is placed behind it meanwhile is not given."""
        first = self._firsts[bisect_right(self._firsts, seq) - 1]
        start, current = seq + 1, first
        while True:
            last, following = self._last[current], self._live_after(current)
            if start <= last:
                yield start, last
            if following is None:
                return
            start = current = following

    def _live_after(self, first: int) -> int | None:
        following = self._next[first]
        while following is not None and following in self._withdrawn:
            following = self._next[following]
        return following

    def _cut_after(self, seq: int) -> int:
        """Makes `seq` the last of its range, and returns that range."""
        first = self._firsts[bisect_right(self._firsts, seq) - 1]
        if seq < self._last[first]:
            insort(self._firsts, seq + 1)
            self._last[seq + 1], self._next[seq + 1] = self._last[first], self._next[first]
            self._last[first], self._next[first] = seq, seq + 1
        return first


def shared_steps(old: list[Run], new: list[Run]) -> int:
    """How many steps two orders have in common from the start."""
    shared = 0
    for one, other in zip(old, new, strict=False):
        if one.seq != other.seq:
            break
        shared += min(one.length, other.length)
        if one.length != other.length:
            break
    return shared
