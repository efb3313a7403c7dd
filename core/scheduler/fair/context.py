"""The FairScheduler's settings at the cluster's position, and the books as it reads them."""

import re
from collections.abc import Iterable
from functools import reduce
from math import log, log1p

from clew.core.config.arithmetic import f32
from clew.core.config.fair.allocations import FairQueue
from clew.core.config.fair.names import WHOLE_FILE
from clew.core.config.fair.reading import FairConfig, read_fair_config
from clew.core.scheduler.fair.limits import max_share
from clew.core.scheduler.fair.policies import Schedulable
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, Size, Usage
from clew.events.errors import ClewError


def config_of(cluster: Cluster) -> FairConfig | None:
    """None if the events do not show the allocation file."""
    if "fair" not in cluster.derived:
        try:
            is_known = cluster.known.all_settings or WHOLE_FILE in cluster.settings
            cluster.derived["fair"] = read_fair_config(cluster.settings) if is_known else None
        except ClewError:
            cluster.derived["fair"] = None
    config: FairConfig | None = cluster.derived["fair"]
    return config


def settings_of(cluster: Cluster) -> FairConfig:
    config = config_of(cluster)
    if config is None:
        raise ClewError("the events do not show the FairScheduler's settings")
    return config


def queue_settings(cluster: Cluster, path: str | None) -> FairQueue:
    return settings_of(cluster).allocations.queue(path or ROOT)


def is_before(cluster: Cluster, release: tuple[int, int]) -> bool:
    """Whether the log is known to come from a release older than this."""
    version = re.match(r"(\d{1,3})\.(\d{1,3})", cluster.version or "")
    return version is not None and (int(version[1]), int(version[2])) < release


def whole_of(cluster: Cluster) -> Size:
    """The FairScheduler knows no partitions, so all its figures are sums over them."""
    return _sum(sizes_of(cluster).values())


def allocated(usage: dict[str, Usage]) -> Size:
    """Unlike the CapacityScheduler, it leaves reservations out of every limit and share."""
    if len(usage) == 1 and "" in usage:
        return usage[""].allocated
    return _sum(held.allocated for held in usage.values())


def asked_for(usage: dict[str, Usage]) -> Size:
    return _sum(held.pending for held in usage.values())


def held_by_ams(usage: dict[str, Usage]) -> Size:
    return _sum(held.am for held in usage.values())


def free_in(cluster: Cluster) -> Size:
    return minus(whole_of(cluster), allocated(cluster.queues[ROOT].usage))


def _sum(sizes: Iterable[Size]) -> Size:
    return reduce(plus, sizes, NOTHING)


def queue_as_rival(cluster: Cluster, path: str, whole: Size) -> Schedulable:
    queue, demand = queue_settings(cluster, path), cluster.rm.scheduler.fair.queues[path].demand
    used = allocated(cluster.queues[path].usage)
    return Schedulable(path, used, demand, queue.weight, queue.minimum, max_share(queue, whole))


def app_as_rival(cluster: Cluster, app_id: str) -> Schedulable:
    scheduler = cluster.rm.scheduler
    demand = scheduler.fair.apps[app_id].demand
    weight = f32(log1p(demand[0]) / log(2)) if settings_of(cluster).size_based_weight else 1.0
    return Schedulable(
        app_id, allocated(cluster.apps[app_id].usage), demand, weight, started=scheduler.attempts[app_id].started
    )
