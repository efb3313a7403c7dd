"""An attempt from its start to its end, and what each ending means for its application."""

from clew.core.rm import admission, containers
from clew.core.rm.containers import ABORTED, DISKS_FAILED, KILLED_BY_RM, PREEMPTED
from clew.core.rm.dispatcher import Dispatcher
from clew.core.rm.requests import largest_container, placed_ask
from clew.core.scheduler.capacity.container_allocator import host_of
from clew.core.scheduler.capacity.context import frame_of, settings_of
from clew.core.scheduler.java_maps import container_hash, hash_order
from clew.core.scheduler.state import ANYWHERE
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App, Attempt, Container
from clew.events.ids import attempt_id
from clew.events.shapes import Data

_MASTER_PRIORITY = 0
_NOT_THE_APPS_FAULT = frozenset({ABORTED, DISKS_FAILED, PREEMPTED, KILLED_BY_RM})
_NOT_THE_NODES_FAULT = frozenset({0, *range(-107, -99)})


def number_of(attempt: str) -> int:
    return int(attempt.rpartition("_")[2])


def start(dispatcher: Dispatcher, app: App, number: int) -> None:
    attempt = attempt_id(app.id, number)
    dispatcher.emit("attempt.state", attempt, {"old": "NEW", "new": "SUBMITTED", "trigger": "START"})
    dispatcher.later(add, dispatcher.cluster.attempts[attempt])


def add(dispatcher: Dispatcher, attempt: Attempt, recovered: bool = False) -> None:
    if dispatcher.cluster.rm.scheduler.unbalanced:
        admission.rebalance_now(dispatcher)
    dispatcher.emit("attempt.added", attempt.id, {"recovered": True} if recovered else {})
    admission.admit(dispatcher, dispatcher.cluster.apps[attempt.app])
    if not recovered:
        dispatcher.later(_ask_for_master, attempt)


def _ask_for_master(dispatcher: Dispatcher, attempt: Attempt) -> None:
    cluster = dispatcher.cluster
    if cluster.apps[attempt.app].unmanaged:
        dispatcher.move(attempt, "ATTEMPT_ADDED", "LAUNCHED_UNMANAGED_SAVING")
        dispatcher.move(attempt, "ATTEMPT_NEW_SAVED", "LAUNCHED")
        return
    job = cluster.rm.jobs[attempt.app]
    size = frame_of(cluster).calculator.normalize(job.am_size, largest_container(cluster))
    ask = placed_ask(_MASTER_PRIORITY, ANYWHERE, 1, size, True, job.am_partition)
    dispatcher.emit("asks.changed", attempt.id, {"asks": [ask]})
    if job.bad_hosts and len(job.bad_hosts) < _blacklist_ceiling(cluster, job.am_partition):
        dispatcher.emit("blacklist.changed", attempt.id, {"added": list(job.bad_hosts), "removed": []})
    dispatcher.move(attempt, "ATTEMPT_ADDED", "SCHEDULED")


def _blacklist_ceiling(cluster: Cluster, partition: str) -> float:
    """An AM that has failed on this many hosts no longer avoids them."""
    nodes = sum(node.scheduled and node.partition == partition for node in cluster.nodes.values())
    return settings_of(cluster).am_blacklist_threshold * (nodes or cluster.rm.scheduler.nodes)


def take_master(dispatcher: Dispatcher, attempt: Attempt) -> None:
    """The RM collects an attempt's first container itself."""
    allocated = list(dispatcher.cluster.rm.scheduler.claims[attempt.app].unclaimed)
    if attempt.state == "SCHEDULED" and allocated:
        for container_id in allocated:
            containers.acquire(dispatcher, container_id)
        dispatcher.emit("am.answered", attempt.id, {"headroom_mb": 0})
        dispatcher.emit("attempt.master", attempt.id, {"container": allocated[0]})
        dispatcher.move(attempt, "CONTAINER_ALLOCATED", "ALLOCATED_SAVING")
        dispatcher.move(attempt, "ATTEMPT_NEW_SAVED", "ALLOCATED")


def end_container(dispatcher: Dispatcher, container: Container, ending: containers.Ending) -> None:
    """Until its AM is launched, an attempt takes any ending for the AM's."""
    containers.end(dispatcher, container, ending)
    attempt = dispatcher.cluster.attempts[container.attempt]
    concerned = attempt.am_container == container.id or attempt.state in ("SCHEDULED", "ALLOCATED")
    if concerned and container.exit_status is not None:
        dispatcher.later(_lose_master, attempt, container)


def _lose_master(dispatcher: Dispatcher, attempt: Attempt, container: Container) -> None:
    if attempt.state == "FINISHING":
        _finish(dispatcher, attempt, "CONTAINER_FINISHED")
    elif attempt.state in ("SCHEDULED", "ALLOCATED", "LAUNCHED", "RUNNING"):
        status = container.exit_status
        diagnostics = (
            f"AM Container for {attempt.id} exited with  exitCode: {status}\n"
            f"Failing this attempt.Diagnostics: {container.diagnostics or ''}"
        )
        blame: Data = {"counts": status not in _NOT_THE_APPS_FAULT}
        suspect = attempt.state in ("LAUNCHED", "RUNNING") and status not in _NOT_THE_NODES_FAULT
        if suspect and settings_of(dispatcher.cluster).am_blacklisting:
            blame["host"] = host_of(container.node or "")
        outcome = {"cause": "am-failed", "exit_status": status, "diagnostics": diagnostics}
        fail(dispatcher, attempt, "CONTAINER_FINISHED", outcome, blame)


def expire(dispatcher: Dispatcher, attempt: Attempt) -> None:
    if attempt.state == "FINISHING":
        _finish(dispatcher, attempt, "EXPIRE")
    else:
        diagnostics = f"ApplicationMaster for attempt {attempt.id} timed out"
        fail(dispatcher, attempt, "EXPIRE", {"cause": "am-expired", "diagnostics": diagnostics})


def fail(dispatcher: Dispatcher, attempt: Attempt, trigger: str, outcome: Data, blame: Data | None = None) -> None:
    dispatcher.emit("attempt.outcome", attempt.id, outcome)
    dispatcher.emit("attempt.blamed", attempt.id, blame or {"counts": True})
    dispatcher.move(attempt, trigger, "FINAL_SAVING")
    dispatcher.later(_fail_for_good, attempt)


def _fail_for_good(dispatcher: Dispatcher, attempt: Attempt) -> None:
    dispatcher.move(attempt, "ATTEMPT_UPDATE_SAVED", "FAILED")
    dispatcher.later(_retry_or_give_up, attempt)
    dispatcher.later(_remove, attempt)


def _retry_or_give_up(dispatcher: Dispatcher, attempt: Attempt) -> None:
    app, job = dispatcher.cluster.apps[attempt.app], dispatcher.cluster.rm.jobs[attempt.app]
    if app.unmanaged:
        opening = f"Unmanaged application {app.id} failed"
    elif job.max_attempts == 1 or job.failures >= job.max_attempts:
        opening = f"Application {app.id} failed {job.max_attempts} times"
    else:
        if app.state == "RUNNING":
            dispatcher.move(app, "ATTEMPT_FAILED", "ACCEPTED")
        dispatcher.later(start, app, number_of(attempt.id) + 1)
        return
    diagnostics = f"{opening} due to {attempt.diagnostics}. Failing the application."
    end_app(dispatcher, app, "ATTEMPT_FAILED", "FAILED", diagnostics)


def kill(dispatcher: Dispatcher, app: App, diagnostics: str) -> None:
    attempt = dispatcher.cluster.attempts[dispatcher.cluster.rm.jobs[app.id].attempt or ""]
    dispatcher.move(app, "KILL", "KILLING")
    dispatcher.emit("attempt.outcome", attempt.id, {"cause": "killed", "diagnostics": diagnostics})
    dispatcher.move(attempt, "KILL", "FINAL_SAVING")
    dispatcher.move(attempt, "ATTEMPT_UPDATE_SAVED", "KILLED")
    _remove(dispatcher, attempt)
    end_app(dispatcher, app, "ATTEMPT_KILLED", "KILLED", diagnostics)


def unregister(dispatcher: Dispatcher, attempt: Attempt, status: str, diagnostics: str) -> None:
    """A managed AM has yet to exit, and its application is FINISHING until then."""
    app = dispatcher.cluster.apps[attempt.app]
    words = {"diagnostics": diagnostics} if diagnostics else {}
    if status in ("FAILED", "KILLED"):
        dispatcher.emit("attempt.outcome", attempt.id, {"cause": "reported-failure", **words})
    dispatcher.emit("app.outcome", app.id, {"final_status": status, **words})
    state = "FINISHED" if app.unmanaged else "FINISHING"
    dispatcher.move(attempt, "UNREGISTERED", "FINAL_SAVING")
    dispatcher.move(app, "ATTEMPT_UNREGISTERED", "FINAL_SAVING")
    dispatcher.move(attempt, "ATTEMPT_UPDATE_SAVED", state)
    dispatcher.move(app, "APP_UPDATE_SAVED", state)
    if app.unmanaged:
        _remove(dispatcher, attempt)
        remove_app(dispatcher, app)


def _finish(dispatcher: Dispatcher, attempt: Attempt, trigger: str) -> None:
    app = dispatcher.cluster.apps[attempt.app]
    dispatcher.move(attempt, trigger, "FINISHED")
    dispatcher.move(app, "ATTEMPT_FINISHED", "FINISHED")
    dispatcher.later(_remove, attempt)
    dispatcher.later(Dispatcher.later, remove_app, app)


def end_app(dispatcher: Dispatcher, app: App, trigger: str, state: str, diagnostics: str) -> None:
    dispatcher.emit("app.outcome", app.id, {"final_status": state, "diagnostics": diagnostics})
    dispatcher.move(app, trigger, "FINAL_SAVING")
    dispatcher.move(app, "APP_UPDATE_SAVED", state)
    dispatcher.later(remove_app, app)


def remove_app(dispatcher: Dispatcher, app: App) -> None:
    dispatcher.emit("app.removed", app.id, {})


def _remove(dispatcher: Dispatcher, attempt: Attempt) -> None:
    cluster = dispatcher.cluster
    app, claim = cluster.apps[attempt.app], cluster.rm.scheduler.claims.get(attempt.app)
    if claim is None:
        return
    for container_id in hash_order(claim.containers, container_hash, claim.most_containers):
        containers.end(dispatcher, cluster.containers[container_id], containers.APP_END)
    for reservation in [held for by_node in claim.reservations.values() for held in by_node.values()]:
        containers.unreserve(dispatcher, reservation)
    if app.activation:
        dispatcher.emit("app.dequeued", app.id, {})
    dispatcher.emit("attempt.removed", attempt.id, {})
    admission.activate(dispatcher, app.queue or ROOT)
    if claim.runs:
        admission.admit_held_back(dispatcher, after=app)
