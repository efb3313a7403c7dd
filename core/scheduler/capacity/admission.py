"""Which applications a queue accepts, which of them it lets run, and which of those get to start an AM."""

from clew.core.config.capacity.effective import application_limits
from clew.core.config.capacity.model import QueueConfig
from clew.core.scheduler.capacity import activation, limits, users
from clew.core.scheduler.capacity.context import context_of, settings_of
from clew.core.scheduler.protocol import Emitter, Refusal
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Size
from clew.events import facts, rm_facts


def accept(dispatcher: Emitter, app: App, asked: str) -> str | None:
    config, apps = settings_of(dispatcher.cluster), dispatcher.cluster.rm.apps
    if len(apps) > config.max_applications <= sum(rm_app.accepted for rm_app in apps.values()):
        return f"Maximum system application limit reached,cannot accept submission of application: {app.id}"
    if (queue := config.find(asked)) is None:
        kind = "ambiguous" if config.is_ambiguous(asked) else "unknown"
        return f"Application {app.id} submitted by user {app.user} to {kind} queue: {asked}"
    if not queue.leaf:
        return f"Application {app.id} submitted by user : {app.user} to non-leaf queue : {asked}"
    return _objection(dispatcher.cluster, app, queue)


def _objection(cluster: Cluster, app: App, queue: QueueConfig) -> str | None:
    """Why a leaf would not take one more application, in Hadoop's words."""
    context, scheduler = context_of(cluster), cluster.rm.scheduler
    leaf = scheduler.capacity.leaves[queue.path]
    refusal = f"accept submission of application: {app.id}"
    for above in cluster.lineage(queue.path):
        if above.id in scheduler.capacity.stopped:
            return f"Queue {above.id} is STOPPED. Cannot {refusal}"
    if context.config.is_managed(queue):
        return None
    most, most_for_user = application_limits(context.config, queue, context.shares, context.whole)
    held_back = sum(cluster.apps[other].queue == queue.path for other in scheduler.capacity.held_back)
    if (count := sum(leaf.app_counts()) + held_back) >= most:
        return f"Queue {queue.path} already has {count} applications, cannot {refusal}"
    user = leaf.users.get(app.user or "")
    if (count := user.active_apps + user.pending_apps if user else 0) >= most_for_user:
        return f"Queue {queue.path} already has {count} applications from user {app.user} cannot {refusal}"
    return None


def add_attempt(dispatcher: Emitter, app: App, attempt: str, recovered: bool) -> None:
    """Puts it in its queue, unless too many run in parallel."""
    if dispatcher.cluster.rm.scheduler.cluster_changed:
        rebalance(dispatcher, for_attempt=True)
    dispatcher.emit(rm_facts.ATTEMPT_ADDED, attempt, {"recovered": True} if recovered else {})
    if _may_run(dispatcher.cluster, app):
        _enqueue(dispatcher, app)
    else:
        dispatcher.emit(rm_facts.APP_DEFERRED, app.id, {})


def remove_attempt(dispatcher: Emitter, app: App, attempt: str) -> None:
    ran = app.id in dispatcher.cluster.rm.scheduler.capacity.runnable
    if app.activation:
        dispatcher.emit(facts.APP_DEQUEUED, app.id, {})
    dispatcher.emit(rm_facts.ATTEMPT_REMOVED, attempt, {})
    activate(dispatcher, app.queue or ROOT)
    if ran:
        admit_held_back(dispatcher, after=app)


def admit_held_back(dispatcher: Emitter, after: App | None = None) -> None:
    """After one application has left, only those under a limit that it has just opened get a chance."""
    cluster = dispatcher.cluster
    held_back = [cluster.apps[app_id] for app_id in cluster.rm.scheduler.capacity.held_back]
    if after and held_back:
        opened = {scope for scope, room in _parallel_room(cluster, after).items() if room == 1}
        held_back = [app for app in held_back if opened & _parallel_room(cluster, app).keys()]
    for app in held_back:
        if _may_run(cluster, app):
            _enqueue(dispatcher, app)


def _may_run(cluster: Cluster, app: App) -> bool:
    return min(_parallel_room(cluster, app).values()) > 0


def _parallel_room(cluster: Cluster, app: App) -> dict[tuple[str, str], int]:
    """How many more applications its user, and each of its queues, may run."""
    config, state, user = settings_of(cluster), cluster.rm.scheduler.capacity, app.user or ""
    most = config.user_max_parallel_apps.get(user, config.default_user_max_parallel_apps)
    room = {("user", user): most - state.parallel_by_user.get(user, 0)}
    for queue in cluster.lineage(app.queue):
        running = (
            queue.active_apps + queue.pending_apps
            if queue.id == app.queue
            else state.parallel_by_parent.get(queue.id, 0)
        )
        room["queue", queue.id] = config.queues[queue.id].max_parallel_apps - running
    return room


def _enqueue(dispatcher: Emitter, app: App) -> None:
    dispatcher.emit(facts.APP_ENQUEUED, app.id, {})
    context = context_of(dispatcher.cluster)
    if context.calculator.any_positive(context.whole):
        activate(dispatcher, app.queue or ROOT)


def activate(dispatcher: Emitter, path: str) -> None:
    """Goes through the waiting applications. The first user's AM limit serves for all, whatever their weights."""
    cluster, context = dispatcher.cluster, context_of(dispatcher.cluster)
    leaf, queue = cluster.rm.scheduler.capacity.leaves[path], context.config.queues[path]
    queue_limits: dict[str, Size] = {}
    user_limits: dict[str, Size] = {}
    for app_id, entry in activation.waiting_list(cluster, leaf):
        user, partition = entry.user, entry.partition
        if partition not in queue_limits:
            queue_limits[partition] = limits.am_limit(context, queue, partition, leaf.current_limit).limit
        held, ceiling = leaf.am_used.get(partition, NOTHING), queue_limits[partition]
        if not limits.am_is_admitted(context, entry.size, held, ceiling, held):
            if cluster.partitions or limits.am_is_admitted(context, context.calculator.step, held, ceiling, held):
                continue
            return  # Not even the smallest AM would fit.
        if partition not in user_limits:
            competitors = users.competitors(leaf)
            user_limits[partition] = limits.user_am_limit(context, queue, partition, user, competitors, ceiling).limit
        own = leaf.users[user].am_used.get(partition, NOTHING) if user in leaf.users else NOTHING
        if not limits.am_is_admitted(context, entry.size, own, user_limits[partition], held):
            continue
        if app_id in leaf.departed_waiting:
            dispatcher.emit(rm_facts.DEPARTED_APP_ACTIVATED, path, {"app": app_id})
        else:
            dispatcher.emit(facts.APP_ACTIVATED, app_id, {})


def rebalance(dispatcher: Emitter, for_attempt: bool = False, under: str | None = None) -> None:
    """After any change to the nodes or the settings, or `under` a parent whose children have changed.

    With no application to notice, it waits for the first.
    """
    if not for_attempt and not dispatcher.cluster.rm.scheduler.attempts:
        return
    scope: rm_facts.QueuesRebalanced = {"under": under} if under else {}
    dispatcher.emit(rm_facts.QUEUES_REBALANCED, None, scope)
    for path, leaf in dispatcher.cluster.rm.scheduler.capacity.leaves.items():
        if (leaf.waiting or leaf.departed_waiting) and path.startswith(f"{under or ROOT}."):
            activate(dispatcher, path)
    dispatcher.emit(rm_facts.QUEUES_RECONSIDERED, None, scope)


def move(dispatcher: Emitter, app: App, queue: str, by: str) -> None:
    cluster = dispatcher.cluster
    source, target = app.queue or ROOT, _destination(cluster, app, queue)
    scheduled, queued = app.id in cluster.rm.scheduler.attempts, app.activation is not None
    if scheduled:
        dispatcher.emit(rm_facts.APP_DETACHED, app.id, {"queue": target})
    if queued:
        dispatcher.emit(facts.APP_DEQUEUED, app.id, {})
        activate(dispatcher, source)
    dispatcher.emit(facts.APP_MOVED, app.id, {"queue": target, "by": by})
    if queued:
        _enqueue(dispatcher, app)
    if scheduled:
        dispatcher.emit(rm_facts.APP_ATTACHED, app.id, {"source": source})


def _destination(cluster: Cluster, app: App, name: str) -> str:
    queue, attempt = settings_of(cluster).find(name), cluster.rm.scheduler.attempts.get(app.id)
    if queue is None or not queue.leaf:
        raise Refusal("YarnException", f"The specified Queue: {name} is not a leaf queue, or doesn't exist")
    for partition in attempt.partitions if attempt else ():
        if not queue.can_access(partition):
            raise Refusal("YarnException", f"{queue.path} has no access to the partition {partition}")
    if reason := _objection(cluster, app, queue):
        raise Refusal("YarnException", reason)
    return queue.path
