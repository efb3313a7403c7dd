"""Keeps the projections' rows, and gives them as they were at any step.

The tables hold the end of the log. A settled row is the same at every later step, so a past moment is the rows that
had settled by then, with those of that moment's state laid over them.
"""

import sqlite3
from collections.abc import Sequence

import msgspec

from clew.core.projections.tables import TABLES, Table
from clew.core.state.cluster import Cluster, Row
from clew.store.bulk import insert_many

REVIVABLE = ("containers", "attempts", "apps")
"""Their ids can come back after they have settled. Where the new row has null, it keeps what the old one said."""

_HELD_AT = "kind = :kind AND settled <= :step AND (replaced IS NULL OR replaced > :step)"


def write(connection: sqlite3.Connection, name: str, rows: Sequence[Row]) -> None:
    """Each row ends in the step at which it settled, or None if it is still in the state."""
    if name not in REVIVABLE:
        insert_many(connection, f"main.{name}", rows)
    elif insert_many(connection, f"main.{name}", rows, "INSERT OR IGNORE") < len(rows):
        for row in rows:
            _revive(connection, name, row)


def write_live(connection: sqlite3.Connection, cluster: Cluster) -> None:
    for table in TABLES.values():
        write(connection, table.name, [(*row, None) for row in table.live(cluster)])


def rewind(connection: sqlite3.Connection, step: int) -> None:
    """Leaves only the rows that had settled by the step."""
    for table in TABLES.values():
        if table.key:
            connection.execute(f"DELETE FROM {table.name} WHERE settled IS NULL")
            connection.execute(f"DELETE FROM {table.name} WHERE settled > ?", (step,))
        else:  # These are in the order of settling, so there is no need to scan them.
            kept = f"SELECT rowid FROM {table.name} WHERE settled <= ? ORDER BY rowid DESC LIMIT 1"
            connection.execute(f"DELETE FROM {table.name} WHERE rowid > coalesce(({kept}), 0)", (step,))
    for name in REVIVABLE:
        insert_many(connection, name, _replaced_later(connection, name, step))
    connection.execute("DELETE FROM earlier_rows WHERE replaced IS NULL OR replaced > ?", (step,))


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
