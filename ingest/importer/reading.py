"""Reads surveyed logs into a stream of batches and warnings. It runs in a worker process when they are large."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from typing import cast

import msgspec

from clew.events.catalogue import validate
from clew.events.errors import ClewError
from clew.ingest.files.chunks import Chunk, Chunker
from clew.ingest.files.limits import MIB
from clew.ingest.files.newest_first import oldest_first
from clew.ingest.files.resuming import Place, Resumable
from clew.ingest.files.seeking import opened_part
from clew.ingest.files.unpacking import Unpacking
from clew.ingest.importer import early_worker
from clew.ingest.importer.batches import Batch, Batchers, Context
from clew.ingest.importer.node_managers import NodeManagerBatch
from clew.ingest.importer.parsers import Parsed, Parsers
from clew.ingest.importer.survey import Log
from clew.replay import worker
from clew.replay.when import zone_named
from clew.store.rows import encode_message, message_decoder

WORTH_HELPERS_BYTES = 48 * MIB
_MOST_HELPERS = 2  # With these, the process that applies the events sets the pace.
_USUAL_COMPRESSION = 15


class Task(msgspec.Struct):
    logs: list[Log]
    encoding: str
    zone: str
    helpers: int = 0


class Opened(msgspec.Struct, tag=True):
    """The batches that follow are from this file."""

    source: str
    number: int
    """Its index in the task."""


class Closed(msgspec.Struct, tag=True):
    others: dict[str, int]
    """How many records of each other daemon the file had."""
    warnings: list[str]
    place: Place | None = None


Message = Opened | Batch | NodeManagerBatch | Closed
Read = Callable[[Task], Generator[Message]]


@contextmanager
def reader_of(logs: list[Log], started: worker.Work | None = None) -> Iterator[Read]:
    """Gives the same messages with a worker as without. One may have been `started` already."""
    inputs = {log.input: log.packed for log in logs}
    size = sum(source.size * (_USUAL_COMPRESSION if packed else 1) for source, packed in inputs.items())
    size -= sum(log.bookmark.place.skipped.size for log in logs if log.bookmark)
    size -= sum(log.input.size - (log.part.end - log.part.start) for log in logs if log.part)
    files = [source.location for source in inputs if isinstance(source.location, int)]
    helpers = min(worker.processors() - 1, _MOST_HELPERS) if size >= WORTH_HELPERS_BYTES else 0
    if started and not files:
        yield partial(_read_through, started, helpers)
    elif size < early_worker.WORTH_A_WORKER_BYTES or not worker.IS_AVAILABLE:
        yield read
    else:
        with worker.in_worker(early_worker.read_for_parent, files) as work:
            yield partial(_read_through, work, helpers)


def _read_through(work: worker.Work, helpers: int, task: Task) -> Generator[Message]:
    messages = work(msgspec.msgpack.encode(msgspec.structs.replace(task, helpers=helpers)))
    validate(())  # The first append needs pydantic, and until then this process has nothing to do.
    _keep_freed_memory()
    yield from map(message_decoder(Message), messages)


def encoded_messages(request: bytes) -> Iterator[bytes]:
    task = msgspec.msgpack.decode(request, type=Task)
    _keep_freed_memory()
    with Parsers(task.zone, task.helpers) as parsers:
        yield from map(encode_message, _read_with(parsers, task))


def _keep_freed_memory() -> None:
    """Each chunk would fault its pages in anew. glibc keeps up to twice the largest block that it has seen freed."""
    bytes(8 * MIB)


def read(task: Task) -> Generator[Message]:
    """In this process alone, so nothing is encoded."""
    return cast(Generator[Message], _read_with(Parsers(task.zone, 0), task))


def _read_with(parsers: Parsers, task: Task) -> Generator[Message | Parsed]:
    total, done = sum(source.size for source in {log.input for log in task.logs}) or 1, 0.0
    members = Counter(log.input for log in task.logs)
    warnings: list[str] = []
    zone, numbers = zone_named(task.zone), count()

    def with_progress(chunk: Chunk) -> tuple[Chunk, float]:
        return chunk, (done + min(file.tell(), source.size) / members[source]) / total

    for logs in _passes(task.logs):
        source = logs[0].input
        with source.open() as file:
            unpacking = Unpacking(file, source.name, warnings.append)
            with closing(unpacking.members([log.route for log in logs])) as found:
                for log in logs:
                    if (member := next(found, None)) is None:
                        raise ClewError(f"{source.name} changed while it was being read")
                    yield Opened(log.source, next(numbers))
                    batchers = Batchers(zone, log.name)
                    resumed = log.bookmark.place if log.bookmark else None
                    if log.bookmark:
                        batchers[""].resume(Context(first_wall_ms=log.bookmark.first_wall_ms))
                    line = resumed.line if resumed else log.part.first_line if log.part else 1
                    chunker = Chunker(log.name, task.encoding, warnings.append, line, zone)
                    stream = file if resumed else opened_part(file, log.part) if log.part else member.stream
                    text = Resumable(stream, log.name, chunker, resumed)
                    ordered = oldest_first(iter(text), log.name) if log.is_newest_first else text
                    yield from parsers.batches(map(with_progress, ordered), batchers)
                    done += source.size / members[source]
                    others = dict(sum((one.others for one in batchers.values()), Counter[str]()))
                    yield Closed(others, warnings.copy(), None if others else text.place)
                    warnings.clear()


def _passes(logs: list[Log]) -> Iterator[list[Log]]:
    """Logs that follow each other in one archive are read in one pass over it."""
    together: list[Log] = []
    for log in logs:
        if together and (log.input != together[-1].input or log.route < together[-1].route):
            yield together
            together = []
        together.append(log)
    if together:
        yield together
