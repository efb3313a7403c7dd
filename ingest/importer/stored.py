"""What the store already holds, seen as records."""

from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import msgspec

from clew.ingest.files.cleaning import tidy
from clew.ingest.importer.merge.alignment import OPEN_END, Entry, Key, Span, key_of
from clew.ingest.importer.rm_records import TimedRecord, timed_records
from clew.replay.writing.recorder import Recorder
from clew.store.connection import damaged
from clew.store.reader import Text


class Note(msgspec.Struct, omit_defaults=True):
    """Kept with each block of text: where it stood in its file. This is part of the store's format."""

    first_ms: int
    """The time of the file's first record."""
    last_ms: int | None = None
    """The time of the file's last record, if that had been read."""
    offset_ms: int = 0
    begins: bool = False
    ends: bool = False
    has_fragment: bool = msgspec.field(default=False, name="torn")
    """Whether there is text above the file's first record."""
    guessed: bool = False
    """Whether it was put in the first pass of a repeated hour for want of evidence."""
    held_ms: int | None = None
    """The time at which its events are held, after the clock stepped back."""
    boundary: tuple[int, int] | None = msgspec.field(default=None, name="seam")
    """For a record that was put together again: the blocks that hold its two parts."""
    is_stated: bool = msgspec.field(default=False, name="stated")
    """Whether the file's times carried their own offset. `offset_ms` is then the one that they were rewritten to."""
    is_of_log: bool = msgspec.field(default=True, name="log")
    """False for the text that marks where a followed log lost lines."""

    @property
    def span(self) -> Span:
        return self.first_ms, OPEN_END if self.last_ms is None else self.last_ms

    def as_text(self) -> str:
        return msgspec.json.encode(self).decode()


class Block(NamedTuple):
    """A stored text, read as records. They are by their line in the file."""

    text: Text
    note: Note
    body: str
    records: dict[int, TimedRecord]
    keys: dict[int, Key]


class StoredRecords:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._reader = recorder, recorder.reader
        self.texts = recorder.reader.texts
        self.block = lru_cache(maxsize=8)(self._block)

    def note(self, text: Text) -> Note:
        try:
            return msgspec.json.decode(text.note or "", type=Note)
        except msgspec.DecodeError:
            raise damaged(self._reader.path, f"text {text.id} has an unreadable note") from None

    def entries(self, from_ms: int, to_ms: int) -> list[Entry]:
        """The records behind the events of a time, in replay order."""
        texts = {text.id: text for text in self._reader.texts(from_ms, to_ms)}
        blocks: dict[int, Block] = {}
        found = []
        for (text_id, line), group in groupby(self._recorder.log.events_between(from_ms, to_ms), lambda e: e[3:]):
            events = list(group)
            if text_id not in blocks:
                blocks[text_id] = self.block(texts[text_id])
            block, first = blocks[text_id], events[0]
            # A later release of the parser may divide a text into other records than the one that stored it.
            message = block.records[line][4] if line in block.records else ""
            entry = Entry(block.keys.get(line, (0, "", "")), message, first.ms - first.early_ms, line, block.note.span)
            entry.may_be_cut = line == next(reversed(block.keys), None)
            entry.rejoined = entry.may_be_cut and block.note.boundary is not None
            entry.ms, entry.text_id, entry.first_seq, entry.last_seq = first.ms, text_id, first.seq, events[-1].seq
            found.append(entry)
        return found

    def _block(self, text: Text) -> Block:
        body = self._reader.body(text.id)
        records = {text.first_line + record[0]: record for record in tidy_records(body)}
        note = self.note(text)
        keys = {line: key_of(record[1] - note.offset_ms, record[3], record[4]) for line, record in records.items()}
        return Block(text, note, body, records, keys)


def tidy_records(text: str) -> list[TimedRecord]:
    return [(line, ms, level, logger, tidy(message)) for line, ms, level, logger, message in timed_records(text)]
