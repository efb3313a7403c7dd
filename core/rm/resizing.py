"""Changes of a container's size, from the request to the node's confirmation or the rollback.

An increase is an ask for the difference, on the container's node. A stand-in holds what is granted until the AM calls.
"""

from typing import NamedTuple

from clew.core.config.arithmetic import NOTHING, Size
from clew.core.entities import Container
from clew.core.rm import containers
from clew.core.rm.report import size_in
from clew.core.rm.requests import placed_ask
from clew.core.rm.turn import Turn
from clew.core.scheduler.calculator import greatest, left, within
from clew.core.scheduler.frame import frame_of, settings_of
from clew.core.scheduler.offer import host_of, size_of
from clew.core.scheduler.state import ANYWHERE, Claim
from clew.events.shapes import Data

_OUTSTANDING = "UPDATE_OUTSTANDING_ERROR"


class Change(NamedTuple):
    container: Container
    kind: str
    size: Size
    version: int


def check(turn: Turn, claim: Claim, entries: list[tuple[str, Data]], largest: Size) -> tuple[list[Change], list[Data]]:
    """The valid requests, in their rounded sizes, and the errors of the others."""
    changes: dict[str, Change] = {}
    errors: list[Data] = []
    for container_id, entry in entries:
        if container_id not in claim.containers or container_id in claim.increases:
            errors.append({"container": container_id, "reason": "INVALID_CONTAINER_ID"})
            continue
        container, size = turn.cluster.containers[container_id], size_in(entry)
        kind = entry.get("type", "decrease" if within(size, size_of(container)) else "increase")
        change = Change(container, kind, size, entry.get("version", container.version))
        if change.version != container.version:
            errors.append(_refuse(turn, change, "INCORRECT_CONTAINER_VERSION_ERROR"))
        elif container_id in changes:
            errors.append(_refuse(turn, change, _OUTSTANDING))
        elif not within(NOTHING, size) or not within(size, largest):
            errors.append(_refuse(turn, change, "RESOURCE_OUTSIDE_ALLOWED_RANGE"))
        else:
            changes[container_id] = change._replace(size=frame_of(turn.cluster).calculator.normalize(size, largest))
    return list(changes.values()), errors


def request(turn: Turn, claim: Claim, changes: list[Change]) -> list[Data]:
    """Returns the errors of those that meet a rollback which the AM has yet to hear of."""
    errors = []
    for change in sorted(changes, key=lambda change: change.kind == "decrease"):
        container = change.container
        _withdraw_increase(turn, claim, container)
        if container.id in claim.decreases:
            errors.append(_refuse(turn, change, _OUTSTANDING))
            continue
        _record(turn, change)
        if change.kind == "decrease":
            turn.emit("decrease.queued", container.id, {"memory_mb": change.size[0], "vcores": change.size[1]})
        elif (extra := left(change.size, size_of(container))) == NOTHING:
            _advance(turn, container, "pending", "cancelled", reason="the container is already that large")
        else:
            node, priority = turn.cluster.nodes[container.node or ""], container.priority or 0
            places = host_of(node.id), node.rack or "", ANYWHERE
            asks = [placed_ask(priority, place, 1, extra, False, claim.containers[container.id]) for place in places]
            turn.emit("asks.changed", claim.attempt, {"asks": asks, "container": container.id})
    return errors


def _record(turn: Turn, change: Change) -> None:
    data = {"memory_mb": change.size[0], "vcores": change.size[1], "kind": change.kind, "version": change.version}
    turn.emit("resize.requested", change.container.id, data)


def _refuse(turn: Turn, change: Change, reason: str) -> Data:
    _record(turn, change)
    turn.emit("resize.advanced", change.container.id, {"outcome": "refused", "reason": reason})
    return {"container": change.container.id, "reason": reason}


def _advance(turn: Turn, container: Container, before: str, after: str, kind: str = "increase", **more: object) -> None:
    """Moves on each of the container's requests that has reached the outcome `before`."""
    for index, resize in enumerate(turn.cluster.resizes.get(container.id, ())):
        if (resize.kind, resize.outcome) == (kind, before):
            turn.emit("resize.advanced", container.id, {"outcome": after, "request": index, **more})


def _withdraw_increase(turn: Turn, claim: Claim, container: Container) -> None:
    if container.id in claim.keys:
        turn.emit("increase.withdrawn", container.id, {})
        _advance(turn, container, "pending", "cancelled")


def note_grant(turn: Turn, container_id: str) -> None:
    if container := containers.live(turn.cluster, container_id):
        _advance(turn, container, "pending", "granted")


def hand_over(turn: Turn, increases: dict[str, str], decreases: dict[str, tuple[Size, bool]]) -> list[Data]:
    """Gives the containers their new sizes, now that the AM is there to be told."""
    cluster, resized = turn.cluster, []
    for stand_in, container_id in increases.items():
        if container := containers.live(cluster, container_id):
            turn.emit("increase.merged", stand_in, {})
            resized.append(_resize(turn, container, size_of(container)))
            _issue_increase(turn, container)
        containers.end(turn, cluster.containers[stand_in], containers.RELEASE._replace(cause=None, diagnostics=""))
    for container_id, (size, rollback) in decreases.items():
        container = cluster.containers[container_id]
        resized.append(_resize(turn, container, size))
        _tell_node(turn, container)
        if rollback:
            _advance(turn, container, "expired", "rolled-back")
        else:
            _advance(turn, container, "pending", "applied", "decrease", version=container.version)
    return resized


def _resize(turn: Turn, container: Container, size: Size) -> Data:
    data = {"memory_mb": size[0], "vcores": size[1], "version": container.version + 1}
    turn.emit("container.resized", container.id, data)
    return {"container": container.id, **data}


def _issue_increase(turn: Turn, container: Container) -> None:
    config, details = settings_of(turn.cluster), {"version": container.version}
    if config.auto_update_containers:
        _tell_node(turn, container)
    elif container.state == "RUNNING":
        turn.emit("resize.issued", container.id, {"by": "token"})
        details["token_deadline_ms"] = turn.ms + config.token_expiry_ms
    _advance(turn, container, "granted", "applied", "increase", **details)


def _tell_node(turn: Turn, container: Container) -> None:
    if turn.cluster.nodes[container.node or ""].state == "RUNNING":
        turn.emit("resize.issued", container.id, {"by": "heartbeat"})


def confirm(turn: Turn, container: Container, reported: Size) -> bool:
    """A node says that it has grown a container. False if that size makes no sense, and the container must stop."""
    size = size_of(container)
    if within(size, reported):
        turn.emit("resize.reported", container.id, {"memory_mb": size[0], "vcores": size[1], "settled": True})
        _advance(turn, container, "applied", "confirmed")
        if reported != size:
            _tell_node(turn, container)
    elif within(reported, size):
        memory_mb, vcores = greatest(reported, _confirmed(turn, container))
        turn.emit("resize.reported", container.id, {"memory_mb": memory_mb, "vcores": vcores, "settled": False})
    else:
        return False
    return True


def _confirmed(turn: Turn, container: Container) -> Size:
    return turn.cluster.rm.scheduler.claims[container.app].confirmed.get(container.id, size_of(container))


def roll_back(turn: Turn, container: Container) -> None:
    """Hadoop does not lower the confirmed size after a decrease, and never rolls back to a larger one."""
    claim, size = turn.cluster.rm.scheduler.claims[container.app], _confirmed(turn, container)
    if within(size, size_of(container)):
        _withdraw_increase(turn, claim, container)
        turn.emit("decrease.queued", container.id, {"memory_mb": size[0], "vcores": size[1], "rollback": True})
