"""What users do to applications: submit, kill, move and change priority."""

from clew.core.rm import access, attempts
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.lookup import app_named
from clew.core.rm.requests import check_size, checked_partition, known_size, largest_container
from clew.core.rm.settings import rm_config
from clew.core.scheduler.protocol import QueueSettings, Refusal
from clew.core.scheduler.registry import limits_of, scheduler_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Size
from clew.core.state.sizes import resources_in
from clew.events import commands, facts, rm_facts
from clew.events.ids import app_id


def submit(dispatcher: Dispatcher, data: commands.AppSubmit) -> Reply:
    cluster, config = dispatcher.cluster, rm_config(dispatcher.cluster)
    new_id, mapped = app_id(cluster.cluster_ms or 0, cluster.rm.last_app), _mapped_queue(cluster, data)
    asked = mapped or data.get("queue", commands.DEFAULT_QUEUE)
    if new_id in cluster.apps or new_id in cluster.rm.completed_apps:
        raise Refusal("YarnException", f"Application with id {new_id} is already present! Cannot add a duplicate!")
    queue = limits_of(cluster).find_queue(cluster, asked)
    size, partition = _am_request(cluster, queue, data)
    access.check_submission(cluster, data["user"], new_id, asked)
    described: facts.AppSubmitted = {
        "user": data["user"],
        "queue": queue.path if queue else asked,
        "name": data["app"],
        "type": data.get("type", commands.DEFAULT_APP_TYPE),
        "priority": min(data.get("priority", 0), config.max_priority),
        "partition": partition,
        "am_mb": size[0],
        "am_vcores": size[1],
        "unmanaged": data.get("unmanaged", False),
    }
    if resources := resources_in(size):
        described["am_resources"] = resources
    dispatcher.emit(facts.APP_SUBMITTED, new_id, described)
    wanted = data.get("max_attempts", 0)
    stored: rm_facts.AppStored = {
        "max_attempts": min(wanted, config.global_max_attempts) if wanted > 0 else config.max_attempts
    }
    if "partition" in data:
        stored["partition"] = data["partition"]
    dispatcher.emit(rm_facts.APP_STORED, new_id, stored)
    app = cluster.apps[new_id]
    dispatcher.fire(app, "START")
    dispatcher.fire(app, "APP_NEW_SAVED")
    accept_or_reject(dispatcher, app, asked, by_rule=mapped is not None)
    if app.queue and (lifetime_s := scheduler_of(cluster).lifetime_s(cluster, app.queue)) > 0:
        dispatcher.emit(rm_facts.LIFETIME_SET, new_id, {"until_ms": min(dispatcher.ms + lifetime_s * 1000, 2**62)})
    return {"app": new_id}


def _mapped_queue(cluster: Cluster, data: commands.AppSubmit) -> str | None:
    asked = data.get("queue", commands.DEFAULT_QUEUE)
    if not asked:
        raise Refusal("YarnException", "Failed to place the application: its queue is empty")
    return scheduler_of(cluster).place(cluster, data["user"], asked, data["app"])


def _am_request(cluster: Cluster, queue: QueueSettings | None, data: commands.AppSubmit) -> tuple[Size, str]:
    """The AM's size and partition. An unmanaged AM counts against the AM limits as the smallest container."""
    config = rm_config(cluster)
    if data.get("unmanaged"):
        return config.minimum_allocation, ""
    partition = checked_partition(cluster, queue, config.am_default_label or data.get("partition"))
    largest = largest_container(cluster, queue)
    check_size(known_size(cluster, data), largest)
    return scheduler_of(cluster).normalize(cluster, known_size(cluster, data), largest), partition


def accept_or_reject(dispatcher: Dispatcher, app: App, asked: str, by_rule: bool = True) -> None:
    cluster = dispatcher.cluster
    if reason := scheduler_of(cluster).accept(dispatcher, app, asked, by_rule):
        attempts.end_app(dispatcher, app, "APP_REJECTED", reason)
    elif queue := limits_of(cluster).find_queue(cluster, asked):
        dispatcher.emit(facts.APP_PLACED, app.id, {"queue": queue.path})
        dispatcher.fire(app, "APP_ACCEPTED")
        dispatcher.later(attempts.start, app, 1)


def _under_way(cluster: Cluster, name: str) -> App | None:
    """None once the outcome is stored."""
    found = app_named(cluster, name)[0]
    return cluster.apps[found] if found in cluster.rm.apps and cluster.apps[found].state != "FINISHING" else None


def kill(dispatcher: Dispatcher, data: commands.AppKill) -> None:
    if app := _under_way(dispatcher.cluster, data["app"]):
        user = data.get("user", commands.DEFAULT_USER)
        access.check_change(dispatcher.cluster, user, app)
        dispatcher.emit(facts.APP_KILL_REQUESTED, app.id, {"by": user})
        attempts.kill(dispatcher, app, f"Application {app.id} was killed by user {user}")


def prioritize(dispatcher: Dispatcher, data: commands.AppPriority) -> None:
    app = _under_way(dispatcher.cluster, data["app"])
    if app:
        access.check_change(dispatcher.cluster, data.get("user", commands.DEFAULT_USER), app)
    if app and not scheduler_of(dispatcher.cluster).HAS_PRIORITIES:
        raise Refusal("YarnException", "Update application priority is not supported in Fair Scheduler")
    priority = min(data["priority"], rm_config(dispatcher.cluster).max_priority)
    if app and not priority == app.priority == dispatcher.cluster.rm.apps[app.id].admitted_priority:
        dispatcher.emit(
            facts.APP_PRIORITIZED, app.id, {"priority": priority, "by": data.get("user", commands.DEFAULT_USER)}
        )


def move(dispatcher: Dispatcher, data: commands.AppMove) -> None:
    cluster = dispatcher.cluster
    app = _under_way(cluster, data["app"])
    if app is None:
        raise Refusal("YarnException", f"{data['app']} has finished, and cannot be moved")
    user = data.get("user", commands.DEFAULT_USER)
    access.check_change(cluster, user, app)
    access.check_move(cluster, user, app, data["queue"])
    scheduler_of(cluster).move(dispatcher, app, data["queue"], user)
