"""The settings and the queues' shares at the cluster's position, worked out when they are first needed."""

from functools import lru_cache
from typing import TYPE_CHECKING

from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError

if TYPE_CHECKING:
    from clew.core.config.capacity.model import CapacityConfig, Share
    from clew.core.config.capacity.templates import CreatedQueue

_QUEUE_LIST = "yarn.scheduler.capacity.root.queues"


def config_of(cluster: Cluster) -> "CapacityConfig | None":
    """None if the events do not show a whole set of CapacityScheduler queues."""
    if "config" not in cluster.derived:
        cluster.derived["config"] = _with_created(cluster, listed) if (listed := listed_config(cluster)) else None
    config: CapacityConfig | None = cluster.derived["config"]
    return config


def listed_config(cluster: Cluster) -> "CapacityConfig | None":
    """Without the queues that were created from templates."""
    if "listed config" not in cluster.derived:
        listed = _read(tuple(cluster.settings.items()), cluster.known.scheduler) if _has_queues(cluster) else None
        cluster.derived["listed config"] = listed
    config: CapacityConfig | None = cluster.derived["listed config"]
    return config


def created_queues(cluster: Cluster) -> "dict[str, CreatedQueue]":
    from clew.core.config.capacity.templates import CreatedQueue

    return {path: CreatedQueue(q.leaf, q.unfunded or ()) for path, q in dict.items(cluster.queues) if q.created}


def _with_created(cluster: Cluster, listed: "CapacityConfig") -> "CapacityConfig | None":
    from clew.core.config.capacity.templates import with_created

    try:
        return with_created(listed, cluster.settings, created_queues(cluster))
    except ClewError:
        return None


def shares_of(cluster: Cluster) -> "dict[tuple[str, str], Share]":
    """By queue and partition; empty without the settings or the cluster's size."""
    if "shares" not in cluster.derived:
        from clew.core.config.capacity.effective import shares

        totals = sizes_of(cluster)
        config = config_of(cluster) if totals else None
        cluster.derived["shares"] = shares(config, totals) if config else {}
    known: dict[tuple[str, str], Share] = cluster.derived["shares"]
    return known


def _has_queues(cluster: Cluster) -> bool:
    if cluster.inference.may_be_refreshed:
        return False
    needed = [_QUEUE_LIST, *cluster.inference.unshown_settings]
    return cluster.scheduler not in ("fair", "fifo") and all(name in cluster.settings for name in needed)


@lru_cache(maxsize=2)  # `why` loads several states that have the same settings.
def _read(settings: tuple[tuple[str, str], ...], check: bool) -> "CapacityConfig | None":
    """Older releases accept settings that the built-in RM would not."""
    from clew.core.config.capacity.reading import read_config

    try:
        return read_config(dict(settings), check=check)
    except ClewError:
        return None
