"""No valid event crashes the fold. A failure names its seed, which repeats it."""

import random

import pytest
from random_events import START_MS, random_event

from clew.core.fold.apply import apply, from_snapshot, to_snapshot
from clew.core.projections.tables import TABLES
from clew.core.rm.resource_manager import ResourceManager
from clew.core.state.cluster import Cluster
from clew.events.catalogue import CATALOGUE, validate

FACTS = [name for name, definition in CATALOGUE.items() if not definition.is_command]
COMMANDS = [name for name in CATALOGUE if name not in (*FACTS, "start") and not name.startswith("timer.")]
PAUSES_MS = [0, 0, 1, 1000, 1000, 700_000]
SETTINGS = {
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": "100",
    "yarn.resourcemanager.recovery.enabled": "true",
    "yarn.resourcemanager.scheduler.monitor.enable": "true",
    "yarn.node-labels.enabled": "true",
}
# Chance alone seldom gets an application as far as running.
OPENING = [
    ("start", {"conf": SETTINGS}),
    ("node.register", {"node": "h1:8041", "memory_mb": 8192, "vcores": 8}),
    ("app.submit", {"app": "one", "user": "ana"}),
    ("node.heartbeat", {"node": "h1:8041"}),
    ("am.launch", {"app": "one"}),
    ("am.register", {"app": "one"}),
    ("am.allocate", {"app": "one", "ask": [{"count": 3}]}),
    ("node.heartbeat", {"node": "h1:8041"}),
    ("am.allocate", {"app": "one"}),
    ("node.heartbeat", {"node": "h1:8041", "started": ["one/1", "one/2"]}),
]


def tables(cluster):
    return {name: list(table.live(cluster)) for name, table in TABLES.items()}


def fold_facts(seed):
    rng, cluster, ms = random.Random(seed), Cluster(), START_MS
    # A few types at a time meet each other far more often than all of them would.
    names = rng.sample(FACTS, rng.choice([10, 30, len(FACTS)])) + [name for name in FACTS if name.endswith(".state")]
    events = [random_event(rng, rng.choice(names)) for _ in range(200)]
    validate(events)
    for seq, event in enumerate(events, 1):
        ms += rng.choice(PAUSES_MS)
        apply(cluster, seq, ms, *event)
    return cluster


def run_commands(seed):
    rng, cluster, ms = random.Random(seed), Cluster(), START_MS
    rm = ResourceManager(cluster)
    events = [event for name, data in OPENING for event in rm.execute(ms, name, data)[1]]
    names = rng.sample(COMMANDS, rng.choice([1, 4, len(COMMANDS)]))
    for _ in range(60):
        ms += rng.choice(PAUSES_MS[:-1]) if rng.random() < 0.97 else PAUSES_MS[-1]
        while timer := rm.due(ms):
            events += rm.execute(timer[0], timer[1], timer[3])[1]
        name, _, data = random_event(rng, rng.choice([*names, "node.heartbeat", "am.allocate"]))
        events += rm.execute(ms, name, data)[1]
    validate(event[1:] for event in events)
    return cluster


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(150))
def test_any_facts_in_any_order(seed):
    cluster = fold_facts(seed)
    assert tables(from_snapshot(to_snapshot(cluster))) == tables(cluster)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(50))
def test_any_commands_and_all_that_they_lead_to(seed):
    """In a run only the RM writes facts, so its effects may rely on the order in which it decides them."""
    cluster = run_commands(seed)
    assert tables(from_snapshot(to_snapshot(cluster))) == tables(cluster)
