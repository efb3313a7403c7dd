"""Imports what is there, and then whatever is added. Each look at the files is a transaction."""

import os
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from clew.events.errors import ClewError
from clew.ingest.files.chunks import READ_BYTES, Chunk, Chunker, start_of_last_millisecond
from clew.ingest.files.inputs import STDIN, Input, expand, opened_inputs, printable
from clew.ingest.files.prefixes import OPENING
from clew.ingest.files.tails import FileTail, PipeTail, Version, version_of
from clew.ingest.following.daylight_saving import clock_change, offset_by_the_clock
from clew.ingest.following.rotated_logs import RotatedLogs
from clew.ingest.importer.batches import Batchers
from clew.ingest.importer.importing import Import, Options, Paths, checked_settings, is_part_of, opened
from clew.ingest.importer.reading import reader_of
from clew.ingest.importer.rm_records import timed_records
from clew.ingest.importer.survey import Log, nothing_to_import, survey
from clew.ingest.importer.zones import offset_name
from clew.replay.opening import reading
from clew.replay.when import zone_named
from clew.store.connection import restrict_store

_READS_A_LOOK = 16
_NEW_BYTES = 2**16
"""So much at once fills a pipe. It is the start of an old log, or has an epoch time."""
_SMALL_FILE_BYTES = 2**16
"""A file this small may yet turn out to be the RM's."""


class Tail(Protocol):
    ended: bool

    def read(self) -> bytes: ...
    def close(self) -> None: ...


class Followed:
    """One live log, from bytes to the store. It goes on from file to file as the log is rotated."""

    def __init__(self, started: Import, name: str, tail: Tail, first_line: int = 1, is_new: bool = False) -> None:
        self._started, self._name = started, name
        self._batchers, self._read_as = Batchers(zone_named(started.zone.name), name), started.zone.name
        self._sequencer = started.sequencer()
        self._last_ms: int | None = None
        self._may_be_new = is_new  # Whether what comes can be held against the clock, as it can after a silence.
        self.begin(tail, first_line)

    def begin(self, tail: Tail, first_line: int = 1) -> None:
        self.tail = tail
        started, zone = self._started, zone_named(self._started.zone.name)
        self._chunker = Chunker(self._name, started.options.encoding, started.summary.warn, first_line, zone)
        self._last: dict[str, Chunk] = {}

    def catch_up(self) -> int:
        """Returns how many bytes there were."""
        size = 0
        while size < _READS_A_LOOK * READ_BYTES and (data := self.tail.read()):
            size += len(data)
            self._may_be_new &= size < _NEW_BYTES and not self.tail.ended
            self._store(self._chunker.feed(data))
        self._store(self._chunker.flush())
        self._may_be_new = not size
        return size

    def finish(self) -> None:
        self._store(self._chunker.feed(b"", final=True))
        self.tail.close()

    def _store(self, chunks: Iterator[Chunk]) -> None:
        zone = self._started.zone
        for chunk in map(self._with_its_beginning, chunks):
            zone.choose_by(chunk)
            self._add(self._after_clock_changes(chunk))
        zone.check()

    def _add(self, chunk: Chunk) -> None:
        if self._read_as != (name := self._started.zone.name):
            self._batchers, self._read_as = Batchers(zone_named(name), self._name), name
        for batch in self._batchers[chunk.writer].batches(chunk):
            self._started.add_batch(self._name, batch, self._sequencer)

    def _after_clock_changes(self, chunk: Chunk) -> Chunk:
        """Stores the part that still has the zone's offset, and gives the rest, for which it has changed the zone."""
        zone, reader = self._started.zone, self._started.recorder.reader
        offset_ms = zone.bare_offset_ms if chunk.stated_offset_ms is None else None
        if offset_ms is None or not (records := timed_records(chunk.text)):
            return chunk
        walls_ms = [record[1] for record in records]
        is_open = zone.basis == "assumed" and not zone.is_used
        if is_open and self._may_be_new and (shown_ms := offset_by_the_clock(walls_ms[-1])):
            zone.name, offset_ms = offset_name(shown_ms), shown_ms
        last_ms = self._last_ms or reader.last_text_ms() or walls_ms[0] - offset_ms
        change = clock_change(walls_ms, offset_ms, last_ms, goes_on=self._last_ms is not None)
        if change is None:
            self._last_ms = walls_ms[-1] - offset_ms
            return chunk
        (line, wall_ms, *_), lines = records[change[0]], chunk.text.split("\n")
        self._add(chunk._replace(text="".join(f"{one}\n" for one in lines[:line]), last=False))
        zone.name, self._last_ms = offset_name(change[1]), wall_ms - change[1]
        return self._after_clock_changes(
            chunk._replace(first_line=chunk.first_line + line, text="\n".join(lines[line:]))
        )

    def _with_its_beginning(self, chunk: Chunk) -> Chunk:
        """A record can go on after it was stored. Then it is read again, as if from a file that overlaps."""
        last = self._last.get(chunk.writer)
        if last and chunk.text.strip() and not OPENING.match(chunk.text):
            cut = start_of_last_millisecond(last.text)
            first_line = last.first_line + last.text.count("\n", 0, cut)
            chunk = chunk._replace(first_line=first_line, text=last.text[cut:] + chunk.text)
            self._batchers.pop(chunk.writer, None)  # A new one takes the chunk for the beginning of a file.
        if OPENING.search(chunk.text):
            self._last[chunk.writer] = chunk
        return chunk


class Watch:
    """Keeps a reader on every RM log that the paths stand for, now or later."""

    def __init__(self, started: Import, store: Path, paths: list[str]) -> None:
        self._started, self._store, self._paths = started, store, paths
        self._followed: dict[str, Followed] = {}
        self._rotated = RotatedLogs(started, self._is_open)
        self._between_files: dict[str, int] = {}
        """For each log that has yet to be read under its own name, the time up to which it is stored."""
        self._passed_over: dict[str, Version] = {}

    @property
    def has_ended(self) -> bool:
        return not self._paths and not self._followed

    def close(self) -> None:
        for followed in self._followed.values():
            followed.tail.close()

    def start_on_stdin(self) -> None:
        self._followed[STDIN] = Followed(self._started, "stdin", PipeTail(os.dup(sys.stdin.fileno())), is_new=True)

    def start(self, inputs: list[Input], logs: list[Log]) -> None:
        """Imports what is there, after whatever was rotated away since the store's log ends."""
        started = self._started
        started.zone.choose(logs)
        if logs:
            started.zone.prefer_the_machines(max(log.span[0] for log in logs))
        started.keep_as_private_as([Path(_path_of(log.input)) for log in logs if _is_live(log)])
        with ExitStack() as stack:
            held = [self._start_near_end(log, stack) if _is_live(log) else log for log in logs]
            empty = [_path_of(source) for source in inputs if not source.size]
            for path in [*self._followed, *empty]:
                self._rotated.resume(path, logs)
            with reader_of(held) as read:
                started.add_logs(held, read)
        named = {source.name for source in inputs if source.named}
        self._between_files = {path: started.recorder.reader.last_text_ms() for path in empty if path in named}

    def _start_near_end(self, log: Log, stack: ExitStack) -> Log:
        """An ordinary import then reads the same file, whatever its name is by then. The two overlap."""
        tail = FileTail(_path_of(log.input))
        descriptor = stack.enter_context(Path(tail.path).open("rb", buffering=0)).fileno()  # noqa: SIM115
        line = tail.skip_to_near_end() if b"\n".decode(self._started.options.encoding, "ignore") else 1
        self._followed[tail.path] = Followed(self._started, log.name, tail, line)
        return log._replace(input=log.input._replace(location=descriptor))

    def look(self) -> int:
        """Returns how many bytes were new."""
        for path in list(self._between_files):
            self._look_between_files(path)
        size = sum(self._catch_up(path, followed) for path, followed in list(self._followed.items()))
        for path in self._files():
            with suppress(FileNotFoundError, PermissionError):
                if path not in self._followed and self._is_unread(path) and self._is_log(path):
                    self._started.keep_as_private_as([Path(path)])
                    self._followed[path] = Followed(self._started, printable(path), FileTail(path), is_new=True)
                    size += self._followed[path].catch_up()
        return size

    def _look_between_files(self, path: str, is_cut_off: bool = False) -> bool:
        """Until a file's first bytes are read, nothing shows whether it too has been rotated."""
        tail = self._followed[path].tail if path in self._followed else None
        has_begun = isinstance(tail, FileTail) and tail.has_begun
        since_ms = self._between_files.pop(path) if has_begun else self._between_files[path]
        texts = self._started.recorder.reader.text_count()
        is_found = self._rotated.finish(path, since_ms, is_cut_off)
        if tail and not has_begun and self._started.recorder.reader.text_count() > texts:
            self._followed[path] = Followed(self._started, printable(path), tail)  # It continues those, not its own.
        return is_found

    def _catch_up(self, path: str, followed: Followed) -> int:
        """A file that was rotated away is finished, and then any that came after it, before the live one is begun."""
        tail = followed.tail
        is_replaced = isinstance(tail, FileTail) and tail.is_replaced()
        size = followed.catch_up()
        if size >= _READS_A_LOOK * READ_BYTES or not (is_replaced or tail.ended):
            return size
        is_emptied = isinstance(tail, FileTail) and tail.is_emptied
        if isinstance(tail, FileTail) and not is_emptied:
            self._rotated.finished.append(tail.version())
        followed.finish()
        del self._followed[path]
        if path == STDIN:
            return size
        with suppress(FileNotFoundError):
            if self._is_unread(path):
                self._started.keep_as_private_as([Path(path)])
                followed.begin(FileTail(path))
                self._followed[path] = followed
        self._between_files[path] = self._started.summary.last_ms_of(printable(path))
        if not self._look_between_files(path, is_cut_off=is_emptied) and is_emptied:
            lost = "so any lines written just before that are lost"
            self._started.summary.warn(f"{printable(path)} was emptied, and no copy lies beside it, {lost}")
        return size + (self._followed[path].catch_up() if path in self._followed else 0)

    def _files(self) -> list[str]:
        found = []
        for pattern in self._paths:
            # Between two steps of a rotation, a path can stand for nothing.
            with suppress(ClewError):
                found += [path for path, _ in expand([pattern]) if not is_part_of(self._store, path)]
        return found

    def _is_unread(self, path: str) -> bool:
        """Rotation gives new names to files that were read, or still are."""
        version = version_of(Path(path).stat())
        return not self._is_open(version) and version not in self._rotated.finished

    def _is_open(self, version: Version) -> bool:
        tails = [followed.tail for followed in self._followed.values()]
        return any(isinstance(tail, FileTail) and tail.identity == version[:2] for tail in tails)

    def _is_log(self, path: str) -> bool:
        status = Path(path).stat()
        if self._passed_over.get(path) in (version_of(status), version_of(status)[:2]):
            return False
        source = Input(printable(path), os.fsencode(path), status.st_size, named=False)
        logs, _ = survey([source], self._started.options.encoding, lambda _: None)
        if logs and _is_live(logs[0]):
            return True
        for_good = bool(logs) or status.st_size > _SMALL_FILE_BYTES
        self._passed_over[path] = version_of(status)[: 2 if for_good else None]
        return False


def follow(store: Path, paths: Paths, options: Options, interval_s: float) -> Generator[dict[str, object]]:
    """Yields the summary so far after each look, when all that it counts is committed."""
    settings = checked_settings(options)
    files = [os.fspath(path) for path in paths if path != STDIN]
    warnings: list[str] = []
    with ExitStack() as stack:
        inputs = [source for source in stack.enter_context(opened_inputs(files)) if not is_part_of(store, source.name)]
        logs, skipped = survey(inputs, options.encoding, warnings.append)
        if not paths or (len(files) == len(paths) and not logs and _are_all_wrong(inputs)):
            raise nothing_to_import(skipped, warnings)
        started = stack.enter_context(opened(store, options, settings, skipped, warnings, logs))
        watch = stack.enter_context(closing(Watch(started, store, files)))
        watch.start(inputs, logs)
        if len(files) < len(paths):
            watch.start_on_stdin()
        size = watch.look()
        summary = _commit(started)
        while True:
            yield summary
            if watch.has_ended:
                return
            if size < READ_BYTES:
                time.sleep(interval_s)
            if (
                (size := watch.look())
                or watch.has_ended
                or started.recorder.reader.live_event_count() != summary["events"]
            ):
                summary = _commit(started)


@contextmanager
def watching(started: Import, store: Path, paths: Paths) -> Iterator[Watch]:
    """Imports what is there into a store that is open already, and gives the watch on what is added."""
    files = [os.fspath(path) for path in paths]
    with opened_inputs(files) as inputs, closing(Watch(started, store, files)) as watch:
        inputs = [source for source in inputs if not is_part_of(store, source.name)]
        logs, skipped = survey(inputs, started.options.encoding, started.summary.warn)
        if not logs and _are_all_wrong(inputs):
            raise nothing_to_import(skipped, [])
        started.summary.skipped += skipped
        restrict_store(store, [Path(os.fsdecode(one.location)) for one in inputs if isinstance(one.location, bytes)])
        watch.start(inputs, logs)
        yield watch


def _path_of(source: Input) -> str:
    return os.fsdecode(source.location) if isinstance(source.location, bytes) else source.name


def _is_live(log: Log) -> bool:
    return not log.packed and not log.saved and not log.is_newest_first and isinstance(log.input.location, bytes)


def _are_all_wrong(inputs: list[Input]) -> bool:
    """An empty file or a folder may yet get a log. A file with other content will not."""
    return bool(inputs) and all(source.named and source.size for source in inputs)


def _commit(started: Import) -> dict[str, object]:
    started.place_node_managers()
    if started.recorder.log.last_seq:
        started.put_settings_first()
    started.recorder.commit()
    with reading(started.recorder.reader.path) as reader:
        return started.summary.as_json(reader)
