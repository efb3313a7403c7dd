"""The periodic update: what each queue and application demands, its fair share, and who is starved.

These are effects of the timer, so they change the scheduler's state.
"""

from clew.core.config.arithmetic import add_up, exceeds, f32, scale
from clew.core.config.fair.allocations import FairQueue, Policy
from clew.core.scheduler.fair import limits, policies
from clew.core.scheduler.fair.context import (
    allocated,
    app_as_rival,
    asked_for,
    queue_as_rival,
    queue_settings,
    settings_of,
    whole_of,
)
from clew.core.scheduler.fair.limits import remainder
from clew.core.scheduler.fair.state import AppState
from clew.core.scheduler.resource_calculator import least, minus, plus, within
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Size


def is_due(cluster: Cluster) -> bool:
    """Whether an update could change anything."""
    state = cluster.rm.scheduler.fair
    if state.stale or state.queues[ROOT].share != whole_of(cluster) or _is_preempting(cluster):
        return True
    return any(app.demand != _demand_of(cluster.apps[app_id]) for app_id, app in state.apps.items())


def update(cluster: Cluster) -> None:
    state, whole = cluster.rm.scheduler.fair, whole_of(cluster)
    state.stale, state.starved = False, []
    demands = dict.fromkeys(state.queues, NOTHING)
    for app_id, noted in state.apps.items():
        app = cluster.apps[app_id]
        noted.demand = _demand_of(app)
        demands[app.queue or ROOT] = plus(demands[app.queue or ROOT], noted.demand)
    for path, queue in reversed(state.queues.items()):
        wanted = add_up([demands[path], *(state.queues[child].demand for child in queue.children)])
        queue.demand = least(wanted, limits.max_share(queue_settings(cluster, path), whole))
    _pass_down(cluster, ROOT, whole, whole)
    if _is_preempting(cluster):
        starved = [app for path, queue in state.queues.items() if queue.leaf for app in _starved_in(cluster, path)]
        state.starved = _in_heap_order({app: starvation(cluster, app) for app in starved})


def _demand_of(app: App) -> Size:
    return plus(allocated(app.usage), asked_for(app.usage))


def _pass_down(cluster: Cluster, path: str, share: Size, whole: Size) -> None:
    """A queue without a runnable application has no share."""
    state, policy = cluster.rm.scheduler.fair, queue_settings(cluster, path).policy
    queue = state.queues[path]
    if queue.share != share:
        queue.share = share
        cluster.touch_queue(path)
    if queue.runnable:
        shares = policies.divide(policy, share, [app_as_rival(cluster, app) for app in queue.runnable])
        for app, own in zip(queue.runnable, shares, strict=True):
            state.apps[app].share = own
    active = [queue_as_rival(cluster, child, whole) for child in queue.children if state.queues[child].running]
    by_child = {child.name: own for child, own in zip(active, policies.divide(policy, share, active), strict=True)}
    for child in queue.children:
        _pass_down(cluster, child, by_child.get(child, NOTHING), whole)


def _is_preempting(cluster: Cluster) -> bool:
    preemption, whole = settings_of(cluster).preemption, whole_of(cluster)
    if preemption is None or not all(whole):
        return False
    used = allocated(cluster.queues[ROOT].usage)
    return max(f32(used[0] / whole[0]), f32(used[1] / whole[1])) > preemption.utilization_threshold


def starvation(cluster: Cluster, app_id: str) -> Size:
    app = cluster.rm.scheduler.fair.apps[app_id]
    return plus(app.fair_share_starvation, app.min_share_starvation)


def is_starved(noted: AppState, app: App, policy: Policy, whole: Size) -> bool:
    """Unlike preemption, this needs neither a threshold nor a timeout."""
    return noted.min_share_starvation != NOTHING or policies.is_below(policy, allocated(app.usage), noted.share, whole)


def _starved_in(cluster: Cluster, path: str) -> list[str]:
    """Hadoop stops looking for fair-share starvation at the first application that has none."""
    state, queue, whole = cluster.rm.scheduler.fair, queue_settings(cluster, path), whole_of(cluster)
    rivals = [app_as_rival(cluster, app) for app in state.queues[path].runnable]
    wanting = [one for one in rivals if one.demand != one.used and cluster.ms >= state.apps[one.name].next_check_ms]
    order, starved = policies.in_order(queue.policy, wanting, whole), []
    lack = _min_share_lack(cluster, queue)
    for app_id in order:
        if (own := _note_fair_share_starvation(cluster, app_id, queue, whole)) == NOTHING:
            break
        starved.append(app_id)
        lack = remainder(lack, own)
    for app_id in order:
        app = state.apps[app_id]
        if lack == NOTHING:
            app.min_share_starvation = NOTHING
            continue
        wanted = remainder(minus(app.demand, allocated(cluster.apps[app_id].usage)), app.fair_share_starvation)
        if exceeds(wanted, lack, whole, dominant=queue.policy == "drf"):
            # Hadoop takes the excess for the application's starvation, and not the lack.
            app.min_share_starvation, lack = remainder(wanted, lack), NOTHING
        else:
            app.min_share_starvation, lack = wanted, remainder(lack, wanted)
        starved.append(app_id)
    return starved


def _note_fair_share_starvation(cluster: Cluster, app_id: str, queue: FairQueue, whole: Size) -> Size:
    app, used = cluster.rm.scheduler.fair.apps[app_id], allocated(cluster.apps[app_id].usage)
    owed = least(scale(app.share, queue.fair_share_threshold), app.demand)
    is_short = policies.is_below(queue.policy, used, owed, whole)
    if not is_short:
        app.at_fair_share_ms = cluster.ms
    is_overdue = is_short and cluster.ms - app.at_fair_share_ms >= queue.fair_share_timeout_ms
    app.fair_share_starvation = remainder(owed, used) if is_overdue else NOTHING
    return app.fair_share_starvation


def _min_share_lack(cluster: Cluster, queue: FairQueue) -> Size:
    noted = cluster.rm.scheduler.fair.queues[queue.path]
    lack = remainder(least(queue.minimum, noted.demand), allocated(cluster.queues[queue.path].usage))
    if lack == NOTHING:
        noted.at_min_share_ms = cluster.ms
    return lack if cluster.ms - noted.at_min_share_ms >= queue.min_share_timeout_ms else NOTHING


def _in_heap_order(starved: dict[str, Size]) -> list[str]:
    """Java's binary heap, where one comes first if its starvation fits in the other's. No sort gives that order."""
    heap: list[str] = []
    for app in starved:
        place = len(heap)
        heap.append(app)
        while place and within(starved[app], starved[heap[above := (place - 1) // 2]]):
            heap[above], heap[place], place = app, heap[above], above
    order = []
    while heap:
        order.append(heap[0])
        last, place = heap.pop(), 0
        while (child := 2 * place + 1) < len(heap):
            child += child + 1 < len(heap) and not within(starved[heap[child]], starved[heap[child + 1]])
            if within(starved[last], starved[heap[child]]):
                break
            heap[place], place = heap[child], child
        if heap:
            heap[place] = last
    return order
