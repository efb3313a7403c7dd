"""The rows that are kept up to date from change sets equal those made from scratch, after every event."""

from collections import Counter

import pytest
from comparison import Recording
from stores import RECORDINGS

import clew
from clew.core.fold.apply import to_snapshot
from clew.core.projections.tables import TABLES
from clew.replay.changes.live_rows import LiveTables
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.store.derived.projections import REVIVABLE, overlay

# The choice of columns decides which short cuts are taken.
NARROW = [
    ("queues", "id used_mb used_vcores reserved_mb pending_mb parent"),
    ("queues", "id guaranteed_mb max_mb used_mb settled"),
    ("queues", "id am_mb active_apps pending_apps"),
    ("queue_users", "queue user used_mb pending_mb active_apps pending_apps"),
    ("queues", "id am_limit_mb"),
    ("queues", "id fair_share_mb"),
    ("queue_users", "queue user limit_mb grantable_mb"),
    ("nodes", "id state memory_mb report"),
    ("nodes", "id partition"),
    ("queue_usage", "queue used_mb cluster_mb"),
    ("node_usage", "node used_mb"),
]
STORES = [
    ("incidents/rm-restart", "run"),
    ("incidents/rm-restart", "log"),
    ("incidents/preempted", "mid-life"),
    ("incidents/partition-empty", "log"),
    ("cases/attributes-outlive-node", "run"),
    ("cases/reserved-increase-then-decrease", "run"),
    ("cases/increase-token-expires", "log"),
    ("revived", "log"),
    ("fair/max-apps-user", "run"),
]


def check_store(store):
    wanted = [(name, table.columns) for name, table in TABLES.items()] + [(name, one.split()) for name, one in NARROW]
    with store._reading() as reader:
        followed, plain = (cluster_at(reader, Position(step=0)) for _ in range(2))
        tables = LiveTables(reader, followed, wanted)
        for _ in tables.follow(reader.last_step(), every_event=True):
            cluster_at(reader, Position(followed.step), plain)
            live = {name: live_rows(reader, table, plain) for name, table in TABLES.items()}
            for table in tables.tables:
                kept = Counter(row for rows in table.groups.values() for row in rows)
                assert kept == Counter(map(table.projected, live[table.name])), (table.columns, plain.seq)
        assert to_snapshot(followed) == to_snapshot(plain)
        assert plain.step == reader.last_step() > 0


def live_rows(reader, table, cluster):
    rows = overlay(reader.connection, table, cluster)
    return [row for row in rows if row[-1] is None] if table.name in REVIVABLE else rows


@pytest.mark.parametrize(("name", "form"), STORES)
@pytest.mark.slow
def test_live_rows_equal_the_tables_after_every_event(recorded, name, form):
    check_store(recorded(name, form))


def test_so_do_those_of_a_fair_scheduler_log_with_its_allocation_file(tmp_path):
    recording, store = Recording(RECORDINGS / "fair" / "max-apps-user"), clew.open(tmp_path / "rm.db")
    (tmp_path / "fair.xml").write_text(recording.commands[0]["fair_allocations"])
    store.import_logs(f"{recording.stem}.log.gz", conf=[tmp_path / "fair.xml"])
    check_store(store)
