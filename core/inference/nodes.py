"""Nodes and partitions, as far as their lines need context."""

from clew.core.fold import containers
from clew.core.fold import nodes as shared
from clew.core.fold.effects import inferred
from clew.core.inference import endings
from clew.core.inference.hindsight import sightings
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Node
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
        endings.blame_node(cluster, subject)
        if cluster.inference.removed.get(subject, 0) < cluster.ms - endings.RACE_MS:
            cluster.inference.leaving[subject] = cluster.ms


@inferred.before(facts.NODE_REGISTERED)
def register(cluster: Cluster, subject: str, data: facts.NodeRegistered) -> None:
    _renew(cluster, subject)


@inferred.before(facts.NODE_RESIZED)
def change_size(cluster: Cluster, subject: str, data: facts.NodeResized) -> None:
    _renew(cluster, subject)


def _renew(cluster: Cluster, subject: str) -> None:
    sightings.node_changed(cluster, subject, is_renewed=True)
    node = cluster.nodes.get(subject)
    if node.scheduled if node else host_and_port(subject)[1] is None:
        _resize_cluster(cluster, None, 0)


@inferred.before(facts.NODE_ADDED)
def join(cluster: Cluster, subject: str, data: NoFields) -> None:
    sightings.node_changed(cluster, subject, is_renewed=False)
    node = cluster.node(subject)
    cluster.known.all_scheduled_nodes &= node.memory_mb is not None
    _resize_cluster(cluster, node, 1)


@inferred.before(facts.NODE_REMOVED)
def leave(cluster: Cluster, subject: str, data: NoFields) -> None:
    sightings.node_changed(cluster, subject, is_renewed=False)
    _resize_cluster(cluster, cluster.node(subject), -1)
    if subject not in cluster.inference.leaving:
        recent = {key: ms for key, ms in cluster.inference.removed.items() if ms >= cluster.ms - endings.RACE_MS}
        cluster.inference.removed = recent | {subject: cluster.ms}


def _resize_cluster(cluster: Cluster, node: Node | None, sign: int) -> None:
    """Keeps the printed size true until the next total. It is unknown if the change is."""
    if (size := cluster.printed_size) is None:
        return
    if node is None or node.size is None:
        cluster.printed_size = None
    else:
        cluster.printed_size = (plus if sign > 0 else minus)(size, node.size)
    cluster.forget_shares()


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
    sightings.partitions_changed(cluster)
    if data["partition"]:
        shared.add_partition(cluster, data["partition"], {})
    is_node = subject in cluster.nodes
    for key in [subject] if is_node else [key for key in cluster.nodes if host_and_port(key)[0] == subject]:
        for container_id in list(cluster.nodes[key].containers):
            containers.describe(cluster, container_id, {"partition": data["partition"]})


@inferred.on(log_facts.PARTITION_REMOVED)
def remove_partition(cluster: Cluster, subject: str, data: NoFields) -> None:
    sightings.partitions_changed(cluster)
    for key in [key for key, partition in cluster.labels.items() if partition == subject]:
        shared.set_partition(cluster, key, {"partition": ""})
        move_containers(cluster, key, {"partition": ""})
    cluster.partitions.pop(subject, None)
    cluster.totals.pop(subject, None)
    cluster.forget_shares()
