"""A leaf queue's account of its users: who asks, who holds what, and when their limits were last worked out."""

from clew.core.config import QueueConfig
from clew.core.config.arithmetic import NOTHING, Size, f32
from clew.core.scheduler.capacity import limits
from clew.core.scheduler.capacity.context import Frame, settings_of
from clew.core.scheduler.java_maps import hash_order, text_hash
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.state import Leaf, Member
from clew.core.state.cluster import Cluster


def limit_key(partition: str, borrowing: bool) -> str:
    return f"+{partition}" if borrowing else partition


def user_limit(
    frame: Frame, leaf: Leaf, queue: QueueConfig, user: str, partition: str, borrowing: bool = False
) -> limits.UserLimit:
    weight = queue.user_weights.get(user, 1.0) if user in leaf.members else 1.0
    askers = leaf.counted.get(limit_key(partition, borrowing), leaf.askers_weight)
    used, ratio = leaf.askers_used.get(partition, NOTHING), leaf.ratios.get(partition, 0.0)
    return limits.user_limit(frame, queue, partition, weight, askers, used, ratio, borrowing)


def held_by(leaf: Leaf, user: str, partition: str) -> Size:
    member = leaf.members.get(user)
    return member.used.get(partition, NOTHING) if member else NOTHING


def competitors(leaf: Leaf) -> int:
    return len(leaf.askers) + leaf.waiting_users


def note_limit(cluster: Cluster, path: str, key: str) -> None:
    """A user limit was read. Only if it had to be worked out again does Hadoop count the users who wait."""
    leaf = cluster.rm.scheduler.leaves[path]
    if key not in leaf.counted:
        leaf.counted[key] = leaf.askers_weight
        members = leaf.members.values() if leaf.waiting or leaf.waiting_ghosts else ()
        leaf.waiting_users = sum(1 for member in members if member.pending_apps > 0 >= member.active_apps)


def charge(frame: Frame, leaf: Leaf, user: str, partition: str, change: Size) -> None:
    member = leaf.members.get(user) or leaf.members.setdefault(user, Member())
    before = member.used.get(partition, NOTHING)
    used = member.used[partition] = before[0] + change[0], before[1] + change[1]
    if member.asking:
        leaf.askers_used[partition] = plus(leaf.askers_used.get(partition, NOTHING), change)
    leaf.counted.clear()
    ratio = _ratio(frame, used, partition)
    leaf.ratios[partition] = f32(leaf.ratios.get(partition, 0.0) + f32(ratio - member.ratios.get(partition, 0.0)))
    member.ratios[partition] = ratio


def recount_ratios(frame: Frame, leaf: Leaf) -> None:
    leaf.ratios = {}
    for user in hash_order(leaf.members, text_hash):
        member = leaf.members[user]
        member.ratios = {partition: _ratio(frame, used, partition) for partition, used in member.used.items()}
        for partition, ratio in member.ratios.items():
            leaf.ratios[partition] = f32(leaf.ratios.get(partition, 0.0) + ratio)


def start_asking(cluster: Cluster, path: str, user: str, app: str) -> None:
    """A user with no active application does not count as asking, not even once one is activated."""
    leaf = cluster.rm.scheduler.leaves[path]
    if user not in leaf.members or leaf.members[user].active_apps <= 0:
        return
    if user not in leaf.askers:
        leaf.askers[user] = {}
        _set_asking(cluster, path, user, True)
    leaf.askers[user][app] = None


def stop_asking(cluster: Cluster, path: str, user: str, app: str) -> None:
    leaf = cluster.rm.scheduler.leaves[path]
    if (apps := leaf.askers.get(user)) is not None:
        apps.pop(app, None)
        if not apps:
            del leaf.askers[user]
            _set_asking(cluster, path, user, False)


def leave(cluster: Cluster, path: str, user: str) -> None:
    """The user's last application is out of the queue. Limits that were already worked out stay valid."""
    scheduler = cluster.rm.scheduler
    member = scheduler.leaves[path].members.pop(user)
    weigh_askers(cluster, path)
    for app in scheduler.moved:
        claim = scheduler.claims[app]
        if (claim.headroom_queue, cluster.apps[app].user, claim.headroom_used) == (path, user, None):
            claim.headroom_used = member.used


def weigh_askers(cluster: Cluster, path: str) -> None:
    leaf, weights = cluster.rm.scheduler.leaves[path], settings_of(cluster).queues[path].user_weights
    leaf.askers_weight = 0.0
    for user in leaf.askers:
        if user in leaf.members and leaf.members[user].asking:
            leaf.askers_weight = f32(leaf.askers_weight + weights.get(user, 1.0))


def _set_asking(cluster: Cluster, path: str, user: str, asking: bool) -> None:
    leaf = cluster.rm.scheduler.leaves[path]
    leaf.counted.clear()
    member = leaf.members.get(user)
    if member and member.asking != asking:
        member.asking = asking
        for partition, used in member.used.items():
            leaf.askers_used[partition] = (plus if asking else minus)(leaf.askers_used.get(partition, NOTHING), used)
        weigh_askers(cluster, path)


def _ratio(frame: Frame, used: Size, partition: str) -> float:
    """A partition that is being emptied can be smaller than what it holds; the ratios are recounted straight after."""
    total = frame.total(partition)
    return frame.calculator.ratio(used, total) if total[0] and total[1] else 0.0
