"""Reads a value as the debugger spells it: `ID.COLUMN`, a property's name, or a query."""

import re
from difflib import get_close_matches
from typing import Any, NamedTuple

from clew.core.projections.tables import TABLES, column_type
from clew.events.errors import ClewError
from clew.replay.names import identify
from clew.replay.sql import dependencies
from clew.replay.sql.queries import as_json_value
from clew.store.reader import Reader

QUERY = re.compile(r"\s*(?:select|with)\b(?![.\-_:])", re.I)

_COMPARISON = re.compile(r"([^<>=!]*[^<>=!\s-])\s*(<=|>=|!=|==|=|<|>)\s*([^<>=!\s].*)")
_AMOUNT = re.compile(r"(-?[0-9]{1,18}(?:\.[0-9]+)?) ?(?:([mgtp])(?:i?b)?)?", re.I)
_COLUMNS = {column for name in ("apps", "attempts", "containers", "nodes", "queues") for column in TABLES[name].columns}


class Value(NamedTuple):
    name: str
    query: dependencies.Query


def read_value(reader: Reader, text: str) -> Value:
    """An id without a column stands for its whole row."""
    text = text.strip()
    if QUERY.match(text):
        return Value(text, dependencies.value(reader, text))
    if (text.startswith("yarn.") or _properties_ending(reader, text)) and not _names_a_column(reader, text):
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


def read_comparison(reader: Reader, text: str) -> Value | None:
    """A condition such as `root.etl.used_mb > 100GB`, as a query that has a row while it holds. None for other text."""
    match = _COMPARISON.fullmatch(text.strip())
    if match is None:
        return None
    value, operator, other = read_value(reader, match[1]), match[2], match[3].strip("'\"")
    if len(value.query.names) > 1:
        raise ClewError(f"{value.name} needs a column to compare, as in root.used_mb > 100GB")
    column, is_property = value.query.names[0], "settings" in value.query.columns
    (table,) = value.query.columns
    wanted: object = other.upper() if column in ("state", "final_status") else other
    if amount := _AMOUNT.fullmatch(other):
        if amount[2] and not (column.endswith("_mb") or value.name.endswith("-mb")):
            raise ClewError(f"{value.name} is no amount of memory, so it cannot be compared with {other}")
        wanted = float(amount[1]) * 1024 ** "mgtp".index((amount[2] or "m").lower())
    elif column_type(column) is int:
        raise ClewError(f"{value.name} is a number, and {other!r} is not; give one such as 3, 512MB or 100GB")
    cell = "CAST(value AS REAL)" if is_property and amount else f"[{column}]"
    key = str(value.query.only_id).replace("'", "''")
    sql = f"SELECT 1 FROM {table} WHERE {TABLES[table].key[0]} = '{key}' AND {cell} {operator} :wanted"
    return Value(f"{value.name} {operator} {other}", dependencies.condition(reader, sql, {"wanted": wanted}))


def _properties_ending(reader: Reader, name: str) -> list[str]:
    """A name may leave out its beginning. Of those that fit, the cluster's own comes before any queue's."""
    known = [one for (one,) in reader.connection.execute("SELECT DISTINCT name FROM main.setting_changes")]
    fitting = [one for one in known if f".{one}".endswith(f".{name}")]
    return [one for one in fitting if ".root." not in one or name.startswith("root.")] or fitting


def _property(reader: Reader, name: str) -> Value:
    fitting = _properties_ending(reader, name)
    if len(fitting) > 1:
        raise ClewError(f"{name} fits several properties: {', '.join(sorted(fitting)[:8])}")
    if not fitting:
        known = [one for (one,) in reader.connection.execute("SELECT DISTINCT name FROM main.setting_changes")]
        near = get_close_matches(name[:300], known, n=1)
        raise ClewError(f"the log never shows the property {name}" + (f"; did you mean {near[0]}?" if near else ""))
    return Value(fitting[0], _cell(reader, "settings", "value", fitting[0]))


def _names_a_column(reader: Reader, text: str) -> bool:
    """A user's queue or job may be named like a property, or its beginning."""
    name, _, column = text.rpartition(".")
    is_a_setting = name.startswith("root") and column in ("state", "priority")  # No queue has such a column.
    return _is_known(reader, text) or (column in _COLUMNS and not is_a_setting and _is_known(reader, name))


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
