"""Queues that the built-in RM creates for an application, and the two monitors that fund and delete them."""

from contextlib import suppress

from clew.core.config.capacity import templates
from clew.core.config.capacity.model import CapacityConfig, QueueConfig
from clew.core.config.properties import CS
from clew.core.scheduler.capacity import admission, entitlements
from clew.core.scheduler.capacity.context import settings_of
from clew.core.scheduler.capacity.current_shares import created_queues, listed_config
from clew.core.scheduler.protocol import Emitter
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App
from clew.events import commands, facts, rm_facts
from clew.events.errors import ClewError


def accept(dispatcher: Emitter, app: App, asked: str, by_rule: bool) -> str | None:
    """A managed parent creates a leaf for anyone, and then takes only what a mapping has sent there."""
    config = settings_of(dispatcher.cluster)
    if config.find(asked) is None and not config.is_ambiguous(asked):
        try:
            create(dispatcher, asked)
        except ClewError as fault:
            if by_rule:
                return f"Application {app.id} submission by user : {app.user} to  queue : {asked} failed : {fault}"
        config = settings_of(dispatcher.cluster)
    if (queue := config.find(asked)) and config.is_managed(queue) and not by_rule:
        return (
            f"Application {app.id} submission by user : {app.user} to specified queue : {asked}  is prohibited. "
            f"Verify automatic queue mapping for user exists in {CS}queue-mappings"
        )
    return admission.accept(dispatcher, app, asked)


def create(dispatcher: Emitter, name: str) -> None:
    """Raises ClewError, with the reason, if Hadoop would not."""
    cluster, paths = dispatcher.cluster, _missing(dispatcher.cluster, name)
    for path in paths:
        parent = settings_of(cluster).queues[path.rpartition(".")[0]]
        data: facts.QueueCreated = {"leaf": path == paths[-1]}
        if parent.creates_children == "legacy" and (unfunded := entitlements.unfunded_at_creation(cluster, parent)):
            if "" in unfunded and parent.creation and parent.creation.fails_when_full:
                raise ClewError(f"{parent.path} has no capacity left, and fail-on-exceeding-parent-capacity is set")
            data["unfunded"] = unfunded
        if cluster.rm.scheduler.cluster_changed:
            admission.rebalance(dispatcher, for_attempt=True)
        dispatcher.emit(facts.QUEUE_CREATED, path, data)
        admission.rebalance(dispatcher, for_attempt=True, under=parent.path)


def restore(dispatcher: Emitter, path: str) -> None:
    if settings_of(dispatcher.cluster).find(path) is None:
        with suppress(ClewError):
            create(dispatcher, path)


def _missing(cluster: Cluster, name: str) -> list[str]:
    paths = templates.missing_queues(settings_of(cluster), name)
    _with_queues(cluster, paths)  # A template that cannot be read fails the creation, and not the RM.
    return paths


def _with_queues(cluster: Cluster, paths: list[str]) -> CapacityConfig:
    more = {path: templates.CreatedQueue(path == paths[-1]) for path in paths}
    return templates.with_created(
        listed_config(cluster) or settings_of(cluster), cluster.settings, created_queues(cluster) | more
    )


def as_if_created(cluster: Cluster, name: str) -> tuple[CapacityConfig, QueueConfig | None]:
    """The settings and the queue as they would be once it was created. If it cannot be, its parent stands in."""
    config = settings_of(cluster)
    if queue := config.find(name):
        return config, queue
    try:
        paths = _missing(cluster, name)
    except ClewError:
        return config, config.queues.get(name.rpartition(".")[0])
    config = _with_queues(cluster, paths)
    return config, config.queues[paths[-1]]


def fund(dispatcher: Emitter, afresh: bool = False) -> None:
    for path, unfunded in entitlements.changes(dispatcher.cluster, afresh).items():
        dispatcher.emit(rm_facts.QUEUE_FUNDED, path, {"unfunded": unfunded})


def empty_queues(cluster: Cluster) -> list[str]:
    """The flexibly created ones that could be deleted."""
    config, state = settings_of(cluster), cluster.rm.scheduler.capacity
    busy = {cluster.apps[app_id].queue for app_id in cluster.rm.scheduler.attempts}
    created = map(config.queues.__getitem__, config.templates)
    removable = (queue.path for queue in created if queue.removable and not config.is_managed(queue))
    return [path for path in removable if path not in busy and not state.children.get(path)]


def has_work(cluster: Cluster, timer: str) -> bool:
    if timer == commands.TIMER_QUEUE_FUNDING:
        return bool(entitlements.changes(cluster))
    return bool(cluster.rm.scheduler.capacity.found_empty or empty_queues(cluster))


def on_timer(dispatcher: Emitter, timer: str) -> None:
    """A queue is deleted when two checks in a row have found it empty."""
    if timer == commands.TIMER_QUEUE_FUNDING:
        fund(dispatcher)
        return
    empty, before = empty_queues(dispatcher.cluster), dispatcher.cluster.rm.scheduler.capacity.found_empty
    dispatcher.emit(rm_facts.QUEUES_FOUND_EMPTY, None, {"queues": [path for path in empty if path not in before]})
    for path in filter(before.__contains__, empty):
        if dispatcher.cluster.rm.scheduler.cluster_changed:
            admission.rebalance(dispatcher, for_attempt=True)
        dispatcher.emit(facts.QUEUE_REMOVED, path, {})
        admission.rebalance(dispatcher, for_attempt=True, under=path.rpartition(".")[0])
