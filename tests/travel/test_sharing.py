"""States that share entities are still separate: a later one never changes an earlier one."""

import pytest

from clew.core.fold.apply import to_snapshot
from clew.replay.changes.live_rows import LiveTables
from clew.replay.debugger.shared_states import private_copy, successor
from clew.replay.moments import cluster_at
from clew.replay.when import Position

STORES = [
    ("incidents/rm-restart", "run"),
    ("incidents/preempted", "run"),
    ("incidents/preempted", "mid-life"),
    ("cases/reserved-increase-then-decrease", "run"),
    ("cases/reservation-fulfilled", "log"),
]


def check_sharing(store):
    """Returns how many events it tried."""
    with store._reading() as reader:
        shared, plain = (cluster_at(reader, Position(step=0)) for _ in range(2))
        before = to_snapshot(shared)
        for step in range(1, reader.last_step() + 1):
            later = successor(reader, shared, step)
            assert to_snapshot(shared) == before, step
            shared, before = later, to_snapshot(later)
            assert before == to_snapshot(cluster_at(reader, Position(step), plain)), step
        return shared.step


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "form"), STORES)
def test_a_successor_equals_a_plain_replay_and_leaves_its_base_alone(recorded, name, form):
    assert check_sharing(recorded(name, form)) > 20


@pytest.mark.parametrize(("name", "form"), STORES)
def test_a_private_copy_can_be_advanced_to_the_end(recorded, name, form):
    with recorded(name, form)._reading() as reader:
        base = cluster_at(reader, Position(step=reader.last_step() // 2))
        before = to_snapshot(base)
        assert to_snapshot(cluster_at(reader, Position(), private_copy(base))) == to_snapshot(
            cluster_at(reader, Position())
        )
        assert to_snapshot(base) == before


def test_a_state_whose_rows_were_watched_is_left_alone_too(recorded):
    with recorded("incidents/preempted", "run")._reading() as reader:
        base = cluster_at(reader, Position(step=reader.last_step() // 2))
        LiveTables(reader, base, [("containers", ["state"]), ("apps", ["state"])])
        before = to_snapshot(base)
        assert to_snapshot(successor(reader, base, reader.last_step())) == to_snapshot(cluster_at(reader, Position()))
        assert to_snapshot(base) == before
