"""One moment of a store: its state, its tables, and the events that led to it."""

from collections.abc import Callable, Collection, Hashable
from functools import cached_property
from typing import TypeVar, Unpack, cast

from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Attempt, Container, Entity
from clew.events.definition import D, EventType
from clew.events.shapes import AnyEvent, Event
from clew.events.text.times import utc_ms
from clew.replay.when import local_text
from clew.store.reader import END, Reader
from clew.store.search import Bounds, Having

Result = TypeVar("Result")
Stored = TypeVar("Stored", App, Attempt, Container)

_TIMES = ("submitted", "am_granted", "started", "ended")


class Moment:
    """Only `hindsight` and `in_the_end` look past the moment. `now` may lie in a silence after the last event."""

    def __init__(self, reader: Reader, cluster: Cluster, asked_ms: int = END) -> None:
        self.reader, self.cluster, self.known = reader, cluster, cluster.known
        at_the_end = asked_ms == END and cluster.step == reader.last_step()
        self.now = max(cluster.ms, min(asked_ms, self.extent[1])) if asked_ms != END or at_the_end else cluster.ms
        self._cache: dict[Hashable, object] = {}

    @cached_property
    def extent(self) -> tuple[int, int]:
        """A log goes on after its last event, with lines that mean nothing but that time has passed."""
        first_ms, last_ms = self.reader.span() or (0, 0)
        return first_ms, last_ms if self.known.scheduler else max(last_ms, self.reader.last_text_ms())

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Many applications wait for the same reason, and a pass over 10,000 nodes is worth sharing."""
        if key not in self._cache:
            self._cache[key] = work()
        return cast(Result, self._cache[key])

    def find(self, *types: str | Having, limit: int = END, **bounds: Unpack[Bounds]) -> list[AnyEvent]:
        bounds["to_step"] = self.cluster.step
        return self.reader.find(*types, limit=limit, **bounds)

    def events(self, subject: str | Collection[str], kind: EventType[D]) -> list[Event[D]]:
        return self.find(kind, about=subject)

    def latest(self, subject: str | None, kind: EventType[D], until_ms: int = END) -> Event[D] | None:
        return self.latest_of(subject, kind, until_ms=until_ms)

    def latest_of(self, subject: str | None, *types: str | Having, until_ms: int = END) -> AnyEvent | None:
        return self.reader.latest(*types, about=subject or "", to_ms=until_ms, to_step=self.cluster.step)

    def entered(self, subject: str, kind: EventType[D], *states: str) -> Event[D] | None:
        """The latest change of an app, attempt, container or node into one of these states."""
        return self.latest_of(subject, Having(kind, "new", states))

    def last_change(self, entity: Entity) -> AnyEvent | None:
        return self.reader.event(entity.state_seq or 0)

    def hindsight(self, subject: str, kind: EventType[D]) -> list[Event[D]]:
        """What follows the moment."""
        return self.reader.find(kind, about=subject, after_step=self.cluster.step)

    def select(self, kind: type[Stored], condition: str, *parameters: object) -> list[Stored]:
        """From the table, which also has those that ended long ago, and needs `moments.show`.

        Only the fields that are columns are filled, so ask `cluster` for usage or asks.
        """
        return self._rows("", kind, condition, *parameters)

    def in_the_end(self, kind: type[Stored], key: str) -> Stored | None:
        """With hindsight: its row as the whole log leaves it."""
        return next(iter(self._rows("main.", kind, "id = ?", key)), None)

    def _rows(self, schema: str, kind: type[Stored], condition: str, *parameters: object) -> list[Stored]:
        table = TABLES[f"{kind.__name__.lower()}s"]
        fields = ", ".join(name for name in table.columns if name in kind.__struct_fields__)
        rows = self.reader.rows(f"SELECT {fields} FROM {schema}{table.name} WHERE {condition}", *parameters)
        for row in rows:
            row.update({name: utc_ms(row[name]) for name in _TIMES if row.get(name)})
        return [kind(**row) for row in rows]

    def get(self, kind: type[Stored], key: str | None) -> Stored | None:
        """It finds any, even where a subclass narrows `select`."""
        return self.once((kind, key), lambda: next(iter(Moment.select(self, kind, "id = ?", key)), None))

    def wait_began(self, app: App) -> int | None:
        """None if the log does not show it."""
        attempt = self.cluster.attempts.get(app.attempt or "")
        is_first = attempt is not None and attempt.id.endswith("_000001") and attempt.since is None
        return app.submitted if is_first else attempt.started if attempt else app.since

    def waiting_since(self, app: App) -> int:
        """At the latest. What has a state but no time had it when the log began."""
        attempt = self.cluster.attempts.get(app.attempt or "")
        return self.wait_began(app) or (attempt and attempt.since) or app.since or self.extent[0]

    def since(self, entity: Entity) -> str:
        """When it entered its state, to follow "since"."""
        return self.clock(entity.since) if entity.since else "before the log began"

    def clock(self, ms: int | None) -> str:
        """To the second in the store's zone, and without the date in a log of one day. None stands for now."""
        text = self.stamp(self.now if ms is None else ms)
        return text[11:19] if self._is_one_day else text[:19]

    def span(self, first_ms: int, last_ms: int) -> str:
        first, last = self.clock(first_ms), self.clock(last_ms)
        return f"at {first}" if first == last else f"from {first} to {last}"

    def at(self, ms: int) -> list[str]:
        return ["--at", self.when(ms)]

    def when(self, ms: int) -> str:
        """A WHEN for a command line."""
        text = self.stamp(ms)
        return text[11:] if self._is_one_day else text.replace(" ", "T")

    def stamp(self, ms: int) -> str:
        return local_text(ms, self.reader.zone)

    @cached_property
    def _is_one_day(self) -> bool:
        return self.stamp(self.extent[0])[:10] == self.stamp(self.extent[1])[:10]
