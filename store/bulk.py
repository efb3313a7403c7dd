"""Inserts many rows quickly."""

import sqlite3
from collections.abc import Sequence
from itertools import chain
from typing import Any

from clew.events.errors import ClewError

_ROWS_PER_STATEMENT = 128


def insert_many(
    connection: sqlite3.Connection, target: str, rows: Sequence[Sequence[Any]], verb: str = "INSERT"
) -> int:
    """Returns how many went in. Most of executemany's time goes into starting each statement, so rows share them."""
    if not rows:
        return 0
    one = f"({', '.join('?' * len(rows[0]))})"
    start, size = f"{verb} INTO {target} VALUES ", _ROWS_PER_STATEMENT
    whole = len(rows) - len(rows) % size
    groups = (tuple(chain.from_iterable(rows[first : first + size])) for first in range(0, whole, size))
    before = connection.total_changes
    try:
        if whole:
            connection.executemany(start + ", ".join([one] * size), groups)
        connection.executemany(start + one, rows[whole:])
    except OverflowError:
        raise ClewError("a size, or a sum of sizes, does not fit in 64 bits") from None
    return connection.total_changes - before
