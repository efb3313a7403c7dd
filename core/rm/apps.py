"""What users do to applications: submit, kill, move and change priority."""

from clew.core.config import PlacementError, QueueConfig, place
from clew.core.config.arithmetic import Size
from clew.core.rm import admission, attempts
from clew.core.rm.container_statuses import size_in
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.lookup import Refusal, app_named
from clew.core.rm.requests import check_size, checked_partition, largest_container
from clew.core.scheduler.capacity.context import frame_of, settings_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App
from clew.events.ids import app_id
from clew.events.shapes import Data


def submit(dispatcher: Dispatcher, data: Data) -> Reply:
    cluster, config = dispatcher.cluster, settings_of(dispatcher.cluster)
    new_id, asked = app_id(cluster.cluster_ms or 0, cluster.rm.last_app), _mapped_queue(cluster, data)
    if new_id in cluster.apps or new_id in cluster.rm.past:
        raise Refusal("YarnException", f"Application with id {new_id} is already present! Cannot add a duplicate!")
    queue = config.find(asked)
    size, partition = _master(cluster, queue, data)
    described = {
        "user": data["user"],
        "queue": queue.path if queue else asked,
        "name": data["app"],
        "type": data.get("type", "YARN"),
        "priority": min(data.get("priority", 0), config.max_priority),
        "partition": partition,
        "am_mb": size[0],
        "am_vcores": size[1],
        "unmanaged": data.get("unmanaged", False),
    }
    dispatcher.emit("app.submitted", new_id, described)
    wanted = data.get("max_attempts", 0)
    filed = {"max_attempts": min(wanted, config.global_max_attempts) if wanted > 0 else config.max_attempts}
    dispatcher.emit("app.filed", new_id, filed | ({"partition": data["partition"]} if "partition" in data else {}))
    app = cluster.apps[new_id]
    dispatcher.move(app, "START", "NEW_SAVING")
    dispatcher.move(app, "APP_NEW_SAVED", "SUBMITTED")
    accept_or_reject(dispatcher, app, asked)
    return {"app": new_id}


def _mapped_queue(cluster: Cluster, data: Data) -> str:
    asked = data.get("queue", "default")
    if not asked:
        raise Refusal("YarnException", "Failed to place the application: its queue is empty")
    try:
        return place(settings_of(cluster), data["user"], asked, data["app"])
    except PlacementError as rejection:
        raise Refusal("YarnException", str(rejection)) from None


def _master(cluster: Cluster, queue: QueueConfig | None, data: Data) -> tuple[Size, str]:
    """The AM's size and partition. An unmanaged AM counts against the AM limits as the smallest container."""
    frame = frame_of(cluster)
    if data.get("unmanaged"):
        return frame.calculator.step, ""
    partition = checked_partition(cluster, queue, frame.config.am_default_label or data.get("partition"))
    largest = largest_container(cluster, queue)
    check_size(size_in(data), largest)
    return frame.calculator.normalize(size_in(data), largest), partition


def accept_or_reject(dispatcher: Dispatcher, app: App, asked: str) -> None:
    queue = settings_of(dispatcher.cluster).find(asked)
    if reason := _rejection(dispatcher.cluster, app, asked, queue):
        attempts.end_app(dispatcher, app, "APP_REJECTED", "FAILED", reason)
    elif queue:
        dispatcher.emit("app.placed", app.id, {"queue": queue.path})
        dispatcher.move(app, "APP_ACCEPTED", "ACCEPTED")
        dispatcher.later(attempts.start, app, 1)


def _rejection(cluster: Cluster, app: App, asked: str, queue: QueueConfig | None) -> str | None:
    config, jobs = settings_of(cluster), cluster.rm.jobs
    if len(jobs) > config.max_applications <= sum(job.accepted for job in jobs.values()):
        return f"Maximum system application limit reached,cannot accept submission of application: {app.id}"
    if queue is None:
        kind = "ambiguous" if config.is_ambiguous(asked) else "unknown"
        return f"Application {app.id} submitted by user {app.user} to {kind} queue: {asked}"
    if not queue.leaf:
        return f"Application {app.id} submitted by user : {app.user} to non-leaf queue : {asked}"
    return admission.objection(cluster, app, queue)


def _under_way(cluster: Cluster, name: str) -> App | None:
    """None once the outcome is stored."""
    found = app_named(cluster, name)[0]
    return cluster.apps[found] if found in cluster.rm.jobs and cluster.apps[found].state != "FINISHING" else None


def kill(dispatcher: Dispatcher, data: Data) -> None:
    if app := _under_way(dispatcher.cluster, data["app"]):
        user = data.get("user", "yarn")
        dispatcher.emit("app.kill_requested", app.id, {"by": user})
        attempts.kill(dispatcher, app, f"Application {app.id} was killed by user {user}")


def prioritize(dispatcher: Dispatcher, data: Data) -> None:
    app, priority = (
        _under_way(dispatcher.cluster, data["app"]),
        min(data["priority"], settings_of(dispatcher.cluster).max_priority),
    )
    if app and not priority == app.priority == dispatcher.cluster.rm.jobs[app.id].admitted_priority:
        dispatcher.emit("app.prioritized", app.id, {"priority": priority, "by": data.get("user", "yarn")})


def move(dispatcher: Dispatcher, data: Data) -> None:
    cluster = dispatcher.cluster
    app = _under_way(cluster, data["app"])
    if app is None:
        raise Refusal("YarnException", f"{data['app']} has finished, and cannot be moved")
    source, target = app.queue or ROOT, _destination(cluster, app, data["queue"])
    scheduled, queued = app.id in cluster.rm.scheduler.claims, app.activation is not None
    if scheduled:
        dispatcher.emit("app.detached", app.id, {"queue": target})
    if queued:
        dispatcher.emit("app.dequeued", app.id, {})
        admission.activate(dispatcher, source)
    dispatcher.emit("app.moved", app.id, {"queue": target, "by": data.get("user", "yarn")})
    if queued:
        admission.enqueue(dispatcher, app)
    if scheduled:
        dispatcher.emit("app.attached", app.id, {"source": source})


def _destination(cluster: Cluster, app: App, name: str) -> str:
    queue, claim = settings_of(cluster).find(name), cluster.rm.scheduler.claims.get(app.id)
    if queue is None or not queue.leaf:
        raise Refusal("YarnException", f"The specified Queue: {name} is not a leaf queue, or doesn't exist")
    if barred := [partition for partition in (claim.partitions if claim else ()) if not queue.can_access(partition)]:
        raise Refusal("YarnException", f"{queue.path} has no access to the partition {barred[0]}")
    if reason := admission.objection(cluster, app, queue):
        raise Refusal("YarnException", reason)
    return queue.path
