"""What the RM's totals leave no doubt about, where no list of containers was polled."""

from clew.core.inference import earlier_containers
from clew.core.scheduler.resource_calculator import minus
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App
from clew.core.state.ledger import HOLDING, book, set_am, total, unbook
from clew.core.state.sizes import listed_size


def hand_to_nodes(cluster: Cluster) -> None:
    """A container whose node no line names makes all nodes' usage unknown, until it counts as part of their totals."""
    polls = cluster.polls
    if not cluster.containers_without_node or "nodes" not in polls.lists or (polls.busy and "" in polls.busy.nodes):
        return
    for container in cluster.containers.values():
        is_held = container.state in HOLDING or container.node_holds
        if is_held and container.node is None and not (container.unbooked or container.is_untracked):
            unbook(cluster, container)
            container.is_untracked = True
            book(cluster, container)
    earlier_containers.invalidate_nodes(cluster)
    for key in polls.nodes:
        if (node := cluster.nodes.get(key)) and node.scheduled:
            node.books_known, node.untracked, polls.unsettled[key] = False, None, None


def size_ams(cluster: Cluster) -> None:
    """If just one AM in a queue has no known size, it has what the others leave of the queue's figure."""
    unsized: dict[str, App] = {}
    for path, said in cluster.polls.queues.items():
        queue, busy = cluster.queues.get(path), cluster.polls.busy
        is_same = queue and queue.active_apps == said.get("active_apps") and not (busy and path in busy.queues)
        if queue and is_same and "am_used" in said and (usage := total(queue.usage.values())).unsized_ams == 1:
            unsized = unsized or _unsized(cluster)
            size = minus(listed_size(said["am_used"]), usage.am)
            if size[0] > 0 and (app := unsized.get(path)) and not cluster.partitions:
                set_am(cluster, app, size, app.partition)


def _unsized(cluster: Cluster) -> dict[str, App]:
    return {app.queue or "": app for app in cluster.apps.values() if app.activation == "active" and app.am_mb is None}
