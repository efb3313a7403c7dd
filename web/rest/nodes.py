"""`nodes`, and one node."""

import re

from clew.core.scheduler.java_maps import node_hash, text_hash
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.usage import size_of
from clew.core.state.entities import NOTHING, Node, Size
from clew.events import commands, facts
from clew.events.ids import host_and_port
from clew.store.search import END, Having
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.hadoop_json import IllegalArgumentError, Json, NotFoundError, known, listed, resource, sized
from clew.web.rest.hash_order import JavaMap, map_order

_ACTIVE = ("NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONING")
_INACTIVE = ("DECOMMISSIONED", "LOST", "REBOOTED", "SHUTDOWN")


def present_nodes(view: ClusterView) -> list[Node]:
    """A restarted RM has not heard of the nodes that had left the one before it."""
    started = view.cluster.started or 0
    return [
        node
        for node in view.cluster.nodes.values()
        if node.state != "FORGOTTEN" and (node.since is None or node.since >= started)
    ]


def nodes_reply(view: ClusterView, states: str | None) -> Json:
    wanted = None if states is None else states.upper().rstrip(",").split(",")
    for state in wanted or ():
        if state not in (*_ACTIVE, *_INACTIVE):
            raise IllegalArgumentError(f"No enum constant org.apache.hadoop.yarn.api.records.NodeState.{state}")
    nodes = [node for node in _in_hadoops_order(view) if not wanted or node.state in wanted]
    return {"nodes": listed("node", [_node(view, node) for node in nodes])}


def _in_hadoops_order(view: ClusterView) -> list[Node]:
    """The active and the inactive have a hash map each. Those that left the first still count for its size."""
    nodes = {node.id: node for node in present_nodes(view)}
    joins = {one.subject: one.seq for one in view.moment.find(Having(facts.NODE_STATE, "old", ["NEW"]), about=nodes)}
    joined = sorted(nodes, key=lambda key: joins.get(key, 0))
    left = sorted((key for key in nodes if nodes[key].state in _INACTIVE), key=lambda key: nodes[key].state_seq or 0)
    active = [key for key in map_order(joined, _hash_code) if nodes[key].state not in _INACTIVE]
    return [nodes[key] for key in active + map_order(left, _hash_code)]


def node_reply(view: ClusterView, node_id: str) -> Json:
    host, colon, port = node_id.rpartition(":")
    if not colon or ":" in host:
        raise IllegalArgumentError(f"Invalid NodeId [{node_id}]. Expected host:port")
    if not re.fullmatch(r"[+-]?[0-9]{1,10}", port):
        raise IllegalArgumentError(f'For input string: "{port}"')
    for node in present_nodes(view):
        if node.id == f"{host.strip()}:{int(port)}":
            return {"node": _node(view, node)}
    raise NotFoundError(f"nodeId, {node_id}, is not found")


def _node(view: ClusterView, node: Node) -> Json:
    host = host_and_port(node.id)[0]
    size = None if None in (node.memory_mb, node.vcores) else size_of(node)
    held = view.cluster.attributes.get(host, {})
    attributes: list[Json] = [
        {"prefix": one.prefix, "name": one.name, "type": one.type, "value": one.value}
        for one in map(held.__getitem__, _attribute_order(view, host))
    ]
    return known(
        id=node.id,
        nodeHostName=host,
        nodeHTTPAddress="" if node.state in _INACTIVE else view.http_address(node.id),
        rack=node.rack,
        state=node.state,
        healthReport=_health_report(view, node),
        nodeLabels=[node.partition] if node.partition else None,
        nodeAttributesInfo=listed("nodeAttributeInfo", attributes) if attributes or view.known.all_nodes else None,
        totalResource=resource(size),
        **_usage(view, node, size),
    )


def _health_report(view: ClusterView, node: Node) -> str | None:
    """A node is "Healthy" from its registration to its first heartbeat, which a log does not show."""
    if node.state != "RUNNING" or not view.known.heartbeats:
        return node.report if node.state == "UNHEALTHY" else None
    change = view.moment.last_change(node)
    after_seq = change.cause - 1 if change and change.cause else END
    return "" if view.moment.find(commands.NODE_HEARTBEAT, about=node.id, after_seq=after_seq, limit=1) else "Healthy"


def _usage(view: ClusterView, node: Node, size: Size | None) -> Json:
    """Hadoop gives zeros for a node that the scheduler has dropped."""
    if node.state in (*_INACTIVE, "UNHEALTHY") and not node.scheduled:
        return {"numContainers": 0} | _figures(NOTHING, NOTHING)
    held = view.usage({"": node.usage}, node.books_known and not view.cluster.containers_without_node)
    beyond, count = view.cluster.polls.unlisted.get(node.id, (None, 0))
    booked = view.usage({"": node.usage}, not view.cluster.containers_without_node)
    if beyond and beyond == node.untracked and booked.allocated:
        held = held._replace(allocated=plus(booked.allocated, beyond), containers=node.usage.containers + count)
    free = minus(size, held.allocated) if size and held.allocated else None
    return known(
        numContainers=held.containers,
        usedResource=resource(held.allocated),
        availableResource=resource(free),
        **_figures(held.allocated, free),
    )


def _figures(used: Size | None, free: Size | None) -> Json:
    return sized("usedMemoryMB", "usedVirtualCores", used) | sized("availMemoryMB", "availableVirtualCores", free)


def _attribute_order(view: ClusterView, host: str) -> list[str]:
    """A log prints a host's attributes in Hadoop's order. For a run, we repeat what was done to the host's map."""
    held = view.cluster.attributes.get(host, {})
    if len(held) < 2:
        return list(held)
    table, given = JavaMap(_attribute_hash_code, buckets=2), []
    for event in view.moment.events(host, facts.ATTRIBUTES_CHANGED):
        action, given = event.data["action"], [f"{one['prefix']}/{one['name']}" for one in event.data["attributes"]]
        replaced = [key for key in table if event.data.get("prefix") in (None, key.partition("/")[0])]
        for key in {"remove": given, "replace": replaced}.get(action, []):
            table.remove(key)
        if action != "remove":
            table.put_all(map_order(given, _attribute_hash_code))
    return [key for key in dict.fromkeys([*(table if view.known.scheduler else given), *held]) if key in held]


def _attribute_hash_code(key: str) -> int:
    prefix, _, name = key.partition("/")
    return 31 * (31 + text_hash(prefix)) + text_hash(name)


def _hash_code(node_id: str) -> int:
    return text_hash(node_id) if host_and_port(node_id)[1] is None else node_hash(node_id)
