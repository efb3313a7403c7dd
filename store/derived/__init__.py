"""The schema of all that can be dropped and rebuilt: steps, snapshots, projections and views."""

import sqlite3

from clew.core.fold.apply import FOLD_VERSION
from clew.core.projections.tables import TABLES, column_type
from clew.store.bulk import insert_many
from clew.store.order import Run
from clew.store.search import SHOWN_DATA, STEP_OF_SEQ

_TIME = "strftime('%Y-%m-%d %H:%M:%f', ms / 1000.0, 'unixepoch')"
_SOURCE = """(SELECT source FROM texts WHERE id =
        (SELECT text FROM placements WHERE first_seq <= seq ORDER BY first_seq DESC LIMIT 1))"""


def _after_type(column: str) -> str:
    """SQLite tests a condition as soon as it can. This keeps a costly one for the events whose type has passed.

    The view casts `type`, or SQLite would take its value from `type = 'x'`, and need not wait for it.
    """
    return f"CASE WHEN type NOT NULL THEN {column} END"


VIEWS = {
    "events": f"""SELECT seq, {_after_type(_TIME)} AS time, CAST(type AS TEXT) AS type, subject,
    {_after_type(SHOWN_DATA)} AS data, cause,
    {_after_type(_SOURCE)} AS source, line,
    {_after_type(STEP_OF_SEQ)} AS step, ms AS epoch_ms, early_ms
FROM log WHERE seq NOT IN (SELECT seq FROM withdrawals)""",
    "transitions": """SELECT seq, time, subject,
    json_extract(data, '$.old') AS old_state, json_extract(data, '$.new') AS new_state
FROM events WHERE type IN ('app.state', 'attempt.state', 'node.state')
    OR type = 'container.state' AND EXISTS (SELECT 1 FROM containers WHERE id = subject)
UNION ALL SELECT seq, time, subject, old_state, new_state FROM inferred_transitions""",
}

BOOKKEEPING = {
    "fold": "version INTEGER NOT NULL, snapshot_every INTEGER",
    "redactions": "seq INTEGER PRIMARY KEY, data TEXT NOT NULL",
    "steps": "step INTEGER PRIMARY KEY, seq INTEGER NOT NULL UNIQUE, length INTEGER NOT NULL",
    "snapshots": "step INTEGER PRIMARY KEY, ms INTEGER NOT NULL, next_step INTEGER, usage BLOB, body BLOB NOT NULL",
    "marks": "step INTEGER PRIMARY KEY, filtered INTEGER NOT NULL, gap BLOB, mark BLOB NOT NULL",
    "lookaheads": "step INTEGER PRIMARY KEY, plain BLOB NOT NULL, with_gaps BLOB",
    # A settled row whose id came back, as after a restart. It held from `settled` until `replaced`.
    "earlier_rows": "kind TEXT, id TEXT, settled INTEGER, replaced INTEGER, row TEXT",
}
# The log does not give these, and losing them costs only time.
_CACHES = {"bookmarks": "head_crc INTEGER PRIMARY KEY, body TEXT NOT NULL"}
_INDEXED = {
    "containers": ["settled", "app"],
    "attempts": ["settled", "app"],
    "apps": ["settled"],
    "resizes": ["settled"],
    "inferred_transitions": ["subject"],
}


def is_current(connection: sqlite3.Connection) -> bool:
    """Whether the derived tables exist, and were made by this fold."""
    present = {name for (name,) in connection.execute("SELECT name FROM main.sqlite_master")}
    if not present.issuperset([*VIEWS, *BOOKKEEPING, *_CACHES, *TABLES]):
        return False
    return connection.execute("SELECT version FROM fold").fetchall() == [(FOLD_VERSION,)]


def snapshot_interval(connection: sqlite3.Connection) -> int | None:
    """The one that the store was made or rebuilt with, if one was chosen."""
    (interval,) = connection.execute("SELECT snapshot_every FROM fold").fetchone()
    return interval if isinstance(interval, int) and interval > 0 else None


def write_steps(connection: sqlite3.Connection, runs: list[Run]) -> None:
    connection.execute("DELETE FROM steps")
    insert_many(connection, "steps", runs)


def bookmark(connection: sqlite3.Connection, head_crc: int) -> str | None:
    row = connection.execute("SELECT body FROM bookmarks WHERE head_crc = ?", (head_crc,)).fetchone()
    return row[0] if row else None


def write_bookmark(connection: sqlite3.Connection, head_crc: int, body: str) -> None:
    connection.execute("REPLACE INTO bookmarks VALUES (?, ?)", (head_crc, body))


def recreate(connection: sqlite3.Connection, snapshot_every: int | None) -> None:
    """Leaves them all empty. In a projection, `settled` is the step since which a row has not changed, or null."""
    from clew.store.schema import database

    db = database(connection)
    for name in (*VIEWS, *BOOKKEEPING, *_CACHES, *TABLES):
        for (kind,) in db.execute("SELECT type FROM sqlite_master WHERE name = ?", [name]).fetchall():
            db.execute(f"DROP {kind} {name}")
    for name, columns in (BOOKKEEPING | _CACHES).items():
        db.execute(f"CREATE TABLE {name} ({columns})")
    for table in TABLES.values():
        types = {column: column_type(column) for column in table.columns} | {"settled": int}
        db.table(table.name).create(types, pk=table.key[0] if len(table.key) == 1 else table.key or None)
        for column in _INDEXED.get(table.name, ()):
            db.table(table.name).create_index([column])
    for name, sql in VIEWS.items():
        db.execute(f"CREATE VIEW {name} AS {sql}")
    db.execute("INSERT INTO fold VALUES (?, ?)", [FOLD_VERSION, snapshot_every])
