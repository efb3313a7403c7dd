"""Opens the file, makes sure that it is a store, and words SQLite's failures for people."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from clew.events.errors import ClewError
from clew.store import outputs

APPLICATION_ID = int.from_bytes(b"clew", "big")
FORMAT = 2
WRITER_PATIENCE_S = 10
OLDEST_SQLITE = (3, 26)
CANNOT_WRITE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)

# A rollback journal's header, where the file had 0 pages. In a spent journal, the two sizes that follow are 0 as well.
_JOURNAL_OF_BLANK = re.compile(rb".{16}\0{4}(?!\0{8}).{8}", re.DOTALL)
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
        if str(error).startswith("no such function") or "syntax error" in str(error):
            raise ClewError(f"SQLite {sqlite3.sqlite_version} cannot run one of clew's queries: {error}") from error
        raise damaged(path, str(error)) from error


def connect(path: Path, writing: bool = False) -> sqlite3.Connection:
    """Transactions are explicit. The file is a store of a known format, or blank."""
    check_sqlite()
    if path.is_dir():
        raise ClewError(f"{path} is a folder, not a clew store")
    if not path.exists():
        raise ClewError(f"{path} does not exist; the store comes first, and `clew import` or `clew run` makes one")
    if not writing and _is_being_made(path):
        return sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    try:
        return _connect(path, "mode=rw")
    except sqlite3.OperationalError as error:
        # WAL mode needs two files beside the store, which read-only media and a full disk cannot give.
        if writing or error_code(error) not in (sqlite3.SQLITE_CANTOPEN, *CANNOT_WRITE):
            raise
        if not has_wal(path):
            return _connect(path, "mode=ro&immutable=1")
        try:
            return _connect(path, "mode=rw", alone=True)
        except sqlite3.OperationalError:
            raise ClewError(f"{path}-wal holds part of the store; copy both files to a writable folder") from error


def _is_being_made(path: Path) -> bool:
    """A first import locks readers out. Its journal tells them what the last commit left: a file of no pages."""
    try:
        with Path(f"{path.resolve()}-journal").open("rb") as journal:
            return _JOURNAL_OF_BLANK.match(journal.read(28)) is not None
    except OSError:
        return False


@cache
def check_sqlite() -> None:
    fault = f"is {sqlite3.sqlite_version}"
    if sqlite3.sqlite_version_info >= OLDEST_SQLITE:
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("SELECT json('1')")
            return
        fault = "was built without JSON"
    raise ClewError(
        f"clew needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, with JSON, and this Python's {fault}; "
        "install clew in a Python that brings its own, as from `conda create -n clew -c conda-forge python=3.12`"
    )


def files_of(path: Path) -> list[Path]:
    return [Path(f"{path.resolve()}{suffix}") for suffix in ("", "-wal", "-shm")]


def has_wal(path: Path) -> bool:
    with suppress(OSError):
        return files_of(path)[1].stat().st_size > 0
    return False


def lacks_its_wal(path: Path) -> bool:
    """Whether it was begun as a store, but even its tables are in a -wal file that is not there."""
    if files_of(path)[1].exists() or _is_being_made(path):
        return False
    with plain_errors(path), closing(connect(path)) as connection:
        return not format_of(connection) and path.stat().st_size > 0


def create_blank(path: Path, made_from: Iterable[Path]) -> bool:
    """Whether it had to be made. SQLite gives the files beside a store the mode of the store."""
    check_sqlite()
    try:
        outputs.create(path.resolve(), made_from).close()
    except FileExistsError:
        return False
    except OSError as error:
        raise ClewError(f"{path} {_CAUSES[sqlite3.SQLITE_CANTOPEN]} ({error.strerror})") from None
    return True


def restrict_store(path: Path, made_from: Sequence[Path]) -> None:
    for file in files_of(path):
        with suppress(FileNotFoundError):
            outputs.restrict(file, made_from)


def checkpoint(connection: sqlite3.Connection) -> None:
    """Moves what is committed into the store's own file, so that a copy of it has that too.

    It waits for nobody. A reader that is in its way calls it again on leaving, and until then the -wal file has it all.
    """
    with suppress(sqlite3.OperationalError):
        connection.execute("PRAGMA main.wal_checkpoint(PASSIVE)").fetchall()


def refuse_other_files(path: Path) -> None:
    """Writers call this before they read their input, so that swapped arguments are named as the fault."""
    if path.exists():
        with plain_errors(path):
            connect(path).close()


def format_of(connection: sqlite3.Connection) -> int:
    """0 for a blank file, which is what a kill during creation leaves."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _connect(path: Path, options: str, alone: bool = False) -> sqlite3.Connection:
    """A connection that has the store `alone` needs no -shm file."""
    uri = f"{path.absolute().as_uri()}?{options}"
    connection = sqlite3.connect(uri, WRITER_PATIENCE_S, isolation_level=None, check_same_thread=False, uri=True)
    try:
        if alone:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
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
