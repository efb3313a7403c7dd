"""Stores as each released format wrote them. The fixtures never change, and every release must open them whole."""

import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from stores import RECORDINGS, tamper

import clew
from clew.replay import opening
from clew.store.connection import connect

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text("utf-8"))


def unpacked(name, folder):
    (folder / "a.db").write_bytes(gzip.decompress((FIXTURES / f"{name}.db.gz").read_bytes()))
    return clew.open(folder / "a.db")


@pytest.mark.parametrize("derive_again", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_it_opens_whole(tmp_path, name, derive_again):
    store, expected = unpacked(name, tmp_path), EXPECTED[name]
    if derive_again:
        tamper(store.path, "UPDATE fold SET version = 0")
    for sql, rows in expected["answers"].items():
        assert [list(row.values()) for row in store.sql(sql)] == rows
    assert store.verify(expected["digest"])["problems"] == []


@pytest.mark.parametrize("name", ["format-1-import", "format-2-import"])
def test_an_import_goes_on_in_it(tmp_path, name):
    store = unpacked(name, tmp_path)
    store.import_logs(RECORDINGS / "cases" / "increase-token-expires.log.gz")
    assert store.verify(EXPECTED[name]["digest"])["problems"] == []


def test_a_run_goes_on_in_it(tmp_path):
    store = unpacked("format-1-run", tmp_path)
    with pytest.warns(UserWarning, match="another version of clew's scheduler"):
        store.send("app.kill", app="a", user="ops")
    assert [row["state"] for row in store.apps()] == ["KILLED"]
    assert store.verify(EXPECTED["format-1-run"]["digest"], grown=True)["problems"] == []


def log_of(path):
    with closing(sqlite3.connect(path)) as stock:
        return stock.execute("PRAGMA user_version").fetchone()[0], stock.execute("SELECT * FROM log").fetchall()


@pytest.mark.parametrize("name", ["format-1-import", "format-1-run"])
def test_a_migration_keeps_every_row_and_no_free_page(tmp_path, name):
    store = unpacked(name, tmp_path)
    _, rows = log_of(store.path)
    store.state()
    assert log_of(store.path) == (2, rows)
    with closing(sqlite3.connect(store.path)) as stock:
        assert stock.execute("PRAGMA freelist_count").fetchone() == (0,)


def test_a_migration_that_is_killed_leaves_the_old_store(tmp_path):
    store = unpacked("format-1-import", tmp_path)
    before = log_of(store.path)
    script = """import os, sys, clew, clew.store.schema as schema
schema.index_subjects = lambda connection: (connection.execute("PRAGMA cache_size = 0"), os._exit(9))
clew.open(sys.argv[1]).state()"""
    assert subprocess.run([sys.executable, "-c", script, store.path]).returncode == 9
    assert log_of(store.path) == before
    assert store.verify(EXPECTED["format-1-import"]["digest"])["problems"] == []


@pytest.mark.parametrize("hindrance", ["max_page_count = 1", "query_only = ON"], ids=["full", "read-only"])
def test_a_store_that_cannot_be_migrated_is_read_through_a_copy(tmp_path, monkeypatch, hindrance):
    def hindered(path):
        connection = connect(path)
        connection.execute(f"PRAGMA {hindrance}")
        return connection

    store = unpacked("format-1-import", tmp_path)
    before = log_of(store.path)
    monkeypatch.setattr(opening, "connect", hindered)
    assert len(store.containers()) == 2
    assert store.verify(EXPECTED["format-1-import"]["digest"])["problems"] == []
    assert log_of(store.path) == before


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        ("DELETE FROM log WHERE seq = 30", "event 30 is missing"),
        ("UPDATE log SET data = CAST(x'ff' AS TEXT) WHERE seq = 30", "event 30 is not as it was sealed"),
        ("UPDATE log SET data = data || ' ' WHERE seq = 30", "event 30 is not as it was sealed"),
    ],
)
def test_a_migration_blesses_no_edit(tmp_path, edit, problem):
    store = unpacked("format-1-import", tmp_path)
    tamper(store.path, edit)
    assert store.verify()["problems"] == [problem]
