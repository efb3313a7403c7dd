"""Nodes and partitions, as far as their lines need context."""

from clew.core.fold import containers
from clew.core.fold import nodes as shared
from clew.core.fold.effects import inferred
from clew.core.state.cluster import Cluster
from clew.events import facts, log_facts
from clew.events.fields import NoFields
from clew.events.ids import host_and_port

_SCHEDULED = ("RUNNING", "DECOMMISSIONING")


@inferred.before(facts.NODE_STATE)
def replace(cluster: Cluster, subject: str, data: facts.NodeState) -> None:
    if data["old"] == "NEW":  # Early releases replace a node that reconnects, and log no end for the old one.
        cluster.node(subject).state = None


@inferred.on(facts.NODE_STATE)
def change_state(cluster: Cluster, subject: str, data: facts.NodeState) -> None:
    if subject.endswith(":-1"):  # How a new RM lists an excluded host that it has not heard from.
        shared.describe(cluster, subject, {"memory_mb": 0, "vcores": 0})
    if data["old"] in _SCHEDULED and data["new"] not in _SCHEDULED:
        cluster.inference.leaving[subject] = cluster.ms


@inferred.on(facts.NODE_ADDED)
@inferred.on(facts.NODE_REMOVED)
def empty(cluster: Cluster, subject: str, data: NoFields) -> None:
    cluster.nodes[subject].untracked = None
    cluster.inference.untracked_nodes.pop(subject, None)
    cluster.inference.leaving.pop(subject, None)


@inferred.on(log_facts.NODE_REPORTED)
def report(cluster: Cluster, subject: str, data: log_facts.NodeReported) -> None:
    cluster.node(subject).report = data["report"]


@inferred.on(facts.NODE_RESIZED)
def resize(cluster: Cluster, subject: str, data: facts.NodeResized) -> None:
    """The scheduler names only the host, so of several NodeManagers there it is the one that had the old size."""
    live = [node for key, node in cluster.nodes.items() if node.scheduled and host_and_port(key)[0] == subject]
    if len(live) > 1:  # An administrator's change has a line of its own, with the port.
        live = [node for node in live if node.state == "DECOMMISSIONING" and node.memory_mb == data.get("old_mb")]
    if live:
        shared.resize(cluster, live[0].id, data)


@inferred.on(facts.NODE_PARTITIONED)
def move_containers(cluster: Cluster, subject: str, data: facts.NodePartitioned) -> None:
    """What runs on a node moves to the new partition with it."""
    if data["partition"]:
        shared.add_partition(cluster, data["partition"], {})
    is_node = subject in cluster.nodes
    for key in [subject] if is_node else [key for key in cluster.nodes if host_and_port(key)[0] == subject]:
        for container_id in list(cluster.nodes[key].containers):
            containers.describe(cluster, container_id, {"partition": data["partition"]})


@inferred.on(log_facts.PARTITION_REMOVED)
def remove_partition(cluster: Cluster, subject: str, data: NoFields) -> None:
    for key in [key for key, partition in cluster.labels.items() if partition == subject]:
        shared.set_partition(cluster, key, {"partition": ""})
        move_containers(cluster, key, {"partition": ""})
    cluster.partitions.pop(subject, None)
    cluster.totals.pop(subject, None)
    cluster.forget_shares()
