"""When a log's container was asked for. The log does not say, but it shows when an ask would have been granted.

If an application had room for a while and got nothing, it was not asking. So an ask is dated just after the last such
while: the earliest time that the log allows.
"""

from bisect import bisect_right
from collections import defaultdict
from operator import itemgetter

from clew.core.capacity import config_of, shares_of
from clew.core.scheduler import figures
from clew.core.scheduler.frame import used
from clew.core.state import Cluster

Claimant = tuple[str | None, str | None, str]
"""Queue, user and partition."""


class Room:
    def __init__(self) -> None:
        self._series = defaultdict[Claimant, list[tuple[int, int]]](list)

    def sample(self, cluster: Cluster) -> None:
        """Notes the largest container that each user with a running application could be given."""
        largest = _largest_gaps(cluster)
        config = config_of(cluster) if shares_of(cluster) else None
        for claimant in {
            (app.queue, app.user, app.partition) for app in cluster.apps.values() if app.state == "RUNNING"
        }:
            path, user, partition = claimant
            room_mb = largest[partition]
            if room_mb and user and path and config and path in config.queues and config.queues[path].leaf:
                room_mb = min(room_mb, _within_limits(cluster, path, user, partition))
            series = self._series[claimant]
            if not series or series[-1][1] != room_mb:
                series.append((cluster.ms, room_mb))

    def last_idle_ms(self, claimant: Claimant, size_mb: int, from_ms: int, to_ms: int, least_ms: int) -> int | None:
        """The end of the last stretch in the period, of at least this length, in which there was room."""
        series = self._series.get(claimant, [])
        index, end = bisect_right(series, to_ms, key=itemgetter(0)), to_ms
        while index and end - from_ms >= least_ms:
            index -= 1
            since, room_mb = series[index]
            if room_mb < size_mb:
                end = since
            elif end - max(since, from_ms) >= least_ms:
                return end
        return end if not series and end - from_ms >= least_ms else None


def _largest_gaps(cluster: Cluster) -> defaultdict[str, int]:
    """By partition. A reservation that the log puts on no node is taken to block the emptiest."""
    gaps = defaultdict[str, list[int]](list)
    for node in cluster.nodes.values():
        if node.scheduled and node.memory_mb and not node.reservation:
            gaps[node.partition].append(node.memory_mb - node.usage.allocated_mb - (node.unseen or (0, 0))[0])
    blocked = cluster.homeless_reservations
    return defaultdict(int, {key: max(sorted(free)[: -blocked or None], default=0) for key, free in gaps.items()})


def _within_limits(cluster: Cluster, path: str, user: str, partition: str) -> int:
    leaf = figures.levels(cluster, path, partition)[-1]
    account = cluster.queues[path].users.get(user)
    held_mb = used(account.usage, partition)[0] if account else 0
    return (
        max(0, leaf.limit[0] - leaf.used[0])
        if held_mb <= figures.user_limit(cluster, path, user, partition).limit[0]
        else 0
    )
