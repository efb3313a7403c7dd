"""Nodes that join, come back, change size and leave."""

from typing import Literal

from clew.core.lifecycles import Condition
from clew.core.rm import attempts, containers
from clew.core.rm.container_statuses import size_in
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.effects.node_effects import has_left_this_rm
from clew.core.rm.requests import known_size
from clew.core.rm.settings import rm_config
from clew.core.scheduler.java_maps import container_hash, container_order, epoch_of, hash_order, node_hash
from clew.core.scheduler.protocol import Refusal
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.resource_calculator import within
from clew.core.scheduler.usage import host_of, size_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import Node, Size
from clew.core.state.sizes import size_fields
from clew.events import commands, facts, rm_facts
from clew.events.ids import owners_of_container
from clew.events.states import Cause, NodeTrigger

ACTIVE = frozenset({"RUNNING", "UNHEALTHY", "DECOMMISSIONING"})


def _active(cluster: Cluster, node_id: str) -> Node | None:
    node = cluster.nodes.get(node_id)
    return node if node and node.state in ACTIVE else None


def is_barred(cluster: Cluster, node_id: str) -> bool:
    node = cluster.nodes.get(node_id)
    return host_of(node_id) in cluster.rm.excluded and not (node and node.state == "DECOMMISSIONING")


def turn_away(dispatcher: Dispatcher, node_id: str, action: Literal["SHUTDOWN", "RESYNC"], reason: str) -> Reply:
    dispatcher.emit(rm_facts.NODE_INSTRUCTED, node_id, {"action": action, "reason": reason})
    return {"action": action}


def register(dispatcher: Dispatcher, data: commands.NodeRegister) -> Reply | None:
    cluster, node_id, size = dispatcher.cluster, data["node"], known_size(dispatcher.cluster, data)
    if is_barred(cluster, node_id):
        return turn_away(dispatcher, node_id, "SHUTDOWN", "its host is excluded")
    if not within(rm_config(cluster).minimum_allocation, size):
        return turn_away(dispatcher, node_id, "SHUTDOWN", "it is smaller than the minimum allocation")
    described: facts.NodeRegistered = size_fields(size)
    if node := _active(cluster, node_id):
        _reconnect(dispatcher, node, described)
        return None
    dispatcher.emit(facts.NODE_REGISTERED, node_id, described | {"rack": data.get("rack", commands.DEFAULT_RACK)})
    node, config = cluster.nodes[node_id], rm_config(cluster)
    recovers = config.recovery and config.work_preserving and not has_left_this_rm(cluster, node)
    dispatcher.fire(node, "STARTED")
    add(dispatcher, node)
    for container_id in container_order(cluster.rm.node_managers[node_id].running) if recovers else ():
        _recover(dispatcher, node, container_id)
    return None


def _reconnect(dispatcher: Dispatcher, node: Node, described: facts.NodeRegistered) -> None:
    """The node keeps its rack. If it brings no containers, the RM gives up those that it had there."""
    if dispatcher.cluster.rm.node_managers[node.id].running:
        if node.state == "DECOMMISSIONING":
            described = {}
        changed = described and size_in(described) != size_of(node)
        dispatcher.emit(facts.NODE_REGISTERED, node.id, described)
        if changed and node.scheduled:
            _after_resize(dispatcher, node)
    elif node.state == "DECOMMISSIONING":
        deactivate(dispatcher, node, "RECONNECTED", "drained")
    else:
        remove(dispatcher, node, "node-lost")
        dispatcher.emit(facts.NODE_REGISTERED, node.id, described)
        if node.state == "RUNNING":
            add(dispatcher, node)


def _recover(dispatcher: Dispatcher, node: Node, container_id: str) -> None:
    cluster = dispatcher.cluster
    app_id, attempt_id = owners_of_container(container_id)
    attempt, is_older = cluster.rm.scheduler.attempts.get(app_id), epoch_of(container_id) < (cluster.epoch or 0)
    if attempt is None or attempt.id != attempt_id or not is_older or container_id in attempt.containers:
        dispatcher.emit(rm_facts.UNEXPECTED_CONTAINER_REPORTED, container_id, {"node": node.id, "stop": True})
        return
    launch = cluster.rm.node_managers[node.id].running[container_id]
    data = containers.transition("NEW", "RECOVER")
    data.update({"node": node.id, "partition": node.partition, "priority": launch.priority, "version": 0})
    data.update(size_fields(launch.size))
    dispatcher.emit(facts.CONTAINER_STATE, container_id, data)
    if container_id in attempt.released_early:
        attempts.end_container(dispatcher, cluster.containers[container_id], containers.RELEASE)


def add(dispatcher: Dispatcher, node: Node) -> None:
    dispatcher.emit(facts.NODE_ADDED, node.id, {})
    tell_scheduler(dispatcher)
    dispatcher.later(review_host, node)


def remove(dispatcher: Dispatcher, node: Node, cause: Cause) -> None:
    cluster = dispatcher.cluster
    dispatcher.later(review_host, node)
    if not node.scheduled:
        return
    for container_id in hash_order(node.containers, container_hash):
        if container := containers.live(cluster, container_id):
            attempts.end_container(dispatcher, container, containers.NODE_LOSS._replace(cause=cause))
    if node.reservation:
        containers.unreserve(dispatcher, node.reservation)
    dispatcher.emit(facts.NODE_REMOVED, node.id, {})
    tell_scheduler(dispatcher)


def tell_scheduler(dispatcher: Dispatcher) -> None:
    scheduler_of(dispatcher.cluster).nodes_changed(dispatcher)


def review_host(dispatcher: Dispatcher, node: Node) -> None:
    """Hadoop follows any change to a node by labelling its host afresh, which drops the reservations there."""
    drop_reservations(dispatcher, host_of(node.id))
    tell_scheduler(dispatcher)


def drop_reservations(dispatcher: Dispatcher, host: str) -> None:
    reserved = any(usage.reservations for usage in dispatcher.cluster.queues[ROOT].usage.values())
    if reserved and scheduler_of(dispatcher.cluster).HAS_PARTITIONS:
        for node in dispatcher.cluster.nodes.values():
            if node.reservation and host_of(node.id) == host:
                containers.unreserve(dispatcher, node.reservation)


def deactivate(dispatcher: Dispatcher, node: Node, trigger: NodeTrigger, *conditions: Condition) -> None:
    dispatcher.fire(node, trigger, *conditions)
    if node.scheduled:
        dispatcher.later(remove, node, "node-decommissioned" if node.state == "DECOMMISSIONED" else "node-lost")


def unregister(dispatcher: Dispatcher, data: commands.NodeCommand) -> None:
    if node := _active(dispatcher.cluster, data["node"]):
        deactivate(dispatcher, node, "SHUTDOWN")


def resize(dispatcher: Dispatcher, data: commands.NodeResize) -> None:
    node = _active(dispatcher.cluster, data["node"])
    if node is None:
        raise Refusal("YarnException", f"Resource update failed on an unrecognized node: {data['node']}")
    set_size(dispatcher, node, known_size(dispatcher.cluster, data))


def set_size(dispatcher: Dispatcher, node: Node, size: Size) -> None:
    if size != size_of(node):
        dispatcher.emit(facts.NODE_RESIZED, node.id, size_fields(size))
        if node.scheduled:
            _after_resize(dispatcher, node)
    elif node.scheduled:
        tell_scheduler(dispatcher)


def _after_resize(dispatcher: Dispatcher, node: Node) -> None:
    """Hadoop takes the node out of its partition and puts it back."""
    tell_scheduler(dispatcher)
    dispatcher.later(tell_scheduler)
    dispatcher.later(review_host, node)


def decommission(dispatcher: Dispatcher, data: commands.NodeDecommission) -> None:
    """The admin adds a host to the list and refreshes, which treats every listed host in this command's way."""
    cluster, host = dispatcher.cluster, host_of(data["node"])
    if host not in cluster.rm.excluded:
        dispatcher.emit(rm_facts.HOST_EXCLUDED, host, {})
    listed = [
        key for key, node in cluster.nodes.items() if node.state in ACTIVE and host_of(key) in cluster.rm.excluded
    ]
    for node in map(cluster.nodes.__getitem__, hash_order(listed, node_hash)):
        if not data.get("graceful"):
            deactivate(dispatcher, node, "DECOMMISSION")
        elif node.state != "DECOMMISSIONING":
            dispatcher.fire(node, "GRACEFUL_DECOMMISSION")
