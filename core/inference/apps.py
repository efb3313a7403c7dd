"""Applications and attempts, as far as their lines need context."""

from clew.core.fold import apps as plain
from clew.core.fold.transitions import copy_fields, record_inferred
from clew.core.inference import queue_names
from clew.core.lifecycles import APP, ATTEMPT
from clew.core.state.cluster import Cluster, Effect
from clew.core.state.entities import App, Attempt
from clew.core.state.ledger import set_am
from clew.events.ids import attempt_id
from clew.events.shapes import Data

_SUBMISSIONS_AT_ONCE = 200


def change_app_state(cluster: Cluster, subject: str, data: Data) -> None:
    plain.change_app_state(cluster, subject, data)
    app = cluster.apps[subject]
    if data["new"] == "NEW_SAVING" and app.submitted is None:
        app.submitted = cluster.ms
    app.priority = cluster.inference.priorities.pop(subject, app.priority)


def prioritize(cluster: Cluster, subject: str, data: Data) -> None:
    """A submission's priority is logged before the checks that decide whether there will be an application at all."""
    if subject in cluster.apps:
        plain.prioritize(cluster, subject, data)
        return
    waiting = cluster.inference.priorities
    waiting[subject] = data["priority"]
    if len(waiting) > _SUBMISSIONS_AT_ONCE:
        del waiting[next(iter(waiting))]


def reject(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.app(subject).diagnostics = data["reason"]


def conclude(cluster: Cluster, subject: str, data: Data) -> None:
    """The audit line or the summary. After a restart, they are all that a recovered, finished application gets."""
    app = cluster.app(subject)
    recovered = cluster.started is not None and app.state in (None, "FORGOTTEN")
    if app.state not in APP.final or app.state == "FORGOTTEN":
        if app.state is not None:
            record_inferred(cluster, app, data["state"])
        plain.move_app(cluster, app, data["state"], recovered)
        app.books_known = True
    _conclude_attempts(cluster, app)
    copy_fields(app, data, ("name", "type", "final_status"))
    if len(data.get("diagnostics", "")) > len(app.diagnostics or ""):
        app.diagnostics = data["diagnostics"]
    _place_at_end(cluster, app, data)
    began_ms = data.get("submit_ms", data.get("start_ms"))
    if app.submitted is None and app.ended is not None and began_ms and "finish_ms" in data:
        app.submitted = max(0, app.ended - max(0, data["finish_ms"] - began_ms))  # A length holds in any zone.


def _place_at_end(cluster: Cluster, app: App, data: Data) -> None:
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
        plain.move_attempt(cluster, last, app.state, recovered=True)
    # Those that no line gave a state would otherwise never settle.
    for number in range(min(int(last.id.rpartition("_")[2]), len(cluster.attempts) + 100) + 1):
        attempt = cluster.attempts.get(attempt_id(app.id, number))
        if attempt is not None and attempt.state is None:
            cluster.ended.append((cluster.ms, "attempts", attempt.id))


def change_attempt_state(cluster: Cluster, subject: str, data: Data) -> None:
    plain.change_attempt_state(cluster, subject, data)
    attempt, new = cluster.attempts[subject], data["new"]
    if new == "LAUNCHED_UNMANAGED_SAVING":
        cluster.apps[attempt.app].unmanaged = True
    elif data.get("trigger") == "LAUNCH_FAILED":
        attempt.cause = "launch-failed"
    elif data.get("trigger") == "EXPIRE" and new == "FINAL_SAVING":
        attempt.cause = "am-expired"
    elif new in ("FAILED", "KILLED") and attempt.cause is None and data["old"] != "NEW":
        attempt.cause = "killed" if new == "KILLED" else _failure_of(cluster, attempt)


def _failure_of(cluster: Cluster, attempt: Attempt) -> str | None:
    master = cluster.containers.get(attempt.am_container or "")
    if master is not None and master.ended is not None:
        return "am-failed" if master.cause in (None, "failed") else master.cause
    return "am-failed" if attempt.exit_status is not None else None


def name_master(cluster: Cluster, subject: str, data: Data) -> None:
    plain.name_master(cluster, subject, data)
    app, master = cluster.apps[cluster.attempts[subject].app], cluster.containers.get(data["container"])
    if master is not None and master.memory_mb is not None:
        set_am(cluster, app, master.memory_mb, master.vcores, app.partition)


def conclude_attempt(cluster: Cluster, subject: str, data: Data) -> None:
    """An attempt's exit status is that of its AM's container, and the only one that a log gives."""
    plain.conclude_attempt(cluster, subject, data)
    master = cluster.containers.get(cluster.attempts[subject].am_container or "")
    if master is not None and master.ended is not None and master.exit_status is None and "exit_status" in data:
        master.exit_status = data["exit_status"]
        if master.exit_status and master.cause is None:
            master.cause = "failed"


def expire(cluster: Cluster, subject: str, data: Data) -> None:
    if subject.startswith("appattempt_") and ":" not in subject:
        attempt = cluster.attempt(subject)
        if attempt.state not in ATTEMPT.final and attempt.state != "FINISHING":
            attempt.cause = "am-expired"


def finish_attempt(cluster: Cluster, subject: str, data: Data) -> None:
    """The scheduler now kills all that the attempt holds, so whatever we did not see of it no longer matters."""
    app = cluster.apps[cluster.attempt(subject).app]
    app.books_known = True
    cluster.inference.resizing.pop(app.id, None)


def refuse_trigger(cluster: Cluster, subject: str | None, data: Data) -> None:
    state = f" in state {data['state']}" if "state" in data else ""
    summary = f"Hadoop refused {data['trigger']} for {subject or 'an application or attempt'}{state}"
    cluster.record_finding("illegal-transition", subject, summary)


EFFECTS: dict[str, Effect] = {
    "app.state": change_app_state,
    "app.prioritized": prioritize,
    "app.rejected": reject,
    "app.concluded": conclude,
    "app.summarized": conclude,
    "attempt.state": change_attempt_state,
    "attempt.master": name_master,
    "attempt.outcome": conclude_attempt,
    "attempt.done": finish_attempt,
    "liveness.expired": expire,
    "trigger.refused": refuse_trigger,
}
