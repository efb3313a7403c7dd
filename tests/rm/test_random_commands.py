"""What must hold whatever the built-in RM is told."""

from random import Random

import pytest
from deciding import Driver
from hypothesis import given, settings
from hypothesis import strategies as st
from rm_chaos import Chaos, fair_settings, on_demand_settings, with_gpus
from rm_invariants import INVARIANTS

from clew.core.fold.apply import apply, from_snapshot, to_snapshot
from clew.core.projections.rows import app_row, container_row, node_row, queue_row
from clew.core.rm.resource_manager import ResourceManager
from clew.core.state.cluster import Cluster
from clew.core.state.invariants import violations
from clew.events.catalogue import validate

SEEDS = st.integers(0, 2**32)


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


def play(seed, count):
    """Yields the driver after each command, with the command and its reply. Odd seeds run the FairScheduler."""
    driver = Driver()
    for command in Chaos(Random(seed), driver, **({"settings": fair_settings} if seed % 2 else {})).commands(count):
        yield driver, command, driver.send(**command)


@examples(12)
@given(SEEDS)
def test_the_invariants_hold_and_every_event_is_valid_and_legal(seed):
    for line, (driver, command, _) in enumerate(play(seed, 600)):
        if line % 10 == 0 or not command["op"].endswith(("heartbeat", "allocate")):
            assert violations(driver.cluster, INVARIANTS) == [], (line, command)
    validate(event[1:] for event in driver.events)
    assert driver.cluster.outbox["findings"] == []


@pytest.mark.slow
@examples(6)
@given(SEEDS)
def test_applying_the_events_gives_the_state_that_deciding_gave(seed):
    *_, (driver, _, _) = play(seed, 600)
    replayed = Cluster()
    for seq, event in enumerate(driver.events, 1):
        apply(replayed, seq, *event)
    assert to_snapshot(replayed) == to_snapshot(driver.cluster)


@pytest.mark.slow
@examples(3)
@given(SEEDS)
def test_a_run_can_go_on_from_a_snapshot_at_every_line(seed):
    resumed = Driver()
    for _, command, reply in (steps := list(play(seed, 350))):
        assert resumed.send(**command) == reply
        resumed.rm = ResourceManager(from_snapshot(to_snapshot(resumed.cluster)))
    unbroken = steps[-1][0]
    assert resumed.events == unbroken.events
    assert to_snapshot(resumed.cluster) == to_snapshot(unbroken.cluster)


def tables(cluster):
    return (
        [container_row(container) for container in cluster.containers.values() if container.ended is None],
        [app_row(cluster, cluster.apps[app]) for app in cluster.rm.apps],
        [node_row(cluster, node) for node in cluster.nodes.values()],
        [queue_row(cluster, queue) for queue in cluster.queues.values()],
    )


@examples(4)
@given(SEEDS)
def test_a_refused_command_changes_no_table_and_leaves_its_reason(seed):
    steps, driver = list(play(seed, 600)), Driver()
    for _, command, reply in steps:
        if "error" not in reply:
            driver.send(**command)
            continue
        driver.send("wait", at=command["at"])
        before, seen = tables(driver.cluster), len(driver.events)
        driver.send(**command)
        assert tables(driver.cluster) == before
        assert [(kind, data) for _, kind, _, data in driver.events[seen + 1 :]] == [
            ("command.refused", {"op": command["op"], **reply})
        ]
    assert any("error" in reply for _, _, reply in steps)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("conf", [with_gpus(on_demand_settings), with_gpus(fair_settings)], ids=["capacity", "fair"])
def test_with_gpus_created_queues_and_lifetimes_the_books_hold_and_a_snapshot_loses_nothing(conf, seed):
    driver, resumed = Driver(), Driver()
    for line, command in enumerate(Chaos(Random(seed), driver, settings=conf).commands(500)):
        assert driver.send(**command) == resumed.send(**command)
        if line % 10 == 0:
            assert violations(driver.cluster, INVARIANTS) == [], (line, command)
            resumed.rm = ResourceManager(from_snapshot(to_snapshot(resumed.cluster)))
    assert resumed.events == driver.events
    validate(event[1:] for event in driver.events)
