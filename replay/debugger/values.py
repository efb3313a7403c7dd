"""Reads a value as the debugger spells it: `ID.COLUMN`, a property's name, or a query."""

import re
from difflib import get_close_matches
from typing import Any, NamedTuple

from clew.core.projections.tables import TABLES
from clew.events.errors import ClewError
from clew.replay.names import identify
from clew.replay.sql import dependencies
from clew.replay.sql.queries import as_json_value
from clew.store.reader import Reader

QUERY = re.compile(r"\s*(?:select|with)\b(?![.\-_:])", re.I)

_COLUMNS = {column for name in ("apps", "attempts", "containers", "nodes", "queues") for column in TABLES[name].columns}


class Value(NamedTuple):
    name: str
    query: dependencies.Query


def read_value(reader: Reader, text: str) -> Value:
    """An id without a column stands for its whole row."""
    text = text.strip()
    if QUERY.match(text):
        return Value(text, dependencies.value(reader, text))
    if text.startswith("yarn.") and not _names_a_thing(reader, text):
        return _property(reader, text)
    if text.partition(".")[0] in (*TABLES, *_COLUMNS) and not _names_a_thing(reader, text):
        raise ClewError(f"{text!r} is no value; name a thing and a column, as in root.used_mb, or give a query")
    name, column = _split(reader, text)
    thing = identify(reader, name)
    if thing.kind == "host":
        raise ClewError(f"{thing.id} is a host; name one of its nodes, with its port")
    columns = TABLES[f"{thing.kind}s"].columns
    if column is None:
        return Value(thing.id, _cell(reader, f"{thing.kind}s", ", ".join(f"[{one}]" for one in columns), thing.id))
    if column not in columns:
        near = get_close_matches(column, columns, n=1)
        hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(columns[1:])}"
        raise ClewError(f"{thing.id} has no {column!r}; {hint}")
    return Value(f"{thing.id}.{column}", _cell(reader, f"{thing.kind}s", f"[{column}]", thing.id))


def plain(value: Value, rows: list[Any]) -> Any:
    """None for no row, a scalar for one cell, a dict for one row, and else a list of those."""
    rows = [list(map(as_json_value, row)) for row in rows]
    shaped = [row[0] if len(row) == 1 else dict(zip(value.query.names, row, strict=True)) for row in rows]
    return shaped if len(shaped) > 1 else next(iter(shaped), None)


def _property(reader: Reader, name: str) -> Value:
    known = [one for (one,) in reader.connection.execute("SELECT DISTINCT name FROM main.setting_changes")]
    if name not in known:
        near = get_close_matches(name[:300], known, n=1)
        raise ClewError(f"the log never shows the property {name}" + (f"; did you mean {near[0]}?" if near else ""))
    return Value(name, _cell(reader, "settings", "value", name))


def _split(reader: Reader, text: str) -> tuple[str, str | None]:
    """Dots are also in queues' paths and in hosts' names."""
    match = re.fullmatch(r"(.+?)(?:\.|\s+)(\w+)", text, re.S)
    if match is None:
        return text, None
    try:
        identify(reader, text)
    except ClewError:
        if match[2] not in _COLUMNS and not _is_known(reader, match[1]):
            raise
        return match[1], match[2]
    return text, None


def _names_a_thing(reader: Reader, text: str) -> bool:
    return _is_known(reader, text) or _is_known(reader, text.rpartition(".")[0])


def _is_known(reader: Reader, name: str) -> bool:
    try:
        return bool(identify(reader, name))
    except ClewError:
        return False


def _cell(reader: Reader, table: str, columns: str, key: str) -> dependencies.Query:
    sql = f"SELECT {columns} FROM {table} WHERE {TABLES[table].key[0]} = :key"
    return dependencies.value(reader, sql, {"key": key}, key)
