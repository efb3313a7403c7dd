import sqlite3
from contextlib import closing

import pytest
from stores import RECORDINGS, busy_cluster, cli, record, tamper

import clew

LOG = RECORDINGS / "cases" / "increase-granted.log.gz"


def other_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE events (seq)")


def newer_store(path):
    record(path, busy_cluster())
    tamper(path, "PRAGMA user_version = 99")


def cut_store(path):
    record(path, busy_cluster())
    path.write_bytes(path.read_bytes()[:100_000])


@pytest.mark.parametrize("command", [["state"], ["verify"], ["rebuild"], ["sql", "SELECT 1"], ["import", LOG]])
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: path.write_text("2026-03-02 09:00:00,000 INFO not a store\n" * 9), "is not a clew store"),
        (other_database, "is an SQLite file, but not a clew store"),
        (newer_store, "has format 99"),
        (cut_store, "is damaged"),
    ],
)
def test_a_file_that_is_no_usable_store_is_left_untouched(tmp_path, make, words, command):
    path = tmp_path / "a.db"
    make(path)
    before = path.read_bytes()
    result = cli(command[0], path, *command[1:])
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert words in result.stderr
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_reading_creates_nothing(tmp_path):
    result = cli("state", tmp_path / "missing.db")
    assert result.exit_code == 1 and "does not exist" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_blank_file_is_an_empty_store(tmp_path):
    path = tmp_path / "a.db"
    path.touch()
    assert clew.open(path).containers() == []
    assert clew.open(path).verify()["ok"]
    assert path.stat().st_size == 0
    record(path, busy_cluster())
    assert len(clew.open(path).containers()) == 40


@pytest.mark.parametrize("edit", ["UPDATE fold SET version = 0", "DROP TABLE containers", "DROP VIEW events"])
def test_tables_of_another_fold_are_derived_again(tmp_path, edit):
    store = clew.open(tmp_path / "a.db")
    record(store.path, busy_cluster())
    before = store.state().as_dict()
    tamper(store.path, "DELETE FROM apps", edit)
    assert store.state().as_dict() == before
    assert store.verify()["ok"]


def test_an_unreadable_snapshot_is_named_and_rebuilt(tmp_path):
    store = clew.open(tmp_path / "a.db")
    record(store.path, busy_cluster())
    tamper(store.path, "UPDATE snapshots SET body = x'80049500'")
    with pytest.raises(clew.ClewError, match="the snapshot at step 127 is unreadable"):
        store.state()
    store.rebuild()
    assert len(store.containers()) == 40


def test_an_edited_tail_is_not_sealed_again(tmp_path):
    record(tmp_path / "a.db", busy_cluster()[:50])
    tamper(tmp_path / "a.db", "UPDATE log_entries SET line = 7 WHERE seq = 50")
    with pytest.raises(clew.ClewError, match="does not match its seal"):
        record(tmp_path / "a.db", busy_cluster()[50:])
