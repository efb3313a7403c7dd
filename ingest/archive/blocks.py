"""A block is a run of log text with its events, so a day can go back into a store without being parsed again."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from clew.events.shapes import LogRow
from clew.ingest.importer.stored import Note
from clew.replay.writing.recorder import Recorder
from clew.store.packing import PackedText, pack, unpack
from clew.store.reader import END, Text

SCHEMA = (
    "first_step long, source string, first_line long, first_ms long, last_ms long, note string, "
    "sha256 string, body binary, event_count long, events binary"
)

_decode = msgspec.msgpack.Decoder(list[tuple[int, LogRow]]).decode


class Block(NamedTuple):
    """A step is a place in the day's replay order. The steps of two blocks interleave where their files did."""

    first_step: int
    source: str
    first_line: int
    first_ms: int | None  # A NodeManager's text has no times.
    last_ms: int | None
    note: str
    sha256: str
    body: bytes
    event_count: int
    events: bytes

    def steps(self) -> list[tuple[int, LogRow]]:
        return _decode(unpack(self.events))


def blocks_of(recorder: Recorder, from_ms: int, before_ms: int) -> Iterator[Block]:
    """What an open store holds of a period, in no order."""
    reader, runs = recorder.reader, sorted(recorder.log.runs(), key=itemgetter(1))
    firsts = [run.seq for run in runs]
    for text in [*reader.texts(from_ms, before_ms), *(text for text in reader.texts() if text.last_ms is None)]:
        steps = []
        for seq, row in reader.log_rows_of_text(text.id, from_ms, before_ms - 1).items():
            run = runs[bisect_right(firsts, seq) - 1]
            steps.append((run.step + seq - run.seq, row))
        if steps:
            steps.sort(key=itemgetter(0))
            body, sha256 = reader.packed_text(text.id)
            span = text.first_ms, text.last_ms
            packed = len(steps), pack(msgspec.msgpack.encode(steps))
            yield Block(steps[0][0], text.source, text.first_line, *span, _portable_note(text), sha256, body, *packed)


def in_replay_order(blocks: Iterable[Block]) -> Iterator[tuple[Block, list[LogRow]]]:
    """Runs of events, each from one block. The blocks come by first step, and few are unpacked at a time."""
    waiting: list[tuple[int, LogRow, Block]] = []
    for block in blocks:
        yield from _runs(waiting, block.first_step)
        waiting += [(step, row, block) for step, row in block.steps()]
        waiting.sort(key=itemgetter(0))
    yield from _runs(waiting, END)


def append_runs(recorder: Recorder, runs: Iterable[tuple[Block, list[LogRow]]]) -> int:
    """Appends the events with their texts, and returns how many there were."""
    texts: dict[tuple[str, str, int], int] = {}
    before = recorder.log.last_seq
    for block, rows in runs:
        key = block.sha256, block.source, block.first_line
        if key not in texts:
            text = PackedText(block.body, block.sha256)
            texts[key] = recorder.add_text(
                block.source, text, block.first_line, block.first_ms, block.last_ms, block.note
            )
        recorder.append(rows, texts[key])
    return recorder.log.last_seq - before


def _runs(waiting: list[tuple[int, LogRow, Block]], before_step: int) -> Iterator[tuple[Block, list[LogRow]]]:
    due = bisect_left(waiting, before_step, key=itemgetter(0))
    for _, group in groupby(waiting[:due], lambda entry: entry[2].first_step):
        entries = list(group)
        yield entries[0][2], [row for _, row, _ in entries]
    del waiting[:due]


def _portable_note(text: Text) -> str:
    """A boundary names two texts by their ids, which mean nothing in another store."""
    note = msgspec.json.decode(text.note or "", type=Note)
    note.boundary = None
    return note.as_text()
