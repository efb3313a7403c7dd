"""Reads the log, its texts and its snapshots, in one transaction."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from clew.core.fold.apply import empty_cluster, thaw
from clew.core.state.cluster import Cluster, Source
from clew.events.shapes import Data, Event
from clew.store.chain import digest_at, extent
from clew.store.connection import damaged
from clew.store.order import Run
from clew.store.packing import unpack

Read = TypeVar("Read")

END = 2**62
EVENT_COLUMNS = "seq, ms, type, subject, data, cause"

decode_data = msgspec.json.Decoder(dict[str, Any]).decode
shared_data = lru_cache(maxsize=2048)(decode_data)
"""For the fold, which never changes an event's data: most events repeat that of a recent one."""


class Text(NamedTuple):
    """A block of a log file, or a scenario. Its events' times lie between `first_ms` and `last_ms`."""

    id: int
    source: str
    first_line: int
    first_ms: int | None
    last_ms: int | None
    note: str | None


class Reader:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.connection, self.path = connection, path
        self._lines = lru_cache(maxsize=4)(lambda text_id: self._unpacked(text_id, _lines_in))

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.connection.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def rows(self, sql: str, *parameters: object) -> list[Data]:
        cursor = self.connection.execute(sql, parameters)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    @cached_property
    def source(self) -> Source:
        return "run" if self.value("SELECT value FROM meta WHERE name = 'source'") == "run" else "import"

    @cached_property
    def zone(self) -> str:
        return str(self.value("SELECT value FROM meta WHERE name = 'zone'") or "UTC")

    def digest(self) -> str:
        return digest_at(self.connection, extent(self.connection))

    def runs(self) -> list[Run]:
        return list(map(Run._make, self.connection.execute("SELECT step, seq, length FROM steps ORDER BY step")))

    def last_step(self) -> int:
        return int(self.value("SELECT step + length - 1 FROM steps ORDER BY step DESC LIMIT 1") or 0)

    def step_of(self, seq: int) -> int | None:
        """None if there is no such event, or it was withdrawn."""
        sql = (
            "SELECT iif(?1 < seq + length, step + ?1 - seq, NULL) FROM steps WHERE seq <= ?1 ORDER BY seq DESC LIMIT 1"
        )
        step: int | None = self.value(sql, min(seq, END))
        return step

    def span(self) -> tuple[int, int] | None:
        """The times of the first and last events; None for an empty store."""
        first = next(self.events(0, 1), None)
        return None if first is None else (first.ms, self.value("SELECT ms FROM snapshots ORDER BY step DESC LIMIT 1"))

    def stored_events(self, after_step: int = 0, to_step: int = END) -> Iterator[sqlite3.Cursor]:
        """Cursors over EVENT_COLUMNS in replay order, with `data` still as text: the quick way through many."""
        runs = self.connection.execute(
            "SELECT step, seq, length FROM steps WHERE step <= ? "
            "AND step >= (SELECT max(step) FROM steps WHERE step <= ?) ORDER BY step",
            (to_step, after_step + 1),
        )
        for step, seq, length in runs:
            bounds = seq + max(after_step + 1 - step, 0), seq + min(to_step - step, length - 1)
            yield self.connection.execute(
                f"SELECT {EVENT_COLUMNS} FROM main.log WHERE seq BETWEEN ? AND ? ORDER BY seq", bounds
            )

    def events(self, after_step: int = 0, to_step: int = END) -> Iterator[Event]:
        for cursor in self.stored_events(after_step, to_step):
            yield from map(self._event, cursor)

    def event(self, seq: int) -> Event | None:
        row = self.connection.execute(f"SELECT {EVENT_COLUMNS} FROM main.log WHERE seq = ?", (seq,)).fetchone()
        return self._event(row) if row else None

    def events_where(self, condition: str, *parameters: object, to_step: int = END) -> list[Event]:
        """The events that meet an SQL condition on `log`, in replay order. `subject` is indexed."""
        sql = f"""SELECT {EVENT_COLUMNS} FROM (SELECT *, {STEP_OF_SEQ} AS step FROM main.log WHERE ({condition}))
            WHERE step <= {int(to_step)} ORDER BY step"""
        return list(map(self._event, self.connection.execute(sql, parameters)))

    def _event(self, row: tuple[int, int, str, str | None, str, int | None]) -> Event:
        seq, ms, kind, subject, data, cause = row
        try:
            return Event(seq, ms, kind, subject, decode_data(data), cause)
        except (ValueError, TypeError):
            raise damaged(self.path, f"event {seq} has unreadable data") from None

    @contextmanager
    def replaying(self, cluster: Cluster) -> Iterator[None]:
        """Events are validated before they are stored, so one that the fold cannot take may have been edited."""
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise damaged(self.path, f"the replay failed at or just after event {cluster.seq} ({error!r})") from error

    def snapshot(self, step: int = END, ms: int = END) -> Cluster:
        """The latest stored state that is past neither the step nor the time."""
        sql = "SELECT step, body FROM snapshots WHERE step <= ? AND ms <= ? ORDER BY step DESC LIMIT 1"
        row = self.connection.execute(sql, (step, ms)).fetchone()
        try:
            return thaw(self.source, unpack(row[1])) if row else empty_cluster(self.source)
        except ValueError:
            raise damaged(self.path, f"the snapshot at step {row[0]} is unreadable") from None

    def texts(self, from_ms: int | None = None, to_ms: int = END) -> list[Text]:
        """Those whose times touch the span, or all, in the order of appending."""
        where, bounds = ("", ()) if from_ms is None else ("WHERE last_ms >= ? AND first_ms <= ?", (from_ms, to_ms))
        sql = f"SELECT {', '.join(Text._fields)} FROM texts {where} ORDER BY id"
        return list(map(Text._make, self.connection.execute(sql, bounds)))

    def text_of(self, seq: int) -> Text | None:
        sql = f"""SELECT {", ".join(Text._fields)} FROM texts
            WHERE id = (SELECT text FROM placements WHERE first_seq <= ? ORDER BY first_seq DESC LIMIT 1)"""
        row = self.connection.execute(sql, (seq,)).fetchone()
        return Text._make(row) if row else None

    def body(self, text_id: int) -> str:
        return self._unpacked(text_id, lambda packed: unpack(packed).decode())

    def lines(self, text_id: int) -> list[str]:
        return self._lines(text_id)

    def _unpacked(self, text_id: int, read: Callable[[bytes], Read]) -> Read:
        try:
            return read(self.value("SELECT body FROM texts WHERE id = ?", text_id))
        except ValueError:
            raise damaged(self.path, f"text {text_id} is unreadable") from None


@lru_cache(maxsize=1)
def _lines_in(packed: bytes) -> list[str]:
    """Kept between readers, since each of the debugger's steps has its own."""
    return unpack(packed).decode().split("\n")


STEP_OF_SEQ = """(SELECT iif(log.seq < steps.seq + length, steps.step + log.seq - steps.seq, NULL)
    FROM steps WHERE steps.seq <= log.seq ORDER BY steps.seq DESC LIMIT 1)"""
