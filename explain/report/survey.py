"""The events that findings are made of, fetched in one pass over the log."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from clew.events.shapes import Data, Event
from clew.events.times import utc_ms, utc_text
from clew.explain.moment import Moment

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

EPISODE_MS = 10 * 60_000
"""Things of one kind that follow each other more closely than this are one finding."""

_TYPES = """app.state attempt.state attempt.launched attempt.registered node.state node.registered node.reported
    token.expired ask.refused command.refused operation.denied rm.launched rm.started rm.active rm.standby
    rm.signalled rm.stopped rm.crashed rm.problem rm.paused rm.backlog"""
_PARTICULARS = re.compile(r"(?:application|appattempt|container)_\w+|[\w.-]+:\d+|[\da-f-]*\d[\da-f.-]*")


class Survey:
    """`moment` is the end of the span. The events reach back before its start, as the causes of what lies in it do."""

    def __init__(self, moment: Moment, from_ms: int) -> None:
        self.moment, self.from_ms = moment, from_ms
        types = ", ".join(f"'{name}'" for name in _TYPES.split())
        self.events = moment.where(
            f"type IN ({types}) OR type = 'container.state' AND data LIKE '%\"new\":\"RESERVED\"%'"
        )
        self._by_type = grouped(self.events, lambda event: event.type)

    def every(self, kind: str) -> list[Event]:
        return self._by_type.get(kind, [])

    def within(self, kind: str) -> list[Event]:
        return [event for event in self.every(kind) if event.ms >= self.from_ms]

    def rows(self, sql: str, *parameters: object) -> list[Data]:
        """In the SQL, `?1` is the start of the span."""
        return self.moment.reader.rows(sql, utc_text(self.from_ms), *parameters)

    def before(self, event: Event) -> Event | None:
        """The event that precedes this one in the replay, whatever its type."""
        step = self.moment.reader.step_of(event.seq) or 0
        return next(self.moment.reader.events(step - 2, step - 1), None) if step > 1 else None

    def span(self, first_ms: int, last_ms: int) -> str:
        first, last = self.moment.clock(first_ms), self.moment.clock(last_ms)
        return f"at {first}" if first == last else f"from {first} to {last}"

    def at(self, ms: int) -> list[str]:
        return ["--at", self.moment.when(ms)]


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def episodes(items: Iterable[Item], time: Callable[[Item], int]) -> list[list[Item]]:
    found: list[list[Item]] = []
    for item in sorted(items, key=time):
        if not found or time(item) - time(found[-1][-1]) > EPISODE_MS:
            found.append([])
        found[-1].append(item)
    return found


def ended_ms(row: Data) -> int:
    return utc_ms(row["ended"])


def shape(text: str | None) -> str:
    """A message without its ids, addresses and numbers, so that its repeats can be told."""
    return _PARTICULARS.sub("#", (text or "")[:300])
