"""The tables that are truth, as migrations. A released migration never changes: a new format is a new one."""

import sqlite3

from sqlite_utils import Database, Migrations

from clew.store.connection import APPLICATION_ID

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


@migrations()
def format_1(db: Database) -> None:
    for table, columns in _FORMAT_1.items():
        db.execute(f"CREATE TABLE {table} ({columns})")
        for change in ("update", "delete"):
            db.execute(
                f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
            )
    db.table("placements").create_index(["text"])
    db.table("texts").create_index(["last_ms", "first_ms"])
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")


def database(connection: sqlite3.Connection) -> Database:
    return Database(connection, execute_plugins=False)


def migrate(connection: sqlite3.Connection) -> None:
    migrations.apply(database(connection))
