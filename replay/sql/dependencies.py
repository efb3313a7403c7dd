"""What a query depends on, as SQLite itself tells it."""

import re
import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple

from clew.core.projections.tables import TABLES
from clew.events.errors import ClewError
from clew.replay.changes.row_sources import USAGE_AND_SHARES
from clew.replay.sql.queries import DEFAULT_TIMEOUT_S, Deadline, authorize, explained, guarded
from clew.store.derived import VIEWS
from clew.store.derived.temp_tables import show_present
from clew.store.log_view import LOG_TABLES
from clew.store.reader import Reader

MOST_WATCHED_ROWS = 10_000

_TAKING_AWAY = {"having", "left", "right", "full", "offset"}  # With these, a new row can empty the result.
_IN_THE_USAGE_HISTORY = {
    "queues": USAGE_AND_SHARES,
    "queue_usage": frozenset({"queue", "used_mb", "used_vcores", "reserved_mb", "pending_mb"}),
}
_HISTORY_WORTH_NARROWING_STEPS = 400_000  # Reading it all then takes longer than loading sqlglot.
_BY_ID = {name for name, table in TABLES.items() if table.key == ("id",)}

Read = tuple[str, str]
"""A table and a column."""


class Query(NamedTuple):
    sql: str
    parameters: Mapping[str, object]
    columns: dict[str, set[str]]  # By table, those that can change the result.
    reads_log: bool
    monotone: bool = False  # If it finds no row in some tables, it finds none in any part of them.
    only_id: str | None = None  # The one id whose row it reads.
    log_filter: str | None = None  # A table and a WHERE clause, for the only events that can change the result.
    names: tuple[str, ...] = ()  # Of the result's columns.

    @property
    def reads_only_usage(self) -> bool:
        """Whether the snapshots' usage history has all that it depends on."""
        return len(self.columns) == 1 and all(
            name in _IN_THE_USAGE_HISTORY and read <= _IN_THE_USAGE_HISTORY[name] for name, read in self.columns.items()
        )


def condition(reader: Reader, sql: str, parameters: Mapping[str, object] | None = None) -> Query:
    """Asks only whether the query returns a row, so columns that it merely shows do not count."""
    text = statement(reader, sql, parameters or {})
    query = _analyse(reader, f"SELECT 1 FROM ({text}\n) LIMIT 1", parameters or {})
    is_single, has_offset = _shape(reader, text, query.parameters)
    query = query._replace(monotone=is_single and not has_offset and _TAKING_AWAY.isdisjoint(_words(text)))
    is_short_history = query.reads_only_usage and reader.last_step() < _HISTORY_WORTH_NARROWING_STEPS
    is_quick = query.monotone and (is_short_history or not query.columns)
    return query if is_quick else _narrowed(reader, query, text)


def value(reader: Reader, sql: str, parameters: Mapping[str, object] | None = None, key: str | None = None) -> Query:
    """`key` is that of the one row which the query reads, if the caller knows it."""
    text = statement(reader, sql, parameters or {})
    query = _analyse(reader, f"SELECT * FROM ({text}\n) LIMIT {MOST_WATCHED_ROWS + 1}", parameters or {})
    with guarded(reader.connection):
        described = reader.connection.execute(f"SELECT * FROM ({text}\n) LIMIT 0", query.parameters).description
    query = query._replace(names=tuple(column[0] for column in described), only_id=key)
    return query if key else _narrowed(reader, query, text)


def statement(reader: Reader, sql: str, parameters: Mapping[str, object]) -> str:
    """The query without its semicolon, once it is known to be valid and only to read."""
    ends = (match.end() for match in re.finditer(";", sql))
    text = next((sql[: end - 1] for end in ends if sqlite3.complete_statement(sql[:end])), sql).strip()
    if not re.match(r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+(?:select|with|values)\b", text, re.I | re.S):
        raise ClewError("SQL: that is not a query; it has to begin with SELECT or WITH")
    with guarded(reader.connection):
        reader.connection.execute(f"EXPLAIN {sql}", dict(parameters)).fetchall()
    return text


def evaluate(connection: sqlite3.Connection, query: Query) -> list[Any]:
    deadline = Deadline(DEFAULT_TIMEOUT_S)
    connection.set_progress_handler(deadline.passed, 100_000)
    try:
        rows = connection.execute(query.sql, query.parameters).fetchall()
    except sqlite3.Error as error:
        raise explained(error, deadline) from None
    finally:
        connection.set_progress_handler(None, 0)
    if len(rows) > MOST_WATCHED_ROWS:
        raise ClewError(f"a watched query may return at most {MOST_WATCHED_ROWS:,} rows")
    return rows


def _analyse(reader: Reader, sql: str, parameters: Mapping[str, object]) -> Query:
    """A column matters if the compiled program changes when SQLite is told to read it as null."""
    show_present(reader.connection)
    program, reads, _ = _compile(reader.connection, sql, parameters)
    joined = _joined_by_name(sql)
    columns: dict[str, set[str]] = {table: set(TABLES[table].key) for table, _ in reads | joined if table in TABLES}
    for table, column in sorted(reads | joined):
        if column == "ROWID":
            raise ClewError("SQL: rows have no rowid at a past moment")
        if table not in TABLES or not column:
            continue
        if (table, column) in joined or _compile(reader.connection, sql, parameters, (table, column))[0] != program:
            columns[table].add(column)
    reads_log = any(table in ("log", *LOG_TABLES, *VIEWS) for table, _ in reads | joined)
    return Query(sql, dict(parameters), columns, reads_log)


def _narrowed(reader: Reader, query: Query, text: str) -> Query:
    """A single SELECT on one table can only depend on the rows that meet its condition."""
    if "where" not in _words(text) or not _shape(reader, text, query.parameters)[0]:
        return query
    if "id" in _words(text) and not query.reads_log and query.columns.keys() <= _BY_ID:
        from clew.replay.sql.clauses import only_id

        return query._replace(only_id=only_id(text, query.parameters))
    if query.reads_log and not query.columns and '"' not in text:  # That could name a result column.
        from clew.replay.sql.clauses import table_and_condition

        return query._replace(log_filter=table_and_condition(text))
    return query


def _shape(reader: Reader, text: str, parameters: Mapping[str, object]) -> tuple[bool, bool]:
    """Whether it is a single SELECT, and whether it has an offset. Tables hide the views, and their SELECTs."""
    for name in ("log", *VIEWS):
        reader.connection.execute(f"CREATE TEMP TABLE {name} AS SELECT * FROM main.{name} LIMIT 0")
    try:
        program, _, selects = _compile(reader.connection, text, parameters)
    finally:
        show_present(reader.connection)
    return selects == 1, any(operation[1] == "OffsetLimit" for operation in program)


def _compile(
    connection: sqlite3.Connection, sql: str, parameters: Mapping[str, object], hidden: Read | None = None
) -> tuple[list[Any], set[Read], int]:
    """The program, what it reads, and how many SELECTs it has."""
    reads: set[Read] = set()
    actions: list[int] = []

    def note(action: int, table: str | None, column: str | None, *_: str | None) -> int:
        actions.append(action)
        if action != sqlite3.SQLITE_READ:
            return authorize(action, table, column)
        read = (table or "").lower(), column or ""
        reads.add(read)
        return sqlite3.SQLITE_IGNORE if read == hidden else sqlite3.SQLITE_OK

    with guarded(connection):
        connection.set_authorizer(note)
        program = connection.execute(f"EXPLAIN {sql}", dict(parameters)).fetchall()
    return program, reads, actions.count(sqlite3.SQLITE_SELECT)


def _words(sql: str) -> set[str]:
    """With those in strings and comments, so it can only prove that a word is absent."""
    return set(re.findall(r"\w+", sql.lower()))


def _joined_by_name(sql: str) -> set[Read]:
    """SQLite does not ask its authorizer about the columns of USING and NATURAL joins."""
    words = _words(sql)
    if words.isdisjoint({"using", "natural"}):
        return set()
    reads = {(name, "") for name in words.intersection([*TABLES, "log"])}
    for name in words.intersection(TABLES):
        reads |= {(name, one) for one in (*TABLES[name].columns, "settled") if one in words or "natural" in words}
    return reads
