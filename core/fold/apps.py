"""Applications and their attempts."""

from clew.core.fold.effects import shared
from clew.core.fold.transitions import check_move, copy_fields, enter
from clew.core.lifecycles import APP, ATTEMPT, Lifecycle
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Attempt
from clew.core.state.ledger import reassign, set_activation, set_am
from clew.core.state.sizes import size_with
from clew.events import facts
from clew.events.fields import NoFields


@shared.on(facts.APP_SUBMITTED)
def submit(cluster: Cluster, subject: str, data: facts.AppSubmitted) -> None:
    """The queue that was asked for is only a wish, so it is left to `app.placed`."""
    app = cluster.app(subject)
    copy_fields(app, data, ("name", "type", "priority", "unmanaged"))
    reassign(cluster, app, app.queue, data.get("user", app.user))
    size = size_with(data["am_mb"], data.get("am_vcores", 0), data.get("am_resources")) if "am_mb" in data else None
    set_am(cluster, app, size or app.am_size, data.get("partition", app.partition))
    app.asked_queue = data.get("queue", app.asked_queue)
    if app.submitted is None:
        app.submitted = cluster.ms


@shared.on(facts.APP_STATE)
def change_app_state(cluster: Cluster, subject: str, data: facts.AppState) -> None:
    app = cluster.app(subject)
    check_move(cluster, APP, app, data)
    if data["old"] == "NEW":
        app.books_known = not cluster.known.filtered
        app.from_birth |= data.get("trigger") != "RECOVER" and data["new"] in (
            "NEW_SAVING",
            "SUBMITTED",
            "FINAL_SAVING",
        )
    move_app(cluster, app, data["new"], recovered=data.get("trigger") == "RECOVER")


def move_app(cluster: Cluster, app: App, new: str, recovered: bool = False) -> None:
    _move(cluster, APP, "apps", app, new, recovered)
    if new in ("FAILED", "KILLED") and app.final_status is None:
        app.final_status = new


@shared.on(facts.ATTEMPT_STATE)
def change_attempt_state(cluster: Cluster, subject: str, data: facts.AttemptState) -> None:
    attempt = cluster.attempt(subject)
    check_move(cluster, ATTEMPT, attempt, data)
    move_attempt(cluster, attempt, data["new"], recovered=data.get("trigger") == "RECOVER")


def move_attempt(cluster: Cluster, attempt: Attempt, new: str, recovered: bool = False) -> None:
    _move(cluster, ATTEMPT, "attempts", attempt, new, recovered)
    app = cluster.apps[attempt.app]
    if new == "SUBMITTED":
        attempt.started = cluster.ms
    elif new == "ALLOCATED_SAVING" and app.am_granted is None and (app.from_birth or attempt.id.endswith("_000001")):
        app.am_granted = cluster.ms


def _move(cluster: Cluster, lifecycle: Lifecycle, table: str, entity: App | Attempt, new: str, recovered: bool) -> None:
    enter(cluster, entity, new)
    if new not in lifecycle.final:
        entity.ended = None
        return
    cluster.ended.append((cluster.ms, table, entity.id))
    if new != "FORGOTTEN" and not recovered:  # What is recovered as ended, ended at some earlier time.
        entity.ended = cluster.ms


@shared.on(facts.APP_PLACED)
def place(cluster: Cluster, subject: str, data: facts.AppPlaced) -> None:
    app = cluster.app(subject)
    reassign(cluster, app, data["queue"], data.get("user", app.user))


@shared.on(facts.APP_MOVED)
def change_queue(cluster: Cluster, subject: str, data: facts.AppMoved) -> None:
    place(cluster, subject, {"queue": data["queue"]})


@shared.on(facts.APP_PRIORITIZED)
def prioritize(cluster: Cluster, subject: str, data: facts.AppPrioritized) -> None:
    if app := cluster.apps.get(subject):
        app.priority = data["priority"]


@shared.on(facts.APP_ENQUEUED)
def enqueue(cluster: Cluster, subject: str, data: NoFields) -> None:
    app = cluster.app(subject)
    if app.activation is None:  # Hadoop logs the activation first, when it follows at once.
        set_activation(cluster, app, "pending")


@shared.on(facts.APP_ACTIVATED)
def activate(cluster: Cluster, subject: str, data: facts.AppActivated) -> None:
    set_activation(cluster, cluster.app(subject), "active")


@shared.on(facts.APP_DEQUEUED)
def dequeue(cluster: Cluster, subject: str, data: NoFields) -> None:
    if app := cluster.apps.get(subject):
        set_activation(cluster, app, None)


@shared.on(facts.APP_KILL_REQUESTED)
def request_kill(cluster: Cluster, subject: str, data: facts.AppKillRequested) -> None:
    app = cluster.apps.get(subject)
    if app is not None and app.killed_by is None:
        app.killed_by = data.get("by")


@shared.on(facts.APP_OUTCOME)
def conclude_app(cluster: Cluster, subject: str, data: facts.AppOutcome) -> None:
    copy_fields(cluster.app(subject), data, ("final_status", "diagnostics"))


@shared.on(facts.ATTEMPT_AM_CONTAINER)
def set_am_container(cluster: Cluster, subject: str, data: facts.AttemptAmContainer) -> None:
    cluster.attempt(subject).am_container = data["container"]


@shared.on(facts.ATTEMPT_OUTCOME)
def conclude_attempt(cluster: Cluster, subject: str, data: facts.AttemptOutcome) -> None:
    copy_fields(cluster.attempt(subject), data, ("exit_status", "cause", "diagnostics"))
