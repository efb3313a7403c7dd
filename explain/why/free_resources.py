"""How much is free, as far as a log that lacks the RM's start shows it."""

from typing import NamedTuple

from clew.core.projections.rows import queue_usage
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.usage import reserved, size_of, sizes_of
from clew.core.state.entities import NOTHING, Size
from clew.events import log_facts
from clew.explain.moment import Moment


class Room(NamedTuple):
    """Of the default partition. Unless `is_current`, it is as last printed, and containers may have ended since."""

    free_mb: int
    total_mb: int
    is_current: bool
    has_unseen_reservations: bool = False


def fullness(free_mb: int, total_mb: int) -> str:
    """A small cluster can be half empty and still lack the room for one large container."""
    return "is full" if free_mb * 10 <= total_mb else "has too little room"


def cluster_room(moment: Moment) -> Room | None:
    return moment.once("room", lambda: _room(moment))


def _room(moment: Moment) -> Room | None:
    """Root's usage includes reservations from before the log began, and the nodes' does not."""
    room = _by_root(moment)
    on_nodes_mb = sum(max(0, free[0]) for free in free_on_nodes(moment, "").values())
    if room and not moment.cluster.queues["root"].books_known and on_nodes_mb > room.free_mb:
        return room._replace(free_mb=on_nodes_mb, has_unseen_reservations=room.is_current or not room.free_mb)
    return room


def _by_root(moment: Moment) -> Room | None:
    cluster = moment.cluster
    root, sizes = cluster.queues.get("root"), sizes_of(cluster)
    reserved_mb = reserved(root.usage, "")[0] if root else 0
    if root and list(sizes) == [""] and (used_mb := queue_usage(cluster, root)[0]) is not None:
        return Room(max(0, sizes[""][0] - used_mb + reserved_mb), sizes[""][0], True)
    printed = moment.latest("root", log_facts.QUEUE_OBSERVED)
    if not printed or printed.data.get("partial") or not (total_mb := printed.data.get("cluster_mb")):
        return None
    return Room(max(0, total_mb - printed.data["used_mb"] + reserved_mb), total_mb, False)


def free_on_nodes(moment: Moment, partition: str) -> dict[str, Size]:
    """For the nodes in service whose size and usage are known. Vcores go below 0 where they do not count."""

    def work_out() -> dict[str, Size]:
        return {
            node.id: minus(size_of(node), plus(node.usage.allocated, node.untracked or NOTHING))
            for node in moment.cluster.nodes.values()
            if node.memory_mb and node.state in (None, "RUNNING") and node.partition == partition
            if node.books_known or node.untracked is not None
        }

    return moment.once(("free on nodes", partition), work_out)
