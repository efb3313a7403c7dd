"""Writes events into the tables behind the view `log`."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress, count, filterfalse
from operator import not_
from typing import Any, NamedTuple

import msgspec

from clew.store.bulk import insert_columns
from clew.store.chain import last_key
from clew.store.log_view import NO_SUBJECT, VALUES
from clew.store.rows import Rows

_MOST_SUBJECTS = 250_000  # More than a large cluster has at once. One that was forgotten costs a query.
_MOST_DATA = 40_000
_PATTERNS = {int: "(0|-?[1-9][0-9]{0,17})", str: r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"', object: "(.*)"}


class _Shape(NamedTuple):
    """If `split` matches a text, then `format` filled with its groups is that text, byte for byte."""

    format: str
    split: Callable[[str], re.Match[str] | None]
    marks: tuple[str, ...]  # How each group is bound.


_WHOLE = _Shape("%s", re.compile("(.*)", re.DOTALL).fullmatch, ("?",))


class EntryWriter:
    """It remembers ids, so it must not outlive a rollback or another writer's turn."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._types: dict[str, int] = dict(connection.execute("SELECT name, id FROM log_types"))
        self._shapes: dict[str, int] = dict(connection.execute("SELECT format, id FROM log_shapes"))
        self._subjects: dict[str | None, int] = {}
        self._data: dict[str, int] = {}

    def append(self, rows: Rows, seqs: Sequence[int] = ()) -> Iterable[str]:
        """Returns the types that they have, in order. Without `seqs` they follow the last entry."""
        ms, early_ms, types, subjects, data, causes, lines = rows.columns
        distinct_types = dict.fromkeys(types)
        for name in filterfalse(self._types.__contains__, distinct_types):
            self._types[name] = self._add("log_types", name)
        columns = {
            "ms": ms,
            "early_ms": early_ms,
            "type": list(map(self._types.__getitem__, types)),
            "subject": self._subject_ids(subjects),
            "data": self.data_ids(data, types),
            "cause": causes,
            "line": lines,
        }
        insert_columns(self._connection, "log_entries", {"seq": seqs, **columns} if seqs else columns)
        return distinct_types

    def _subject_ids(self, subjects: Sequence[str | None]) -> list[int]:
        known = self._subjects
        if not 0 < len(known) < _MOST_SUBJECTS:
            known = self._subjects = {None: NO_SUBJECT}
        if new := list(filterfalse(known.__contains__, dict.fromkeys(subjects))):
            first = last_key(self._connection, "log_subjects") + 1
            added = insert_columns(self._connection, "log_subjects", {"name": new}, "INSERT OR IGNORE")
            known.update(zip(new, count(first)) if added == len(new) else map(self._stored_subject, new))
        return list(map(known.__getitem__, subjects))

    def _stored_subject(self, name: str | None) -> Any:
        return self._connection.execute("SELECT name, id FROM log_subjects WHERE name = ?", (name,)).fetchone()

    def data_ids(self, data: Sequence[str], types: Sequence[str]) -> list[int]:
        """Stores what has not been seen lately. The types only help to find texts of one shape."""
        known = self._data
        if len(known) > _MOST_DATA:
            known.clear()
        by_type = defaultdict[str, list[str]](list)
        distinct = dict(zip(data, types, strict=True))
        for text in filterfalse(known.__contains__, distinct):
            by_type[distinct[text]].append(text)
        first = last_key(self._connection, "log_data") + 1
        for shape, texts, values in (group for some in by_type.values() for group in _by_shape(some)):
            if shape.format not in self._shapes:
                self._shapes[shape.format] = self._add("log_shapes", shape.format)
            columns = {"shape": [self._shapes[shape.format]] * len(texts), **dict(zip(VALUES, values, strict=False))}
            insert_columns(self._connection, "log_data", columns, marks=("?", *shape.marks))
            known.update(zip(texts, count(first)))
            first += len(texts)
        return list(map(known.__getitem__, data))

    def _add(self, table: str, text: str) -> int:
        return self._connection.execute(f"INSERT INTO {table} VALUES (NULL, ?)", (text,)).lastrowid or 0


def index_subjects(connection: sqlite3.Connection) -> None:
    """One sort at the end costs less than updating the index, and least in runs that fit the CPU's cache."""
    (usual,) = connection.execute("PRAGMA cache_size").fetchone()
    connection.execute("PRAGMA cache_size = -2000")
    connection.execute("PRAGMA threads = 2")
    connection.execute("CREATE INDEX IF NOT EXISTS log_entries_subject ON log_entries (subject)")
    connection.execute(f"PRAGMA cache_size = {usual}")


def _by_shape(texts: list[str]) -> Iterator[tuple[_Shape, list[str], Iterable[tuple[str, ...]]]]:
    """Each shape, the texts that have it, and the columns of their values."""
    while texts:
        shape = _shape_of(texts[0])
        matches = list(map(shape.split, texts))
        yield shape, list(compress(texts, matches)), zip(*map(re.Match.groups, filter(None, matches)), strict=True)
        texts = list(compress(texts, map(not_, matches)))


def _shape_of(text: str) -> _Shape:
    with suppress(ValueError, RecursionError):  # A store that is being migrated may have been edited.
        if isinstance(fields := msgspec.json.decode(text), dict) and all(map(str.isidentifier, fields)):
            shape = _shape(tuple(zip(fields, map(type, fields.values()), strict=True)))
            if shape.split(text):
                return shape
    return _WHOLE


@lru_cache(maxsize=1024)
def _shape(fields: tuple[tuple[str, type], ...]) -> _Shape:
    """From a list, an object or the last column on, all the rest of the text is one value."""
    formats, patterns, marks, end = [], [], [], "}"
    for number, (name, kind) in enumerate(fields, 1):
        if kind in (list, dict) or number == len(VALUES) < len(fields):
            end, kind = "", object
        formats.append(f'"{name}":' + ('"%s"' if kind is str else "%s"))
        patterns.append(f'"{name}":' + _PATTERNS.get(kind, r"([\w.+-]+)"))
        marks.append("CAST(? AS INTEGER)" if kind is int else "?")
        if not end:
            break
    return _Shape("{" + ",".join(formats) + end, re.compile(r"\{" + ",".join(patterns) + end).fullmatch, tuple(marks))
