"""A container's life, which a log spreads over several lines: its state in one, its size and node in others."""

from typing import cast

from clew.core.fold import containers as shared
from clew.core.fold.effects import inferred
from clew.core.fold.transitions import check_move, record_inferred
from clew.core.inference import (
    container_updates,
    earlier_containers,
    grants,
    reservations,
    temporary_containers,
    totals,
)
from clew.core.inference.endings import ending
from clew.core.inference.hindsight import proofs, sightings
from clew.core.inference.queues import queue_names
from clew.core.lifecycles import CONTAINER
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container, Node
from clew.core.state.ledger import HOLDING, count_node, unbook
from clew.core.state.sizes import size_fields, size_with, stated_size
from clew.events import facts, fields, log_facts
from clew.events.fields import NoFields

_STEPS = {old: new for old, new, _ in CONTAINER.edges if old != new and {old, new} <= HOLDING}
"""The legal moves that change nothing but the state."""


@inferred.instead(facts.CONTAINER_STATE)
def change_state(cluster: Cluster, subject: str, data: facts.ContainerState) -> None:
    """The four moves of an ordinary life are nearly all of a log, and skip what only the others need."""
    old, new = data["old"], data["new"]
    container = cluster.containers.get(subject)
    if container is None:
        if old == "NEW" and new == "ALLOCATED" and len(data) == 2:
            grants.begin(cluster, cluster.container(subject))
            return
    elif container.state == old and not container.unbooked and container.stands_in_for is None and len(data) == 2:
        if _STEPS.get(old) == new:
            container.state, container.since, container.state_seq = new, cluster.ms, cluster.seq
            return
        if old == "RUNNING" and new == "COMPLETED" and cluster.apps[container.app].queue is not None:
            shared.complete(cluster, container)
            if container.is_untracked:
                earlier_containers.invalidate_nodes(cluster)
            return
    grants.stop_waiting(cluster)
    if old == "NEW":
        _begin(cluster, container or cluster.container(subject), data)
    else:
        _continue(cluster, container or earlier_containers.adopt(cluster, subject), data)


def _begin(cluster: Cluster, container: Container, data: facts.ContainerState) -> None:
    new = data["new"]
    if container.app in cluster.inference.reservations:
        reservations.close(cluster, container)
    if container.state in ("RESERVED", "UNRESERVED"):  # A fulfilled reservation starts again under the same id.
        unbook(cluster, container)
        container.state = container.ended = None
        container.set_size(None)
        if new == "ALLOCATED" and len(data) == 2:
            grants.begin(cluster, container)
            return
    if container.state is not None:
        proofs.container_state(cluster, container, data)
    check_move(cluster, CONTAINER, container, data)
    if container.state not in HOLDING:
        shared.free(cluster, container.id, {})
        container.unbooked = new == "ACQUIRED"  # Only opportunistic ones start so, and no total counts them.
    reported = cluster.inference.reported
    if reported is not None and reported[0] == container.id:
        data = data | size_fields(reported[1])
    shared.move(cluster, container, new, data)
    if new == "RESERVED":
        reservations.begin(cluster, container)


def _continue(cluster: Cluster, container: Container, data: facts.ContainerState) -> None:
    old, new = data["old"], data["new"]
    if container.stands_in_for is not None and new in HOLDING:
        temporary_containers.mark_real(cluster, container)
    if container.state in ("RESERVED", "UNRESERVED"):
        reservations.close(cluster, container)
        if old == "RESERVED" and container.state == "UNRESERVED":
            container.state = None
    if container.stands_in_for is None:
        proofs.container_state(cluster, container, data)
        check_move(cluster, CONTAINER, container, data)
    if container.unbooked and container.state is None:
        sightings.first_state(cluster, container, old)
        earlier_containers.note_missing_grant(cluster, container)
    if new in CONTAINER.final:
        _end(cluster, container, {**ending(cluster, container, old, new), **data})
    else:
        shared.move(cluster, container, new, data)


def _end(cluster: Cluster, container: Container, data: facts.ContainerState) -> None:
    if container.unbooked:
        container.node = data.get("node", container.node)
        earlier_containers.note_ending(cluster, container, data.get("node_holds", False))
        data = data | {"node_holds": False}
    elif container.is_untracked:
        earlier_containers.invalidate_nodes(cluster)
        data = data | {"node_holds": False}
    if not container.unbooked and cluster.inference.untracked_queues and cluster.apps[container.app].queue is None:
        earlier_containers.invalidate_queues(cluster, keep_root=True)
    shared.move(cluster, container, data["new"], data)


@inferred.on(log_facts.CONTAINER_ASSIGNED)
def assign(cluster: Cluster, subject: str, data: log_facts.ContainerAssigned) -> None:
    container = cluster.containers.get(subject) or earlier_containers.adopt(cluster, subject)
    node = cluster.nodes.get(data["node"]) or cluster.node(data["node"])
    memory_mb, vcores = data["memory_mb"], data["vcores"]
    grants.complete(cluster, container, memory_mb, vcores, data.get("resources"), node.id)
    if not (memory_mb and vcores) or container.stands_in_for is not None or container.app in cluster.inference.resizing:
        temporary_containers.recognise(cluster, container)
    if container.unbooked and container.state is None and memory_mb:  # Lines are missing, as in the output of grep.
        node.books_known = False
    if node.state == "FORGOTTEN":  # The start was that of a second process, and the first one works on.
        record_inferred(cluster, node, "RUNNING")
        node.state, node.books_known = None, False
    if node.memory_mb is None or node.state is None:
        _adopt_node(cluster, node, data)
    totals.observe_node(cluster, node, data)


def _adopt_node(cluster: Cluster, node: Node, data: log_facts.ContainerAssigned) -> None:
    count_node(cluster, node, -1)
    node.set_size(size_with(data["node_mb"], data["node_vcores"], data.get("node_resources")))
    node.scheduled = True
    count_node(cluster, node, 1)
    sightings.node_in_use(cluster, node, bool(data["memory_mb"]))
    if node.state is None and data["memory_mb"]:
        node.state = "RUNNING"


@inferred.on(log_facts.CONTAINER_UNASSIGNED)
def unassign(cluster: Cluster, subject: str, data: log_facts.ContainerAssigned) -> None:
    container, node = earlier_containers.adopt(cluster, subject), cluster.node(data["node"])
    shared.free(cluster, subject, {})
    size = stated_size(data)
    shared.describe(cluster, subject, size_fields(size, node=node.id))
    if container.state is None or container.state in HOLDING:
        _end_without_state(cluster, container)
    if container.unbooked:
        earlier_containers.credit(cluster, container, stated_size(data))
        node.books_known = False
    if node.memory_mb is None:
        _adopt_node(cluster, node, data | {"memory_mb": 0})
    totals.observe_node(cluster, node, data)


@inferred.on(log_facts.CONTAINER_ADJUSTED)
def adjust(cluster: Cluster, subject: str, data: log_facts.ContainerAssigned) -> None:
    container_updates.adjust(cluster, earlier_containers.adopt(cluster, subject), stated_size(data))
    totals.observe_node(cluster, cluster.node(data["node"]), data)


@inferred.on(log_facts.CONTAINER_DESCRIBED)
def describe(cluster: Cluster, subject: str, data: log_facts.ContainerDescribed) -> None:
    container = earlier_containers.adopt(cluster, subject)
    if container.node is None or container.memory_mb is None:
        grants.note_node(cluster, container, data["node"])
        shared.describe(cluster, subject, cast("facts.ContainerFields", data))


@inferred.on(log_facts.CONTAINER_CHARGED)
def charge(cluster: Cluster, subject: str, data: log_facts.ContainerCharged) -> None:
    """An audit line repeats what other lines say, and may come late from a file of its own, so it only fills gaps."""
    container = cluster.containers.get(subject) or earlier_containers.adopt(cluster, subject)
    if container.memory_mb is None and "memory_mb" in data and "vcores" in data:
        grants.complete(cluster, container, data["memory_mb"], data["vcores"], data.get("resources"), None)
        temporary_containers.recognise(cluster, container)
    if "partition" in data and data["partition"] != container.partition:
        cluster.inference.has_partitions |= cluster.started is None
        shared.describe(cluster, subject, {"partition": data["partition"]})
    _learn_owner(cluster, container, data)


@inferred.on(log_facts.CONTAINER_DISCHARGED)
def discharge(cluster: Cluster, subject: str, data: log_facts.ContainerCharged) -> None:
    container = cluster.containers.get(subject) or earlier_containers.adopt(cluster, subject)
    is_sized = "memory_mb" in data and "vcores" in data
    size = size_with(data["memory_mb"], data["vcores"], data.get("resources")) if is_sized else None
    _learn_owner(cluster, container, data)
    if container.stands_in_for is not None or size == (0, 0):
        temporary_containers.discharge(cluster, container, size)
        return
    if container.ended is None:
        _end_without_state(cluster, container)
    if size is None:
        return
    if (
        container.memory_mb != size[0]
        or container.vcores != size[1]
        or container.custom != size[2:]
        or container.possible_increase
    ):
        container_updates.correct(cluster, container, size)
    if container.unbooked:
        earlier_containers.credit(cluster, container, size)


def _learn_owner(cluster: Cluster, container: Container, data: log_facts.ContainerCharged) -> None:
    app = cluster.apps[container.app]
    if app.queue is None or app.user is None:
        queue_names.place(cluster, app, None if app.queue else data.get("queue"), data.get("user"))


def _end_without_state(cluster: Cluster, container: Container) -> None:
    """It has ended, but the line that says in which state is missing."""
    if container.ended is not None:
        return
    grants.stop_waiting(cluster)
    if container.unbooked:
        earlier_containers.note_ending(cluster, container)
    elif container.is_untracked:
        earlier_containers.invalidate_nodes(cluster)
    reservations.close(cluster, container)
    unbook(cluster, container)
    container.state, container.ended, container.node_holds = None, cluster.ms, False
    cluster.ended.append((cluster.ms, "containers", container.id))


@inferred.before(facts.CONTAINER_FREED)
def free(cluster: Cluster, subject: str, data: NoFields) -> None:
    container = cluster.containers.get(subject)
    if container is None or container.unbooked or container.is_untracked:
        sightings.freeing(cluster, subject)
        earlier_containers.invalidate_nodes(cluster, container.node if container else None)


@inferred.on(log_facts.CONTAINER_REPORTED)
def report(cluster: Cluster, subject: str, data: fields.Size) -> None:
    cluster.inference.reported = subject, stated_size(data)


@inferred.on(log_facts.CONTAINER_PREEMPTED)
def preempt(cluster: Cluster, subject: str, data: log_facts.ContainerPreempted) -> None:
    container = earlier_containers.adopt(cluster, subject)
    if container.ended is None:
        container.cause = "preempted"
