"""Container updates. No line states their result; from 2.9 a temporary container with a new id carries each one.

To grow, it is assigned the difference. To shrink or roll back, it is assigned nothing and releases the difference.
Either way the real container changes when its AM next calls, and Hadoop then drops the temporary one.
"""

from clew.core.fold import containers as shared
from clew.core.fold.effects import inferred
from clew.core.inference import container_updates, earlier_containers, grants
from clew.core.inference.container_updates import advance
from clew.core.inference.hindsight import sightings
from clew.core.scheduler.resource_calculator import left
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container, Size
from clew.core.state.inference import Change, Resizing
from clew.core.state.sizes import size_with, stated_size, unpacked
from clew.events import facts, log_facts
from clew.events.fields import NoFields

UNKNOWN_CONTAINER = ""


@inferred.before(facts.RESIZE_REQUESTED)
def adopt(cluster: Cluster, container_id: str, data: facts.ResizeRequested) -> None:
    sightings.resize(cluster, earlier_containers.adopt(cluster, container_id))


@inferred.on(facts.RESIZE_REQUESTED)
def request(cluster: Cluster, container_id: str, data: facts.ResizeRequested) -> None:
    container, grows = cluster.containers[container_id], data["kind"] == "increase"
    size: Size | None = stated_size(data)
    if grows:
        now = container.size
        size = now and left(stated_size(data), now)
    _open(cluster, container, Change(container_id, grows, size, container.node, cluster.seq))


@inferred.on(log_facts.RESIZE_ROLLED_BACK)
def roll_back(cluster: Cluster, container_id: str, data: NoFields) -> None:
    """The confirmed size is not logged. It is taken from the request until the audit line gives the difference."""
    container = earlier_containers.adopt(cluster, container_id)
    sightings.resize(cluster, container)
    expired = container_updates.increases(cluster, container_id, ("expired",))
    size = (
        size_with(expired[-1].old_mb, expired[-1].old_vcores or 0, unpacked(container.custom))
        if expired and expired[-1].old_mb
        else None
    )
    _open(cluster, container, Change(container_id, False, size, container.node))


def _open(cluster: Cluster, container: Container, change: Change) -> None:
    resizing = cluster.inference.resizing.setdefault(container.app, Resizing())
    if replaced := resizing.increases.pop(container.id, None):
        advance(cluster, replaced, "cancelled")
    if any(one.container == container.id and not (one.grows or one.dropped) for one in resizing.carried.values()):
        advance(cluster, change, "refused")
    elif change.size == (0, 0):  # How an AM withdraws an increase.
        advance(cluster, change, "cancelled")
    else:
        (resizing.increases if change.grows else resizing.decreases)[container.id] = change


@inferred.on(facts.TOKEN_EXPIRED)
def expire(cluster: Cluster, container_id: str | None, data: facts.TokenExpired) -> None:
    """The timer restarts with each increase, so it is the last one that expires."""
    if data.get("increase") and (applied := container_updates.increases(cluster, container_id or "", ("applied",))):
        applied[-1].outcome = "expired"


def recognise(cluster: Cluster, container: Container) -> None:
    """Decides whether a container whose size has just been shown is temporary. No real one lacks memory or vcores."""
    resizing, size = cluster.inference.resizing.get(container.app) or Resizing(), container.size
    if size is None or container.id in resizing.carried:
        return
    changes = _matches(resizing, size, container.node)
    container.stands_in_for = changes[0].container if changes else UNKNOWN_CONTAINER if 0 in size else None
    if changes and container.state != "RESERVED":
        change = resizing.carried[container.id] = changes[0]
        (resizing.increases if change.grows else resizing.decreases).pop(change.container, None)
        change.alternatives = [other.container for other in changes[1:] if other.grows]
        advance(cluster, change, "granted")


def _matches(resizing: Resizing, size: Size, node: str | None) -> list[Change]:
    if size == (0, 0):
        changes = list(resizing.decreases.values())
    else:
        changes = [one for _, one in sorted(resizing.increases.items()) if one.size == size]
        changes += [one for one in resizing.increases.values() if one.size is None and 0 in size]
    return [one for one in changes if node is None or one.node in (None, node)]


def mark_real(cluster: Cluster, container: Container) -> None:
    """An AM acquired it, so it is real, and only had the size of a waiting increase."""
    container.stands_in_for = None
    resizing = cluster.inference.resizing.get(container.app)
    if resizing and (change := resizing.carried.pop(container.id, None)):
        resizing.increases.setdefault(change.container, change)
        advance(cluster, change, "pending")


@inferred.on(log_facts.TEMPORARY_CONTAINER_DROPPED)
def drop(cluster: Cluster, temporary_id: str, data: NoFields) -> None:
    grants.stop_waiting(cluster)
    temporary = earlier_containers.adopt(cluster, temporary_id)
    if temporary.stands_in_for is None and temporary.state not in (None, "ALLOCATED"):
        summary = f"Hadoop refused RELEASED for {temporary_id} in state {temporary.state}"
        cluster.record_finding("illegal-transition", temporary_id, summary)
        return
    if temporary.memory_mb is None and temporary.state is None:  # Not every release logs the assignment.
        temporary.set_size((0, 0))
    recognise(cluster, temporary)
    shared.move(cluster, temporary, "RELEASED", {"stands_in_for": temporary.stands_in_for or UNKNOWN_CONTAINER})
    resizing = cluster.inference.resizing.get(temporary.app) or Resizing()
    change = resizing.carried.get(temporary_id)
    real = cluster.containers.get(change.container) if change else None
    if change is None or (real is not None and real.unbooked):
        earlier_containers.invalidate_usage(cluster, temporary.node)
    if change is None:
        sightings.unnamed_resize(cluster, temporary.app)
        _forget_unbooked_sizes(cluster, temporary)
    else:
        change.dropped = True
        container_updates.apply(cluster, resizing, change, temporary.size or (0, 0))


def _forget_unbooked_sizes(cluster: Cluster, temporary: Container) -> None:
    """The request came before the log began, and so did the container that has now changed."""
    for container in cluster.containers.values():
        if container.unbooked and container.app == temporary.app and container.ended is None:
            container_updates.set_size(cluster, container, None)


def discharge(cluster: Cluster, temporary: Container, released: Size | None) -> None:
    if temporary.ended is None:
        drop(cluster, temporary.id, {})
    resizing = cluster.inference.resizing.get(temporary.app) or Resizing()
    change = resizing.carried.pop(temporary.id, None)
    if change is not None and change.dropped and released is not None:
        container_updates.check(cluster, resizing, change, released)
