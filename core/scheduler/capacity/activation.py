"""A leaf queue's two lists, of active applications and of waiting ones, and the AMs that count against its limits.

Hadoop has a slip here that changes what it schedules, so it is kept. When a waiting application loses a container,
as one can after a move or a restart, a fair queue puts it back in order by adding it to the active list. It is then
on both lists. If it leaves the queue in that state, its AM is taken off the count without ever having been added, and
a ghost of it stays on the waiting list, to be activated for good. The shared books do not follow the slip.
"""

from bisect import insort
from collections.abc import Iterator
from heapq import merge

from clew.core.config.arithmetic import NOTHING, Size
from clew.core.scheduler.capacity import users
from clew.core.scheduler.capacity.ordering import fair_figures, fifo_rank
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.state import Leaf, Member, Seat
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App
from clew.core.state.ledger import set_master


def counts(leaf: Leaf) -> tuple[int, int]:
    """Active applications, and waiting ones."""
    return len(leaf.active) + len(leaf.active_ghosts), len(leaf.waiting) + len(leaf.waiting_ghosts)


def waiting_list(cluster: Cluster, leaf: Leaf) -> Iterator[tuple[str, Seat]]:
    """The lists may change while this is read."""
    living = ((app_id, _seat(cluster, cluster.apps[app_id])) for app_id in leaf.waiting.copy())
    ghosts = sorted(leaf.waiting_ghosts.items(), key=_by_rank)
    return iter(merge(living, ghosts, key=_by_rank)) if ghosts else living


def enqueue(cluster: Cluster, app: App) -> None:
    leaf, claim = _leaf(cluster, app), cluster.rm.scheduler.claims[app.id]
    if not claim.runs:
        claim.runs = True
        count_parallel(cluster, app, 1)
    leaf.members.setdefault(app.user or "", Member()).pending_apps += 1
    leaf.waiting_ghosts.pop(app.id, None)
    _join_waiting(cluster, leaf, app.id)
    if app.id in leaf.active_ghosts:
        del leaf.active_ghosts[app.id]
        _join_active(cluster, leaf, app.id)


def count_parallel(cluster: Cluster, app: App, change: int) -> None:
    by_user, by_parent = cluster.rm.scheduler.parallel_by_user, cluster.rm.scheduler.parallel_by_parent
    by_user[app.user or ""] = by_user.get(app.user or "", 0) + change
    for parent in cluster.lineage(app.queue)[1:]:
        by_parent[parent.id] = by_parent.get(parent.id, 0) + change


def activate(cluster: Cluster, app: App) -> None:
    leaf = _leaf(cluster, app)
    leaf.waiting.remove(app.id)
    _join_active(cluster, leaf, app.id)
    _count_as_active(leaf, _seat(cluster, app))


def activate_ghost(leaf: Leaf, app_id: str) -> None:
    leaf.active_ghosts[app_id] = None
    _count_as_active(leaf, leaf.waiting_ghosts.pop(app_id))


def dequeue(cluster: Cluster, app: App) -> None:
    leaf, seat = _leaf(cluster, app), _seat(cluster, app)
    member, was_active = leaf.members.setdefault(seat.user, Member()), app.id in leaf.active
    leaf.unsorted.pop(app.id, None)
    if was_active:
        leaf.active.remove(app.id)
        member.active_apps -= 1
        _count_master(leaf, seat, minus(NOTHING, seat.size))
    else:
        member.pending_apps -= 1
    if app.activation == "pending":
        leaf.waiting.remove(app.id)
        if was_active:
            leaf.waiting_ghosts[app.id] = seat
    if member.active_apps + member.pending_apps == 0:
        users.leave(cluster, app.queue or ROOT, seat.user)


def reseat(cluster: Cluster, app: App) -> None:
    """After a change of priority."""
    leaf = _leaf(cluster, app)
    leaf.unsorted.pop(app.id, None)
    for line, join in ((leaf.active, _join_active), (leaf.waiting, _join_waiting)):
        if app.id in line:
            line.remove(app.id)
            join(cluster, leaf, app.id)


def sort(cluster: Cluster, leaf: Leaf) -> None:
    """A fair queue takes note of what its applications now hold."""
    for app_id in leaf.unsorted:
        app, claim = cluster.apps[app_id], cluster.rm.scheduler.claims[app_id]
        claim.fair_used_mb, claim.fair_pending_mb = fair_figures(app)
        if app.activation == "pending":
            _join_active(cluster, leaf, app_id)
    leaf.unsorted.clear()


def move_master(cluster: Cluster, app: App, partition: str) -> None:
    """The node that runs the AM has changed partition."""
    before = _seat(cluster, app)
    set_master(cluster, app, app.am_mb, app.am_vcores, partition)
    if app.activation:
        _count_master(_leaf(cluster, app), before, minus(NOTHING, before.size))
        _count_master(_leaf(cluster, app), _seat(cluster, app), before.size)


def _leaf(cluster: Cluster, app: App) -> Leaf:
    return cluster.rm.scheduler.leaves[app.queue or ROOT]


def _seat(cluster: Cluster, app: App) -> Seat:
    """Among those that wait, recovered applications come first."""
    rank = not cluster.rm.scheduler.claims[app.id].recovered, *fifo_rank(cluster, app.id)
    return Seat(app.user or "", (app.am_mb or 0, app.am_vcores or 0), app.partition, rank)


def _by_rank(entry: tuple[str, Seat]) -> tuple[bool, int, int, int]:
    return entry[1].rank


def _join_waiting(cluster: Cluster, leaf: Leaf, app_id: str) -> None:
    insort(leaf.waiting, app_id, key=lambda other: _seat(cluster, cluster.apps[other]).rank)


def _join_active(cluster: Cluster, leaf: Leaf, app_id: str) -> None:
    if app_id not in leaf.active:
        insort(leaf.active, app_id, key=lambda other: fifo_rank(cluster, other))


def _count_as_active(leaf: Leaf, seat: Seat) -> None:
    member = leaf.members.setdefault(seat.user, Member())
    member.pending_apps -= 1
    member.active_apps += 1
    _count_master(leaf, seat, seat.size)


def _count_master(leaf: Leaf, seat: Seat, change: Size) -> None:
    for masters in (leaf.masters, leaf.members.setdefault(seat.user, Member()).masters):
        masters[seat.partition] = plus(masters.get(seat.partition, NOTHING), change)
