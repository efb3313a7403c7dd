"""Puts a record together again when one file ends inside it and another begins with the rest.

Which two files are neighbours can change with each import, as one arrives that lies between them. So a rejoined record
is provisional: it gives way to one that was read whole, and is taken back when its files turn out not to touch.
"""

import re

from msgspec.structs import replace

from clew.events.text.credentials import masked
from clew.ingest.files.cleaning import tidy
from clew.ingest.importer.batches import rows_of
from clew.ingest.importer.merge.alignment import precedes
from clew.ingest.importer.merge.merging import Cursor, Merger, Piece
from clew.ingest.importer.merge.overlap import shared_characters
from clew.ingest.importer.rm_records import timed_records
from clew.ingest.importer.stored import StoredRecords, tidy_records
from clew.ingest.parser import parse
from clew.replay.writing.recorder import Recorder
from clew.store.reader import Text

Boundary = tuple[int, int]
"""The ids of two texts: the last of one file, and the first of the next."""

_CONTEXT_RECORDS = 50
_LATER_LINES = re.compile(r"\tat |\w ?= ?\S|\w(?:Exception|Error)\b|_MSG:|\*{10}|Container |Diagnostics|Failing ")


class SplitRecords:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._reader = recorder, recorder.reader
        self._stored = StoredRecords(recorder)
        self._merger = Merger(recorder, self._stored)
        self._texts = {text.id: text for text in self._reader.texts()}
        self._notes = {text.id: self._stored.note(text) for text in self._texts.values()}

    def rejoin(self) -> None:
        wanted = [
            boundary
            for later, note in self._notes.items()
            if note.has_fragment and (boundary := self._boundary_above(later))
        ]
        holding = set()
        for text in self._texts.values():
            if (boundary := self._notes[text.id].boundary) and (seqs := self._live_seqs(text)):
                if boundary in wanted:
                    holding.add(boundary)
                else:
                    self._recorder.withdraw(seqs)
                    self._put(boundary[0], "", None)
        for boundary in wanted:
            if boundary not in holding:
                self._put(boundary[0], self._rest(boundary), boundary)

    def _boundary_above(self, later: int) -> Boundary | None:
        span = self._notes[later].span
        earlier = [
            (note.span[::-1], text)
            for text, note in self._notes.items()
            if note.ends and precedes(note.span, span) and (note.span != span or text < later)
        ]
        if not earlier:
            return None
        boundary = max(earlier)[1], later
        return None if self._is_covered(boundary) or self._nearer_follower(boundary) else boundary

    def _nearer_follower(self, boundary: Boundary) -> bool:
        above, below = (self._notes[text].span for text in boundary)
        return any(
            note.begins
            and precedes(above, note.span)
            and (above, boundary[0]) < (note.span, text) < (below, boundary[1])
            for text, note in self._notes.items()
            if note.span != above or not note.ends or text > boundary[0]
        )

    def _is_covered(self, boundary: Boundary) -> bool:
        """Whether a third file goes on past the end of the one, or begins before the other."""
        above, below = (self._stored.block(self._texts[text]) for text in boundary)
        if not above.keys or not below.keys or below.body in above.body:
            return True
        last, first = next(reversed(above.keys.values())), next(iter(below.keys.values()))
        end_ms, start_ms = sorted([above.note.span[1], below.note.first_ms])
        for block in map(self._stored.block, self._reader.texts(end_ms, start_ms)):
            span, keys = block.note.span, list(block.keys.values())
            if block.text.id in boundary or block.note.boundary or precedes(span, below.note.span):
                continue
            has_last = any(key[:2] == last[:2] and key[2].startswith(last[2]) for key in keys[:-1])
            if not precedes(above.note.span, span) and (has_last or first in keys):
                return True
        return False

    def _rest(self, boundary: Boundary) -> str:
        """What stands above the later file's first record, less what the earlier file has too."""
        above, below = map(self._reader.body, boundary)
        head = "".join(f"{line}\n" for line in below.split("\n")[: timed_records(below)[0][0]])
        return head[shared_characters(above, below) :]

    def _put(self, text_id: int, rest: str, boundary: Boundary | None) -> None:
        """Stores a file's last record with `rest` added to it."""
        text, body = self._texts[text_id], self._reader.body(text_id)
        # The records just above it show the merge which of several alike it is.
        top = timed_records(body).lines[-_CONTEXT_RECORDS:][0]
        tail = "\n".join(body.split("\n")[top:])
        rejoined = masked(tail + rest)
        records, note = tidy_records(rejoined), self._notes[text_id]
        rows, _ = rows_of(records, text.first_line + top, note.offset_ms)
        if not rows or (boundary and not _is_continued(tail, rest)):
            return
        note = replace(note, begins=False, ends=False, has_fragment=False, boundary=boundary)
        piece = Piece(text.source, text.first_line + top, rejoined, records, rows, note)
        self._merger.merge(piece, Cursor())

    def _live_seqs(self, text: Text) -> list[int]:
        events = self._recorder.log.events_between(text.first_ms or 0, text.last_ms or 0)
        line = next(reversed(self._stored.block(text).keys), None)
        return [event.seq for event in events if (event.text, event.line) == (text.id, line)]


def _is_continued(tail: str, rest: str) -> bool:
    """What stands above a file's first record may as well be a title or a prompt."""
    alone, rejoined = tidy_records(tail)[-1], tidy_records(tail + rest)[-1]
    if alone == rejoined or tidy(f"\n{rest}") == "" or not parse(*rejoined[2:]):
        return False
    return not tail.endswith("\n") or "\n" in alone[4] or alone[2] != "INFO" or bool(_LATER_LINES.search(rest))
