"""Which leaves of a managed parent have the template's capacity. The others have none until one of those runs empty."""

from collections.abc import Iterator
from math import floor

from clew.core.config.arithmetic import f32
from clew.core.config.capacity.model import QueueConfig
from clew.core.config.capacity.templates import MANAGED_TEMPLATE
from clew.core.config.capacity.values import read_capacities
from clew.core.config.properties import CS, Properties
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.scheduler.java_maps import age
from clew.core.state.cluster import Cluster

_SLACK = 0.0001
_ANY_NUMBER = 2**31


def managed_parents(cluster: Cluster) -> list[QueueConfig]:
    config = config_of(cluster)
    return [queue for queue in config.queues.values() if queue.creates_children == "legacy"] if config else []


def places(cluster: Cluster, parent: QueueConfig) -> dict[str, int]:
    """For each partition of the template, how many leaves can have its capacity at once."""
    key = f"places in {parent.path}"
    shares, cached = shares_of(cluster), cluster.derived.get(key)
    if cached is None or cached[0] is not shares:
        cached = cluster.derived[key] = shares, dict(_places(cluster, parent))
    found: dict[str, int] = cached[1]
    return found


def _places(cluster: Cluster, parent: QueueConfig) -> Iterator[tuple[str, int]]:
    template, values = f"{parent.path}.{MANAGED_TEMPLATE[:-1]}", Properties(cluster.settings)
    labelled = f"{CS}{template}.accessible-node-labels."
    named = (name.removeprefix(labelled).partition(".")[0] for name in values.values if name.startswith(labelled))
    for partition in dict.fromkeys(["", *named]):
        wanted, share = (
            read_capacities(values, template, partition, 0.0, None),
            shares_of(cluster).get((parent.path, partition)),
        )
        whole = share.absolute_capacity if share and share.absolute_capacity else 1.0
        if wanted.absolute:
            own = parent.capacities.get(partition)
            part = wanted.min_size[0] / own.min_size[0] if own and own.min_size[0] else 1.0
        else:
            part = wanted.capacity
        yield (
            partition,
            floor((whole + _SLACK) / f32(part * whole)) if f32(part * whole) > 0 else _ANY_NUMBER,
        )


def _created(cluster: Cluster, parent: QueueConfig) -> dict[str, None]:
    return {path: None for path in parent.children if cluster.queue(path).created}


def unfunded_at_creation(cluster: Cluster, parent: QueueConfig) -> list[str]:
    """The partitions in which a new leaf would find every place taken."""
    leaves = [cluster.queue(path) for path in _created(cluster, parent)]
    return [
        partition
        for partition, count in places(cluster, parent).items()
        if sum(partition not in (leaf.unfunded or ()) for leaf in leaves) >= count
    ]


def changes(cluster: Cluster, afresh: bool = False) -> dict[str, list[str]]:
    """What Hadoop's policy would change now: for each such leaf, the partitions in which it is then unfunded.

    An empty leaf gives up its place, and the leaf with the oldest application takes it. After a refresh, which is
    `afresh`, no leaf keeps one.
    """
    found: dict[str, list[str]] = {}
    for parent in managed_parents(cluster):
        leaves = _created(cluster, parent)
        apps = sorted(
            (app for app in cluster.apps.values() if app.activation and app.queue in leaves),
            key=lambda app: age(app.id),
        )
        busy = dict.fromkeys(app.queue or "" for app in apps)
        unfunded: dict[str, list[str]] = {path: [] for path in leaves}
        for partition, count in places(cluster, parent).items():
            kept = [path for path in busy if not afresh and partition not in (cluster.queues[path].unfunded or ())]
            funded = {*kept, *[path for path in busy if path not in kept][: max(0, count - len(kept))]}
            for path in unfunded.keys() - funded:
                unfunded[path].append(partition)
        found |= {path: now for path, now in unfunded.items() if now != list(cluster.queue(path).unfunded or ())}
    return found
