"""The only writer. Events, their texts and all that is derived from them are committed together, or not at all."""

import gc
import sqlite3
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.events.shapes import Data, LogRow, Timed
from clew.replay.clusters import ClusterCheck
from clew.replay.hindsight.review import is_due
from clew.replay.writing.projector import Projector, chosen_interval
from clew.replay.writing.worker_projector import projector_for
from clew.store import derived
from clew.store.chain import last_key
from clew.store.connection import (
    FORMAT,
    checkpoint,
    connect,
    create_blank,
    error_code,
    files_of,
    format_of,
    plain_errors,
    restrict_store,
)
from clew.store.log import LogWriter, claim, encode
from clew.store.order import ReplayOrder, Run, shared_steps
from clew.store.reader import END, Reader, Source
from clew.store.rows import Rows

_DECIDED_BATCH = 4096


class Recorder:
    """`reader` and `log` see the open transaction, but `reader`'s steps and tables are only right after `commit`."""

    def __init__(self, reader: Reader, projector: Callable[[Reader], Projector] = Projector) -> None:
        self.reader = reader
        self.log = LogWriter(reader)
        self.add_text = self.log.add_text
        self.committed = False
        self.validated_types: Container[str] = ()  # Of decided events that their source has validated already.
        self.projector = projector(reader)
        self._folded_runs: list[Run] | None = None  # Set once an append has changed the past.
        self._version = 0
        self._decided: list[LogRow[Data]] = []
        self._decided_text: int | None = None

    @property
    def cluster(self) -> Cluster:
        """The state at the end of the log. If the past was changed, it lags until `commit`."""
        return self.projector.cluster

    @cached_property
    def clusters(self) -> ClusterCheck:
        return ClusterCheck(self.reader, self.cluster)

    def append(self, rows: Sequence[LogRow], text: int | None = None, after: int | None = None) -> int:
        """Appends rows from `encode`, to be replayed after the given event, or last. Returns the first one's seq."""
        first_seq = self.log.last_seq + 1
        if rows and text is not None and after is not None:
            for piece, anchor in self.log.among_others(rows, after):
                self.place(piece, text, anchor)
        elif rows:
            self.place(rows, text, self.log.tail if after is None else after)
        return first_seq

    def place(self, rows: Sequence[LogRow], text: int | None, after: int) -> None:
        """Directly after an event, for a caller who has found the place by time."""
        first_seq, rows = self.log.last_seq + 1, Rows.of(rows)
        if after != self.log.tail:
            self._change_past()
        self.log.append(rows, text, after)
        if self._folded_runs is None:
            self.projector.fold(first_seq, rows)

    def withdraw(self, seqs: Iterable[int]) -> None:
        """Takes events out of the replay. They stay in the log."""
        self._change_past()
        self.log.withdraw(seqs)

    def append_decided(self, events: Sequence[Timed], text: int | None = None, line: int | None = None) -> None:
        """Appends a command and then its facts, which the built-in RM has already applied to `cluster`."""
        if text != self._decided_text or len(self._decided) >= _DECIDED_BATCH:
            self._write_decided()
            self._decided_text = text
        cause, command_seq = None, self.log.last_seq + len(self._decided) + 1
        for ms, kind, subject, data in events:
            self._decided.append((ms, 0, kind, subject, data, cause, line))
            cause = command_seq
        self.projector.snapshot_if_due()

    def commit(self, indexed: bool = True) -> None:
        """Commits, and goes on in a new transaction. It works out every live row, so it is not for each event."""
        self.finish(indexed, is_last=False)
        version = self.reader.value("PRAGMA data_version")
        self.reader.connection.execute("BEGIN IMMEDIATE")
        if version != self.reader.value("PRAGMA data_version"):
            raise ClewError(f"{self.reader.path} was written by another process meanwhile; repeat the command")
        self.projector.reopen()

    def pause(self) -> None:
        """Commits, and lets other writers in until `resume`."""
        self._version = self.reader.value("PRAGMA data_version")
        self.finish(is_last=False)

    def resume(self) -> bool:
        """False if another writer kept the store for as long as a writer waits. `log` may be a new one afterwards."""
        try:
            self.reader.connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error_code(error) == sqlite3.SQLITE_BUSY:
                return False
            raise
        if self._version == self.reader.value("PRAGMA data_version"):
            self.projector.reopen()
        else:
            self.log, self.projector = LogWriter(self.reader), Projector(self.reader)
            self.add_text = self.log.add_text
            vars(self).pop("clusters", None)
        return True

    def finish(self, indexed: bool = True, is_last: bool = True) -> None:
        if "clusters" in vars(self):
            self.clusters.refuse_two()
        self._write_decided()
        self.log.finish()
        if indexed:
            self.log.index_subjects()
        derived.write_steps(self.reader.connection, self.log.runs())
        unchanged_step = END
        if self._folded_runs is not None:
            unchanged_step = shared_steps(self._folded_runs, self.log.runs())
            self.projector = Projector(self.reader, unchanged_step)
            self.projector.catch_up(self.reader)
            self._folded_runs = None
        if is_last or is_due(self.reader, unchanged_step):
            self.projector.use_hindsight(self.reader, END, unchanged_step)
        self.projector.finish()
        self.reader.connection.execute("COMMIT")
        self.committed = True
        checkpoint(self.reader.connection)

    def _change_past(self) -> None:
        if self._folded_runs is None:
            self._folded_runs = self.log.runs()

    def _write_decided(self) -> None:
        if self._decided:
            self.log.append(encode(self._decided, self.validated_types), self._decided_text, self.log.tail)
            self._decided = []


@contextmanager
def recording(
    path: Path,
    source: Source,
    zone: str | None = None,
    made_from: Sequence[Path] = (),
    at_once: bool = False,
    projector: Callable[[Reader], Projector] = Projector,
) -> Iterator[Recorder]:
    """Commits on leaving. An exception undoes all since the last commit, and removes a store that it had just made.

    The store is left no more readable than the files that it is `made_from`. `at_once` promises no commit but the last.
    """
    is_new = create_blank(path, made_from)
    with writing(path, at_once) as reader:
        recorder, mode = None, path.stat().st_mode
        is_new = is_new and not last_key(reader.connection, "commits")
        try:
            claim(reader, source, zone)
            restrict_store(path, made_from)
            if not derived.is_current(reader.connection):
                derive_again(reader)
            recorder = Recorder(reader, projector)
            yield recorder
            recorder.finish()
        except BaseException:
            if is_new and not (recorder and recorder.committed):
                for file in files_of(path):
                    file.unlink(missing_ok=True)
            elif not (recorder and recorder.committed) and path.stat().st_mode != mode:
                path.chmod(mode)
            raise


@contextmanager
def writing(path: Path, at_once: bool = False) -> Iterator[Reader]:
    """A store of today's format, in a transaction that holds the write lock. The caller commits.

    A blank file that is written `at_once` gets its -wal file only afterwards, since that would hold all of it again.
    """
    with plain_errors(path), closing(connect(path, writing=True)) as connection, rare_cycle_collection():
        connection.execute("PRAGMA page_size = 16384")
        if format_of(connection) or not at_once:
            connection.execute("PRAGMA journal_mode = WAL")
            if format_of(connection) < FORMAT:
                upgrade(connection, path)
        connection.execute("PRAGMA cache_size = -16000")
        connection.execute("BEGIN EXCLUSIVE")
        if not path.exists():
            raise ClewError(f"{path} was removed by another process meanwhile; repeat the command")
        if format_of(connection) < FORMAT:
            _bring_up_to_date(Reader(connection, path))
        yield Reader(connection, path)
        if at_once and not connection.in_transaction:
            with suppress(sqlite3.OperationalError):  # A reader is in the way, so the next writer does it.
                connection.execute("PRAGMA journal_mode = WAL")


def upgrade(connection: sqlite3.Connection, path: Path, derive: bool = True) -> None:
    """In one transaction, so a kill or a full disk leaves the store in its old format."""
    connection.execute("BEGIN IMMEDIATE")
    is_migrated = 0 < format_of(connection) < FORMAT
    _bring_up_to_date(Reader(connection, path), derive)
    connection.execute("COMMIT")
    if is_migrated:
        with suppress(sqlite3.OperationalError):  # Without room for this, later events fill the pages that were freed.
            connection.execute("VACUUM")
        checkpoint(connection)


def _bring_up_to_date(reader: Reader, derive: bool = True) -> None:
    from clew.store.schema import migrate

    migrate(reader.connection)
    if derive and not derived.is_current(reader.connection):
        derive_again(reader)


def rebuild(path: Path) -> int:
    """Returns how many events were replayed."""
    with writing(path) as reader:
        steps = derive_again(reader)
        reader.connection.execute("COMMIT")
    return steps


def derive_again(reader: Reader) -> int:
    from clew.store import redactions

    with projector_for(reader.last_seq()) as chosen:
        derived.recreate(reader.connection, chosen_interval())
        redactions.write(reader)
        derived.write_steps(reader.connection, ReplayOrder.load(reader.connection).runs())
        projector = chosen(reader)
        projector.catch_up(reader)
        projector.use_hindsight(reader)
        projector.finish()
    return projector.cluster.step


@contextmanager
def rare_cycle_collection() -> Iterator[None]:
    """Events and rows hold no cycles, and looking for them in every batch is wasted time."""
    threshold = gc.get_threshold()
    gc.set_threshold(2_000_000, *threshold[1:])
    try:
        yield
    finally:
        gc.set_threshold(*threshold)
