"""What the scheduler notes when an attempt gains or loses a container. The shared books are already up to date."""

from clew.core.scheduler import resource_requests
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.resource_calculator import minus
from clew.core.scheduler.state import SchedulerAttempt, key_of
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, NOTHING, App, Container


def allocate(cluster: Cluster, app: App, attempt: SchedulerAttempt, container: Container, was_reserved: bool) -> None:
    """A fulfilled reservation is already charged, and Hadoop forgets to put its application in fair order."""
    key = key_of(container)
    hold(attempt, container, app.demands[key].partition)
    served = resource_requests.use_up(cluster, app, attempt, key, ANYWHERE)
    attempt.newly_allocated.setdefault(container.id, {})[ANYWHERE] = served
    if container.stands_in_for:
        attempt.increases[container.id] = container.stands_in_for
    if was_reserved:
        _drop_reservation(attempt, container)
    else:
        attempt.last_container += 1
        scheduler_of(cluster).charge(cluster, app, container.partition, size_of(container))


def hold(attempt: SchedulerAttempt, container: Container, asked_partition: str) -> None:
    attempt.containers[container.id] = asked_partition
    if container.partition and not asked_partition:
        attempt.borrowed[container.id] = None
    if len(attempt.containers) > attempt.most_containers:
        attempt.most_containers += 1


def reserve(cluster: Cluster, app: App, attempt: SchedulerAttempt, container: Container) -> None:
    key = key_of(container)
    attempt.last_container += 1
    attempt.reservations.setdefault(key, {})[container.node or ""] = container.id
    if container.partition and not app.demands[key].partition:
        attempt.borrowed[container.id] = None
    _reset_renewals(attempt, key)
    scheduler_of(cluster).charge(cluster, app, container.partition, size_of(container))


def release(cluster: Cluster, app: App, attempt: SchedulerAttempt, container: Container) -> None:
    """Of a container or a reservation."""
    asked_partition = attempt.containers.pop(container.id, None)
    scheduler_of(cluster).charge(cluster, app, container.partition, minus(NOTHING, size_of(container)))
    if asked_partition is None:
        _drop_reservation(attempt, container)
    elif asks := attempt.newly_allocated.pop(container.id, None):
        resource_requests.give_back(cluster, app, container, asked_partition, asks)
    for by_container in (attempt.borrowed, attempt.increases, attempt.decreases, attempt.confirmed, attempt.warnings):
        if by_container:
            by_container.pop(container.id, None)


def _drop_reservation(attempt: SchedulerAttempt, container: Container) -> None:
    key = key_of(container)
    del attempt.reservations[key][container.node or ""]
    if not attempt.reservations[key]:
        del attempt.reservations[key]
    _reset_renewals(attempt, key)


def _reset_renewals(attempt: SchedulerAttempt, key: str) -> None:
    if counts := attempt.counters.get(key):
        attempt.counters[key] = counts[0], counts[1], 0
