import sqlite3
from contextlib import closing

import pytest
from stores import APP, busy_cluster, container, record, rows_of, table, tamper

import clew
from clew.core.projections.tables import TABLES
from clew.replay import worker
from clew.replay.writing import worker_projector
from clew.replay.writing.recorder import rebuild, recording
from clew.store import connection

FACTS = busy_cluster()
# The restart forgets five containers. One comes back after it has settled, and ends.
REVIVED = [
    *busy_cluster(containers=5)[:-5],
    (7, "rm.started", None, {}),
    (40, "node.registered", "h1:8041", {"memory_mb": 8192, "vcores": 8}),
    (60, "container.state", container(1), {"old": "NEW", "new": "RUNNING"}),
    (70, "container.state", container(1), {"old": "RUNNING", "new": "COMPLETED"}),
    (99, "node.resized", "h1:8041", {"memory_mb": 4096, "vcores": 8}),
]


@pytest.fixture(autouse=True)
def many_snapshots(monkeypatch):
    monkeypatch.setenv("CLEW_SNAPSHOT_EVERY", "7")


def derived(path):
    return {name: table(path, name) for name in (*TABLES, "transitions", "snapshots", "earlier_rows")}


@pytest.mark.parametrize("facts", [FACTS[::1], REVIVED])
def test_commits_and_rebuilds_change_nothing(tmp_path, facts):
    record(tmp_path / "whole.db", facts)
    with recording(tmp_path / "pieces.db", "import") as recorder:
        for fact in facts:
            recorder.append(rows_of([fact]))
            recorder.commit()
    expected = derived(tmp_path / "whole.db")
    assert derived(tmp_path / "pieces.db") == expected
    assert clew.open(tmp_path / "pieces.db").verify() == clew.open(tmp_path / "whole.db").verify()
    assert clew.open(tmp_path / "whole.db").rebuild() == len(facts)
    assert derived(tmp_path / "whole.db") == expected


@pytest.mark.slow
@pytest.mark.parametrize("facts", [FACTS[:90], REVIVED])
def test_every_moment_equals_a_store_that_ends_there(tmp_path, facts):
    record(tmp_path / "whole.db", facts)
    whole, growing = clew.open(tmp_path / "whole.db"), clew.open(tmp_path / "growing.db")
    for end in range(3, len(facts) + 1, 3):
        record(growing.path, facts[end - 3 : end])
        assert whole.state(f"@{end}").as_dict() == growing.state().as_dict()
        for name in ("events", "transitions", "queue_usage", "node_usage"):
            assert whole.sql(f"SELECT * FROM {name} ORDER BY 1, 2, 3", f"@{end}") == growing.sql(
                f"SELECT * FROM {name} ORDER BY 1, 2, 3"
            )


def test_a_thing_that_comes_back_keeps_what_was_known(tmp_path):
    record(tmp_path / "a.db", REVIVED)
    store = clew.open(tmp_path / "a.db")
    seen = [store.containers(at=f"09:{time}")[0] for time in ("00:50", "01:05", "01:39")]
    assert [(row["state"], row["memory_mb"], row["ended"]) for row in seen] == [
        ("FORGOTTEN", 1024, None),
        ("RUNNING", 1024, None),
        ("COMPLETED", 1024, "2026-03-02 09:01:10.000"),
    ]


def test_older_events_are_replayed_first(tmp_path):
    record(tmp_path / "whole.db", FACTS)
    record(tmp_path / "a.db", FACTS[60:])
    held = clew.open(tmp_path / "a.db").state()
    record(tmp_path / "a.db", FACTS[:20], after=0)
    record(tmp_path / "a.db", FACTS[20:60], after=len(FACTS) - 60 + 20)
    store, whole = clew.open(tmp_path / "a.db"), clew.open(tmp_path / "whole.db")
    for at in ("09:00:05", "09:00:15", "09:00:35", None):
        assert store.state(at).as_dict() == whole.state(at).as_dict()
        assert store.sql("SELECT count(*) FROM events", at) == whole.sql("SELECT count(*) FROM events", at)
    assert held.as_dict() == whole.state().as_dict()
    assert store.verify()["ok"]


def test_a_withdrawn_event_is_kept_but_not_replayed(tmp_path):
    record(tmp_path / "a.db", [*FACTS, (50, "app.prioritized", APP, {"priority": 3})])
    with recording(tmp_path / "a.db", "import") as recorder:
        recorder.withdraw([len(FACTS) + 1])
    store = clew.open(tmp_path / "a.db")
    assert store.apps()[0]["priority"] is None
    assert store.sql("SELECT (SELECT count(*) FROM log) - (SELECT count(*) FROM events) AS n") == [{"n": 1}]
    assert store.verify()["ok"]


def test_an_invalid_event_leaves_no_trace(tmp_path):
    bad = (1, "node.resized", "h1:8041", {"memory_mb": "much", "vcores": 1})
    with pytest.raises(clew.ClewError, match=r"node\.resized event is invalid: memory_mb"):
        record(tmp_path / "a.db", [bad])
    assert list(tmp_path.iterdir()) == []
    record(tmp_path / "a.db", FACTS)
    before = clew.open(tmp_path / "a.db").verify()
    with pytest.raises(clew.ClewError), recording(tmp_path / "a.db", "import") as recorder:
        recorder.append(rows_of(FACTS[-1:]))
        recorder.append(rows_of([bad]))
    assert clew.open(tmp_path / "a.db").verify() == before


@pytest.mark.parametrize("statement", ["UPDATE log_data SET v1 = 'x'", "DELETE FROM log_entries", "DELETE FROM seals"])
def test_the_log_is_append_only(tmp_path, statement):
    record(tmp_path / "a.db", FACTS)
    with (
        closing(sqlite3.connect(tmp_path / "a.db")) as other,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        assert other.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        other.execute(statement)


def test_imports_and_runs_do_not_mix(tmp_path):
    record(tmp_path / "a.db", FACTS)
    with pytest.raises(clew.ClewError, match="holds imported logs"), recording(tmp_path / "a.db", "run"):
        pass


def test_readers_see_the_last_commit_and_a_second_writer_is_told(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "WRITER_PATIENCE_S", 0.05)
    record(tmp_path / "a.db", FACTS[:50])
    before = clew.open(tmp_path / "a.db").state().as_dict()
    with recording(tmp_path / "a.db", "import") as recorder:
        recorder.append(rows_of(FACTS[50:]))
        assert clew.open(tmp_path / "a.db").state().as_dict() == before
        with pytest.raises(clew.ClewError, match="being written by another process"):
            clew.open(tmp_path / "a.db").rebuild()
    assert clew.open(tmp_path / "a.db").state().as_dict() != before


def test_a_rebuild_in_a_worker_gives_the_same_and_names_an_edited_event(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEW_SNAPSHOT_EVERY", "20")
    path, names = tmp_path / "s.db", ("snapshots", "containers", "queue_usage")
    record(path, busy_cluster(restart_at=12.2))
    before = [table(path, name) for name in names]
    monkeypatch.setattr(worker_projector, "WORTH_A_WORKER_EVENTS", 0)
    monkeypatch.setattr(worker_projector, "_EVENTS_AT_ONCE", 7)
    monkeypatch.setattr(worker, "processors", lambda: 2)
    rebuild(path)
    assert [table(path, name) for name in names] == before
    tamper(path, "UPDATE log_entries SET type = (SELECT id FROM log_types WHERE name = 'node.state') WHERE seq = 2")
    with pytest.raises(clew.ClewError, match="is damaged: the replay failed at or just after event 2 "):
        rebuild(path)
