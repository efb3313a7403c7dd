"""Writes events and tables as JSON Lines or Parquet."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec

from clew.core.projections.tables import JSON_COLUMNS, TABLES, column_type
from clew.events.errors import ClewError
from clew.events.text.control_characters import CONTROLS
from clew.store.outputs import replacing
from clew.store.reader import Reader

COLUMNS = {
    "events": ("seq", "step", "time", "type", "subject", "data", "cause", "source", "line"),
    "transitions": ("seq", "time", "subject", "old_state", "new_state"),
} | {name: table.columns for name, table in TABLES.items() if name != "inferred_transitions"}

_BATCH = 50_000
_JSON_COLUMNS = {"data", *JSON_COLUMNS}
_TIME_COLUMNS = {"time", "started", "ended", "submitted", "am_granted", "requested", "token_deadline"}


def chosen_tables(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in COLUMNS:
            raise ClewError(f"there is no table {name!r}; there are {', '.join(COLUMNS)}")
    return list(dict.fromkeys(names or COLUMNS))


def export(reader: Reader, folder: Path, tables: Sequence[str], file_format: str, overwrite: bool) -> dict[str, int]:
    """One file a table, each whole or absent. Returns the rows in each."""
    if file_format not in WRITERS:
        raise ClewError(f"cannot export as {file_format!r}; choose {' or '.join(WRITERS)}")
    targets = {name: folder / f"{name}.{file_format}" for name in chosen_tables(tables)}
    for target in targets.values():
        if target.exists() and not overwrite:
            raise ClewError(f"{target} exists; choose another folder, or pass --overwrite")
    folder.mkdir(parents=True, exist_ok=True)
    counts = {}
    for name, target in targets.items():
        with replacing(target, [reader.path]) as file:
            counts[str(target)] = WRITERS[file_format](reader, name, file)
    return counts


def write_json_lines(reader: Reader, name: str, file: BinaryIO) -> int:
    columns, cursor, encoder, count = COLUMNS[name], _select(reader, name), msgspec.json.Encoder(), 0
    while batch := [dict(zip(columns, row, strict=True)) for row in cursor.fetchmany(_BATCH // 10)]:
        for column in _JSON_COLUMNS.intersection(columns):
            for row in batch:
                row[column] = row[column] and msgspec.Raw(row[column])
        file.write(_escaped(encoder.encode_lines(batch)))
        count += len(batch)
    return count


def _escaped(lines: bytes) -> bytes:
    """JSON may hold these as they are, but a terminal would act on them."""
    if lines.isascii() and b"\x7f" not in lines:
        return lines
    return CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", lines.decode()).encode()


def write_parquet(reader: Reader, name: str, file: BinaryIO) -> int:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise ClewError(
            "Parquet needs pyarrow: install clew with its `parquet` extra, or `pip install pyarrow`"
        ) from None
    numbers = {"step", "line", "cause"} if name == "events" else set()
    plain = pa.schema(
        [(c, pa.int64() if c in numbers or column_type(c) is int else pa.string()) for c in COLUMNS[name]]
    )
    naive, zoned = (
        pa.schema(
            [field.with_type(pa.timestamp("ms", zone)) if field.name in _TIME_COLUMNS else field for field in plain]
        )
        for zone in (None, "UTC")
    )
    cursor, count = _select(reader, name), 0
    with pq.ParquetWriter(file, zoned, compression="zstd") as writer:
        while batch := cursor.fetchmany(_BATCH):
            writer.write_table(pa.table(list(zip(*batch, strict=True)), schema=plain).cast(naive).cast(zoned))
            count += len(batch)
    return count


def _select(reader: Reader, name: str) -> sqlite3.Cursor:
    order = (
        "step" if name == "events" else ", ".join((TABLES[name].key if name in TABLES else ()) or ("time", "1", "2"))
    )
    return reader.connection.execute(f"SELECT {', '.join(COLUMNS[name])} FROM {name} ORDER BY {order}")


WRITERS: dict[str, Callable[[Reader, str, BinaryIO], int]] = {"jsonl": write_json_lines, "parquet": write_parquet}
