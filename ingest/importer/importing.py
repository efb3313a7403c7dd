"""An import from start to end. It is one transaction, so a fault or bad input leaves the store as it was."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from clew.events.errors import ClewError
from clew.ingest.files.chunks import check_encoding
from clew.ingest.files.inputs import opened_inputs
from clew.ingest.files.limits import UnreadableFileError
from clew.ingest.following.lost_lines import withdraw_filled_marks
from clew.ingest.importer import bookmarks, given_settings
from clew.ingest.importer.batches import Batch
from clew.ingest.importer.import_zone import ImportZone, OtherOffsetError, shown_by
from clew.ingest.importer.merge.split_records import SplitRecords
from clew.ingest.importer.node_managers import NodeManagerBatch, NodeManagerRows
from clew.ingest.importer.reading import Closed, Message, Opened, Read, Task, reader_of
from clew.ingest.importer.saved_replies import add_saved
from clew.ingest.importer.sequencer import Sequencer
from clew.ingest.importer.summary import Summary
from clew.ingest.importer.survey import Log, Skipped, in_reading_order, nothing_to_import, survey
from clew.ingest.importer.zones import offset_name
from clew.replay.opening import reading
from clew.replay.when import zone_named
from clew.replay.worker import Work
from clew.replay.writing.projector import Projector
from clew.replay.writing.recorder import Recorder, recording
from clew.store.connection import restrict_store
from clew.store.reader import Reader
from clew.store.rows import Rows

Paths = Sequence[str | PathLike[str]]


class Options(NamedTuple):
    zone: str | None = None
    conf: Paths = ()
    encoding: str = "utf-8"
    progress: Callable[[float], None] | None = None
    projector: Callable[[Reader], Projector] = Projector
    """A window has others: one that derives less for its scratch store, and one that folds in a worker."""
    workers: Iterator[Work] = iter(())
    """Any that was started early."""


class Import:
    """An open store, and the summary of what has gone into it."""

    def __init__(self, recorder: Recorder, options: Options, settings: dict[str, str]) -> None:
        self.recorder, self.options, self.zone = recorder, options, ImportZone(recorder, options.zone)
        self.summary = Summary(recorder.reader, self.zone)
        self._settings, self._node_managers = settings, NodeManagerRows(recorder)

    def add_logs(self, logs: list[Log], read: Read, from_ms: int = 0, proven_ms: int | None = None) -> None:
        """What ends before `from_ms` is known to be stored. `proven_ms` is the logs' offset from UTC, if known."""
        replies, logs = [log for log in logs if log.saved], [log for log in logs if not log.saved]
        self.zone.choose(logs, proven_ms)
        zone, texts = self.zone.name, self.recorder.reader.text_count()
        logs = [bookmarks.checked(self.recorder.reader, log, zone) for log in in_reading_order(logs, zone_named(zone))]
        with closing(_naming_damage(read(Task(logs, self.options.encoding, zone)), logs)) as stream:
            for message in stream:
                if isinstance(message, Opened):
                    self._add_log(logs[message.number], stream, from_ms)
        self.zone.check()
        if self.recorder.reader.text_count() > texts:
            SplitRecords(self.recorder).rejoin()
            withdraw_filled_marks(self.recorder)
        add_saved(self.recorder, self.summary, replies, self.options.encoding)
        self.place_node_managers()

    def _add_log(self, log: Log, stream: Iterator[Message], from_ms: int) -> None:
        """Takes the messages up to the one that closes it."""
        sequencer, watched = self.sequencer(), bookmarks.Watched(log, self.zone.name)
        if skipped := log.bookmark:
            sequencer.resume(skipped.first_ms)
            self.summary.count(log.source, (skipped.first_ms, skipped.first_ms), skipped.records, 0)
        while isinstance(message := next(stream), Batch | NodeManagerBatch):
            watched.see(message)
            if message.latest_ms + (message.offset.repeat_ms if isinstance(message, Batch) else 0) >= from_ms:
                self.add_batch(log.source, message, sequencer)
            if self.options.progress:
                self.options.progress(message.progress)
        if isinstance(message, Closed):
            self.summary.skip_records(log.source, message.others)
            self.summary.warn(*message.warnings)
            if message.place:
                watched.leave_bookmark(self.recorder.reader, message.place)

    def keep_as_private_as(self, files: Sequence[Path]) -> None:
        """For files that turn up after the store was opened."""
        restrict_store(self.recorder.reader.path, files)

    def sequencer(self) -> Sequencer:
        """Each file needs its own."""
        return Sequencer(self.recorder, self.summary.warn)

    def add_batch(self, source: str, batch: Batch | NodeManagerBatch, sequencer: Sequencer) -> None:
        if isinstance(batch, NodeManagerBatch):
            self._node_managers.add(source, batch)
            self.summary.count(source, (batch.earliest_ms, batch.latest_ms), batch.records, 0)
            return
        if batch.earliest_ms <= (pruned_ms := self.recorder.reader.pruned_ms):
            self.summary.warn(f"{source}: what is older than the store's checkpoint was left out")
            batch.rows = Rows.of(row for row in batch.rows if row[0] > pruned_ms)
            if not batch.rows:
                return
        self.recorder.clusters.see(source, batch.writer, batch.rows)
        if batch.rows and not self.recorder.log.last_seq:
            # Putting the settings in afterwards would mean folding the whole log twice.
            given_settings.put_first(self.recorder, self._settings, batch.rows[0][0])
        before = self.recorder.reader.live_event_count()
        settled = sequencer.add(source, batch)
        self.zone.see(settled)
        self.summary.add(source, settled, self.recorder.reader.live_event_count() - before)

    def place_node_managers(self) -> None:
        """Their events wait for this, so that one pass puts in those of all files."""
        for source, span, events in self._node_managers.place():
            self.summary.count(source, span, 0, events)

    def put_settings_first(self) -> None:
        given_settings.put_first(self.recorder, self._settings)


class _DamagedAmongOthersError(UnreadableFileError):
    def __init__(self, log: Log, reason: str) -> None:
        super().__init__(log.name, reason)
        self.log = log


def _naming_damage(messages: Generator[Message], logs: list[Log]) -> Generator[Message]:
    """Tells the faults of a file that came in a folder or an archive. Of a worker's error, only the text arrives."""
    source = None
    try:
        with closing(messages):
            for message in messages:
                source = message.source if isinstance(message, Opened) else source
                yield message
    except ClewError as error:
        for log in logs:
            if log.source == source and (log.route or not log.input.named) and str(error).startswith(f"{log.name}: "):
                raise _DamagedAmongOthersError(log, str(error).removeprefix(f"{log.name}: ")) from None
        raise


def import_logs(store: Path, paths: Paths, options: Options) -> dict[str, object]:
    settings = checked_settings(options)
    warnings: list[str] = []
    with opened_inputs(paths) as inputs:
        logs, skipped = survey(
            [source for source in inputs if not is_part_of(store, source.name)], options.encoding, warnings.append
        )
        if not logs and (paths or not settings):
            raise nothing_to_import(skipped, warnings)
        logs = bookmarks.marked(store, logs, options.encoding)
        started = add_to_store(store, logs, options, settings, skipped, warnings)
    with reading(store) as reader:
        return started.summary.as_json(reader)


def add_to_store(
    store: Path,
    logs: list[Log],
    options: Options,
    settings: dict[str, str],
    skipped: list[Skipped],
    warnings: list[str],
) -> Import:
    """What shows only on the way undoes the import, and it starts again with that known."""
    logs, proven_ms = logs.copy(), None
    while True:
        try:
            with (
                reader_of(logs, next(options.workers, None)) as read,
                opened(store, options, settings, skipped, warnings, logs, proven_ms, at_once=True) as started,
            ):
                started.add_logs(logs, read, proven_ms=proven_ms)
                started.put_settings_first()
            return started
        except OtherOffsetError as error:
            proven_ms = error.offset_ms
        except _DamagedAmongOthersError as error:
            logs.remove(error.log)
            skipped.append(Skipped(error.name, error.reason))
            if not logs:
                raise nothing_to_import(skipped, warnings) from None


def is_part_of(store: Path, path: str) -> bool:
    """Closing any file of an open SQLite store would drop its locks, and the store may lie among the logs."""
    return str(Path(path).resolve()).removesuffix("-wal").removesuffix("-shm") == str(store.resolve())


def checked_settings(options: Options) -> dict[str, str]:
    """Refuses bad options before any log is read."""
    zone_named(options.zone or "UTC")
    check_encoding(options.encoding)
    if not options.conf:
        return {}
    from clew.core.config.capacity.reading import read_config
    from clew.ingest.conf.files import read_settings

    settings = read_settings(options.conf)
    read_config(settings, check=False)  # Older releases accept more than the built-in RM does.
    return settings


def _doubts_about(settings: dict[str, str]) -> list[str]:
    if "yarn.scheduler.capacity.root.queues" not in settings:
        return []
    from clew.core.config.capacity.reading import read_config

    try:
        read_config(settings)
    except ClewError as error:
        return [f"the settings are used as they are, though Hadoop 3.5 would refuse them: {error}"]
    return []


@contextmanager
def opened(
    store: Path,
    options: Options,
    settings: dict[str, str],
    skipped: Iterable[Skipped],
    warnings: Iterable[str],
    logs: Sequence[Log] = (),
    proven_ms: int | None = None,
    at_once: bool = False,
) -> Iterator[Import]:
    """The store is no more readable than the `logs`. With none, a new one is its owner's alone."""
    files = [Path(os.fsdecode(log.input.location)) for log in logs if isinstance(log.input.location, bytes)]
    made_from = [*files, *map(Path, options.conf)] if files else []
    shown = shown_by(logs)
    offset_ms = shown[0] if shown and proven_ms is None else proven_ms or 0
    zone = options.zone or offset_name(offset_ms)
    with recording(store, "import", zone, made_from, at_once, options.projector) as recorder:
        started = Import(recorder, options, settings)
        started.summary.skipped += skipped
        started.summary.warn(*warnings, *_doubts_about(settings))
        yield started
