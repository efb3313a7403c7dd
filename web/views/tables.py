"""The tables themselves: what differs in them between two moments, and SQL on them."""

import sqlite3
from contextlib import closing
from itertools import islice

from clew.core.projections.tables import TABLES
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.explain.audits import audits
from clew.replay.diff import diff
from clew.replay.moments import show
from clew.replay.sql.queries import guarded
from clew.replay.when import resolve
from clew.store.derived import VIEWS
from clew.web.views.request import ViewRequest

MOST_CHANGES = 100
SQL_SECONDS = 10.0
SQL_ROWS = 1000
SQL_COLUMNS = 100
SQL_VALUE_BYTES = 4 << 20
SQL_REPLY_CHARACTERS = 2 << 20
SQL_CELL_CHARACTERS = 4000

_ABOUT_VIEWS = {"events": "The log, an event a row. `data` is JSON.", "transitions": "Every change of state."}


def difference(request: ViewRequest) -> Data:
    """The largest changes of each table, and how many there are in all."""
    since = resolve(request.reader, request.parameters.since or "start")
    return diff(request.reader, since, request.position, MOST_CHANGES)


def schema(request: ViewRequest) -> Data:
    about = _ABOUT_VIEWS | {name: table.about for name, table in TABLES.items()}
    columns = {name: request.reader.rows("SELECT name FROM pragma_table_info(?)", name) for name in (*VIEWS, *TABLES)}
    return {
        "tables": [
            {"name": name, "about": about.get(name, ""), "columns": [column["name"] for column in columns[name]]}
            for name in sorted(columns)
        ],
        "audits": [audit._asdict() for audit in audits().values()],
    }


def sql(request: ViewRequest) -> Data:
    """Values are sent as text, since JavaScript would round a 64-bit number."""
    connection = request.reader.connection
    if request.parameters.at:
        show(request.reader, request.cluster)
    with guarded(connection, SQL_SECONDS), closing(connection.cursor()) as cursor:
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, SQL_VALUE_BYTES)
        connection.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, SQL_COLUMNS)
        cursor.execute(request.parameters.q)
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
