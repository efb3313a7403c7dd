"""Totals that the RM prints. They give the usage of what was first seen in mid-life, and check all else.

A difference is reported once and then carried as `untracked`, so the tables go on agreeing with the RM.
"""

from clew.core.fold.effects import inferred
from clew.core.inference import earlier_containers, endings, grants, reservations
from clew.core.inference.hindsight import proofs, sightings
from clew.core.inference.queues.queue_names import path_of
from clew.core.lifecycles import APP
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, Node, Queue, Size, Usage
from clew.core.state.sizes import added, packed, resources_in, size_with
from clew.events import log_facts

_PLAIN_TOTALS = 5
"""One printed share can be of the whole cluster by chance, or of less because it was read during a change."""
_LASTING_MS = 1000


def observe_node(cluster: Cluster, node: Node, data: log_facts.ContainerAssigned) -> None:
    usage = node.usage
    if cluster.known.filtered or cluster.containers_without_node or usage.unsized_containers:
        return
    beyond: Size = data["used_mb"] - usage.allocated_mb, data["used_vcores"] - usage.allocated_vcores
    if usage.allocated_custom or "used_resources" in data:
        beyond = beyond[0], beyond[1], *added(packed(data.get("used_resources")), usage.allocated_custom, -1)
    if cluster.sightings is not None:
        sightings.node_total(cluster, node, beyond)
    if node.books_known:
        cluster.inference.totals_compared += 1
        expected = node.untracked or NOTHING
        if beyond == expected or _just_ended(cluster, node, beyond[0] - expected[0]):
            return
        _report(cluster, node.id, plus(usage.allocated, beyond), plus(usage.allocated, expected))
    node.untracked = beyond
    cluster.changed_nodes[node.id] = None
    if beyond == NOTHING:
        cluster.inference.untracked_nodes.pop(node.id, None)
        root = cluster.queues.get(ROOT)  # A node's total leaves out reservations, and root's does not.
        node.books_known |= root is not None and root.untracked == NOTHING
    else:
        cluster.inference.untracked_nodes[node.id] = None


def _just_ended(cluster: Cluster, node: Node, memory_mb: int) -> bool:
    """A scheduling thread can print a total between another thread's end of a container and its credit to the node."""
    ended = endings.just_ended(cluster)
    return any(one.node == node.id and one.memory_mb == memory_mb and not one.node_holds for one in ended)


@inferred.on(log_facts.QUEUE_OBSERVED)
def observe_queue(cluster: Cluster, name: str, data: log_facts.QueueObserved) -> None:
    printed = size_with(data["used_mb"], data["used_vcores"], data.get("used_resources"))
    path = ROOT if name == ROOT else path_of(cluster, name)
    if printed[0] < 0:
        _report_negative(cluster, path or name, printed)
        return
    if "guarantee" in data and cluster.started is None:
        _take_guarantee(cluster, name, (data["guarantee"][0], data["guarantee"][1]))
    if path is None or cluster.known.filtered:
        return
    queue = cluster.queues.get(path) or cluster.queue(path)
    if cluster.started is None and not _has_one_partition(cluster, data):
        return
    if cluster.inference.awaiting_size is not None:
        grants.stop_waiting(cluster)
    if cluster.unsized_departures:
        earlier_containers.invalidate_queues(cluster)
    usage = queue.usage.get("") or Usage()  # The RM prints the default partition.
    beyond = minus(printed, usage.used)
    if usage.unsized_containers or usage.unsized_reservations:
        _size_reservation(cluster, queue, usage, beyond)
    elif queue.parent and (cluster.unplaced.containers or cluster.unplaced.reservations):
        return
    elif not queue.books_known or _differs_for_good(cluster, queue, printed, beyond):
        if queue.parent is None:
            _note_root_total(cluster, queue, beyond)
        queue.untracked = beyond
        cluster.inference.untracked_queues[path] = None
        cluster.touch_queue(path)


def _note_root_total(cluster: Cluster, root: Queue, beyond: Size) -> None:
    sightings.root_total(cluster, beyond)
    if beyond == NOTHING and root.untracked != NOTHING:
        for app in cluster.apps.values():
            app.books_known = True
    elif root.untracked is not None and beyond != root.untracked:
        proofs.hint(cluster, ROOT)


def _take_guarantee(cluster: Cluster, name: str, guarantee: tuple[int, int]) -> None:
    sightings.guarantee(cluster, name, guarantee)
    if (path := path_of(cluster, name)) and cluster.queue(path).printed_guarantee != guarantee:
        cluster.queues[path].printed_guarantee = guarantee
        cluster.forget_shares()


def settle_leaf(cluster: Cluster, queue: Queue) -> None:
    """A leaf's books are whole once its printed counts leave no room for an application that has not been seen."""
    if queue.books_known or queue.untracked_apps != NOTHING or queue.untracked not in (None, NOTHING):
        return
    if all(app.books_known for app in cluster.apps.values() if app.queue == queue.id and app.activation):
        queue.books_known = True
        cluster.touch_queue(queue.id)


def settle_queues(cluster: Cluster) -> None:
    """Once every application is known in mid-life, so is each queue but those of the ones that may hold more."""
    if not cluster.known.all_apps or cluster.started is not None or cluster.known.polls:
        return
    live = [app for app in cluster.apps.values() if app.state not in APP.final and not app.from_birth]
    doubtful = [app.queue for app in live if not app.books_known or (app.activation is None and app.attempt)]
    if None in doubtful:
        return
    unknown = {queue.id for path in doubtful for queue in cluster.lineage(path)}
    cluster.queue(ROOT)
    for path, queue in cluster.queues.items():
        if not queue.books_known and path not in unknown and queue.untracked in (None, NOTHING):
            queue.books_known = True
            cluster.touch_queue(path)


def _has_one_partition(cluster: Cluster, data: log_facts.QueueObserved) -> bool:
    """In mid-life a printed total is all of a queue's usage only if there are no other partitions."""
    inference, size = cluster.inference, cluster.printed_size
    if data.get("partial") or cluster.partitions or inference.has_partitions:
        inference.plain_totals_needed, size = _PLAIN_TOTALS, None
        earlier_containers.invalidate_queues(cluster)
    elif "cluster_mb" in data and "cluster_vcores" in data and (data["used_mb"] or size):
        inference.plain_totals_needed = max(0, inference.plain_totals_needed - 1)
        printed = size_with(data["cluster_mb"], data["cluster_vcores"], data.get("cluster_resources"))
        size = None if inference.plain_totals_needed else printed
    if "cluster_mb" in data:
        sightings.printed_size(cluster, size, bool(data.get("partial")))
    if size != cluster.printed_size:
        cluster.printed_size = size
        cluster.known.all_scheduled_nodes &= size == cluster.totals.get("")
        cluster.forget_shares()
    return size is not None


def _size_reservation(cluster: Cluster, queue: Queue, usage: Usage, beyond: Size) -> None:
    """The only trace of a reservation's size is the jump in root's usage."""
    if queue.parent is not None:
        return
    before = queue.untracked or (NOTHING if queue.books_known else None)
    if before is not None and not usage.unsized_containers and usage.unsized_reservations == 1:
        reservations.measure(cluster, minus(beyond, before))
    cluster.inference.unsized_reservation = None


def _differs_for_good(cluster: Cluster, queue: Queue, printed: Size, beyond: Size) -> bool:
    """A queue is credited later than the line that ends a container, so a difference counts only once it has lasted."""
    inference, expected = cluster.inference, queue.untracked or NOTHING
    inference.totals_compared += 1
    earlier = inference.differences.pop(queue.id, None)
    if beyond == expected:
        if queue.parent is None:
            inference.unchecked_reservation = None
        return False
    since = earlier[1] if earlier and earlier[0] == beyond else cluster.ms
    if cluster.ms - since < _LASTING_MS:
        inference.differences[queue.id] = beyond, since
        return False
    difference = minus(beyond, expected)
    if reservations.measure_again(cluster, difference):
        return False
    _report(cluster, queue.id, printed, minus(printed, difference))
    return True


def _report(cluster: Cluster, subject: str, printed: Size, ours: Size) -> None:
    cluster.inference.totals_differing += 1
    proofs.hint(cluster, subject)
    summary = f"The RM says that {subject} uses {_words(printed)}, but its containers add up to {_words(ours)}"
    cluster.record_finding("accounting-mismatch", subject, summary)


def _report_negative(cluster: Cluster, subject: str, printed: Size) -> None:
    if subject not in cluster.inference.negative_queues:
        cluster.inference.negative_queues[subject] = None
        cluster.inference.totals_differing += 1
        summary = f"The RM says that queue {subject} uses {_words(printed)}, which is less than nothing"
        cluster.record_finding("accounting-mismatch", subject, summary)


def _words(size: Size) -> str:
    custom = "".join(f" and {amount} {name}" for name, amount in resources_in(size).items())
    return f"{size[0]} MB and {size[1]} vcores{custom}"
