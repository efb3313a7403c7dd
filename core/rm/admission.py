"""Which applications a queue accepts, which of them it lets run, and which of those get to start an AM."""

from clew.core.config import QueueConfig, application_limits
from clew.core.config.arithmetic import NOTHING, Size
from clew.core.rm.dispatcher import Dispatcher
from clew.core.scheduler.capacity import activation, limits, users
from clew.core.scheduler.capacity.context import frame_of, settings_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App


def objection(cluster: Cluster, app: App, queue: QueueConfig) -> str | None:
    """Why a leaf would not take one more application, in Hadoop's words."""
    frame, scheduler = frame_of(cluster), cluster.rm.scheduler
    leaf = scheduler.leaves[queue.path]
    refusal = f"accept submission of application: {app.id}"
    for above in cluster.lineage(queue.path):
        if above.id in scheduler.stopped:
            return f"Queue {above.id} is STOPPED. Cannot {refusal}"
    most, most_for_user = application_limits(frame.config, queue, frame.shares, frame.whole)
    held_back = sum(cluster.apps[other].queue == queue.path for other in scheduler.held_back)
    if (count := sum(activation.counts(leaf)) + held_back) >= most:
        return f"Queue {queue.path} already has {count} applications, cannot {refusal}"
    user = leaf.members.get(app.user or "")
    if (count := user.active_apps + user.pending_apps if user else 0) >= most_for_user:
        return f"Queue {queue.path} already has {count} applications from user {app.user} cannot {refusal}"
    return None


def admit(dispatcher: Dispatcher, app: App) -> None:
    """Puts an attempt that the scheduler has just taken on in its queue, unless too many run in parallel."""
    if _may_run(dispatcher.cluster, app):
        enqueue(dispatcher, app)
    else:
        dispatcher.emit("app.deferred", app.id, {})


def admit_held_back(dispatcher: Dispatcher, after: App | None = None) -> None:
    """After one application has left, only those under a limit that it has just opened get a chance."""
    cluster = dispatcher.cluster
    held_back = [cluster.apps[app_id] for app_id in cluster.rm.scheduler.held_back]
    if after and held_back:
        opened = {scope for scope, room in _parallel_room(cluster, after).items() if room == 1}
        held_back = [app for app in held_back if opened & _parallel_room(cluster, app).keys()]
    for app in held_back:
        if _may_run(cluster, app):
            enqueue(dispatcher, app)


def _may_run(cluster: Cluster, app: App) -> bool:
    return min(_parallel_room(cluster, app).values()) > 0


def _parallel_room(cluster: Cluster, app: App) -> dict[tuple[str, str], int]:
    """How many more applications its user, and each of its queues, may run."""
    config, scheduler, user = settings_of(cluster), cluster.rm.scheduler, app.user or ""
    most = config.user_max_parallel_apps.get(user, config.default_user_max_parallel_apps)
    room = {("user", user): most - scheduler.parallel_by_user.get(user, 0)}
    for queue in cluster.lineage(app.queue):
        running = (
            queue.active_apps + queue.pending_apps
            if queue.id == app.queue
            else scheduler.parallel_by_parent.get(queue.id, 0)
        )
        room["queue", queue.id] = config.queues[queue.id].max_parallel_apps - running
    return room


def enqueue(dispatcher: Dispatcher, app: App) -> None:
    dispatcher.emit("app.enqueued", app.id, {})
    frame = frame_of(dispatcher.cluster)
    if frame.calculator.any_positive(frame.whole):
        activate(dispatcher, app.queue or ROOT)


def activate(dispatcher: Dispatcher, path: str) -> None:
    """Goes through the waiting applications. The first user's AM limit serves for all, whatever their weights."""
    cluster, frame = dispatcher.cluster, frame_of(dispatcher.cluster)
    leaf, queue = cluster.rm.scheduler.leaves[path], frame.config.queues[path]
    queue_limits: dict[str, Size] = {}
    user_limits: dict[str, Size] = {}
    for app_id, seat in activation.waiting_list(cluster, leaf):
        user, partition = seat.user, seat.partition
        if partition not in queue_limits:
            queue_limits[partition] = limits.am_limit(frame, queue, partition, leaf.reach).limit
        held, ceiling = leaf.masters.get(partition, NOTHING), queue_limits[partition]
        if not limits.am_is_admitted(frame, seat.size, held, ceiling, held):
            if cluster.partitions or limits.am_is_admitted(frame, frame.calculator.step, held, ceiling, held):
                continue
            return  # Not even the smallest AM would fit.
        if partition not in user_limits:
            competitors = users.competitors(leaf)
            user_limits[partition] = limits.user_am_limit(frame, queue, partition, user, competitors, ceiling).limit
        own = leaf.members[user].masters.get(partition, NOTHING) if user in leaf.members else NOTHING
        if not limits.am_is_admitted(frame, seat.size, own, user_limits[partition], held):
            continue
        if app_id in leaf.waiting_ghosts:
            dispatcher.emit("ghost.activated", path, {"app": app_id})
        else:
            dispatcher.emit("app.activated", app_id, {})


def rebalance(dispatcher: Dispatcher) -> None:
    """After any change to the nodes or the settings. With no application to notice, it waits for the first."""
    if dispatcher.cluster.rm.scheduler.claims:
        rebalance_now(dispatcher)


def rebalance_now(dispatcher: Dispatcher) -> None:
    dispatcher.emit("queues.rebalanced", None, {})
    for path, leaf in dispatcher.cluster.rm.scheduler.leaves.items():
        if leaf.waiting or leaf.waiting_ghosts:
            activate(dispatcher, path)
    dispatcher.emit("queues.reconsidered", None, {})
