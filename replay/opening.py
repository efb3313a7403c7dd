"""Opens a store for reading."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from clew.store.connection import (
    CANNOT_WRITE,
    FORMAT,
    checkpoint,
    connect,
    error_code,
    format_of,
    has_wal,
    plain_errors,
)
from clew.store.derived import is_current
from clew.store.reader import Reader

_NEARLY_FULL_BYTES = 256 << 20

Update = Callable[[sqlite3.Connection], None]


@contextmanager
def reading(path: Path, refresh: bool = True) -> Iterator[Reader]:
    """One consistent view, whatever a writer does meanwhile.

    With `refresh`, tables that another version of the fold made, or that were dropped, are derived again first.
    """
    with plain_errors(path), closing(_open(path, refresh)) as connection:
        if _is_nearly_full(path):
            connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("BEGIN")
        yield Reader(connection, path)
        if has_wal(path):
            connection.rollback()
            checkpoint(connection)


def _is_nearly_full(path: Path) -> bool:
    if os.name != "posix":
        return False
    disk = os.statvfs(path)
    return disk.f_bavail * disk.f_frsize < _NEARLY_FULL_BYTES


def _open(path: Path, refresh: bool) -> sqlite3.Connection:
    connection = connect(path)
    try:
        version = format_of(connection)
        if version == FORMAT and (not refresh or is_current(connection)):
            return connection
        from clew.replay.writing.recorder import upgrade

        update = partial(upgrade, path=path, derive=refresh or not version)
        if version and _update_in_place(connection, update):
            return connection
        with closing(connection):
            return _updated_copy(connection, update)
    except BaseException:
        connection.close()
        raise


def _update_in_place(connection: sqlite3.Connection, update: Update) -> bool:
    try:
        update(connection)
    except sqlite3.OperationalError as error:
        if error_code(error) not in CANNOT_WRITE:
            raise
        connection.rollback()
        return False
    return True


def _updated_copy(connection: sqlite3.Connection, update: Update) -> sqlite3.Connection:
    """For a store that cannot be written, and for a blank file, which reading should leave as it is."""
    try:
        return _updated_in("", connection, update)
    except sqlite3.OperationalError as error:
        if error_code(error) not in (sqlite3.SQLITE_CANTOPEN, *CANNOT_WRITE):
            raise
        return _updated_in(":memory:", connection, update)


def _updated_in(place: str, connection: sqlite3.Connection, update: Update) -> sqlite3.Connection:
    """SQLite takes "" for a temporary file."""
    copy = sqlite3.connect(place, isolation_level=None, check_same_thread=False)
    try:
        connection.backup(copy)
        update(copy)
    except BaseException:
        copy.close()
        raise
    return copy
