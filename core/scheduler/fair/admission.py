"""Which queue takes an application, and whether `maxRunningApps` lets it run there."""

from clew.core.config.fair import placement
from clew.core.config.fair.names import ALLOCATIONS
from clew.core.config.fair.placement import with_root
from clew.core.scheduler.fair import current_limits, limits, queues
from clew.core.scheduler.fair.context import allocated, queue_settings, settings_of, whole_of
from clew.core.scheduler.protocol import Emitter, Refusal
from clew.core.scheduler.resource_calculator import plus, within
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Size
from clew.core.state.sizes import by_resource, hadoop_text, resources_in
from clew.events import facts, fair_facts, rm_facts
from clew.events.errors import ClewError


def place(cluster: Cluster, user: str, queue: str, app_name: str) -> str:
    """An application for which the rules have no queue is stored all the same, and then rejected."""
    return _placed(cluster, user, queue) or queue


def _placed(cluster: Cluster, user: str, asked: str) -> str | None:
    config = settings_of(cluster)
    existing = {
        path: placement.Existing(queue.leaf, path in config.allocations.declared)
        for path, queue in cluster.rm.scheduler.fair.queues.items()
    }
    applicant = placement.Applicant(user, config.groups.get(user, ()), asked)
    try:
        return placement.place(config.allocations.rules, applicant, existing)
    except ClewError as fault:
        raise Refusal("YarnException", str(fault)) from None


def accept(dispatcher: Emitter, app: App, asked: str, by_rule: bool) -> str | None:
    cluster = dispatcher.cluster
    if not asked.startswith(ROOT) or _placed(cluster, app.user or "", asked) is None:
        return f"Reject application {app.id} submitted by user {app.user} application rejected by placement rules."
    queues.create(dispatcher, asked)
    queue = cluster.rm.scheduler.fair.queues.get(asked)
    if queue is None or not queue.leaf:
        return f"{asked} is not a leaf queue"
    if not app.unmanaged and (lack := _has_none_of(cluster, asked, app.am_size or NOTHING)):
        return f"Cannot submit application {app.id} to queue {asked} because it {lack}"
    return None


def queue_acls(cluster: Cluster, name: str) -> list[tuple[str, str]]:
    values = settings_of(cluster).values

    def acl(path: str, element: str) -> str:
        return values.get(f"{ALLOCATIONS}{path}.{element}") or ("*" if path == ROOT else " ")

    return [(acl(path, "aclSubmitApps"), acl(path, "aclAdministerApps")) for path in limits.lineage(with_root(name))]


def check_ask(cluster: Cluster, app: App, size: Size) -> None:
    if lack := _has_none_of(cluster, app.queue or ROOT, size):
        message = f"Resource request is invalid for application {app.id} because queue {app.queue} {lack}"
        raise Refusal("SchedulerInvalidResourceRequestException", message)


def _has_none_of(cluster: Cluster, path: str, size: Size) -> str | None:
    maximum = limits.max_share(queue_settings(cluster, path), whole_of(cluster), also=resources_in(size))
    if all(most or not wanted for wanted, most in by_resource(size, maximum).values()):
        return None
    shown = hadoop_text(maximum)
    return f"has zero amount of resource for a requested resource! maximum queue resources: {shown}"


def _may_run(cluster: Cluster, path: str | None, user: str | None) -> bool:
    return not any(limit.is_reached for limit in current_limits.running_limits(cluster, path or ROOT, user or ""))


def add_attempt(dispatcher: Emitter, app: App, attempt: str, recovered: bool) -> None:
    """It counts as pending in its queue until its first container, whether or not it may run."""
    dispatcher.emit(rm_facts.ATTEMPT_ADDED, attempt, {"recovered": True} if recovered else {})
    dispatcher.emit(facts.APP_ENQUEUED, app.id, {})
    may_run = _may_run(dispatcher.cluster, app.queue, app.user)
    dispatcher.emit(fair_facts.APP_MADE_RUNNABLE if may_run else rm_facts.APP_DEFERRED, app.id, {})


def remove_attempt(dispatcher: Emitter, app: App, attempt: str) -> None:
    dispatcher.emit(facts.APP_DEQUEUED, app.id, {})
    dispatcher.emit(rm_facts.ATTEMPT_REMOVED, attempt, {})
    admit_held_back(dispatcher)


def admit_held_back(dispatcher: Emitter) -> None:
    cluster = dispatcher.cluster
    for app in [cluster.apps[app_id] for app_id in cluster.rm.scheduler.fair.held_back]:
        if _may_run(cluster, app.queue, app.user):
            dispatcher.emit(fair_facts.APP_MADE_RUNNABLE, app.id, {})


def move(dispatcher: Emitter, app: App, queue: str, by: str) -> None:
    cluster, target = dispatcher.cluster, placement.with_root(queue)
    state = cluster.rm.scheduler.fair
    if target not in state.queues or not state.queues[target].leaf:
        raise Refusal("YarnException", f"Target queue {queue} not found or is not a leaf queue.")
    if target == app.queue:
        return
    if app.id not in state.held_back:
        _check_move(cluster, app, target)
    dispatcher.emit(facts.APP_MOVED, app.id, {"queue": target, "by": by})
    admit_held_back(dispatcher)


def _check_move(cluster: Cluster, app: App, target: str) -> None:
    """Hadoop counts a running application against its own limits, so a full user or common parent refuses it too."""
    moving = f"Moving app attempt {app.attempt} to queue {target} would violate"
    for limit in current_limits.running_limits(cluster, target, app.user or ""):
        if limit.is_reached:
            whose = f"queue {limit.path}" if limit.path else f"user {app.user}"
            raise Refusal("YarnException", f"{moving} maxRunningApps constraints on {whose}")
    for path in limits.lineage(target):
        if f"{app.queue}.".startswith(f"{path}."):
            return
        wanted = plus(allocated(cluster.queues[path].usage), allocated(app.usage))
        if not within(wanted, limits.max_share(queue_settings(cluster, path), whole_of(cluster))):
            raise Refusal("YarnException", f"{moving} queue maxShare constraints on queue {path}")
