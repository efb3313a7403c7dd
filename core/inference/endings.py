"""Why a container ended. The line says only KILLED, so the cause and the exit status come from what went before."""

from collections.abc import Iterator

from clew.core.fold.containers import ContainerChange
from clew.core.lifecycles import ATTEMPT
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container
from clew.events.states import Cause

ABORTED = -100
PREEMPTED = -102

RACE_MS = 250
"""How far the lines of two threads can be out of order."""

_OWN_CAUSES: dict[str, ContainerChange] = {
    "RELEASED": {"cause": "released", "exit_status": ABORTED},
    "EXPIRED": {"cause": "token-expired", "exit_status": ABORTED},
}
_NODE_CAUSES: dict[str | None, Cause] = {"UNHEALTHY": "node-unhealthy", "DECOMMISSIONED": "node-decommissioned"}
_LONGEST_REMOVAL_MS = 60_000
"""After this, a node's missing "Removed node" line is taken to have been filtered out."""


def ending(cluster: Cluster, container: Container, old: str, new: str) -> ContainerChange:
    """The fields with which a container enters a final state."""
    if new == "COMPLETED":
        return {}
    fields = _OWN_CAUSES.get(new) or _killed(cluster, container)
    if new == "EXPIRED" and old == "RUNNING":
        fields = fields | {"cause": "increase-expired"}
    # A node that is dropped frees everything, and its NodeManager never reports.
    return fields | {"node_holds": old == "RUNNING" and "node" not in fields}


def just_ended(cluster: Cluster) -> Iterator[Container]:
    for ms, table, key in reversed(cluster.ended):
        if ms < cluster.ms - RACE_MS:
            break
        if table == "containers" and (container := cluster.containers.get(key)):
            yield container


def blame_node(cluster: Cluster, node_id: str) -> None:
    """The scheduler's thread can kill a node's containers before the node's own has logged why."""
    for container in just_ended(cluster):
        if container.cause == "killed" and container.node == node_id:
            container.cause = _NODE_CAUSES.get(cluster.nodes[node_id].state, "node-lost")
            container.exit_status = ABORTED


def _killed(cluster: Cluster, container: Container) -> ContainerChange:
    if container.cause == "preempted":
        return {"exit_status": PREEMPTED}
    leaving = [key for key, since in cluster.inference.leaving.items() if cluster.ms - since < _LONGEST_REMOVAL_MS]
    node = container.node if container.node in leaving else None
    is_done = container.attempt == cluster.inference.done_attempt
    if node is None and (is_done or cluster.attempts[container.attempt].state in ATTEMPT.final):
        return {"cause": "app-finished", "exit_status": ABORTED}
    if container.node is None and leaving:  # The scheduler removes nodes one at a time, in order.
        node = leaving[0]
    if node is None:
        return {} if cluster.ms - cluster.inference.opened_ms <= RACE_MS else {"cause": "killed"}
    cause = _NODE_CAUSES.get(cluster.nodes[node].state, "node-lost")
    return {"cause": cause, "exit_status": ABORTED, "node": node}
