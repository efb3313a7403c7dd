"""Takes note of what a stretch shows about the things that are older than it."""

from typing import Literal

from clew.core.fold.effects import inferred
from clew.core.lifecycles import APP
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App, Container, Node, Size
from clew.core.state.hindsight import EarlierApp, EarlierAttempt, EarlierContainer, EarlierNode, Readings
from clew.events import facts, fair_facts, log_facts
from clew.events.ids import app_of_attempt

SCHEDULED = ("ACCEPTED", "RUNNING")
"""In these states an application is certainly among the scheduler's."""

_FIRST_COUNTS = 50
_PARTIAL_TOTALS = 3
"""One can have been read during a change."""
_SAME_CALL_MS = 1000


def _app(cluster: Cluster, app_id: str) -> EarlierApp | None:
    app = cluster.apps.get(app_id)
    if cluster.sightings is None or (app is not None and app.from_birth):
        return None
    return cluster.sightings.apps.setdefault(app_id, EarlierApp())


def _attempt(cluster: Cluster, attempt_id: str) -> EarlierAttempt | None:
    if cluster.sightings is None or _app(cluster, app_of_attempt(attempt_id)) is None:
        return None
    attempt = cluster.attempts.get(attempt_id)
    if attempt is None or attempt.state is None:
        return cluster.sightings.attempts.setdefault(attempt_id, EarlierAttempt())
    return cluster.sightings.attempts.get(attempt_id)


def _container(cluster: Cluster, container: Container) -> EarlierContainer | None:
    if cluster.sightings is None or not container.unbooked:
        return None
    return cluster.sightings.containers.setdefault(container.id, EarlierContainer())


def first_state(cluster: Cluster, container: Container, state: str) -> None:
    if (earlier := _container(cluster, container)) and earlier.state is None and earlier.ended is None:
        earlier.state = state
        _attempt(cluster, container.attempt)
        if app := _app(cluster, container.app):
            app.reserved |= state == "RESERVED"


def ending(cluster: Cluster, container: Container, node_holds: bool) -> None:
    if earlier := _container(cluster, container):
        earlier.ended = cluster.step
        earlier.freed = None if node_holds else cluster.step
        describe(cluster, container)


def describe(cluster: Cluster, container: Container) -> None:
    if earlier := _container(cluster, container):
        earlier.node = container.node
        earlier.size = container.size


def freeing(cluster: Cluster, container_id: str) -> None:
    """A container that ended before the stretch can be freed within it, so this may be all that is seen of it."""
    if cluster.sightings is not None:
        earlier = cluster.sightings.containers.setdefault(container_id, EarlierContainer())
        earlier.freed = earlier.freed or cluster.step  # A NodeManager may report it twice.


def resize(cluster: Cluster, container: Container) -> None:
    if earlier := _container(cluster, container):
        earlier.resized = True


def unnamed_resize(cluster: Cluster, app_id: str) -> None:
    if app := _app(cluster, app_id):
        app.resized = True


def earlier_reservation(cluster: Cluster, app_id: str) -> None:
    if app := _app(cluster, app_id):
        app.reserved = True


def grant(cluster: Cluster, container: Container) -> None:
    if cluster.sightings is None:
        return
    cluster.sightings.grants += 1
    if (attempt := _attempt(cluster, container.attempt)) and (app := _app(cluster, container.app)):
        attempt.last_grant = container.id, cluster.ms
        attempt.first_grant = attempt.first_grant or attempt.last_grant
        app.served |= app.change is None


def disturbance(cluster: Cluster) -> None:
    if cluster.sightings is not None and cluster.sightings.disturbed is None:
        cluster.sightings.disturbed = cluster.step


def node_in_use(cluster: Cluster, node: Node, is_granting: bool) -> None:
    """A line shows its size. If none has shown its state, and it gets a container, it has been running all along."""
    if cluster.sightings is None:
        return
    earlier, renewed = cluster.sightings.nodes.setdefault(node.id, EarlierNode()), cluster.sightings.renewed
    if is_granting and node.state is None:
        earlier.state = earlier.state or "RUNNING"
    if earlier.size is None and node.memory_mb and node.id not in renewed and node.id.rpartition(":")[0] not in renewed:
        earlier.size = node.size


def node_total(cluster: Cluster, node: Node, beyond: Size) -> None:
    if cluster.sightings is None:
        return
    readings = cluster.sightings.readings.setdefault(node.id, [])
    if readings and readings[-1].beyond == beyond:
        readings[-1].last = cluster.step
    elif len(readings) < 2 or readings[-1].beyond <= readings[-2].beyond:  # After a rise, the rest prove nothing.
        readings.append(Readings(cluster.step, cluster.step, beyond))


def root_total(cluster: Cluster, beyond: Size) -> None:
    if cluster.sightings is not None and cluster.sightings.root_total is None:
        cluster.sightings.root_total = cluster.step, beyond


def printed_size(cluster: Cluster, size: Size | None, is_partial: bool) -> None:
    if (sightings := cluster.sightings) is None:
        return
    sightings.has_totals = True
    sightings.partial_totals = (sightings.partial_totals + 1) * is_partial
    sightings.has_partitions |= sightings.partial_totals >= _PARTIAL_TOTALS
    if sightings.cluster_size is None and not sightings.nodes_changed:
        sightings.cluster_size = size


def guarantee(cluster: Cluster, name: str, part: tuple[int, int]) -> None:
    if cluster.sightings is not None and not cluster.sightings.refreshed:
        cluster.sightings.guarantees.setdefault(name, part)


def count(cluster: Cluster, path: str | None, beyond: tuple[int, int]) -> None:
    if (sightings := cluster.sightings) is not None:
        sightings.has_counts = True
        if path and not sightings.has_moves:
            sightings.counts.setdefault(path, (cluster.step, *beyond))


def _count_apps(cluster: Cluster, newcomer: str, apps: int | None) -> None:
    """Going through all that live is slow, so only the first few counts are compared, and then ever fewer."""
    sightings = cluster.sightings
    if sightings and apps and (sightings.submissions < _FIRST_COUNTS or sightings.submissions.bit_count() == 1):
        known = sum(app.state in SCHEDULED for key, app in cluster.apps.items() if key != newcomer)
        sightings.app_counts.append((cluster.step, apps - known - 1))


@inferred.on(log_facts.APP_ADMITTED)
def _admitted(cluster: Cluster, subject: str, data: log_facts.AppAdmitted) -> None:
    if data["parent"] == ROOT:
        _count_apps(cluster, subject, data.get("apps"))


@inferred.on(fair_facts.APP_QUEUE_NAMED)
def _accepted(cluster: Cluster, subject: str, data: fair_facts.AppQueueNamed) -> None:
    _count_apps(cluster, subject, data.get("apps"))


def placement(cluster: Cluster, app_id: str, name: str) -> None:
    if earlier := _app(cluster, app_id):
        earlier.first_queue = earlier.first_queue or (name, cluster.ms)


def finish(cluster: Cluster) -> None:
    """Ends the stretch, and reads what the state has learnt of those that are still in it."""
    sightings = cluster.sightings
    if sightings is None:
        return
    for key, earlier in sightings.containers.items():
        if earlier.ended is None and (container := cluster.containers.get(key)):
            describe(cluster, container)
    for key in sightings.apps:
        if app := cluster.apps.get(key):
            _read_app(cluster, app)
    before_refresh(cluster)
    sightings.scheduler = cluster.scheduler or ("capacity" if sightings.has_counts or sightings.has_totals else None)
    sightings.has_partitions |= bool(cluster.partitions) or cluster.inference.has_partitions
    sightings.last_ms, cluster.sightings = cluster.ms, None
    if cluster.lookahead is not None:
        cluster.lookahead.finished.append(sightings)


def _read_app(cluster: Cluster, app: App) -> None:
    if earlier := cluster.sightings and cluster.sightings.apps.get(app.id):
        if not earlier.moved:
            earlier.queue = app.queue or cluster.inference.queue_names.get(app.id) or earlier.queue
        earlier.user, earlier.submitted, earlier.unmanaged = app.user, app.submitted, bool(app.unmanaged)
        earlier.am_size = app.am_size


def before_move(cluster: Cluster, app_id: str) -> None:
    if cluster.sightings is not None:
        cluster.sightings.has_moves = True
        if (earlier := _app(cluster, app_id)) and not earlier.moved:
            name, ms = earlier.first_queue or (None, 0)  # The lines of a move name the new queue before it is done.
            earlier.queue, earlier.moved = name if cluster.ms - ms > _SAME_CALL_MS else None, True


def before_refresh(cluster: Cluster) -> None:
    if cluster.sightings is not None and not cluster.sightings.refreshed:
        cluster.sightings.queues, cluster.sightings.refreshed = dict.fromkeys(cluster.queues), True


def app_ended(cluster: Cluster, app: App) -> None:
    _read_app(cluster, app)


def activation(cluster: Cluster, app_id: str, change: Literal["enqueued", "activated", "dequeued"]) -> None:
    if (earlier := _app(cluster, app_id)) and earlier.change is None:
        attempt = cluster.attempts.get(cluster.apps[app_id].attempt or "") if app_id in cluster.apps else None
        is_arriving = change == "activated" and attempt is not None and attempt.state == "SUBMITTED"
        earlier.change = cluster.step, "enqueued" if is_arriving else change


@inferred.before(facts.APP_STATE)
def _app_state(cluster: Cluster, subject: str, data: facts.AppState) -> None:
    if cluster.sightings is None:
        return
    app = cluster.apps.get(subject)
    if data.get("trigger") == "RECOVER":  # The log begins during a restart, or the restart's own lines are missing.
        finish(cluster)
    elif data["old"] == "NEW":
        cluster.sightings.submissions += 1
        if cluster.sightings.apps.pop(subject, None):
            for key in [key for key in cluster.sightings.attempts if app_of_attempt(key) == subject]:
                del cluster.sightings.attempts[key]
    elif earlier := _app(cluster, subject):
        if app is None or app.state is None:
            earlier.state, earlier.stated = earlier.state or data["old"], earlier.stated or cluster.step
        if app is not None and data["new"] in APP.final:
            _read_app(cluster, app)


@inferred.before(facts.ATTEMPT_STATE)
def _attempt_state(cluster: Cluster, subject: str, data: facts.AttemptState) -> None:
    if cluster.sightings is None:
        return
    if data["old"] == "NEW":
        cluster.sightings.attempts.pop(subject, None)
        _app(cluster, app_of_attempt(subject))
    elif earlier := _attempt(cluster, subject):
        earlier.state = earlier.state or data["old"]
        if data["new"] == "LAUNCHED_UNMANAGED_SAVING" or (data["old"], data["new"]) == ("RUNNING", "FINISHED"):
            cluster.app(app_of_attempt(subject)).unmanaged = True


@inferred.before(facts.ATTEMPT_AM_CONTAINER)
def _am_container(cluster: Cluster, subject: str, data: facts.AttemptAmContainer) -> None:
    if earlier := _attempt(cluster, subject):
        earlier.am_container = data["container"]


@inferred.before(log_facts.ATTEMPT_DONE)
def _attempt_done(cluster: Cluster, subject: str, data: object) -> None:
    if earlier := _attempt(cluster, subject):
        earlier.done_ms = cluster.ms


@inferred.before(facts.NODE_STATE)
def _node_state(cluster: Cluster, subject: str, data: facts.NodeState) -> None:
    if (sightings := cluster.sightings) is None:
        return
    node = cluster.nodes.get(subject)
    if data["old"] == "NEW":
        sightings.renewed[subject] = None
    elif (node is None or node.state is None) and subject not in sightings.renewed:
        sightings.nodes.setdefault(subject, EarlierNode()).state = data["old"]


def node_changed(cluster: Cluster, name: str, is_renewed: bool) -> None:
    if (sightings := cluster.sightings) is not None:
        sightings.nodes_changed = True
        if is_renewed:
            sightings.renewed[name] = None


def partitions_changed(cluster: Cluster) -> None:
    if cluster.sightings is not None:
        cluster.sightings.has_partitions = True
