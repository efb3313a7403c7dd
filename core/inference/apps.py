"""Applications and attempts, as far as their lines need context."""

from typing import cast

from clew.core.fold import apps as shared
from clew.core.fold.effects import inferred
from clew.core.fold.transitions import copy_fields, record_inferred
from clew.core.inference import endings, totals
from clew.core.inference.hindsight import proofs, sightings
from clew.core.inference.queues import queue_names
from clew.core.lifecycles import APP, ATTEMPT
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Attempt
from clew.core.state.ledger import set_am
from clew.events import facts, log_facts
from clew.events.definition import EventType
from clew.events.fields import NoFields
from clew.events.ids import attempt_id

_SUBMISSIONS_AT_ONCE = 200
_ZONE_STEP_MS, _CLOCK_SLACK_MS = 15 * 60_000, 60_000


@inferred.on(facts.APP_STATE)
def change_app_state(cluster: Cluster, subject: str, data: facts.AppState) -> None:
    app = cluster.apps[subject]
    if data["new"] == "NEW_SAVING" and app.submitted is None:
        app.submitted = cluster.ms
    app.priority = cluster.inference.priorities.pop(subject, app.priority)


@inferred.on(facts.APP_PRIORITIZED)
def prioritize(cluster: Cluster, subject: str, data: facts.AppPrioritized) -> None:
    """A submission's priority is logged before the checks that decide whether there will be an application at all."""
    if subject in cluster.apps:
        return
    waiting = cluster.inference.priorities
    waiting[subject] = data["priority"]
    if len(waiting) > _SUBMISSIONS_AT_ONCE:
        del waiting[next(iter(waiting))]


@inferred.on(log_facts.APP_REJECTED)
def reject(cluster: Cluster, subject: str, data: log_facts.AppRejected) -> None:
    cluster.app(subject).diagnostics = data["reason"]


@inferred.on(cast("EventType[log_facts.AppSummarized]", log_facts.APP_CONCLUDED))  # It has some of the same fields.
@inferred.on(log_facts.APP_SUMMARIZED)
def conclude(cluster: Cluster, subject: str, data: log_facts.AppSummarized) -> None:
    """The audit line or the summary. After a restart, they are all that a recovered, finished application gets."""
    app = cluster.app(subject)
    has_state_lines = cluster.started is not None or cluster.inference.opened_ms > 0
    recovered = has_state_lines and app.state in (None, "FORGOTTEN")
    if app.state not in APP.final or app.state == "FORGOTTEN":
        if app.state is not None:
            record_inferred(cluster, app, data["state"])
        shared.move_app(cluster, app, data["state"], recovered)
        app.books_known = True
    _conclude_attempts(cluster, app)
    copy_fields(app, data, ("name", "type", "final_status"))
    if len(data.get("diagnostics", "")) > len(app.diagnostics or ""):
        app.diagnostics = data["diagnostics"]
    _place_at_end(cluster, app, data)
    began_ms = data.get("submit_ms", data.get("start_ms"))
    if app.submitted is None and app.ended is not None and began_ms and "finish_ms" in data:
        app.submitted = max(0, min(app.ended, began_ms + _zone_error(app.ended - data["finish_ms"])))
        proofs.submitted(cluster, app)
    sightings.app_ended(cluster, app)
    if not app.from_birth:
        totals.settle_queues(cluster)


def _zone_error(late_ms: int) -> int:
    """A summary has true times, and the log's may be in another zone. It comes up to ten minutes after the finish."""
    return (late_ms + _CLOCK_SLACK_MS) // _ZONE_STEP_MS * _ZONE_STEP_MS


def _place_at_end(cluster: Cluster, app: App, data: log_facts.AppSummarized) -> None:
    name = None if app.queue else data.get("queue")
    if name and app.attempt is None and name not in cluster.queues:  # Rejected: the queue need not exist.
        app.asked_queue, name = queue_names.path_at_rejection(cluster, name), None
    queue_names.place(cluster, app, name, data.get("user"))


def _conclude_attempts(cluster: Cluster, app: App) -> None:
    last = cluster.attempts.get(app.attempt or "")
    if last is None:
        return
    if last.state == "FORGOTTEN" and app.state is not None:
        record_inferred(cluster, last, app.state)
        shared.move_attempt(cluster, last, app.state, recovered=True)
    # Those that no line gave a state would otherwise never be evicted.
    for number in range(min(int(last.id.rpartition("_")[2]), len(cluster.attempts) + 100) + 1):
        attempt = cluster.attempts.get(attempt_id(app.id, number))
        if attempt is not None and attempt.state is None:
            cluster.ended.append((cluster.ms, "attempts", attempt.id))


@inferred.on(facts.ATTEMPT_STATE)
def change_attempt_state(cluster: Cluster, subject: str, data: facts.AttemptState) -> None:
    attempt, new = cluster.attempts[subject], data["new"]
    if new == "LAUNCHED_UNMANAGED_SAVING":
        cluster.apps[attempt.app].unmanaged = True
    elif data.get("trigger") == "LAUNCH_FAILED":
        attempt.cause = "launch-failed"
    elif data.get("trigger") == "EXPIRE" and new == "FINAL_SAVING":
        attempt.cause = "am-expired"
    elif new in ("FAILED", "KILLED") and attempt.cause is None and data["old"] != "NEW":
        attempt.cause = "killed" if new == "KILLED" else _failure_cause(cluster, attempt)


def _failure_cause(cluster: Cluster, attempt: Attempt) -> str | None:
    am = cluster.containers.get(attempt.am_container or "")
    if am is not None and am.ended is not None:
        return "am-failed" if am.cause in (None, "failed") else am.cause
    return "am-failed" if attempt.exit_status is not None else None


@inferred.on(facts.ATTEMPT_AM_CONTAINER)
def size_am(cluster: Cluster, subject: str, data: facts.AttemptAmContainer) -> None:
    app, am = cluster.apps[cluster.attempts[subject].app], cluster.containers.get(data["container"])
    if am is not None and am.memory_mb is not None:
        set_am(cluster, app, am.size, am.partition or app.partition)


@inferred.on(facts.ATTEMPT_OUTCOME)
def conclude_attempt(cluster: Cluster, subject: str, data: facts.AttemptOutcome) -> None:
    """An attempt's exit status is that of its AM's container, and the only one that a log gives."""
    am = cluster.containers.get(cluster.attempts[subject].am_container or "")
    if am is not None and am.ended is not None and am.exit_status is None and "exit_status" in data:
        am.exit_status = data["exit_status"]
        if am.exit_status and am.cause is None:
            am.cause = "failed"


@inferred.on(facts.LIVENESS_EXPIRED)
def expire(cluster: Cluster, subject: str, data: facts.LivenessExpired) -> None:
    if subject.startswith("appattempt_") and ":" not in subject:
        attempt = cluster.attempt(subject)
        has_just_failed = attempt.state == "FAILED" and cluster.ms - (attempt.since or 0) <= endings.RACE_MS
        if has_just_failed or (attempt.state not in ATTEMPT.final and attempt.state != "FINISHING"):
            attempt.cause = "am-expired"


@inferred.on(log_facts.ATTEMPT_DONE)
def finish_attempt(cluster: Cluster, subject: str, data: NoFields) -> None:
    """The scheduler now kills all that the attempt holds, so whatever we did not see of it no longer matters."""
    app = cluster.apps[cluster.attempt(subject).app]
    app.books_known = True
    cluster.inference.done_attempt = subject
    cluster.inference.resizing.pop(app.id, None)


@inferred.on(log_facts.TRIGGER_REFUSED)
def refuse_trigger(cluster: Cluster, subject: str | None, data: log_facts.TriggerRefused) -> None:
    state = f" in state {data['state']}" if "state" in data else ""
    summary = f"Hadoop refused {data['trigger']} for {subject or 'an application or attempt'}{state}"
    cluster.record_finding("illegal-transition", subject, summary)
