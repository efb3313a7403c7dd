"""Reads many events in replay order. It gives what the view `log` would, in a third of the time."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from clew.store.log_view import FILLED
from clew.store.rows import Rows
from clew.store.search import AMONG, as_json

EncodedEvent = tuple[int, int, str, str | None, str, int | None]
"""The fields of an `Event`, with its data still as JSON: the quick way through many."""

# Python fetches one array far quicker than as many values.
_ARRAYS = """SELECT json_group_array(seq), json_group_array(ms), json_group_array(type), json_group_array(subject),
    json_group_array(data), json_group_array(cause)"""
_OF_STEPS = f"""{_ARRAYS} FROM (SELECT entry.* FROM steps CROSS JOIN log_entries AS entry
    ON entry.seq BETWEEN steps.seq + max(?1 - step, 0) AND steps.seq + min(?2 - step, length - 1)
    WHERE step BETWEEN (SELECT max(step) FROM steps WHERE step <= ?1) AND ?2 ORDER BY step, entry.seq)"""
_OF_SEQS = f"""{_ARRAYS}, json_group_array(early_ms), json_group_array(line)
    FROM (SELECT * FROM log_entries WHERE seq BETWEEN ? AND ? ORDER BY seq)"""
_TYPES = f"SELECT id, name FROM log_types WHERE id {AMONG}"
_SUBJECTS = f"SELECT id, name FROM log_subjects WHERE id {AMONG}"
_DATA = f"SELECT filling.id, {FILLED} WHERE filling.id {AMONG}"

_decode = msgspec.json.Decoder(list[int | None]).decode


def spelt_events(connection: sqlite3.Connection, first_step: int, last_step: int) -> Iterator[EncodedEvent]:
    """Like `spelt_rows`, it raises ValueError or LookupError if an entry was edited."""
    return zip(*_columns(connection, _OF_STEPS, (first_step, last_step)), strict=True)


def spelt_search(connection: sqlite3.Connection, search: str, parameters: Sequence[object]) -> list[list[Any]]:
    """The columns of the `EncodedEvent`s that a `search_sql` finds."""
    ids = "log.seq AS seq, ms, type_id AS type, subject_id AS subject, data_id AS data, cause"
    return _columns(connection, f"{_ARRAYS} FROM (SELECT {ids} {search})", parameters)


def spelt_rows(connection: sqlite3.Connection, first_seq: int, last_seq: int) -> Rows:
    _, times, types, subjects, data, causes, early, lines = _columns(connection, _OF_SEQS, (first_seq, last_seq))
    return Rows(times, early, types, subjects, data, causes, lines)


def _columns(connection: sqlite3.Connection, sql: str, parameters: Sequence[object]) -> list[list[Any]]:
    columns: Iterable[list[Any]] = map(_decode, connection.execute(sql, parameters).fetchone())
    seqs, times, types, subjects, data, *rest = columns
    types, subjects, data = (
        list(map(dict(connection.execute(sql, (as_json(set(ids)),))).__getitem__, ids))
        for sql, ids in ((_TYPES, types), (_SUBJECTS, subjects), (_DATA, data))
    )
    sql = "SELECT seq, data FROM redactions WHERE seq BETWEEN ? AND ?"
    if seqs and (redacted := dict(connection.execute(sql, (min(seqs), max(seqs))))):
        data = list(map(redacted.get, seqs, data))
    return [seqs, times, types, subjects, data, *rest]
