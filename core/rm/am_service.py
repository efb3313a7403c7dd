"""An AM's life as the RM sees it: launch, registration, allocate calls and finish."""

from operator import itemgetter

from clew.core.rm import attempts, container_updates, containers
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.lookup import Refusal, attempt_named, container_named
from clew.core.rm.requests import checked_asks, largest_container
from clew.core.rm.state import Job
from clew.core.scheduler.capacity.context import settings_of
from clew.core.scheduler.capacity.current_limits import headroom
from clew.core.scheduler.state import ANYWHERE, Claim
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App
from clew.events.ids import owners_of_container
from clew.events.shapes import Data

_BY_CONTAINER = itemgetter("container")


def launch(dispatcher: Dispatcher, data: Data) -> None:
    _, record, attempt_id = attempt_named(dispatcher.cluster, data["app"])
    if record.master is None:
        raise Refusal("IllegalStateException", f"{attempt_id} has no container for an AM")
    attempt = dispatcher.cluster.attempts.get(attempt_id)
    if attempt is None or attempt.state != "ALLOCATED":
        return
    if "error" in data:
        diagnostics = f"Error launching {attempt_id}. Got exception: java.io.IOException: {data['error']}"
        attempts.fail(dispatcher, attempt, "LAUNCH_FAILED", {"cause": "launch-failed", "diagnostics": diagnostics})
    else:
        dispatcher.move(attempt, "LAUNCHED", "LAUNCHED")


def _caller(cluster: Cluster, name: str, registered: bool) -> tuple[App, Job, str]:
    """The application, its job and its attempt, if the AM is as registered as this call needs."""
    app_id, job, attempt_id = attempt_named(cluster, name)
    if not isinstance(job, Job) or not job.reachable:
        message = f"Application attempt {attempt_id} doesn't exist in ApplicationMasterService cache."
        raise Refusal("ApplicationAttemptNotFoundException", message)
    if registered and not job.registered:
        message = f"AM is not registered for {attempt_id}, or the RM has restarted since. AM should re-register."
        raise Refusal("ApplicationMasterNotRegisteredException", message)
    if job.registered and not registered:
        raise Refusal(
            "InvalidApplicationMasterRequestException", f"Application Master is already registered : {app_id}"
        )
    return cluster.apps[app_id], job, attempt_id


def register(dispatcher: Dispatcher, data: Data) -> None:
    app, _, attempt_id = _caller(dispatcher.cluster, data["app"], registered=False)
    attempt = dispatcher.cluster.attempts[attempt_id]
    dispatcher.emit("am.accepted", attempt_id, {})
    if attempt.state in ("ALLOCATED", "LAUNCHED"):
        dispatcher.move(attempt, "REGISTERED", "RUNNING")
        dispatcher.move(app, "ATTEMPT_REGISTERED", "RUNNING")


def finish(dispatcher: Dispatcher, data: Data) -> None:
    cluster = dispatcher.cluster
    app_id = attempt_named(cluster, data["app"])[0]
    if app_id in cluster.rm.jobs and cluster.apps[app_id].state != "FINISHING":
        attempt = cluster.attempts[_caller(cluster, data["app"], registered=True)[2]]
        if attempt.state == "RUNNING":
            attempts.unregister(dispatcher, attempt, data.get("status", "SUCCEEDED"), data.get("diagnostics", ""))


def allocate(dispatcher: Dispatcher, data: Data) -> Reply:
    """What this call ends is reported in the next one. An AM that is finishing is only told of endings."""
    app, job, attempt_id = _caller(dispatcher.cluster, data["app"], registered=True)
    claim = dispatcher.cluster.rm.scheduler.claims[app.id]
    completed = sorted(job.finished, key=itemgetter(0))
    errors = _take_requests(dispatcher, app, job, claim, data) if len(data) > 1 else None
    answer: Data = {"completed": len(completed)} if completed else {}
    if app.state == "FINISHING":
        dispatcher.emit("am.answered", attempt_id, answer)
        reply: Reply = {"headroom_mb": 0}
    else:
        reply = _collect(dispatcher, app, claim, answer)
    if completed:
        reply["completed"] = [{"container": container, "exit_status": status} for container, status in completed]
    if errors:
        reply["resize_errors"] = sorted(errors, key=_BY_CONTAINER)
    return reply


def _take_requests(dispatcher: Dispatcher, app: App, job: Job, claim: Claim, data: Data) -> list[Data]:
    """Returns the errors of the changes of size. Any other fault refuses the whole call."""
    cluster = dispatcher.cluster
    queue = settings_of(cluster).queues[app.queue or ROOT]
    releases = [container_named(cluster, name) for name in data.get("release", ())]
    resizes = [(container_named(cluster, entry["container"]), entry) for entry in data.get("resize", ())]
    asks = checked_asks(cluster, queue, job.partition, data.get("ask", []))
    added, removed = data.get("blacklist", []), data.get("unblacklist", [])
    if ANYWHERE in added:
        raise Refusal("InvalidResourceBlacklistRequestException", "Cannot add * to the blacklist!")
    for container_id in releases:
        if owners_of_container(container_id)[1] != claim.attempt:
            message = f"Cannot release container : {container_id} not belonging to this application attempt"
            raise Refusal("InvalidContainerReleaseException", message)
    changes, errors = container_updates.check(dispatcher, claim, resizes, largest_container(cluster, queue))
    if app.state == "FINISHING":
        return errors
    errors += container_updates.request(dispatcher, claim, changes)
    for container_id in releases:
        _release(dispatcher, container_id)
    if asks:
        dispatcher.emit("asks.changed", claim.attempt, {"asks": asks})
    if added or removed:
        dispatcher.emit("blacklist.changed", claim.attempt, {"added": added, "removed": removed})
    return errors


def _release(dispatcher: Dispatcher, container_id: str) -> None:
    cluster = dispatcher.cluster
    if container := containers.live(cluster, container_id):
        attempts.end_container(dispatcher, container, containers.RELEASE)
    elif cluster.epoch and cluster.ms - (cluster.started or 0) < settings_of(cluster).node_expiry_ms:
        dispatcher.emit("release.deferred", container_id, {})


def _collect(dispatcher: Dispatcher, app: App, claim: Claim, answer: Data) -> Reply:
    """Headroom is read before a decrease frees anything."""
    cluster = dispatcher.cluster
    reply: Reply = {}
    if allocated := [cluster.containers[key] for key in sorted(claim.unclaimed) if key not in claim.increases]:
        reply["allocated"] = [
            {"container": c.id, "memory_mb": c.memory_mb, "vcores": c.vcores, "node": c.node, "priority": c.priority}
            for c in allocated
        ]
        for container in allocated:
            containers.acquire(dispatcher, container.id)
    if claim.warnings:
        reply["preempt"] = sorted(claim.warnings)
    increases, decreases = claim.increases, claim.decreases
    reply["headroom_mb"] = answer["headroom_mb"] = headroom(cluster, app.id)[0]
    if len(answer) > 1 or claim.warnings or increases or decreases or _reads_a_new_limit(cluster, claim):
        dispatcher.emit("am.answered", claim.attempt, answer)
    if (increases or decreases) and (resized := container_updates.hand_over(dispatcher, increases, decreases)):
        reply["resized"] = sorted(resized, key=_BY_CONTAINER)
    return reply


def _reads_a_new_limit(cluster: Cluster, claim: Claim) -> bool:
    leaf = cluster.rm.scheduler.leaves.get(claim.headroom_queue or "")
    return leaf is not None and any(partition not in leaf.counted for partition in claim.partitions or ("",))
