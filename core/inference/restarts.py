"""When a log shows a restart. Going active always is one; a new process is one only if it has no partner."""

from clew.core.fold import restarts as plain
from clew.core.inference import grants, reservations
from clew.core.state.cluster import ROOT, Cluster, Effect
from clew.events.shapes import Data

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
    grants.stop_waiting(cluster)
    reservations.forget(cluster)
    plain.start(cluster, None, data)
    cluster.queue(ROOT)
    for queue in cluster.queues.values():
        queue.untracked = queue.untracked_apps = None
        cluster.changed_queues[queue.id] = None
    for node in cluster.nodes.values():
        node.untracked = None
    for host, attributes in cluster.attributes.items():
        cluster.attributes[host] = {key: one for key, one in attributes.items() if one.prefix != _REPORTED_BY_NODES}
    cluster.printed_size = None
    cluster.unsized_departures.clear()
    for remembered in (inference.seeded_nodes, inference.seeded_queues, inference.suspects, inference.leaving):
        remembered.clear()
    inference.resizing.clear()
    inference.moved_waiting.clear()
    inference.uncounted_queues.clear()
    inference.negative_queues.clear()


EFFECTS: dict[str, Effect] = {"rm.launched": launch, "rm.standby": stand_by, "rm.started": start}
