"""Sizes read from the books."""

from clew.core.state.cluster import Cluster
from clew.core.state.entities import NOTHING, Container, Node, Queue, Size, Usage

_RATIO_ERROR = 2e-7
"""Hadoop prints floats of 32 bits."""


def size_of(thing: Container | Node) -> Size:
    memory_mb, vcores = thing.memory_mb or 0, thing.vcores or 0
    return (memory_mb, vcores, *thing.custom) if thing.custom else (memory_mb, vcores)


def host_of(node_id: str) -> str:
    return node_id.rpartition(":")[0]


def used(usage: dict[str, Usage], partition: str) -> Size:
    """What counts against a queue's limits: its containers and its reservations."""
    held = usage.get(partition)
    if held is None:
        return NOTHING
    if held.allocated_custom or held.reserved_custom:
        return held.used
    return held.allocated_mb + held.reserved_mb, held.allocated_vcores + held.reserved_vcores


def reserved(usage: dict[str, Usage], partition: str) -> Size:
    held = usage.get(partition)
    return held.reserved if held and (held.reserved_mb or held.reserved_vcores or held.reserved_custom) else NOTHING


def pending(usage: dict[str, Usage], partition: str) -> Size:
    held = usage.get(partition)
    return held.pending if held else NOTHING


def am_used(usage: dict[str, Usage], partition: str) -> Size:
    """What the AMs of active applications take, whether or not they have a container yet."""
    held = usage.get(partition)
    return held.am if held else NOTHING


def sizes_of(cluster: Cluster) -> dict[str, Size]:
    """By partition; empty if the events do not show them."""
    if cluster.known.all_nodes or cluster.known.all_scheduled_nodes:
        return dict.fromkeys(["", *cluster.partitions], NOTHING) | cluster.totals
    return {"": cluster.printed_size} if cluster.printed_size else {}


def printed_guarantee_mb(cluster: Cluster, queue: Queue) -> int | None:
    """In mid-life, what the ratios in the RM's totals give, for as long as the cluster keeps its size."""
    if cluster.printed_size is None:
        return None
    cluster_mb = cluster.printed_size[0]
    guaranteed_mb, of_mb = (cluster_mb, cluster_mb) if queue.parent is None else queue.printed_guarantee or (0, 0)
    return guaranteed_mb if of_mb and abs(of_mb - cluster_mb) <= cluster_mb * _RATIO_ERROR else None
