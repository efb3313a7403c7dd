"""A FairScheduler's log counts no applications, so the counts follow from the attempts.

An attempt is pending in its queue until its first container, and active from then until it ends.
"""

from contextlib import suppress
from itertools import takewhile

from clew.core.config.fair.names import WHOLE_FILE, is_fair
from clew.core.fold.effects import inferred
from clew.core.inference.queues import queue_names
from clew.core.lifecycles import ATTEMPT
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Container
from clew.core.state.ledger import set_activation, set_am
from clew.core.state.sizes import size_with
from clew.events import facts, fair_facts, log_facts
from clew.events.errors import ClewError
from clew.events.fields import NoFields, Size
from clew.events.ids import owners_of_container

_PREEMPTED = -102
_SAME_CALL_MS = 1000


@inferred.before(facts.SETTINGS_CHANGED)
def choose_scheduler(cluster: Cluster, subject: None, data: facts.SettingsChanged) -> None:
    if cluster.scheduler is None and data["changes"].get(WHOLE_FILE) and is_fair(data["changes"]):
        cluster.scheduler = "fair"


@inferred.on(fair_facts.ALLOCATIONS_LOADED)
def load(cluster: Cluster, subject: None, data: NoFields) -> None:
    """A file given with `--conf` is taken for the one at the log's start. A running RM loads it again after an edit."""
    _note_scheduler(cluster)
    if not cluster.inference.just_launched and (cluster.nodes or cluster.apps):
        cluster.inference.allocations_reloaded = cluster.seq
        cluster.forget_shares()


def _note_scheduler(cluster: Cluster) -> None:
    if cluster.scheduler != "fair":
        cluster.scheduler = "fair"
        cluster.forget_derived()


@inferred.on(fair_facts.APP_QUEUE_NAMED)
def place(cluster: Cluster, subject: str, data: fair_facts.AppQueueNamed) -> None:
    """Where the line has the queue that was asked for, the allocation file's rules say which was given."""
    from clew.core.config.fair import placement
    from clew.core.scheduler.fair.context import config_of, is_before

    _note_scheduler(cluster)
    app, config = cluster.app(subject), config_of(cluster)
    if config is None or app.user is None or (app.queue and not is_before(cluster, (2, 9))):
        return
    groups = config.groups.get(app.user, ())
    rules = list(takewhile(lambda rule: groups or not placement.needs_groups(rule), config.allocations.rules))
    existing = {path: placement.Existing(leaf, True) for path, leaf in config.allocations.declared.items()}
    with suppress(ClewError):
        if path := placement.place(rules, placement.Applicant(app.user, groups, data["queue"]), existing):
            queue_names.place(cluster, app, path, None)


@inferred.on(log_facts.APP_SUMMARIZED)
def take_given_queue(cluster: Cluster, subject: str, data: log_facts.AppSummarized) -> None:
    app, queue = cluster.app(subject), data.get("queue", "")
    if cluster.scheduler == "fair" and app.attempt and queue.startswith("root."):
        queue_names.place(cluster, app, queue, None)


@inferred.on(facts.ATTEMPT_STATE)
def count_attempt(cluster: Cluster, subject: str, data: facts.AttemptState) -> None:
    app = cluster.apps[cluster.attempts[subject].app]
    if cluster.scheduler != "fair" or app.attempt != subject:
        return
    if data["new"] in ATTEMPT.final:
        set_activation(cluster, app, None)
    elif data["new"] == "SUBMITTED" or data["old"] == "NEW":
        set_activation(cluster, app, "pending")
    elif data["new"] == "LAUNCHED_UNMANAGED_SAVING":
        set_am(cluster, app, (0, 0), app.partition)


def note_grant(cluster: Cluster, container: Container) -> None:
    _activate(cluster, cluster.apps[container.app], container.attempt)


@inferred.on(log_facts.CONTAINER_REPORTED)
def note_recovery(cluster: Cluster, subject: str, data: Size) -> None:
    """Hadoop takes the first container that comes back for the AM's."""
    app_id, attempt = owners_of_container(subject)
    app = cluster.apps.get(app_id)
    if cluster.scheduler == "fair" and app and app.activation == "pending":
        if not app.unmanaged:
            set_am(cluster, app, size_with(data["memory_mb"], data["vcores"], data.get("resources")), app.partition)
        _activate(cluster, app, attempt)


def _activate(cluster: Cluster, app: App, attempt_id: str) -> None:
    attempt = cluster.attempts.get(attempt_id)
    if app.activation != "active" and attempt and app.attempt == attempt_id and attempt.state not in ATTEMPT.final:
        set_activation(cluster, app, "active")


@inferred.on(log_facts.CONTAINER_PREEMPTED)
def preempt_afterwards(cluster: Cluster, subject: str, data: log_facts.ContainerPreempted) -> None:
    """Before 2.9 the line that tells of the preemption follows the one that ends the container."""
    container = cluster.containers.get(subject)
    if container and container.cause == "killed" and cluster.ms - (container.ended or 0) <= _SAME_CALL_MS:
        container.cause, container.exit_status = "preempted", _PREEMPTED
