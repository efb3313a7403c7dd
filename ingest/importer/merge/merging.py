"""Stores a piece of a file whose time the store already has text for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from clew.events.shapes import LogRow
from clew.ingest.importer.breaks import JITTER_MS
from clew.ingest.importer.merge import alignment
from clew.ingest.importer.merge.alignment import Entry, Pair, key_of, precedes
from clew.ingest.importer.merge.overlap import shared_records
from clew.ingest.importer.rm_records import TimedRecord
from clew.ingest.importer.stored import Block, Note, StoredRecords
from clew.replay.writing.recorder import Recorder
from clew.store.packing import pack_text

NO_TIME = -(2**62)


@dataclass
class Cursor:
    """How far a file has been put in: its next events go after `seq`, and at `ms` or later."""

    seq: int | None = None
    ms: int = NO_TIME
    own_texts: set[int] = field(default_factory=set)


class Piece(NamedTuple):
    """Some records of a file. Their line indexes count from `first_line`, as the text's do."""

    source: str
    first_line: int
    text: str
    records: list[TimedRecord]
    rows: Sequence[LogRow]
    note: Note


class _Step(NamedTuple):
    """One record in the merged order. If it is not `kept` as it is stored, its rows are appended at `ms`."""

    entry: Entry
    ms: int
    kept: bool
    is_new: bool
    """Whether the piece has it, whether or not the store has too."""


class Merger:
    def __init__(self, recorder: Recorder, stored: StoredRecords) -> None:
        self._recorder, self._stored = recorder, stored

    def merge(self, piece: Piece, cursor: Cursor) -> None:
        new = _entries(piece)
        times = [entry.printed_ms for entry in new]
        from_ms, to_ms = min(times) - JITTER_MS, max(*times, cursor.ms) + JITTER_MS
        texts = self._recorder.reader.texts(from_ms, max(times) + JITTER_MS)
        blocks = [self._stored.block(text) for text in texts if text.id not in cursor.own_texts]
        blocks = [block for block in blocks if block.records]
        stored = self._stored.entries(from_ms, max([to_ms, *(block.note.held_ms or to_ms for block in blocks)]))
        surpluses = {block.text.id: _surplus(block, new) for block in blocks}
        for entry in stored:
            entry.surplus = surpluses.get(entry.text_id, 0)
        behind = next((at + 1 for at, entry in enumerate(stored) if entry.last_seq == cursor.seq), 0)
        merged, moved = alignment.merge(stored, new, behind, *_certain(stored, new, piece.text, blocks))
        rows_by_line = defaultdict[int | None, list[LogRow]](list)
        for row in piece.rows:
            rows_by_line[row[6]].append(row)
        steps, replaced = _plan(merged, rows_by_line, cursor.ms)
        known = {key for block in blocks if block.note.boundary is None for key in block.keys.values()}
        text = None
        if any(not step.entry.text_id for step in steps) or not known.issuperset(_whole_keys(new, merged)):
            last_ms = max([*times, *(step.ms for step in steps if step.is_new)])
            text = self._add(piece.source, piece.text, piece.first_line, (min(times), last_ms), piece.note, max(times))
            cursor.own_texts.add(text)
        if withdrawn := [seq for entry in (*moved, *replaced) for seq in entry.seqs]:
            self._recorder.withdraw(withdrawn)
        self._append(steps, rows_by_line, text, from_ms, cursor)

    def _append(
        self, steps: list[_Step], rows: dict[int | None, list[LogRow]], text: int | None, from_ms: int, cursor: Cursor
    ) -> None:
        after: int | None = None
        for run in _runs(steps):
            entry = run[-1].entry
            if run[0].kept:
                after = entry.last_seq
            else:
                after = self._recorder.log.last_before(from_ms) if after is None else after
                if not entry.text_id:
                    timed = [_at(step.ms, row) for step in run for row in rows[step.entry.line]]
                    self._recorder.append(timed, text, after)
                else:
                    self._append_again(entry, run[0].ms, after)
                after = self._recorder.log.last_seq
            if run[0].is_new:
                cursor.seq, cursor.ms = after, run[-1].ms

    def _append_again(self, entry: Entry, ms: int, after: int) -> None:
        """A stored record that now follows a later one has to take that one's time."""
        reader = self._recorder.reader
        source = reader.text_of(entry.first_seq)
        if source is None:
            return
        block = self._stored.block(source)
        below = next((line for line in block.records if line > entry.line), None)
        lines = reader.lines(source.id)[entry.line - source.first_line : below and below - source.first_line]
        boundary = block.note.boundary if entry.rejoined else None
        note = Note(block.note.first_ms, block.note.last_ms, block.note.offset_ms, boundary=boundary)
        note.is_stated = block.note.is_stated
        text = self._add(source.source, "\n".join(lines), entry.line, (entry.printed_ms, ms), note, entry.printed_ms)
        rows = reader.log_rows(entry.first_seq, entry.last_seq)
        self._recorder.append([_at(ms, row) for row in rows], text, after)

    def _add(self, source: str, text: str, line: int, span: tuple[int, int], note: Note, latest_ms: int) -> int:
        note.held_ms = span[1] if span[1] > latest_ms else note.held_ms
        return self._recorder.add_text(source, pack_text(text), line, *span, note.as_text())


def _entries(piece: Piece) -> list[Entry]:
    span, offset_ms = piece.note.span, piece.note.offset_ms
    entries = [
        Entry(key_of(wall_ms - offset_ms, logger, message), message, wall_ms - offset_ms, piece.first_line + line, span)
        for line, wall_ms, _, logger, message in piece.records
    ]
    entries[-1].may_be_cut = piece.note.boundary is None
    entries[-1].rejoined = piece.note.boundary is not None
    return entries


def _whole_keys(new: list[Entry], merged: list[Pair]) -> set[alignment.Key]:
    """Leaves out a cut record whose whole form is stored."""
    return {entry.key for entry in new} - {entry.key for stored, entry in merged if stored and entry}


def _surplus(block: Block, new: list[Entry]) -> int:
    stored_times, new_times = [key[0] for key in block.keys.values()], [entry.key[0] for entry in new]
    # In the first and the last millisecond, either may have only a part.
    from_ms, to_ms = max(min(stored_times), min(new_times)), min(max(stored_times), max(new_times))
    return sum(from_ms < ms < to_ms for ms in stored_times) - sum(from_ms < ms < to_ms for ms in new_times)


def _certain(stored: list[Entry], new: list[Entry], text: str, blocks: list[Block]) -> tuple[dict[int, int], set[int]]:
    """The records that are surely the same, and the texts in which no other record is a new one's twin."""
    places = {(entry.text_id, entry.line): at for at, entry in enumerate(stored)}
    keys = [entry.key for entry in new]
    twins: dict[int, int] = {}
    anchors = {entry.key for entry in new if entry.is_anchor}
    settled = set()
    for block in blocks:
        lines = list(block.keys)
        overlap = shared_records(list(block.keys.values()), block.body, keys, text) if len(lines) > 1 else []
        twins |= {index: places[line] for at, index in overlap if (line := (block.text.id, lines[at])) in places}
        one, other = sorted([block.note.span, new[0].span])
        only_touch = precedes(one, other) and one[0] < other[0] and one[1] < other[1] and len(lines) > 1
        shared = anchors.intersection(block.keys.values())
        if (overlap or only_touch) and shared <= {keys[index] for _, index in overlap}:
            settled.add(block.text.id)
    return twins, settled


def _plan(merged: list[Pair], rows: dict[int | None, list[LogRow]], floor_ms: int) -> tuple[list[_Step], list[Entry]]:
    """What to keep and to append, so that time is the running maximum of the printed times; and what to withdraw."""
    steps, replaced = [], []
    ms = NO_TIME
    for stored, new in merged:
        if new:
            ms = max(ms, floor_ms)
        if new and (stored is None or alignment.is_fuller(new, stored)):
            replaced += [stored] if stored else []
            if new.line in rows:
                ms = max(ms, new.printed_ms)
                steps.append(_Step(new, ms, kept=False, is_new=True))
        elif stored:
            # Only the records above it can show that a stored time is too late.
            ms = max(ms, stored.printed_ms if new and steps else stored.ms)
            replaced += [stored] if ms != stored.ms else []
            steps.append(_Step(stored, ms, kept=ms == stored.ms, is_new=new is not None))
    return steps, replaced


def _runs(steps: list[_Step]) -> Iterator[list[_Step]]:
    """Neighbouring new records are appended together."""
    run: list[_Step] = []
    for step in steps:
        if run and (step.entry.text_id or run[-1].entry.text_id):
            yield run
            run = []
        run.append(step)
    if run:
        yield run


def _at(ms: int, row: LogRow) -> LogRow:
    return ms, ms - row[0] + row[1], *row[2:]
