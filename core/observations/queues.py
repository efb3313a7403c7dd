"""Queues as polled: their settings, the limits that the RM states, and whether their books are whole."""

from math import isclose

from clew.core.config.fair.names import ALLOCATIONS, WHOLE_FILE
from clew.core.fold.settings import change_settings
from clew.core.inference.queues import queue_dump, queue_names
from clew.core.lifecycles import APP
from clew.core.observations.checking import overrules_log
from clew.core.scheduler.capacity.current_shares import config_of
from clew.core.scheduler.resource_calculator import minus
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Queue
from clew.core.state.inference import DumpedQueue
from clew.core.state.ledger import total
from clew.core.state.sizes import listed_size
from clew.events.observations import IMPLIED, QueuePolled


def take_settings(cluster: Cluster) -> None:
    """A file or a log says more than a reply, so their settings stay for as long as the replies agree with them."""
    said = cluster.polls.queues
    if ROOT not in said or len(said) == 1:
        return
    if cluster.scheduler == "fair":
        _take_allocations(cluster)
    elif cluster.scheduler == "capacity" and not _agrees(cluster):
        dump = [DumpedQueue(path, queue["leaf"], dict(queue["settings"])) for path, queue in said.items()]
        cluster.inference.finished_dump = sorted(dump, key=lambda queue: queue.path.count("."))
        queue_dump.take_effect(cluster, None, {})
    queue_names.place_waiting(cluster)


def _agrees(cluster: Cluster) -> bool:
    config = config_of(cluster)
    if config is None:
        return False
    for path, said in cluster.polls.queues.items():
        queue = config.queues.get(path)
        if queue is None:
            if said["settings"].get("capacity") is not None and not _is_created(cluster, path):
                return False
            continue
        own = queue.capacities.get("")
        figures = {"user-limit-factor": queue.user_limit_factor, "minimum-user-limit-percent": queue.user_limit_percent}
        if own and own.weight is None and not own.absolute and own.vector is None:
            figures |= {"capacity": own.capacity * 100, "maximum-capacity": own.max_capacity * 100}
        figures["maximum-am-resource-percent"] = queue.am_percent_in("")
        for name, value in figures.items():
            text = said["settings"].get(name, "")
            if text.replace(".", "", 1).isdecimal() and not isclose(float(text), value, abs_tol=1e-3):
                return False
    return True


def _is_created(cluster: Cluster, path: str) -> bool:
    config, parent = config_of(cluster), path.rpartition(".")[0]
    above = config.queues.get(parent) if config else None
    return bool(above.creates_children) if above else bool(parent) and _is_created(cluster, parent)


def _take_allocations(cluster: Cluster) -> None:
    """A reply has a queue's bounds as they are. Its weight and its AM share are only implied, so a file's are kept."""
    has_file = WHOLE_FILE in cluster.settings and not cluster.polls.gave_allocations
    if has_file and cluster.inference.allocations_reloaded is None:
        return
    changes: dict[str, str | None] = {}
    cluster.polls.gave_allocations, cluster.inference.allocations_reloaded = not has_file, None
    for path, queue in cluster.polls.queues.items():
        changes[f"{ALLOCATIONS}{path}.type"] = "leaf" if queue["leaf"] else "parent"
        for name in ("maxResources", "minResources", "maxRunningApps", "schedulingPolicy"):
            changes[f"{ALLOCATIONS}{path}.{name}"] = queue["settings"].get(name)
        for name in IMPLIED:
            if name in queue["settings"] and not (has_file and name == "weight"):
                changes[f"{ALLOCATIONS}{path}.{name}"] = queue["settings"][name]
    change_settings(cluster, None, {"changes": changes})


def settle_all(cluster: Cluster) -> None:
    """No reply is one snapshot, so where every application's usage is known, the queues' is their sum."""
    unknown, without_asks = _incomplete(cluster)
    cluster.polls.has_limits = True
    _take_size(cluster)
    for path, said in cluster.polls.queues.items():
        queue, busy = cluster.queue(path), cluster.polls.busy
        before = _figures(queue)
        is_quiet = not (busy and path in busy.queues)
        take_limits(cluster, queue, said)
        if path not in unknown:
            _close_books(cluster, queue)
        if is_quiet:
            _take_totals(cluster, queue, said, is_whole=path not in unknown)
        if path not in without_asks:
            queue.untracked_pending_mb = 0
        elif is_quiet and "pending_mb" in said:
            queue.untracked_pending_mb = said["pending_mb"] - total(queue.usage.values()).pending_mb
        else:
            queue.untracked_pending_mb = None
        if _figures(queue) != before:
            cluster.touch_queue(path)


def _take_size(cluster: Cluster) -> None:
    said = cluster.polls.queues[ROOT].get("maximum") if ROOT in cluster.polls.queues else None
    size = listed_size(said) if said else None
    if size and size != cluster.printed_size and not (cluster.known.all_nodes or cluster.partitions):
        cluster.printed_size = size
        cluster.forget_shares()


def _figures(queue: Queue) -> tuple[object, ...]:
    return queue.books_known, queue.untracked, queue.untracked_pending_mb


def _incomplete(cluster: Cluster) -> tuple[set[str], set[str]]:
    """The queues under which some application's usage is unknown, and those under which some asks are."""
    if "apps" not in cluster.polls.lists:
        return set(cluster.queues), set(cluster.queues)
    unknown, without_asks = set[str | None](), set[str | None]()
    for app in cluster.apps.values():
        if app.state not in APP.final:
            if not app.books_known:
                unknown.add(app.queue)
            if not cluster.known.asks(app.id):
                without_asks.add(app.queue)
    return _with_ancestors(cluster, unknown), _with_ancestors(cluster, without_asks)


def _with_ancestors(cluster: Cluster, paths: set[str | None]) -> set[str]:
    if None in paths:
        return set(cluster.queues)
    return {queue.id for path in paths for queue in cluster.lineage(path)}


def _close_books(cluster: Cluster, queue: Queue) -> None:
    if not queue.books_known:
        queue.books_known, queue.untracked, queue.untracked_apps = True, None, None
        cluster.inference.untracked_queues.pop(queue.id, None)
        if not cluster.inference.untracked_queues:
            cluster.unsized_departures.clear()


def _take_totals(cluster: Cluster, queue: Queue, said: QueuePolled, is_whole: bool) -> None:
    """With whole books, only a lasting surplus counts: it is what the RM hides from this user, or has lost track of."""
    usage, polls = total(queue.usage.values()), cluster.polls
    if "used" not in said or usage.unsized_containers or usage.unsized_reservations:
        return
    used_mb, beyond = said["used"][0], minus(listed_size(said["used"]), usage.used)
    if is_whole and beyond != (queue.untracked or NOTHING) and beyond != NOTHING:
        difference = f"it uses {used_mb} MB, but its applications add up to {used_mb - beyond[0]} MB"
        if not polls.logged and polls.differences.get(queue.id) != difference:
            polls.differences[queue.id] = difference
            return
        if not overrules_log(cluster, queue.id, difference):
            return
    polls.differences.pop(queue.id, None)
    if is_whole and beyond == NOTHING:
        queue.untracked = queue.untracked_apps = None
        cluster.inference.untracked_queues.pop(queue.id, None)
        return
    queue.untracked = beyond
    cluster.inference.untracked_queues[queue.id] = None
    if "active_apps" in said and "pending_apps" in said:
        queue.untracked_apps = said["active_apps"] - queue.active_apps, said["pending_apps"] - queue.pending_apps


def take_limits(cluster: Cluster, queue: Queue, said: QueuePolled) -> None:
    """The CapacityScheduler works out a limit only when something asks, and then serves that figure for ever."""
    is_fresh = cluster.scheduler == "fair" or said.get("pending_apps")
    has_one_partition = not cluster.partitions
    queue.stated_am_limit = (
        {"": listed_size(said["am_limit"])} if "am_limit" in said and is_fresh and has_one_partition else {}
    )
    limits = {user["name"]: listed_size(user["limit"]) for user in said.get("users", ()) if "limit" in user}
    for name, user in queue.users.items():
        is_asking = name in limits and user.active_apps and total(user.usage.values()).pending_mb
        user.stated_limit = {"": limits[name]} if is_asking and has_one_partition else {}


def sum_asks(cluster: Cluster, app: App) -> None:
    """The application's asks have become known, and may have been the last unknown ones in its queue."""
    others = (other for other in cluster.apps.values() if other.queue == app.queue and other.state not in APP.final)
    queue = cluster.queues.get(app.queue or "")
    if queue and cluster.known.all_apps and all(cluster.known.asks(other.id) for other in others):
        queue.untracked_pending_mb = 0
        cluster.touch_queue(queue.id)


def forget_limits(cluster: Cluster) -> None:
    cluster.polls.has_limits = False
    for queue in cluster.queues.values():
        queue.stated_am_limit = {}
        for user in queue.users.values():
            user.stated_limit = {}
