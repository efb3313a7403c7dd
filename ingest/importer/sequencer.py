"""Decides where each batch goes: which pass of a repeated hour it is in, and what of it the store has already."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from msgspec.structs import replace

from clew.ingest.importer.batches import Batch
from clew.ingest.importer.breaks import JITTER_MS
from clew.ingest.importer.merge.merging import NO_TIME, Cursor, Merger, Piece
from clew.ingest.importer.repeated_hour import is_second_pass, shifted, wrongly_guessed
from clew.ingest.importer.stored import Note, StoredRecords, tidy_records
from clew.replay.when import local_text
from clew.replay.writing.recorder import Recorder
from clew.store.reader import Text
from clew.store.rows import Rows

_SHORTEST_PIECE_MS = 8 * JITTER_MS
_STEP_INTO_SECOND_PASS_MS = 60_000


@dataclass
class _File:
    """One writer's text in one file, while it is being read."""

    first_ms: int | None = None
    last_ms: int = NO_TIME
    in_second_pass: bool | None = False
    """None if nothing shows."""
    cursor: Cursor = field(default_factory=Cursor)


class Sequencer:
    def __init__(self, recorder: Recorder, warn: Callable[[str], None]) -> None:
        self._recorder, self._reader, self._warn = recorder, recorder.reader, warn
        self._stored = StoredRecords(recorder)
        self._merger = Merger(recorder, self._stored)
        self._files: dict[str, _File] = {}

    def resume(self, first_ms: int) -> None:
        """The file's beginning, at this time, is stored and will not be given."""
        self._files[""] = _File(first_ms)

    def add(self, source: str, batch: Batch) -> Batch:
        """Returns the batch with its times settled."""
        if batch.begins or batch.writer not in self._files or self._starts_over(batch, self._files[batch.writer]):
            self._files[batch.writer] = _File()
        file = self._files[batch.writer]
        batch = self._in_its_pass(source, batch, file)
        self._warn_of_steps_back(f"{source}: line {batch.first_line}", batch, file)
        file.first_ms = batch.first_ms if file.first_ms is None else file.first_ms
        file.last_ms = batch.last_ms
        note = Note(file.first_ms, batch.last_ms if batch.ends else None, batch.offset.ms, batch.begins, batch.ends)
        note.has_fragment, note.guessed = batch.begins and batch.has_fragment, file.in_second_pass is None
        note.is_stated = batch.is_stated
        self._place(source, batch, note, file.cursor)
        return batch

    def _warn_of_steps_back(self, place: str, batch: Batch, file: _File) -> None:
        if batch.first_ms < file.last_ms - JITTER_MS:
            zone = self._reader.zone
            self._warn(
                f"{place}: the clock steps back by {(file.last_ms - batch.first_ms) / 1000:,.1f} s; the order of the "
                f"lines is kept, and time stands at {local_text(file.last_ms, zone)} {zone} until it catches up"
            )
        if batch.last_ms < batch.first_ms - JITTER_MS:
            self._warn(f"{place}: the timestamps run backwards; the order of the lines is kept")

    def _starts_over(self, batch: Batch, file: _File) -> bool:
        """Whether the file goes back to a record that it had before, as when one was joined to itself."""
        if batch.first_ms >= file.last_ms - JITTER_MS:
            return False
        line = batch.plain_text().partition("\n")[0]
        return any(
            line in self._reader.lines(text.id)
            for text in self._reader.texts(batch.first_ms, batch.first_ms)
            if text.id in file.cursor.own_texts
        )

    def _in_its_pass(self, source: str, batch: Batch, file: _File) -> Batch:
        if not batch.offset.repeat_ms:
            file.in_second_pass = False
        elif file.first_ms is None:
            file.in_second_pass = is_second_pass(batch, self._stored)
            if file.in_second_pass is None:
                self._warn(
                    f"{source}: line {batch.first_line}: it begins in the hour that daylight saving repeats, and "
                    "nothing shows which time round; the first is assumed until a longer log shows otherwise"
                )
        elif batch.first_ms < file.last_ms - _STEP_INTO_SECOND_PASS_MS:
            file.in_second_pass = True
        if not file.in_second_pass:
            return batch
        if misplaced := wrongly_guessed(batch, self._stored):
            self._recorder.withdraw(misplaced)
        return shifted(batch)

    def _place(self, source: str, batch: Batch, note: Note, cursor: Cursor) -> None:
        nearby = self._reader.texts(batch.earliest_ms - JITTER_MS, batch.latest_ms + JITTER_MS)
        others = [text for text in nearby if text.id not in cursor.own_texts]
        if not others:
            self._append(source, batch, note, cursor)
        elif any(self._is_copy(text, batch) for text in others):
            cursor.seq, cursor.ms = None, max([cursor.ms, *batch.rows.ms[-1:]])
        else:
            for piece in _pieces(source, batch, note, others):
                self._merger.merge(piece, cursor)

    def _is_copy(self, text: Text, batch: Batch) -> bool:
        """A file that is imported again is cut at the same places. A later parser may find more in it, though."""
        is_same = self._reader.packed_text(text.id).sha256 == batch.text.sha256
        return is_same and self._reader.event_count(text.id) == len(batch.rows)

    def _append(self, source: str, batch: Batch, note: Note, cursor: Cursor) -> None:
        """The usual case: the store has nothing else from this time."""
        rows = _not_before(cursor.ms, batch.rows)
        note.held_ms = cursor.ms if cursor.ms > batch.earliest_ms + JITTER_MS else None
        last_ms = max(batch.latest_ms, cursor.ms)
        after = self._last_before(rows[0][0], cursor) if rows else None
        text = self._recorder.add_text(source, batch.text, batch.first_line, batch.earliest_ms, last_ms, note.as_text())
        cursor.own_texts.add(text)
        if rows:
            self._recorder.append(rows, text, after)
            cursor.seq, cursor.ms = self._recorder.log.last_seq, rows[-1][0]

    def _last_before(self, ms: int, cursor: Cursor) -> int:
        if cursor.seq is not None and (
            cursor.seq == self._recorder.log.tail
            or ms == cursor.ms
            or cursor.own_texts.issuperset(text.id for text in self._reader.texts(cursor.ms, ms))
        ):
            return cursor.seq
        return self._recorder.log.last_before(ms + 1)


def _not_before(floor_ms: int, rows: Rows) -> Rows:
    if not (early := bisect_left(rows.ms, floor_ms)):
        return rows
    return Rows.of([*((floor_ms, floor_ms - row[0] + row[1], *row[2:]) for row in rows[:early]), *rows[early:]])


def _pieces(source: str, batch: Batch, note: Note, others: list[Text]) -> Iterator[Piece]:
    """Cuts a batch where stored texts end, since a sparse log's one batch can span all of a dense one."""
    text = batch.plain_text()
    records = tidy_records(text)
    times = list(accumulate((record[1] - batch.offset.ms for record in records), max))
    cuts = [0]
    for end_ms in sorted(other.last_ms or 0 for other in others):
        cut = bisect_right(times, end_ms + 2 * JITTER_MS)
        if cut < len(times) and times[cut] - times[cuts[-1]] > _SHORTEST_PIECE_MS and cut - cuts[-1] > 1:
            cuts.append(cut)
    lines = text.split("\n")
    for start, end in pairwise([*cuts, len(records)]):
        is_last = end == len(records)
        top, bottom = records[start][0] if start else 0, len(lines) if is_last else records[end][0]
        first, last = (bisect_left(batch.rows.lines, batch.first_line + line) for line in (top, bottom))
        yield Piece(
            source,
            batch.first_line + top,
            "\n".join(lines[top:bottom]) + ("" if is_last else "\n"),
            [(line - top, *rest) for line, *rest in records[start:end]],  # type: ignore[misc]
            batch.rows[first:last],
            replace(
                note,
                begins=note.begins and not start,
                has_fragment=note.has_fragment and not start,
                ends=note.ends and is_last,
            ),
        )
