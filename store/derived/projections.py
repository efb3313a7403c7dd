"""Keeps the projections' rows, and gives them as they were at any step.

The tables hold the end of the log. A settled row is the same at every later step, so a past moment is the rows that
had settled by then, with those of that moment's state laid over them.
"""

import sqlite3
from collections.abc import Callable, Collection, Sequence
from operator import itemgetter
from typing import Any

import msgspec

from clew.core.projections.tables import TABLES, Table
from clew.core.state.cluster import Cluster, Row
from clew.store.bulk import insert_many

REVIVABLE = ("containers", "attempts", "apps")
"""Their ids can come back after they have settled. Where the new row has null, it keeps what the old one said."""

_HELD_AT = "kind = :kind AND settled <= :step AND (replaced IS NULL OR replaced > :step)"


class RowWriter:
    """It remembers the live rows that it wrote, so that a writer who commits often writes only those that change."""

    def __init__(self, connection: sqlite3.Connection, step: int) -> None:
        """Leaves only the rows that had settled by the step."""
        self._connection = connection
        self._live: dict[str, dict[object, Row]] = {name: {} for name, table in TABLES.items() if table.key}
        for name in self._live:
            connection.execute(f"DELETE FROM {name} WHERE settled IS NULL")
            connection.execute(f"DELETE FROM {name} WHERE settled > ?", (step,))
        self.reopen(step)

    def reopen(self, step: int) -> None:
        """Takes back the live rows that are not remembered: samples, and rows that lie over a settled one."""
        connection = self._connection
        for name in TABLES.keys() - self._live.keys():  # These are in the order of settling, so need no scan.
            kept = f"SELECT rowid FROM {name} WHERE settled <= ? ORDER BY rowid DESC LIMIT 1"
            connection.execute(f"DELETE FROM {name} WHERE rowid > coalesce(({kept}), 0)", (step,))
        for name in REVIVABLE:
            insert_many(connection, name, restored := _replaced_later(connection, name, step), "REPLACE")
            for row in restored:
                self._live[name].pop(row[0], None)
        connection.execute("DELETE FROM earlier_rows WHERE replaced IS NULL OR replaced > ?", (step,))

    def write_settled(self, name: str, rows: Sequence[Row]) -> None:
        """Each row ends in the step at which it settled."""
        if self._live.get(name):
            self._delete(name, self._live[name].keys() & set(map(_key_of(name), rows)))
        _insert(self._connection, name, rows)

    def write_live(self, cluster: Cluster) -> None:
        for name, table in TABLES.items():
            rows = list(table.live(cluster))
            if table.key:
                before, now = self._live[name], dict(zip(map(_key_of(name), rows), rows, strict=True))
                self._delete(name, before.keys() - now.keys())
                changed = [(key, row) for key, row in now.items() if before.get(key) != row]
                self._update(table, [row for key, row in changed if key in before])
                rows = [row for key, row in changed if key not in before]
                before.update(changed)
            _insert(self._connection, name, [(*row, None) for row in rows])

    def _update(self, table: Table, rows: Sequence[Row]) -> None:
        """In place, so that the rows keep their order."""
        marks = {column: f"[{column}] = ?{number}" for number, column in enumerate(table.columns, 1)}
        is_it = " AND ".join(map(marks.pop, table.key))
        self._connection.executemany(f"UPDATE main.{table.name} SET {', '.join(marks.values())} WHERE {is_it}", rows)

    def _delete(self, name: str, keys: Collection[Any]) -> None:
        columns = TABLES[name].key
        is_it = " AND ".join(f"[{column}] = ?" for column in columns)
        self._connection.executemany(f"DELETE FROM main.{name} WHERE {is_it}", keys if columns[1:] else zip(keys))
        for key in keys:
            del self._live[name][key]


def _key_of(name: str) -> Callable[[Row], object]:
    return itemgetter(*map(TABLES[name].columns.index, TABLES[name].key))


def _insert(connection: sqlite3.Connection, name: str, rows: Sequence[Row]) -> None:
    if name not in REVIVABLE:
        insert_many(connection, f"main.{name}", rows)
    elif insert_many(connection, f"main.{name}", rows, "INSERT OR IGNORE") < len(rows):
        for row in rows:
            _revive(connection, name, row)


def overlay(connection: sqlite3.Connection, table: Table, cluster: Cluster) -> list[Row]:
    """The rows at the cluster's step that the stored table does not give for it, each ending in `settled`."""
    live = [(*row, None) for row in table.live(cluster)]
    if table.name not in REVIVABLE:
        return live
    rows = {row[0]: row for row in _replaced_later(connection, table.name, cluster.step)}
    revived = f"SELECT * FROM main.{table.name} WHERE id IN (SELECT value FROM json_each(?)) AND +settled <= ?"
    ids = msgspec.json.encode([row[0] for row in live]).decode()
    rows |= {row[0]: row for row in connection.execute(revived, (ids, cluster.step))}
    for row in live:
        rows[row[0]] = inherit(row, rows[row[0]]) if row[0] in rows else row
    return list(rows.values())


def inherit(row: Row, earlier: Row) -> Row:
    return *(old if new is None else new for new, old in zip(row[:-1], earlier, strict=False)), row[-1]


def earlier_rows(connection: sqlite3.Connection, name: str) -> dict[str, list[Row]]:
    """The settled rows of things whose ids came back later, oldest first."""
    found: dict[str, list[Row]] = {}
    for key, row in connection.execute("SELECT id, row FROM earlier_rows WHERE kind = ? ORDER BY settled", (name,)):
        found.setdefault(key, []).append(tuple(msgspec.json.decode(row)))
    return found


def _replaced_later(connection: sqlite3.Connection, name: str, step: int) -> list[Row]:
    stored = connection.execute(f"SELECT row FROM earlier_rows WHERE {_HELD_AT}", {"kind": name, "step": step})
    return [tuple(msgspec.json.decode(row)) for (row,) in stored]


def _revive(connection: sqlite3.Connection, name: str, row: Row) -> None:
    stored = connection.execute(f"SELECT * FROM main.{name} WHERE id = ?", (row[0],)).fetchone()
    if stored[-1] != row[-1]:
        earlier = (name, row[0], stored[-1], row[-1], msgspec.json.encode(stored).decode())
        connection.execute("INSERT INTO earlier_rows VALUES (?, ?, ?, ?, ?)", earlier)
        insert_many(connection, f"main.{name}", [inherit(row, stored)], "REPLACE")
