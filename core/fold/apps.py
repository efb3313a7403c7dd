"""Applications and their attempts."""

from clew.core.fold.transitions import check_move, copy_fields, enter
from clew.core.lifecycles import APP, ATTEMPT, Lifecycle
from clew.core.state.cluster import Cluster, Effect
from clew.core.state.entities import App, Attempt
from clew.core.state.ledger import reassign, set_activation, set_master
from clew.events.shapes import Data


def submit(cluster: Cluster, subject: str, data: Data) -> None:
    """The queue that was asked for is only a wish, so it is left to `app.placed`."""
    app = cluster.app(subject)
    copy_fields(app, data, ("name", "type", "priority", "unmanaged"))
    reassign(cluster, app, app.queue, data.get("user", app.user))
    size = data.get("am_mb", app.am_mb), data.get("am_vcores", app.am_vcores)
    set_master(cluster, app, *size, data.get("partition", app.partition))
    app.asked_queue = data.get("queue", app.asked_queue)
    if app.submitted is None:
        app.submitted = cluster.ms


def change_app_state(cluster: Cluster, subject: str, data: Data) -> None:
    app = cluster.app(subject)
    check_move(cluster, APP, app, data)
    if data["old"] == "NEW":
        app.books_known = True
    move_app(cluster, app, data["new"], recovered=data.get("trigger") == "RECOVER")


def move_app(cluster: Cluster, app: App, new: str, recovered: bool = False) -> None:
    _move(cluster, APP, "apps", app, new, recovered)
    if new in ("FAILED", "KILLED") and app.final_status is None:
        app.final_status = new


def change_attempt_state(cluster: Cluster, subject: str, data: Data) -> None:
    attempt = cluster.attempt(subject)
    check_move(cluster, ATTEMPT, attempt, data)
    move_attempt(cluster, attempt, data["new"], recovered=data.get("trigger") == "RECOVER")


def move_attempt(cluster: Cluster, attempt: Attempt, new: str, recovered: bool = False) -> None:
    _move(cluster, ATTEMPT, "attempts", attempt, new, recovered)
    app = cluster.apps[attempt.app]
    if new == "SUBMITTED":
        attempt.started = cluster.ms
    elif new == "ALLOCATED_SAVING" and app.am_granted is None:
        app.am_granted = cluster.ms


def _move(cluster: Cluster, lifecycle: Lifecycle, table: str, entity: App | Attempt, new: str, recovered: bool) -> None:
    enter(cluster, entity, new)
    if new not in lifecycle.final:
        entity.ended = None
        return
    cluster.ended.append((cluster.ms, table, entity.id))
    if new != "FORGOTTEN" and not recovered:  # What is recovered as ended, ended at some earlier time.
        entity.ended = cluster.ms


def place(cluster: Cluster, subject: str, data: Data) -> None:
    app = cluster.app(subject)
    reassign(cluster, app, data["queue"], data.get("user", app.user))


def prioritize(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.app(subject).priority = data["priority"]


def enqueue(cluster: Cluster, subject: str, data: Data) -> None:
    app = cluster.app(subject)
    if app.activation is None:  # Hadoop logs the activation first, when it follows at once.
        set_activation(cluster, app, "pending")


def activate(cluster: Cluster, subject: str, data: Data) -> None:
    set_activation(cluster, cluster.app(subject), "active")


def dequeue(cluster: Cluster, subject: str, data: Data) -> None:
    if app := cluster.apps.get(subject):
        set_activation(cluster, app, None)


def request_kill(cluster: Cluster, subject: str, data: Data) -> None:
    app = cluster.apps.get(subject)
    if app is not None and app.killed_by is None:
        app.killed_by = data.get("by")


def conclude_app(cluster: Cluster, subject: str, data: Data) -> None:
    copy_fields(cluster.app(subject), data, ("final_status", "diagnostics"))


def name_master(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.attempt(subject).am_container = data["container"]


def conclude_attempt(cluster: Cluster, subject: str, data: Data) -> None:
    copy_fields(cluster.attempt(subject), data, ("exit_status", "cause", "diagnostics"))


EFFECTS: dict[str, Effect] = {
    "app.submitted": submit,
    "app.state": change_app_state,
    "app.placed": place,
    "app.moved": place,
    "app.prioritized": prioritize,
    "app.enqueued": enqueue,
    "app.activated": activate,
    "app.dequeued": dequeue,
    "app.kill_requested": request_kill,
    "app.outcome": conclude_app,
    "attempt.state": change_attempt_state,
    "attempt.master": name_master,
    "attempt.outcome": conclude_attempt,
}
