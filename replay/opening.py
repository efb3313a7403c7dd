"""Opens a store for reading."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from clew.store.connection import FORMAT, connect, error_code, format_of, plain_errors
from clew.store.derived import is_current
from clew.store.reader import Reader


@contextmanager
def reading(path: Path, refresh: bool = True) -> Iterator[Reader]:
    """One consistent view, whatever a writer does meanwhile.

    With `refresh`, tables that another version of the fold made, or that were dropped, are derived again first.
    """
    with plain_errors(path), closing(_open(path, refresh)) as connection:
        connection.execute("BEGIN")
        yield Reader(connection, path)


def _open(path: Path, refresh: bool) -> sqlite3.Connection:
    connection = connect(path)
    try:
        version = format_of(connection)
        if version == FORMAT and (not refresh or is_current(connection)):
            return connection
        if version and _refresh_in_place(connection, path):
            return connection
        with closing(connection):
            return _refreshed_copy(connection, path)
    except BaseException:
        connection.close()
        raise


def _refresh_in_place(connection: sqlite3.Connection, path: Path) -> bool:
    try:
        _refresh(connection, path)
    except sqlite3.OperationalError as error:
        if error_code(error) != sqlite3.SQLITE_READONLY:
            raise
        connection.rollback()
        return False
    return True


def _refreshed_copy(connection: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    """For a store that cannot be written, and for a blank file, which reading should leave as it is."""
    copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    connection.backup(copy)
    _refresh(copy, path)
    return copy


def _refresh(connection: sqlite3.Connection, path: Path) -> None:
    from clew.replay.recorder import upgrade

    connection.execute("BEGIN IMMEDIATE")
    upgrade(connection, path)
    connection.execute("COMMIT")
