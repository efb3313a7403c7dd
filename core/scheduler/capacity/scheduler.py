"""The CapacityScheduler as `protocol.Scheduler`."""

from collections.abc import Iterable

from clew.core.config.capacity import placement, reading
from clew.core.scheduler.capacity import (
    activation,
    admission,
    auto_queues,
    current_limits,
    effects,  # noqa: F401
    preemption,
    refresh,
    scheduling,
    users,
)
from clew.core.scheduler.capacity.context import context_of, settings_of
from clew.core.scheduler.protocol import Emitter, Preempt, Refusal, Unreserve
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App, Container, Size
from clew.events.commands import TIMER_PREEMPTION

HAS_PARTITIONS = HAS_PRIORITIES = True
REPEATS_WARNINGS = False

check_settings = reading.read_config
refreshed_settings = refresh.refreshed_settings
load_queues = refresh.load_queues
nodes_changed = admission.rebalance
accept = auto_queues.accept
restore_queue = auto_queues.restore
add_attempt = admission.add_attempt
remove_attempt = admission.remove_attempt
review_queue = admission.activate
move = admission.move
schedule = scheduling.schedule
start_asking = users.start_asking
stop_asking = users.stop_asking
move_am = activation.move_am


def place(cluster: Cluster, user: str, queue: str, app_name: str) -> str | None:
    try:
        return placement.place(settings_of(cluster), user, queue, app_name)
    except placement.PlacementError as rejection:
        raise Refusal("YarnException", str(rejection)) from None


def queue_acls(cluster: Cluster, name: str) -> list[tuple[str, str]]:
    config, queue = auto_queues.as_if_created(cluster, name)
    lists = []
    while queue:
        lists.append((queue.submit_acl, queue.admin_acl))
        queue = config.queues.get(queue.parent or "")
    return lists


def lifetime_s(cluster: Cluster, path: str) -> int:
    return settings_of(cluster).queues[path].default_lifetime_s


def check_ask(cluster: Cluster, app: App, size: Size) -> None:
    """Such an ask is taken, and waits."""


def normalize(cluster: Cluster, size: Size, largest: Size) -> Size:
    return context_of(cluster).calculator.normalize(size, largest)


def headroom(cluster: Cluster, app_id: str) -> tuple[Size, bool]:
    """Hadoop keeps a user limit once it has worked it out."""
    state, attempt = cluster.rm.scheduler.capacity, cluster.rm.scheduler.attempts[app_id]
    leaf = state.leaves.get(state.headroom_queue.get(app_id, ""))
    is_new = leaf is not None and any(name not in leaf.counted for name in attempt.partitions or ("",))
    return current_limits.headroom(cluster, app_id), is_new


def has_work(cluster: Cluster, timer: str) -> bool:
    if timer != TIMER_PREEMPTION:
        return auto_queues.has_work(cluster, timer)
    return bool(cluster.rm.scheduler.attempts and cluster.rm.scheduler.nodes)


def on_timer(dispatcher: Emitter, timer: str) -> Iterable[Unreserve | Preempt]:
    if timer == TIMER_PREEMPTION:
        return preemption.preempt(dispatcher, timer)
    auto_queues.on_timer(dispatcher, timer)
    return ()


def note_container(cluster: Cluster, container: Container, is_recovered: bool) -> None:
    """`charge` has done all that is needed."""


def charge(cluster: Cluster, app: App, partition: str, change: Size, reorders: bool = True) -> None:
    context, path = context_of(cluster), app.queue or ROOT
    leaf = cluster.rm.scheduler.capacity.leaves[path]
    users.charge(context, leaf, app.user or "", partition, change)
    if reorders and context.config.queues[path].ordering_policy == "fair":
        leaf.unsorted[app.id] = None
