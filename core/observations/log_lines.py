"""A log that goes on between polls. These steps are added only once a store has a poll, so a log alone pays nothing."""

from typing import Any, cast

from msgspec.structs import replace

from clew.core.fold.effects import observed
from clew.core.inference import asks, earlier_containers
from clew.core.lifecycles import CONTAINER
from clew.core.observations import queues
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container, Entity
from clew.core.state.ledger import HOLDING, book, set_untracked, unbook
from clew.core.state.sizes import added, packed
from clew.events import facts, log_facts
from clew.events.definition import EventType
from clew.events.fields import NoFields
from clew.events.ids import owners_of_container


def _hand_over(cluster: Cluster, entity: Entity | None, old: str) -> None:
    """A poll can be ahead of the log, and shows fewer states. The log's own account is then no illegal transition."""
    if entity is not None and cluster.polls.adopted.pop(entity.id, False) is None:
        entity.state = None if old == "NEW" else old


@observed.before(facts.APP_STATE)
def take_over_app(cluster: Cluster, subject: str, data: facts.AppState) -> None:
    _hand_over(cluster, cluster.apps.get(subject), data["old"])


@observed.before(facts.ATTEMPT_STATE)
def take_over_attempt(cluster: Cluster, subject: str, data: facts.AttemptState) -> None:
    _hand_over(cluster, cluster.attempts.get(subject), data["old"])


@observed.before(facts.NODE_STATE)
def take_over_node(cluster: Cluster, subject: str, data: facts.NodeState) -> None:
    _hand_over(cluster, cluster.nodes.get(subject), data["old"])


@observed.before(facts.CONTAINER_STATE)
def take_over_container(cluster: Cluster, subject: str, data: facts.ContainerState) -> None:
    container, old = cluster.containers.get(subject), data["old"]
    if container and cluster.polls.adopted.pop(subject, False) is None:
        unbook(cluster, container)
        container.state, container.ended = None if old == "NEW" else old, None
        book(cluster, container)
    app = cluster.apps.get(owners_of_container(subject)[0])
    if app is None or old not in HOLDING:
        return
    if app.untracked and app.untracked.containers > 0 and (container is None or container.unbooked):
        container = earlier_containers.adopt(cluster, subject)
        container.state = container.state or old  # It is part of the polled total, so no grant is missing.
        if data["new"] in CONTAINER.final:
            _depart(cluster, container)
    if data["new"] in ("KILLED", "EXPIRED") and _has_polled_asks(cluster, app.id):
        asks.forget(cluster, app)


def _has_polled_asks(cluster: Cluster, app_id: str) -> bool:
    """Those that DEBUG lines keep up to date need no guesses."""
    return app_id in cluster.known.apps_with_asks and app_id not in cluster.debug.apps


def _depart(cluster: Cluster, container: Container) -> None:
    app = cluster.apps[container.app]
    if app.untracked is None:
        return
    left = replace(app.untracked, containers=app.untracked.containers - 1)
    if left.containers:
        left.unsized_containers += 1
        cluster.polls.departed[container.id] = None
    else:
        left.allocated_mb = left.allocated_vcores = left.unsized_containers = 0
        left.allocated_custom = ()
    set_untracked(cluster, app, left)


@observed.on(log_facts.CONTAINER_DISCHARGED)
def size_departure(cluster: Cluster, subject: str, data: log_facts.ContainerCharged) -> None:
    if "memory_mb" not in data or cluster.polls.departed.pop(subject, False) is not None:
        return
    app = cluster.apps[cluster.containers[subject].app]
    if (before := app.untracked) and before.unsized_containers:
        left = replace(
            before,
            allocated_mb=before.allocated_mb - data["memory_mb"],
            allocated_vcores=before.allocated_vcores - data.get("vcores", 0),
            allocated_custom=added(before.allocated_custom, packed(data.get("resources")), -1),
            unsized_containers=before.unsized_containers - 1,
        )
        set_untracked(cluster, app, left)


@observed.on(cast("EventType[Any]", log_facts.CONTAINER_ASSIGNED))
@observed.on(cast("EventType[Any]", log_facts.CONTAINER_CHARGED))
def use_up_ask(cluster: Cluster, subject: str, data: Any) -> None:
    """A grant has one of these lines or both, depending on the scheduler and the audit log."""
    container, is_new = cluster.containers[subject], subject != cluster.polls.last_grant
    if is_new and _has_polled_asks(cluster, container.app) and container.state == "ALLOCATED":
        cluster.polls.last_grant = subject
        asks.use_up(cluster, cluster.apps[container.app], container)


@observed.on(facts.ATTEMPT_STATE)
def expect_asks(cluster: Cluster, subject: str, data: facts.AttemptState) -> None:
    """An attempt asks for its AM once it is scheduled, and its AM for the rest once it has registered."""
    app = cluster.apps[cluster.attempts[subject].app]
    if app.id in cluster.debug.apps:
        return
    if data["new"] in ("SCHEDULED", "RUNNING"):
        asks.forget(cluster, app)
    elif data["new"] == "ALLOCATED_SAVING":
        asks.adopt(cluster, app, [])
        queues.sum_asks(cluster, app)


@observed.on(log_facts.ATTEMPT_DONE)
def drop_attempt(cluster: Cluster, subject: str, data: NoFields) -> None:
    app = cluster.apps[cluster.attempts[subject].app]
    asks.adopt(cluster, app, [])
    queues.sum_asks(cluster, app)
    if app.untracked:
        set_untracked(cluster, app, None)


@observed.on(facts.APP_MOVED)
def forget_asks(cluster: Cluster, subject: str, data: facts.AppMoved) -> None:
    for queue in cluster.queues.values():
        if queue.untracked_pending_mb:
            queue.untracked_pending_mb = None
            cluster.touch_queue(queue.id)


@observed.on(log_facts.QUEUES_APPLIED)
@observed.on(facts.NODE_ADDED)
@observed.on(facts.NODE_REMOVED)
def forget_limits(cluster: Cluster, subject: object, data: NoFields) -> None:
    if cluster.scheduler != "fair" and cluster.polls.has_limits:
        queues.forget_limits(cluster)


@observed.on(facts.RM_STARTED)
def restart(cluster: Cluster, subject: None, data: facts.RmStarted) -> None:
    cluster.known.gap = None
    for app in cluster.apps.values():
        set_untracked(cluster, app, None)
    for queue in cluster.queues.values():
        queue.untracked_pending_mb = None
    for notes in (cluster.polls.adopted, cluster.polls.differences, cluster.polls.unlisted, cluster.polls.departed):
        notes.clear()
