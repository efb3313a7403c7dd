"""Reads the log and its texts, in one transaction. No other layer writes SQL on the tables that are truth."""

import heapq
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, lru_cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, Unpack, overload

import msgspec

from clew.core.state.cluster import Cluster
from clew.events.definition import D, EventType
from clew.events.memo import Memo
from clew.events.shapes import Data, Event, LogRow
from clew.events.text.credentials import masked
from clew.store.bulk_reading import EncodedEvent as EncodedEvent
from clew.store.bulk_reading import spelt_events, spelt_rows, spelt_search
from clew.store.chain import LOG_COLUMNS, digest_at, extent, last_key
from clew.store.connection import damaged
from clew.store.order import Run
from clew.store.packing import PackedText, unpack
from clew.store.rows import Rows
from clew.store.search import AMONG, EVENT_COLUMNS, Bounds, Having, as_json, search_sql
from clew.store.search import END as END

Read = TypeVar("Read")

Source = Literal["import", "run"]
"""What a store holds. Only its writer, `verify` and labels may care; readers ask the state what it knows."""

_OF_TEXT = """FROM placements AS placed CROSS JOIN {}
    ON seq >= first_seq AND seq < coalesce((SELECT first_seq FROM placements WHERE id = placed.id + 1), 1 << 62)
    WHERE text = ?"""
ENTRIES_OF_TEXT = _OF_TEXT.format("log_entries")
NOT_WITHDRAWN = "seq NOT IN (SELECT seq FROM withdrawals)"

POLL_NOTE = "poll"
"""The note of a text that stands for a poll. It is empty, and all its events have its one time."""

_FETCHED_AT_ONCE = 4096

decode_data = msgspec.json.Decoder(dict[str, Any]).decode


class Text(NamedTuple):
    """A block of a log file, or a scenario. In one of an RM, the events' times lie from `first_ms` to `last_ms`."""

    id: int
    source: str
    first_line: int
    first_ms: int | None
    last_ms: int | None
    note: str | None


class Period(NamedTuple):
    """The events between two times. All is 0 if there are none."""

    events: int
    first_ms: int
    last_ms: int
    last_seq: int


class Reader:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.connection, self.path = connection, path
        self._lines = lru_cache(maxsize=4)(lambda text_id: self.body(text_id).split("\n"))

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

    @cached_property
    def pruned_ms(self) -> int:
        """The time of the checkpoint with which a pruned store begins. It takes nothing that is not later."""
        return int(self.value("SELECT value FROM meta WHERE name = 'pruned_ms'") or -END)

    @cached_property
    def is_redacted(self) -> bool:
        """Whether `clew extract` gave it stand-ins for its names."""
        return bool(self.value("SELECT 1 FROM meta WHERE name = 'redacted'"))

    def digest(self) -> str:
        return digest_at(self.connection, extent(self.connection))

    def last_commit(self) -> str | None:
        """The digest as its writer recorded it: a cheap sign of whether the log has changed."""
        digest: str | None = self.value("SELECT digest FROM commits ORDER BY id DESC LIMIT 1")
        return digest

    def events_at_digest(self, digest: str) -> int | None:
        """How many events the log had when a commit gave it this digest."""
        events: int | None = self.value("SELECT events FROM commits WHERE digest = ?", digest)
        return events

    def runs(self) -> list[Run]:
        return list(map(Run._make, self.connection.execute("SELECT step, seq, length FROM steps ORDER BY step")))

    def last_step(self) -> int:
        return int(self.value("SELECT step + length - 1 FROM steps ORDER BY step DESC LIMIT 1") or 0)

    def step_of(self, seq: int) -> int | None:
        """None if there is no such event, or it was withdrawn."""
        sql = """SELECT CASE WHEN ?1 < seq + length THEN step + ?1 - seq END FROM steps
            WHERE seq <= ?1 ORDER BY seq DESC LIMIT 1"""
        step: int | None = self.value(sql, min(seq, END))
        return step

    def span(self) -> tuple[int, int] | None:
        """The times of the first and last events; None for an empty store."""
        first = next(self.events(0, 1), None)
        return None if first is None else (first.ms, self.value("SELECT ms FROM snapshots ORDER BY step DESC LIMIT 1"))

    def encoded_events(self, after_step: int = 0, to_step: int = END) -> Iterator[EncodedEvent]:
        """In replay order. They are fetched ahead, since no TEMP table can be dropped during a query."""
        last = min(to_step, self.last_step())
        return chain.from_iterable(
            self._between(after + 1, min(after + _FETCHED_AT_ONCE, last))
            for after in range(after_step, last, _FETCHED_AT_ONCE)
        )

    def _between(self, first_step: int, last_step: int) -> Iterable[EncodedEvent]:
        try:
            return spelt_events(self.connection, first_step, last_step)
        except (ValueError, LookupError):
            raise damaged(self.path, f"an event between steps {first_step} and {last_step} is unreadable") from None

    def events(self, after_step: int = 0, to_step: int = END) -> Iterator[Event]:
        return map(self._event, self.encoded_events(after_step, to_step))

    @overload
    def find(self, kind: EventType[D], /, *, limit: int = END, **bounds: Unpack[Bounds]) -> list[Event[D]]: ...  # type: ignore[overload-overlap]
    @overload
    def find(self, *types: str | Having, limit: int = END, **bounds: Unpack[Bounds]) -> list[Event]: ...
    def find(self, *types: str | Having, limit: int = END, **bounds: Unpack[Bounds]) -> list[Event[Any]]:
        """The first events of these types, or of any, in replay order."""
        return self._search(types, bounds, limit, "ASC")

    @overload
    def latest(self, kind: EventType[D], /, **bounds: Unpack[Bounds]) -> Event[D] | None: ...  # type: ignore[overload-overlap]
    @overload
    def latest(self, *types: str | Having, **bounds: Unpack[Bounds]) -> Event | None: ...
    def latest(self, *types: str | Having, **bounds: Unpack[Bounds]) -> Event[Any] | None:
        return next(iter(self._search(types, bounds, 1, "DESC")), None)

    def _search(self, types: Sequence[str | Having], bounds: Bounds, limit: int, order: str) -> list[Event[Any]]:
        """A search for changes of state also finds those that only polls saw, under the seq of the observation."""
        names = [kind.type if isinstance(kind, Having) else kind for kind in types]
        with_polls = any(name.endswith(".state") for name in names) and self.has_polls
        if names and not with_polls and not self.has_any(*names):
            return []
        if "from_ms" in bounds and "after_step" not in bounds and not with_polls:
            bounds = bounds | {"after_step": self.snapshot_step(ms=bounds["from_ms"] - 1)}
        found: list[list[Event[Any]]] = []
        runs = self._run_count()
        for polled in (False, True) if with_polls else (False,):
            sql, values = search_sql(types, bounds, runs, order, polled)
            if limit == END and not polled:
                found.append(self._all_found(sql, values))
            else:
                rows = self.connection.execute(f"SELECT {EVENT_COLUMNS} {sql} LIMIT {limit:d}", values)
                found.append(list(map(self._event, rows)))
        if len(found) == 1 or not found[1]:
            return found[0]
        place = attrgetter("seq") if runs == 1 else lambda event: self.step_of(event.seq) or 0
        return list(heapq.merge(*found, key=place, reverse=order == "DESC"))[:limit]

    def _all_found(self, search: str, parameters: Sequence[object]) -> list[Event[Any]]:
        """Most have the same data as others, so they share it."""
        try:
            seqs, times, types, subjects, data, causes = spelt_search(self.connection, search, parameters)
            return list(map(Event, seqs, times, types, subjects, map(Memo(decode_data).__getitem__, data), causes))
        except (ValueError, TypeError, LookupError):  # One at a time, the damaged event can be named.
            return list(map(self._event, self.connection.execute(f"SELECT {EVENT_COLUMNS} {search}", parameters)))

    def has_any(self, *types: str) -> bool:
        """Whether an event of one of these types was ever appended. It takes no search."""
        return bool(self.value(f"SELECT 1 FROM log_types WHERE name {AMONG}", as_json(types)))

    @cached_property
    def has_polls(self) -> bool:
        return bool(self.value("SELECT 1 FROM event_versions WHERE type = 'poll.ended'"))

    def _run_count(self) -> int:
        return int(self.value("SELECT count(*) FROM steps"))

    def last_seq(self) -> int:
        return last_key(self.connection, "log_entries")

    def live_event_count(self) -> int:
        """Those that are not withdrawn, with those of the open transaction."""
        return self.last_seq() - last_key(self.connection, "withdrawals")

    def line_of(self, seq: int) -> int | None:
        line: int | None = self.value("SELECT line FROM log_entries WHERE seq = ?", seq)
        return line

    def cited_lines(self, first_seq: int, last_seq: int) -> list[int]:
        sql = "SELECT json_group_array(line) FROM log_entries WHERE seq BETWEEN ? AND ? AND typeof(line) = 'integer'"
        return msgspec.json.decode(self.value(sql, first_seq, last_seq), type=list[int])

    def times_of(self, seqs: Iterable[int]) -> list[int]:
        found = self.connection.execute(f"SELECT ms FROM log_entries WHERE seq {AMONG}", (as_json(list(seqs)),))
        return [ms for (ms,) in found]

    def log_rows(self, first_seq: int, last_seq: int) -> list[LogRow]:
        sql = f"SELECT {LOG_COLUMNS} FROM log WHERE seq BETWEEN ? AND ? ORDER BY seq"
        return self.connection.execute(sql, (first_seq, last_seq)).fetchall()

    def shown_rows(self, first_seq: int, last_seq: int) -> Rows:
        """The same with the data that a replay sees, in which credentials are masked. It is quicker for many."""
        try:
            return spelt_rows(self.connection, first_seq, last_seq)
        except (ValueError, LookupError):
            raise damaged(self.path, f"an event between {first_seq} and {last_seq} is unreadable") from None

    def log_rows_of_text(self, text_id: int, from_ms: int, to_ms: int) -> dict[int, LogRow]:
        """By seq, without those that were withdrawn."""
        sql = f"SELECT seq, {LOG_COLUMNS} {_OF_TEXT.format('log')} AND ms BETWEEN ? AND ? AND {NOT_WITHDRAWN}"
        return {row[0]: row[1:] for row in self.connection.execute(sql, (text_id, from_ms, to_ms))}

    def period(self, from_ms: int, to_ms: int) -> Period:
        """Unlike `find`, this sees what the open transaction has appended."""
        sql = f"""SELECT count(*), min(ms), max(ms), max(seq) FROM log_entries
            WHERE ms BETWEEN ? AND ? AND {NOT_WITHDRAWN}"""
        return Period._make(value or 0 for value in self.connection.execute(sql, (from_ms, to_ms)).fetchone())

    def event_count(self, text_id: int) -> int:
        """How many events were ever appended from a text."""
        return int(self.value(f"SELECT count(*) {ENTRIES_OF_TEXT}", text_id))

    def command_count(self, text_id: int) -> int:
        """How many of a scenario's commands were run. Timers have no line."""
        return int(self.value(f"SELECT count(*) {ENTRIES_OF_TEXT} AND cause IS NULL AND line IS NOT NULL", text_id))

    def last_without_text(self) -> Event | None:
        """The first event of the latest batch that came from no text."""
        return self.event(self.value("SELECT max(first_seq) FROM placements WHERE text IS NULL") or 0)

    def step_at(self, step: int = END, ms: int = END) -> int:
        """The last step that is past neither. The events' times tell it, which is far quicker than a replay."""
        if ms < END and (
            later := self.find(from_ms=ms + 1, after_step=self.snapshot_step(step, ms), to_step=step, limit=1)
        ):
            return (self.step_of(later[0].seq) or 1) - 1
        return min(step, self.last_step())

    def snapshot_step(self, step: int = END, ms: int = END) -> int:
        """That of the latest snapshot that is past neither, or 0."""
        sql = "SELECT step FROM snapshots WHERE step <= ? AND ms <= ? ORDER BY step DESC LIMIT 1"
        return int(self.value(sql, step, ms) or 0)

    def event(self, seq: int) -> Event | None:
        row = self.connection.execute(f"SELECT {EVENT_COLUMNS} FROM main.log WHERE seq = ?", (seq,)).fetchone()
        return self._event(row) if row else None

    def redactions(self) -> dict[int, str]:
        return dict(self.connection.execute("SELECT seq, data FROM redactions"))

    def _event(self, row: EncodedEvent) -> Event:
        seq, ms, kind, subject, data, cause = row
        try:
            return Event(seq, ms, kind, subject, decode_data(data), cause)
        except (ValueError, TypeError):
            raise damaged(self.path, f"event {seq} has unreadable data") from None

    def replaying(self, cluster: Cluster) -> AbstractContextManager[None]:
        return replaying(self.path, cluster)

    def texts(self, from_ms: int | None = None, to_ms: int = END) -> list[Text]:
        """Those whose times touch the span, or all, in the order of appending."""
        where, bounds = ("", ()) if from_ms is None else ("AND last_ms >= ? AND first_ms <= ?", (from_ms, to_ms))
        sql = f"SELECT {', '.join(Text._fields)} FROM texts WHERE note IS NOT '{POLL_NOTE}' {where} ORDER BY +id"
        return list(map(Text._make, self.connection.execute(sql, bounds)))

    def polls(self, from_ms: int, to_ms: int = END, limit: int = -1, order: str = "ASC") -> list[Text]:
        """In order of time, this transaction's included."""
        sql = f"""SELECT {", ".join(Text._fields)} FROM texts WHERE last_ms BETWEEN ? AND ? AND note = '{POLL_NOTE}'
            ORDER BY last_ms {order}, first_ms {order}, id {order} LIMIT ?"""
        return list(map(Text._make, self.connection.execute(sql, (from_ms, to_ms, limit))))

    def poll_before(self, ms: int) -> Text | None:
        return next(iter(self.polls(-END, ms - 1, 1, "DESC")), None)

    def seqs_of(self, text_id: int) -> tuple[int, int]:
        """The first and the last event of a text that was appended in one piece."""
        sql = """SELECT first_seq, coalesce((SELECT first_seq - 1 FROM placements WHERE id = placed.id + 1), ?)
            FROM placements AS placed WHERE text = ?"""
        return tuple(self.connection.execute(sql, (self.last_seq(), text_id)).fetchone())

    def text_of(self, seq: int) -> Text | None:
        sql = f"""SELECT {", ".join(Text._fields)} FROM texts
            WHERE id = (SELECT text FROM placements WHERE first_seq <= ? ORDER BY first_seq DESC LIMIT 1)"""
        row = self.connection.execute(sql, (seq,)).fetchone()
        return Text._make(row) if row else None

    def untimed_texts(self) -> set[tuple[int, str]]:
        """The first line and the hash of each. In an import they are NodeManagers'."""
        return set(self.connection.execute("SELECT first_line, sha256 FROM texts WHERE last_ms IS NULL"))

    def text_count(self) -> int:
        return last_key(self.connection, "texts")

    def last_text_ms(self) -> int:
        """The latest time in any text, or 0. A log goes on after its last event."""
        return int(self.value("SELECT max(last_ms) FROM texts") or 0)

    def packed_text(self, text_id: int) -> PackedText:
        row = self.connection.execute("SELECT body, sha256 FROM texts WHERE id = ?", (text_id,)).fetchone()
        return PackedText._make(row)

    def body(self, text_id: int) -> str:
        return self._unpacked(text_id, _shown_text)

    def lines(self, text_id: int) -> list[str]:
        return self._lines(text_id)

    def some_lines(self, text_id: int, first: int, count: int) -> list[str]:
        """Far quicker for a few, since only they are masked."""
        lines = self._unpacked(text_id, _raw_lines_in)[first : first + count]
        return masked("\n".join(lines)).split("\n") if lines else []

    def _unpacked(self, text_id: int, read: Callable[[bytes], Read]) -> Read:
        try:
            return read(self.value("SELECT body FROM texts WHERE id = ?", text_id))
        except ValueError:
            raise damaged(self.path, f"text {text_id} is unreadable") from None


@contextmanager
def replaying(path: Path | str, cluster: Cluster) -> Iterator[None]:
    """Events are validated before they are stored, so one that the fold cannot take may have been edited."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise damaged(path, f"the replay failed at or just after event {cluster.seq} ({error!r})") from error


@lru_cache(maxsize=2)
def _raw_lines_in(packed: bytes) -> list[str]:
    """Kept between readers, since each of the debugger's steps has its own."""
    return unpack(packed).decode().split("\n")


def _shown_text(packed: bytes) -> str:
    """An earlier clew stored texts as they came."""
    return masked(unpack(packed).decode())
