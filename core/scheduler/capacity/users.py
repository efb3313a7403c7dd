"""A leaf queue's account of its users: who asks, who holds what, and when their limits were last worked out."""

from clew.core.config.arithmetic import f32
from clew.core.config.capacity.model import QueueConfig
from clew.core.scheduler.capacity import limits
from clew.core.scheduler.capacity.context import SchedulerContext, settings_of
from clew.core.scheduler.capacity.state import LeafQueue, LeafUser
from clew.core.scheduler.java_maps import hash_order, text_hash
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Size


def limit_key(partition: str, borrowing: bool) -> str:
    return f"+{partition}" if borrowing else partition


def user_limit(
    context: SchedulerContext, leaf: LeafQueue, queue: QueueConfig, user: str, partition: str, borrowing: bool = False
) -> limits.UserLimit:
    weight = queue.user_weights.get(user, 1.0) if user in leaf.users else 1.0
    active_users = leaf.counted.get(limit_key(partition, borrowing), leaf.active_weight)
    used, ratio = leaf.active_used.get(partition, NOTHING), leaf.ratios.get(partition, 0.0)
    numbers = partition, weight, active_users, used, ratio, borrowing
    last = context.last_user_limits.get(queue.path)
    if last is None or last[0] != numbers:  # Between two allocations, every AM's call asks for the same one.
        last = context.last_user_limits[queue.path] = numbers, limits.user_limit(context, queue, *numbers)
    if leaf.kept_limits and (key := limit_key(partition, borrowing)) in leaf.counted and key in leaf.kept_limits:
        return last[1]._replace(limit=leaf.kept_limits[key])
    return last[1]


def is_well_within_limit(
    context: SchedulerContext, leaf: LeafQueue, queue: QueueConfig, held: Size, partition: str, borrowing: bool
) -> bool:
    """True spares working the limit out. While only memory counts, it is never lower than in an idle queue."""
    if context.config.dominant or queue.user_weights or leaf.kept_limits:
        return False
    key = queue.path, partition, borrowing
    if key not in context.assured_mb:
        idle = limits.user_limit(context, queue, partition, 1.0, 0.0, NOTHING, 0.0, borrowing)
        context.assured_mb[key] = idle.limit[0]
    return held[0] <= context.assured_mb[key]


def held_by(leaf: LeafQueue, user: str, partition: str) -> Size:
    account = leaf.users.get(user)
    return account.used.get(partition, NOTHING) if account else NOTHING


def competitors(leaf: LeafQueue) -> int:
    return len(leaf.active_users) + leaf.waiting_users


def note_limit(cluster: Cluster, path: str, key: str) -> None:
    """A user limit was read. Only if it had to be worked out again does Hadoop count the users who wait."""
    leaf = cluster.rm.scheduler.capacity.leaves[path]
    if key not in leaf.counted:
        leaf.counted[key] = leaf.active_weight
        leaf.kept_limits.pop(key, None)
        users = leaf.users.values() if leaf.waiting or leaf.departed_waiting else ()
        leaf.waiting_users = sum(1 for account in users if account.pending_apps > 0 >= account.active_apps)


def charge(context: SchedulerContext, leaf: LeafQueue, user: str, partition: str, change: Size) -> None:
    account = leaf.users.get(user) or leaf.users.setdefault(user, LeafUser())
    before = account.used.get(partition, NOTHING)
    used = account.used[partition] = plus(before, change)
    if account.asking:
        leaf.active_used[partition] = plus(leaf.active_used.get(partition, NOTHING), change)
    leaf.counted.clear()
    ratio = _ratio(context, used, partition)
    leaf.ratios[partition] = f32(leaf.ratios.get(partition, 0.0) + f32(ratio - account.ratios.get(partition, 0.0)))
    account.ratios[partition] = ratio


def recount_ratios(context: SchedulerContext, leaf: LeafQueue) -> None:
    leaf.ratios = {}
    for user in hash_order(leaf.users, text_hash):
        account = leaf.users[user]
        account.ratios = {partition: _ratio(context, used, partition) for partition, used in account.used.items()}
        for partition, ratio in account.ratios.items():
            leaf.ratios[partition] = f32(leaf.ratios.get(partition, 0.0) + ratio)


def start_asking(cluster: Cluster, app: App) -> None:
    """A user with no active application does not count as asking, not even once one is activated."""
    path, user = app.queue or ROOT, app.user or ""
    leaf = cluster.rm.scheduler.capacity.leaves[path]
    if user not in leaf.users or leaf.users[user].active_apps <= 0:
        return
    if user not in leaf.active_users:
        leaf.active_users[user] = {}
        _set_asking(cluster, path, user, True)
    leaf.active_users[user][app.id] = None


def stop_asking(cluster: Cluster, app: App, old_queue: str | None = None) -> None:
    path, user = old_queue or app.queue or ROOT, app.user or ""
    leaf = cluster.rm.scheduler.capacity.leaves.get(path)
    if leaf and (apps := leaf.active_users.get(user)) is not None:
        apps.pop(app.id, None)
        if not apps:
            del leaf.active_users[user]
            _set_asking(cluster, path, user, False)


def leave(cluster: Cluster, path: str, user: str) -> None:
    """The user's last application is out of the queue. Limits that were already worked out stay valid."""
    scheduler = cluster.rm.scheduler
    account = scheduler.capacity.leaves[path].users.pop(user)
    weigh_active_users(cluster, path)
    for app in scheduler.capacity.moved:
        if (scheduler.capacity.headroom_queue.get(app), cluster.apps[app].user) == (path, user):
            scheduler.capacity.headroom_used.setdefault(app, account.used)


def weigh_active_users(cluster: Cluster, path: str) -> None:
    leaf, weights = cluster.rm.scheduler.capacity.leaves[path], settings_of(cluster).queues[path].user_weights
    leaf.active_weight = 0.0
    for user in leaf.active_users:
        if user in leaf.users and leaf.users[user].asking:
            leaf.active_weight = f32(leaf.active_weight + weights.get(user, 1.0))


def _set_asking(cluster: Cluster, path: str, user: str, asking: bool) -> None:
    leaf = cluster.rm.scheduler.capacity.leaves[path]
    leaf.counted.clear()
    account = leaf.users.get(user)
    if account and account.asking != asking:
        account.asking = asking
        for partition, used in account.used.items():
            leaf.active_used[partition] = (plus if asking else minus)(leaf.active_used.get(partition, NOTHING), used)
        weigh_active_users(cluster, path)


def _ratio(context: SchedulerContext, used: Size, partition: str) -> float:
    """A partition that is being emptied can be smaller than what it holds; the ratios are recounted straight after."""
    total = context.total(partition)
    return context.calculator.ratio(used, total) if total[0] and total[1] else 0.0
