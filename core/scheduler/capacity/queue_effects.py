"""What the facts of a run do to the scheduler's queues."""

from clew.core.config import Config, QueueConfig
from clew.core.config.arithmetic import Size
from clew.core.fold import apps as shared
from clew.core.scheduler.capacity import activation, limits, users
from clew.core.scheduler.capacity.container_allocator import size_of
from clew.core.scheduler.capacity.context import Frame, frame_of, settings_of, used
from clew.core.scheduler.java_maps import container_hash, hash_order, text_hash
from clew.core.scheduler.state import Leaf, SchedulerState
from clew.core.state.cluster import ROOT, Cluster, Effect
from clew.events.shapes import Data


def load(cluster: Cluster) -> None:
    scheduler, config = cluster.rm.scheduler, settings_of(cluster)
    scheduler.stopped = _stopped(scheduler, config)
    shuffle_children(scheduler, config)
    scheduler.leaves = {path: scheduler.leaves.get(path) or Leaf() for path, q in config.queues.items() if q.leaf}
    scheduler.unbalanced = True
    for path, leaf in scheduler.leaves.items():
        leaf.unsorted.clear()
        leaf.counted.clear()
        users.weigh_askers(cluster, path)


def shuffle_children(scheduler: SchedulerState, config: Config) -> None:
    """A refresh passes the children of each existing parent through a hash map."""
    before, scheduler.children = scheduler.children, {}
    for path, queue in config.queues.items():
        if not queue.leaf:
            children = dict.fromkeys([*before.get(path, ()), *queue.children])
            order = hash_order(children, text_hash) if path in before else children
            wanted = set(queue.children)
            scheduler.children[path] = [child for child in order if child in wanted]


def _stopped(scheduler: SchedulerState, config: Config) -> dict[str, None]:
    """A queue whose state is not set keeps the one that it has, unless its parent has just been stopped."""
    stopped: dict[str, None] = {}
    for path, queue in config.queues.items():
        is_new = path not in scheduler.leaves and path not in scheduler.children
        follows = queue.parent in stopped and (is_new or queue.parent not in scheduler.stopped)
        if queue.configured_state == "STOPPED" or (
            not queue.configured_state and (follows or path in scheduler.stopped)
        ):
            stopped[path] = None
    return stopped


def rebalance(cluster: Cluster, subject: None, data: Data) -> None:
    frame = frame_of(cluster)
    cluster.rm.scheduler.unbalanced = False
    _pass_down(cluster, frame, frame.config.queues[ROOT], frame.whole)


def _pass_down(cluster: Cluster, frame: Frame, queue: QueueConfig, inherited: Size) -> None:
    if queue.leaf:
        leaf = cluster.rm.scheduler.leaves[queue.path]
        leaf.reach = limits.queue_reach(frame, queue.path, inherited)
        users.recount_ratios(frame, leaf)
        return
    limit, held = limits.queue_limit(frame, queue.path, "", inherited), used(cluster.queues[queue.path].usage, "")
    for path in queue.children:
        passed_on = limits.child_limit(frame, limit, held, used(cluster.queues[path].usage, ""))
        _pass_down(cluster, frame, frame.config.queues[path], passed_on)


def reconsider(cluster: Cluster, subject: None, data: Data) -> None:
    for path, leaf in cluster.rm.scheduler.leaves.items():
        leaf.counted.clear()
        if leaf.active:
            users.note_limit(cluster, path, "")
            for app_id in leaf.active:
                _consider(cluster, app_id)


def _consider(cluster: Cluster, app_id: str) -> None:
    scheduler = cluster.rm.scheduler
    claim = scheduler.claims[app_id]
    claim.headroom_queue, claim.headroom_used = cluster.apps[app_id].queue, None
    scheduler.moved.pop(app_id, None)


def note_search(cluster: Cluster, subject: str, data: Data) -> None:
    scheduler = cluster.rm.scheduler
    if "reach" in data:
        key = users.limit_key(cluster.nodes[subject].partition, "borrowing" in data)
        for path, (memory_mb, vcores) in data["reach"].items():
            scheduler.leaves[path].reach = memory_mb, vcores
            users.note_limit(cluster, path, key)
    for path in data.get("sorted", ()):
        activation.sort(cluster, scheduler.leaves[path])
    for app_id in data.get("considered", ()):
        _consider(cluster, app_id)
    if "tallies" in data:
        for app_id, tallies in data["tallies"].items():
            for key, (missed, declined, renewed) in tallies.items():
                scheduler.claims[app_id].tallies[key] = missed, declined, renewed


def enqueue(cluster: Cluster, subject: str, data: Data) -> None:
    shared.enqueue(cluster, subject, data)
    cluster.rm.scheduler.held_back.pop(subject, None)
    activation.enqueue(cluster, cluster.apps[subject])


def activate(cluster: Cluster, subject: str, data: Data) -> None:
    shared.activate(cluster, subject, data)
    activation.activate(cluster, cluster.apps[subject])


def activate_ghost(cluster: Cluster, subject: str, data: Data) -> None:
    activation.activate_ghost(cluster.rm.scheduler.leaves[subject], data["app"])


def dequeue(cluster: Cluster, subject: str, data: Data) -> None:
    activation.dequeue(cluster, cluster.apps[subject])
    shared.dequeue(cluster, subject, data)


def hold_back(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.rm.scheduler.held_back[subject] = None


def prioritize(cluster: Cluster, subject: str, data: Data) -> None:
    """Hadoop compares the new priority with the admitted one, so it shows a change back to that, and ignores it."""
    shared.prioritize(cluster, subject, data)
    job = cluster.rm.jobs[subject]
    if data["priority"] != job.admitted_priority:
        job.stored_priority = data["priority"]
        if claim := cluster.rm.scheduler.claims.get(subject):
            claim.priority = data["priority"]
            activation.reseat(cluster, cluster.apps[subject])


def detach(cluster: Cluster, subject: str, data: Data) -> None:
    scheduler, frame, app = cluster.rm.scheduler, frame_of(cluster), cluster.apps[subject]
    claim = scheduler.claims[subject]
    scheduler.moved[subject] = None
    if frame.config.labels_enabled and "" in claim.partitions:  # Hadoop's check of access edits the list itself.
        claim.partitions.remove("")
    reservations = [container for by_node in claim.reservations.values() for container in by_node.values()]
    for container_id in hash_order(claim.containers, container_hash, claim.most_containers) + reservations:
        container = cluster.containers[container_id]
        memory_mb, vcores = size_of(container)
        for path, sign in ((app.queue or ROOT, -1), (data["queue"], 1)):
            change = sign * memory_mb, sign * vcores
            users.charge(frame, scheduler.leaves[path], app.user or "", container.partition, change)


def attach(cluster: Cluster, subject: str, data: Data) -> None:
    app = cluster.apps[subject]
    users.stop_asking(cluster, data["source"], app.user or "", subject)
    if cluster.rm.scheduler.claims[subject].keys:
        users.start_asking(cluster, app.queue or ROOT, app.user or "", subject)


def keep_row(cluster: Cluster, subject: str, data: Data) -> None:
    """Like any other thing that has ended, a removed queue stays in its table."""


EFFECTS: dict[str, Effect] = {
    "queue.removed": keep_row,
    "queues.rebalanced": rebalance,
    "queues.reconsidered": reconsider,
    "scheduler.searched": note_search,
    "app.enqueued": enqueue,
    "app.activated": activate,
    "ghost.activated": activate_ghost,
    "app.dequeued": dequeue,
    "app.deferred": hold_back,
    "app.prioritized": prioritize,
    "app.detached": detach,
    "app.attached": attach,
}
