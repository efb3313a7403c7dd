"""The limits as they stand in a cluster: `protocol.Limits`, and the figures behind them, which `why` explains.

A run knows what its scheduler remembers, so its figures are the scheduler's own. A log shows neither asks nor the
moments at which Hadoop refreshed a figure, so there they are worked out from present usage. A `context` is passed to
have them by an older release's rules.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from clew.core.config.arithmetic import add_up
from clew.core.config.capacity.model import QueueConfig
from clew.core.scheduler.capacity import limits, users
from clew.core.scheduler.capacity.context import SchedulerContext, context_of
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.scheduler.capacity.releases import releases_of
from clew.core.scheduler.capacity.state import LeafQueue
from clew.core.scheduler.resource_calculator import least, left, minus, plus
from clew.core.scheduler.usage import pending, reserved, used
from clew.core.state.cluster import Cluster
from clew.core.state.entities import NOTHING, Queue, Size


class Level(NamedTuple):
    """One queue on the way down from root: `limit` is its `maximum`, or less if its parent has no more to give."""

    path: str
    used: Size
    maximum: Size
    limit: Size


def queue_paths(cluster: Cluster) -> Collection[str]:
    return config.queues if (config := config_of(cluster)) else ()


def find_queue(cluster: Cluster, name: str) -> QueueConfig | None:
    return config.find(name) if (config := config_of(cluster)) else None


def counts_vcores(cluster: Cluster) -> bool:
    return (config := config_of(cluster)) is not None and config.dominant


def knows_least_allocation(cluster: Cluster) -> bool:
    """Limits are rounded to it. It is in yarn-site.xml, which names the scheduler too, and not among the queues."""
    names = "yarn.scheduler.minimum-allocation-mb", "yarn.resourcemanager.scheduler.class"
    return cluster.known.all_settings or any(name in cluster.settings for name in names)


def share(cluster: Cluster, path: str, partition: str) -> tuple[Size, Size] | None:
    found = shares_of(cluster).get((path, partition))
    return (found.guaranteed, found.maximum) if found else None


def room(cluster: Cluster, path: str, user: str, partition: str) -> Size | None:
    queue = find_queue(cluster, path) if shares_of(cluster) else None
    if queue is None or queue.path != path or not queue.leaf:
        return None
    context, account = context_of(cluster), cluster.queues[path].users.get(user)
    held = used(account.usage, partition) if account else NOTHING
    if context.calculator.compare(context.total(partition), held, user_limit(cluster, path, user, partition).limit) > 0:
        return NOTHING
    leaf = levels(cluster, path, partition)[-1]
    return left(leaf.limit, leaf.used)


def levels(cluster: Cluster, path: str, partition: str, context: SchedulerContext | None = None) -> list[Level]:
    """From root down to the queue."""
    context, found = context or context_of(cluster), list[Level]()
    for queue in reversed(cluster.lineage(path)):
        held, inherited = used(queue.usage, partition), context.total(partition)
        if queue.untracked and not partition:
            held = plus(held, queue.untracked)
        if found:
            inherited = limits.child_limit(context, found[-1].limit, found[-1].used, held)
        limit = limits.queue_limit(context, queue.id, partition, inherited)
        found.append(Level(queue.id, held, context.share(queue.id, partition).maximum, limit))
    return found


def am_limit(cluster: Cluster, path: str, partition: str, context: SchedulerContext | None = None) -> limits.AmLimit:
    context, leaf = context or context_of(cluster), _remembered(cluster, path)
    limit = (
        leaf.current_limit
        if leaf
        else limits.current_limit(context, path, levels(cluster, path, "", context)[-1].limit)
    )
    return limits.am_limit(context, context.config.queues[path], partition, limit)


def user_am_limit(
    cluster: Cluster,
    path: str,
    user: str,
    partition: str,
    competitors: int | None = None,
    context: SchedulerContext | None = None,
) -> limits.AmLimit:
    """Without a count of the users who compete, a log takes all who have an application in the queue."""
    context, leaf = context or context_of(cluster), _remembered(cluster, path)
    if competitors is None:
        competitors = users.competitors(leaf) if leaf else len(_present(cluster.queues[path]))
    ceiling = am_limit(cluster, path, partition, context).limit
    return limits.user_am_limit(context, context.config.queues[path], partition, user, competitors, ceiling)


def user_limit(
    cluster: Cluster,
    path: str,
    user: str,
    partition: str,
    active_users: Collection[str] | None = None,
    context: SchedulerContext | None = None,
    ask: Size | None = None,
) -> limits.UserLimit:
    """Without the users who want more, a log takes all who have an application in the queue."""
    context, leaf, queue = context or context_of(cluster), _remembered(cluster, path), cluster.queues[path]
    settings = context.config.queues[path]
    if leaf and active_users is None:
        return users.user_limit(context, leaf, settings, user, partition)
    names = _present(queue) if active_users is None else active_users
    weight = sum(settings.user_weights.get(name, 1.0) for name in names)
    held = add_up([used(queue.users[name].usage, partition) for name in names if name in queue.users])
    total = context.total(partition)
    ratio = context.calculator.ratio(used(queue.usage, partition), total) if all(total) else 0.0
    own_weight = settings.user_weights.get(user, 1.0)
    return limits.user_limit(context, settings, partition, own_weight, weight, held, ratio, ask=ask)


def grantable(cluster: Cluster, path: str, partition: str, deduct_reserved: bool = False) -> dict[str, Size]:
    """By user, how much of what their active applications ask for fits under their limit. Only a run knows asks."""
    leaf, wanted = cluster.rm.scheduler.capacity.leaves[path], dict[str, Size]()
    for app in map(cluster.apps.__getitem__, leaf.active):
        asked = left(pending(app.usage, partition), reserved(app.usage, partition) if deduct_reserved else NOTHING)
        if asked != NOTHING and app.user:
            wanted[app.user] = plus(wanted.get(app.user, NOTHING), asked)
    return {
        user: least(asked, left(user_limit(cluster, path, user, partition).limit, users.held_by(leaf, user, partition)))
        for user, asked in wanted.items()
    }


def headroom(cluster: Cluster, app_id: str) -> Size:
    """What an application's AM is told, summed over the partitions that it has asked for. Only a run knows it."""
    attempt, user = cluster.rm.scheduler.attempts[app_id], cluster.apps[app_id].user or ""
    state = cluster.rm.scheduler.capacity
    path, frozen = state.headroom_queue.get(app_id), state.headroom_used.get(app_id)
    if path is None or (leaf := state.leaves.get(path)) is None:
        return NOTHING
    context, room = context_of(cluster), NOTHING
    for partition in attempt.partitions or ("",):
        held = users.held_by(leaf, user, partition) if frozen is None else frozen.get(partition, NOTHING)
        user_room = minus(users.user_limit(context, leaf, context.config.queues[path], user, partition).limit, held)
        current_limit = context.share(path, partition).maximum if partition else leaf.current_limit
        queue_room = minus(current_limit, used(cluster.queues[path].usage, partition))
        everyone = used(cluster.queues["root"].usage, partition)
        room = plus(room, limits.headroom(context, partition, user_room, queue_room, everyone))
    return max(room[0], 0), room[1], *room[2:]


def app_counts(cluster: Cluster, queue: Queue) -> tuple[int, int, int] | None:
    """A run's `am_mb`, `active_apps` and `pending_apps` as Hadoop has them, with the slip in `activation`."""
    leaf = cluster.rm.scheduler.capacity.leaves.get(queue.id)
    return (add_up(leaf.am_used.values())[0], *leaf.app_counts()) if leaf else None


def am_limit_mb(cluster: Cluster, queue: Queue) -> int | None:
    """The column of the `queues` table. Like the other columns, it adds up the partitions."""
    if not _is_known(cluster, queue):
        return None
    figures = {
        None
        if context.release.am_base == "count"
        else sum(am_limit(cluster, queue.id, name, context).limit[0] for name in _partitions(cluster, queue))
        for context in _contexts(cluster)
    }
    return figures.pop() if len(figures) == 1 else None


def fair_share_mb(cluster: Cluster, queue: Queue) -> None:
    """Only the FairScheduler has one."""


def user_limits_mb(cluster: Cluster, queue: Queue, names: Iterable[str]) -> dict[str, int | None]:
    """The column of `queue_users`. A log gives it only where it is the same whoever else is asking."""
    if not _is_known(cluster, queue):
        return {}
    contexts, partitions = _contexts(cluster), list(_partitions(cluster, queue))

    def agreed(user: str, *cases: Collection[str] | None) -> int | None:
        figures = (
            sum(user_limit(cluster, queue.id, user, name, active, context).limit[0] for name in partitions)
            for context in contexts
            for active in cases
        )
        first = next(figures)
        return first if all(figure == first for figure in figures) else None

    if cluster.known.scheduler:
        return {user: agreed(user, None) for user in names}
    weights = contexts[0].config.queues[queue.id].user_weights
    by_weight: dict[float, int | None] = {}  # While all or none are asking, only their weights set users apart.
    alone: dict[tuple[object, ...], int | None] = {}  # When just one is, so does what that one holds.
    found: dict[str, int | None] = {}
    for user in names:
        if (weight := weights.get(user, 1.0)) not in by_weight:
            by_weight[weight] = agreed(user, None, [])
        case = weight, *[used(queue.users[user].usage, name) for name in partitions]
        if case not in alone:
            shared = by_weight[weight]
            alone[case] = shared if shared is not None and agreed(user, [user]) == shared else None
        found[user] = alone[case]
    return found


def grantable_mb(cluster: Cluster, queue: Queue) -> dict[str, int] | None:
    """The column of `queue_users`, by user. One who is left out has nothing to be granted."""
    if queue.id not in cluster.rm.scheduler.capacity.leaves or not _is_known(cluster, queue):
        return None
    sums: dict[str, int] = {}
    for partition in _partitions(cluster, queue):
        for user, size in grantable(cluster, queue.id, partition).items():
            sums[user] = sums.get(user, 0) + size[0]
    return sums


def _contexts(cluster: Cluster) -> list[SchedulerContext]:
    """One for each release that the cluster may run. A figure is known only if they agree."""
    return [context_of(cluster).under(release) for release in releases_of(cluster)]


def _remembered(cluster: Cluster, path: str) -> LeafQueue | None:
    if cluster.rm.scheduler.cluster_changed:
        return None
    return cluster.rm.scheduler.capacity.leaves.get(path)


def _present(queue: Queue) -> list[str]:
    return [name for name, user in queue.users.items() if user.active_apps or user.pending_apps]


def _partitions(cluster: Cluster, queue: Queue) -> Iterator[str]:
    context = context_of(cluster)
    return (name for name, total in context.totals.items() if total[0] and context.share(queue.id, name).max_mb)


def _is_known(cluster: Cluster, queue: Queue) -> bool:
    config = config_of(cluster)
    settings = config.queues.get(queue.id) if config else None
    if settings is None or not settings.leaf or not queue.books_known or not shares_of(cluster):
        return False
    return knows_least_allocation(cluster) and not any(
        usage.unsized_containers or usage.unsized_reservations for usage in cluster.queues["root"].usage.values()
    )
