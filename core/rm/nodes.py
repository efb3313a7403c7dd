"""Nodes that join, come back, change size and leave."""

from clew.core.config.arithmetic import Size
from clew.core.rm import admission, attempts, containers
from clew.core.rm.container_statuses import size_in
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.effects.node_effects import has_left_this_rm
from clew.core.rm.lookup import Refusal
from clew.core.scheduler.capacity.container_allocator import host_of, size_of
from clew.core.scheduler.capacity.context import settings_of
from clew.core.scheduler.java_maps import container_hash, container_order, epoch_of, hash_order, node_hash
from clew.core.scheduler.resource_calculator import within
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import Node
from clew.events.ids import owners_of_container
from clew.events.shapes import Data

ACTIVE = frozenset({"RUNNING", "UNHEALTHY", "DECOMMISSIONING"})


def _active(cluster: Cluster, node_id: str) -> Node | None:
    node = cluster.nodes.get(node_id)
    return node if node and node.state in ACTIVE else None


def is_barred(cluster: Cluster, node_id: str) -> bool:
    node = cluster.nodes.get(node_id)
    return host_of(node_id) in cluster.rm.excluded and not (node and node.state == "DECOMMISSIONING")


def turn_away(dispatcher: Dispatcher, node_id: str, action: str, reason: str) -> Reply:
    dispatcher.emit("node.instructed", node_id, {"action": action, "reason": reason})
    return {"action": action}


def register(dispatcher: Dispatcher, data: Data) -> Reply | None:
    cluster, node_id, size = dispatcher.cluster, data["node"], size_in(data)
    if is_barred(cluster, node_id):
        return turn_away(dispatcher, node_id, "SHUTDOWN", "its host is excluded")
    if not within(settings_of(cluster).minimum_allocation, size):
        return turn_away(dispatcher, node_id, "SHUTDOWN", "it is smaller than the minimum allocation")
    described: Data = {"memory_mb": size[0], "vcores": size[1]}
    if node := _active(cluster, node_id):
        _reconnect(dispatcher, node, described)
        return None
    dispatcher.emit("node.registered", node_id, described | {"rack": data.get("rack", "/default-rack")})
    node, config = cluster.nodes[node_id], settings_of(cluster)
    recovers = config.recovery and config.work_preserving and not has_left_this_rm(cluster, node)
    dispatcher.move(node, "STARTED", "RUNNING")
    add(dispatcher, node)
    for container_id in container_order(cluster.rm.links[node_id].running) if recovers else ():
        _recover(dispatcher, node, container_id)
    return None


def _reconnect(dispatcher: Dispatcher, node: Node, described: Data) -> None:
    """The node keeps its rack. If it brings no containers, the RM gives up those that it had there."""
    if dispatcher.cluster.rm.links[node.id].running:
        if node.state == "DECOMMISSIONING":
            described = {}
        changed = described and size_in(described) != size_of(node)
        dispatcher.emit("node.registered", node.id, described)
        if changed and node.scheduled:
            _after_resize(dispatcher, node)
    elif node.state == "DECOMMISSIONING":
        deactivate(dispatcher, node, "RECONNECTED", "DECOMMISSIONED")
    else:
        remove(dispatcher, node, "node-lost")
        dispatcher.emit("node.registered", node.id, described)
        if node.state == "RUNNING":
            add(dispatcher, node)


def _recover(dispatcher: Dispatcher, node: Node, container_id: str) -> None:
    cluster = dispatcher.cluster
    app_id, attempt_id = owners_of_container(container_id)
    claim, is_older = cluster.rm.scheduler.claims.get(app_id), epoch_of(container_id) < (cluster.epoch or 0)
    if claim is None or claim.attempt != attempt_id or not is_older or container_id in claim.containers:
        dispatcher.emit("container.sighted", container_id, {"node": node.id, "stop": True})
        return
    launch = cluster.rm.links[node.id].running[container_id]
    place = {"node": node.id, "partition": node.partition, "priority": launch.priority, "version": 0}
    size = {"memory_mb": launch.size[0], "vcores": launch.size[1]}
    dispatcher.emit(
        "container.state", container_id, {"old": "NEW", "new": "RUNNING", "trigger": "RECOVER"} | place | size
    )
    if container_id in claim.released_early:
        attempts.end_container(dispatcher, cluster.containers[container_id], containers.RELEASE)


def add(dispatcher: Dispatcher, node: Node) -> None:
    dispatcher.emit("node.added", node.id, {})
    admission.rebalance(dispatcher)
    dispatcher.later(review_host, node)


def remove(dispatcher: Dispatcher, node: Node, cause: str) -> None:
    cluster = dispatcher.cluster
    dispatcher.later(review_host, node)
    if not node.scheduled:
        return
    for container_id in hash_order(node.containers, container_hash):
        if container := containers.live(cluster, container_id):
            attempts.end_container(dispatcher, container, containers.NODE_LOSS._replace(cause=cause))
    if node.reservation:
        containers.unreserve(dispatcher, node.reservation)
    dispatcher.emit("node.removed", node.id, {})
    admission.rebalance(dispatcher)


def review_host(dispatcher: Dispatcher, node: Node) -> None:
    """Hadoop follows any change to a node by labelling its host afresh, which drops the reservations there."""
    drop_reservations(dispatcher, host_of(node.id))
    admission.rebalance(dispatcher)


def drop_reservations(dispatcher: Dispatcher, host: str) -> None:
    if any(page.reservations for page in dispatcher.cluster.queues[ROOT].usage.values()):
        for node in dispatcher.cluster.nodes.values():
            if node.reservation and host_of(node.id) == host:
                containers.unreserve(dispatcher, node.reservation)


def deactivate(dispatcher: Dispatcher, node: Node, trigger: str, state: str) -> None:
    dispatcher.move(node, trigger, state)
    if node.scheduled:
        dispatcher.later(remove, node, "node-decommissioned" if state == "DECOMMISSIONED" else "node-lost")


def unregister(dispatcher: Dispatcher, data: Data) -> None:
    if node := _active(dispatcher.cluster, data["node"]):
        deactivate(dispatcher, node, "SHUTDOWN", "SHUTDOWN")


def resize(dispatcher: Dispatcher, data: Data) -> None:
    node = _active(dispatcher.cluster, data["node"])
    if node is None:
        raise Refusal("YarnException", f"Resource update failed on an unrecognized node: {data['node']}")
    set_size(dispatcher, node, size_in(data))


def set_size(dispatcher: Dispatcher, node: Node, size: Size) -> None:
    if size != size_of(node):
        dispatcher.emit("node.resized", node.id, {"memory_mb": size[0], "vcores": size[1]})
        if node.scheduled:
            _after_resize(dispatcher, node)
    elif node.scheduled:
        admission.rebalance(dispatcher)


def _after_resize(dispatcher: Dispatcher, node: Node) -> None:
    """Hadoop takes the node out of its partition and puts it back."""
    admission.rebalance(dispatcher)
    dispatcher.later(admission.rebalance)
    dispatcher.later(review_host, node)


def decommission(dispatcher: Dispatcher, data: Data) -> None:
    """The admin adds a host to the list and refreshes, which treats every listed host in this command's way."""
    cluster, host = dispatcher.cluster, host_of(data["node"])
    if host not in cluster.rm.excluded:
        dispatcher.emit("host.excluded", host, {})
    listed = [
        key for key, node in cluster.nodes.items() if node.state in ACTIVE and host_of(key) in cluster.rm.excluded
    ]
    for node in map(cluster.nodes.__getitem__, hash_order(listed, node_hash)):
        if not data.get("graceful"):
            deactivate(dispatcher, node, "DECOMMISSION", "DECOMMISSIONED")
        elif node.state != "DECOMMISSIONING":
            dispatcher.move(node, "GRACEFUL_DECOMMISSION", "DECOMMISSIONING")
