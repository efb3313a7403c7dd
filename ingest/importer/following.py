"""Imports what is there, and then whatever is added. Each look at the files is a transaction."""

import os
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.ingest.files.chunks import READ_BYTES, Chunk, Chunker, start_of_last_millisecond
from clew.ingest.files.inputs import STDIN, Input, expand, gathered, printable
from clew.ingest.files.prefixes import OPENING
from clew.ingest.files.tails import FileTail, PipeTail
from clew.ingest.importer.importing import Import, Options, Paths, checked_settings, is_part_of, opened
from clew.ingest.importer.reading import Writers
from clew.ingest.importer.survey import Log, nothing_to_import, survey
from clew.replay.opening import reading
from clew.replay.when import zone_named

_READS_A_LOOK = 16
_SMALL_FILE_BYTES = 2**16
"""A file this small may yet turn out to be the RM's."""

Identity = tuple[int, int]


class _Followed:
    """One live file, from bytes to the store."""

    def __init__(self, started: Import, name: str, tail: FileTail | PipeTail, first_line: int = 1) -> None:
        self.tail = tail
        self._started, self._name = started, name
        self._chunker = Chunker(name, started.options.encoding, started.tally.warn, first_line)
        self._writers = Writers(zone_named(started.recorder.reader.zone))
        self._sequencer = started.sequencer()
        self._last: dict[str, Chunk] = {}

    def catch_up(self) -> int:
        """Returns how many bytes there were."""
        size = 0
        while size < _READS_A_LOOK * READ_BYTES and (data := self.tail.read()):
            size += len(data)
            self._store(self._chunker.feed(data))
        self._store(self._chunker.flush())
        return size

    def finish(self) -> None:
        self._store(self._chunker.feed(b"", final=True))
        self._started.tally.skip_records(self._name, self._writers.closed().others)

    def _store(self, chunks: Iterator[Chunk]) -> None:
        for chunk in chunks:
            for batch in self._writers.batches([self._with_its_beginning(chunk)]):
                self._started.add_batch(self._name, batch, self._sequencer)

    def _with_its_beginning(self, chunk: Chunk) -> Chunk:
        """A record can go on after it was stored. Then it is read again, as if from a file that overlaps."""
        last = self._last.get(chunk.writer)
        if last and chunk.text.strip() and not OPENING.match(chunk.text):
            cut = start_of_last_millisecond(last.text)
            first_line = last.first_line + last.text.count("\n", 0, cut)
            chunk = chunk._replace(first_line=first_line, text=last.text[cut:] + chunk.text)
            self._writers.forget(chunk.writer)
        if OPENING.search(chunk.text):
            self._last[chunk.writer] = chunk
        return chunk


class _Watch:
    """Keeps a reader on every RM log that the paths stand for, now or later."""

    def __init__(self, started: Import, store: Path, paths: list[str], stack: ExitStack) -> None:
        self._started, self._store, self._paths = started, store, paths
        self._followed: dict[Identity | None, _Followed] = {}
        self._log_paths: set[str] = set()
        self._passed_over: set[Identity] = set()
        stack.callback(lambda: [followed.tail.close() for followed in self._followed.values()])

    @property
    def has_ended(self) -> bool:
        return not self._paths and not self._followed

    def start_on_stdin(self) -> None:
        self._followed[None] = _Followed(self._started, "stdin", PipeTail(os.dup(sys.stdin.fileno())))

    def start_near_end(self, log: Log) -> None:
        """For a file that an ordinary import is about to read. The two overlap, so no line falls between them."""
        if not log.packed and isinstance(log.input.location, bytes):
            path = os.fsdecode(log.input.location)
            tail = FileTail(path)
            line = tail.skip_to_near_end() if b"\n".decode(self._started.options.encoding, "ignore") else 1
            self._followed[_identity(path)] = _Followed(self._started, log.name, tail, line)
            self._log_paths.add(path)

    def look(self) -> int:
        """Returns how many bytes were new. A file that was rotated away is finished before its successor is begun."""
        present, size = self._present(), 0
        for identity, followed in list(self._followed.items()):
            size += (new := followed.catch_up())
            is_gone = identity is not None and identity not in present
            if (followed.tail.ended and new < _READS_A_LOOK * READ_BYTES) or (is_gone and not new):
                followed.finish()
                self._followed.pop(identity).tail.close()
        self._passed_over &= present.keys()
        for identity, path in present.items():
            if identity not in self._followed and identity not in self._passed_over and self._is_log(identity, path):
                with suppress(FileNotFoundError):
                    self._followed[identity] = _Followed(self._started, printable(path), FileTail(path))
                    size += self._followed[identity].catch_up()
        return size

    def _present(self) -> dict[Identity, str]:
        present = {}
        for pattern in self._paths:
            # Between two steps of a rotation, a path can stand for nothing.
            with suppress(ClewError):
                for path, _ in expand([pattern]):
                    with suppress(OSError):
                        if not is_part_of(self._store, path):
                            present[_identity(path)] = path
        return present

    def _is_log(self, identity: Identity, path: str) -> bool:
        if path in self._log_paths:
            return True
        try:
            size = Path(path).stat().st_size
        except OSError:
            return False
        source = Input(printable(path), os.fsencode(path), size, named=False)
        logs, _ = survey([source], self._started.options.encoding, lambda _: None)
        if logs and not logs[0].packed:
            self._log_paths.add(path)
        elif logs or size > _SMALL_FILE_BYTES:
            self._passed_over.add(identity)
        return path in self._log_paths


def follow(store: Path, paths: Paths, options: Options, interval_s: float) -> Generator[Data]:
    """Yields the summary so far after each look, when all that it counts is committed."""
    settings = checked_settings(options)
    files = [os.fspath(path) for path in paths if path != STDIN]
    warnings: list[str] = []
    with ExitStack() as stack:
        inputs = [source for source in stack.enter_context(gathered(files)) if not is_part_of(store, source.name)]
        logs, skipped = survey(inputs, options.encoding, warnings.append)
        if not paths or (len(files) == len(paths) and not logs and _are_all_wrong(inputs)):
            raise nothing_to_import(skipped)
        started = stack.enter_context(opened(store, options, settings, skipped, warnings))
        watch = _Watch(started, store, files, stack)
        for log in logs:
            watch.start_near_end(log)
        if len(files) < len(paths):
            watch.start_on_stdin()
        started.add_logs(logs)
        summary, size = _commit(started), 0
        while True:
            yield summary
            if watch.has_ended:
                return
            if size < READ_BYTES:
                time.sleep(interval_s)
            if (size := watch.look()) or watch.has_ended or started.tally.new_events != summary["new_events"]:
                summary = _commit(started)


def _are_all_wrong(inputs: list[Input]) -> bool:
    """An empty file or a folder may yet get a log. A file with other content will not."""
    return bool(inputs) and all(source.named and source.size for source in inputs)


def _commit(started: Import) -> Data:
    if started.recorder.log.last_seq:
        started.put_settings_first()
    started.recorder.commit()
    with reading(started.recorder.reader.path) as reader:
        return started.tally.summary(reader)


def _identity(path: str) -> Identity:
    status = Path(path).stat()
    return status.st_dev, status.st_ino
