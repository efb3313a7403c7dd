"""What a log that begins in mid-life does not show: containers granted earlier, which hold part of each printed total.

That part is a node's or a queue's `untracked`. It stays valid until something that may belong to it changes.
"""

from heapq import heappop, heappush

from clew.core.inference.hindsight import sightings
from clew.core.scheduler.resource_calculator import minus
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, Container, Size


def adopt(cluster: Cluster, container_id: str) -> Container:
    """The container, adopted outside the books if this is the first line about it."""
    container = cluster.containers.get(container_id)
    if container is None:
        container = cluster.container(container_id)
        container.unbooked = True
    return container


def note_missing_grant(cluster: Cluster, container: Container) -> None:
    """A container runs whose grant we did not see, so books that should have had it are incomplete.

    Root's stay in force, so that its next printed total reports the gap.
    """
    app = cluster.apps[container.app]
    if cluster.attempts[container.attempt].ended is None:
        app.books_known = False
    for queue in cluster.lineage(app.queue)[:-1]:
        queue.books_known = False
        cluster.touched_queues[queue.id] = None


def note_ending(cluster: Cluster, container: Container, node_holds: bool = False) -> None:
    """An unbooked container ended. Its queues are unknown until its size is; no line need ever name its node."""
    sightings.ending(cluster, container, node_holds)
    invalidate_nodes(cluster, container.node)
    if cluster.inference.untracked_queues:
        cluster.unsized_departures[container.id] = cluster.touched_queues[ROOT] = None


def credit(cluster: Cluster, container: Container, size: Size) -> None:
    sightings.describe(cluster, container)
    if container.id not in cluster.unsized_departures:
        return
    del cluster.unsized_departures[container.id]
    cluster.touched_queues[ROOT] = None
    path = cluster.apps[container.app].queue
    if path is None:
        invalidate_queues(cluster, keep_root=True)
    for queue in cluster.lineage(path):
        if queue.untracked is not None:
            queue.untracked = minus(queue.untracked, size)
            cluster.touch_queue(queue.id)


def invalidate_nodes(cluster: Cluster, node_id: str | None = None) -> None:
    """One node, or every one that holds untracked containers, unless hindsight shows that it keeps them all."""
    inference = cluster.inference
    keys = list(inference.untracked_nodes) if node_id is None else [node_id]
    while node_id is None and inference.spared and inference.spared[0][0] < cluster.step:
        keys.append(heappop(inference.spared)[1])
    for key in keys:
        inference.untracked_nodes.pop(key, None)
        node = cluster.nodes.get(key)
        if node and node.untracked not in (None, NOTHING) and not (node_id is None and _spare(cluster, key)):
            node.untracked, node.books_known = None, False
            cluster.changed_nodes[key] = None


def _spare(cluster: Cluster, node_id: str) -> bool:
    """A node is set aside until its span is over, since going through all of them for each container is too slow."""
    inference = cluster.inference
    spans = inference.steady.get(node_id, [])
    while spans and spans[0][1] < cluster.step:
        del spans[0]
    if not spans or spans[0][0] >= cluster.step:
        return False
    if spans[0][0]:
        spans[0] = 0, spans[0][1]
        heappush(inference.spared, (spans[0][1], node_id))
    return True


def invalidate_queues(cluster: Cluster, keep_root: bool = False) -> None:
    if not keep_root:
        sightings.disturbance(cluster)
    listed = cluster.inference.untracked_queues
    for path in [path for path in listed if path != ROOT or not keep_root]:
        del listed[path]
        if queue := cluster.queues.get(path):
            queue.untracked, queue.books_known = None, False
            cluster.touch_queue(path)
    if not listed and cluster.unsized_departures:
        cluster.unsized_departures.clear()
        cluster.touched_queues[ROOT] = None


def invalidate_usage(cluster: Cluster, node_id: str | None = None) -> None:
    """Something outside the books changed by an amount that the log does not give."""
    invalidate_queues(cluster)
    invalidate_nodes(cluster, node_id)
    if node_id is not None and (node := cluster.nodes.get(node_id)) and not node.books_known:
        node.untracked = None
