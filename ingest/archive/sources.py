"""Finds the log files, and has Spark read each as one piece or, if it is large and plain, as several."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark import RDD
from pyspark.sql import DataFrame, DataFrameReader, Row, SparkSession, functions

from clew.events.errors import ClewError
from clew.ingest.archive import splits
from clew.ingest.archive.hadoop_files import HadoopFiles, java_reason, literal, shown
from clew.ingest.archive.pieces import Piece
from clew.ingest.files.decompression import decompressor_for
from clew.ingest.files.limits import MIB
from clew.ingest.importer.survey import Skipped

SPLIT_BYTES = 16 * MIB
LARGEST_WHOLE_BYTES = 1024 * MIB

_HADOOP_UNPACKS = (".gz", ".bz2", ".zst", ".zstd", ".gzip", ".deflate", ".snappy", ".lz4")


class Sources:
    def __init__(self, spark: SparkSession, files: HadoopFiles, encoding: str) -> None:
        self._spark, self._files, self._encoding = spark, files, encoding
        self._split_bytes = int(spark.conf.get("spark.clew.splitBytes", str(SPLIT_BYTES)))
        self._whole: dict[str, None] = {}
        self._split: dict[str, bool] = {}  # Whether each ends with a newline.
        self.statuses: list[Any] = []
        self.named: set[str] = set()
        self.skipped: list[Skipped] = []
        self.unreadable: list[Skipped] = []

    def find(self, patterns: Sequence[str], out: str) -> None:
        for pattern in patterns:
            if not (statuses := self._files.matches(pattern)):
                raise ClewError(f"{pattern}: no such file or folder")
            if self._files.exists(pattern) and statuses[0].isFile():
                self.named.add(shown(statuses[0].getPath().toString()))
            for path, size in self._walk(statuses, out):
                try:
                    self._classify(path, size)
                except Py4JJavaError as error:
                    self.unreadable.append(Skipped(shown(path), java_reason(error)))

    def pieces(self) -> RDD:
        """An RDD of Piece."""
        context = self._spark.sparkContext
        return context.union([context.emptyRDD(), *self._whole_pieces(), *self._split_pieces()])

    def _walk(self, statuses: list[Any], out: str) -> Iterator[tuple[str, int]]:
        for status in statuses:
            path = status.getPath().toString()
            if status.isFile():
                self.statuses.append(status)
                yield path, status.getLen()
            elif path != out and not path.startswith(f"{out}/cluster="):
                try:
                    yield from self._walk(self._files.children(path), out)
                    self.unreadable += _broken_links(path)
                except Py4JJavaError as error:
                    self.unreadable.append(Skipped(shown(path), java_reason(error)))

    def _classify(self, path: str, size: int) -> None:
        """Opening each file here lets one that cannot be read be named, where on an executor it would end the job."""
        if not size or path.rpartition("/")[2].startswith(("_", ".")):
            self.skipped.append(Skipped(shown(path), "hidden from Spark by its name" if size else "empty"))
        elif self._can_split(path, size):
            self._split[path] = self._files.read(path, size - 1) == b"\n"
        elif size > LARGEST_WHOLE_BYTES:
            limit = f"larger than the limit of {LARGEST_WHOLE_BYTES // MIB} MiB for a file that cannot be split"
            self.unreadable.append(Skipped(shown(path), f"{limit}; unpack it, or cut it up"))
        else:
            self._whole[path] = None

    def _can_split(self, path: str, size: int) -> bool:
        head = self._files.read(path, 0, min(size, splits.HEAD_BYTES if size > self._split_bytes else 512))
        packed = decompressor_for(head) or head.startswith(b"PK") or head[257:262] == b"ustar"
        is_plain = not packed and not path.endswith(_HADOOP_UNPACKS) and "a\n".encode(self._encoding).endswith(b"a\n")
        return is_plain and size > self._split_bytes and not splits.needs_its_beginning(head, self._encoding)

    def _whole_pieces(self) -> Iterator[RDD]:
        if self._whole:
            rows = self._reader().format("binaryFile").load([literal(path) for path in self._whole])
            yield rows.select("path", "content").rdd.map(_whole_piece)

    def _split_pieces(self) -> Iterator[RDD]:
        if not self._split:
            return
        rows = self._splits()
        examined = rows.rdd.map(partial(_examined, encoding=self._encoding))
        plans = examined.groupByKey().flatMap(lambda file: splits.plan(*file))
        planned = rows.join(self._spark.createDataFrame(plans, splits.CUT_SCHEMA), ["path", "start"])
        open_ended = {shown(path) for path, closed in self._split.items() if not closed}
        yield planned.rdd.map(partial(_split_piece, open_ended=open_ended))

    def _splits(self) -> DataFrame:
        """Spark's text source cuts at lines. Joining them again in the JVM spares Python a row for each."""
        lines = self._reader().option("lineSep", "\n").text([literal(path) for path in self._split])
        numbered = lines.selectExpr(
            "_metadata.file_path AS path",
            "_metadata.file_block_start AS start",
            "struct(monotonically_increasing_id() AS place, value) AS line",
        )
        content = "cast(concat(concat_ws('\\n', array_sort(collect_list(line)).value), '\\n') AS binary) AS content"
        return numbered.groupBy("path", "start").agg(functions.expr(content))

    def _reader(self) -> DataFrameReader:
        """Without the option, folders named like `host=rm1` would be taken for columns, and could conflict."""
        self._spark.conf.set("spark.sql.files.maxPartitionBytes", self._split_bytes)
        return self._spark.read.option("recursiveFileLookup", "true")


def _broken_links(folder: str) -> list[Skipped]:
    """Hadoop leaves them out of a local folder's listing without a word."""
    entries = Path(shown(folder)).iterdir() if folder.startswith("file:") else ()
    return [Skipped(str(entry), "a link to nothing") for entry in entries if not entry.exists()]


def _whole_piece(row: Row) -> Piece:
    return Piece(shown(row.path), bytes(row.content))


def _examined(row: Row, encoding: str) -> tuple[str, splits.Split]:
    return row.path, splits.examine(row.start, bytes(row.content), encoding)


def _split_piece(row: Row, open_ended: set[str]) -> Piece:
    name = shown(unquote(row.path))
    cut = splits.Cut._make(row[field] for field in splits.Cut._fields)
    return cut.piece(name, bytes(row.content[:-1] if cut.last and name in open_ended else row.content))
