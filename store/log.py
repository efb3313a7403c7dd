"""Appends to the tables that are truth. It derives nothing but the order."""

from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple
from zlib import crc32

import msgspec

from clew.events import nm_facts
from clew.events.errors import ClewError
from clew.events.observations import POLL_BEGAN, POLL_FAILED
from clew.events.shapes import Data, LogRow
from clew.store import chain, entries
from clew.store.bulk import columns_of, insert_many
from clew.store.connection import damaged
from clew.store.order import ReplayOrder, Run
from clew.store.packing import PackedText
from clew.store.reader import ENTRIES_OF_TEXT, NOT_WITHDRAWN, POLL_NOTE, Reader, Source
from clew.store.rows import Rows
from clew.store.time_cursor import TimeCursor

_OTHER_SOURCES = (POLL_BEGAN, POLL_FAILED, nm_facts.PREFIX)
_HOLDS = {"import": "imported logs", "run": "a run"}
_KEPT_OF_TEXT = f"{ENTRIES_OF_TEXT} AND {NOT_WITHDRAWN}"


class Located(NamedTuple):
    seq: int
    ms: int
    early_ms: int
    text: int
    line: int | None


def encode(events: Sequence[LogRow[Data]], validated_types: Container[str] = ()) -> Rows:
    """Validates events and gives their stored form. It needs no store, so a worker process can do it."""
    from clew.events.catalogue import validate_encoded

    if not events:
        return Rows.of(())
    times, early, kinds, subjects, data, causes, lines = columns_of(events, 7)
    texts = msgspec.json.Encoder().encode_lines(data).decode().split("\n")[:-1]
    encoded = zip(kinds, subjects, texts, strict=True)
    validate_encoded((event for event in encoded if event[0] not in validated_types) if validated_types else encoded)
    return Rows(times, early, kinds, subjects, texts, causes, lines)


def claim(reader: Reader, source: Source, zone: str | None) -> None:
    """The first writer fixes what the store holds, and its zone."""
    if not chain.last_key(reader.connection, "meta"):
        insert_many(reader.connection, "meta", [("source", source), ("zone", zone or "UTC")])
    elif reader.source != source:
        raise ClewError(f"{reader.path} holds {_HOLDS[reader.source]}; use a new store for {_HOLDS[source]}")
    elif reader.is_redacted:
        raise ClewError(f"{reader.path} is redacted, so it takes no more events; use a new store")


class LogWriter:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._connection = reader, reader.connection
        self._entries, self._sealer = entries.EntryWriter(self._connection), chain.Sealer(self._connection)
        self.last_seq = reader.last_seq()
        if not self._sealer.is_whole():
            raise damaged(reader.path, "the end of the log does not match its seal")
        self._order = ReplayOrder.load(self._connection)
        self._runs: list[Run] | None = None
        self._text = reader.value("SELECT text FROM placements ORDER BY id DESC LIMIT 1")
        self._versions = dict(self._connection.execute("SELECT type, version FROM event_versions ORDER BY id"))
        self.tail = 0  # The last event in replay order.
        self._find_tail()

    def runs(self) -> list[Run]:
        if self._runs is None:
            self._runs = self._order.runs()
        return self._runs

    def add_text(
        self,
        source: str,
        text: PackedText,
        first_line: int = 1,
        first_ms: int | None = None,
        last_ms: int | None = None,
        note: str | None = None,
    ) -> int:
        name = source.encode(errors="replace")  # A file's name need not be valid Unicode.
        content = (first_line, first_ms, last_ms, note, text.sha256)
        return chain.append_linked(
            self._connection, "texts", content, source=name.decode(), source_mark=crc32(name), body=text.body
        )

    def append(self, rows: Sequence[LogRow], text: int | None, after: int) -> None:
        first, rows = self.last_seq + 1, Rows.of(rows)
        if not 0 <= after < first:
            raise ValueError(f"there is no event {after} to follow")
        if first == 1 or after != self.last_seq or text != self._text:
            chain.append_linked(self._connection, "placements", (first, text, after))
        self._note_versions(self._entries.append(rows), rows, first)
        self._sealer.add(rows)
        self.last_seq += len(rows)
        self._order.place(first, self.last_seq, after)
        self._text, self._runs = text, self._extended(first, len(rows)) if after == self.tail else None
        if after == self.tail:
            self.tail = self.last_seq
        elif after in self._withdrawn:
            self._find_tail()

    def _extended(self, first: int, length: int) -> list[Run] | None:
        """Working the order out again takes a pass over every placement, and a recorder makes thousands a day."""
        if not self._runs:
            return None
        *earlier, last = self._runs
        if last.seq + last.length == first:
            return [*earlier, last._replace(length=last.length + length)]
        return [*self._runs, Run(last.step + last.length, first, length)]

    def withdraw(self, seqs: Iterable[int]) -> None:
        for seq in seqs:
            if seq not in self._withdrawn:
                chain.append_linked(self._connection, "withdrawals", (seq,))
                self._order.withdraw(seq)
        self._runs = None
        self._find_tail()

    def finish(self) -> None:
        """Seals what is open, and records the digest if anything was appended."""
        self._sealer.seal_rest()
        sizes = chain.extent(self._connection)
        digest = chain.digest_at(self._connection, sizes)
        if digest != self._reader.value("SELECT digest FROM commits ORDER BY id DESC LIMIT 1"):
            self._connection.execute("INSERT INTO commits VALUES (NULL, ?, ?, ?, ?, ?, ?)", (*sizes, digest))

    def index_subjects(self) -> None:
        entries.index_subjects(self._connection)

    def events_between(self, from_ms: int, to_ms: int) -> list[Located]:
        """In replay order, this transaction's included. Events without a text are left out."""
        found = {
            seq: Located(seq, ms, early_ms, text.id, line)
            for text in self._reader.texts(from_ms, to_ms)
            for seq, ms, early_ms, line in self._connection.execute(
                f"SELECT seq, ms, early_ms, line {_KEPT_OF_TEXT} AND ms BETWEEN ? AND ?", (text.id, from_ms, to_ms)
            )
        }
        return [found[seq] for seq in self._order.sorted(found)]

    def last_before(self, ms: int) -> int:
        """The seq of the last event in replay order that is earlier than `ms`, or 0."""
        latest: int | None = None
        texts = f"SELECT id, last_ms FROM texts WHERE first_ms < ? AND note IS NOT '{POLL_NOTE}' ORDER BY last_ms DESC"
        for text, last_ms in self._connection.execute(texts, (ms,)):
            if latest is not None and last_ms <= latest:
                break
            found = self._reader.value(f"SELECT max(ms) {_KEPT_OF_TEXT} AND ms < ?", text, ms)
            if found is not None and (latest is None or found > latest):
                latest = found
        return 0 if latest is None else self.events_between(latest, latest)[-1].seq

    def walk_to(self, ms: int) -> TimeCursor:
        """One that has passed all events before this time, from whichever source."""
        if not self.tail or self._ms_of(self.tail) < ms:
            return self._walk_after(self.tail)
        start, poll = self.last_before(ms), self._reader.poll_before(ms)
        if poll and (not start or (poll.last_ms or 0) >= self._ms_of(start)):
            start = self._reader.seqs_of(poll.id)[1]
        walk = self._walk_after(start)
        walk.to(ms - 1)
        return walk

    def last_at(self, ms: int) -> int:
        """The event that a poll at this time follows: the last one that is not later."""
        return self.walk_to(ms + 1).last

    def among_others(self, rows: Sequence[LogRow], after: int) -> Iterator[tuple[Sequence[LogRow], int]]:
        """Cuts an RM's rows where polls or NodeManagers' events lie between them, and gives each the event to follow.

        Those come after the rows of their own millisecond.
        """
        if after == self.tail or not any(name.startswith(_OTHER_SOURCES) for name in self._versions):
            yield rows, after
            return
        walk, start = self._walk_after(after), 0
        while start < len(rows):
            walk.to(rows[start][0] - 1)
            cut = len(rows) if walk.next_ms is None else bisect_right(rows, walk.next_ms, start, key=itemgetter(0))
            yield rows[start:cut], walk.last
            start = cut

    def _walk_after(self, seq: int) -> TimeCursor:
        return TimeCursor(self._connection, seq, self._order.following(seq))

    def _ms_of(self, seq: int) -> int:
        return int(self._reader.value("SELECT ms FROM log_entries WHERE seq = ?", seq))

    def _find_tail(self) -> None:
        self._withdrawn = {seq for (seq,) in self._connection.execute("SELECT seq FROM withdrawals")}
        runs = self.runs()
        self.tail = runs[-1].seq + runs[-1].length - 1 if runs else 0

    def _note_versions(self, types: Iterable[str], rows: Rows, first_seq: int) -> None:
        from clew.events.catalogue import CATALOGUE

        for name in types:
            version = CATALOGUE[name].version
            if self._versions.get(name) != version:
                seq = first_seq + rows.types.index(name)
                chain.append_linked(self._connection, "event_versions", (name, version, seq))
                self._versions[name] = version
