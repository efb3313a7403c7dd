"""What the facts of a run do to the scheduler's queues."""

from clew.core.config.capacity.model import CapacityConfig, QueueConfig
from clew.core.fold.effects import decided
from clew.core.fold.settings import fund_queue, remove_queue
from clew.core.scheduler.capacity import activation, limits, users
from clew.core.scheduler.capacity.context import SchedulerContext, context_of, settings_of
from clew.core.scheduler.capacity.state import CapacityState, LeafQueue
from clew.core.scheduler.java_maps import container_hash, hash_order, text_hash
from clew.core.scheduler.registry import SchedulerEffects
from clew.core.scheduler.resource_calculator import times
from clew.core.scheduler.state import Timer
from clew.core.scheduler.usage import size_of, used
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import Size
from clew.core.state.sizes import listed_size
from clew.events import commands, facts, rm_facts
from clew.events.commands import TIMER_PREEMPTION
from clew.events.fields import NoFields
from clew.events.ids import app_of_attempt

_on = SchedulerEffects("capacity").on


@_on(rm_facts.QUEUES_LOADED)
def load(cluster: Cluster, subject: None, data: rm_facts.QueuesLoaded) -> None:
    scheduler, config = cluster.rm.scheduler, settings_of(cluster)
    state = scheduler.capacity
    state.stopped = _stopped(state, config)
    _shuffle_children(state, config)
    state.leaves = {path: state.leaves.get(path) or LeafQueue() for path, q in config.queues.items() if q.leaf}
    scheduler.cluster_changed = True
    for path, leaf in state.leaves.items():
        leaf.unsorted.clear()
        leaf.counted.clear()
        users.weigh_active_users(cluster, path)
    if config.preemption.enabled:
        scheduler.timers.setdefault(TIMER_PREEMPTION, Timer(config.preemption.interval_ms, cluster.ms))
    elif scheduler.timers.pop(TIMER_PREEMPTION, None):
        scheduler.warned.clear()
    monitors = {
        commands.TIMER_QUEUE_FUNDING: config.funding_interval_ms,
        commands.TIMER_QUEUE_DELETION: config.deletion_interval_ms,
    }
    for name, period in monitors.items():
        if period:
            scheduler.timers.setdefault(name, Timer(period, cluster.ms, punctual=True))
        else:
            scheduler.timers.pop(name, None)


@decided.on(commands.TIMER_QUEUE_FUNDING)
def note_funding_round(cluster: Cluster, subject: None, data: NoFields) -> None:
    cluster.rm.scheduler.timers[commands.TIMER_QUEUE_FUNDING].last = cluster.ms


@decided.on(rm_facts.QUEUES_FOUND_EMPTY)
def note_empty(cluster: Cluster, subject: None, data: rm_facts.QueuesFoundEmpty) -> None:
    cluster.rm.scheduler.timers[commands.TIMER_QUEUE_DELETION].last = cluster.ms
    cluster.rm.scheduler.capacity.found_empty = dict.fromkeys(data["queues"])


@decided.on(facts.QUEUE_CREATED)
def create(cluster: Cluster, subject: str, data: facts.QueueCreated) -> None:
    state, queue = cluster.rm.scheduler.capacity, settings_of(cluster).queues[subject]
    state.children[queue.parent or ROOT].append(subject)
    if queue.leaf:
        state.leaves[subject] = LeafQueue()
    else:
        state.children[subject] = []
    if queue.configured_state == "STOPPED" or queue.parent in state.stopped:
        state.stopped[subject] = None


@_on(facts.QUEUE_REMOVED)
def remove(cluster: Cluster, subject: str, data: NoFields) -> None:
    state = cluster.rm.scheduler.capacity
    if subject in (siblings := state.children.get(subject.rpartition(".")[0], [])):
        siblings.remove(subject)
    for by_queue in (state.leaves, state.children, state.stopped):
        by_queue.pop(subject, None)


decided.on(rm_facts.QUEUE_LISTED)(remove_queue)


@decided.on(rm_facts.QUEUE_FUNDED)
def fund(cluster: Cluster, subject: str, data: rm_facts.QueueFunded) -> None:
    context, leaf = context_of(cluster), cluster.rm.scheduler.capacity.leaves[subject]
    for key in leaf.counted:
        limit = users.user_limit(
            context, leaf, context.config.queues[subject], "", key.lstrip("+"), key.startswith("+")
        )
        leaf.kept_limits[key] = limit.limit
    fund_queue(cluster, subject, data["unfunded"])


@_on(rm_facts.COMMAND_REFUSED)
def note_refusal(cluster: Cluster, subject: str | None, data: rm_facts.CommandRefused) -> None:
    """Hadoop undoes a refused refresh by loading the old settings again."""
    if data["op"] == commands.QUEUES_REFRESH:
        _shuffle_children(cluster.rm.scheduler.capacity, settings_of(cluster))


@decided.on(TIMER_PREEMPTION)
def begin_preemption_round(cluster: Cluster, subject: None, data: NoFields) -> None:
    """A round sorts each leaf and reads its user limit. A warning lapses in the round after twice the wait."""
    scheduler, config = cluster.rm.scheduler, settings_of(cluster)
    timer = scheduler.timers[TIMER_PREEMPTION]
    timer.last = cluster.ms
    oldest = cluster.ms - timer.period - 2 * config.preemption.wait_before_kill_ms
    scheduler.warned = {container: ms for container, ms in scheduler.warned.items() if ms >= oldest}
    for path, leaf in scheduler.capacity.leaves.items():
        if not config.queues[path].preemption_disabled:
            activation.sort(cluster, leaf)
        for partition in ("", *cluster.partitions) if leaf.active else ():
            users.note_limit(cluster, path, partition)


def _shuffle_children(state: CapacityState, config: CapacityConfig) -> None:
    """A refresh passes the children of each existing parent through a hash map, unless it is a managed one."""
    before, state.children = state.children, {}
    for path, queue in config.queues.items():
        if not queue.leaf:
            children = dict.fromkeys([*before.get(path, ()), *queue.children])
            order = (
                hash_order(children, text_hash) if path in before and queue.creates_children != "legacy" else children
            )
            wanted = set(queue.children)
            state.children[path] = [child for child in order if child in wanted]


def _stopped(state: CapacityState, config: CapacityConfig) -> dict[str, None]:
    """A queue whose state is not set keeps the one that it has, unless its parent has just been stopped."""
    stopped: dict[str, None] = {}
    for path, queue in config.queues.items():
        is_new = path not in state.leaves and path not in state.children
        follows = queue.parent in stopped and (is_new or queue.parent not in state.stopped)
        if queue.configured_state == "STOPPED" or (not queue.configured_state and (follows or path in state.stopped)):
            stopped[path] = None
    return stopped


@decided.on(rm_facts.QUEUES_REBALANCED)
def rebalance(cluster: Cluster, subject: None, data: rm_facts.QueuesRebalanced) -> None:
    context = context_of(cluster)
    cluster.rm.scheduler.cluster_changed = False
    _pass_down(cluster, context, context.config.queues[data.get("under", ROOT)], context.whole)


def _pass_down(cluster: Cluster, context: SchedulerContext, queue: QueueConfig, inherited: Size) -> None:
    if queue.leaf:
        leaf = cluster.rm.scheduler.capacity.leaves[queue.path]
        leaf.current_limit = limits.current_limit(context, queue.path, inherited)
        users.recount_ratios(context, leaf)
        return
    limit, held = limits.queue_limit(context, queue.path, "", inherited), used(cluster.queues[queue.path].usage, "")
    for path in queue.children:
        passed_on = limits.child_limit(context, limit, held, used(cluster.queues[path].usage, ""))
        _pass_down(cluster, context, context.config.queues[path], passed_on)


@decided.on(rm_facts.QUEUES_RECONSIDERED)
def reconsider(cluster: Cluster, subject: None, data: rm_facts.QueuesRebalanced) -> None:
    for path, leaf in cluster.rm.scheduler.capacity.leaves.items():
        if "under" in data and not path.startswith(f"{data['under']}."):
            continue
        leaf.counted.clear()
        if leaf.active:
            users.note_limit(cluster, path, "")
            for app_id in leaf.active:
                _consider(cluster, app_id)


def _consider(cluster: Cluster, app_id: str) -> None:
    state = cluster.rm.scheduler.capacity
    state.headroom_queue[app_id] = cluster.apps[app_id].queue or ROOT
    state.headroom_used.pop(app_id, None)
    state.moved.pop(app_id, None)


@decided.on(rm_facts.SCHEDULER_SEARCHED)
def note_search(cluster: Cluster, subject: str, data: rm_facts.SchedulerSearched) -> None:
    scheduler = cluster.rm.scheduler
    if "reach" in data:
        key = users.limit_key(cluster.nodes[subject].partition, "borrowing" in data)
        for path, limit in data["reach"].items():
            scheduler.capacity.leaves[path].current_limit = listed_size(limit)
            users.note_limit(cluster, path, key)
    for path in data.get("sorted", ()):
        activation.sort(cluster, scheduler.capacity.leaves[path])
    for app_id in data.get("considered", ()):
        _consider(cluster, app_id)
    if "tallies" in data:
        for app_id, counters in data["tallies"].items():
            for key, (missed, declined, renewed) in counters.items():
                scheduler.attempts[app_id].counters[key] = missed, declined, renewed


@_on(rm_facts.ASKS_CHANGED)
def note_asks(cluster: Cluster, subject: str, data: rm_facts.AsksChanged) -> None:
    app = cluster.apps[app_of_attempt(subject)]
    queue = settings_of(cluster).queues[app.queue or ROOT]
    if queue.size_based_weight and "container" not in data and not cluster.rm.scheduler.attempts[app.id].awaits_am:
        cluster.rm.scheduler.capacity.leaves[queue.path].unsorted[app.id] = None


@_on(rm_facts.AM_ANSWERED)
def note_headroom(cluster: Cluster, subject: str, data: rm_facts.AmAnswered) -> None:
    scheduler, app_id = cluster.rm.scheduler, app_of_attempt(subject)
    path = scheduler.capacity.headroom_queue.get(app_id, "")
    if "headroom_mb" in data and path in scheduler.capacity.leaves:
        for partition in scheduler.attempts[app_id].partitions or ("",):
            users.note_limit(cluster, path, partition)


@decided.on(rm_facts.APP_DETACHED)
def detach(cluster: Cluster, subject: str, data: rm_facts.AppDetached) -> None:
    scheduler, context, app = cluster.rm.scheduler, context_of(cluster), cluster.apps[subject]
    attempt = scheduler.attempts[subject]
    scheduler.capacity.moved[subject] = None
    if context.config.rm.labels_enabled and "" in attempt.partitions:  # Hadoop's check of access edits the list itself.
        attempt.partitions.remove("")
    reservations = [container for by_node in attempt.reservations.values() for container in by_node.values()]
    for container_id in hash_order(attempt.containers, container_hash, attempt.most_containers) + reservations:
        container = cluster.containers[container_id]
        for path, sign in ((app.queue or ROOT, -1), (data["queue"], 1)):
            change = times(size_of(container), sign)
            users.charge(context, scheduler.capacity.leaves[path], app.user or "", container.partition, change)


@decided.on(rm_facts.APP_ATTACHED)
def attach(cluster: Cluster, subject: str, data: rm_facts.AppAttached) -> None:
    app = cluster.apps[subject]
    users.stop_asking(cluster, app, data["source"])
    if cluster.rm.scheduler.attempts[subject].keys:
        users.start_asking(cluster, app)
