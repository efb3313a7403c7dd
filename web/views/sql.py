"""A visitor's SQL. One call of a function such as instr() can take minutes, and SQLite cannot interrupt it.

So each query has a process of its own, which an alarm ends.
"""

import os
import signal
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import msgspec

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay import worker
from clew.replay.as_of import tables_as_of
from clew.replay.sql.queries import Deadline, guarded
from clew.web.views.request import ViewRequest

SQL_SECONDS = 10.0
SQL_ROWS = 1000
SQL_COLUMNS = 100
SQL_VALUE_BYTES = 4 << 20
SQL_REPLY_CHARACTERS = 2 << 20
SQL_CELL_CHARACTERS = 4000


def sql(request: ViewRequest) -> Data:
    """Values are sent as text, since JavaScript would round a 64-bit number."""
    path, at, text = request.reader.path, request.parameters.at or None, request.parameters.q
    if not worker.IS_AVAILABLE:
        with tables_as_of(path, at) as (reader, _):
            return _answer(reader.connection, text, SQL_SECONDS)
    with worker.in_worker(_answer_for_parent) as work:
        messages = work(msgspec.msgpack.encode((bytes(path), at, text, SQL_SECONDS)))
        deadline = Deadline(SQL_SECONDS)
        try:
            answer: Data = msgspec.json.decode(next(messages))
        except ClewError:
            if deadline.passed():
                raise deadline.error() from None
            raise
    return answer


def _answer_for_parent(request: bytes) -> Iterator[bytes]:
    path, at, text, seconds = msgspec.msgpack.decode(request)
    with tables_as_of(Path(os.fsdecode(path)), at) as (reader, _):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        answer = _answer(reader.connection, text, seconds)
        signal.setitimer(signal.ITIMER_REAL, 0)
    yield msgspec.json.encode(answer)


def _answer(connection: sqlite3.Connection, text: str, seconds: float) -> Data:
    with guarded(connection, seconds), closing(connection.cursor()) as cursor:
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, SQL_VALUE_BYTES)
        connection.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, SQL_COLUMNS)
        cursor.execute(text)
        if cursor.description is None:
            raise ClewError("SQL: there is no query in that")
        columns = [column[0] for column in cursor.description]
        rows, numeric, left = [], [True] * len(columns), SQL_REPLY_CHARACTERS
        for row in islice(cursor, SQL_ROWS):
            numeric = [
                so_far and not isinstance(value, str | bytes) for so_far, value in zip(numeric, row, strict=True)
            ]
            rows.append([_cell(value) for value in row])
            if (left := left - sum(len(cell or "") for cell in rows[-1])) < 0:
                break
        return {"columns": columns, "numeric": numeric, "rows": rows, "more": cursor.fetchone() is not None}


def _cell(value: object) -> str | None:
    if value is None:
        return None
    text = value[:SQL_CELL_CHARACTERS].hex() if isinstance(value, bytes) else str(value)
    return text if len(text) <= SQL_CELL_CHARACTERS else text[:SQL_CELL_CHARACTERS] + "…"
