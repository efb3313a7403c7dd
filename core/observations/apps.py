"""An application as polled: its state, its attempt, its place in its queue, its totals and its asks."""

from clew.core.fold import apps as shared
from clew.core.inference import asks
from clew.core.inference.queues import queue_names
from clew.core.lifecycles import APP, ATTEMPT
from clew.core.observations import containers
from clew.core.observations.checking import has_just_moved, overrules_log, record_change
from clew.core.observations.diagnostics import Verdict, verdict_in
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, App, Attempt, Usage
from clew.core.state.ledger import set_activation, set_am, set_untracked
from clew.core.state.sizes import Size, listed_size, stated_size
from clew.events.ids import attempt_id, owners_of_container
from clew.events.observations import AppPolled

ENDED = ("FINISHED", "FAILED", "KILLED")

_SHOWN_AS = {
    "FINAL_SAVING": ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING"),
    "KILLING": ("ACCEPTED", "RUNNING"),
    "FINISHING": ("FINISHED",),
    "REMOVING": ("RUNNING", "FINISHED"),
}
"""Clients never see these states, but one that came before or comes after."""
_ATTEMPT_STATES = {"pending": "SCHEDULED", "active": "SCHEDULED", "granted": "ALLOCATED", "launched": "LAUNCHED"}


def settle(cluster: Cluster, app_id: str, said: AppPolled) -> bool:
    """Whether nothing is left to do at the next poll."""
    app = cluster.app(app_id)
    attempt = cluster.attempts.get(app.attempt or "")
    is_moving = has_just_moved(cluster, app) or has_just_moved(cluster, attempt)
    _describe(cluster, app, said, is_moving)
    if is_moving or not _take_state(cluster, app, said):
        return False
    if app.state in APP.final:
        _conclude(cluster, app, said)
        return True
    if app.state != said["state"]:
        return True
    if app.state in ("ACCEPTED", "RUNNING"):
        verdict = verdict_in(said.get("diagnostics")) if app.state == "ACCEPTED" else None
        _take_attempt(cluster, app, said, verdict)
        _take_activation(cluster, app, said, verdict)
    if "asks" in said:  # A grant during the poll makes them one out. A busy application would otherwise never have any.
        asks.adopt(cluster, app, said["asks"])
    elif app_id in cluster.known.apps_with_asks:
        asks.forget(cluster, app)
    if cluster.polls.busy and app_id in cluster.polls.busy.apps:
        return False
    containers.size_reservations(cluster, app, said)
    return _take_totals(cluster, app, said)


def _describe(cluster: Cluster, app: App, said: AppPolled, is_moving: bool) -> None:
    app.name, app.type = said.get("name", app.name), said.get("type", app.type)
    app.priority, app.unmanaged = said.get("priority", app.priority), said.get("unmanaged", app.unmanaged)
    app.submitted = app.submitted or said.get("submitted")
    if said["state"] in ("NEW", "NEW_SAVING", "SUBMITTED") or _was_rejected(app, said):
        app.asked_queue = app.asked_queue or said.get("queue")
        queue_names.place(cluster, app, None, said.get("user"))
    elif app.queue is None or not (is_moving or cluster.polls.logged):
        queue_names.place(cluster, app, said.get("queue"), said.get("user"))
        app.asked_queue = app.asked_queue or said.get("queue")
    elif app.user is None:
        queue_names.place(cluster, app, None, said.get("user"))


def _was_rejected(app: App, said: AppPolled) -> bool:
    """Then its queue need not exist."""
    return said["state"] == "FAILED" and app.attempt is None and said.get("allocated") == (0, 0)


def _take_state(cluster: Cluster, app: App, said: AppPolled) -> bool:
    new, polls = said["state"], cluster.polls
    if app.state == new or (polls.logged and new in _SHOWN_AS.get(app.state or "", ())):
        polls.differences.pop(app.id, None)
        return True
    if app.state in ENDED:
        return True  # The log, or the list of ended applications, was a moment ahead.
    is_logged = app.state not in (None, "FORGOTTEN") and app.id not in polls.adopted
    if is_logged and not overrules_log(cluster, app.id, f"it is {new}, but the log last showed it {app.state}"):
        return False
    is_first = app.state is None
    if not is_first:
        record_change(cluster, app, new, said.get("ended"))
    elif new in ENDED and not polls.logged:
        before = "SUBMITTED" if _was_rejected(app, said) else "RUNNING" if new == "FINISHED" else "ACCEPTED"
        record_change(cluster, app, new, said.get("ended"), before)
    shared.move_app(cluster, app, new, recovered=is_first)
    polls.adopted[app.id] = None
    if new in ENDED:
        app.since = app.ended = said.get("ended", app.ended)
    elif is_first and new == "ACCEPTED" and "launched" not in said:
        app.since = said.get("submitted", app.since)
    return True


def _conclude(cluster: Cluster, app: App, said: AppPolled) -> None:
    if said.get("final_status", "UNDEFINED") != "UNDEFINED":
        app.final_status = said["final_status"]
    if app.state == said["state"] and len(said.get("diagnostics", "")) > len(app.diagnostics or ""):
        app.diagnostics = said["diagnostics"]
    if app.id in cluster.polls.adopted:
        if "am_container" in said:
            attempt = _attempt_of(cluster, app, said)
            attempt.am_container = said["am_container"]
            if attempt.id.endswith("_000001") and "launched" in said and not cluster.polls.logged:
                app.am_granted = app.am_granted or said["launched"]
                if attempt.state == "SCHEDULED":
                    _move_attempt(cluster, attempt, "LAUNCHED", said["launched"])
        release(cluster, app)


def release(cluster: Cluster, app: App) -> None:
    """The application is over, and no log says what became of its attempt and its containers."""
    for container in containers.live_containers(cluster, app):
        containers.end(cluster, container)
    if (attempt := cluster.attempts.get(app.attempt or "")) and attempt.state not in ATTEMPT.final:
        _move_attempt(cluster, attempt, app.state or "FORGOTTEN", app.ended)
        attempt.ended = app.ended
    if app.demands:
        asks.adopt(cluster, app, [])
    set_untracked(cluster, app, None)
    set_activation(cluster, app, None)
    app.books_known = True


def _attempt_of(cluster: Cluster, app: App, said: AppPolled) -> Attempt:
    """Only its AM's container names an attempt. One without it is the first, or follows the last that had one."""
    last = cluster.attempts.get(app.attempt or "")
    if "am_container" in said:
        current = cluster.attempt(owners_of_container(said["am_container"])[1])
    elif last and (last.am_container is None or last.id not in cluster.polls.adopted or app.state != "ACCEPTED"):
        return last
    else:
        current = cluster.attempt(attempt_id(app.id, int(last.id.rpartition("_")[2]) + 1 if last else 1))
    if last and last.id < current.id and last.state not in ATTEMPT.final:
        _move_attempt(cluster, last, "FAILED")
        for container in containers.live_containers(cluster, app):
            if container.attempt == last.id and container.id not in cluster.polls.containers.get(app.id, ()):
                containers.end(cluster, container)
    return current


def _take_attempt(cluster: Cluster, app: App, said: AppPolled, verdict: Verdict | None) -> None:
    if app.attempt is None and "am_container" not in said and ("launched" in said or "submitted" not in said):
        return  # Nothing shows which attempt this is.
    attempt = _attempt_of(cluster, app, said)
    attempt.am_container = attempt.am_container or said.get("am_container")
    if attempt.id.endswith("_000001"):
        attempt.started = attempt.started or app.submitted
    if app.state == "RUNNING":
        state = "RUNNING"
    elif "am_container" in said:
        state = "ALLOCATED" if verdict and verdict.stage == "granted" else "LAUNCHED"
    else:
        state = "LAUNCHED" if app.unmanaged else _ATTEMPT_STATES[verdict.stage] if verdict else "SCHEDULED"
    is_ours = attempt.state in (None, "FORGOTTEN") or attempt.id in cluster.polls.adopted or not cluster.polls.logged
    if attempt.state != state and is_ours:
        _catch_up(cluster, app, attempt, state, said)
    am = cluster.containers.get(attempt.am_container or "")
    if app.am_granted is None and attempt.id.endswith("_000001") and attempt.am_container:
        app.am_granted = (am and am.started) or said.get("launched")


def _catch_up(cluster: Cluster, app: App, attempt: Attempt, new: str, said: AppPolled) -> None:
    """The RM keeps when an application was submitted and first launched, so a first attempt's wait has true times."""
    is_first = attempt.id.endswith("_000001")
    is_unseen = attempt.state is None and attempt.id not in cluster.polls.adopted  # Else a gap made it unknown.
    if is_unseen and (new == "SCHEDULED" or (is_first and "launched" in said and not cluster.polls.logged)):
        since = app.submitted if is_first else None
        record_change(cluster, attempt, "SCHEDULED", since, "SUBMITTED")
        _move_attempt(cluster, attempt, "SCHEDULED", since)
    if attempt.state == "SCHEDULED" and new in ("LAUNCHED", "RUNNING") and is_first and "launched" in said:
        _move_attempt(cluster, attempt, "LAUNCHED", said["launched"])
        if not cluster.polls.previous_ms:
            _move_attempt(cluster, attempt, new, said["launched"])  # Nothing shows how long it took to register.
    _move_attempt(cluster, attempt, new)


def _move_attempt(cluster: Cluster, attempt: Attempt, new: str, ms: int | None = None) -> None:
    if attempt.state == new:
        return
    if attempt.state is not None:
        record_change(cluster, attempt, new, ms)
    shared.move_attempt(cluster, attempt, new)
    attempt.since = ms or attempt.since
    cluster.polls.adopted[attempt.id] = None


def _take_activation(cluster: Cluster, app: App, said: AppPolled, verdict: Verdict | None) -> None:
    attempt = cluster.attempts.get(app.attempt or "")
    am = cluster.containers.get((attempt and attempt.am_container) or "")
    stated = listed_size(said["am"]) if "am" in said else _only_ask(said) or (verdict and verdict.am) or app.am_size
    set_am(
        cluster,
        app,
        am.size if am and am.memory_mb else stated,
        said.get("partition", (verdict and verdict.partition) or app.partition),
    )
    if app.activation is None or not cluster.polls.logged:
        set_activation(cluster, app, _activation(cluster, app, said, verdict) or app.activation)


def _only_ask(said: AppPolled) -> Size | None:
    """Until its AM has a container, that is all that an application asks for. Until it registers, all that it holds."""
    if said.get("containers") == 1 and "allocated" in said:
        return listed_size(said["allocated"])
    anywhere = [ask for ask in said.get("asks", ()) if ask["place"] == ANYWHERE]
    if said["state"] == "ACCEPTED" and "am_container" not in said and len(anywhere) == 1:
        return stated_size(anywhere[0])
    return None


def _activation(cluster: Cluster, app: App, said: AppPolled, verdict: Verdict | None) -> str | None:
    """The FairScheduler counts an application as pending until it has a container."""
    if app.state == "RUNNING" or "am_container" in said or said.get("containers"):
        return "active"
    if verdict:
        return "pending" if verdict.stage == "pending" else "active"
    queue = cluster.polls.queues.get(app.queue or "")
    if cluster.scheduler == "fair" or (queue and queue.get("active_apps") == 0):
        return "pending"
    return "active" if queue and queue.get("pending_apps") == 0 else None


def _take_totals(cluster: Cluster, app: App, said: AppPolled) -> bool:
    if "allocated" not in said or "containers" not in said or (beyond := containers.beyond_books(app, said)) is None:
        return True
    if beyond != (app.untracked or Usage()) and app.books_known and app.id not in cluster.polls.adopted:
        held = f"it holds {said['allocated'][0]} MB in {said['containers']} containers"
        if not overrules_log(cluster, app.id, f"{held}, which differs from the log's by {beyond.allocated_mb} MB"):
            return False
    cluster.polls.differences.pop(app.id, None)
    set_untracked(cluster, app, beyond)
    app.books_known = True
    return True
