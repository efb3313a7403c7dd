"""What admins do to queues, partitions and single containers."""

from clew.core.config import Config, check_refresh, in_force, read_config
from clew.core.rm import admission, attempts, containers
from clew.core.rm.attributes import LABEL_NAME
from clew.core.rm.dispatcher import Dispatcher
from clew.core.rm.lookup import Refusal, container_named
from clew.core.rm.nodes import drop_reservations
from clew.core.scheduler.capacity.container_allocator import host_of
from clew.core.scheduler.capacity.context import settings_of
from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.events.shapes import Data


def refresh_queues(dispatcher: Dispatcher, data: Data) -> None:
    cluster = dispatcher.cluster
    properties = in_force(cluster.settings, cluster.rm.files)
    try:
        config = read_config(properties)
        check_refresh(settings_of(cluster), config, _states(cluster), properties)
    except ClewError as fault:
        raise Refusal("YarnException", f"Failed to re-init queues : {fault}") from None
    _check_nobody_is_stranded(cluster, config)
    change_settings(dispatcher, properties)
    load_queues(dispatcher, refresh=True)
    admission.rebalance(dispatcher)
    admission.admit_held_back(dispatcher)


def _states(cluster: Cluster) -> dict[str, str]:
    busy = {queue.id for app_id in cluster.rm.jobs for queue in cluster.lineage(cluster.apps[app_id].queue)}
    stopped = {path: "DRAINING" if path in busy else "STOPPED" for path in cluster.rm.scheduler.stopped}
    return dict.fromkeys(cluster.queues, "RUNNING") | stopped


def _check_nobody_is_stranded(cluster: Cluster, config: Config) -> None:
    """Hadoop lets such a refresh through if it also stops the queue, and then never schedules what was in it."""
    for app in map(cluster.apps.__getitem__, cluster.rm.jobs):
        queue = config.queues.get(app.queue or "")
        if queue is None or not queue.leaf:
            raise Refusal("YarnException", f"Failed to re-init queues : {app.queue} still has {app.id}")


def change_settings(dispatcher: Dispatcher, properties: dict[str, str]) -> None:
    running = dispatcher.cluster.settings
    changes: dict[str, str | None] = {name: None for name in running if name not in properties}
    changes.update({name: value for name, value in properties.items() if running.get(name) != value})
    if changes:
        dispatcher.emit("settings.changed", None, {"changes": changes})


def load_queues(dispatcher: Dispatcher, refresh: bool = False) -> None:
    cluster, config = dispatcher.cluster, settings_of(dispatcher.cluster)
    running = cluster.rm.scheduler.children.keys() | cluster.rm.scheduler.leaves.keys()
    for path in sorted(running - config.queues.keys()):
        dispatcher.emit("queue.removed", path, {})
    for path in config.queues:
        if path not in running and (refresh or path not in cluster.queues):
            dispatcher.emit("queue.added", path, {})
    dispatcher.emit("queues.loaded", None, {"refresh": True} if refresh else {})


def _require_labels(cluster: Cluster) -> None:
    if not settings_of(cluster).labels_enabled:
        raise Refusal("YarnException", "Node-label-based scheduling is disabled. Please check yarn.node-labels.enabled")


def add_partition(dispatcher: Dispatcher, data: Data) -> None:
    _require_labels(dispatcher.cluster)
    name, exclusive = data["partition"].strip(), data.get("exclusive", True)
    if not LABEL_NAME.fullmatch(name):
        rule = "1 to 255 letters, digits, - and _, and starts with a letter or a digit"
        raise Refusal("YarnException", f"a partition's name has {rule}; {name[:300]!r} does not")
    if name not in dispatcher.cluster.partitions:
        dispatcher.emit("partition.added", name, {"exclusive": exclusive})
    elif dispatcher.cluster.partitions[name] != exclusive:
        raise Refusal("YarnException", f"Exclusivity cannot be modified for an existing label with : {name}")


def partition_node(dispatcher: Dispatcher, data: Data) -> None:
    """The node need not have registered yet."""
    cluster, node_id, name = dispatcher.cluster, data["node"], data["partition"].strip()
    _require_labels(cluster)
    if name and name not in cluster.partitions:
        raise Refusal("YarnException", f"the cluster has no partition {name}")
    if cluster.labels.get(node_id.removesuffix(":0")) != name:
        drop_reservations(dispatcher, host_of(node_id))
        dispatcher.emit("node.partitioned", node_id, {"partition": name})
        admission.rebalance(dispatcher)


def kill_container(dispatcher: Dispatcher, data: Data) -> None:
    if container := containers.live(dispatcher.cluster, container_named(dispatcher.cluster, data["container"])):
        attempts.end_container(
            dispatcher, container, containers.KILL._replace(diagnostics=data.get("diagnostics", "Killed"))
        )
