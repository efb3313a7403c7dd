"""`scheduler` under the FairScheduler: the tree of queues, with their usage."""

from clew.core.state.entities import NOTHING, Queue
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.hadoop_json import Json, known, resource


def scheduler_info(view: ClusterView) -> Json:
    return {"type": "fairScheduler", "rootQueue": _queue(view, view.root)}


def _queue(view: ClusterView, queue: Queue) -> Json:
    held = view.usage(queue.usage, queue.books_known)
    below = [_queue(view, child) for child in view.children.get(queue.id, [])]
    return known(
        type="fairSchedulerLeafQueueInfo" if queue.leaf else None,
        queueName=queue.id,
        usedResources=resource(held.allocated),
        allocatedContainers=held.containers,
        clusterResources=resource(view.cluster.totals.get("", NOTHING) if view.known.all_nodes else None),
        childQueues={"queue": below} if below else None,
    )
