"""Inserts many rows quickly."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from clew.events.errors import ClewError

_ROWS_PER_STATEMENT = 128


def insert_many(
    connection: sqlite3.Connection, target: str, rows: Sequence[Sequence[Any]], verb: str = "INSERT OR FAIL"
) -> int:
    """Returns how many went in. Most of executemany's time goes into starting each statement, so rows share them.

    A plain INSERT would copy each page that it touches, to be able to undo itself. Callers drop the whole transaction.
    """
    if not rows:
        return 0
    values, marks = _without_blank_columns(list(chain.from_iterable(rows)), len(rows[0]))
    start, one, width = f"{verb} INTO {target} VALUES ", f"({', '.join(marks)})", marks.count("?")
    height = min(_ROWS_PER_STATEMENT, connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width)
    whole = len(values) - len(values) % (width * height)
    before = connection.total_changes
    try:
        if whole:
            connection.executemany(start + ", ".join([one] * height), _cut(values[:whole], width * height))
        connection.executemany(start + one, _cut(values[whole:], width))
    except OverflowError:
        raise ClewError("a size, or a sum of sizes, does not fit in 64 bits") from None
    return connection.total_changes - before


def _without_blank_columns(values: list[Any], width: int) -> tuple[list[Any], list[str]]:
    """Binding is most of the work, so a column that is all null or all zero is written into the SQL."""
    marks, height = ["?"] * width, len(values) // width
    for column in range(width - 1, 0, -1):
        if (first := values[column]) in (None, 0) and values[column::width].count(first) == height:
            del values[column::width]
            marks[column], width = "NULL" if first is None else "0", width - 1
    return values, marks


def _cut(values: list[Any], size: int) -> Iterator[list[Any]]:
    return (values[first : first + size] for first in range(0, len(values), size))
