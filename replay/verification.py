"""Checks the log against its seals, and everything derived against the log."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

from clew.core.fold.apply import FOLD_VERSION
from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Row
from clew.core.state.invariants import violations
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay.opening import reading
from clew.replay.redeciding import decision_problems, recorded_versions
from clew.replay.when import local_text
from clew.replay.writing.projector import Projector
from clew.store import derived, integrity, redactions
from clew.store.connection import lacks_its_wal
from clew.store.derived import marks, snapshots
from clew.store.order import ReplayOrder
from clew.store.packing import unpack
from clew.store.reader import END, Reader
from clew.store.schema import migrate

MOST_PROBLEMS = 10

_COPIED_ALONE = "it was copied while it was being written, and all that it held is in the original's -wal file"


def verify(path: Path, digest: str | None = None, grown: bool = False) -> Data:
    if digest is None and grown:
        raise ClewError("--grown needs the --digest that the store has grown from")
    if digest is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", digest.strip()):
        raise ClewError(f"{digest!r:.100} is not a digest, which has 64 hexadecimal digits")
    lacks_wal = lacks_its_wal(path)
    with reading(path, refresh=False) as reader:
        older_fold = _has_fold(reader) and reader.value("SELECT version FROM fold") in range(1, FOLD_VERSION)
        older_fold = older_fold and not any(integrity.event_problems(reader))  # An edited event is named, not replayed.
    with reading(path, refresh=older_fold) as reader, closing(sqlite3.connect("", isolation_level=None)) as scratch:
        reader.connection.text_factory = partial(str, encoding="utf-8", errors="replace")  # To name such a row too.
        scratch.execute("BEGIN")
        migrate(scratch)
        notes = ["the tables came from an older clew, and were derived again first"] * older_fold
        problems = [_COPIED_ALONE] if lacks_wal else _log_problems(reader, Reader(scratch, path), notes)
        if not problems and not reader.value("SELECT count(*) FROM commits"):
            notes.append("nothing was ever committed to it; its first import was interrupted, or is still running")
        if reader.pruned_ms > 0:
            begins = f"{local_text(reader.pruned_ms, reader.zone)} {reader.zone}"
            notes.append(f"older history was pruned, and the store begins with a checkpoint at {begins}")
        result: Data = {"events": None, "digest": None, "decided_again": False}
        if not problems:
            result |= {"events": reader.last_seq(), "digest": reader.digest()}
            problems += _digest_problems(reader, digest, grown, notes) if digest is not None else ()
            problems += islice(_derived_problems(reader, Reader(scratch, path)), MOST_PROBLEMS)
        if not problems and (redacted := len(reader.redactions())):
            notes.append(
                f"{redacted:,} of the events hold credentials or unread settings from an earlier clew; they are not "
                "shown, and `clew rebuild --purge` takes them out of the file"
            )
        if not problems and _same_scheduler(reader, notes):
            problems += islice(chain(decision_problems(reader), _invariant_problems(reader)), 1)
            result["decided_again"] = True
    return {"ok": not problems, **result, "problems": problems, "notes": notes}


def _log_problems(reader: Reader, scratch: Reader, notes: list[str]) -> list[str]:
    if missing := [*_schema_problems(reader, scratch, "table"), *_schema_problems(reader, scratch, "view")]:
        return missing
    if any(_schema_problems(reader, scratch, "trigger")):
        notes.append("the triggers that keep the log append-only were changed or removed")
    checks = (integrity.event_problems, integrity.link_problems, integrity.text_problems, integrity.file_problems)
    problems = list(islice(chain.from_iterable(check(reader) for check in checks), MOST_PROBLEMS))
    return problems or list(integrity.commit_problems(reader))


def _digest_problems(reader: Reader, digest: str, grown: bool, notes: list[str]) -> Iterator[str]:
    wanted = digest.strip().lower()
    if wanted == reader.digest():
        return
    events = reader.events_at_digest(wanted)
    if events is None:
        yield "the digest differs: the log was cut short or rewritten, or this is another store"
    elif grown:
        notes.append(f"the digest vouches for the first {events:,} events only; the rest came later")
    else:
        yield f"the digest is that of the first {events:,} events, and more has been appended; --grown accepts that"


def _derived_problems(reader: Reader, scratch: Reader) -> Iterator[str]:
    interval = derived.snapshot_interval(reader.connection) if derived.is_current(reader.connection) else None
    derived.recreate(scratch.connection, interval)
    if changed := [*_schema_problems(reader, scratch, "table"), *_schema_problems(reader, scratch, "view")]:
        yield from changed
        return
    derived.write_steps(scratch.connection, ReplayOrder.load(reader.connection).runs())
    if problem := _first_difference(reader, scratch, "steps"):
        yield problem
        return
    if redacted := reader.redactions().items():
        if wrong := redacted - set(redactions.needed(reader)):
            yield f"redactions has a row {min(wrong)[0]} that the log does not give"
            return
        scratch.connection.executemany("INSERT INTO redactions VALUES (?, ?)", redacted)
    projector = Projector(scratch)
    try:
        projector.catch_up(reader)
        projector.use_hindsight(reader, marks.reviewed_step(reader) or END)
    except ClewError as error:
        yield str(error)
        return
    projector.finish()
    yield from filter(None, (_first_difference(reader, scratch, name) for name in (*TABLES, *derived.BOOKKEEPING)))


def _schema_problems(reader: Reader, scratch: Reader, kind: str) -> Iterator[str]:
    """What a user added to the file is theirs. Tables are compared by columns, since a library words their SQL."""
    shape = "(SELECT group_concat(name) FROM pragma_table_info(object.name))" if kind == "table" else "sql"
    sql = f"SELECT name, {shape} FROM sqlite_master AS object WHERE type = ? AND name NOT GLOB '_sqlite*'"
    stored = dict(reader.connection.execute(sql, (kind,)))
    for name, expected in scratch.connection.execute(sql, (kind,)).fetchall():
        if stored.get(name) != expected:
            yield f"the {kind} {name} {'was redefined' if name in stored else 'is missing'}"


def _first_difference(reader: Reader, scratch: Reader, name: str) -> str | None:
    key = (TABLES[name].key if name in TABLES else ()) or (("kind", "id", "settled") if name == "earlier_rows" else ())
    sql = f"SELECT * FROM {name} ORDER BY {', '.join(key) or 'rowid'}"
    stored, expected = reader.connection.execute(sql), scratch.connection.execute(sql)
    columns = [column[0] for column in expected.description]
    for number, (got, wanted) in enumerate(zip_longest(stored, expected), 1):
        if got != wanted and _plain(got) != _plain(wanted):
            return _describe(name, columns, key, number, _plain(got), _plain(wanted))
    return None


def _plain(row: Row | None) -> Row | None:
    """Another version of the compressor may pack the same snapshot in other bytes."""
    try:
        return row and tuple(unpack(value) if isinstance(value, bytes) else value for value in row)
    except ValueError:
        return row


def _describe(name: str, columns: list[str], key: Row, number: int, got: Row | None, wanted: Row | None) -> str:
    def label(row: Row) -> str:
        return " ".join(str(row[columns.index(column)]) for column in key) or str(number)

    if got is None or wanted is None or label(got) != label(wanted):
        if got is not None and (wanted is None or label(got) < label(wanted)):
            return f"{name} has a row {label(got)} that the log does not give"
        return f"{name} lacks the row {label(wanted or ())}"
    column, value, right = next(cells for cells in zip(columns, got, wanted, strict=True) if cells[1] != cells[2])
    if name == "snapshots" and (isinstance(right, bytes) or isinstance(value, bytes)):
        return f"the snapshot at step {got[0]} is not the state that the log gives"
    return f"{name} row {label(got)} has {column} = {value!r:.80}, but the log gives {right!r:.80}"


def _same_scheduler(reader: Reader, notes: list[str]) -> bool:
    if reader.source != "run":
        return False
    if reader.is_redacted:
        notes.append("not decided again: the store is redacted, and Hadoop breaks some ties by a hash of the names")
        return False
    from clew.core.rm.resource_manager import SCHEDULER_VERSION

    others = recorded_versions(reader) - {SCHEDULER_VERSION}
    if others:
        versions = ", ".join(sorted(map(str, others)))
        notes.append(f"not decided again: scheduler version {versions} made the run, and this is {SCHEDULER_VERSION}")
    return not others


def _invariant_problems(reader: Reader) -> Iterator[str]:
    for step in snapshots.steps(reader):
        for violation in violations(snapshots.load(reader, step)):
            yield f"after event {step}, {violation}"


def _has_fold(reader: Reader) -> bool:
    return bool(reader.value("SELECT 1 FROM pragma_table_info('fold') WHERE name = 'version'"))
