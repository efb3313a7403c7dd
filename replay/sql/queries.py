"""Runs other people's SQL: read-only whatever the statement, within a time limit, and open to Ctrl-C."""

import math
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from clew.core.projections.tables import TABLES
from clew.events.errors import ClewError
from clew.store.connection import error_code
from clew.store.derived import VIEWS
from clew.store.log_view import VALUES
from clew.store.reader import Reader

DEFAULT_TIMEOUT_S = 60.0
MAX_VALUE_BYTES = 64 << 20

_BATCH = 1000
_WATCH_EVERY_S = 0.1
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_FUNCTION}
_UNSAFE_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
_SCHEMA_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo"}
_THE_STORES_FAULT = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_IOERR}


def authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_UPDATE and first == "sqlite_master":
        return sqlite3.SQLITE_IGNORE  # SQLite asks this the first time that it sets up json_each and its like.
    allowed = (first or "").lower() in _SCHEMA_PRAGMAS if action == sqlite3.SQLITE_PRAGMA else action in _READING
    unsafe = action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS
    return sqlite3.SQLITE_OK if allowed and not unsafe else sqlite3.SQLITE_DENY


def _authorize_redacted(
    action: int, first: str | None, second: str | None, schema: str | None, view: str | None
) -> int:
    """Only the views may read the events' data, since they hide what an earlier clew should not have kept."""
    reads_data = (first, second) == ("log", "data") or (first == "log_data" and second in VALUES)
    if action == sqlite3.SQLITE_READ and reads_data and view not in ("events", "log"):
        return sqlite3.SQLITE_DENY
    return authorize(action, first, second)


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self._due = time.monotonic() + (seconds or math.inf)

    def passed(self) -> bool:
        return time.monotonic() > self._due

    def error(self) -> ClewError:
        return ClewError(f"the query ran past its time limit of {self.seconds or 0:g} s")

    @contextmanager
    def paused(self) -> Iterator[None]:
        left, self._due = self._due - time.monotonic(), math.inf
        yield
        self._due = time.monotonic() + left

    @contextmanager
    def enforced(self, connection: sqlite3.Connection) -> Iterator[None]:
        """The progress handler counts instructions, and a few on large values can take longer than millions."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_WATCH_EVERY_S):
                if self.passed():
                    connection.interrupt()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()


@contextmanager
def guarded(connection: sqlite3.Connection, seconds: float | None = DEFAULT_TIMEOUT_S) -> Iterator[Deadline]:
    """While this holds, the connection only reads, and SQLite's complaints become ClewErrors."""
    deadline = Deadline(seconds)
    length = connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    is_redacted = connection.execute("SELECT 1 FROM main.redactions").fetchone()
    connection.set_authorizer(_authorize_redacted if is_redacted else authorize)
    connection.set_progress_handler(deadline.passed, 10_000)
    try:
        yield deadline
    except sqlite3.Error as error:
        raise explained(error, deadline) from None
    except (OverflowError, UnicodeError) as error:
        raise ClewError(f"SQL: {error}") from None
    finally:
        connection.set_progress_handler(None, 0)
        connection.set_authorizer(None)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, length)


def explained(error: sqlite3.Error, deadline: Deadline) -> BaseException:
    code, message = error_code(error), str(error)
    if code in _THE_STORES_FAULT:
        return error
    if code == sqlite3.SQLITE_INTERRUPT:  # The module swallows a KeyboardInterrupt that lands in the handler.
        return deadline.error() if deadline.passed() else KeyboardInterrupt()
    if code == sqlite3.SQLITE_AUTH and ("log.data" in message or "log_data." in message):
        return ClewError(
            "SQL: log.data holds credentials from an earlier clew; read `events`, or `clew rebuild --purge`"
        )
    if code == sqlite3.SQLITE_AUTH or any(words in message for words in ("not authorized", "modif", "VACUUM")):
        return ClewError("SQL: only reading is allowed")
    if message.startswith("You did not supply a value"):
        return ClewError(f"SQL: no value was given for {message.split()[-1].rstrip('.')}")
    if message.startswith("no such table"):
        message += f"; there are {', '.join([*VIEWS, *TABLES])}"
    return ClewError(f"SQL: {message}")


@contextmanager
def query(
    reader: Reader, sql: str, parameters: Mapping[str, object] | None = None, seconds: float | None = DEFAULT_TIMEOUT_S
) -> Iterator[tuple[list[str], Iterator[tuple[object, ...]]]]:
    """The columns' names, made distinct, and rows that stream. Time spent by whoever reads them does not count."""
    with (
        guarded(reader.connection, seconds) as deadline,
        closing(reader.connection.cursor()) as cursor,
        deadline.enforced(reader.connection),
    ):
        if re.search(r"(?i)\bleft\s+(outer\s+)?join\W+events\b", sql):
            sql = _with_quick_joins(cursor, sql, dict(parameters or {}))
        cursor.execute(sql, dict(parameters or {}))
        if cursor.description is None:
            raise ClewError("SQL: there is no query in that")
        yield _distinct([column[0] for column in cursor.description]), _stream(cursor, deadline)


def _with_quick_joins(cursor: sqlite3.Cursor, sql: str, parameters: dict[str, object]) -> str:
    from clew.replay.sql.left_joins import by_index

    columns = [column[0] for column in cursor.execute("SELECT * FROM events LIMIT 0").description]
    try:
        cursor.execute(f"EXPLAIN {sql}", parameters)
        quick = by_index(sql, columns)
        cursor.execute(f"EXPLAIN {quick}", parameters)
    except sqlite3.Error:
        return sql  # Any complaint should be of the query as it was typed.
    return quick


def _stream(cursor: sqlite3.Cursor, deadline: Deadline) -> Iterator[tuple[object, ...]]:
    size = 1
    while batch := cursor.fetchmany(size):
        size = min(2 * size, _BATCH)
        with deadline.paused():
            for row in batch:
                yield tuple(map(as_json_value, row))


def as_json_value(value: object) -> object:
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _distinct(names: list[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        spellings = (name if count == 1 else f"{name}:{count}" for count in range(1, len(names) + 2))
        distinct.append(next(spelling for spelling in spellings if spelling not in distinct))
    return distinct
