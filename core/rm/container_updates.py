"""Changes of a container's size, from the request to the node's confirmation or the rollback.

An increase is an ask for the difference, on the container's node. A temporary container holds what is granted
until the AM calls.
"""

from typing import Literal, NamedTuple, TypedDict, Unpack

from clew.core.rm import containers
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.requests import known_size, placed_ask
from clew.core.rm.settings import rm_config
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.resource_calculator import greatest, left, within
from clew.core.scheduler.state import SchedulerAttempt
from clew.core.scheduler.usage import host_of, size_of
from clew.core.state.entities import ANYWHERE, NOTHING, Container, Size
from clew.core.state.sizes import size_fields
from clew.events import commands, facts, rm_facts
from clew.events.states import ResizeOutcome

_OUTSTANDING = "UPDATE_OUTSTANDING_ERROR"
_Kind = Literal["increase", "decrease"]
_MERGED = containers.RELEASE._replace(cause=None, diagnostics="")


class _Details(TypedDict, total=False):
    version: int
    token_deadline_ms: int
    reason: str


class Change(NamedTuple):
    container: Container
    kind: _Kind
    size: Size
    version: int


def check(
    dispatcher: Dispatcher, attempt: SchedulerAttempt, entries: list[tuple[str, commands.ResizeRequest]], largest: Size
) -> tuple[list[Change], list[Reply]]:
    """The valid requests, in their rounded sizes, and the errors of the others."""
    changes: dict[str, Change] = {}
    errors: list[Reply] = []
    for container_id, entry in entries:
        if container_id not in attempt.containers or container_id in attempt.increases:
            errors.append({"container": container_id, "reason": "INVALID_CONTAINER_ID"})
            continue
        container, size = dispatcher.cluster.containers[container_id], known_size(dispatcher.cluster, entry)
        kind = entry.get("type", "decrease" if within(size, size_of(container)) else "increase")
        change = Change(container, kind, size, entry.get("version", container.version))
        if change.version != container.version:
            errors.append(_refuse(dispatcher, change, "INCORRECT_CONTAINER_VERSION_ERROR"))
        elif container_id in changes:
            errors.append(_refuse(dispatcher, change, _OUTSTANDING))
        elif not within(NOTHING, size) or not within(size, largest):
            errors.append(_refuse(dispatcher, change, "RESOURCE_OUTSIDE_ALLOWED_RANGE"))
        else:
            rounded = scheduler_of(dispatcher.cluster).normalize(dispatcher.cluster, size, largest)
            changes[container_id] = change._replace(size=rounded)
    return list(changes.values()), errors


def request(dispatcher: Dispatcher, attempt: SchedulerAttempt, changes: list[Change]) -> list[Reply]:
    """Returns the errors of those that meet a rollback which the AM has yet to hear of."""
    errors = []
    for change in sorted(changes, key=lambda change: change.kind == "decrease"):
        container = change.container
        _withdraw_increase(dispatcher, attempt, container)
        if container.id in attempt.decreases:
            errors.append(_refuse(dispatcher, change, _OUTSTANDING))
            continue
        _record(dispatcher, change)
        if change.kind == "decrease":
            dispatcher.emit(rm_facts.DECREASE_QUEUED, container.id, size_fields(change.size))
        elif (extra := left(change.size, size_of(container))) == NOTHING:
            _advance(dispatcher, container, "pending", "cancelled", reason="the container is already that large")
        else:
            node, priority = dispatcher.cluster.nodes[container.node or ""], container.priority or 0
            places = host_of(node.id), node.rack or "", ANYWHERE
            asks = [placed_ask(priority, place, 1, extra, False, attempt.containers[container.id]) for place in places]
            dispatcher.emit(rm_facts.ASKS_CHANGED, attempt.id, {"asks": asks, "container": container.id})
    return errors


def _record(dispatcher: Dispatcher, change: Change) -> None:
    container, kind, size, version = change
    dispatcher.emit(facts.RESIZE_REQUESTED, container.id, size_fields(size) | {"kind": kind, "version": version})


def _refuse(dispatcher: Dispatcher, change: Change, reason: str) -> Reply:
    _record(dispatcher, change)
    dispatcher.emit(facts.RESIZE_ADVANCED, change.container.id, {"outcome": "refused", "reason": reason})
    return {"container": change.container.id, "reason": reason}


def _advance(
    dispatcher: Dispatcher,
    container: Container,
    before: ResizeOutcome,
    after: ResizeOutcome,
    kind: _Kind = "increase",
    **more: Unpack[_Details],
) -> None:
    """Moves on each of the container's requests that has reached the outcome `before`."""
    for index, resize in enumerate(dispatcher.cluster.resizes.get(container.id, ())):
        if (resize.kind, resize.outcome) == (kind, before):
            dispatcher.emit(facts.RESIZE_ADVANCED, container.id, {"outcome": after, "request": index, **more})


def _withdraw_increase(dispatcher: Dispatcher, attempt: SchedulerAttempt, container: Container) -> None:
    if container.id in attempt.keys:
        dispatcher.emit(rm_facts.INCREASE_WITHDRAWN, container.id, {})
        _advance(dispatcher, container, "pending", "cancelled")


def note_grant(dispatcher: Dispatcher, container_id: str) -> None:
    if container := containers.live(dispatcher.cluster, container_id):
        _advance(dispatcher, container, "pending", "granted")


def hand_over(
    dispatcher: Dispatcher, increases: dict[str, str], decreases: dict[str, tuple[Size, bool]]
) -> list[Reply]:
    """Gives the containers their new sizes, now that the AM is there to be told."""
    cluster, resized = dispatcher.cluster, []
    for temporary, container_id in increases.items():
        if container := containers.live(cluster, container_id):
            dispatcher.emit(rm_facts.INCREASE_MERGED, temporary, {})
            resized.append(_resize(dispatcher, container, size_of(container)))
            _issue_increase(dispatcher, container)
        containers.end(dispatcher, cluster.containers[temporary], _MERGED)
    for container_id, (size, rollback) in decreases.items():
        container = cluster.containers[container_id]
        resized.append(_resize(dispatcher, container, size))
        _tell_node(dispatcher, container)
        if rollback:
            _advance(dispatcher, container, "expired", "rolled-back")
        else:
            _advance(dispatcher, container, "pending", "applied", "decrease", version=container.version)
    return resized


def _resize(dispatcher: Dispatcher, container: Container, size: Size) -> Reply:
    data: facts.ContainerFields = size_fields(size) | {"version": container.version + 1}
    dispatcher.emit(facts.CONTAINER_RESIZED, container.id, data)
    return {"container": container.id, **data}


def _issue_increase(dispatcher: Dispatcher, container: Container) -> None:
    config, details = rm_config(dispatcher.cluster), _Details(version=container.version)
    if config.auto_update_containers:
        _tell_node(dispatcher, container)
    elif container.state == "RUNNING":
        dispatcher.emit(rm_facts.RESIZE_ISSUED, container.id, {"by": "token"})
        details["token_deadline_ms"] = dispatcher.ms + config.token_expiry_ms
    _advance(dispatcher, container, "granted", "applied", "increase", **details)


def _tell_node(dispatcher: Dispatcher, container: Container) -> None:
    if dispatcher.cluster.nodes[container.node or ""].state == "RUNNING":
        dispatcher.emit(rm_facts.RESIZE_ISSUED, container.id, {"by": "heartbeat"})


def confirm(dispatcher: Dispatcher, container: Container, reported: Size) -> bool:
    """A node says that it has grown a container. False if that size makes no sense, and the container must stop."""
    size = size_of(container)
    if within(size, reported):
        dispatcher.emit(rm_facts.RESIZE_REPORTED, container.id, size_fields(size) | {"settled": True})
        _advance(dispatcher, container, "applied", "confirmed")
        if reported != size:
            _tell_node(dispatcher, container)
    elif within(reported, size):
        confirmed = greatest(reported, _confirmed(dispatcher, container))
        dispatcher.emit(rm_facts.RESIZE_REPORTED, container.id, size_fields(confirmed) | {"settled": False})
    else:
        return False
    return True


def _confirmed(dispatcher: Dispatcher, container: Container) -> Size:
    return dispatcher.cluster.rm.scheduler.attempts[container.app].confirmed.get(container.id, size_of(container))


def roll_back(dispatcher: Dispatcher, container: Container) -> None:
    """Hadoop does not lower the confirmed size after a decrease, and never rolls back to a larger one."""
    attempt, size = dispatcher.cluster.rm.scheduler.attempts[container.app], _confirmed(dispatcher, container)
    if within(size, size_of(container)):
        _withdraw_increase(dispatcher, attempt, container)
        dispatcher.emit(rm_facts.DECREASE_QUEUED, container.id, size_fields(size) | {"rollback": True})
