"""An attempt from its start to its end, and what each ending means for its application."""

from clew.core.lifecycles import Condition
from clew.core.rm import containers
from clew.core.rm.containers import ABORTED, DISKS_FAILED, KILLED_BY_RM, PREEMPTED
from clew.core.rm.dispatcher import Dispatcher
from clew.core.rm.requests import largest_container, placed_ask
from clew.core.rm.settings import rm_config
from clew.core.scheduler.java_maps import container_hash, hash_order
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.usage import host_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, App, Attempt, Container
from clew.events import facts, rm_facts
from clew.events.ids import attempt_id
from clew.events.states import AppTrigger, AttemptTrigger, FinalStatus

_AM_PRIORITY = 0
_NOT_THE_APPS_FAULT = frozenset({ABORTED, DISKS_FAILED, PREEMPTED, KILLED_BY_RM})
_NOT_THE_NODES_FAULT = frozenset({0, *range(-107, -99)})


def number_of(attempt: str) -> int:
    return int(attempt.rpartition("_")[2])


def start(dispatcher: Dispatcher, app: App, number: int) -> None:
    new_id = attempt_id(app.id, number)
    dispatcher.fire(Attempt(new_id), "START")
    dispatcher.later(add, dispatcher.cluster.attempts[new_id])


def add(dispatcher: Dispatcher, attempt: Attempt, recovered: bool = False) -> None:
    scheduler_of(dispatcher.cluster).add_attempt(
        dispatcher, dispatcher.cluster.apps[attempt.app], attempt.id, recovered
    )
    if not recovered:
        dispatcher.later(_ask_for_am, attempt)


def _ask_for_am(dispatcher: Dispatcher, attempt: Attempt) -> None:
    cluster = dispatcher.cluster
    if cluster.apps[attempt.app].unmanaged:
        dispatcher.fire(attempt, "ATTEMPT_ADDED", "unmanaged")
        dispatcher.fire(attempt, "ATTEMPT_NEW_SAVED")
        return
    rm_app = cluster.rm.apps[attempt.app]
    size = scheduler_of(cluster).normalize(cluster, rm_app.am_size, largest_container(cluster))
    ask = placed_ask(_AM_PRIORITY, ANYWHERE, 1, size, True, rm_app.am_partition)
    dispatcher.emit(rm_facts.ASKS_CHANGED, attempt.id, {"asks": [ask]})
    if rm_app.bad_hosts and len(rm_app.bad_hosts) < _blacklist_ceiling(cluster, rm_app.am_partition):
        dispatcher.emit(rm_facts.BLACKLIST_CHANGED, attempt.id, {"added": list(rm_app.bad_hosts), "removed": []})
    dispatcher.fire(attempt, "ATTEMPT_ADDED")


def _blacklist_ceiling(cluster: Cluster, partition: str) -> float:
    """An AM that has failed on this many hosts no longer avoids them."""
    nodes = sum(node.scheduled and node.partition == partition for node in cluster.nodes.values())
    return rm_config(cluster).am_blacklist_threshold * (nodes or cluster.rm.scheduler.nodes)


def take_am_container(dispatcher: Dispatcher, attempt: Attempt) -> None:
    """The RM collects an attempt's first container itself."""
    allocated = list(dispatcher.cluster.rm.scheduler.attempts[attempt.app].newly_allocated)
    if attempt.state == "SCHEDULED" and allocated:
        for container_id in allocated:
            containers.acquire(dispatcher, container_id)
        dispatcher.emit(rm_facts.AM_ANSWERED, attempt.id, {"headroom_mb": 0})
        dispatcher.emit(facts.ATTEMPT_AM_CONTAINER, attempt.id, {"container": allocated[0]})
        dispatcher.fire(attempt, "CONTAINER_ALLOCATED")
        dispatcher.fire(attempt, "ATTEMPT_NEW_SAVED")


def end_container(dispatcher: Dispatcher, container: Container, ending: containers.Ending) -> None:
    """Until its AM is launched, an attempt takes any ending for the AM's."""
    containers.end(dispatcher, container, ending)
    attempt = dispatcher.cluster.attempts[container.attempt]
    concerned = attempt.am_container == container.id or attempt.state in ("SCHEDULED", "ALLOCATED")
    if concerned and container.exit_status is not None:
        dispatcher.later(_lose_am, attempt, container)


def _lose_am(dispatcher: Dispatcher, attempt: Attempt, container: Container) -> None:
    if attempt.state == "FINISHING":
        _finish(dispatcher, attempt, "CONTAINER_FINISHED")
    elif attempt.state in ("SCHEDULED", "ALLOCATED", "LAUNCHED", "RUNNING"):
        status = container.exit_status or 0
        diagnostics = (
            f"AM Container for {attempt.id} exited with  exitCode: {status}\n"
            f"Failing this attempt.Diagnostics: {container.diagnostics or ''}"
        )
        blame: rm_facts.AttemptFailureJudged = {"counts": status not in _NOT_THE_APPS_FAULT}
        suspect = attempt.state in ("LAUNCHED", "RUNNING") and status not in _NOT_THE_NODES_FAULT
        if suspect and rm_config(dispatcher.cluster).am_blacklisting:
            blame["host"] = host_of(container.node or "")
        outcome: facts.AttemptOutcome = {"cause": "am-failed", "exit_status": status, "diagnostics": diagnostics}
        fail(dispatcher, attempt, "CONTAINER_FINISHED", outcome, blame)


def expire(dispatcher: Dispatcher, attempt: Attempt) -> None:
    if attempt.state == "FINISHING":
        _finish(dispatcher, attempt, "EXPIRE")
    else:
        diagnostics = f"ApplicationMaster for attempt {attempt.id} timed out"
        fail(dispatcher, attempt, "EXPIRE", {"cause": "am-expired", "diagnostics": diagnostics})


def fail(
    dispatcher: Dispatcher,
    attempt: Attempt,
    trigger: AttemptTrigger,
    outcome: facts.AttemptOutcome,
    blame: rm_facts.AttemptFailureJudged | None = None,
) -> None:
    dispatcher.emit(facts.ATTEMPT_OUTCOME, attempt.id, outcome)
    dispatcher.emit(rm_facts.ATTEMPT_FAILURE_JUDGED, attempt.id, blame or {"counts": True})
    dispatcher.fire(attempt, trigger, "am_container")
    dispatcher.later(_fail_for_good, attempt)


def _fail_for_good(dispatcher: Dispatcher, attempt: Attempt) -> None:
    dispatcher.fire(attempt, "ATTEMPT_UPDATE_SAVED", "failed")
    dispatcher.later(_retry_or_give_up, attempt)
    dispatcher.later(_remove, attempt)


def _retry_or_give_up(dispatcher: Dispatcher, attempt: Attempt) -> None:
    app, rm_app = dispatcher.cluster.apps[attempt.app], dispatcher.cluster.rm.apps[attempt.app]
    if app.unmanaged:
        opening = f"Unmanaged application {app.id} failed"
    elif rm_app.max_attempts == 1 or rm_app.failures >= rm_app.max_attempts:
        opening = f"Application {app.id} failed {rm_app.max_attempts} times"
    else:
        if app.state == "RUNNING":
            dispatcher.fire(app, "ATTEMPT_FAILED", "will_retry")
        dispatcher.later(start, app, number_of(attempt.id) + 1)
        return
    diagnostics = f"{opening} due to {attempt.diagnostics}. Failing the application."
    end_app(dispatcher, app, "ATTEMPT_FAILED", diagnostics)


def kill(dispatcher: Dispatcher, app: App, diagnostics: str) -> None:
    attempt = dispatcher.cluster.attempts[dispatcher.cluster.rm.apps[app.id].attempt or ""]
    dispatcher.fire(app, "KILL")
    dispatcher.emit(facts.ATTEMPT_OUTCOME, attempt.id, {"cause": "killed", "diagnostics": diagnostics})
    dispatcher.fire(attempt, "KILL")
    dispatcher.fire(attempt, "ATTEMPT_UPDATE_SAVED", "killed")
    _remove(dispatcher, attempt)
    end_app(dispatcher, app, "ATTEMPT_KILLED", diagnostics)


def unregister(dispatcher: Dispatcher, attempt: Attempt, status: FinalStatus, diagnostics: str) -> None:
    """A managed AM has yet to exit, and its application is FINISHING until then."""
    app = dispatcher.cluster.apps[attempt.app]
    failure: facts.AttemptOutcome = {"cause": "reported-failure"}
    outcome: facts.AppOutcome = {"final_status": status}
    if diagnostics:
        failure["diagnostics"] = outcome["diagnostics"] = diagnostics
    if status in ("FAILED", "KILLED"):
        dispatcher.emit(facts.ATTEMPT_OUTCOME, attempt.id, failure)
    dispatcher.emit(facts.APP_OUTCOME, app.id, outcome)
    am: Condition = "unmanaged" if app.unmanaged else "am_alive"
    dispatcher.fire(attempt, "UNREGISTERED")
    dispatcher.fire(app, "ATTEMPT_UNREGISTERED")
    dispatcher.fire(attempt, "ATTEMPT_UPDATE_SAVED", am)
    dispatcher.fire(app, "APP_UPDATE_SAVED", am)
    if app.unmanaged:
        _remove(dispatcher, attempt)
        remove_app(dispatcher, app)


def _finish(dispatcher: Dispatcher, attempt: Attempt, trigger: AttemptTrigger) -> None:
    app = dispatcher.cluster.apps[attempt.app]
    dispatcher.fire(attempt, trigger, "am_container")
    dispatcher.fire(app, "ATTEMPT_FINISHED")
    dispatcher.later(_remove, attempt)
    dispatcher.later(Dispatcher.later, remove_app, app)


def end_app(dispatcher: Dispatcher, app: App, trigger: AppTrigger, diagnostics: str) -> None:
    killed = trigger == "ATTEMPT_KILLED"
    dispatcher.emit(
        facts.APP_OUTCOME, app.id, {"final_status": "KILLED" if killed else "FAILED", "diagnostics": diagnostics}
    )
    dispatcher.fire(app, trigger)
    dispatcher.fire(app, "APP_UPDATE_SAVED", "killed" if killed else "failed")
    dispatcher.later(remove_app, app)


def remove_app(dispatcher: Dispatcher, app: App) -> None:
    dispatcher.emit(rm_facts.APP_REMOVED, app.id, {})


def _remove(dispatcher: Dispatcher, attempt: Attempt) -> None:
    cluster = dispatcher.cluster
    app, scheduled = cluster.apps[attempt.app], cluster.rm.scheduler.attempts.get(attempt.app)
    if scheduled is None:
        return
    for container_id in hash_order(scheduled.containers, container_hash, scheduled.most_containers):
        containers.end(dispatcher, cluster.containers[container_id], containers.APP_END)
    for reservation in [held for by_node in scheduled.reservations.values() for held in by_node.values()]:
        containers.unreserve(dispatcher, reservation)
    scheduler_of(cluster).remove_attempt(dispatcher, app, attempt.id)
