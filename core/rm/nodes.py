"""Nodes that join, come back, change size and leave."""

from clew.core.config.arithmetic import Size
from clew.core.entities import Node
from clew.core.rm import admission, attempts, containers
from clew.core.rm.effects_on_nodes import has_left_this_rm
from clew.core.rm.names import Refusal
from clew.core.rm.report import size_in
from clew.core.rm.turn import Reply, Turn
from clew.core.scheduler.calculator import within
from clew.core.scheduler.frame import settings_of
from clew.core.scheduler.java import container_hash, container_order, epoch_of, hash_order, node_hash
from clew.core.scheduler.offer import host_of, size_of
from clew.core.state import ROOT, Cluster
from clew.events.ids import owners_of_container
from clew.events.shapes import Data

ACTIVE = frozenset({"RUNNING", "UNHEALTHY", "DECOMMISSIONING"})


def _active(cluster: Cluster, node_id: str) -> Node | None:
    node = cluster.nodes.get(node_id)
    return node if node and node.state in ACTIVE else None


def is_barred(cluster: Cluster, node_id: str) -> bool:
    node = cluster.nodes.get(node_id)
    return host_of(node_id) in cluster.rm.excluded and not (node and node.state == "DECOMMISSIONING")


def turn_away(turn: Turn, node_id: str, action: str, reason: str) -> Reply:
    turn.emit("node.instructed", node_id, {"action": action, "reason": reason})
    return {"action": action}


def register(turn: Turn, data: Data) -> Reply | None:
    cluster, node_id, size = turn.cluster, data["node"], size_in(data)
    if is_barred(cluster, node_id):
        return turn_away(turn, node_id, "SHUTDOWN", "its host is excluded")
    if not within(settings_of(cluster).minimum_allocation, size):
        return turn_away(turn, node_id, "SHUTDOWN", "it is smaller than the minimum allocation")
    described: Data = {"memory_mb": size[0], "vcores": size[1]}
    if node := _active(cluster, node_id):
        _reconnect(turn, node, described)
        return None
    turn.emit("node.registered", node_id, described | {"rack": data.get("rack", "/default-rack")})
    node, config = cluster.nodes[node_id], settings_of(cluster)
    recovers = config.recovery and config.work_preserving and not has_left_this_rm(cluster, node)
    turn.move(node, "STARTED", "RUNNING")
    add(turn, node)
    for container_id in container_order(cluster.rm.links[node_id].running) if recovers else ():
        _recover(turn, node, container_id)
    return None


def _reconnect(turn: Turn, node: Node, described: Data) -> None:
    """The node keeps its rack. If it brings no containers, the RM gives up those that it had there."""
    if turn.cluster.rm.links[node.id].running:
        if node.state == "DECOMMISSIONING":
            described = {}
        changed = described and size_in(described) != size_of(node)
        turn.emit("node.registered", node.id, described)
        if changed and node.scheduled:
            _after_resize(turn, node)
    elif node.state == "DECOMMISSIONING":
        deactivate(turn, node, "RECONNECTED", "DECOMMISSIONED")
    else:
        remove(turn, node, "node-lost")
        turn.emit("node.registered", node.id, described)
        if node.state == "RUNNING":
            add(turn, node)


def _recover(turn: Turn, node: Node, container_id: str) -> None:
    cluster = turn.cluster
    app_id, attempt_id = owners_of_container(container_id)
    claim, is_older = cluster.rm.scheduler.claims.get(app_id), epoch_of(container_id) < (cluster.epoch or 0)
    if claim is None or claim.attempt != attempt_id or not is_older or container_id in claim.containers:
        turn.emit("container.sighted", container_id, {"node": node.id, "stop": True})
        return
    launch = cluster.rm.links[node.id].running[container_id]
    place = {"node": node.id, "partition": node.partition, "priority": launch.priority, "version": 0}
    size = {"memory_mb": launch.size[0], "vcores": launch.size[1]}
    turn.emit("container.state", container_id, {"old": "NEW", "new": "RUNNING", "trigger": "RECOVER"} | place | size)
    if container_id in claim.released_early:
        attempts.end_container(turn, cluster.containers[container_id], containers.RELEASE)


def add(turn: Turn, node: Node) -> None:
    turn.emit("node.added", node.id, {})
    admission.rebalance(turn)
    turn.later(review_host, node)


def remove(turn: Turn, node: Node, cause: str) -> None:
    cluster = turn.cluster
    turn.later(review_host, node)
    if not node.scheduled:
        return
    for container_id in hash_order(node.containers, container_hash):
        if container := containers.live(cluster, container_id):
            attempts.end_container(turn, container, containers.NODE_LOSS._replace(cause=cause))
    if node.reservation:
        containers.unreserve(turn, node.reservation)
    turn.emit("node.removed", node.id, {})
    admission.rebalance(turn)


def review_host(turn: Turn, node: Node) -> None:
    """Hadoop follows any change to a node by labelling its host afresh, which drops the reservations there."""
    drop_reservations(turn, host_of(node.id))
    admission.rebalance(turn)


def drop_reservations(turn: Turn, host: str) -> None:
    if any(page.reservations for page in turn.cluster.queues[ROOT].usage.values()):
        for node in turn.cluster.nodes.values():
            if node.reservation and host_of(node.id) == host:
                containers.unreserve(turn, node.reservation)


def deactivate(turn: Turn, node: Node, trigger: str, state: str) -> None:
    turn.move(node, trigger, state)
    if node.scheduled:
        turn.later(remove, node, "node-decommissioned" if state == "DECOMMISSIONED" else "node-lost")


def unregister(turn: Turn, data: Data) -> None:
    if node := _active(turn.cluster, data["node"]):
        deactivate(turn, node, "SHUTDOWN", "SHUTDOWN")


def resize(turn: Turn, data: Data) -> None:
    node = _active(turn.cluster, data["node"])
    if node is None:
        raise Refusal("YarnException", f"Resource update failed on an unrecognized node: {data['node']}")
    set_size(turn, node, size_in(data))


def set_size(turn: Turn, node: Node, size: Size) -> None:
    if size != size_of(node):
        turn.emit("node.resized", node.id, {"memory_mb": size[0], "vcores": size[1]})
        if node.scheduled:
            _after_resize(turn, node)
    elif node.scheduled:
        admission.rebalance(turn)


def _after_resize(turn: Turn, node: Node) -> None:
    """Hadoop takes the node out of its partition and puts it back."""
    admission.rebalance(turn)
    turn.later(admission.rebalance)
    turn.later(review_host, node)


def decommission(turn: Turn, data: Data) -> None:
    """The admin adds a host to the list and refreshes, which treats every listed host in this command's way."""
    cluster, host = turn.cluster, host_of(data["node"])
    if host not in cluster.rm.excluded:
        turn.emit("host.excluded", host, {})
    listed = [
        key for key, node in cluster.nodes.items() if node.state in ACTIVE and host_of(key) in cluster.rm.excluded
    ]
    for node in map(cluster.nodes.__getitem__, hash_order(listed, node_hash)):
        if not data.get("graceful"):
            deactivate(turn, node, "DECOMMISSION", "DECOMMISSIONED")
        elif node.state != "DECOMMISSIONING":
            turn.move(node, "GRACEFUL_DECOMMISSION", "DECOMMISSIONING")
