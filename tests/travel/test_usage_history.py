"""The usage history holds every usage that a queue ever had, so a search that reads it misses nothing."""

from itertools import pairwise

import pytest
from journeys import SNAPSHOT_EVERY
from stores import busy_cluster, cli, record, table, tamper

import clew
from clew.core.projections.rows import queue_row
from clew.core.projections.usage_history import BREAK
from clew.replay.moments import cluster_at
from clew.replay.sql import dependencies, row_history
from clew.replay.when import Position
from clew.store.derived.snapshots import usage_before

STORES = [
    ("incidents/rm-restart", "run"),
    ("incidents/rm-restart", "log"),
    ("incidents/preempted", "mid-life"),
    ("incidents/partition-empty", "log"),
    ("cases/reserved-increase-then-decrease", "run"),
    ("cases/reservation-fulfilled", "reversed"),
]
NEVER = "SELECT * FROM queues WHERE used_mb > 1e15"


def queues_of(cluster):
    """Each queue's id, parent and shares, and its usage."""
    cluster.derived.clear()
    made = [queue_row(cluster, queue, limits=False) for queue in list(cluster.queues.values())]
    return {row[:4] for row in made}, {(row[0], *row[4:8]) for row in made}


def check_history(store):
    """Returns how many snapshots have a history."""
    checked = 0
    with store._reading() as reader:
        steps = [step for (step,) in reader.connection.execute("SELECT step FROM snapshots ORDER BY step")]
        for start, end in pairwise(steps):
            if (stored := usage_before(reader, end)) == [BREAK]:
                continue
            checked += 1
            cluster = cluster_at(reader, Position(step=start))
            shares, at_first = queues_of(cluster)
            reached = set(at_first)
            for step in range(start + 1, end + 1):
                now, usage = queues_of(cluster_at(reader, Position(step), cluster))
                assert now == shares, cluster.seq
                reached |= usage
            assert reached == at_first | set(stored), (start, end)
    return checked


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "form"), STORES)
def test_the_history_has_the_usage_after_every_event(recorded, name, form):
    assert check_history(recorded(name, form)) > 0


@pytest.fixture
def busy(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEW_SNAPSHOT_EVERY", "5")
    record(tmp_path / "busy.db", busy_cluster(30, restart_at=12.2))
    return clew.open(tmp_path / "busy.db")


def test_it_does_not_depend_on_where_commits_fall(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEW_SNAPSHOT_EVERY", SNAPSHOT_EVERY)
    facts = busy_cluster(30)
    record(tmp_path / "whole.db", facts)
    for start in range(0, len(facts), 11):
        record(tmp_path / "parts.db", facts[start : start + 11])
    assert table(tmp_path / "parts.db", "snapshots") == table(tmp_path / "whole.db", "snapshots")


@pytest.mark.parametrize(
    ("sql", "skips"),
    [
        (NEVER, True),
        ("SELECT 1 FROM queues AS a JOIN queues AS b ON a.parent = b.id WHERE a.used_mb > 0.9 * b.max_mb", True),
        ("SELECT * FROM queue_usage WHERE queue = 'root.etl' AND used_mb > 1e15", True),
        ("SELECT 1 FROM queue_usage WHERE used_mb > cluster_mb", False),
        ("SELECT 1 FROM queues WHERE active_apps > 9", False),
        ("SELECT 1 FROM queues JOIN apps ON queue = queues.id WHERE used_mb > 1e15", False),
    ],
)
def test_only_a_query_on_usage_and_shares_skips_the_replay(busy, sql, skips):
    with busy._reading() as reader:
        segments = list(row_history.segments(reader, dependencies.condition(reader, sql), 2, reader.last_step() - 1))
        assert (segments[0].start, segments[-1].end) == (2, reader.last_step() - 1)
    assert all(one.end == other.start for one, other in pairwise(segments))
    assert sum(bool(one.snapshots) for one in segments) == (2 if skips else 0)  # Before the restart, and after it.


def test_a_damaged_history_is_named(busy):
    tamper(busy.path, "UPDATE snapshots SET usage = x'00' WHERE step = 25")
    assert "the snapshot at step 25 is unreadable" in cli("bisect", busy.path, NEVER).stderr
    assert "the snapshot at step 25 is not" in busy.verify()["problems"][0]


@pytest.mark.parametrize("queue", ["root", "root.etl", "root.none"])
def test_reading_only_the_named_queue_finds_the_same_event(busy, monkeypatch, queue):
    (peak,) = busy.sql("SELECT max(used_mb) AS mb FROM queue_usage WHERE queue = :queue", parameters={"queue": queue})
    sql = f"SELECT * FROM queues WHERE id = '{queue}' AND used_mb >= {peak['mb'] or 0}"
    from_all = busy.bisect(sql)
    monkeypatch.setattr(dependencies, "_HISTORY_WORTH_NARROWING_STEPS", 0)
    assert busy.bisect(sql) == from_all
    assert (from_all is None) == (queue == "root.none")
