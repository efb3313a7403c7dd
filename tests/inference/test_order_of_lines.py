"""The lines of one incident come from several threads, a few milliseconds apart and in either order."""

from itertools import permutations

import pytest
from folding import Fold
from stores import APP, container

ATTEMPT, NODE, MS = "appattempt_1772442000000_0001_000001", "h1:8041", 1_772_442_000_000
ASSIGNED = {"node": NODE, "memory_mb": 1024, "vcores": 1, "used_mb": 1024, "used_vcores": 1, "node_mb": 8192}


def moved(kind, subject, old, new):
    return f"{kind}.state", subject, {"old": old, "new": new}


def after(*threads):
    """Each thread's events stay together, 2 ms apart, a minute after a container began to run."""
    start = [
        moved("container", container(2), "NEW", "ALLOCATED"),
        ("container.assigned", container(2), ASSIGNED | {"node_vcores": 8}),
        moved("container", container(2), "ALLOCATED", "ACQUIRED"),
        moved("container", container(2), "ACQUIRED", "RUNNING"),
    ]
    incident = [event for thread in threads for event in thread]
    events = [(MS, *event) for event in start] + [(MS + 60_000 + 2 * n, *event) for n, event in enumerate(incident)]
    return Fold(events).to()


NODE_LOSS = [
    [("liveness.expired", NODE, {})],
    [moved("node", NODE, "RUNNING", "LOST")],
    [moved("container", container(2), "RUNNING", "KILLED"), ("node.removed", NODE, {})],
]
AM_EXPIRY = [
    [("liveness.expired", ATTEMPT, {})],
    [moved("attempt", ATTEMPT, "FINAL_SAVING", "FAILED")],
    [("attempt.done", ATTEMPT, {}), moved("container", container(2), "RUNNING", "KILLED")],
]


@pytest.mark.parametrize("threads", list(permutations(NODE_LOSS)))
def test_a_lost_node_is_the_cause_of_its_containers_end(threads):
    folded = after(*threads)
    row = folded.by_id("containers")[container(2)]
    assert (row["cause"], row["exit_status"]) == ("node-lost", -100)
    assert folded.cluster.inference.leaving == {}


@pytest.mark.parametrize("threads", list(permutations(AM_EXPIRY)))
def test_an_expired_am_is_the_cause_of_its_attempts_end(threads):
    folded = after(*threads)
    assert folded.by_id("attempts")[ATTEMPT]["cause"] == "am-expired"
    assert folded.by_id("containers")[container(2)]["cause"] == "app-finished"
    assert folded.by_id("containers")[container(2)]["app"] == APP
