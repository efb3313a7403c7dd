"""Cuts a window from an archive into an ordinary store. It needs pyarrow, but neither Spark nor Java."""

import os
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from clew.events.errors import ClewError
from clew.ingest.archive import checkpoints, layout
from clew.ingest.archive.blocks import Block, append_runs, in_replay_order
from clew.ingest.archive.layout import BLOCKS, CHECKPOINT, MANIFEST, READY, day_of
from clew.ingest.importer.importing import Import, Options, Paths, checked_settings, opened
from clew.ingest.windows.scratch import Bounds, bounds, cut, scratch_path
from clew.replay.hindsight.review import is_whole
from clew.replay.opening import reading
from clew.replay.when import When

_BLOCKS_AT_A_TIME = 16
_NEIGHBOURS_BYTES = 8 * 2**20
"""On each side, and packed. It is about 100 MB of log."""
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

    def size(self, day: str) -> int:
        from pyarrow import fs

        entries = self._system.get_file_info(fs.FileSelector(f"{self._folder}/day={day}/{BLOCKS}"))
        return sum(entry.size or 0 for entry in entries)

    def _names(self, folder: str) -> list[str]:
        from pyarrow import fs

        return sorted(entry.base_name for entry in self._system.get_file_info(fs.FileSelector(folder)))


def import_window(store: Path, paths: Paths, options: Options, since: When, until: When) -> dict[str, object]:
    if len(paths) != 1:
        raise ClewError("a window is cut from one folder that `clew archive` wrote, given by itself")
    settings = checked_settings(options)
    with _named_errors(os.fspath(paths[0])):
        archive = Archive(os.fspath(paths[0]))
    zone = archive.manifest.zone
    if options.zone not in (None, zone):
        raise ClewError(f"{archive.name} was archived with the time zone {zone}; leave out --tz")
    if not archive.days:
        raise ClewError(f"{archive.name} has no days")
    asked = bounds(since, until, zone, (archive.manifest.first_ms, archive.manifest.last_ms), "archive")
    options = options._replace(zone=zone)
    with scratch_path() as scratch:
        with opened(scratch, options, settings, (), (), at_once=True) as days:
            _add_days(archive, days, asked)
            days.put_settings_first()
        with opened(store, options, {}, (), asked.warnings) as started:
            cut(scratch, started, archive.name, asked)
    with reading(store) as reader:
        return started.summary.as_json(reader)


def _add_days(archive: Archive, scratch: Import, asked: Bounds) -> None:
    """Whole days. Where the log lacks the RM's start, hindsight learns from small neighbours too."""
    days, recorder = archive.days, scratch.recorder
    first = max(bisect_right(days, day_of(asked.from_ms)) - 1, 0)
    last = max(bisect_right(days, day_of(asked.to_ms)) - 1, 0)
    with _named_errors(archive.name):
        checkpoint, spare = list(archive.rows(days[first], CHECKPOINT)), _NEIGHBOURS_BYTES
        while first and checkpoints.is_mid_life(checkpoint) and (spare := spare - archive.size(days[first - 1])) > 0:
            first -= 1
            checkpoint = list(archive.rows(days[first], CHECKPOINT))
        if first:
            checkpoints.append(recorder, days[first], checkpoint)
        spare = _NEIGHBOURS_BYTES
        for at, day in enumerate(days[first:], first):
            if at > last and (is_whole(recorder.cluster) or (spare := spare - archive.size(day)) < 0):
                break
            append_runs(recorder, in_replay_order(map(Block._make, archive.rows(day, BLOCKS))))
            if scratch.options.progress:
                scratch.options.progress((min(at, last) - first + 1) / (last - first + 2))


@contextmanager
def _named_errors(name: str) -> Iterator[None]:
    """pyarrow's errors are OSError and ValueError, and do not say which archive they are about."""
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]  # The rest can list every folder that a library was sought in.
        advice = f"; {_HDFS_ADVICE}" if cause.startswith("Unable to load lib") else ""
        raise ClewError(f"cannot read the archive {name}: {cause}{advice}") from None
