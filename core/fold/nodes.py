"""Nodes, their partitions and their hosts' attributes."""

from clew.core.fold.containers import free
from clew.core.fold.effects import shared
from clew.core.fold.transitions import check_move, copy_fields, enter
from clew.core.lifecycles import NODE
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Attribute, Node
from clew.core.state.ledger import count_node
from clew.core.state.sizes import packed, size_fields, stated_size
from clew.events import facts
from clew.events.fields import NoFields
from clew.events.ids import host_and_port


@shared.on(facts.NODE_REGISTERED)
def describe(cluster: Cluster, subject: str, data: facts.NodeRegistered) -> None:
    node = cluster.node(subject)
    count_node(cluster, node, -1)
    copy_fields(node, data, ("memory_mb", "vcores", "rack", "http_port"))
    if "memory_mb" in data:
        node.custom = packed(data.get("resources"))
    count_node(cluster, node, 1)


@shared.on(facts.NODE_RESIZED)
def resize(cluster: Cluster, subject: str, data: facts.NodeResized) -> None:
    if host_and_port(subject)[1] is not None:
        describe(cluster, subject, size_fields(stated_size(data)))


@shared.on(facts.NODE_STATE)
def change_state(cluster: Cluster, subject: str, data: facts.NodeState) -> None:
    node = cluster.node(subject)
    check_move(cluster, NODE, node, data)
    enter(cluster, node, data["new"])
    node.report = data.get("report", None if data["new"] == "RUNNING" else node.report)
    if data["old"] == "NEW":
        node.books_known = True


@shared.on(facts.NODE_ADDED)
def add(cluster: Cluster, subject: str, data: NoFields) -> None:
    set_scheduled(cluster, cluster.node(subject), True)


@shared.on(facts.NODE_REMOVED)
def remove(cluster: Cluster, subject: str, data: NoFields) -> None:
    set_scheduled(cluster, cluster.node(subject), False)


def set_scheduled(cluster: Cluster, node: Node, scheduled: bool) -> None:
    count_node(cluster, node, -1)
    node.scheduled = scheduled
    node.books_known = True
    count_node(cluster, node, 1)
    if not scheduled:
        for container_id in list(node.containers):
            free(cluster, container_id, {})


@shared.on(facts.PARTITION_ADDED)
def add_partition(cluster: Cluster, subject: str, data: facts.PartitionAdded) -> None:
    cluster.partitions.setdefault(subject, data.get("exclusive", True))
    cluster.forget_shares()


@shared.on(facts.NODE_PARTITIONED)
def set_partition(cluster: Cluster, subject: str, data: facts.NodePartitioned) -> None:
    host, port = host_and_port(subject)
    if port:
        named = [subject]
    else:
        cluster.labels[host] = data["partition"]
        named = [node_id for node_id in cluster.nodes if host_and_port(node_id)[0] == host]
    for node_id in named:
        cluster.labels[node_id] = data["partition"]
        if node := cluster.nodes.get(node_id):
            count_node(cluster, node, -1)
            node.partition = data["partition"]
            count_node(cluster, node, 1)


@shared.on(facts.ATTRIBUTES_CHANGED)
def change_attributes(cluster: Cluster, subject: str, data: facts.AttributesChanged) -> None:
    held = dict(cluster.attributes.get(subject, {}))
    given = {
        f"{item['prefix']}/{item['name']}": Attribute(
            item["prefix"], item["name"], item.get("type", "STRING"), item.get("value", "")
        )
        for item in data["attributes"]
    }
    if data["action"] == "remove":
        held = {key: attribute for key, attribute in held.items() if key not in given}
    elif data["action"] == "add":
        held = given | held
    else:
        prefix = data.get("prefix")
        held = {key: attribute for key, attribute in held.items() if prefix not in (None, attribute.prefix)} | given
    cluster.attributes[subject] = dict(sorted(held.items()))
