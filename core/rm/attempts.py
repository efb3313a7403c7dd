"""An attempt from its start to its end, and what each ending means for its application."""

from clew.core.entities import App, Attempt, Container
from clew.core.rm import admission, containers
from clew.core.rm.containers import ABORTED, DISKS_FAILED, KILLED_BY_RM, PREEMPTED
from clew.core.rm.requests import largest_container, placed_ask
from clew.core.rm.turn import Turn
from clew.core.scheduler.frame import frame_of, settings_of
from clew.core.scheduler.java import container_hash, hash_order
from clew.core.scheduler.offer import host_of
from clew.core.scheduler.state import ANYWHERE
from clew.core.state import ROOT, Cluster
from clew.events.ids import attempt_id
from clew.events.shapes import Data

_MASTER_PRIORITY = 0
_NOT_THE_APPS_FAULT = frozenset({ABORTED, DISKS_FAILED, PREEMPTED, KILLED_BY_RM})
_NOT_THE_NODES_FAULT = frozenset({0, *range(-107, -99)})


def number_of(attempt: str) -> int:
    return int(attempt.rpartition("_")[2])


def start(turn: Turn, app: App, number: int) -> None:
    attempt = attempt_id(app.id, number)
    turn.emit("attempt.state", attempt, {"old": "NEW", "new": "SUBMITTED", "trigger": "START"})
    turn.later(add, turn.cluster.attempts[attempt])


def add(turn: Turn, attempt: Attempt, recovered: bool = False) -> None:
    if turn.cluster.rm.scheduler.unbalanced:
        admission.rebalance_now(turn)
    turn.emit("attempt.added", attempt.id, {"recovered": True} if recovered else {})
    admission.admit(turn, turn.cluster.apps[attempt.app])
    if not recovered:
        turn.later(_ask_for_master, attempt)


def _ask_for_master(turn: Turn, attempt: Attempt) -> None:
    cluster = turn.cluster
    if cluster.apps[attempt.app].unmanaged:
        turn.move(attempt, "ATTEMPT_ADDED", "LAUNCHED_UNMANAGED_SAVING")
        turn.move(attempt, "ATTEMPT_NEW_SAVED", "LAUNCHED")
        return
    job = cluster.rm.jobs[attempt.app]
    size = frame_of(cluster).calculator.normalize(job.am_size, largest_container(cluster))
    ask = placed_ask(_MASTER_PRIORITY, ANYWHERE, 1, size, True, job.am_partition)
    turn.emit("asks.changed", attempt.id, {"asks": [ask]})
    if job.bad_hosts and len(job.bad_hosts) < _blacklist_ceiling(cluster, job.am_partition):
        turn.emit("blacklist.changed", attempt.id, {"added": list(job.bad_hosts), "removed": []})
    turn.move(attempt, "ATTEMPT_ADDED", "SCHEDULED")


def _blacklist_ceiling(cluster: Cluster, partition: str) -> float:
    """An AM that has failed on this many hosts no longer avoids them."""
    nodes = sum(node.scheduled and node.partition == partition for node in cluster.nodes.values())
    return settings_of(cluster).am_blacklist_threshold * (nodes or cluster.rm.scheduler.nodes)


def take_master(turn: Turn, attempt: Attempt) -> None:
    """The RM collects an attempt's first container itself."""
    allocated = list(turn.cluster.rm.scheduler.claims[attempt.app].unclaimed)
    if attempt.state == "SCHEDULED" and allocated:
        for container_id in allocated:
            containers.acquire(turn, container_id)
        turn.emit("am.answered", attempt.id, {"headroom_mb": 0})
        turn.emit("attempt.master", attempt.id, {"container": allocated[0]})
        turn.move(attempt, "CONTAINER_ALLOCATED", "ALLOCATED_SAVING")
        turn.move(attempt, "ATTEMPT_NEW_SAVED", "ALLOCATED")


def end_container(turn: Turn, container: Container, ending: containers.Ending) -> None:
    """Until its AM is launched, an attempt takes any ending for the AM's."""
    containers.end(turn, container, ending)
    attempt = turn.cluster.attempts[container.attempt]
    concerned = attempt.am_container == container.id or attempt.state in ("SCHEDULED", "ALLOCATED")
    if concerned and container.exit_status is not None:
        turn.later(_lose_master, attempt, container)


def _lose_master(turn: Turn, attempt: Attempt, container: Container) -> None:
    if attempt.state == "FINISHING":
        _finish(turn, attempt, "CONTAINER_FINISHED")
    elif attempt.state in ("SCHEDULED", "ALLOCATED", "LAUNCHED", "RUNNING"):
        status = container.exit_status
        diagnostics = (
            f"AM Container for {attempt.id} exited with  exitCode: {status}\n"
            f"Failing this attempt.Diagnostics: {container.diagnostics or ''}"
        )
        blame: Data = {"counts": status not in _NOT_THE_APPS_FAULT}
        suspect = attempt.state in ("LAUNCHED", "RUNNING") and status not in _NOT_THE_NODES_FAULT
        if suspect and settings_of(turn.cluster).am_blacklisting:
            blame["host"] = host_of(container.node or "")
        outcome = {"cause": "am-failed", "exit_status": status, "diagnostics": diagnostics}
        fail(turn, attempt, "CONTAINER_FINISHED", outcome, blame)


def expire(turn: Turn, attempt: Attempt) -> None:
    if attempt.state == "FINISHING":
        _finish(turn, attempt, "EXPIRE")
    else:
        diagnostics = f"ApplicationMaster for attempt {attempt.id} timed out"
        fail(turn, attempt, "EXPIRE", {"cause": "am-expired", "diagnostics": diagnostics})


def fail(turn: Turn, attempt: Attempt, trigger: str, outcome: Data, blame: Data | None = None) -> None:
    turn.emit("attempt.outcome", attempt.id, outcome)
    turn.emit("attempt.blamed", attempt.id, blame or {"counts": True})
    turn.move(attempt, trigger, "FINAL_SAVING")
    turn.later(_fail_for_good, attempt)


def _fail_for_good(turn: Turn, attempt: Attempt) -> None:
    turn.move(attempt, "ATTEMPT_UPDATE_SAVED", "FAILED")
    turn.later(_retry_or_give_up, attempt)
    turn.later(_remove, attempt)


def _retry_or_give_up(turn: Turn, attempt: Attempt) -> None:
    app, job = turn.cluster.apps[attempt.app], turn.cluster.rm.jobs[attempt.app]
    if app.unmanaged:
        opening = f"Unmanaged application {app.id} failed"
    elif job.max_attempts == 1 or job.failures >= job.max_attempts:
        opening = f"Application {app.id} failed {job.max_attempts} times"
    else:
        if app.state == "RUNNING":
            turn.move(app, "ATTEMPT_FAILED", "ACCEPTED")
        turn.later(start, app, number_of(attempt.id) + 1)
        return
    diagnostics = f"{opening} due to {attempt.diagnostics}. Failing the application."
    end_app(turn, app, "ATTEMPT_FAILED", "FAILED", diagnostics)


def kill(turn: Turn, app: App, diagnostics: str) -> None:
    attempt = turn.cluster.attempts[turn.cluster.rm.jobs[app.id].attempt or ""]
    turn.move(app, "KILL", "KILLING")
    turn.emit("attempt.outcome", attempt.id, {"cause": "killed", "diagnostics": diagnostics})
    turn.move(attempt, "KILL", "FINAL_SAVING")
    turn.move(attempt, "ATTEMPT_UPDATE_SAVED", "KILLED")
    _remove(turn, attempt)
    end_app(turn, app, "ATTEMPT_KILLED", "KILLED", diagnostics)


def unregister(turn: Turn, attempt: Attempt, status: str, diagnostics: str) -> None:
    """A managed AM has yet to exit, and its application is FINISHING until then."""
    app = turn.cluster.apps[attempt.app]
    words = {"diagnostics": diagnostics} if diagnostics else {}
    if status in ("FAILED", "KILLED"):
        turn.emit("attempt.outcome", attempt.id, {"cause": "reported-failure", **words})
    turn.emit("app.outcome", app.id, {"final_status": status, **words})
    state = "FINISHED" if app.unmanaged else "FINISHING"
    turn.move(attempt, "UNREGISTERED", "FINAL_SAVING")
    turn.move(app, "ATTEMPT_UNREGISTERED", "FINAL_SAVING")
    turn.move(attempt, "ATTEMPT_UPDATE_SAVED", state)
    turn.move(app, "APP_UPDATE_SAVED", state)
    if app.unmanaged:
        _remove(turn, attempt)
        remove_app(turn, app)


def _finish(turn: Turn, attempt: Attempt, trigger: str) -> None:
    app = turn.cluster.apps[attempt.app]
    turn.move(attempt, trigger, "FINISHED")
    turn.move(app, "ATTEMPT_FINISHED", "FINISHED")
    turn.later(_remove, attempt)
    turn.later(Turn.later, remove_app, app)


def end_app(turn: Turn, app: App, trigger: str, state: str, diagnostics: str) -> None:
    turn.emit("app.outcome", app.id, {"final_status": state, "diagnostics": diagnostics})
    turn.move(app, trigger, "FINAL_SAVING")
    turn.move(app, "APP_UPDATE_SAVED", state)
    turn.later(remove_app, app)


def remove_app(turn: Turn, app: App) -> None:
    turn.emit("app.removed", app.id, {})


def _remove(turn: Turn, attempt: Attempt) -> None:
    cluster = turn.cluster
    app, claim = cluster.apps[attempt.app], cluster.rm.scheduler.claims.get(attempt.app)
    if claim is None:
        return
    for container_id in hash_order(claim.containers, container_hash, claim.most_containers):
        containers.end(turn, cluster.containers[container_id], containers.APP_END)
    for reservation in [held for by_node in claim.reservations.values() for held in by_node.values()]:
        containers.unreserve(turn, reservation)
    if app.activation:
        turn.emit("app.dequeued", app.id, {})
    turn.emit("attempt.removed", attempt.id, {})
    admission.activate(turn, app.queue or ROOT)
    if claim.runs:
        admission.admit_held_back(turn, after=app)
