import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from freezegun import freeze_time
from stores import APP, RECORDINGS, busy_cluster, cli, record, tamper

import clew
from clew.core.rm import resource_manager
from clew.replay.writing.recorder import recording
from clew.store.log import encode

STEM = RECORDINGS / "cases" / "increase-token-expires"
DATA_OF_2 = "(SELECT data FROM log_entries WHERE seq = 2)"
SOURCES = {"import": f"{STEM}.log.gz", "run": f"{STEM}.jsonl.gz"}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verify")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLEW_SNAPSHOT_EVERY", "20")
        for command, source in SOURCES.items():
            assert cli(command, folder / f"{command}.db", source).exit_code == 0
        record(folder / "long.db", busy_cluster(containers=800))
    return folder


@pytest.fixture
def copy(originals, tmp_path):
    return lambda name: clew.open(shutil.copy(originals / f"{name}.db", tmp_path))


def first_problem(store, *flags):
    result = cli("verify", store.path, "--json", *flags)
    assert result.exit_code == 1
    return json.loads(result.stdout)["problems"][0]


@pytest.mark.parametrize("name", SOURCES)
def test_an_untouched_store_passes(copy, name):
    result = copy(name).verify()
    assert (result["ok"], result["decided_again"], result["notes"]) == (True, name == "run", [])


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        (["UPDATE log_entries SET data = 1 WHERE seq IN (1500, 2000)"], "event 1500 is not as it was sealed"),
        (["UPDATE log_entries SET ms = ms + 1 WHERE seq = 1024"], "event 1024 is not as it was sealed"),
        ([f"UPDATE log_data SET v1 = x'ff' WHERE id = {DATA_OF_2}"], "event 2 is not as it was sealed"),
        ([f"DELETE FROM log_data WHERE id = {DATA_OF_2}"], "event 2 is not as it was sealed"),
        (["DELETE FROM log_entries WHERE seq = 77"], "event 77 is missing"),
        (["DELETE FROM log_entries WHERE seq > 2400"], "event 2401 is missing"),
        (["DELETE FROM log_entries WHERE seq > 2048", "DELETE FROM seals WHERE last_seq > 2048"], "no longer gives"),
        (["INSERT INTO log_entries VALUES (2408, 0, 0, 1, -1, 1, NULL, NULL)"], "2408 was added"),
        (
            [
                "UPDATE log_entries SET seq = -seq WHERE seq IN (8, 9)",
                "UPDATE log_entries SET seq = 17 + seq WHERE seq < 0",
            ],
            "event 8 ",
        ),
        (["DROP VIEW log", "CREATE VIEW log AS SELECT 1"], "the view log was redefined"),
        (["INSERT INTO withdrawals VALUES (1, 5, x'00')"], "row 1 of withdrawals"),
        (["DROP TABLE seals"], "the table seals is missing"),
        (["DROP TABLE apps"], "the table apps is missing"),
        (["DROP VIEW transitions", "CREATE VIEW transitions AS SELECT 1"], "the view transitions was redefined"),
        (["UPDATE apps SET user = 'bo'"], f"apps row {APP} has user = 'bo', but the log gives 'ana'"),
        (["INSERT INTO nodes (id) VALUES ('a:1')"], "nodes has a row a:1 that the log does not give"),
        (
            ["DELETE FROM containers WHERE id LIKE '%07'"],
            "containers lacks the row container_1772442000000_0001_01_000007",
        ),
        (["UPDATE snapshots SET body = (SELECT body FROM snapshots) WHERE step = 40"], "the snapshot at step 40"),
    ],
)
def test_the_first_bad_event_or_row_is_named(copy, edits, words):
    store = copy("long")
    tamper(store.path, *edits)
    assert words in first_problem(store)


@pytest.mark.slow
def test_no_column_of_any_table_can_be_edited_unnoticed(copy):
    with closing(sqlite3.connect(copy("import").path)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        filled = [name for name in names if name[0] != "_" and connection.execute(f"SELECT 1 FROM {name}").fetchone()]
        columns = {name: [row[1] for row in connection.execute(f"PRAGMA table_info({name})")] for name in filled}
    assert {"texts", "placements", "seals", "commits", "meta", "snapshots", "steps", "fold", "resizes"} <= set(filled)
    for name in filled:
        last = f"WHERE rowid = (SELECT max(rowid) FROM {name})"
        # A projection's columns are all compared by one piece of code.
        edited = columns[name][-2:] if "settled" in columns[name] else columns[name]
        other = "iif(typeof({0}) = 'integer', {0} + 1000, 'edited')"
        for edit in [f"DELETE FROM {name}", *(f"UPDATE {name} SET {c} = {other.format(c)}" for c in edited)]:
            store = copy("import")
            try:
                tamper(store.path, f"{edit} {last}")
            except sqlite3.IntegrityError:
                continue
            assert not store.verify()["ok"], edit


def test_only_the_digest_shows_a_rewritten_or_shortened_log(tmp_path):
    facts, whole, short = busy_cluster(), clew.open(tmp_path / "whole.db"), clew.open(tmp_path / "short.db")
    record(whole.path, facts)
    record(short.path, facts[:-1])
    digest, earlier = whole.verify()["digest"], short.verify()["digest"]
    assert whole.verify(digest.upper())["ok"] and short.verify()["ok"]
    assert "cut short or rewritten" in first_problem(short, "--digest", digest, "--grown")
    record(short.path, facts[-1:])
    assert short.verify(digest)["ok"] and short.verify(earlier, grown=True)["ok"]
    assert "more has been appended" in first_problem(short, "--digest", earlier)


def test_a_fact_that_the_scheduler_would_not_decide_fails_under_a_valid_chain(copy, tmp_path):
    with copy("run")._reading() as reader:
        events = list(reader.events())
    target = next(event for event in events if event.type == "resize.requested")
    target.data["memory_mb"] += 1024
    with recording(tmp_path / "forged.db", "run") as recorder:
        recorder.append(encode([(e.ms, 0, e.type, e.subject, e.data, e.cause, None) for e in events]))
    assert first_problem(clew.open(tmp_path / "forged.db")).startswith(f"at event {target.seq} the log has")


def test_another_schedulers_run_is_not_decided_again(copy, monkeypatch):
    monkeypatch.setattr(resource_manager, "SCHEDULER_VERSION", 99)
    result = copy("run").verify()
    assert result["ok"] and not result["decided_again"] and "not decided again" in result["notes"][0]


@pytest.mark.sweep
@pytest.mark.parametrize("command", SOURCES)
def test_the_digest_depends_on_the_input_alone(copy, tmp_path, command):
    expected = copy(command)
    elsewhere = shutil.copy(SOURCES[command], tmp_path / SOURCES[command].replace(str(STEM), "renamed"))
    with freeze_time("1999-12-31 23:59:59", tz_offset=9):
        cli(command, tmp_path / "frozen.db", elsewhere)
    changed = os.environ | {"TZ": "Pacific/Chatham", "PYTHONHASHSEED": "7", "CLEW_SNAPSHOT_EVERY": "3"}
    subprocess.run([sys.executable, "-m", "clew", command, tmp_path / "far.db", elsewhere], env=changed, check=True)
    for name in ("frozen.db", "far.db"):
        assert clew.open(tmp_path / name).verify() == expected.verify()
        assert clew.open(tmp_path / name).state().as_dict() == expected.state().as_dict()
