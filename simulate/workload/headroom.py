"""When a log's container was asked for. The log does not say, but it shows when an ask would have been granted.

If an application had room for a while and got nothing, it was not asking. So an ask is dated just after the last such
while: the earliest time that the log allows.
"""

from bisect import bisect_right
from collections import defaultdict
from functools import reduce
from operator import itemgetter

from clew.core.scheduler.registry import limits_of
from clew.core.scheduler.resource_calculator import greatest, least, minus, plus, within
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, Size
from clew.core.state.ledger import total

QueueUser = tuple[str | None, str | None, str]
"""Queue, user and partition."""

_ANY_VCORES = 2**31


class HeadroomHistory:
    def __init__(self) -> None:
        self._series = defaultdict[QueueUser, list[tuple[int, Size]]](list)

    def sample(self, cluster: Cluster) -> None:
        """Notes the largest container that each user with a running application could be given."""
        limits, on_nodes = limits_of(cluster), _largest_gaps(cluster)
        counts_vcores = limits.counts_vcores(cluster) and limits.share(cluster, ROOT, "") is not None
        running = (app for app in cluster.apps.values() if app.state == "RUNNING")
        for queue_user in {(app.queue, app.user, app.partition) for app in running}:
            path, user, partition = queue_user
            headroom = on_nodes.get(partition, NOTHING)
            if headroom[0] and user and path and (allowed := limits.room(cluster, path, user, partition)):
                headroom = least(headroom, allowed)
            headroom = headroom if counts_vcores else (headroom[0], _ANY_VCORES, *headroom[2:])
            series = self._series[queue_user]
            if not series or series[-1][1] != headroom:
                series.append((cluster.ms, headroom))

    def last_idle_ms(self, queue_user: QueueUser, size: Size, from_ms: int, to_ms: int, least_ms: int) -> int | None:
        """The end of the last interval in the period, of at least this length, in which there was room."""
        series = self._series.get(queue_user, [])
        index, end = bisect_right(series, to_ms, key=itemgetter(0)), to_ms
        while index and end - from_ms >= least_ms:
            index -= 1
            since, headroom = series[index]
            if not within(size, headroom):
                end = since
            elif end - max(since, from_ms) >= least_ms:
                return end
        return end if not series and end - from_ms >= least_ms else None


def _largest_gaps(cluster: Cluster) -> dict[str, Size]:
    """By partition. A reservation that the log puts on no node is taken to block the emptiest."""
    gaps = defaultdict[str, list[Size]](list)
    for node in cluster.nodes.values():
        if node.scheduled and node.memory_mb and not node.reservation:
            gaps[node.partition].append(minus(size_of(node), plus(node.usage.allocated, node.untracked or NOTHING)))
    if (free := gaps.get("")) and (unplaced := _unplaced(cluster))[0] > 0:
        memory_mb, vcores = minus(reduce(plus, free), unplaced)[:2]
        gaps[""] = [(memory_mb // len(free), -(-vcores // len(free)), *gap[2:]) for gap in free]
    blocked = cluster.reservations_without_node
    if limits_of(cluster).counts_vcores(cluster):
        gaps.update({key: [gap for gap in free if gap[1] > 0] for key, free in gaps.items()})
    return {key: _largest(sorted(free)[: -blocked or None]) for key, free in gaps.items()}


def _unplaced(cluster: Cluster) -> Size:
    """What is held on nodes that no line names. Then only the mean gap is sure to be free on one of them."""
    if cluster.scheduler != "fair" or ROOT not in cluster.queues:
        return NOTHING
    placed = (plus(node.usage.allocated, node.untracked or NOTHING) for node in cluster.nodes.values())
    return minus(total(cluster.queues[ROOT].usage.values()).allocated, reduce(plus, placed, NOTHING))


def _largest(gaps: list[Size]) -> Size:
    """With the most of each custom resource that any node has free."""
    memory_mb, vcores = max(gaps, default=NOTHING)[:2]
    return memory_mb, vcores, *reduce(greatest, (gap for gap in gaps if len(gap) > 2), NOTHING)[2:]
