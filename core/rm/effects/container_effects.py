"""What the facts of a run do to containers and their changes of size."""

from clew.core.fold import containers as shared
from clew.core.fold.effects import decided
from clew.core.fold.transitions import enter
from clew.core.rm.state import ContainerToken
from clew.core.scheduler import container_accounting, resource_requests
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.state import SchedulerAttempt
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container
from clew.core.state.sizes import size_fields, size_with, stated_size
from clew.events import commands, facts, rm_facts
from clew.events.fields import NoFields
from clew.events.ids import owners_of_container


@decided.instead(facts.CONTAINER_STATE)
def change_state(cluster: Cluster, subject: str, data: facts.ContainerState) -> None:
    """Half of these only hand a container on, which leaves the books as they are."""
    rm, old, new = cluster.rm, data["old"], data["new"]
    if new == "ACQUIRED":
        container = cluster.containers[subject]
        enter(cluster, container, new)
        del rm.scheduler.attempts[container.app].newly_allocated[subject]
        rm.timers[commands.TIMER_TOKENS].watched[subject] = cluster.ms
    elif new == "RUNNING" and old == "ACQUIRED":
        container = cluster.containers[subject]
        enter(cluster, container, new)
        rm.timers[commands.TIMER_TOKENS].watched.pop(subject, None)
        rm.node_managers[container.node or ""].newly_launched.pop(subject, None)
    else:
        shared.change_state(cluster, subject, data)
        _account_for(cluster, cluster.containers[subject], old, new)


def _account_for(cluster: Cluster, container: Container, old: str, new: str) -> None:
    attempt = cluster.rm.scheduler.attempts[container.app]
    if new == "RUNNING":
        _recover(cluster, attempt, container)
    elif new == "ALLOCATED":
        container_accounting.allocate(cluster, cluster.apps[container.app], attempt, container, old == "RESERVED")
        scheduler_of(cluster).note_container(cluster, container, False)
    elif new == "RESERVED":
        container_accounting.reserve(cluster, cluster.apps[container.app], attempt, container)
    else:
        _end(cluster, attempt, container, old)


def _recover(cluster: Cluster, attempt: SchedulerAttempt, container: Container) -> None:
    container_accounting.hold(
        attempt, container, cluster.rm.node_managers[container.node or ""].running[container.id].partition
    )
    scheduler_of(cluster).charge(
        cluster, cluster.apps[container.app], container.partition, size_of(container), reorders=False
    )
    scheduler_of(cluster).note_container(cluster, container, True)


def _end(cluster: Cluster, attempt: SchedulerAttempt, container: Container, old: str) -> None:
    rm, rm_app = cluster.rm, cluster.rm.apps[container.app]
    if container.state != "COMPLETED" and old in ("ACQUIRED", "RUNNING"):
        rm.node_managers[container.node or ""].stop[container.id] = None
        if old == "ACQUIRED":
            rm_app.unstarted[container.id] = token_of(attempt, container)
    if container.exit_status is not None and container.attempt == rm_app.attempt:
        rm_app.finished.append((container.id, container.exit_status))
    rm.timers[commands.TIMER_TOKENS].watched.pop(container.id, None)
    rm.scheduler.warned.pop(container.id, None)
    container_accounting.release(cluster, cluster.apps[container.app], attempt, container)


def token_of(attempt: SchedulerAttempt, container: Container) -> ContainerToken:
    return ContainerToken(size_of(container), container.priority or 0, attempt.containers[container.id])


@decided.before(facts.CONTAINER_RESIZED)
def resize(cluster: Cluster, subject: str, data: facts.ContainerFields) -> None:
    container = cluster.containers[subject]
    before, after = size_of(container), size_with(data["memory_mb"], data["vcores"], data.get("resources"))
    _attempt_of(cluster, subject).confirmed.setdefault(subject, before)
    scheduler_of(cluster).charge(cluster, cluster.apps[container.app], container.partition, minus(after, before))


@decided.on(rm_facts.INCREASE_MERGED)
def merge_increase(cluster: Cluster, subject: str, data: NoFields) -> None:
    """The temporary container hands what it holds to its container, and is left to end with nothing."""
    temporary = cluster.containers[subject]
    container = cluster.containers[temporary.stands_in_for or ""]
    size = plus(size_of(container), size_of(temporary))
    _attempt_of(cluster, subject).confirmed.setdefault(container.id, size_of(container))
    shared.describe(cluster, subject, {"memory_mb": 0, "vcores": 0})
    shared.describe(cluster, container.id, size_fields(size))


@decided.on(rm_facts.ASK_SERVED_LOCALLY)
def serve_locally(cluster: Cluster, subject: str, data: rm_facts.AskServedLocally) -> None:
    app, attempt = cluster.apps[owners_of_container(subject)[0]], _attempt_of(cluster, subject)
    attempt.newly_allocated[subject] = {
        location: resource_requests.use_up(cluster, app, attempt, data["key"], location)
        for location in data["locations"]
    }


@decided.on(rm_facts.RELEASE_DEFERRED)
def defer_release(cluster: Cluster, subject: str, data: NoFields) -> None:
    _attempt_of(cluster, subject).released_early[subject] = None


@decided.on(rm_facts.INCREASE_WITHDRAWN)
def withdraw_increase(cluster: Cluster, subject: str, data: NoFields) -> None:
    resource_requests.withdraw(
        cluster, cluster.apps[cluster.containers[subject].app], _attempt_of(cluster, subject), subject
    )


@decided.on(rm_facts.DECREASE_QUEUED)
def queue_decrease(cluster: Cluster, subject: str, data: rm_facts.DecreaseQueued) -> None:
    """Hadoop carries a decrease in a temporary container, which uses up an id."""
    attempt = _attempt_of(cluster, subject)
    attempt.last_container += 1
    attempt.decreases[subject] = stated_size(data), "rollback" in data


@decided.on(rm_facts.RESIZE_ISSUED)
def issue_resize(cluster: Cluster, subject: str, data: rm_facts.ResizeIssued) -> None:
    container = cluster.containers[subject]
    if data["by"] == "token":
        cluster.rm.timers[commands.TIMER_TOKENS].watched[subject] = cluster.ms
    else:
        cluster.rm.node_managers[container.node or ""].resize[subject] = size_of(container)


@decided.on(rm_facts.RESIZE_REPORTED)
def report_resize(cluster: Cluster, subject: str, data: rm_facts.ResizeReported) -> None:
    _attempt_of(cluster, subject).confirmed[subject] = stated_size(data)
    if data["settled"]:
        cluster.rm.timers[commands.TIMER_TOKENS].watched.pop(subject, None)


@decided.on(facts.TOKEN_EXPIRED)
def expire_token(cluster: Cluster, subject: str, data: facts.TokenExpired) -> None:
    del cluster.rm.timers[commands.TIMER_TOKENS].watched[subject]
    for request in cluster.resizes.get(subject, ()) if data.get("increase") else ():
        if request.kind == "increase" and request.outcome == "applied":
            request.outcome = "expired"


@decided.on(rm_facts.PREEMPTION_WARNED)
def warn(cluster: Cluster, subject: str, data: rm_facts.PreemptionWarned) -> None:
    cluster.rm.scheduler.warned[subject] = cluster.ms
    _attempt_of(cluster, subject).warnings[subject] = None


def _attempt_of(cluster: Cluster, container_id: str) -> SchedulerAttempt:
    return cluster.rm.scheduler.attempts[owners_of_container(container_id)[0]]
