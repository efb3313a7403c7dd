"""Nodes and partitions, as far as their lines need context."""

from clew.core.fold import containers as plain_containers
from clew.core.fold import nodes as plain
from clew.core.state.cluster import Cluster, Effect
from clew.core.state.entities import Node
from clew.events.ids import host_and_port
from clew.events.shapes import Data

_SCHEDULED = ("RUNNING", "DECOMMISSIONING")


def change_state(cluster: Cluster, subject: str, data: Data) -> None:
    if data["old"] == "NEW":  # Early releases replace a node that reconnects, and log no end for the old one.
        cluster.node(subject).state = None
    plain.change_state(cluster, subject, data)
    if subject.endswith(":-1"):  # How a new RM lists an excluded host that it has not heard from.
        plain.describe(cluster, subject, {"memory_mb": 0, "vcores": 0})
    if data["old"] in _SCHEDULED and data["new"] not in _SCHEDULED:
        cluster.inference.leaving[subject] = cluster.ms


def add(cluster: Cluster, subject: str, data: Data) -> None:
    plain.add(cluster, subject, data)
    _empty(cluster, cluster.nodes[subject])


def remove(cluster: Cluster, subject: str, data: Data) -> None:
    plain.remove(cluster, subject, data)
    _empty(cluster, cluster.nodes[subject])


def _empty(cluster: Cluster, node: Node) -> None:
    node.untracked = None
    cluster.inference.seeded_nodes.pop(node.id, None)
    cluster.inference.leaving.pop(node.id, None)


def report(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.node(subject).report = data["report"]


def resize(cluster: Cluster, subject: str, data: Data) -> None:
    """The scheduler names only the host, so of several NodeManagers there it is the one that had the old size."""
    if host_and_port(subject)[1] is not None:
        plain.describe(cluster, subject, data)
        return
    live = [node for key, node in cluster.nodes.items() if node.scheduled and host_and_port(key)[0] == subject]
    if len(live) > 1:  # An administrator's change has a line of its own, with the port.
        live = [node for node in live if node.state == "DECOMMISSIONING" and node.memory_mb == data.get("old_mb")]
    if live:
        plain.describe(cluster, live[0].id, data)


def set_partition(cluster: Cluster, subject: str, data: Data) -> None:
    """What runs on a node moves to the new partition with it."""
    if data["partition"]:
        plain.add_partition(cluster, data["partition"], {})
    plain.set_partition(cluster, subject, data)
    is_node = subject in cluster.nodes
    for key in [subject] if is_node else [key for key in cluster.nodes if host_and_port(key)[0] == subject]:
        for container_id in list(cluster.nodes[key].containers):
            plain_containers.describe(cluster, container_id, data)


def remove_partition(cluster: Cluster, subject: str, data: Data) -> None:
    for key in [key for key, partition in cluster.labels.items() if partition == subject]:
        set_partition(cluster, key, {"partition": ""})
    cluster.partitions.pop(subject, None)
    cluster.totals.pop(subject, None)
    cluster.forget_shares()


EFFECTS: dict[str, Effect] = {
    "node.state": change_state,
    "node.added": add,
    "node.removed": remove,
    "node.reported": report,
    "node.resized": resize,
    "node.partitioned": set_partition,
    "partition.removed": remove_partition,
}
