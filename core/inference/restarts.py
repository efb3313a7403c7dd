"""When a log shows a restart. Going active always is one; a new process is one only if it has no partner."""

from clew.core.fold import restarts as shared
from clew.core.fold.effects import inferred
from clew.core.inference import grants, reservations
from clew.core.inference.hindsight import sightings
from clew.core.state.cluster import ROOT, Cluster
from clew.events import facts, log_facts
from clew.events.fields import NoFields

_REPORTED_BY_NODES = "nm.yarn.io"


@inferred.on(log_facts.RM_LAUNCHED)
def launch(cluster: Cluster, subject: None, data: log_facts.RmLaunched) -> None:
    """One of a pair starts while the other works. A lone RM that starts has lost everything, even if it then fails."""
    inference = cluster.inference
    inference.just_launched = True
    cluster.version = data.get("version", cluster.version)
    if inference.has_standby is False:
        forget_pending(cluster)
        shared.start(cluster, None, {})
        forget_untracked(cluster, None, {})


@inferred.on(log_facts.RM_STANDBY)
def stand_by(cluster: Cluster, subject: None, data: NoFields) -> None:
    cluster.inference.just_launched = False


@inferred.before(facts.RM_STARTED)
def start(cluster: Cluster, subject: None, data: facts.RmStarted) -> None:
    """One of a pair goes to standby between its launch and its election."""
    cluster.inference.has_standby = not cluster.inference.just_launched
    cluster.inference.just_launched = False
    forget_pending(cluster)


def forget_pending(cluster: Cluster) -> None:
    sightings.finish(cluster)
    grants.stop_waiting(cluster)
    reservations.forget(cluster)


@inferred.on(facts.RM_STARTED)
def forget_untracked(cluster: Cluster, subject: None, data: facts.RmStarted) -> None:
    inference = cluster.inference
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
    for remembered in (inference.untracked_nodes, inference.untracked_queues, inference.differences, inference.leaving):
        remembered.clear()
    inference.steady, inference.spared, inference.removed, inference.done_attempt = {}, [], {}, None
    inference.resizing.clear()
    inference.moved_waiting.clear()
    inference.uncounted_queues.clear()
    inference.negative_queues.clear()
