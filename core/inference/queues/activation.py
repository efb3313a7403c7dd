"""An application's way into a leaf queue and out of it, and the queue's counts of active and pending ones."""

from clew.core.fold import apps as shared
from clew.core.fold.effects import inferred
from clew.core.inference import earlier_containers, totals
from clew.core.inference.hindsight import proofs, sightings
from clew.core.inference.queues import queue_names
from clew.core.lifecycles import ATTEMPT
from clew.core.scheduler.registry import limits_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Queue
from clew.core.state.ledger import reassign, set_am, total
from clew.events import facts, log_facts
from clew.events.fields import NoFields


@inferred.on(log_facts.APP_ADMITTED)
def admit(cluster: Cluster, subject: str, data: log_facts.AppAdmitted) -> None:
    chain = cluster.inference.ancestors
    if chain[:1] != [subject] or chain[-1] == "root":
        chain[:] = [subject]
    chain.append(data["parent"])


@inferred.instead(facts.APP_PLACED)
def place(cluster: Cluster, subject: str, data: facts.AppPlaced) -> None:
    """The line for a submission leaves out a label that comes from the queue."""
    app = cluster.app(subject)
    queue_names.place(cluster, app, data["queue"], data.get("user"))
    if app.queue and not app.partition and app.am_mb is None and cluster.settings:
        queue = limits_of(cluster).find_queue(cluster, app.queue)
        if queue and queue.default_label:
            set_am(cluster, app, None, queue.default_label)


@inferred.instead(facts.APP_MOVED)
def move(cluster: Cluster, subject: str, data: facts.AppMoved) -> None:
    """A queue with fair ordering takes a pending application for an active one as soon as it loses a container."""
    app = cluster.app(subject)
    sightings.before_move(cluster, subject)
    queue_names.place(cluster, app, data["queue"], None)
    if not app.books_known and app.queue:  # It brings containers that we have not seen.
        for queue in cluster.lineage(app.queue)[:-1]:
            queue.books_known = False
    may_hold = total(app.usage.values()).containers or not app.books_known
    if app.activation == "pending" and app.queue and may_hold:
        cluster.inference.moved_waiting[subject] = app.queue
        cluster.changed_queues[app.queue] = None


@inferred.on(log_facts.OPERATION_DONE)
def audit(cluster: Cluster, subject: str | None, data: log_facts.OperationDone) -> None:
    """All that the FairScheduler says of a move is this audit line. The next one for a container names the queue."""
    app = cluster.apps.get(subject or "")
    if app and data["operation"] == "Move Application Request":
        sightings.before_move(cluster, app.id)
    if app and data["operation"] == "Move Application Request" and cluster.scheduler == "fair":
        earlier_containers.invalidate_queues(cluster, keep_root=True)
        reassign(cluster, app, None, app.user)
        app.asked_queue = None


@inferred.instead(facts.APP_ACTIVATED)
def activate(cluster: Cluster, subject: str, data: facts.AppActivated) -> None:
    app = cluster.app(subject)
    sightings.activation(cluster, subject, "activated")
    named = cluster.queues.get(queue_names.path_of(cluster, data.get("queue", "")) or "")
    if named is not None and _has_left(cluster, app, named):
        _adjust_untracked(named, 1, -1)
        return
    queue_names.place(cluster, app, data.get("queue"), data.get("user"))
    if queue := cluster.queues.get(app.queue or ""):
        attempt = cluster.attempts.get(app.attempt or "")
        if app.activation is None and not (attempt and attempt.state == "SUBMITTED"):
            _adjust_untracked(queue, 0, -1)
        elif subject in cluster.inference.moved_waiting and queue.untracked_apps and queue.untracked_apps[0]:
            cluster.inference.uncounted_queues[queue.id] = None
        elif app.activation == "pending" and queue.books_known and total(app.usage.values()).containers:
            _adjust_untracked(queue, -1, 0)
    cluster.inference.moved_waiting.pop(subject, None)
    shared.activate(cluster, subject, data)


def _has_left(cluster: Cluster, app: App, queue: Queue) -> bool:
    """One that Hadoop miscounted stays on the queue's pending list after it has gone, and is activated some time."""
    attempt = cluster.attempts.get(app.attempt or "")
    if app.activation is not None:
        return app.queue not in (None, queue.id)
    return queue.books_known and (attempt is None or attempt.state in ATTEMPT.final)


def _adjust_untracked(queue: Queue, active: int, pending: int) -> None:
    if queue.untracked_apps and min(queue.untracked_apps[0] + active, queue.untracked_apps[1] + pending) >= 0:
        queue.untracked_apps = queue.untracked_apps[0] + active, queue.untracked_apps[1] + pending


@inferred.on(facts.APP_ENQUEUED)
def enqueue(cluster: Cluster, subject: str, data: NoFields) -> None:
    sightings.activation(cluster, subject, "enqueued")


@inferred.on(facts.APP_DEQUEUED)
def dequeue(cluster: Cluster, subject: str, data: NoFields) -> None:
    sightings.activation(cluster, subject, "dequeued")
    cluster.inference.moved_waiting.pop(subject, None)


@inferred.on(log_facts.QUEUE_COUNTED)
def count(cluster: Cluster, name: str, data: log_facts.QueueCounted) -> None:
    path = queue_names.path_of(cluster, name)
    if path is None or cluster.known.filtered:
        sightings.count(cluster, None, (0, 0))
        return
    queue = cluster.queue(path)
    beyond = data["active_apps"] - queue.active_apps, data["pending_apps"] - queue.pending_apps
    sightings.count(cluster, path, beyond)
    if queue.books_known and sum(beyond) != sum(queue.untracked_apps or (0, 0)):
        proofs.hint(cluster, path)
    cluster.inference.uncounted_queues.pop(path, None)
    queue.untracked_apps = beyond
    totals.settle_leaf(cluster, queue)
