"""The FairScheduler as `protocol.Scheduler`."""

from collections.abc import Iterator, Mapping

from clew.core.config.fair.names import ALLOCATIONS
from clew.core.config.fair.reading import read_fair_config
from clew.core.config.resource_manager import check_rm_config, read_rm_config
from clew.core.scheduler.fair import admission, effects, limits, preemption, queues, scheduling, update
from clew.core.scheduler.fair.context import allocated, free_in, queue_settings, settings_of, whole_of
from clew.core.scheduler.protocol import Emitter, Preempt
from clew.core.scheduler.resource_calculator import DominantCalculator, greatest, least, left
from clew.core.scheduler.usage import host_of, size_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Size
from clew.core.state.ledger import HOLDING
from clew.events import fair_facts, rm_facts

HAS_PARTITIONS = HAS_PRIORITIES = False
REPEATS_WARNINGS = True

_REFRESHED = ALLOCATIONS, "yarn.scheduler.maximum-allocation-"

place = admission.place
accept = admission.accept
restore_queue = queues.create
queue_acls = admission.queue_acls
add_attempt = admission.add_attempt
remove_attempt = admission.remove_attempt
move = admission.move
check_ask = admission.check_ask
note_container = effects.note_container
schedule = scheduling.schedule


def check_settings(properties: Mapping[str, str]) -> None:
    check_rm_config(read_rm_config(read_fair_config(properties).values), smallest=0)


def refreshed_settings(cluster: Cluster, files: Mapping[str, str]) -> dict[str, str]:
    """Besides the allocation file, only the maximum allocation changes without a restart."""
    kept = {name: value for name, value in cluster.settings.items() if not name.startswith(_REFRESHED)}
    properties = kept | {name: value for name, value in files.items() if name.startswith(_REFRESHED)}
    check_settings(properties)
    return properties


def load_queues(dispatcher: Emitter, refresh: bool) -> None:
    queues.follow_file(dispatcher)
    dispatcher.emit(rm_facts.QUEUES_LOADED, None, {"refresh": True} if refresh else {})
    admission.admit_held_back(dispatcher)


def lifetime_s(cluster: Cluster, path: str) -> int:
    """Its queues set none."""
    return 0


def normalize(cluster: Cluster, size: Size, largest: Size) -> Size:
    config = settings_of(cluster)
    return least(DominantCalculator(config.increment).round_up(greatest(size, config.minimum_allocation)), largest)


def headroom(cluster: Cluster, app_id: str) -> tuple[Size, bool]:
    app, state, free = cluster.apps[app_id], cluster.rm.scheduler.fair, free_in(cluster)
    for node in map(cluster.nodes.__getitem__, state.nodes if app.blacklist else ()):
        if host_of(node.id) in app.blacklist or node.rack in app.blacklist:
            free = left(free, left(size_of(node), node.usage.allocated))
    queue = queue_settings(cluster, app.queue)
    used = allocated(cluster.queues[queue.path].usage)
    return limits.headroom(queue, state.queues[queue.path].share, used, free, whole_of(cluster)), False


def has_work(cluster: Cluster, timer: str) -> bool:
    if timer == fair_facts.TIMER_UPDATE:
        return update.is_due(cluster)
    return timer == fair_facts.TIMER_KILLS or queues.needs_sweep(cluster)


def on_timer(dispatcher: Emitter, timer: str) -> Iterator[Preempt]:
    cluster = dispatcher.cluster
    if timer == fair_facts.TIMER_UPDATE:
        preemption.choose_victims(dispatcher)
    elif timer == fair_facts.TIMER_QUEUES:
        queues.sweep(dispatcher)
    else:
        for container in map(cluster.containers.get, cluster.rm.scheduler.fair.killing):
            if container and container.state in HOLDING:
                yield Preempt(container.id)


def nodes_changed(dispatcher: Emitter) -> None:
    """The next update takes note."""


def review_queue(dispatcher: Emitter, path: str) -> None:
    """Each offer of a node checks the AM limit afresh."""


def start_asking(cluster: Cluster, app: App) -> None:
    """It keeps no books of its own on users, so this and the next three have nothing to do."""


def stop_asking(cluster: Cluster, app: App) -> None: ...
def charge(cluster: Cluster, app: App, partition: str, change: Size, reorders: bool = True) -> None: ...
def move_am(cluster: Cluster, app: App, old_partition: str) -> None: ...
