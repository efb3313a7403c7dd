"""The Spark job: parse each file, order each day, fold the days into checkpoints, publish.

The driver sees lists of files and of days, and never an event.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby

import msgspec
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, Row, SparkSession

from clew.events.errors import ClewError
from clew.events.text.times import utc_text
from clew.ingest.archive import blocks, checkpoints, days, layout, pieces, publishing
from clew.ingest.archive.blocks import Block
from clew.ingest.archive.days import Day
from clew.ingest.archive.hadoop_files import HadoopFiles, literal, shown
from clew.ingest.archive.layout import BLOCKS, CHECKPOINT, MANIFEST, STAGING, Manifest
from clew.ingest.archive.pieces import Parsed, PieceResult
from clew.ingest.archive.sources import Sources
from clew.ingest.importer.survey import nothing_to_import

_EVENT_SCHEMA = "step long, epoch_ms long, type string, subject string, data string, source string, line long"
_EVENT_COLUMNS = ("day", "timestamp_millis(epoch_ms) AS time", "type", "subject", "data", "source", "line", "step")


class Job:
    def __init__(self, spark: SparkSession, out: str, cluster: str) -> None:
        self._spark, self._files, self._cluster = spark, HadoopFiles(spark), cluster
        self._out = self._files.qualified(out)
        self._folder = f"{self._out}/cluster={cluster}"
        self._archived: list[str] = []
        self._cleanup = ExitStack()

    def run(self, logs: Sequence[str], zone: str | None, encoding: str) -> dict[str, object]:
        sources = Sources(self._spark, self._files, encoding)
        sources.find(logs, self._out)
        manifest = self._open(zone)
        may_prove = zone is None and (manifest is None or manifest.is_proven)
        zone = manifest.zone if manifest else zone or "UTC"
        with self._cleanup:
            parsed, of_pieces = self._parse(sources, zone, encoding)
            proven = pieces.proven_zone(of_pieces) if may_prove else None
            if proven not in (None, zone):
                parsed, of_pieces = self._parse(sources, proven or zone, encoding)
                zone = zone if manifest else proven or zone
            summary = _summary_of_files(sources, of_pieces)
            sequenced = self._sequence(_only(parsed, Parsed), sorted(set().union(*(a.days for a in of_pieces))), zone)
            results: list[Day] = sorted(_only(sequenced, Day).collect())
            if refusals := [day.refusal for day in results if day.refusal]:
                raise ClewError(refusals[0])
            if changed := [day for day in results if day.changed]:
                times = [ms for day in changed for ms in day.span]
                times += [manifest.first_ms, manifest.last_ms] if manifest else []
                manifest = Manifest(
                    layout.FORMAT, zone, min(times), max(times), manifest.is_proven if manifest else bool(proven)
                )
                self._files.make_folder(self._folder, sources.statuses)
                self._write(sequenced.filter(lambda item: not isinstance(item, Day)), changed, manifest)
        warnings = [warning for piece in of_pieces for warning in piece.warnings]
        warnings += [warning for day in results for warning in day.warnings]
        return {
            "archive": shown(self._out),
            "cluster": self._cluster,
            "zone": zone,
            "first": manifest and utc_text(manifest.first_ms),
            "last": manifest and utc_text(manifest.last_ms),
            "new_events": sum(day.new_events for day in results),
            "days": [{"day": day.day, "events": day.events, "new_events": day.new_events} for day in results],
            **summary,
            "warnings": list(dict.fromkeys(warnings)),
        }

    def _parse(self, sources: Sources, zone: str, encoding: str) -> tuple[RDD, list[PieceResult]]:
        parsed = self._kept(sources.pieces().flatMap(partial(pieces.parse, zone=zone, encoding=encoding)))
        return parsed, _only(parsed, PieceResult).collect()

    def _open(self, zone: str | None) -> Manifest | None:
        if strangers := [name for name in self._files.names(self._out) if not re.match(r"cluster=|[_.]", name)]:
            raise ClewError(f"{shown(self._out)} is no archive, as it holds {min(strangers)}; name a new folder")
        publishing.recover(self._files, self._folder)
        self._archived = layout.days_among(self._files.names(self._folder))
        if not self._files.exists(path := f"{self._folder}/{MANIFEST}"):
            return None
        manifest = layout.read_manifest(self._files.read(path), shown(path))
        if zone not in (None, manifest.zone):
            raise ClewError(f"cluster {self._cluster} was archived with the time zone {manifest.zone}; leave out --tz")
        return manifest

    def _sequence(self, parsed: RDD, touched: list[str], zone: str) -> RDD:
        old = self._blocks([day for day in touched if day in self._archived])
        keyed = old.map(lambda pair: ((pair[0], 0, pair[1].first_step), pair[1])).union(
            parsed.map(lambda item: ((item.day, 1, item.order), item))
        )
        places = {day: place for place, day in enumerate(touched)}
        by_day = keyed.repartitionAndSortWithinPartitions(max(len(touched), 1), lambda key: places[key[0]])
        return self._kept(by_day.mapPartitions(partial(_sequenced, zone=zone)))

    def _write(self, new_blocks: RDD, changed: list[Day], manifest: Manifest) -> None:
        self._cleanup.callback(self._files.delete, f"{self._folder}/{STAGING}")
        self._spark.conf.set("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")
        events = self._frame(new_blocks.flatMap(_event_rows), _EVENT_SCHEMA)
        self._stage(events.selectExpr(*_EVENT_COLUMNS).sortWithinPartitions("day", "step"), publishing.EVENTS)
        rows = self._frame(new_blocks.map(lambda pair: (pair[0], *pair[1])), blocks.SCHEMA)
        self._stage(rows.sortWithinPartitions("day", "first_step"), BLOCKS)
        restated = self._checkpoints(new_blocks, [day.day for day in changed])
        self._stage(self._frame(restated, checkpoints.SCHEMA).sortWithinPartitions("day", "step"), CHECKPOINT)
        publishing.publish(self._files, self._folder, msgspec.json.encode(manifest))

    def _checkpoints(self, new_blocks: RDD, changed: list[str]) -> RDD:
        """Each follows from the one before, so one task folds them all, from the last that is still right."""
        start = max((day for day in self._archived if day <= changed[0]), default=None)
        unchanged = [day for day in self._archived if day >= (start or "") and day not in changed]
        keyed = new_blocks.union(self._blocks(unchanged)).map(lambda pair: ((pair[0], 1, pair[1].first_step), pair))
        if start:
            rows = self._read(start, CHECKPOINT, checkpoints.SCHEMA)
            keyed = keyed.union(rows.map(lambda row: ((start, 0, row[0]), (start, tuple(row)))))
        ordered = keyed.repartitionAndSortWithinPartitions(1).values()
        return ordered.mapPartitions(checkpoints.of_each_day).filter(lambda row: row[0] >= changed[0])

    def _blocks(self, of_days: list[str]) -> RDD:
        """An RDD of pairs of day and Block."""
        context = self._spark.sparkContext
        parts = [self._read(day, BLOCKS, blocks.SCHEMA).map(partial(_dated_block, day)) for day in of_days]
        return context.union([context.emptyRDD(), *parts])

    def _read(self, day: str, part: str, schema: str) -> RDD:
        folder = f"{self._folder}/day={day}/{part}"
        paths = [literal(f"{folder}/{name}") for name in self._files.names(folder) if name.endswith(".parquet")]
        if not paths:
            raise ClewError(f"{shown(folder)} is missing; delete that day, and archive its logs again")
        reader = self._spark.read.option("recursiveFileLookup", "true").schema(schema)
        return reader.parquet(*paths).rdd

    def _frame(self, rows: RDD, schema: str) -> DataFrame:
        return self._spark.createDataFrame(rows, f"day string, {schema}", verifySchema=False)

    def _stage(self, frame: DataFrame, part: str) -> None:
        frame.write.partitionBy("day").parquet(f"{self._folder}/{STAGING}/{part}", compression="zstd")

    def _kept(self, rdd: RDD) -> RDD:
        self._cleanup.callback(rdd.unpersist)
        return rdd.persist(StorageLevel.DISK_ONLY)


def _summary_of_files(sources: Sources, of_pieces: list[PieceResult]) -> dict[str, object]:
    """A file that was asked for by name has to be an RM's log."""
    read = sorted({name for result in of_pieces for name in result.read})
    skipped = sorted({*sources.skipped, *(one for result in of_pieces for one in result.skipped)})
    unreadable = {*sources.unreadable, *(one for result in of_pieces for one in result.unreadable)}
    if not read:
        raise nothing_to_import([*sorted(unreadable), *skipped], [])
    unreadable |= {one for one in skipped if one.source in sources.named and one.reason != "empty"}
    return {
        "files": read,
        "skipped": [one._asdict() for one in skipped if one not in unreadable],
        "unreadable": [one._asdict() for one in sorted(unreadable)],
    }


def _only(rdd: RDD, kind: type) -> RDD:
    return rdd.filter(lambda item: isinstance(item, kind))


def _sequenced(pairs: Iterable[tuple[tuple[str], Block | Parsed]], zone: str) -> Iterator[tuple[str, Block] | Day]:
    for day, group in groupby(pairs, lambda pair: pair[0][0]):
        yield from days.sequence(day, zone, (item for _, item in group))


def _dated_block(day: str, row: Row) -> tuple[str, Block]:
    return day, Block._make(bytes(value) if isinstance(value, bytearray) else value for value in row)


def _event_rows(pair: tuple[str, Block]) -> Iterator[tuple[object, ...]]:
    day, block = pair
    for step, (ms, _, kind, subject, data, _, line) in block.steps():
        yield day, step, ms, kind, subject, data, block.source, line
