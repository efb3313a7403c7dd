"""The ways in which a container or a reservation ends."""

from functools import cache
from typing import NamedTuple

from clew.core.lifecycles import CONTAINER
from clew.core.rm.dispatcher import Dispatcher
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container
from clew.core.state.ledger import HOLDING
from clew.events import facts
from clew.events.states import Cause, ContainerTrigger

ABORTED, DISKS_FAILED, PREEMPTED, KILLED_BY_RM = -100, -101, -102, -106
_NO_FIELDS: facts.ContainerFields = {}
_next_state = cache(CONTAINER.next_state)


class Ending(NamedTuple):
    trigger: ContainerTrigger
    exit_status: int
    cause: Cause | None
    diagnostics: str


RELEASE = Ending("RELEASED", ABORTED, "released", "Container released by application")
EXPIRY = Ending("EXPIRE", ABORTED, "token-expired", "Container expired since it was unused")
PREEMPTION = Ending("KILL", PREEMPTED, "preempted", "Container preempted by scheduler")
KILL = Ending("KILL", KILLED_BY_RM, "killed", "")
APP_END = Ending("KILL", ABORTED, "app-finished", "Container of a completed application")
NODE_LOSS = Ending("KILL", ABORTED, "node-lost", "Container released on a *lost* node")


def transition(
    state: str | None, trigger: ContainerTrigger, fields: facts.ContainerFields = _NO_FIELDS
) -> facts.ContainerState:
    """The lifecycle gives the next state."""
    old = state or "NEW"
    return {"old": old, **fields, "new": _next_state(old, trigger), "trigger": trigger}  # type: ignore[typeddict-item]


plain_transition = cache(transition)
"""Shared between events, so not for a caller who adds fields."""


def live(cluster: Cluster, container_id: str) -> Container | None:
    container = cluster.containers.get(container_id)
    return container if container and container.state in HOLDING else None


def end(dispatcher: Dispatcher, container: Container, ending: Ending) -> None:
    """A node that has been seen to run the container keeps its memory until it reports the end."""
    cluster, node_id = dispatcher.cluster, container.node or ""
    nm = cluster.rm.node_managers[node_id]
    if (container.state, ending.trigger) in CONTAINER.choices:
        data = transition(container.state, ending.trigger)
        data["exit_status"] = ending.exit_status
    else:  # Hadoop frees a container that its AM has not collected, tells nobody, and leaves it ALLOCATED for ever.
        data = transition(container.state, "KILL")
    if ending.cause:
        data["cause"] = ending.cause
    if ending.diagnostics:
        data["diagnostics"] = ending.diagnostics
    if container.stands_in_for:
        data["stands_in_for"] = container.stands_in_for
    if (container.id in nm.running and container.id not in nm.newly_launched) or container.id in nm.missed_completions:
        data["node_holds"] = True
    dispatcher.emit(facts.CONTAINER_STATE, container.id, data)
    reservation = cluster.nodes[node_id].reservation
    if reservation and cluster.containers[reservation].stands_in_for == container.id:
        unreserve(dispatcher, reservation)


def unreserve(dispatcher: Dispatcher, reservation: str) -> None:
    data = transition("RESERVED", "UNRESERVE")
    if stands_in_for := dispatcher.cluster.containers[reservation].stands_in_for:
        data["stands_in_for"] = stands_in_for
    dispatcher.emit(facts.CONTAINER_STATE, reservation, data)


def acquire(dispatcher: Dispatcher, container_id: str) -> None:
    dispatcher.emit(facts.CONTAINER_STATE, container_id, plain_transition("ALLOCATED", "ACQUIRED"))
