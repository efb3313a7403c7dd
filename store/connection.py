"""Opens the file, makes sure that it is a store, and words SQLite's failures for people."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clew.events.errors import ClewError

APPLICATION_ID = int.from_bytes(b"clew", "big")
FORMAT = 1
WRITER_PATIENCE_S = 10

_CAUSES = {
    sqlite3.SQLITE_NOTADB: "is not a clew store; the store comes first, as in `clew import STORE LOG`",
    sqlite3.SQLITE_CORRUPT: "is damaged; import the logs again into a new store",
    sqlite3.SQLITE_BUSY: "is being written by another process; try again when it has finished",
    sqlite3.SQLITE_FULL: "cannot grow because the disk is full; free some space and repeat the command",
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check its folder and permissions",
    sqlite3.SQLITE_IOERR: "could not be read or written; is the disk full?",
}


def error_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def damaged(path: Path | str, what: str) -> ClewError:
    return ClewError(f"{path} is damaged: {what}; `clew verify` checks the log, and `clew rebuild` mends the rest")


@contextmanager
def plain_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.ProgrammingError):
            raise
        if cause := _CAUSES.get(error_code(error)):
            raise ClewError(f"{path} {cause}") from error
        raise damaged(path, str(error)) from error


def connect(path: Path, create: bool = False) -> sqlite3.Connection:
    """Transactions are explicit. The file is a store of a known format, or blank."""
    if path.is_dir():
        raise ClewError(f"{path} is a folder, not a clew store")
    if not create and not path.exists():
        raise ClewError(f"{path} does not exist; the store comes first, and `clew import` or `clew run` makes one")
    try:
        return _connect(path, "mode=rwc" if create else "mode=rw")
    except sqlite3.OperationalError as error:
        # WAL mode needs two files beside the store, which read-only media cannot give.
        if create or error_code(error) not in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
            raise
        if (wal := Path(f"{path}-wal")).exists() and wal.stat().st_size:
            raise ClewError(f"{wal} holds part of the store; copy both files to a writable folder") from error
        return _connect(path, "mode=ro&immutable=1")


def refuse_other_files(path: Path) -> None:
    """Writers call this before they read their input, so that swapped arguments are named as the fault."""
    if path.exists():
        with plain_errors(path):
            connect(path).close()


def format_of(connection: sqlite3.Connection) -> int:
    """0 for a blank file, which is what a kill during creation leaves."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _connect(path: Path, options: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{options}"
    connection = sqlite3.connect(uri, WRITER_PATIENCE_S, isolation_level=None, check_same_thread=False, uri=True)
    try:
        _identify(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def _identify(connection: sqlite3.Connection, path: Path) -> None:
    application, version, objects = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or objects):
        raise ClewError(f"{path} is an SQLite file, but not a clew store")
    if version > FORMAT:
        raise ClewError(f"{path} has format {version}, and this clew reads up to {FORMAT}; upgrade clew")
