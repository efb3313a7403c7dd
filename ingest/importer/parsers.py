"""Spreads the parsing of a log over processes, with the very result that one would give.

A chunk's batches depend a little on the chunks before it. That context is easy to foresee, so a chunk is sent off with
a forecast. Its answer is used only if the forecast turns out to be right; otherwise the chunk is parsed again here.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import reduce
from itertools import cycle
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from clew.events.text.credentials import masked
from clew.ingest.files.chunks import READ_BYTES, Chunk, start_of_last_millisecond
from clew.ingest.importer.batches import Batch, Batcher, Batchers, Context
from clew.ingest.importer.node_managers import NodeManagerBatch
from clew.ingest.importer.rm_records import timed_records
from clew.replay import worker
from clew.replay.when import zone_named
from clew.store.rows import encode_message

Parsed = Batch | NodeManagerBatch | msgspec.Raw
"""Another process's batch stays encoded, since it is only passed on."""

SMALLEST_JOB = READ_BYTES // 4
_TELLING_RECORDS = 10_000
"""More than the start of an RM prints, which says nothing of the rest of its log."""


class _Job(msgspec.Struct):
    zone: str
    chunk: Chunk
    context: Context
    progress: float


class _Answer(msgspec.Struct):
    batches: list[msgspec.Raw]
    context: Context | None
    """After the chunk. None if other daemons had a part in it."""


class _Waiting(NamedTuple):
    chunk: Chunk
    progress: float
    forecast: Context | None = None
    answer: Iterable[bytes] = ()


class Parsers(ExitStack):
    """This process and some helpers. Each of those takes two chunks to its one, since it also reads the files."""

    def __init__(self, zone: str, most_helpers: int) -> None:
        super().__init__()
        self._zone, self._most_helpers = zone, most_helpers
        self._idle_records = 0  # By how many the latest records exceed two for each event.
        self._helpers: list[worker.Work] = []
        self._turns: Iterator[worker.Work | None] = cycle([None])
        self._start_helpers(worker.processors() - 2)

    def _start_helpers(self, wanted: int) -> None:
        while len(self._helpers) < min(wanted, self._most_helpers):
            self._helpers.append(self.enter_context(worker.in_worker(_parse_for_parent)))
            self._turns = cycle([*self._helpers, *self._helpers, None])

    def batches(self, chunks: Iterable[tuple[Chunk, float]], batchers: Batchers) -> Iterator[Parsed]:
        """Of one file. Each chunk comes with the progress that its batches report."""
        waiting = deque[_Waiting]()
        for chunk, progress in chunks:
            one = _Waiting(chunk._replace(text=masked(chunk.text)), progress)
            waiting.append(self._sent(one, batchers[chunk.writer], waiting))
            while waiting and (
                len(waiting) > 4 * len(self._helpers) or not batchers[waiting[0].chunk.writer].is_in_rm_log
            ):
                yield from map(self._seen, _settled(waiting.popleft(), batchers))
        while waiting:
            yield from _settled(waiting.popleft(), batchers)

    def _seen(self, batch: Parsed) -> Parsed:
        """Applying events takes a core of its own, unless most records give none."""
        if isinstance(batch, Batch):
            self._idle_records = max(0, self._idle_records + batch.records - 2 * len(batch.rows))
            if self._idle_records > _TELLING_RECORDS:
                self._start_helpers(self._most_helpers)
        return batch

    def _sent(self, one: _Waiting, batcher: Batcher, waiting: Iterable[_Waiting]) -> _Waiting:
        is_worth_it = len(one.chunk.text) >= SMALLEST_JOB and batcher.is_in_rm_log and not batcher.has_just_seen_others
        if not is_worth_it or not (helper := next(self._turns)):
            return one
        earlier = [other.chunk.text for other in waiting if other.chunk.writer == one.chunk.writer]
        forecast = _after(batcher.context, earlier) if earlier else batcher.context
        job = _Job(self._zone, one.chunk, forecast, one.progress)
        try:
            return one._replace(forecast=forecast, answer=helper(msgspec.msgpack.encode(job)))
        except UnicodeEncodeError:  # An escape in an export can stand for half a character.
            return one


def _after(context: Context, texts: list[str]) -> Context:
    """Only their ends are looked at, since the rest of a context seldom changes."""
    last = timed_records(texts[-1][start_of_last_millisecond(texts[-1]) :])
    return replace(reduce(Context.with_text, texts, context), last_wall_ms=last[-1][1] if last else 0)


def _settled(one: _Waiting, batchers: Batchers) -> Iterator[Parsed]:
    batcher = batchers[one.chunk.writer]
    for answer in list(map(_decode_answer, one.answer)):
        if answer.context and batcher.is_in_rm_log and batcher.context == one.forecast:
            batcher.resume(answer.context)
            yield from answer.batches
            return
    yield from _parsed(batcher, one.chunk, one.progress)


def _parsed(batcher: Batcher, chunk: Chunk, progress: float) -> Iterator[Batch | NodeManagerBatch]:
    for batch in batcher.of_masked(chunk):
        batch.progress = progress
        yield batch


def _parse_for_parent(request: bytes) -> Iterator[bytes]:
    job = msgspec.msgpack.decode(request, type=_Job)
    batcher = Batcher(zone_named(job.zone))
    batcher.resume(job.context)
    batches = [msgspec.Raw(encode_message(batch)) for batch in _parsed(batcher, job.chunk, job.progress)]
    yield msgspec.msgpack.encode(_Answer([], None) if batcher.others else _Answer(batches, batcher.context))


_decode_answer = msgspec.msgpack.Decoder(_Answer).decode
