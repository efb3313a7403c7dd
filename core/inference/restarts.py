"""When a log shows a restart. Going active always is one; a new process is one only if it has no partner."""

from clew.core.fold import restarts as plain
from clew.core.fold import settings as plain_settings
from clew.core.inference import reservations
from clew.core.inference.queue_names import place_waiting
from clew.core.state import Cluster, Effect
from clew.events.shapes import Data

_SCHEDULER_CLASS = "yarn.resourcemanager.scheduler.class"
_SCHEDULERS = {"CapacityScheduler": "capacity", "FairScheduler": "fair", "FifoScheduler": "fifo"}
_REPORTED_BY_NODES = "nm.yarn.io"


def launch(cluster: Cluster, subject: None, data: Data) -> None:
    """One of a pair starts while the other works. A lone RM that starts has lost everything, even if it then fails."""
    inference = cluster.inference
    inference.just_launched = True
    cluster.version = data.get("version", cluster.version)
    if inference.has_standby is False:
        _forget(cluster, {})


def stand_by(cluster: Cluster, subject: None, data: Data) -> None:
    cluster.inference.just_launched = False


def start(cluster: Cluster, subject: None, data: Data) -> None:
    """One of a pair goes to standby between its launch and its election."""
    cluster.inference.has_standby = not cluster.inference.just_launched
    cluster.inference.just_launched = False
    _forget(cluster, data)


def _forget(cluster: Cluster, data: Data) -> None:
    inference = cluster.inference
    reservations.forget(cluster)
    plain.start(cluster, None, data)
    for queue in cluster.queues.values():
        queue.unseen = queue.unseen_apps = None
        cluster.changed_queues[queue.id] = None
    for node in cluster.nodes.values():
        node.unseen = None
    for host, attributes in cluster.attributes.items():
        cluster.attributes[host] = {key: one for key, one in attributes.items() if one.prefix != _REPORTED_BY_NODES}
    cluster.printed_size = None
    cluster.unsized_departures.clear()
    for remembered in (inference.seeded_nodes, inference.seeded_queues, inference.suspects, inference.leaving):
        remembered.clear()
    inference.resizing.clear()
    inference.negative_queues.clear()


def change_settings(cluster: Cluster, subject: None, data: Data) -> None:
    plain_settings.change_settings(cluster, subject, data)
    if name := data["changes"].get(_SCHEDULER_CLASS):
        cluster.scheduler = _SCHEDULERS.get(name.rpartition(".")[2], cluster.scheduler)


def add_queue(cluster: Cluster, subject: str, data: Data) -> None:
    plain_settings.add_queue(cluster, subject, data)
    place_waiting(cluster)


EFFECTS: dict[str, Effect] = {
    "rm.launched": launch,
    "rm.standby": stand_by,
    "rm.started": start,
    "settings.changed": change_settings,
    "queue.added": add_queue,
}
