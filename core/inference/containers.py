"""A container's story, which a log spreads over several lines: its state in one, its size and node in others."""

from clew.core.fold import containers as plain
from clew.core.fold.transitions import check_move, enter, record_inferred
from clew.core.inference import (
    container_updates,
    earlier_containers,
    grants,
    queue_names,
    reservations,
    temporary_containers,
    totals,
)
from clew.core.inference.endings import ending
from clew.core.lifecycles import CONTAINER
from clew.core.state.cluster import Cluster, Effect
from clew.core.state.entities import Container, Node
from clew.core.state.ledger import HOLDING, count_node, unbook
from clew.events.shapes import Data

_STEPS = {old: new for old, new, _ in CONTAINER.edges if old != new and {old, new} <= HOLDING}
"""The legal moves that change nothing but the state."""


def change_state(cluster: Cluster, subject: str, data: Data) -> None:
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
            plain.complete(cluster, container)
            return
    grants.stop_waiting(cluster)
    if old == "NEW":
        _begin(cluster, container or cluster.container(subject), data)
    else:
        _go_on(cluster, container or earlier_containers.meet(cluster, subject), data)


def _begin(cluster: Cluster, container: Container, data: Data) -> None:
    new = data["new"]
    if container.app in cluster.inference.reservations:
        reservations.close(cluster, container)
    if container.state in ("RESERVED", "UNRESERVED"):  # A fulfilled reservation starts again under the same id.
        unbook(cluster, container)
        container.state = container.memory_mb = container.vcores = container.ended = None
        if new == "ALLOCATED" and len(data) == 2:
            grants.begin(cluster, container)
            return
    check_move(cluster, CONTAINER, container, data)
    if container.state not in HOLDING:
        container.unbooked = new == "ACQUIRED"  # Only opportunistic ones start so, and no total counts them.
    reported = cluster.inference.reported
    if reported is not None and reported[0] == container.id:
        data = data | {"memory_mb": reported[1], "vcores": reported[2]}
    plain.move(cluster, container, new, data)
    if new == "RESERVED":
        reservations.begin(cluster, container)


def _go_on(cluster: Cluster, container: Container, data: Data) -> None:
    old, new = data["old"], data["new"]
    if container.stands_in_for is not None and new in HOLDING:
        temporary_containers.unmask(cluster, container)
    if container.state in ("RESERVED", "UNRESERVED"):
        reservations.close(cluster, container)
        if old == "RESERVED" and container.state == "UNRESERVED":
            container.state = None
    if container.stands_in_for is None:
        check_move(cluster, CONTAINER, container, data)
    if container.unbooked and container.state is None:
        earlier_containers.admit_gap(cluster, container)
    if new in CONTAINER.final:
        _end(cluster, container, ending(cluster, container, old, new) | data)
    else:
        plain.move(cluster, container, new, data)


def _end(cluster: Cluster, container: Container, fields: Data) -> None:
    if container.unbooked:
        earlier_containers.depart(cluster, container)
        fields = fields | {"node_holds": False}
    elif cluster.inference.seeded_queues and cluster.apps[container.app].queue is None:
        earlier_containers.lose_queues(cluster, keep_root=True)
    plain.move(cluster, container, fields["new"], fields)


def assign(cluster: Cluster, subject: str, data: Data) -> None:
    container = cluster.containers.get(subject) or earlier_containers.meet(cluster, subject)
    node = cluster.nodes.get(data["node"]) or cluster.node(data["node"])
    memory_mb, vcores = data["memory_mb"], data["vcores"]
    grants.complete(cluster, container, memory_mb, vcores, node.id)
    if not (memory_mb and vcores) or container.stands_in_for is not None or container.app in cluster.inference.resizing:
        temporary_containers.recognise(cluster, container)
    if container.unbooked and container.state is None and memory_mb:  # Lines are missing, as in the output of grep.
        node.books_known = False
    if node.state == "FORGOTTEN":  # The start was that of a second process, and the first one works on.
        record_inferred(cluster, node, "RUNNING")
        node.state, node.books_known = None, False
    if node.memory_mb is None or node.state is None:
        _adopt_node(cluster, node, data)
    totals.observe_node(cluster, node, data["used_mb"], data["used_vcores"])


def _adopt_node(cluster: Cluster, node: Node, data: Data) -> None:
    count_node(cluster, node, -1)
    node.memory_mb, node.vcores, node.scheduled = data["node_mb"], data["node_vcores"], True
    count_node(cluster, node, 1)
    if node.state is None and data["memory_mb"]:
        enter(cluster, node, "RUNNING")


def unassign(cluster: Cluster, subject: str, data: Data) -> None:
    container, node = earlier_containers.meet(cluster, subject), cluster.node(data["node"])
    plain.free(cluster, subject, data)
    plain.describe(cluster, subject, data)
    if container.state is None or container.state in HOLDING:
        _vanish(cluster, container)
    if container.unbooked:
        earlier_containers.credit(cluster, container, (data["memory_mb"], data["vcores"]))
        node.books_known = False
    if node.memory_mb is None:
        _adopt_node(cluster, node, data | {"memory_mb": 0})
    totals.observe_node(cluster, node, data["used_mb"], data["used_vcores"])


def adjust(cluster: Cluster, subject: str, data: Data) -> None:
    container_updates.adjust(cluster, earlier_containers.meet(cluster, subject), (data["memory_mb"], data["vcores"]))
    totals.observe_node(cluster, cluster.node(data["node"]), data["used_mb"], data["used_vcores"])


def describe(cluster: Cluster, subject: str, data: Data) -> None:
    container = earlier_containers.meet(cluster, subject)
    if container.node is None or container.memory_mb is None:
        plain.describe(cluster, subject, data)


def charge(cluster: Cluster, subject: str, data: Data) -> None:
    """An audit line repeats what other lines say, and may come late from a file of its own, so it only fills gaps."""
    container = cluster.containers.get(subject) or earlier_containers.meet(cluster, subject)
    if container.memory_mb is None and "memory_mb" in data:
        grants.complete(cluster, container, data["memory_mb"], data["vcores"], None)
        temporary_containers.recognise(cluster, container)
    if "partition" in data and data["partition"] != container.partition:
        plain.describe(cluster, subject, {"partition": data["partition"]})
    _learn_owner(cluster, container, data)


def discharge(cluster: Cluster, subject: str, data: Data) -> None:
    container = cluster.containers.get(subject) or earlier_containers.meet(cluster, subject)
    size = (data["memory_mb"], data["vcores"]) if "memory_mb" in data else None
    _learn_owner(cluster, container, data)
    if container.stands_in_for is not None or size == (0, 0):
        temporary_containers.discharge(cluster, container, size)
        return
    if container.ended is None:
        _vanish(cluster, container)
    if size is None:
        return
    if container.memory_mb != size[0] or container.vcores != size[1] or container.size_in_doubt:
        container_updates.correct(cluster, container, size)
    if container.unbooked:
        earlier_containers.credit(cluster, container, size)


def _learn_owner(cluster: Cluster, container: Container, data: Data) -> None:
    app = cluster.apps[container.app]
    if app.queue is None or app.user is None:
        queue_names.place(cluster, app, None if app.queue else data.get("queue"), data.get("user"))


def _vanish(cluster: Cluster, container: Container) -> None:
    """It has ended, but the line that says in which state is missing."""
    if container.ended is not None:
        return
    grants.stop_waiting(cluster)
    if container.unbooked:
        earlier_containers.depart(cluster, container)
    reservations.close(cluster, container)
    unbook(cluster, container)
    container.state, container.ended = None, cluster.ms
    cluster.ended.append((cluster.ms, "containers", container.id))


def free(cluster: Cluster, subject: str, data: Data) -> None:
    container = cluster.containers.get(subject)
    if container is None or container.unbooked:
        earlier_containers.lose_nodes(cluster, container.node if container else None)
    plain.free(cluster, subject, data)


def report(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.inference.reported = subject, data["memory_mb"], data["vcores"]


def preempt(cluster: Cluster, subject: str, data: Data) -> None:
    container = earlier_containers.meet(cluster, subject)
    if container.ended is None:
        container.cause = "preempted"


EFFECTS: dict[str, Effect] = {
    "container.state": change_state,
    "container.assigned": assign,
    "container.unassigned": unassign,
    "container.adjusted": adjust,
    "container.described": describe,
    "container.charged": charge,
    "container.discharged": discharge,
    "container.freed": free,
    "container.reported": report,
    "container.preempted": preempt,
}
