"""What admins do to queues, partitions and single containers."""

from clew.core.rm import attempts, containers, nodes
from clew.core.rm.attributes import LABEL_NAME
from clew.core.rm.dispatcher import Dispatcher
from clew.core.rm.lookup import container_named
from clew.core.rm.settings import rm_config
from clew.core.scheduler.protocol import Refusal
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.usage import host_of
from clew.core.state.cluster import Cluster
from clew.events import commands, facts
from clew.events.errors import ClewError


def refresh_queues(dispatcher: Dispatcher, data: commands.QueuesRefresh) -> None:
    cluster, scheduler = dispatcher.cluster, scheduler_of(dispatcher.cluster)
    try:
        properties = scheduler.refreshed_settings(cluster, cluster.rm.files)
    except ClewError as fault:
        raise Refusal("YarnException", f"Failed to re-init queues : {fault}") from None
    change_settings(dispatcher, properties)
    scheduler.load_queues(dispatcher, refresh=True)


def change_settings(dispatcher: Dispatcher, properties: dict[str, str]) -> None:
    running = dispatcher.cluster.settings
    changes: dict[str, str | None] = {name: None for name in running if name not in properties}
    changes.update({name: value for name, value in properties.items() if running.get(name) != value})
    if changes:
        dispatcher.emit(facts.SETTINGS_CHANGED, None, {"changes": changes})


def _require_labels(cluster: Cluster) -> None:
    if not rm_config(cluster).labels_enabled:
        raise Refusal("YarnException", "Node-label-based scheduling is disabled. Please check yarn.node-labels.enabled")


def add_partition(dispatcher: Dispatcher, data: commands.PartitionsAdd) -> None:
    _require_labels(dispatcher.cluster)
    name, exclusive = data["partition"].strip(), data.get("exclusive", True)
    if not LABEL_NAME.fullmatch(name):
        rule = "1 to 255 letters, digits, - and _, and starts with a letter or a digit"
        raise Refusal("YarnException", f"a partition's name has {rule}; {name[:300]!r} does not")
    if name not in dispatcher.cluster.partitions:
        dispatcher.emit(facts.PARTITION_ADDED, name, {"exclusive": exclusive})
    elif dispatcher.cluster.partitions[name] != exclusive:
        raise Refusal("YarnException", f"Exclusivity cannot be modified for an existing label with : {name}")


def partition_node(dispatcher: Dispatcher, data: commands.NodePartition) -> None:
    """The node need not have registered yet."""
    cluster, node_id, name = dispatcher.cluster, data["node"], data["partition"].strip()
    _require_labels(cluster)
    if name and name not in cluster.partitions:
        raise Refusal("YarnException", f"the cluster has no partition {name}")
    if cluster.labels.get(node_id.removesuffix(":0")) != name:
        nodes.drop_reservations(dispatcher, host_of(node_id))
        dispatcher.emit(facts.NODE_PARTITIONED, node_id, {"partition": name})
        nodes.tell_scheduler(dispatcher)


def kill_container(dispatcher: Dispatcher, data: commands.ContainerKill) -> None:
    if container := containers.live(dispatcher.cluster, container_named(dispatcher.cluster, data["container"])):
        attempts.end_container(
            dispatcher,
            container,
            containers.KILL._replace(diagnostics=data.get("diagnostics", commands.DEFAULT_KILL_DIAGNOSTICS)),
        )
