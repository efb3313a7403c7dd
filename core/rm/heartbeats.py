"""A node's heartbeat. The reply is made first, so what this report leads to is told in the next one."""

from clew.core.rm import attempts, attributes, container_updates, containers, nodes, scheduling
from clew.core.rm.container_statuses import NOTHING_NEW, Report, report_in
from clew.core.rm.containers import ABORTED, Ending
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.state import Link
from clew.core.scheduler.capacity.container_allocator import host_of, size_of
from clew.core.scheduler.java_maps import container_order
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Node
from clew.events.ids import owners_of_container
from clew.events.shapes import Data

_SUCCESS = Ending("FINISHED", "COMPLETED", 0, None, "")


def heartbeat(dispatcher: Dispatcher, data: Data) -> Reply | None:
    cluster, node_id = dispatcher.cluster, data["node"]
    report, node = report_in(cluster, data), cluster.nodes.get(node_id)
    if cluster.rm.excluded and nodes.is_barred(cluster, node_id):
        return nodes.turn_away(dispatcher, node_id, "SHUTDOWN", "its host is excluded")
    if node is None or node.state not in nodes.ACTIVE:
        return nodes.turn_away(dispatcher, node_id, "RESYNC", "it is not registered")
    link = cluster.rm.links[node_id]
    if link.out_of_step:
        nodes.deactivate(dispatcher, node, "REBOOTING", "REBOOTED")
        return nodes.turn_away(dispatcher, node_id, "RESYNC", "its heartbeats are out of step")
    idle = node.state == "DECOMMISSIONING" and not _served_a_live_app(cluster, node)
    if idle and not link.running:
        nodes.deactivate(dispatcher, node, "DECOMMISSION", "DECOMMISSIONED")
        return nodes.turn_away(dispatcher, node_id, "SHUTDOWN", "it is ready to be decommissioned")
    reply = _answer(dispatcher, node, link) if link.stop or link.resize else None
    if "attributes" in data:
        attributes.report(dispatcher, host_of(node_id), data["attributes"])
    if idle and not _hosts_a_master(cluster, node):
        nodes.deactivate(dispatcher, node, "STATUS_UPDATE", "DECOMMISSIONED")
    elif "unhealthy" in data or node.state == "UNHEALTHY":
        _change_health(dispatcher, node, link, report, data.get("unhealthy"))
    else:
        if report is not NOTHING_NEW or link.unseen or link.vanished:
            _take_report(dispatcher, node, link, report)
        if node.state == "DECOMMISSIONING":
            _drain(dispatcher, node)
        if node.scheduled:
            scheduling.fill(dispatcher, node)
    return reply


def _served_a_live_app(cluster: Cluster, node: Node) -> bool:
    """Before this heartbeat: what its containers wrote may still be needed."""
    return any(job.ran_on.get(node.id, cluster.step) < cluster.step for job in cluster.rm.jobs.values())


def _hosts_a_master(cluster: Cluster, node: Node) -> bool:
    held = (cluster.containers[container_id] for container_id in node.containers)
    return any(cluster.attempts[container.attempt].am_container == container.id for container in held)


def _drain(dispatcher: Dispatcher, node: Node) -> None:
    """A node that is being decommissioned shrinks to what it holds."""
    held = node.usage.allocated_mb, node.usage.allocated_vcores
    if node.scheduled and held != size_of(node):
        dispatcher.later(nodes.set_size, node, held)


def _answer(dispatcher: Dispatcher, node: Node, link: Link) -> Reply:
    reply: Reply = {}
    told: Data = {}
    if link.stop:
        reply["stop"] = told["stop"] = sorted(link.stop)
    if link.resize:
        sizes = sorted(link.resize.items())
        reply["resize"] = [{"container": key, "memory_mb": mb, "vcores": vcores} for key, (mb, vcores) in sizes]
        told["resize"] = sorted(link.resize)
    dispatcher.emit("node.answered", node.id, told)
    return reply


def _change_health(dispatcher: Dispatcher, node: Node, link: Link, report: Report, complaint: str | None) -> None:
    """The RM ignores the rest of such a heartbeat."""
    if complaint is None:
        dispatcher.move(node, "STATUS_UPDATE", "RUNNING")
        nodes.add(dispatcher, node)
    elif node.state == "RUNNING":
        dispatcher.move(node, "STATUS_UPDATE", "UNHEALTHY", report=complaint)
        nodes.remove(dispatcher, node, "node-unhealthy")
    elif missed := [
        key for key in report.completed if key in node.containers and _was_running(dispatcher.cluster, key)
    ]:
        dispatcher.emit("node.backlog", node.id, {"containers": list(dict.fromkeys([*link.vanished, *missed]))})


def _was_running(cluster: Cluster, container_id: str) -> bool:
    return cluster.containers[container_id].state == "RUNNING" or cluster.containers[container_id].node_holds


def _take_report(dispatcher: Dispatcher, node: Node, link: Link, report: Report) -> None:
    cluster = dispatcher.cluster
    if link.unseen:
        for container_id in container_order(link.unseen) if len(link.unseen) > 1 else list(link.unseen):
            _note_start(dispatcher, node, link, report, container_id)
    for container_id, size in report.increased.items():
        container = containers.live(cluster, container_id)
        if container is None or (
            container.state == "RUNNING" and not container_updates.confirm(dispatcher, container, size)
        ):
            dispatcher.emit("container.sighted", container_id, {"node": node.id, "stop": True})
    for container_id, entry in report.completed.items():
        ending = _SUCCESS
        if len(entry) > 1:
            status = entry.get("exit_status", 0)
            ending = Ending("FINISHED", "COMPLETED", status, "failed" if status else None, entry.get("diagnostics", ""))
        _note_end(dispatcher, node, container_id, ending)
    if vanished := link.vanished:
        dispatcher.emit("node.backlog", node.id, {"containers": []})
        for container_id in vanished:
            diagnostics = f"Container {container_id} was running but not reported from {node.id}"
            _note_end(dispatcher, node, container_id, Ending("FINISHED", "COMPLETED", ABORTED, "failed", diagnostics))


def _note_start(dispatcher: Dispatcher, node: Node, link: Link, report: Report, container_id: str) -> None:
    container = containers.live(dispatcher.cluster, container_id)
    if container is None:
        if not _is_overlooked(dispatcher.cluster, link, report, container_id):
            dispatcher.emit("container.sighted", container_id, {"node": node.id, "stop": True})
        return
    if container.state == "ACQUIRED":
        dispatcher.emit("container.state", container_id, {"old": "ACQUIRED", "new": "RUNNING", "trigger": "LAUNCHED"})
    if container_id in link.unseen:
        dispatcher.emit("container.sighted", container_id, {"node": node.id})


def _is_overlooked(cluster: Cluster, link: Link, report: Report, container_id: str) -> bool:
    """Of an application that it has never heard of, the RM reads only the first container in each report."""
    app = owners_of_container(container_id)[0]
    if app in cluster.rm.jobs or app in cluster.rm.past:
        return False
    reported = [*report.completed, *container_order(link.running)]
    return next(other for other in reported if owners_of_container(other)[0] == app) != container_id


def _note_end(dispatcher: Dispatcher, node: Node, container_id: str, ending: Ending) -> None:
    if container := containers.live(dispatcher.cluster, container_id):
        attempts.end_container(dispatcher, container, ending)
    elif container_id in node.containers:
        dispatcher.emit("container.freed", container_id, {})
