"""The tables that are truth, as migrations. A released migration never changes: a new format is a new one."""

import sqlite3
from functools import partial

from sqlite_utils import Database, Migrations

from clew.store.chain import last_key, shortened
from clew.store.connection import APPLICATION_ID
from clew.store.entries import EntryWriter, index_subjects
from clew.store.log_view import LOG_VIEW, NO_SUBJECT, VALUES
from clew.store.rows import Rows

migrations = Migrations("clew")

_FORMAT_1 = {
    "meta": "name TEXT PRIMARY KEY, value TEXT NOT NULL",
    "log": """seq INTEGER PRIMARY KEY, ms INTEGER NOT NULL, early_ms INTEGER NOT NULL, type TEXT NOT NULL,
        subject TEXT, data TEXT NOT NULL, cause INTEGER, line INTEGER""",
    "seals": "last_seq INTEGER PRIMARY KEY, marks BLOB NOT NULL, link BLOB NOT NULL",
    "texts": """id INTEGER PRIMARY KEY, first_line INTEGER NOT NULL, first_ms INTEGER, last_ms INTEGER, note TEXT,
        sha256 TEXT NOT NULL, link BLOB NOT NULL, source TEXT NOT NULL, source_mark INTEGER NOT NULL,
        body BLOB NOT NULL""",
    "placements": """id INTEGER PRIMARY KEY, first_seq INTEGER NOT NULL UNIQUE, text INTEGER REFERENCES texts,
        after INTEGER NOT NULL, link BLOB NOT NULL""",
    "withdrawals": "id INTEGER PRIMARY KEY, seq INTEGER NOT NULL UNIQUE, link BLOB NOT NULL",
    "event_versions": """id INTEGER PRIMARY KEY, type TEXT NOT NULL, version INTEGER NOT NULL,
        first_seq INTEGER NOT NULL, link BLOB NOT NULL""",
    "commits": """id INTEGER PRIMARY KEY, events INTEGER NOT NULL, texts INTEGER NOT NULL, placements INTEGER NOT NULL,
        withdrawals INTEGER NOT NULL, event_versions INTEGER NOT NULL, digest TEXT NOT NULL""",
}


_FORMAT_2 = {
    "log_types": "id INTEGER PRIMARY KEY, name TEXT NOT NULL",
    "log_subjects": "id INTEGER PRIMARY KEY, name TEXT UNIQUE",
    "log_shapes": "id INTEGER PRIMARY KEY, format TEXT NOT NULL",
    "log_data": f"id INTEGER PRIMARY KEY, shape INTEGER NOT NULL REFERENCES log_shapes, {', '.join(VALUES)}",
    "log_entries": """seq INTEGER PRIMARY KEY, ms INTEGER NOT NULL, early_ms INTEGER NOT NULL,
        type INTEGER NOT NULL REFERENCES log_types, subject INTEGER NOT NULL REFERENCES log_subjects,
        data INTEGER NOT NULL REFERENCES log_data, cause INTEGER, line INTEGER""",
}
_ROWS_AT_ONCE = 4096


@migrations()
def format_1(db: Database) -> None:
    _create_append_only(db, _FORMAT_1)
    db.table("placements").create_index(["text"])
    db.table("texts").create_index(["last_ms", "first_ms"])
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")


@migrations()
def format_2(db: Database) -> None:
    """The table `log` becomes a view with the same rows, so every seal and digest holds."""
    _create_append_only(db, _FORMAT_2)
    db.execute("INSERT INTO log_subjects VALUES (?, NULL)", [NO_SUBJECT])
    _copy_entries(db.conn)
    db.execute("DROP TABLE log")
    _shorten_marks(db)
    db.execute(f"CREATE VIEW log AS {LOG_VIEW}")
    if last_key(db.conn, "log_entries"):
        index_subjects(db.conn)
    db.execute("PRAGMA user_version = 2")


def _create_append_only(db: Database, tables: dict[str, str]) -> None:
    for table, columns in tables.items():
        db.execute(f"CREATE TABLE {table} ({columns})")
        for change in ("update", "delete"):
            db.execute(
                f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
            )


def _copy_entries(connection: sqlite3.Connection) -> None:
    """An event that was edited or deleted stays so, for `verify` to name."""
    writer, usual = EntryWriter(connection), connection.text_factory
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    try:
        old = connection.execute("SELECT seq, ms, early_ms, type, subject, CAST(data AS TEXT), cause, line FROM log")
        while rows := old.fetchmany(_ROWS_AT_ONCE):
            writer.append(Rows.of(row[1:] for row in rows), [row[0] for row in rows])
    finally:
        connection.text_factory = usual


def _shorten_marks(db: Database) -> None:
    seals = db.execute("SELECT * FROM seals").fetchall()
    db.execute("DROP TABLE seals")
    _create_append_only(db, {"seals": _FORMAT_1["seals"]})
    for last_seq, marks, link in seals:
        is_whole = isinstance(marks, bytes) and marks and len(marks) % 4 == 0
        db.execute("INSERT INTO seals VALUES (?, ?, ?)", [last_seq, shortened(marks) if is_whole else b"", link])


def database(connection: sqlite3.Connection) -> Database:
    return Database(connection, execute_plugins=False)


def migrate(connection: sqlite3.Connection) -> None:
    migrations.apply(database(connection))
