"""Cuts a window from an archive into an ordinary store. It needs pyarrow, but neither Spark nor Java."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

from clew.events.errors import ClewError
from clew.events.shapes import LogRow
from clew.events.times import utc_ms, utc_text
from clew.ingest.archive import checkpoints, layout
from clew.ingest.archive.blocks import Block, append_runs, in_replay_order
from clew.ingest.archive.layout import BLOCKS, CHECKPOINT, MANIFEST, READY, day_of
from clew.ingest.importer.importing import Import, Options, Paths, checked_settings, opened
from clew.ingest.importer.stored import Note
from clew.replay.opening import reading
from clew.replay.when import When, local_text, parse_time
from clew.store.packing import pack_text

Runs = Iterator[tuple[Block, list[LogRow]]]

_BLOCKS_AT_A_TIME = 16
_HDFS_ADVICE = "HDFS needs a Hadoop client, with JAVA_HOME, HADOOP_HOME and CLASSPATH=$(hadoop classpath --glob) set"


class Archive:
    """One cluster's part of an archive."""

    def __init__(self, path: str) -> None:
        try:
            from pyarrow import fs
        except ImportError:
            raise ClewError("reading an archive needs pyarrow: pip install 'yarn-clew[parquet]'") from None
        self.name = path.rstrip("/")
        self._system, self._folder = fs.FileSystem.from_uri(path if layout.is_url(path) else Path(path).resolve())
        if clusters := [name for name in self._names(self._folder) if name.startswith("cluster=")]:
            if len(clusters) > 1:
                choices = ", ".join(f"{self.name}/{name}" for name in clusters)
                raise ClewError(f"{path} holds several clusters; name one: {choices}")
            self._folder, self.name = f"{self._folder}/{clusters[0]}", f"{self.name}/{clusters[0]}"
        names = self._names(self._folder)
        if READY in names:
            raise ClewError(f"{path} is being updated, or its update was interrupted; `clew archive` finishes it")
        with self._system.open_input_stream(f"{self._folder}/{MANIFEST}") as stream:
            self.manifest = layout.read_manifest(stream.read(), f"{self.name}/{MANIFEST}")
        self.days = layout.days_among(names)

    def rows(self, day: str, part: str) -> Iterator[tuple[Any, ...]]:
        """In the order of their first column. One task writes a day, so its files follow each other by name."""
        from pyarrow import parquet

        folder = f"{self._folder}/day={day}/{part}"
        for name in self._names(folder):
            if name.endswith(".parquet"):
                with self._system.open_input_file(f"{folder}/{name}") as file:
                    for batch in parquet.ParquetFile(file).iter_batches(_BLOCKS_AT_A_TIME if part == BLOCKS else 4096):
                        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    def _names(self, folder: str) -> list[str]:
        from pyarrow import fs

        return sorted(entry.base_name for entry in self._system.get_file_info(fs.FileSelector(folder)))


def import_window(store: Path, paths: Paths, options: Options, since: When, until: When) -> dict[str, object]:
    if len(paths) != 1 or not layout.is_archive(paths[0]):
        raise ClewError("--from and --to cut a window from one folder that `clew archive` wrote, given by itself")
    settings = checked_settings(options)
    with _named_errors(os.fspath(paths[0])):
        archive = Archive(os.fspath(paths[0]))
    zone = archive.manifest.zone
    if options.zone not in (None, zone):
        raise ClewError(f"{archive.name} was archived with the time zone {zone}; leave out --tz")
    from_ms, to_ms, warnings = _window(archive, since, until)
    with opened(store, options._replace(zone=zone), settings, (), warnings) as started:
        _cut(archive, started, from_ms, to_ms)
        started.put_settings_first()
    with reading(store) as reader:
        return started.summary.as_json(reader)


def _window(archive: Archive, since: When, until: When) -> tuple[int, int, list[str]]:
    zone, first_ms, last_ms = archive.manifest.zone, archive.manifest.first_ms, archive.manifest.last_ms
    from_ms = first_ms if since in (None, "start") else parse_time(since or "", zone, (first_ms, last_ms))
    # A time of day for the end is the first one after the start.
    following = from_ms, from_ms + layout.DAY_MS - 1
    to_ms = last_ms if until in (None, "end") else parse_time(until or "", zone, following)
    held = f"the archive holds {local_text(first_ms, zone)} to {local_text(last_ms, zone)} {zone}"
    if from_ms > last_ms or to_ms < first_ms or not archive.days:
        raise ClewError(f"the window is outside the archive: {held}")
    if from_ms > to_ms:
        raise ClewError(f"--from, {local_text(from_ms, zone)}, is after --to, {local_text(to_ms, zone)}")
    beyond = from_ms < first_ms or to_ms > last_ms
    return max(from_ms, first_ms), to_ms, [f"part of the window is outside the archive: {held}"] if beyond else []


def _cut(archive: Archive, started: Import, from_ms: int, to_ms: int) -> None:
    first = max(bisect_right(archive.days, day_of(from_ms)) - 1, 0)
    days = [day for day in archive.days[first:] if utc_ms(day) <= to_ms] or archive.days[:1]
    runs = _runs(archive, days, to_ms, started)
    recorder, source = started.recorder, f"{archive.name} at {utc_text(from_ms)} UTC"
    if recorder.log.last_seq:
        _check_same_window(started, source)
        runs = _from(recorder.cluster.ms + 1, runs, None)
    else:
        with _named_errors(archive.name):
            cluster = checkpoints.resume(days[0], archive.rows(days[0], CHECKPOINT))
        runs = _from(from_ms, runs, lambda rows: checkpoints.fold(cluster, rows))
        text = recorder.add_text(source, pack_text(""), 1, from_ms, from_ms, Note(from_ms).as_text())
        if from_ms > archive.manifest.first_ms:
            recorder.append(checkpoints.restated(cluster, from_ms), text)
    append_runs(recorder, _counted(runs, started, from_ms, to_ms))


def _counted(runs: Runs, started: Import, from_ms: int, to_ms: int) -> Runs:
    """A text can reach beyond the window, but the store must not seem to cover that time."""
    for block, rows in runs:
        records = len({row[6] for row in rows})
        started.summary.count(block.source, (rows[0][0], rows[-1][0]), records, len(rows))
        yield block._replace(first_ms=max(block.first_ms, from_ms), last_ms=min(block.last_ms, to_ms)), rows


def _check_same_window(started: Import, source: str) -> None:
    """A checkpoint says what is alive, so it cannot follow another history. A window can only be made longer."""
    reader = started.recorder.reader
    if reader.texts()[0].source != source:
        raise ClewError(f"{reader.path} holds other events; a window needs a new store, or one with the same --from")


def _runs(archive: Archive, days: list[str], to_ms: int, started: Import) -> Runs:
    begin_ms, progress = utc_ms(days[0]), started.options.progress
    end_ms = min(to_ms, archive.manifest.last_ms)
    with _named_errors(archive.name):
        for day in days:
            for block, rows in in_replay_order(map(Block._make, archive.rows(day, BLOCKS))):
                if rows[0][0] > to_ms:
                    return
                yield block, rows[: bisect_right(rows, to_ms, key=itemgetter(0))]
                if progress:
                    progress((rows[0][0] - begin_ms) / (end_ms - begin_ms + 1))


def _from(from_ms: int, runs: Runs, before: Callable[[list[LogRow]], None] | None) -> Runs:
    """Passes what comes earlier to `before` at once, and returns the rest."""
    for block, rows in runs:
        cut = bisect_left(rows, from_ms, key=itemgetter(0))
        if before:
            before(rows[:cut])
        if rows[cut:]:
            return chain([(block, rows[cut:])], runs)
    return runs


@contextmanager
def _named_errors(name: str) -> Iterator[None]:
    """pyarrow's errors are OSError and ValueError, and do not say which archive they are about."""
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]  # The rest can list every folder that a library was sought in.
        advice = f"; {_HDFS_ADVICE}" if cause.startswith("Unable to load lib") else ""
        raise ClewError(f"cannot read the archive {name}: {cause}{advice}") from None
