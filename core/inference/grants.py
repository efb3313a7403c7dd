"""A grant takes two lines: its state comes first, then its size and its node.

Hadoop charges nothing until the second, so neither do the books. Where no second line comes, as under the FairScheduler
without the audit log, the container is booked with its size unknown, and so are later ones at once.

Up to 2.8 both schedulers print the size and the node, and so does the CapacityScheduler from 2.10. In between, and in
later FairSchedulers, only the audit log has the size, and only an AM's or a reservation's node is named.
"""

from clew.core.inference.hindsight import sightings
from clew.core.inference.queues import fair
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container
from clew.core.state.ledger import HOLDING, book, count_node, unbook
from clew.core.state.sizes import packed


def begin(cluster: Cluster, container: Container) -> None:
    if cluster.inference.awaiting_size is not None:
        stop_waiting(cluster)
    container.state, container.state_seq = "ALLOCATED", cluster.seq
    container.since = container.started = cluster.ms
    if cluster.sightings is not None:
        sightings.grant(cluster, container)
    if cluster.scheduler == "fair":
        fair.note_grant(cluster, container)
    if cluster.inference.sizes_follow:
        container.unbooked, cluster.inference.awaiting_size = True, container.id
    else:
        book(cluster, container)


def complete(
    cluster: Cluster,
    container: Container,
    memory_mb: int,
    vcores: int,
    resources: dict[str, int] | None,
    node_id: str | None,
) -> None:
    inference = cluster.inference
    if container.id == inference.awaiting_size:
        container.unbooked, inference.awaiting_size = False, None
    else:
        unbook(cluster, container)
        inference.sizes_follow = inference.sizes_follow or container.state == "ALLOCATED"
    container.memory_mb, container.vcores, container.custom = memory_mb, vcores, packed(resources) if resources else ()
    if node_id is not None:
        container.node, container.partition = node_id, cluster.nodes[node_id].partition
    book(cluster, container)


def note_node(cluster: Cluster, container: Container, node_id: str) -> None:
    """The RM granted room there, so the node was in service then, and a line would have told of any change since."""
    node = cluster.node(node_id)
    if node.state is None and container.state in HOLDING and not container.unbooked:
        count_node(cluster, node, -1)
        node.scheduled = True
        count_node(cluster, node, 1)
        sightings.node_in_use(cluster, node, is_granting=True)
        node.state = "RUNNING"


def stop_waiting(cluster: Cluster) -> None:
    """Call this before anything that needs the books to be whole."""
    inference = cluster.inference
    if container := cluster.containers.get(inference.awaiting_size or ""):
        container.unbooked = False
        book(cluster, container)
        inference.sizes_follow = False
    inference.awaiting_size = None
