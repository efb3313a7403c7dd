import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import RECORDINGS, busy_cluster, record, rows_of

import clew
from clew.replay.writing.recorder import recording
from clew.store import derived, entries, schema
from clew.store.bulk import insert_many
from clew.store.order import Run
from clew.store.reader import Reader
from clew.store.rows import Rows
from clew.store.search import Having

WORDS = st.sampled_from(["", "007", "1e3", "%s", "%%d", 'x","b":"y', "a\\", "é\n\0", "A"])
SCALARS = st.one_of(WORDS, st.integers(-(2**70), 2**70), st.sampled_from([0, -1, 1.5, 1e300, True, None]))
KEYS = st.sampled_from([*"abcdefghij", "50%", "a.b"])
VALUES = st.one_of(SCALARS, SCALARS, st.lists(SCALARS, max_size=2), st.dictionaries(KEYS, SCALARS, max_size=2))
EVENTS = st.tuples(st.sampled_from("xy"), st.sampled_from([None, "", "7", "é"]), st.dictionaries(KEYS, VALUES))


@pytest.mark.slow
@settings(max_examples=60, deadline=None)
@given(st.lists(st.lists(EVENTS, min_size=1, max_size=6), min_size=1, max_size=3))
def test_any_event_comes_back_byte_for_byte(batches):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.execute("BEGIN")
        schema.migrate(connection)
        derived.recreate(connection, None)
        expected, reader = [], Reader(connection, None)
        for batch in batches:
            rows = [(5, 0, *event[:2], json.dumps(event[2], separators=",:"), None, 1) for event in batch]
            entries.EntryWriter(connection).append(Rows.of(rows))
            expected += rows
        derived.write_steps(connection, [Run(1, 1, len(expected))])
        assert reader.log_rows(1, len(expected)) == expected
        assert [event[2:5] for event in reader.encoded_events()] == [row[2:5] for row in expected]
        for word in ("A", "007", "%s"):
            seqs = [seq for seq, row in enumerate(expected, 1) if row[2] == "x" and json.loads(row[4]).get("b") == word]
            assert [event.seq for event in reader.find(Having("x", "b", [word]))] == seqs


def test_forgetting_ids_changes_no_event(tmp_path, monkeypatch):
    record(tmp_path / "a.db", busy_cluster())
    monkeypatch.setattr(entries, "_MOST_SUBJECTS", 4)
    monkeypatch.setattr(entries, "_MOST_DATA", 4)
    with recording(tmp_path / "b.db", "import") as recorder:
        for at in range(0, len(busy_cluster()), 5):
            recorder.append(rows_of(busy_cluster()[at : at + 5]))
    assert clew.open(tmp_path / "b.db").verify() == clew.open(tmp_path / "a.db").verify()


@pytest.mark.parametrize("condition", ["subject = 'a'", "subject IN ('a', 'b') AND type = 'app.state'"])
def test_subjects_are_indexed(tmp_path, condition):
    record(tmp_path / "a.db", busy_cluster())
    plan = clew.open(tmp_path / "a.db").sql(f"EXPLAIN QUERY PLAN SELECT * FROM events WHERE {condition}")
    assert any("log_entries_subject" in row["detail"] for row in plan)


def test_a_first_import_needs_no_wal_and_readers_see_an_empty_store(tmp_path):
    store = clew.open(tmp_path / "a.db")
    with recording(store.path, "import", at_once=True) as recorder:
        recorder.append(rows_of(busy_cluster()))
        assert sorted(path.name for path in tmp_path.iterdir()) == ["a.db", "a.db-journal"]
        assert store.containers() == []
    assert len(store.containers()) == 40
    with closing(sqlite3.connect(store.path)) as stock:
        assert stock.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_first_import_that_is_killed_leaves_an_empty_store(tmp_path):
    store, log = clew.open(tmp_path / "a.db"), RECORDINGS / "cases" / "increase-granted.log.gz"
    script = """import os, sys, clew, clew.store.entries as entries
entries.index_subjects = lambda db: (db.execute("CREATE TABLE t AS SELECT zeroblob(3e7)"), os._exit(9))
clew.open(sys.argv[1]).import_logs(sys.argv[2])"""
    assert subprocess.run([sys.executable, "-c", script, store.path, log]).returncode == 9
    assert store.path.stat().st_size > 0
    assert store.containers() == [] and store.verify()["ok"]
    store.import_logs(log)
    assert len(store.containers()) == 1 and store.verify()["ok"]
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


def test_a_column_that_is_partly_null_stores_nulls():
    rows = [(None if number % 3 == 0 else number, str(number) if number % 2 else None) for number in range(300)]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE mixed (number INTEGER, name TEXT)")
        insert_many(connection, "mixed", rows)
        assert connection.execute("SELECT * FROM mixed").fetchall() == rows
