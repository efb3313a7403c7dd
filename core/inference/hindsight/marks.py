"""What the fold does at a mark: it forgets what a gap may have changed, and takes up what a stretch began with."""

import msgspec

from clew.core.fold import containers
from clew.core.fold.restarts import forget_asks
from clew.core.inference import restarts
from clew.core.inference.hindsight import sightings
from clew.core.inference.totals import settle_leaf, settle_queues
from clew.core.lifecycles import APP, ATTEMPT, CONTAINER
from clew.core.projections.eviction import evict_unknown
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Container, Entity, Node
from clew.core.state.hindsight import Mark, Opening, Sightings
from clew.core.state.ledger import book, count_node, reassign, set_activation, set_am, set_untracked, unbook

decode = msgspec.json.Decoder(Mark).decode


def before_event(cluster: Cluster, mark: Mark) -> None:
    if mark.filtered:
        cluster.known.filtered = True
        cluster.lookahead = cluster.sightings = None
    if not mark.begins:
        return
    was_in_gap, cluster.known.gap = cluster.known.gap is not None, None
    if mark.opening is None:
        cluster.sightings = Sightings(begins=cluster.step)
        return
    cluster.lookahead = cluster.sightings = None
    if cluster.known.polls:  # What the RM has said of itself outranks hindsight.
        return
    _open(cluster, mark.opening)
    if was_in_gap:
        evict_unknown(cluster)


def after_event(cluster: Cluster, mark: Mark) -> None:
    if mark.resumption is not None:
        cluster.lookahead = cluster.sightings = None
        cluster.inference.steady, cluster.inference.spared = mark.resumption.steady, mark.resumption.spared
        for _, node in mark.resumption.spared:
            cluster.inference.untracked_nodes.pop(node, None)
    if mark.all_on_nodes and not cluster.known.polls:
        _settle_nodes(cluster)
    if mark.gap is not None:
        enter_gap(cluster, mark.gap.from_ms, mark.gap.to_ms)


def _settle_nodes(cluster: Cluster) -> None:
    """If every container is in the books, and none is part of a node's `untracked`, no total is needed."""
    root = cluster.queues.get(ROOT)
    if root is not None and root.books_known and root.untracked in (None, NOTHING):
        cluster.known.all_containers = True
        for key, node in cluster.nodes.items():
            node.books_known |= node.untracked in (None, NOTHING)
            cluster.changed_nodes[key] = None


def enter_gap(cluster: Cluster, from_ms: int, to_ms: int | None) -> None:
    """Anything may have happened in it, a restart too. What had ended stays so."""
    has_resizes = bool(cluster.resizes or cluster.inference.resizing)
    cluster.inference.may_be_refreshed = not cluster.inference.settings_were_given
    restarts.forget_pending(cluster)
    restarts.forget_untracked(cluster, None, {})
    forget_asks(cluster)
    for container in cluster.containers.values():
        containers.free(cluster, container.id, {})
        if container.state not in CONTAINER.final and container.ended is None:
            unbook(cluster, container)
            _forget_state(container)
            container.unbooked, container.is_untracked = True, False
            if has_resizes:
                container.set_size(None)
    for attempt in cluster.attempts.values():
        if attempt.state not in ATTEMPT.final:
            _forget_state(attempt)
    for app in cluster.apps.values():
        set_activation(cluster, app, None)
        set_untracked(cluster, app, None)
        if app.state not in APP.final:
            _forget_state(app)
            reassign(cluster, app, None, app.user)
            app.asked_queue = app.priority = None
            app.books_known = app.from_birth = False
    for node in cluster.nodes.values():
        count_node(cluster, node, -1)
        _forget_state(node)
        node.scheduled = node.books_known = False
        node.report = None
        node.set_size(None)
    for queue in cluster.queues.values():
        queue.books_known, queue.printed_guarantee, queue.untracked_pending_mb = False, None, None
    for forgotten in (cluster.attributes, cluster.labels, cluster.inference.queue_names):
        forgotten.clear()
    known = cluster.known
    known.all_nodes = known.all_apps = known.all_asks = known.all_scheduled_nodes = known.all_containers = False
    cluster.started, known.gap = None, (from_ms, to_ms)
    cluster.forget_derived()


def _forget_state(entity: Entity) -> None:
    entity.state = entity.since = entity.state_seq = None


def _open(cluster: Cluster, opening: Opening) -> None:
    """Something that has a state already got it from another source, which outranks hindsight."""
    cluster.scheduler = cluster.scheduler or opening.scheduler
    cluster.settings = opening.settings | cluster.settings
    for path in opening.queues:
        cluster.queue(path)
    for path, part in opening.guarantees.items():
        cluster.queue(path).printed_guarantee = part
    for node in opening.nodes:
        _add_node(cluster, node)
    for app in opening.apps:
        _add_app(cluster, app)
    for earlier in opening.attempts:
        attempt = cluster.attempt(earlier.id)
        attempt.state, attempt.am_container = (
            attempt.state or earlier.state,
            earlier.am_container or attempt.am_container,
        )
    for container in opening.containers:
        _add_container(cluster, container)
    cluster.inference.steady, cluster.inference.opened_ms = opening.steady, cluster.ms
    cluster.printed_size = opening.cluster_size or cluster.printed_size
    cluster.known.all_scheduled_nodes = cluster.totals.get("") == opening.cluster_size and all(
        node.memory_mb is not None for node in cluster.nodes.values() if node.scheduled
    ) and opening.cluster_size is not None  # fmt: skip
    if opening.untracked is not None:
        _take_root_total(cluster, opening)
    for path, counts in opening.untracked_apps.items():
        cluster.queue(path).untracked_apps = counts
        settle_leaf(cluster, cluster.queues[path])
    cluster.known.all_apps |= opening.all_apps
    settle_queues(cluster)
    cluster.inference.has_partitions |= opening.has_partitions
    cluster.changed_queues |= dict.fromkeys(cluster.queues)
    cluster.forget_derived()


def _add_node(cluster: Cluster, earlier: Node) -> None:
    node = cluster.node(earlier.id)
    if node.state is not None:
        return
    count_node(cluster, node, -1)
    node.state, node.scheduled, node.untracked = earlier.state, earlier.scheduled, earlier.untracked
    if earlier.memory_mb is not None:
        node.set_size(earlier.size)
    count_node(cluster, node, 1)
    node.books_known = not node.scheduled
    if node.untracked not in (None, NOTHING):
        cluster.inference.untracked_nodes[node.id] = None


def _add_app(cluster: Cluster, earlier: App) -> None:
    app = cluster.app(earlier.id)
    reassign(cluster, app, earlier.queue or app.queue, earlier.user or app.user)
    if earlier.am_mb is not None:
        set_am(cluster, app, earlier.am_size, app.partition)
    set_activation(cluster, app, app.activation or earlier.activation)
    app.state, app.submitted = app.state or earlier.state, app.submitted or earlier.submitted
    app.books_known |= earlier.books_known


def _add_container(cluster: Cluster, earlier: Container) -> None:
    is_new = earlier.id not in cluster.containers
    container = cluster.container(earlier.id)
    if not is_new:
        unbook(cluster, container)
    container.state, container.node = container.state or earlier.state, earlier.node
    container.set_size(earlier.size)
    container.ended = None  # Its NodeManager may have seen it exit, but the RM has yet to hear.
    container.unbooked = container.memory_mb is None
    container.is_untracked = container.node is None and not container.unbooked
    if container.node is not None:
        container.partition = cluster.node(container.node).partition
    book(cluster, container)


def _take_root_total(cluster: Cluster, opening: Opening) -> None:
    root = cluster.queue(ROOT)
    root.untracked, cluster.inference.untracked_queues[ROOT] = opening.untracked, None
    if opening.untracked != NOTHING:
        return
    root.books_known = True
    for app in cluster.apps.values():
        app.books_known = True
    for node in cluster.nodes.values():
        node.books_known |= node.untracked == NOTHING


def finish_looking(cluster: Cluster) -> list[Sightings]:
    """The notes on every stretch. The state is of no further use."""
    sightings.finish(cluster)
    return cluster.lookahead.finished if cluster.lookahead else []
