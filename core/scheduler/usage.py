"""Sizes read from the books."""

from clew.core.state.cluster import Cluster
from clew.core.state.entities import NOTHING, Container, Node, Size, Usage


def size_of(thing: Container | Node) -> Size:
    return thing.memory_mb or 0, thing.vcores or 0


def host_of(node_id: str) -> str:
    return node_id.rpartition(":")[0]


def used(usage: dict[str, Usage], partition: str) -> Size:
    """What counts against a queue's limits: its containers and its reservations."""
    held = usage.get(partition)
    return (held.allocated_mb + held.reserved_mb, held.allocated_vcores + held.reserved_vcores) if held else NOTHING


def reserved(usage: dict[str, Usage], partition: str) -> Size:
    held = usage.get(partition)
    return (held.reserved_mb, held.reserved_vcores) if held else NOTHING


def pending(usage: dict[str, Usage], partition: str) -> Size:
    held = usage.get(partition)
    return (held.pending_mb, held.pending_vcores) if held else NOTHING


def am_used(usage: dict[str, Usage], partition: str) -> Size:
    """What the AMs of active applications take, whether or not they have a container yet."""
    held = usage.get(partition)
    return (held.am_mb, held.am_vcores) if held else NOTHING


def sizes_of(cluster: Cluster) -> dict[str, tuple[int, int]]:
    """Memory and vcores by partition; empty if the events do not show them."""
    if cluster.known.all_nodes:
        return dict.fromkeys(["", *cluster.partitions], (0, 0)) | cluster.totals
    return {"": cluster.printed_size} if cluster.printed_size else {}
