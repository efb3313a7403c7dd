"""The FairScheduler's limits at the cluster's position, as `protocol.Limits`.

A run has the scheduler's own counts and shares. For a real RM they are worked out from the allocation file and the
applications that the events show.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from clew.core.config.fair.placement import with_root
from clew.core.config.fair.reading import FairConfig
from clew.core.config.fair.resources import Fractions, custom_in
from clew.core.scheduler.fair import limits, policies
from clew.core.scheduler.fair.context import allocated, config_of, free_in, queue_settings, settings_of, whole_of
from clew.core.scheduler.resource_calculator import least, left
from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Queue, Size
from clew.core.state.sizes import resources_in, size_with

_OFFERED_MS = 2000
"""An update and a heartbeat."""


class QueueSettings(NamedTuple):
    path: str
    leaf: bool
    maximum_allocation: Size
    default_label: None = None

    def can_access(self, partition: str) -> bool:
        return True


class Running(NamedTuple):
    """How many applications may run, by user and under each queue, and those that are held back."""

    by_user: dict[str, int]
    by_queue: dict[str, int]
    held_back: Collection[str]


def queue_paths(cluster: Cluster) -> Collection[str]:
    if cluster.known.scheduler:
        return cluster.rm.scheduler.fair.queues
    return config.allocations.declared if (config := config_of(cluster)) else ()


def max_container(config: FairConfig, path: str, whole: Size) -> Size:
    """`maxContainerAllocation`, with each custom resource that is set up or that the cluster has."""
    queue, totals = config.allocations.queue(path), dict.fromkeys(config.resource_types, 0) | resources_in(whole)
    return size_with(queue.max_container[0], queue.max_container[1], custom_in(queue.custom_max_container, totals))


def find_queue(cluster: Cluster, name: str) -> QueueSettings | None:
    path, config = with_root(name), config_of(cluster)
    if config is None or path not in (queue_paths(cluster) if cluster.known.scheduler else cluster.queues):
        return None
    return QueueSettings(path, cluster.queues[path].leaf, max_container(config, path, whole_of(cluster)))


def counts_vcores(cluster: Cluster) -> bool:
    """Whatever the policy, they must fit on the node and under each maximum."""
    return True


def running(cluster: Cluster) -> Running:
    """In a log, those with a container run, and of the others the oldest, as far as the limits let them."""
    state = cluster.rm.scheduler.fair
    if cluster.known.scheduler:
        by_queue = {path: queue.running for path, queue in state.queues.items()}
        return Running(state.running_by_user, by_queue, state.held_back)
    held_back: dict[str, None] = {}
    counts = Running(Counter(), Counter(), held_back)
    queued = [app for app in cluster.apps.values() if app.activation and app.queue]
    for app in sorted(queued, key=lambda app: (not shows_it_runs(app), _started(cluster, app), app.id)):
        path, user, runs = app.queue or ROOT, app.user or "", shows_it_runs(app)
        if not runs and any(limit.is_reached for limit in running_limits(cluster, path, user, counts)):
            held_back[app.id] = None
        elif runs or cluster.known.all_apps:  # Otherwise one that the log does not show may hold it back.
            counts.by_user[user] += 1
            for above in limits.lineage(path):
                counts.by_queue[above] += 1
    return counts


def shows_it_runs(app: App) -> bool:
    return app.activation == "active" or any(usage.reservations for usage in app.usage.values())


def _started(cluster: Cluster, app: App) -> int:
    attempt = cluster.attempts.get(app.attempt or "")
    return (attempt and attempt.started) or 0


def running_limits(
    cluster: Cluster, path: str, user: str, counts: Running | None = None
) -> Iterator[limits.RunningLimit]:
    state, allocations = cluster.rm.scheduler.fair, settings_of(cluster).allocations
    if counts is None:
        of_user = state.running_by_user.get(user, 0)
        return limits.running_limits(allocations, path, user, of_user, lambda above: state.queues[above].running)
    by_user, by_queue, _ = counts
    return limits.running_limits(allocations, path, user, by_user.get(user, 0), lambda above: by_queue.get(above, 0))


def fair_share(cluster: Cluster, path: str) -> Size | None:
    """The instantaneous share, which only queues with a runnable application have."""
    if cluster.known.scheduler:
        queue = cluster.rm.scheduler.fair.queues.get(path)
        return queue.share if queue else NOTHING
    if not (config_of(cluster) and sizes_of(cluster) and cluster.known.all_apps):
        return None
    if any(app.activation and app.queue is None for app in cluster.apps.values()):
        return None
    return share_among(cluster, path, [above for above, count in running(cluster).by_queue.items() if count])


def share_among(cluster: Cluster, path: str, queues: Collection[str]) -> Size:
    """A queue's share if only these queues have one."""
    whole, parent = whole_of(cluster), path.rpartition(".")[0]
    if not parent or path not in queues:
        return NOTHING if parent else whole
    siblings = [queue_settings(cluster, other) for other in queues if other.rpartition(".")[0] == parent]
    rivals = [
        policies.Schedulable(one.path, NOTHING, NOTHING, one.weight, one.minimum, limits.max_share(one, whole))
        for one in siblings
    ]
    shares = policies.divide(queue_settings(cluster, parent).policy, share_among(cluster, parent, queues), rivals)
    return shares[[one.path for one in siblings].index(path)]


def max_share(cluster: Cluster, path: str) -> Size | None:
    """None for a percentage of a cluster whose size is unknown."""
    config = config_of(cluster)
    if config is None or (isinstance(config.allocations.queue(path).maximum, Fractions) and not sizes_of(cluster)):
        return None
    return limits.max_share(config.allocations.queue(path), whole_of(cluster))


def am_limit(cluster: Cluster, path: str) -> Size | None:
    share = fair_share(cluster, path)
    if share is None:
        return None
    return limits.am_limit(queue_settings(cluster, path), share, free_in(cluster), whole_of(cluster))


def is_current(cluster: Cluster) -> bool:
    """Whether the tables may show figures from the allocation file, which a real RM may have replaced since."""
    return config_of(cluster) is not None and cluster.inference.allocations_reloaded is None


def share(cluster: Cluster, path: str, partition: str) -> tuple[Size, Size] | None:
    """`minResources` is all that a queue below root is guaranteed."""
    maximum = max_share(cluster, path)
    if partition or maximum is None or not is_current(cluster) or not sizes_of(cluster):
        return None
    maximum = least(maximum, whole_of(cluster))
    return maximum if path == ROOT else queue_settings(cluster, path).minimum, maximum


def room(cluster: Cluster, path: str, user: str, partition: str) -> Size | None:
    """Its log names few containers' nodes, so what is free in the whole cluster is a limit worth stating."""
    if not sizes_of(cluster):
        return None
    maxima = ((max_share(cluster, queue.id), queue) for queue in cluster.lineage(path))
    rooms = [left(maximum, allocated(queue.usage)) for maximum, queue in maxima if maximum]
    return reduce(least, rooms, left(free_in(cluster), NOTHING))


def fair_share_mb(cluster: Cluster, queue: Queue) -> int | None:
    share = fair_share(cluster, queue.id) if is_current(cluster) else None
    return share[0] if share else None


def has_met_am_limit(cluster: Cluster, queue: Queue) -> bool:
    """A real RM works out the limit only as it offers a node to an application that waits for an AM."""
    waiting = (app for app in cluster.apps.values() if app.queue == queue.id and app.activation == "pending")
    offered = (
        [app.id for app in waiting if cluster.ms - _started(cluster, app) >= _OFFERED_MS] if queue.pending_apps else []
    )
    return bool(offered) and not set(offered).issubset(running(cluster).held_back)


def am_limit_mb(cluster: Cluster, queue: Queue) -> int | None:
    if not (queue.leaf and is_current(cluster) and (cluster.known.scheduler or has_met_am_limit(cluster, queue))):
        return None
    limit = am_limit(cluster, queue.id)
    return limit[0] if limit else None


def app_counts(cluster: Cluster, queue: Queue) -> None:
    """The books have them."""


def user_limits_mb(cluster: Cluster, queue: Queue, names: Iterable[str]) -> dict[str, int | None]:
    """It has no limit on what one user holds."""
    return {}


def grantable_mb(cluster: Cluster, queue: Queue) -> None:
    """That follows from a user limit."""
