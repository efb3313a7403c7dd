"""What the events of a run do to the FairScheduler's state."""

from clew.core.fold.effects import decided
from clew.core.scheduler.fair import update
from clew.core.scheduler.fair.context import settings_of
from clew.core.scheduler.fair.limits import lineage
from clew.core.scheduler.fair.state import AppState, Kill, NodeState, QueueState
from clew.core.scheduler.registry import SchedulerEffects
from clew.core.scheduler.resource_calculator import left, plus
from clew.core.scheduler.state import Timer
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Container
from clew.core.state.ledger import set_activation, set_am
from clew.events import facts, fair_facts, rm_facts
from clew.events.fields import NoFields
from clew.events.ids import app_of_attempt

_SWEEP_MS = 10_000

_on = SchedulerEffects("fair").on


@_on(rm_facts.QUEUES_LOADED)
def load(cluster: Cluster, subject: None, data: rm_facts.QueuesLoaded) -> None:
    scheduler = cluster.rm.scheduler
    scheduler.fair.stale = True
    periods = {fair_facts.TIMER_UPDATE: settings_of(cluster).update_interval_ms, fair_facts.TIMER_QUEUES: _SWEEP_MS}
    for name, period in periods.items():
        scheduler.timers.setdefault(name, Timer(period, cluster.ms, punctual=True))


@_on(facts.QUEUE_ADDED)
def add_queue(cluster: Cluster, subject: str, data: NoFields) -> None:
    queues = cluster.rm.scheduler.fair.queues
    is_leaf = cluster.queues[subject].leaf = settings_of(cluster).allocations.declared.get(subject, True)
    queues[subject] = QueueState(is_leaf, cluster.ms)
    if parent := cluster.queues[subject].parent:
        queues[parent].children.append(subject)
        queues[parent].leaf = cluster.queues[parent].leaf = False


@_on(facts.QUEUE_REMOVED)
def remove_queue(cluster: Cluster, subject: str, data: NoFields) -> None:
    queues = cluster.rm.scheduler.fair.queues
    del queues[subject]
    queues[cluster.queues[subject].parent or ROOT].children.remove(subject)
    cluster.touch_queue(subject)


@decided.on(fair_facts.TIMER_QUEUES)
def note_sweep(cluster: Cluster, subject: None, data: NoFields) -> None:
    cluster.rm.scheduler.timers[fair_facts.TIMER_QUEUES].last = cluster.ms


@decided.on(fair_facts.TIMER_UPDATE)
def run_update(cluster: Cluster, subject: None, data: NoFields) -> None:
    cluster.rm.scheduler.timers[fair_facts.TIMER_UPDATE].last = cluster.ms
    if update.is_due(cluster):
        update.update(cluster)
    else:
        cluster.rm.scheduler.fair.starved = []


@_on(facts.NODE_ADDED)
def add_node(cluster: Cluster, subject: str, data: NoFields) -> None:
    state = cluster.rm.scheduler.fair
    state.nodes[subject] = NodeState()
    state.most_nodes = max(state.most_nodes, len(state.nodes))


@_on(facts.NODE_REMOVED)
def remove_node(cluster: Cluster, subject: str, data: NoFields) -> None:
    del cluster.rm.scheduler.fair.nodes[subject]


@_on(rm_facts.ATTEMPT_ADDED)
def add_attempt(cluster: Cluster, subject: str, data: rm_facts.AttemptAdded) -> None:
    state, app = cluster.rm.scheduler.fair, cluster.apps[app_of_attempt(subject)]
    state.apps[app.id], state.held_back[app.id] = AppState(cluster.ms), None


@_on(facts.APP_ENQUEUED)
def waive_unmanaged_am(cluster: Cluster, subject: str, data: NoFields) -> None:
    if (app := cluster.apps[subject]).unmanaged:
        set_am(cluster, app, (0, 0), app.partition)


@decided.on(fair_facts.APP_MADE_RUNNABLE)
def make_runnable(cluster: Cluster, subject: str, data: NoFields) -> None:
    del cluster.rm.scheduler.fair.held_back[subject]
    _count_running(cluster, cluster.apps[subject], 1)


@_on(rm_facts.ATTEMPT_REMOVED)
def remove_attempt(cluster: Cluster, subject: str, data: NoFields) -> None:
    state, app = cluster.rm.scheduler.fair, cluster.apps[app_of_attempt(subject)]
    _count_running(cluster, app, -1)
    del state.apps[app.id]
    state.held_back.pop(app.id, None)


@decided.before(facts.APP_MOVED)
def leave_queue(cluster: Cluster, subject: str, data: facts.AppMoved) -> None:
    _count_running(cluster, cluster.apps[subject], -1)


@decided.on(facts.APP_MOVED)
def enter_queue(cluster: Cluster, subject: str, data: facts.AppMoved) -> None:
    _count_running(cluster, cluster.apps[subject], 1)


def _count_running(cluster: Cluster, app: App, change: int) -> None:
    state, path, user = cluster.rm.scheduler.fair, app.queue or ROOT, app.user or ""
    state.stale = True
    if app.id not in state.apps or app.id in state.held_back:
        return
    if change > 0:
        state.queues[path].runnable[app.id] = None
    else:
        del state.queues[path].runnable[app.id]
    for above in lineage(path):
        state.queues[above].running += change
    if running := state.running_by_user.pop(user, 0) + change:
        state.running_by_user[user] = running


def note_container(cluster: Cluster, container: Container, is_recovered: bool) -> None:
    node, app = cluster.rm.scheduler.fair.nodes[container.node or ""], cluster.apps[container.app]
    node.most_containers = max(node.most_containers, len(cluster.nodes[container.node or ""].containers))
    if container.attempt in node.preempted_for:
        node.preempted_for[container.attempt] = owed = left(node.preempted_for[container.attempt], size_of(container))
        if owed == NOTHING:
            del node.preempted_for[container.attempt]
    if is_recovered and app.activation == "pending":
        if not app.unmanaged:  # Hadoop takes the first container that comes back for the AM's.
            set_am(cluster, app, size_of(container), app.partition)
        set_activation(cluster, app, "active")


@decided.on(fair_facts.LOCALITY_DELAYED)
def delay_locality(cluster: Cluster, subject: str, data: fair_facts.LocalityDelayed) -> None:
    cluster.rm.scheduler.fair.apps[subject].locality[data["key"]] = data["level"], data["missed"]


@decided.on(fair_facts.APP_STARVED)
def pause_checks(cluster: Cluster, subject: str, data: fair_facts.Starvation) -> None:
    if preemption := settings_of(cluster).preemption:
        cluster.rm.scheduler.fair.apps[subject].next_check_ms = cluster.ms + preemption.pause_ms


@_on(rm_facts.PREEMPTION_WARNED)
def plan_kill(cluster: Cluster, subject: str, data: rm_facts.PreemptionWarned) -> None:
    """The container is killed later even if the need has passed, and its room is kept for the starved attempt."""
    scheduler, container, app = cluster.rm.scheduler, cluster.containers[subject], data["for_app"]
    kills, due_ms = scheduler.fair.kills, cluster.ms + _wait_ms(cluster)
    if not kills or (kills[-1].due_ms, kills[-1].app) != (due_ms, app):
        kills.append(Kill(due_ms, app))
    kills[-1].containers.append(subject)
    claims, attempt = scheduler.fair.nodes[container.node or ""].preempted_for, scheduler.attempts[app].id
    claims[attempt] = plus(claims.get(attempt, NOTHING), size_of(container))
    _set_kill_timer(cluster)


@decided.on(fair_facts.TIMER_KILLS)
def take_batch(cluster: Cluster, subject: None, data: NoFields) -> None:
    state = cluster.rm.scheduler.fair
    state.killing = state.kills.pop(0).containers
    _set_kill_timer(cluster)


def _wait_ms(cluster: Cluster) -> int:
    preemption = settings_of(cluster).preemption
    return max(1, preemption.wait_before_kill_ms if preemption else 0)


def _set_kill_timer(cluster: Cluster) -> None:
    scheduler, wait_ms = cluster.rm.scheduler, _wait_ms(cluster)
    if scheduler.fair.kills:
        scheduler.timers[fair_facts.TIMER_KILLS] = Timer(wait_ms, scheduler.fair.kills[0].due_ms - wait_ms)
    else:
        del scheduler.timers[fair_facts.TIMER_KILLS]


@decided.on(fair_facts.PREEMPTION_LAPSED)
def drop_claim(cluster: Cluster, subject: str, data: fair_facts.PreemptionLapsed) -> None:
    del cluster.rm.scheduler.fair.nodes[subject].preempted_for[data["attempt"]]
