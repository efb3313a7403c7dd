"""An AM's life as the RM sees it: launch, registration, allocate calls and finish."""

from operator import itemgetter

from clew.core.rm import attempts, container_updates, containers
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.lookup import attempt_named, container_named
from clew.core.rm.requests import checked_asks, known_size, largest_container
from clew.core.rm.settings import rm_config
from clew.core.rm.state import RmApp
from clew.core.scheduler.protocol import Refusal
from clew.core.scheduler.registry import limits_of, scheduler_of
from clew.core.scheduler.state import SchedulerAttempt
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import ANYWHERE, App
from clew.core.state.sizes import size_fields
from clew.events import commands, rm_facts
from clew.events.ids import owners_of_container

_BY_CONTAINER = itemgetter("container")


def launch(dispatcher: Dispatcher, data: commands.AmLaunch) -> None:
    _, record, attempt_id = attempt_named(dispatcher.cluster, data["app"])
    if record.am_container is None:
        raise Refusal("IllegalStateException", f"{attempt_id} has no container for an AM")
    attempt = dispatcher.cluster.attempts.get(attempt_id)
    if attempt is None or attempt.state != "ALLOCATED":
        return
    if "error" in data:
        diagnostics = f"Error launching {attempt_id}. Got exception: java.io.IOException: {data['error']}"
        attempts.fail(dispatcher, attempt, "LAUNCH_FAILED", {"cause": "launch-failed", "diagnostics": diagnostics})
    else:
        dispatcher.fire(attempt, "LAUNCHED")


def _caller(cluster: Cluster, name: str, registered: bool) -> tuple[App, RmApp, str]:
    """The application, its record and its attempt, if the AM is as registered as this call needs."""
    app_id, rm_app, attempt_id = attempt_named(cluster, name)
    if not isinstance(rm_app, RmApp) or not rm_app.reachable:
        message = f"Application attempt {attempt_id} doesn't exist in ApplicationMasterService cache."
        raise Refusal("ApplicationAttemptNotFoundException", message)
    if registered and not rm_app.registered:
        message = f"AM is not registered for {attempt_id}, or the RM has restarted since. AM should re-register."
        raise Refusal("ApplicationMasterNotRegisteredException", message)
    if rm_app.registered and not registered:
        raise Refusal(
            "InvalidApplicationMasterRequestException", f"Application Master is already registered : {app_id}"
        )
    return cluster.apps[app_id], rm_app, attempt_id


def register(dispatcher: Dispatcher, data: commands.AppCommand) -> None:
    app, _, attempt_id = _caller(dispatcher.cluster, data["app"], registered=False)
    attempt = dispatcher.cluster.attempts[attempt_id]
    dispatcher.emit(rm_facts.AM_ACCEPTED, attempt_id, {})
    if attempt.state in ("ALLOCATED", "LAUNCHED"):
        dispatcher.fire(attempt, "REGISTERED")
        dispatcher.fire(app, "ATTEMPT_REGISTERED")


def finish(dispatcher: Dispatcher, data: commands.AmFinish) -> None:
    cluster = dispatcher.cluster
    app_id = attempt_named(cluster, data["app"])[0]
    if app_id in cluster.rm.apps and cluster.apps[app_id].state != "FINISHING":
        attempt = cluster.attempts[_caller(cluster, data["app"], registered=True)[2]]
        if attempt.state == "RUNNING":
            attempts.unregister(
                dispatcher, attempt, data.get("status", commands.DEFAULT_FINAL_STATUS), data.get("diagnostics", "")
            )


def allocate(dispatcher: Dispatcher, data: commands.AmAllocate) -> Reply:
    """What this call ends is reported in the next one. An AM that is finishing is only told of endings."""
    app, rm_app, attempt_id = _caller(dispatcher.cluster, data["app"], registered=True)
    attempt = dispatcher.cluster.rm.scheduler.attempts[app.id]
    completed = sorted(rm_app.finished, key=itemgetter(0))
    errors = _take_requests(dispatcher, app, rm_app, attempt, data) if len(data) > 1 else None
    answer: rm_facts.AmAnswered = {"completed": len(completed)} if completed else {}
    if app.state == "FINISHING":
        dispatcher.emit(rm_facts.AM_ANSWERED, attempt_id, answer)
        reply: Reply = {"headroom_mb": 0}
    else:
        reply = _collect(dispatcher, app, attempt, answer)
    if completed:
        reply["completed"] = [{"container": container, "exit_status": status} for container, status in completed]
    if errors:
        reply["resize_errors"] = sorted(errors, key=_BY_CONTAINER)
    return reply


def _take_requests(
    dispatcher: Dispatcher, app: App, rm_app: RmApp, attempt: SchedulerAttempt, data: commands.AmAllocate
) -> list[Reply]:
    """Returns the errors of the changes of size. Any other fault refuses the whole call."""
    cluster = dispatcher.cluster
    queue = limits_of(cluster).find_queue(cluster, app.queue or ROOT)
    releases = [container_named(cluster, name) for name in data.get("release", ())]
    resizes = [(container_named(cluster, entry["container"]), entry) for entry in data.get("resize", ())]
    asks = checked_asks(cluster, queue, rm_app.partition, data.get("ask", []))
    added, removed = data.get("blacklist", []), data.get("unblacklist", [])
    if ANYWHERE in added:
        raise Refusal("InvalidResourceBlacklistRequestException", "Cannot add * to the blacklist!")
    for container_id in releases:
        if owners_of_container(container_id)[1] != attempt.id:
            message = f"Cannot release container : {container_id} not belonging to this application attempt"
            raise Refusal("InvalidContainerReleaseException", message)
    for ask in data.get("ask", ()):
        scheduler_of(cluster).check_ask(cluster, app, known_size(cluster, ask))
    changes, errors = container_updates.check(dispatcher, attempt, resizes, largest_container(cluster, queue))
    if app.state == "FINISHING":
        return errors
    errors += container_updates.request(dispatcher, attempt, changes)
    for container_id in releases:
        _release(dispatcher, container_id)
    if asks:
        dispatcher.emit(rm_facts.ASKS_CHANGED, attempt.id, {"asks": asks})
    if added or removed:
        dispatcher.emit(rm_facts.BLACKLIST_CHANGED, attempt.id, {"added": added, "removed": removed})
    return errors


def _release(dispatcher: Dispatcher, container_id: str) -> None:
    cluster = dispatcher.cluster
    if container := containers.live(cluster, container_id):
        attempts.end_container(dispatcher, container, containers.RELEASE)
    elif cluster.epoch and cluster.ms - (cluster.started or 0) < rm_config(cluster).node_expiry_ms:
        dispatcher.emit(rm_facts.RELEASE_DEFERRED, container_id, {})


def _collect(dispatcher: Dispatcher, app: App, attempt: SchedulerAttempt, answer: rm_facts.AmAnswered) -> Reply:
    """Headroom is read before a decrease frees anything."""
    cluster = dispatcher.cluster
    reply: Reply = {}
    if allocated := [
        cluster.containers[key] for key in sorted(attempt.newly_allocated) if key not in attempt.increases
    ]:
        reply["allocated"] = [
            {"container": c.id, **size_fields(size_of(c)), "node": c.node, "priority": c.priority} for c in allocated
        ]
        for container in allocated:
            containers.acquire(dispatcher, container.id)
    if attempt.warnings:
        reply["preempt"] = sorted(attempt.warnings)
    increases, decreases = attempt.increases, attempt.decreases
    headroom, is_news = scheduler_of(cluster).headroom(cluster, app.id)
    reply["headroom_mb"] = answer["headroom_mb"] = headroom[0]
    if len(answer) > 1 or attempt.warnings or increases or decreases or is_news:
        dispatcher.emit(rm_facts.AM_ANSWERED, attempt.id, answer)
    if (increases or decreases) and (resized := container_updates.hand_over(dispatcher, increases, decreases)):
        reply["resized"] = sorted(resized, key=_BY_CONTAINER)
    return reply
