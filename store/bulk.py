"""Inserts many rows quickly."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import iadd
from typing import Any

from clew.events.errors import ClewError

_ROWS_PER_STATEMENT = 128
_SAMPLED = 17
_NULL = float("nan")
"""SQLite stores it as null. Python looks for an adapter for each None, which takes eight times as long."""


def insert_many(
    connection: sqlite3.Connection, target: str, rows: Sequence[Sequence[Any]], verb: str = "INSERT OR FAIL"
) -> int:
    """Returns how many went in.

    A plain INSERT would copy each page that it touches, to be able to undo itself. Callers drop the whole transaction.
    """
    if not rows:
        return 0
    return _insert(connection, f"{verb} INTO {target}", columns_of(rows, len(rows[0])), ["?"] * len(rows[0]))


def insert_columns(
    connection: sqlite3.Connection,
    table: str,
    columns: Mapping[str, Sequence[Any]],
    verb: str = "INSERT OR FAIL",
    marks: Iterable[str] = (),
) -> int:
    """The same for values that come by column. `marks` are the SQL for each column's parameter."""
    start = f"{verb} INTO {table} ({', '.join(columns)})"
    return _insert(connection, start, list(columns.values()), list(marks) or ["?"] * len(columns))


def columns_of(rows: Iterable[Sequence[Any]], width: int) -> list[list[Any]]:
    """Quicker than `zip(*rows)`, which makes an iterator for each row."""
    values: list[Any] = reduce(iadd, rows, [])
    if len(values) % width:
        raise ValueError("the rows differ in length")
    return [values[at::width] for at in range(width)]


def _insert(connection: sqlite3.Connection, start: str, columns: Sequence[Sequence[Any]], marks: list[str]) -> int:
    """Most of executemany's time goes into starting each statement, so rows share them."""
    values = _interleaved(_without_blank_columns(columns, marks))
    width, one = len(values) // len(columns[0]), f"({', '.join(marks)})"
    height = min(_ROWS_PER_STATEMENT, connection.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // width)
    whole = len(values) - len(values) % (width * height)
    before = connection.total_changes
    try:
        if whole:
            connection.executemany(f"{start} VALUES {', '.join([one] * height)}", _cut(values[:whole], width * height))
        connection.executemany(f"{start} VALUES {one}", _cut(values[whole:], width))
    except OverflowError:
        raise ClewError("a size, or a sum of sizes, does not fit in 64 bits") from None
    return connection.total_changes - before


def _without_blank_columns(columns: Sequence[Sequence[Any]], marks: list[str]) -> list[Sequence[Any]]:
    """Binding is most of the work, so a column that is all null or all zero is written into its mark."""
    bound = [columns[0]]
    for at, column in enumerate(columns[1:], 1):
        if (first := column[0]) in (None, 0) and column.count(first) == len(column):
            marks[at] = "NULL" if first is None else "0"
        elif None in column[::_SAMPLED]:
            bound.append([_NULL if value is None else value for value in column])
        else:
            bound.append(column)
    return bound


def _interleaved(columns: list[Sequence[Any]]) -> list[Any]:
    values: list[Any] = [None] * (len(columns) * len(columns[0]))
    for at, column in enumerate(columns):
        values[at :: len(columns)] = column
    return values


def _cut(values: list[Any], size: int) -> Iterator[list[Any]]:
    return (values[first : first + size] for first in range(0, len(values), size))
