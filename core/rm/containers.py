"""The ways in which a container or a reservation ends."""

from typing import NamedTuple

from clew.core.rm.dispatcher import Dispatcher
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container
from clew.core.state.ledger import HOLDING
from clew.events.shapes import Data

ABORTED, DISKS_FAILED, PREEMPTED, KILLED_BY_RM = -100, -101, -102, -106


class Ending(NamedTuple):
    trigger: str
    state: str
    exit_status: int
    cause: str | None
    diagnostics: str


RELEASE = Ending("RELEASED", "RELEASED", ABORTED, "released", "Container released by application")
EXPIRY = Ending("EXPIRE", "EXPIRED", ABORTED, "token-expired", "Container expired since it was unused")
PREEMPTION = Ending("KILL", "KILLED", PREEMPTED, "preempted", "Container preempted by scheduler")
KILL = Ending("KILL", "KILLED", KILLED_BY_RM, "killed", "")
APP_END = Ending("KILL", "KILLED", ABORTED, "app-finished", "Container of a completed application")
NODE_LOSS = Ending("KILL", "KILLED", ABORTED, "node-lost", "Container released on a *lost* node")


def live(cluster: Cluster, container_id: str) -> Container | None:
    container = cluster.containers.get(container_id)
    return container if container and container.state in HOLDING else None


def end(dispatcher: Dispatcher, container: Container, ending: Ending) -> None:
    """A node that has been seen to run the container keeps its memory until it reports the end."""
    cluster, node_id = dispatcher.cluster, container.node or ""
    link = cluster.rm.links[node_id]
    data: Data = {"old": container.state, "new": ending.state, "trigger": ending.trigger}
    if container.state == "ALLOCATED" and ending.state in ("RELEASED", "COMPLETED"):
        # Hadoop frees a container that its AM has not collected, tells nobody, and leaves it ALLOCATED for ever.
        data.update(new="KILLED", trigger="KILL")
    else:
        data["exit_status"] = ending.exit_status
    if ending.cause:
        data["cause"] = ending.cause
    if ending.diagnostics:
        data["diagnostics"] = ending.diagnostics
    if container.stands_in_for:
        data["stands_in_for"] = container.stands_in_for
    if (container.id in link.running and container.id not in link.unseen) or container.id in link.vanished:
        data["node_holds"] = True
    dispatcher.emit("container.state", container.id, data)
    reservation = cluster.nodes[node_id].reservation
    if reservation and cluster.containers[reservation].stands_in_for == container.id:
        unreserve(dispatcher, reservation)


def unreserve(dispatcher: Dispatcher, reservation: str) -> None:
    data = {"old": "RESERVED", "new": "UNRESERVED", "trigger": "UNRESERVE"}
    if stands_in_for := dispatcher.cluster.containers[reservation].stands_in_for:
        data["stands_in_for"] = stands_in_for
    dispatcher.emit("container.state", reservation, data)


def acquire(dispatcher: Dispatcher, container_id: str) -> None:
    dispatcher.emit("container.state", container_id, {"old": "ALLOCATED", "new": "ACQUIRED", "trigger": "ACQUIRED"})
