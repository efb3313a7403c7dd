"""Giving a change of size to the real container, and taking it back when a later line shows that it was another's.

Equal increases on one node are served by priority, which is not logged. The books choose the lowest id, which keeps
every sum right, and the alternatives' own sizes are unknown until all have grown or each one's audit line gives it.
"""

from clew.core.fold import containers as shared
from clew.core.inference import earlier_containers
from clew.core.inference.hindsight import sightings
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container, Resize, Size
from clew.core.state.inference import Change, Resizing
from clew.core.state.sizes import size_fields


def apply(cluster: Cluster, resizing: Resizing, change: Change, added: Size) -> None:
    real = alive(cluster, change.container)
    if real is None:
        return
    change.before = size = real.size
    if change.grows and size:
        set_size(cluster, real, plus(size, added))
    elif not change.grows and (change.size or real.unbooked):
        set_size(cluster, real, change.size)
    advance(cluster, change, "applied")
    if change.request is None:
        _mark_rolled_back(cluster, real)
    if change.alternatives:
        resizing.ambiguous |= dict.fromkeys([real.id, *change.alternatives], added)
    _review_ambiguity(cluster, resizing)


def check(cluster: Cluster, resizing: Resizing, change: Change, released: Size) -> None:
    """A temporary container releases what a decrease gave back; for an increase nothing, if the real one lived."""
    real = alive(cluster, change.container)
    if not change.grows:
        if real and change.before:
            set_size(cluster, real, minus(change.before, released))
        if real and change.request is None:
            _mark_rolled_back(cluster, real)
        return
    has_grown = released == (0, 0)
    waiting = [key for key in change.alternatives if key in resizing.increases]
    alternatives = [key for key in waiting if bool(alive(cluster, key)) == has_grown]
    if has_grown == bool(real) or not alternatives or change.size is None:
        return
    if real and change.before:
        set_size(cluster, real, change.before)
    other = resizing.increases.pop(alternatives[0])
    other.alternatives = alternatives[1:]
    resizing.increases[change.container] = Change(change.container, True, change.size, change.node, change.request)
    advance(cluster, change, "pending", ("applied",))
    apply(cluster, resizing, other, change.size)


def correct(cluster: Cluster, container: Container, size: Size) -> None:
    """The audit line of its end gives a container's true size. What we had too much or too little is another one's."""
    ours, resizing = container.size, cluster.inference.resizing.get(container.app)
    set_size(cluster, container, size)
    container.possible_increase = None
    if resizing is None or container.id not in resizing.ambiguous or ours is None or ours == size:
        return
    surplus = minus(ours, size)
    for key in resizing.ambiguous:
        other = alive(cluster, key)
        if other and other.node == container.node and (key in resizing.increases) == (surplus[:2] > (0, 0)):
            adjust(cluster, other, surplus)
            waits, served = (container.id, key) if surplus[:2] > (0, 0) else (key, container.id)
            if change := resizing.increases.pop(served, None):
                resizing.increases[waits] = Change(waits, True, change.size, change.node)
            return


def adjust(cluster: Cluster, container: Container, difference: Size) -> None:
    size = container.size
    set_size(cluster, container, size and plus(size, difference))
    if container.unbooked:
        sightings.resize(cluster, container)
        earlier_containers.invalidate_queues(cluster)


def _review_ambiguity(cluster: Cluster, resizing: Resizing) -> None:
    under_way = {*resizing.increases, *(one.container for one in resizing.carried.values() if not one.dropped)}
    is_ambiguous = not under_way.isdisjoint(resizing.ambiguous)
    for key, size in resizing.ambiguous.items():
        if container := alive(cluster, key):
            container.possible_increase = size if is_ambiguous else None
    if not is_ambiguous:
        resizing.ambiguous.clear()


def _mark_rolled_back(cluster: Cluster, container: Container) -> None:
    for resize in increases(cluster, container.id, ("applied", "expired")):
        if resize.outcome == "expired" or resize.new_mb > (container.memory_mb or resize.new_mb):
            resize.outcome = "rolled-back"


def increases(cluster: Cluster, container_id: str, outcomes: tuple[str, ...]) -> list[Resize]:
    return [one for one in cluster.resizes.get(container_id, ()) if one.kind == "increase" and one.outcome in outcomes]


def advance(cluster: Cluster, change: Change, outcome: str, after: tuple[str, ...] = ("pending", "granted")) -> None:
    """Sets the outcome of the change's row in `resizes`."""
    for resize in cluster.resizes.get(change.container, ()):
        if resize.seq == change.request and resize.outcome in after:
            resize.outcome = outcome


def alive(cluster: Cluster, container_id: str) -> Container | None:
    container = cluster.containers.get(container_id)
    return container if container is not None and container.ended is None else None


def set_size(cluster: Cluster, container: Container, size: Size | None) -> None:
    if size is not None:
        shared.describe(cluster, container.id, size_fields(size))
    elif container.unbooked:
        container.set_size(None)
