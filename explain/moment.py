"""One moment of a store, and the events that led to it."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar, cast

from clew.core.state.cluster import Cluster
from clew.events.shapes import Data, Event
from clew.events.times import utc_ms
from clew.replay.when import local_text
from clew.store.reader import END, Reader

Result = TypeVar("Result")


class Moment:
    """Nothing but `hindsight` looks past the moment. `now` may lie in a silence after the cluster's last event."""

    def __init__(self, reader: Reader, cluster: Cluster, asked_ms: int = END) -> None:
        self.reader, self.cluster = reader, cluster
        at_the_end = asked_ms == END and cluster.step == reader.last_step()
        self.now = max(cluster.ms, min(asked_ms, self.span[1])) if asked_ms != END or at_the_end else cluster.ms
        self.is_run = cluster.source == "run"
        self._known: dict[Hashable, Any] = {}

    @cached_property
    def span(self) -> tuple[int, int]:
        """A log goes on after its last event, with lines that mean nothing but that time has passed."""
        first_ms, last_ms = self.reader.span() or (0, 0)
        last_line_ms = self.reader.value("SELECT max(last_ms) FROM main.texts") if self.reader.source == "import" else 0
        return first_ms, max(last_ms, last_line_ms or 0)

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Many applications wait for the same reason, and a pass over 10,000 nodes is worth sharing."""
        if key not in self._known:
            self._known[key] = work()
        return cast(Result, self._known[key])

    def events(self, subject: str, *types: str) -> list[Event]:
        return self.where(f"subject = ? AND type IN ({_marks(types)})", subject, *types)

    def where(self, condition: str, *parameters: object) -> list[Event]:
        return self.reader.events_where(condition, *parameters, to_step=self.cluster.step)

    def latest(self, subject: str | None, *types: str, until_ms: int = END) -> Event | None:
        """Reads only the last few, since a queue or a node can be the subject of most of the log."""
        recent = f"""SELECT seq FROM main.log WHERE subject {"=" if subject else "IS"} ? AND type IN ({_marks(types)})
            AND ms <= ? ORDER BY ms DESC, seq DESC LIMIT 100"""
        found = self.where(f"seq IN ({recent})", subject, *types, min(until_ms, self.cluster.ms))
        return found[-1] if found else None

    def entered(self, subject: str, kind: str, *states: str) -> Event | None:
        """The latest change of an app, attempt, container or node into one of these states."""
        changes = [event for event in self.events(subject, f"{kind}.state") if event.data["new"] in states]
        return changes[-1] if changes else None

    def hindsight(self, subject: str, *types: str) -> list[Event]:
        """What follows the moment."""
        past = {event.seq for event in self.events(subject, *types)}
        every = self.reader.events_where(f"subject = ? AND type IN ({_marks(types)})", subject, *types)
        return [event for event in every if event.seq not in past]

    def row(self, table: str, key: str | None) -> Data | None:
        """Needs `moments.show` for the table."""
        rows = self.reader.rows(f"SELECT * FROM {table} WHERE id = ?", key)
        return rows[0] if rows else None

    def clock(self, time: int | str) -> str:
        """To the second in the store's zone, and without the date in a log of one day."""
        text = self.stamp(time if isinstance(time, int) else utc_ms(time))
        return text[11:19] if self._is_one_day else text[:19]

    def when(self, ms: int) -> str:
        """A WHEN for a command line."""
        text = self.stamp(ms)
        return text[11:] if self._is_one_day else text.replace(" ", "T")

    def stamp(self, ms: int) -> str:
        return local_text(ms, self.reader.zone)

    @cached_property
    def _is_one_day(self) -> bool:
        return self.stamp(self.span[0])[:10] == self.stamp(self.span[1])[:10]


def _marks(values: tuple[str, ...]) -> str:
    return ", ".join("?" * len(values))
