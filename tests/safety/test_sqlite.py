"""clew runs on the SQLite of the hosts that Hadoop runs on, and other people's SQL ends on time."""

import re
import sqlite3
from pathlib import Path

import pytest
from logs import imported, recorded

import clew
from clew.store import connection
from clew.store.bulk import insert_many

ROOT = Path(__file__).parents[2]
TOO_NEW = re.compile(
    r"\b(?:iif|IIF|unixepoch|timediff|octet_length|string_agg|jsonb\w*)\(|NULLS (?:FIRST|LAST)|\bMATERIALIZED\b"
    r"|\bRETURNING\b|->>|\b(?:RIGHT|FULL)(?: OUTER)? JOIN|\bsqlite_schema\b"
    r"|FILTER \(WHERE [^()]*\)(?! OVER)"
)


def test_no_query_needs_more_than_the_oldest_sqlite_has():
    files = [
        file
        for folder in ("api", "cli", "explain", "ingest", "replay", "simulate", "store", "web")
        for pattern in ("*.py", "*.sql")
        for file in (ROOT / folder).rglob(pattern)
    ]
    assert len(files) > 100
    assert [(file.name, found) for file in files for found in TOO_NEW.findall(file.read_text("utf-8"))] == []


def test_rows_go_in_under_the_old_limit_on_parameters():
    database = sqlite3.connect(":memory:")
    database.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
    database.execute(f"CREATE TABLE wide ({', '.join(f'c{number}' for number in range(20))})")
    assert insert_many(database, "wide", [range(1, 21)] * 300) == 300


def test_an_older_one_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    connection.check_sqlite.cache_clear()
    with pytest.raises(clew.ClewError, match=r"needs SQLite 3\.26 or later.*conda create"):
        clew.open(tmp_path / "a.db").send("start")
    assert list(tmp_path.iterdir()) == []


def test_a_few_slow_instructions_are_stopped_too(tmp_path):
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200) "
    sql += "SELECT sum(length(hex(randomblob(5000000 + i)))) FROM n"
    with pytest.raises(clew.ClewError, match=r"time limit of 0\.1 s"):
        imported(tmp_path, recorded()).sql(sql, timeout_s=0.1)
