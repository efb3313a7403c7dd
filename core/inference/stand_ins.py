"""Changes of size. No line states their result; from 2.9 a stand-in container with a new id carries each one.

To grow, the stand-in is assigned the difference. To shrink or roll back, it is assigned nothing and releases the
difference. Either way the real container changes when its AM next calls, and Hadoop then drops the stand-in.
"""

from clew.core.entities import Container, Resize
from clew.core.fold import containers as plain
from clew.core.inference import unseen
from clew.core.inference.state import Change, Resizing, Size
from clew.core.ledger import HOLDING
from clew.core.state import Cluster, Effect
from clew.events.shapes import Data

UNKNOWN_CONTAINER = ""


def request(cluster: Cluster, container_id: str, data: Data) -> None:
    container = unseen.meet(cluster, container_id)
    resizing = cluster.inference.resizing.setdefault(container.app, Resizing())
    plain.request_resize(cluster, container_id, data)
    if replaced := resizing.increases.pop(container_id, None):
        _advance(cluster, replaced, "cancelled")
    target, size = (data["memory_mb"], data["vcores"]), _size(container)
    if data["kind"] == "decrease":
        change = Change(container_id, False, target, cluster.seq)
    else:
        change = Change(
            container_id, True, size and (max(target[0] - size[0], 0), max(target[1] - size[1], 0)), cluster.seq
        )
    if _is_shrinking(resizing, container_id):
        _advance(cluster, change, "refused")
    elif change.size == (0, 0):  # How an AM withdraws an increase.
        _advance(cluster, change, "cancelled")
    else:
        (resizing.increases if change.grows else resizing.decreases)[container_id] = change


def _is_shrinking(resizing: Resizing, container_id: str) -> bool:
    carried = resizing.carried.values()
    return any(one.container == container_id and not one.grows and one.before is None for one in carried)


def expire(cluster: Cluster, container_id: str, data: Data) -> None:
    """The timer restarts with each increase, so it is the last one that expires."""
    if data.get("increase") and (applied := _increases(cluster, container_id, ("applied",))):
        applied[-1].outcome = "expired"


def roll_back(cluster: Cluster, container_id: str, data: Data) -> None:
    """The confirmed size is not logged. It is taken from the request until the audit line gives the difference."""
    container = unseen.meet(cluster, container_id)
    resizing = cluster.inference.resizing.setdefault(container.app, Resizing())
    if _is_shrinking(resizing, container_id):
        return
    if replaced := resizing.increases.pop(container_id, None):
        _advance(cluster, replaced, "cancelled")
    expired = _increases(cluster, container_id, ("expired",))
    target = (expired[-1].old_mb, expired[-1].old_vcores or 0) if expired and expired[-1].old_mb else None
    resizing.decreases[container_id] = Change(container_id, False, target)


def recognise(cluster: Cluster, container: Container) -> None:
    """Decides whether a container whose size has just been shown is a stand-in. No real one lacks memory or vcores."""
    resizing, size = cluster.inference.resizing.get(container.app), _size(container)
    if size is None or (resizing is not None and container.id in resizing.carried):
        return
    change = resizing and (_match(cluster, resizing, container, size))
    if change is None:
        container.stands_in_for = UNKNOWN_CONTAINER if 0 in size else None
        return
    container.stands_in_for = change.container
    if resizing is not None and container.state != "RESERVED":
        del (resizing.increases if change.grows else resizing.decreases)[change.container]
        resizing.carried[container.id] = change
        _advance(cluster, change, "granted")


def _match(cluster: Cluster, resizing: Resizing, stand_in: Container, size: Size) -> Change | None:
    """Of equal increases on one node, Hadoop serves the container with the lowest id first."""
    if size == (0, 0):
        changes = list(resizing.decreases.values())
    else:
        changes = [one for _, one in sorted(resizing.increases.items()) if one.size == size]
        changes += [one for one in resizing.increases.values() if one.size is None and 0 in size]
    for change in changes:
        real = cluster.containers.get(change.container)
        if real is None or real.node is None or stand_in.node in (None, real.node):
            return change
    return None


def unmask(cluster: Cluster, container: Container) -> None:
    """An AM acquired it, so it is real, and only had the size of a waiting increase."""
    container.stands_in_for = None
    resizing = cluster.inference.resizing.get(container.app)
    if resizing and (change := resizing.carried.pop(container.id, None)):
        resizing.increases.setdefault(change.container, change)
        _advance(cluster, change, "pending")


def absorb(cluster: Cluster, stand_in_id: str, data: Data) -> None:
    stand_in = unseen.meet(cluster, stand_in_id)
    if stand_in.stands_in_for is None and stand_in.state not in (None, "ALLOCATED"):
        summary = f"Hadoop refused RELEASED for {stand_in_id} in state {stand_in.state}"
        cluster.record_finding("illegal-transition", stand_in_id, summary)
        return
    if stand_in.memory_mb is None and stand_in.state is None:  # The FairScheduler logs no assignment.
        stand_in.memory_mb = stand_in.vcores = 0
    recognise(cluster, stand_in)
    resizing = cluster.inference.resizing.get(stand_in.app)
    change = resizing.carried.get(stand_in_id) if resizing else None
    plain.move(cluster, stand_in, "RELEASED", {"stands_in_for": stand_in.stands_in_for or UNKNOWN_CONTAINER})
    real = cluster.containers.get(change.container) if change else None
    if change is None or (real is not None and real.unbooked):
        unseen.lose_track(cluster, stand_in.node)
    if resizing is None or change is None:
        return
    is_alive = real is not None and (real.state in HOLDING or (real.state is None and real.ended is None))
    if real is not None and is_alive:
        _apply(cluster, change, real, stand_in)
    if change.before is None:
        del resizing.carried[stand_in_id]


def _apply(cluster: Cluster, change: Change, real: Container, stand_in: Container) -> None:
    size, added = _size(real), _size(stand_in)
    if change.grows and size and added:
        _set_size(cluster, real, (size[0] + added[0], size[1] + added[1]))
    elif not change.grows:
        change.before = size
        if change.size or real.unbooked:
            _set_size(cluster, real, change.size)
    _advance(cluster, change, "applied")
    if change.request is None:
        _mark_rolled_back(cluster, real)


def discharge(cluster: Cluster, stand_in: Container, data: Data) -> None:
    """The audit line of a decrease's stand-in says exactly what was given back."""
    resizing = cluster.inference.resizing.get(stand_in.app)
    change = resizing.carried.pop(stand_in.id, None) if resizing else None
    real = cluster.containers.get(change.container) if change else None
    if change and change.before and real and real.ended is None and "memory_mb" in data:
        _set_size(cluster, real, (change.before[0] - data["memory_mb"], change.before[1] - data["vcores"]))
        if change.request is None:
            _mark_rolled_back(cluster, real)


def correct(cluster: Cluster, container: Container, size: Size) -> None:
    """It ended with another size than ours, so an increase was credited to the wrong one of two neighbours."""
    ours = _size(container)
    _set_size(cluster, container, size)
    node = cluster.nodes.get(container.node or "")
    for key in node.containers if node and ours else ():
        other = cluster.containers[key]
        theirs = _size(other)
        if other.app == container.app and key != container.id and key in cluster.resizes and ours and theirs:
            _set_size(cluster, other, (theirs[0] + ours[0] - size[0], theirs[1] + ours[1] - size[1]))
            return


def adjust(cluster: Cluster, container: Container, difference: Size) -> None:
    """Release 2.8 changes a container in place."""
    size = _size(container)
    _set_size(cluster, container, size and (size[0] + difference[0], size[1] + difference[1]))
    if container.unbooked:
        unseen.lose_queues(cluster)


def _mark_rolled_back(cluster: Cluster, container: Container) -> None:
    for resize in _increases(cluster, container.id, ("applied", "expired")):
        if resize.outcome == "expired" or resize.new_mb > (container.memory_mb or resize.new_mb):
            resize.outcome = "rolled-back"


def _increases(cluster: Cluster, container_id: str, outcomes: tuple[str, ...]) -> list[Resize]:
    return [one for one in cluster.resizes.get(container_id, ()) if one.kind == "increase" and one.outcome in outcomes]


def _advance(cluster: Cluster, change: Change, outcome: str) -> None:
    for resize in cluster.resizes.get(change.container, ()):
        if resize.seq == change.request and resize.outcome in ("pending", "granted"):
            resize.outcome = outcome


def _size(container: Container) -> Size | None:
    return None if container.memory_mb is None else (container.memory_mb, container.vcores or 0)


def _set_size(cluster: Cluster, container: Container, size: Size | None) -> None:
    if size is not None:
        plain.describe(cluster, container.id, {"memory_mb": size[0], "vcores": size[1]})
    elif container.unbooked:
        container.memory_mb = container.vcores = None


EFFECTS: dict[str, Effect] = {
    "resize.requested": request,
    "resize.rolled_back": roll_back,
    "token.expired": expire,
    "container.absorbed": absorb,
}
