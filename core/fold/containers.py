"""Containers and their changes of size."""

from clew.core.fold.effects import shared
from clew.core.fold.transitions import check_move, copy_fields, enter
from clew.core.lifecycles import CONTAINER
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container, Resize
from clew.core.state.ledger import HOLDING, book, unbook
from clew.core.state.sizes import packed
from clew.events import facts
from clew.events.fields import NoFields
from clew.events.states import Cause

STOPPED = frozenset({"COMPLETED", "EXPIRED", "RELEASED", "KILLED"})
"""The states in which a node can still hold a container that has ended."""

_DESCRIPTION = ("node", "memory_mb", "vcores", "priority", "partition", "version", "stands_in_for")
_DESCRIBING = frozenset(_DESCRIPTION)
_ENDING = ("exit_status", "cause", "diagnostics")
_OPEN_OUTCOMES = ("pending", "granted")


class ContainerChange(facts.ContainerFields, total=False):
    """What can change along with the state."""

    exit_status: int
    diagnostics: str
    cause: Cause
    node_holds: bool


@shared.on(facts.CONTAINER_STATE)
def change_state(cluster: Cluster, subject: str, data: facts.ContainerState) -> None:
    container = cluster.container(subject)
    if container.stands_in_for is None and "stands_in_for" not in data:
        check_move(cluster, CONTAINER, container, data)
    move(cluster, container, data["new"], data)


def move(cluster: Cluster, container: Container, new: str, data: ContainerChange) -> None:
    """Puts a container in a state, with any fields that `data` gives, and keeps the books."""
    if new in HOLDING and container.state in HOLDING and _DESCRIBING.isdisjoint(data):
        enter(cluster, container, new)
        return
    unbook(cluster, container)
    if not _DESCRIBING.isdisjoint(data):
        _take_description(container, data)
    container.node_holds = new in STOPPED and bool(data.get("node_holds"))
    if new in CONTAINER.final:
        copy_fields(container, data, _ENDING)
        _end(cluster, container, new)
    else:
        container.ended = container.exit_status = container.cause = None
        if new == "ALLOCATED":
            container.started = cluster.ms
    enter(cluster, container, new)
    book(cluster, container)


def _take_description(container: Container, data: facts.ContainerFields) -> None:
    copy_fields(container, data, _DESCRIPTION)
    if ("resources" in data or container.custom) and "memory_mb" in data:
        container.custom = packed(data.get("resources"))


def complete(cluster: Cluster, container: Container) -> None:
    """The commonest ending, a running container that exits, for a caller who has no fields to give."""
    book(cluster, container, -1)
    container.state, container.since, container.state_seq = "COMPLETED", cluster.ms, cluster.seq
    _end(cluster, container, "COMPLETED")


def _end(cluster: Cluster, container: Container, new: str) -> None:
    if new != "FORGOTTEN":
        container.ended = cluster.ms
    cluster.ended.append((cluster.ms, "containers", container.id))
    for resize in cluster.resizes.get(container.id, ()):
        if resize.outcome in _OPEN_OUTCOMES:
            resize.outcome = "cancelled"


@shared.on(facts.CONTAINER_RESIZED)
def describe(cluster: Cluster, subject: str, data: facts.ContainerFields) -> None:
    """Sets a container's size, node and the like, and keeps the books."""
    container = cluster.container(subject)
    unbook(cluster, container)
    _take_description(container, data)
    # Its node has counted it already, as untracked. One that has ended stays part of that until it is freed.
    if container.is_untracked and container.node is not None and container.ended is None:
        container.is_untracked, cluster.node(container.node).untracked = False, None
    book(cluster, container)


@shared.on(facts.CONTAINER_FREED)
def free(cluster: Cluster, subject: str, data: NoFields) -> None:
    container = cluster.containers.get(subject)
    if container is not None and container.node_holds:
        unbook(cluster, container)
        container.node_holds = False


@shared.on(facts.RESIZE_REQUESTED)
def request_resize(cluster: Cluster, subject: str, data: facts.ResizeRequested) -> None:
    container = cluster.container(subject)
    resize = Resize(
        seq=cluster.seq,
        container=subject,
        requested=cluster.ms,
        kind=data["kind"],
        old_mb=container.memory_mb,
        new_mb=data["memory_mb"],
        old_vcores=container.vcores,
        new_vcores=data["vcores"],
        version=data.get("version"),
    )
    cluster.resizes.setdefault(subject, []).append(resize)


@shared.on(facts.RESIZE_ADVANCED)
def advance_resize(cluster: Cluster, subject: str, data: facts.ResizeAdvanced) -> None:
    requests, index = cluster.resizes.get(subject, []), data.get("request", -1)
    if -len(requests) <= index < len(requests):
        resize = requests[index]
        copy_fields(resize, data, ("outcome", "version", "reason"))
        resize.token_deadline = data.get("token_deadline_ms", resize.token_deadline)
