"""What the scheduler notes when an attempt gains or loses a container. The shared books are already up to date."""

from clew.core.config.arithmetic import Size
from clew.core.scheduler import resource_requests
from clew.core.scheduler.capacity import users
from clew.core.scheduler.capacity.container_allocator import size_of
from clew.core.scheduler.capacity.context import frame_of
from clew.core.scheduler.state import ANYWHERE, Claim
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App, Container


def allocate(cluster: Cluster, app: App, claim: Claim, container: Container, was_reserved: bool) -> None:
    """A fulfilled reservation is already charged, and Hadoop forgets to put its application in fair order."""
    key = resource_requests.key_of(container)
    hold(claim, container, claim.demands[key].partition)
    claim.unclaimed.setdefault(container.id, {})[ANYWHERE] = resource_requests.use_up(
        cluster, app, claim, key, ANYWHERE
    )
    if container.stands_in_for:
        claim.increases[container.id] = container.stands_in_for
    if was_reserved:
        _drop_reservation(claim, container)
    else:
        claim.last_container += 1
        charge(cluster, app, container.partition, size_of(container))


def hold(claim: Claim, container: Container, asked_partition: str) -> None:
    claim.containers[container.id] = asked_partition
    if container.partition and not asked_partition:
        claim.borrowed[container.id] = None
    if len(claim.containers) > claim.most_containers:
        claim.most_containers += 1


def reserve(cluster: Cluster, app: App, claim: Claim, container: Container) -> None:
    key = resource_requests.key_of(container)
    claim.last_container += 1
    claim.reservations.setdefault(key, {})[container.node or ""] = container.id
    if container.partition and not claim.demands[key].partition:
        claim.borrowed[container.id] = None
    _reset_renewals(claim, key)
    charge(cluster, app, container.partition, size_of(container))


def release(cluster: Cluster, app: App, claim: Claim, container: Container) -> None:
    """Of a container or a reservation."""
    asked_partition = claim.containers.pop(container.id, None)
    charge(cluster, app, container.partition, (-(container.memory_mb or 0), -(container.vcores or 0)))
    if asked_partition is None:
        _drop_reservation(claim, container)
    elif asks := claim.unclaimed.pop(container.id, None):
        resource_requests.give_back(cluster, app, container, asked_partition, asks)
    for by_container in (claim.borrowed, claim.increases, claim.decreases, claim.confirmed, claim.warnings):
        if by_container:
            by_container.pop(container.id, None)


def charge(cluster: Cluster, app: App, partition: str, change: Size, unsorts: bool = True) -> None:
    frame, path = frame_of(cluster), app.queue or ROOT
    leaf = cluster.rm.scheduler.leaves[path]
    users.charge(frame, leaf, app.user or "", partition, change)
    if unsorts and frame.config.queues[path].ordering_policy == "fair":
        leaf.unsorted[app.id] = None


def _drop_reservation(claim: Claim, container: Container) -> None:
    key = resource_requests.key_of(container)
    del claim.reservations[key][container.node or ""]
    if not claim.reservations[key]:
        del claim.reservations[key]
    _reset_renewals(claim, key)


def _reset_renewals(claim: Claim, key: str) -> None:
    if tally := claim.tallies.get(key):
        claim.tallies[key] = tally[0], tally[1], 0
