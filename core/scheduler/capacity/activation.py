"""A leaf queue's two lists, of active applications and of waiting ones, and the AMs that count against its limits.

Hadoop has a slip here that changes what it schedules, so it is kept. When a waiting application loses a container,
as one can after a move or a restart, a fair queue puts it back in order by adding it to the active list. It is then
on both lists. If it leaves the queue in that state, its AM is taken off the count without ever having been added, and
its entry stays on the waiting list, to be activated for good. The shared books do not follow the slip.
"""

from bisect import insort
from collections.abc import Iterator
from heapq import merge

from msgspec.structs import replace

from clew.core.scheduler.capacity import users
from clew.core.scheduler.capacity.ordering import fifo_rank, held_and_asked
from clew.core.scheduler.capacity.state import LeafQueue, LeafUser, PendingApp
from clew.core.scheduler.registry import SchedulerEffects
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Size
from clew.events import facts, rm_facts
from clew.events.fields import NoFields
from clew.events.ids import app_of_attempt

_on = SchedulerEffects("capacity").on


def waiting_list(cluster: Cluster, leaf: LeafQueue) -> Iterator[tuple[str, PendingApp]]:
    """The lists may change while this is read."""
    living = ((app_id, _entry(cluster, cluster.apps[app_id])) for app_id in leaf.waiting.copy())
    departed = sorted(leaf.departed_waiting.items(), key=_by_rank)
    return iter(merge(living, departed, key=_by_rank)) if departed else living


@_on(facts.APP_ENQUEUED)
def enqueue(cluster: Cluster, subject: str, data: NoFields) -> None:
    state, app = cluster.rm.scheduler.capacity, cluster.apps[subject]
    leaf = _leaf(cluster, app)
    state.held_back.pop(app.id, None)
    if app.id not in state.runnable:
        state.runnable[app.id] = None
        _count_parallel(cluster, app, 1)
    leaf.users.setdefault(app.user or "", LeafUser()).pending_apps += 1
    leaf.departed_waiting.pop(app.id, None)
    _join_waiting(cluster, leaf, app.id)
    if app.id in leaf.departed_active:
        del leaf.departed_active[app.id]
        _join_active(cluster, leaf, app.id)


@_on(rm_facts.APP_DEFERRED)
def hold_back(cluster: Cluster, subject: str, data: NoFields) -> None:
    cluster.rm.scheduler.capacity.held_back[subject] = None


@_on(rm_facts.ATTEMPT_REMOVED)
def remove_attempt(cluster: Cluster, subject: str, data: NoFields) -> None:
    state, app = cluster.rm.scheduler.capacity, cluster.apps[app_of_attempt(subject)]
    if app.id in state.runnable:
        _count_parallel(cluster, app, -1)
    state.leaves[app.queue or ROOT].unsorted.pop(app.id, None)
    for by_app in (state.runnable, state.held_back, state.moved, state.sorted_usage, state.headroom_queue):
        by_app.pop(app.id, None)
    state.headroom_used.pop(app.id, None)


def _count_parallel(cluster: Cluster, app: App, change: int) -> None:
    state = cluster.rm.scheduler.capacity
    by_user, by_parent = state.parallel_by_user, state.parallel_by_parent
    by_user[app.user or ""] = by_user.get(app.user or "", 0) + change
    for parent in cluster.lineage(app.queue)[1:]:
        by_parent[parent.id] = by_parent.get(parent.id, 0) + change


@_on(facts.APP_ACTIVATED)
def activate(cluster: Cluster, subject: str, data: facts.AppActivated) -> None:
    app = cluster.apps[subject]
    leaf = _leaf(cluster, app)
    leaf.waiting.remove(app.id)
    _join_active(cluster, leaf, app.id)
    _count_as_active(leaf, _entry(cluster, app))


@_on(rm_facts.DEPARTED_APP_ACTIVATED)
def activate_departed(cluster: Cluster, subject: str, data: rm_facts.DepartedAppActivated) -> None:
    leaf, app_id = cluster.rm.scheduler.capacity.leaves[subject], data["app"]
    leaf.departed_active[app_id] = None
    _count_as_active(leaf, leaf.departed_waiting.pop(app_id))


@_on(facts.APP_DEQUEUED)
def dequeue(cluster: Cluster, subject: str, data: NoFields) -> None:
    app = cluster.apps[subject]
    leaf, entry = _leaf(cluster, app), _entry(cluster, app)
    account, was_active = leaf.users.setdefault(entry.user, LeafUser()), app.id in leaf.active
    leaf.unsorted.pop(app.id, None)
    if was_active:
        leaf.active.remove(app.id)
        account.active_apps -= 1
        _count_am(leaf, entry, minus(NOTHING, entry.size))
    else:
        account.pending_apps -= 1
    if app.id in leaf.waiting:
        leaf.waiting.remove(app.id)
        if was_active:
            leaf.departed_waiting[app.id] = entry
    if account.active_apps + account.pending_apps == 0:
        users.leave(cluster, app.queue or ROOT, entry.user)


@_on(facts.APP_PRIORITIZED)
def reorder(cluster: Cluster, subject: str, data: facts.AppPrioritized) -> None:
    if data["priority"] == cluster.rm.apps[subject].admitted_priority:
        return
    app = cluster.apps[subject]
    leaf = _leaf(cluster, app)
    leaf.unsorted.pop(app.id, None)
    for line, join in ((leaf.active, _join_active), (leaf.waiting, _join_waiting)):
        if app.id in line:
            line.remove(app.id)
            join(cluster, leaf, app.id)


def sort(cluster: Cluster, leaf: LeafQueue) -> None:
    """A fair queue takes note of what its applications now hold."""
    for app_id in leaf.unsorted:
        app = cluster.apps[app_id]
        cluster.rm.scheduler.capacity.sorted_usage[app_id] = held_and_asked(app)
        if app.activation == "pending":
            _join_active(cluster, leaf, app_id)
    leaf.unsorted.clear()


def move_am(cluster: Cluster, app: App, old_partition: str) -> None:
    """The node that runs the AM has changed partition."""
    if app.activation:
        leaf, entry = _leaf(cluster, app), _entry(cluster, app)
        _count_am(leaf, replace(entry, partition=old_partition), minus(NOTHING, entry.size))
        _count_am(leaf, entry, entry.size)


def _leaf(cluster: Cluster, app: App) -> LeafQueue:
    return cluster.rm.scheduler.capacity.leaves[app.queue or ROOT]


def _entry(cluster: Cluster, app: App) -> PendingApp:
    """Among those that wait, recovered applications come first."""
    rank = not cluster.rm.scheduler.attempts[app.id].recovered, *fifo_rank(cluster, app.id)
    return PendingApp(app.user or "", app.am_size or NOTHING, app.partition, rank)


def _by_rank(entry: tuple[str, PendingApp]) -> tuple[bool, int, int, int]:
    return entry[1].rank


def _join_waiting(cluster: Cluster, leaf: LeafQueue, app_id: str) -> None:
    insort(leaf.waiting, app_id, key=lambda other: _entry(cluster, cluster.apps[other]).rank)


def _join_active(cluster: Cluster, leaf: LeafQueue, app_id: str) -> None:
    if app_id not in leaf.active:
        insort(leaf.active, app_id, key=lambda other: fifo_rank(cluster, other))


def _count_as_active(leaf: LeafQueue, entry: PendingApp) -> None:
    account = leaf.users.setdefault(entry.user, LeafUser())
    account.pending_apps -= 1
    account.active_apps += 1
    _count_am(leaf, entry, entry.size)


def _count_am(leaf: LeafQueue, entry: PendingApp, change: Size) -> None:
    for am_used in (leaf.am_used, leaf.users.setdefault(entry.user, LeafUser()).am_used):
        am_used[entry.partition] = plus(am_used.get(entry.partition, NOTHING), change)
