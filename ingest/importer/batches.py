"""Parses chunks into batches: runs of records with one offset from UTC and no jump back, ready to be stored.

Nothing here needs a store, so a worker process or a Spark task can do it.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import tzinfo
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from clew.events.errors import ClewError
from clew.events.shapes import Data, LogRow
from clew.events.text.credentials import masked
from clew.ingest.files.chunks import Chunk
from clew.ingest.files.cleaning import tidy
from clew.ingest.importer import breaks
from clew.ingest.importer.node_managers import NodeManagerBatch, NodeManagerBatcher
from clew.ingest.importer.rm_records import DaemonFilter, TimedRecord
from clew.ingest.importer.unused_records import with_only, without_unused_debug
from clew.ingest.importer.zones import QUARTER_MS, Offset, ZoneCheck, lead_of_ids_ms, offset_at
from clew.ingest.parser import Records, parse
from clew.ingest.parser.daemons import RESOURCE_MANAGER
from clew.store.log import encode
from clew.store.packing import PackedText, pack_text, unpack
from clew.store.rows import Rows


class Batch(msgspec.Struct, tag=True):
    """Times are in UTC. In the hour that comes twice they are those of its first pass."""

    writer: str
    text: PackedText
    first_line: int
    rows: Rows
    records: int
    first_ms: int
    last_ms: int
    earliest_ms: int
    latest_ms: int
    offset: Offset
    begins: bool = False
    """Whether a file begins here, or what was once another file."""
    ends: bool = False
    has_fragment: bool = False
    """Whether there is text above its first record."""
    following: Offset | None = None
    """The offset of the next batch, if that is in the same chunk."""
    is_stated: bool = False
    """Whether the times carried their own offset."""
    zone_errors_ms: list[int] = []
    lead_of_ids_ms: int = 0
    not_understood: list[tuple[int, str, str]] = []
    """Line, logger and first line of the message."""
    progress: float = 0
    """The share of all the input that has been read."""

    def plain_text(self) -> str:
        return unpack(self.text.body).decode()


class Context(msgspec.Struct, frozen=True):
    """All that the batches of a chunk of the RM's records take from the chunks before it."""

    before: str = ""
    first_wall_ms: int | None = None
    last_wall_ms: int = 0
    activated_ms: int | None = None

    def with_text(self, text: str) -> "Context":
        return replace(self, before=(self.before + text[-breaks.CONTEXT :])[-breaks.CONTEXT :])


class Batcher:
    """Takes one writer's chunks in order."""

    def __init__(self, zone: tzinfo, name: str = "") -> None:
        self._zone = zone
        self._daemons = DaemonFilter()
        self._node_manager = NodeManagerBatcher(zone, name)
        self.context = Context()
        self.has_just_seen_others = False

    @property
    def others(self) -> Counter[str]:
        return self._daemons.others

    @property
    def is_in_rm_log(self) -> bool:
        """Whether the last record was the RM's. While no other daemon's comes, `context` is then all that matters."""
        return self._daemons.current == RESOURCE_MANAGER

    def resume(self, context: Context) -> None:
        """Goes on from where another batcher was, in the RM's log."""
        self.context, self._daemons.current = context, RESOURCE_MANAGER

    def batches(self, chunk: Chunk) -> Iterator[Batch | NodeManagerBatch]:
        return self.of_masked(chunk._replace(text=masked(chunk.text)))

    def of_masked(self, chunk: Chunk) -> Iterator[Batch | NodeManagerBatch]:
        others = self.others.total()
        records = self._daemons.own_records(chunk)
        self.has_just_seen_others = self.others.total() > others
        if self._daemons.node_manager:
            yield self._node_manager.batch(chunk, self._daemons.node_manager)
        if not records:
            return
        text = _Lines(chunk.text)
        starts = self._starts(records, text)
        for start, end in pairwise([*starts, len(records)]):
            top = records[start][0] if start or self.has_just_seen_others else 0
            bottom = records[end][0] if end < len(records) else None
            if bottom is None and self.has_just_seen_others:
                bottom = records[-1][0] + records[-1][4].count("\n") + 1
            part = text.between(top, bottom)
            if self.has_just_seen_others or self._daemons.node_manager:
                part = with_only(part, records.between(start, end), top)
            batch = self._batch(chunk, records.between(start, end), top, part)
            batch.begins = starts[start]
            batch.ends = starts[end] if end < len(records) else chunk.last
            batch.following = self._offset(records[end][1]) if end < len(records) and not batch.ends else None
            yield batch
        self.context = self.context.with_text(chunk.text)

    def _starts(self, records: Records[int], text: "_Lines") -> dict[int, bool]:
        """The index of each record that must start a batch, and whether other text begins with it."""
        times = records.times
        starts = {0: self.context.first_wall_ms is None}
        if self.context.first_wall_ms is None:
            self.context = replace(self.context, first_wall_ms=times[0], last_wall_ms=times[0])
        previous = [self.context.last_wall_ms, *times[:-1]]
        self.context = replace(self.context, last_wall_ms=times[-1])
        if len(set(map(self._offset, {ms - ms % QUARTER_MS for ms in set(times)}))) > 1:
            starts |= {
                at: False for at in range(1, len(times)) if self._offset(times[at]) != self._offset(previous[at])
            }
        if previous[0] <= times[0] and times == sorted(times):
            return starts
        for at in [at for at, (above, ms) in enumerate(zip(previous, times, strict=True)) if ms < above]:
            back_ms = previous[at] - times[at]
            if self._begins_other_text(text, records[at], back_ms):
                starts[at], self.context = True, replace(self.context, first_wall_ms=times[at])
            elif back_ms > breaks.JITTER_MS:
                starts.setdefault(at, False)
        return dict(sorted(starts.items()))

    def _begins_other_text(self, text: "_Lines", record: TimedRecord, back_ms: int) -> bool:
        at = text.offset(record[0])
        before = text.whole[max(0, at - breaks.CONTEXT) : at]
        before = before if at > breaks.CONTEXT else self.context.before + before
        after = text.whole[at : at + breaks.CONTEXT]
        if breaks.repeats(before, after):
            return True
        # Only ids can tell the hour that comes twice from an older file.
        early = not self._offset(record[1]).repeat_ms and record[1] <= (self.context.first_wall_ms or 0)
        return back_ms > breaks.JITTER_MS and breaks.begins_other_text(before, after, back_ms, early)

    def _offset(self, wall_ms: int) -> Offset:
        return offset_at(self._zone, wall_ms)

    def _batch(self, chunk: Chunk, records: Records[int], top: int, text: str) -> Batch:
        offset = self._offset(records[0][1])
        rows, not_understood = rows_of(records, chunk.first_line, offset.ms)
        times, latest_ms = records.times, max(records.times) - offset.ms
        zone_check = ZoneCheck(self.context.activated_ms)
        zone_errors_ms = zone_check.errors(records, offset)
        self.context = replace(self.context, activated_ms=zone_check.activated_ms)
        return Batch(
            chunk.writer,
            pack_text(without_unused_debug(text, records, top, rows, chunk.first_line).encode(errors="replace")),
            chunk.first_line + top,
            rows,
            len(records),
            first_ms=times[0] - offset.ms,
            last_ms=times[-1] - offset.ms,
            earliest_ms=min(times) - offset.ms,
            latest_ms=latest_ms,
            offset=offset,
            has_fragment=records[0][0] > top,
            is_stated=chunk.stated_offset_ms is not None,
            zone_errors_ms=zone_errors_ms,
            lead_of_ids_ms=lead_of_ids_ms(text, latest_ms + offset.repeat_ms),
            not_understood=not_understood,
        )


class Batchers(dict[str, Batcher]):
    """One for each writer in a file."""

    def __init__(self, zone: tzinfo, source: str) -> None:
        self._zone, self._source = zone, source

    def __missing__(self, writer: str) -> Batcher:
        return self.setdefault(writer, Batcher(self._zone, writer or self._source))


def rows_of(
    records: Records[int] | list[TimedRecord], first_line: int, offset_ms: int
) -> tuple[Rows, list[tuple[int, str, str]]]:
    """The records' events, with times that never decrease, and the messages that were not understood."""
    events: list[LogRow[Data]] = []
    not_understood = []
    ms = -(2**62)
    for line, wall_ms, level, logger, message in records:
        drafts = parse(level, logger, tidy(message) if "\n" in message else message.rstrip())
        if drafts:
            printed_ms = wall_ms - offset_ms
            if printed_ms > ms:
                ms = printed_ms
            for kind, subject, data in drafts:
                events.append((ms, ms - printed_ms, kind, subject, data, None, first_line + line))
        elif drafts is None:
            not_understood.append((first_line + line, logger, message[:300].partition("\n")[0]))
    try:
        return encode(events), not_understood
    except ClewError:
        invalid = _invalid_lines(events)
    rows, not_understood = rows_of([r for r in records if first_line + r[0] not in invalid], first_line, offset_ms)
    odd = [(first_line + r[0], r[3], r[4][:300].partition("\n")[0]) for r in records if first_line + r[0] in invalid]
    return rows, sorted(not_understood + odd)


def _invalid_lines(events: list[LogRow[Data]]) -> set[int | None]:
    """A figure that is out of range spoils its own record, not the import."""
    try:
        encode(events)
    except ClewError:
        if len(events) == 1:
            return {events[0][6]}
        return _invalid_lines(events[: len(events) // 2]) | _invalid_lines(events[len(events) // 2 :])
    return set()


class _Lines:
    """Finds lines in a text without splitting it, since most chunks become one batch whole."""

    def __init__(self, whole: str) -> None:
        self.whole = whole
        self._line = self._offset = 0

    def offset(self, line: int) -> int:
        if line < self._line:
            self._line = self._offset = 0
        while self._line < line:
            self._line, self._offset = self._line + 1, self.whole.find("\n", self._offset) + 1 or len(self.whole)
        return self._offset

    def between(self, top: int, bottom: int | None) -> str:
        return self.whole[self.offset(top) : None if bottom is None else self.offset(bottom)]
