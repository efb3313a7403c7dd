"""A node as polled."""

from clew.core.fold import nodes as shared
from clew.core.fold.transitions import enter
from clew.core.observations import containers
from clew.core.observations.checking import has_just_moved, overrules_log, record_change
from clew.core.scheduler.resource_calculator import minus
from clew.core.state.cluster import Cluster
from clew.core.state.entities import NOTHING, Node
from clew.core.state.sizes import listed_size, size_fields, size_with
from clew.events.ids import host_and_port
from clew.events.observations import NodePolled

SCHEDULED = ("RUNNING", "DECOMMISSIONING")


def settle(cluster: Cluster, node_id: str, said: NodePolled) -> bool:
    """Whether nothing is left to do at the next poll."""
    node = cluster.node(node_id)
    if has_just_moved(cluster, node) or not _take_state(cluster, node, said["state"]):
        return False
    _describe(cluster, node, said)
    if node.scheduled != (node.state in SCHEDULED):
        schedule(cluster, node, node.state in SCHEDULED)
    if not node.scheduled:
        node.books_known = True
        return True
    busy = cluster.polls.busy
    if "used" not in said:
        return True
    if busy and (node_id in busy.nodes or "" in busy.nodes):
        return False
    return _take_totals(cluster, node, said)


def _take_state(cluster: Cluster, node: Node, new: str) -> bool:
    if node.state == new:
        return True
    is_logged = node.state not in (None, "FORGOTTEN") and node.id not in cluster.polls.adopted
    if is_logged and not overrules_log(cluster, node.id, f"it is {new}, but the log last showed it {node.state}"):
        return False
    if node.state is not None:
        record_change(cluster, node, new)
    enter(cluster, node, new)
    cluster.polls.adopted[node.id] = None
    return True


def _describe(cluster: Cluster, node: Node, said: NodePolled) -> None:
    if "memory_mb" in said:
        size = size_with(said["memory_mb"], said.get("vcores", node.vcores or 0), said.get("resources"))
        if size != node.size:
            shared.describe(cluster, node.id, size_fields(size))
    node.rack, node.http_port = said.get("rack", node.rack), said.get("http_port", node.http_port)
    node.report = said.get("report", None if node.state == "RUNNING" else node.report)
    if "partition" in said and cluster.labels.get(node.id) != said["partition"]:
        if said["partition"]:
            shared.add_partition(cluster, said["partition"], {})
        shared.set_partition(cluster, node.id, {"partition": said["partition"]})
    if "attributes" in said:
        host = host_and_port(node.id)[0]
        shared.change_attributes(cluster, host, {"action": "replace", "attributes": said["attributes"]})


def schedule(cluster: Cluster, node: Node, scheduled: bool) -> None:
    """A node that is dropped takes its containers with it. One that is first met may have held some for long."""
    shared.set_scheduled(cluster, node, scheduled)
    node.books_known, node.untracked = not scheduled, None
    cluster.inference.untracked_nodes.pop(node.id, None)
    if not scheduled:
        for key in list(node.containers):
            containers.end(cluster, cluster.containers[key])
            cluster.polls.unsettled[cluster.containers[key].app] = None


def _take_totals(cluster: Cluster, node: Node, said: NodePolled) -> bool:
    usage, polls = node.usage, cluster.polls
    if cluster.containers_without_node or usage.unsized_containers:
        return False
    beyond = minus(listed_size(said["used"]), usage.allocated)
    if node.books_known and beyond != (node.untracked or NOTHING) and node.id not in polls.adopted:
        difference = f"it uses {said['used'][0]} MB, but its containers in the log add up to {usage.allocated_mb} MB"
        if not overrules_log(cluster, node.id, difference):
            return False
    polls.differences.pop(node.id, None)
    cluster.changed_nodes[node.id] = None
    node.books_known, node.untracked = beyond == NOTHING, None if beyond == NOTHING else beyond
    if node.books_known:
        cluster.inference.untracked_nodes.pop(node.id, None)
        polls.unlisted.pop(node.id, None)
    else:
        cluster.inference.untracked_nodes[node.id] = None
        if "containers" in said:
            polls.unlisted[node.id] = beyond, said["containers"] - usage.containers
    return True
