"""What a query depends on, as SQLite itself tells it."""

import re
import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple

from clew.core.projections.tables import TABLES
from clew.events.errors import ClewError
from clew.replay.sql.clauses import Filter, filter_of, is_monotone, only_id
from clew.replay.sql.queries import DEFAULT_TIMEOUT_S, Deadline, authorize, explained, guarded
from clew.store.derived import VIEWS
from clew.store.projections import show_present
from clew.store.reader import Reader

MOST_WATCHED_ROWS = 10_000

_BY_ID = {name for name, table in TABLES.items() if table.key == ("id",)}

Read = tuple[str, str]
"""A table and a column."""


class Probe(NamedTuple):
    sql: str
    parameters: Mapping[str, object]
    columns: dict[str, set[str]]  # By table, those that can change the result.
    reads_log: bool
    monotone: bool = False  # If it finds no row in some tables, it finds none in any part of them.
    only: str | None = None  # The one id whose row it reads.
    log_filter: Filter | None = None  # The only events that can change the result.
    names: tuple[str, ...] = ()  # Of the result's columns.


def condition(reader: Reader, sql: str, parameters: Mapping[str, object] | None = None) -> Probe:
    """Asks only whether the query returns a row, so columns that it merely shows do not count."""
    text = statement(reader, sql, parameters or {})
    return _probe(reader, f"SELECT 1 FROM ({text}\n) LIMIT 1", parameters or {}, text)._replace(
        monotone=is_monotone(text)
    )


def value(reader: Reader, sql: str, parameters: Mapping[str, object] | None = None) -> Probe:
    text = statement(reader, sql, parameters or {})
    probe = _probe(reader, f"SELECT * FROM ({text}\n) LIMIT {MOST_WATCHED_ROWS + 1}", parameters or {}, text)
    with guarded(reader.connection):
        described = reader.connection.execute(f"SELECT * FROM ({text}\n) LIMIT 0", probe.parameters).description
    return probe._replace(names=tuple(column[0] for column in described))


def statement(reader: Reader, sql: str, parameters: Mapping[str, object]) -> str:
    """The query without its semicolon, once it is known to be valid and only to read."""
    ends = (match.end() for match in re.finditer(";", sql))
    text = next((sql[: end - 1] for end in ends if sqlite3.complete_statement(sql[:end])), sql).strip()
    if not re.match(r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+(?:select|with|values)\b", text, re.I | re.S):
        raise ClewError("SQL: that is not a query; it has to begin with SELECT or WITH")
    with guarded(reader.connection):
        reader.connection.execute(f"EXPLAIN {sql}", dict(parameters)).fetchall()
    return text


def evaluate(connection: sqlite3.Connection, probe: Probe) -> list[Any]:
    deadline = Deadline(DEFAULT_TIMEOUT_S)
    connection.set_progress_handler(deadline.passed, 100_000)
    try:
        rows = connection.execute(probe.sql, probe.parameters).fetchall()
    except sqlite3.Error as error:
        raise explained(error, deadline) from None
    finally:
        connection.set_progress_handler(None, 0)
    if len(rows) > MOST_WATCHED_ROWS:
        raise ClewError(f"a watched query may return at most {MOST_WATCHED_ROWS:,} rows")
    return rows


def _probe(reader: Reader, sql: str, parameters: Mapping[str, object], text: str) -> Probe:
    """A column matters if the compiled program changes when SQLite is told to read it as null."""
    show_present(reader.connection)
    program, reads = _compile(reader.connection, sql, parameters)
    joined = _joined_by_name(sql)
    columns: dict[str, set[str]] = {table: set(TABLES[table].key) for table, _ in reads | joined if table in TABLES}
    for table, column in sorted(reads | joined):
        if column == "ROWID":
            raise ClewError("SQL: rows have no rowid at a past moment")
        if table not in TABLES or not column:
            continue
        if (table, column) in joined or _compile(reader.connection, sql, parameters, (table, column))[0] != program:
            columns[table].add(column)
    reads_log = any(table in ("log", *VIEWS) for table, _ in reads | joined)
    return _narrowed(Probe(sql, dict(parameters), columns, reads_log), filter_of(text))


def _narrowed(probe: Probe, found: Filter | None) -> Probe:
    if found and found.table in _BY_ID:
        return probe._replace(only=only_id(found.where, probe.parameters))
    if found and found.table in ("log", "events") and '"' not in found.where:  # That could name a result column.
        return probe._replace(log_filter=found)
    return probe


def _compile(
    connection: sqlite3.Connection, sql: str, parameters: Mapping[str, object], hidden: Read | None = None
) -> tuple[list[Any], set[Read]]:
    reads: set[Read] = set()

    def note(action: int, table: str | None, column: str | None, *rest: str | None) -> int:
        if action != sqlite3.SQLITE_READ:
            return authorize(action, table, column, *rest)
        read = (table or "").lower(), column or ""
        reads.add(read)
        return sqlite3.SQLITE_IGNORE if read == hidden else sqlite3.SQLITE_OK

    with guarded(connection):
        connection.set_authorizer(note)
        return connection.execute(f"EXPLAIN {sql}", dict(parameters)).fetchall(), reads


def _joined_by_name(sql: str) -> set[Read]:
    """SQLite does not ask its authorizer about the columns of USING and NATURAL joins."""
    words = set(re.findall(r"\w+", sql.lower()))
    if words.isdisjoint({"using", "natural"}):
        return set()
    reads = {(name, "") for name in words.intersection([*TABLES, "log"])}
    for name in words.intersection(TABLES):
        reads |= {(name, one) for one in (*TABLES[name].columns, "settled") if one in words or "natural" in words}
    return reads
