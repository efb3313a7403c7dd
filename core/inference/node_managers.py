"""What NodeManagers add to the RM's account: where a container ran, and how its process ended.

States stay the RM's. A node's clock may be ahead or behind, so what it says of a container is kept for a while, and is
applied both when it is said and when the RM's line comes.
"""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

from clew.core.fold import containers as shared
from clew.core.fold.effects import detailed, inferred, use_details
from clew.core.inference import earlier_containers, grants
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container
from clew.core.state.node_managers import OnNode
from clew.core.state.sizes import packed, size_fields, size_with
from clew.events import facts, nm_facts
from clew.events.definition import DEFINED
from clew.events.ids import host_and_port

KEPT_MS = 120_000
"""More than clocks that are kept in step ever differ, plus a heartbeat."""

KILLED_BY_AM = -105
_LIMIT_STATUSES = {"virtual-memory": -103, "physical-memory": -104, "node-memory": 137, "log-size": -109}
_SIGNALS = (137, 143)


def note(said: OnNode, kind: str, data: Any) -> None:
    """Adds an event to what is known of its container. A process that is killed exits too, which then says nothing."""
    if kind == nm_facts.CONTAINER_STARTED and "memory_mb" in data:
        said.size = size_with(data["memory_mb"], data.get("vcores", 1), data.get("resources"))
    elif kind == nm_facts.CONTAINER_STOP_REQUESTED:
        said.stop_requested = True
    elif kind in (nm_facts.LAUNCH_FAILED, nm_facts.CONTAINER_REFUSED) and said.outcome in (None, "failed"):
        said.diagnostics = said.diagnostics or data["reason"]
    elif said.outcome is not None:
        return
    elif kind == nm_facts.CONTAINER_OVER_LIMIT:
        said.outcome, said.exit_status, said.diagnostics = "failed", _LIMIT_STATUSES[data["limit"]], data["diagnostics"]
    elif kind == nm_facts.CONTAINER_EXITED:
        said.exit_status = data["exit_code"]
        if data["exit_code"] not in _SIGNALS:
            said.outcome = "failed"
    elif kind == nm_facts.CONTAINER_ENDED:
        said.outcome = "failed" if data["outcome"] == "not-localized" else data["outcome"]
        if data["outcome"] == "succeeded":
            said.exit_status = 0
        elif data["outcome"] == "killed":
            said.exit_status = KILLED_BY_AM if said.stop_requested else None
        elif data["outcome"] == "not-localized":
            said.diagnostics = said.diagnostics or "Its files could not be fetched"


def writer_of(cluster: Cluster, data: nm_facts.Writer) -> str | None:
    """The node whose NodeManager wrote an event, if that is known. It names itself only when it registers.

    Failing that, a container in the same file tells, or the host in the file's name if the RM has one node there.
    """
    if node := data.get("node"):
        return node
    if (node := cluster.node_managers.nodes.get(data.get("log", ""))) is not None:
        return node or None
    if "host" not in data:
        return None
    there = [key for key, one in cluster.nodes.items() if one.scheduled and key.startswith(f"{data['host']}:")]
    return there[0] if len(there) == 1 else None


def _step_for(kind: str) -> Callable[[Cluster, str | None, Any], None]:
    def step(cluster: Cluster, subject: str | None, data: Any) -> None:
        use_details(cluster)
        _count(cluster)
        if subject is not None:
            _hear(cluster, subject, kind, data)
        elif kind == nm_facts.LAUNCHED:  # It may come back on another port.
            cluster.node_managers.nodes.pop(data.get("log", ""), None)
        elif kind == nm_facts.REGISTERED and "node" in data:
            _register(cluster, data)

    return step


for _kind in [name for name in DEFINED if name.startswith(nm_facts.PREFIX)]:
    inferred.steps["on", _kind].append(_step_for(_kind))


def _count(cluster: Cluster) -> None:
    """Finds out whether the RM's log covers this time, at no cost to the RM's own events."""
    state = cluster.node_managers
    state.events += 1
    others = cluster.step - state.events
    if others > state.other_events and (others > 1 or not cluster.settings):  # `--conf` is an event too.
        state.others_heard = cluster.ms
    state.other_events = others
    recent = state.containers
    for key in list(takewhile(lambda key: recent[key].since < cluster.ms - KEPT_MS, recent)):
        del recent[key]


def _register(cluster: Cluster, data: nm_facts.Registered) -> None:
    if cluster.node_managers.others_heard is None:
        node = cluster.node(data["node"])
        node.memory_mb, node.vcores = data.get("memory_mb"), data.get("vcores")
        node.custom = packed(data.get("resources"))


def _hear(cluster: Cluster, subject: str, kind: str, data: Any) -> None:
    state, container = cluster.node_managers, cluster.containers.get(subject)
    if container is not None and container.node is not None and "log" in data:
        _learn_writer(cluster, data["log"], container.node)
    said = state.containers.get(subject) or state.containers.setdefault(subject, OnNode(cluster.ms))
    if said.node is None and (container is None or container.node is None):
        said.node = writer_of(cluster, data)
        if said.node and "log" in data:
            _learn_writer(cluster, data["log"], said.node)
    is_first = said.outcome is None
    note(said, kind, data)
    if container is None and is_first and _is_new(cluster, kind):
        container = earlier_containers.adopt(cluster, subject)
    if container is not None:
        if kind == nm_facts.CONTAINER_STARTED and container.state is None and container.started is None:
            container.started = cluster.ms
        _apply(cluster, container, said)


def _learn_writer(cluster: Cluster, log: str, node: str) -> None:
    nodes = cluster.node_managers.nodes
    before = nodes.get(log, node)
    nodes[log] = node if before and host_and_port(before)[0] == host_and_port(node)[0] else ""


def _is_new(cluster: Cluster, kind: str) -> bool:
    """A container that is not in the state may have left it for the tables, and a bare row would replace its own."""
    heard = cluster.node_managers.others_heard
    if heard is None:
        return kind != nm_facts.CONTAINER_STOP_REQUESTED
    return kind == nm_facts.CONTAINER_STARTED and cluster.ms - heard > KEPT_MS


@detailed.before(facts.CONTAINER_STATE)
def give_way(cluster: Cluster, subject: str, data: facts.ContainerState) -> None:
    """A container holds its room until the RM hears of its end, so the RM's time is the one that counts."""
    if subject in cluster.node_managers.containers and (container := cluster.containers.get(subject)):
        container.ended = container.ended if container.state else None


@detailed.on(facts.CONTAINER_STATE)
def catch_up(cluster: Cluster, subject: str, data: facts.ContainerState) -> None:
    if said := cluster.node_managers.containers.get(subject):
        _apply(cluster, cluster.containers[subject], said)


def _apply(cluster: Cluster, container: Container, said: OnNode) -> None:
    if container.state in ("ALLOCATED", "RESERVED", "UNRESERVED"):  # The RM's own lines on the grant come first.
        return
    fields: facts.ContainerFields = {}
    if container.node is None and said.node:
        fields["node"] = said.node
        grants.note_node(cluster, container, said.node)
    if container.memory_mb is None and said.size:
        fields.update(size_fields(said.size))
    if fields:
        shared.describe(cluster, container.id, fields)
    if said.outcome is not None and container.state in (None, "COMPLETED", "FORGOTTEN"):
        _conclude(cluster, container, said)


def _conclude(cluster: Cluster, container: Container, said: OnNode) -> None:
    if container.exit_status is None:
        container.exit_status = said.exit_status
    if said.outcome == "failed":
        container.cause, container.diagnostics = container.cause or "failed", container.diagnostics or said.diagnostics
    if container.state is None and container.ended is None:
        container.ended = cluster.ms
        cluster.ended.append((cluster.ms, "containers", container.id))
        if cluster.node_managers.others_heard is None:  # No line will end these.
            cluster.ended += [(cluster.ms, "attempts", container.attempt), (cluster.ms, "apps", container.app)]
