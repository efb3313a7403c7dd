"""A node's heartbeat. The reply is made first, so what this report leads to is told in the next one."""

from clew.core.rm import attempts, attributes, container_updates, containers, nodes, scheduling
from clew.core.rm.container_statuses import NOTHING_NEW, ContainerStatuses, statuses_in
from clew.core.rm.containers import ABORTED, Ending
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.state import NodeManager
from clew.core.scheduler.java_maps import container_order
from clew.core.scheduler.usage import host_of, size_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Node
from clew.core.state.sizes import size_fields
from clew.events import commands, facts, rm_facts
from clew.events.ids import owners_of_container

_SUCCESS = Ending("FINISHED", 0, None, "")


def heartbeat(dispatcher: Dispatcher, data: commands.NodeHeartbeat) -> Reply | None:
    cluster, node_id = dispatcher.cluster, data["node"]
    report, node = statuses_in(cluster, data), cluster.nodes.get(node_id)
    if cluster.rm.excluded and nodes.is_barred(cluster, node_id):
        return nodes.turn_away(dispatcher, node_id, "SHUTDOWN", "its host is excluded")
    if node is None or node.state not in nodes.ACTIVE:
        return nodes.turn_away(dispatcher, node_id, "RESYNC", "it is not registered")
    nm = cluster.rm.node_managers[node_id]
    if nm.out_of_step:
        nodes.deactivate(dispatcher, node, "REBOOTING")
        return nodes.turn_away(dispatcher, node_id, "RESYNC", "its heartbeats are out of step")
    idle = node.state == "DECOMMISSIONING" and not _served_a_live_app(cluster, node)
    if idle and not nm.running:
        nodes.deactivate(dispatcher, node, "DECOMMISSION")
        return nodes.turn_away(dispatcher, node_id, "SHUTDOWN", "it is ready to be decommissioned")
    reply = _answer(dispatcher, node, nm) if nm.stop or nm.resize else None
    if "attributes" in data:
        attributes.report(dispatcher, host_of(node_id), data["attributes"])
    if idle and not _hosts_an_am(cluster, node):
        nodes.deactivate(dispatcher, node, "STATUS_UPDATE", "drained")
    elif "unhealthy" in data or node.state == "UNHEALTHY":
        _change_health(dispatcher, node, nm, report, data.get("unhealthy"))
    else:
        if report is not NOTHING_NEW or nm.newly_launched or nm.missed_completions:
            _take_report(dispatcher, node, nm, report)
        if node.state == "DECOMMISSIONING":
            _drain(dispatcher, node)
        if node.scheduled:
            scheduling.fill(dispatcher, node)
    return reply


def _served_a_live_app(cluster: Cluster, node: Node) -> bool:
    """Before this heartbeat: what its containers wrote may still be needed."""
    return any(rm_app.ran_on.get(node.id, cluster.step) < cluster.step for rm_app in cluster.rm.apps.values())


def _hosts_an_am(cluster: Cluster, node: Node) -> bool:
    held = (cluster.containers[container_id] for container_id in node.containers)
    return any(cluster.attempts[container.attempt].am_container == container.id for container in held)


def _drain(dispatcher: Dispatcher, node: Node) -> None:
    """A node that is being decommissioned shrinks to what it holds."""
    held = node.usage.allocated
    if node.scheduled and held != size_of(node):
        dispatcher.later(nodes.set_size, node, held)
        dispatcher.later(Dispatcher.later, _kill_excess, node)


def _kill_excess(dispatcher: Dispatcher, node: Node) -> None:
    """The FairScheduler fills such a node before it has shrunk. The RM then takes that much back, newest first."""
    cluster, excess_mb = dispatcher.cluster, node.usage.allocated_mb - (node.memory_mb or 0)
    held = [cluster.containers[container_id] for container_id in node.containers] if excess_mb > 0 else []
    for container in sorted(held, key=lambda c: (cluster.attempts[c.attempt].am_container == c.id, -(c.started or 0))):
        if excess_mb > 0 and containers.live(cluster, container.id):
            attempts.end_container(dispatcher, container, containers.PREEMPTION)
        excess_mb -= container.memory_mb or 0


def _answer(dispatcher: Dispatcher, node: Node, nm: NodeManager) -> Reply:
    reply: Reply = {}
    told: rm_facts.NodeAnswered = {}
    if nm.stop:
        reply["stop"] = told["stop"] = sorted(nm.stop)
    if nm.resize:
        sizes = sorted(nm.resize.items())
        reply["resize"] = [{"container": key, **size_fields(size)} for key, size in sizes]
        told["resize"] = sorted(nm.resize)
    dispatcher.emit(rm_facts.NODE_ANSWERED, node.id, told)
    return reply


def _change_health(
    dispatcher: Dispatcher, node: Node, nm: NodeManager, report: ContainerStatuses, complaint: str | None
) -> None:
    """The RM ignores the rest of such a heartbeat."""
    if complaint is None:
        dispatcher.fire(node, "STATUS_UPDATE")
        nodes.add(dispatcher, node)
    elif node.state == "RUNNING":
        dispatcher.fire(node, "STATUS_UPDATE", "unhealthy", report=complaint)
        nodes.remove(dispatcher, node, "node-unhealthy")
    elif missed := [
        key for key in report.completed if key in node.containers and _was_running(dispatcher.cluster, key)
    ]:
        dispatcher.emit(
            rm_facts.NODE_BACKLOG, node.id, {"containers": list(dict.fromkeys([*nm.missed_completions, *missed]))}
        )


def _was_running(cluster: Cluster, container_id: str) -> bool:
    return cluster.containers[container_id].state == "RUNNING" or cluster.containers[container_id].node_holds


def _take_report(dispatcher: Dispatcher, node: Node, nm: NodeManager, report: ContainerStatuses) -> None:
    cluster = dispatcher.cluster
    if nm.newly_launched:
        for container_id in (
            container_order(nm.newly_launched) if len(nm.newly_launched) > 1 else list(nm.newly_launched)
        ):
            _note_start(dispatcher, node, nm, report, container_id)
    for container_id, size in report.increased.items():
        container = containers.live(cluster, container_id)
        if container is None or (
            container.state == "RUNNING" and not container_updates.confirm(dispatcher, container, size)
        ):
            dispatcher.emit(rm_facts.UNEXPECTED_CONTAINER_REPORTED, container_id, {"node": node.id, "stop": True})
    for container_id, entry in report.completed.items():
        ending = _SUCCESS
        if len(entry) > 1:
            status = entry.get("exit_status", 0)
            ending = Ending("FINISHED", status, "failed" if status else None, entry.get("diagnostics", ""))
        _note_end(dispatcher, node, container_id, ending)
    if missed_completions := nm.missed_completions:
        dispatcher.emit(rm_facts.NODE_BACKLOG, node.id, {"containers": []})
        for container_id in missed_completions:
            diagnostics = f"Container {container_id} was running but not reported from {node.id}"
            _note_end(dispatcher, node, container_id, Ending("FINISHED", ABORTED, "failed", diagnostics))


def _note_start(
    dispatcher: Dispatcher, node: Node, nm: NodeManager, report: ContainerStatuses, container_id: str
) -> None:
    container = containers.live(dispatcher.cluster, container_id)
    if container is None:
        if not _is_overlooked(dispatcher.cluster, nm, report, container_id):
            dispatcher.emit(rm_facts.UNEXPECTED_CONTAINER_REPORTED, container_id, {"node": node.id, "stop": True})
        return
    if container.state == "ACQUIRED":
        dispatcher.emit(facts.CONTAINER_STATE, container_id, containers.plain_transition("ACQUIRED", "LAUNCHED"))
    if container_id in nm.newly_launched:
        dispatcher.emit(rm_facts.UNEXPECTED_CONTAINER_REPORTED, container_id, {"node": node.id})


def _is_overlooked(cluster: Cluster, nm: NodeManager, report: ContainerStatuses, container_id: str) -> bool:
    """Of an application that it has never heard of, the RM reads only the first container in each report."""
    app = owners_of_container(container_id)[0]
    if app in cluster.rm.apps or app in cluster.rm.completed_apps:
        return False
    reported = [*report.completed, *container_order(nm.running)]
    return next(other for other in reported if owners_of_container(other)[0] == app) != container_id


def _note_end(dispatcher: Dispatcher, node: Node, container_id: str, ending: Ending) -> None:
    if container := containers.live(dispatcher.cluster, container_id):
        attempts.end_container(dispatcher, container, ending)
    elif container_id in node.containers:
        dispatcher.emit(facts.CONTAINER_FREED, container_id, {})
