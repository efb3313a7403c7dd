"""`scheduler` under the FairScheduler: the tree of queues, with their usage, shares and limits."""

from clew.core.scheduler.fair import current_limits
from clew.core.scheduler.fair.context import queue_settings, whole_of
from clew.core.state.entities import NOTHING, Queue, Size
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.hadoop_json import Json, known, resource

_POLICY_NAMES = {"fair": "fair", "fifo": "FIFO", "drf": "DRF"}


def scheduler_info(view: ClusterView) -> Json:
    return {"type": "fairScheduler", "rootQueue": _queue(view, view.root)}


def _queue(view: ClusterView, queue: Queue) -> Json:
    cluster, held = view.cluster, view.usage(queue.usage, queue.books_known)
    below = [_queue(view, child) for child in _children(view, queue)]
    is_counted = queue.leaf and queue.books_known
    reply = known(
        type="fairSchedulerLeafQueueInfo" if queue.leaf else None,
        queueName=queue.id,
        usedResources=resource(held.allocated),
        reservedResources=resource(held.reserved),
        amUsedResources=resource(held.ams if queue.leaf else NOTHING),
        clusterResources=resource(whole_of(cluster) if view.known.all_nodes else None),
        allocatedContainers=held.containers,
        reservedContainers=held.reservations,
        pendingContainers=view.pending_containers(queue.id),
        numActiveApps=queue.active_apps if is_counted else None,
        numPendingApps=queue.pending_apps if is_counted else None,
    )
    if current_limits.is_current(cluster):
        reply |= _limits(view, queue)
    return reply | known(childQueues={"queue": below} if below else None)


def _children(view: ClusterView, queue: Queue) -> list[Queue]:
    """A run knows which have been removed."""
    if view.known.scheduler:
        return [view.cluster.queues[path] for path in view.cluster.rm.scheduler.fair.queues[queue.id].children]
    return view.children.get(queue.id, [])


def _limits(view: ClusterView, queue: Queue) -> Json:
    cluster, path = view.cluster, queue.id
    settings, (_, maximum) = queue_settings(cluster, path), current_limits.share(cluster, path, "") or (None, None)
    steady = current_limits.share_among(cluster, path, current_limits.queue_paths(cluster))
    return known(
        maxApps=settings.max_running_apps,
        schedulingPolicy=_POLICY_NAMES[settings.policy],
        preemptable=settings.preemptable,
        minResources=resource(settings.minimum),
        maxResources=resource(maximum),
        fairResources=resource(current_limits.fair_share(cluster, path)),
        amMaxResources=resource(_am_limit(view, queue)),
        # Both depend on queues and asks that a log need never name.
        steadyFairResources=resource(steady if view.known.scheduler else None),
        demandResources=resource(cluster.rm.scheduler.fair.queues[path].demand if view.known.scheduler else None),
    )


def _am_limit(view: ClusterView, queue: Queue) -> Size | None:
    """Hadoop serves the one that it last worked out, which is current only while an application waits."""
    if not queue.leaf:
        return NOTHING
    is_fresh = current_limits.has_met_am_limit(view.cluster, queue)
    return current_limits.am_limit(view.cluster, queue.id) if is_fresh else None
