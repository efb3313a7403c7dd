"""What the events of a run do to nodes, to what their NodeManagers remember, and to the list of attribute keys."""

from clew.core.config.arithmetic import NOTHING, Size
from clew.core.fold import containers, nodes
from clew.core.lifecycles import NODE
from clew.core.rm.container_statuses import Report, report_in
from clew.core.rm.effects.container_effects import launch_of
from clew.core.rm.lookup import Refusal
from clew.core.rm.state import Launch, Link
from clew.core.scheduler.capacity import activation, container_accounting
from clew.core.scheduler.capacity.container_allocator import host_of, size_of
from clew.core.scheduler.resource_calculator import minus
from clew.core.state.cluster import Cluster, Effect
from clew.core.state.entities import Container, Node
from clew.core.state.ledger import HOLDING
from clew.events.ids import owners_of_container
from clew.events.shapes import Data


def register(cluster: Cluster, subject: str, data: Data) -> None:
    link = cluster.rm.links.setdefault(subject, Link())
    link.out_of_step = True
    if not data.get("keep_containers"):
        link.running, link.unseen = {}, {}


def hear_node(cluster: Cluster, subject: str, data: Data) -> None:
    if len(data) > 1:
        try:
            _remember(cluster, subject, report_in(cluster, data))
        except Refusal:
            return
    watched = cluster.rm.timers["timer.nodes"].watched
    if subject in watched:
        watched[subject] = cluster.ms


def _remember(cluster: Cluster, node_id: str, report: Report) -> None:
    link = cluster.rm.links.get(node_id) or cluster.rm.links.setdefault(node_id, Link())
    for container_id in report.started:
        if container_id not in link.running:
            link.unseen[container_id] = None
        container = cluster.containers.get(container_id)
        if container and container.state in HOLDING:
            link.running[container_id] = launch_of(cluster.rm.scheduler.claims[container.app], container)
            cluster.rm.jobs[container.app].ran_on.setdefault(node_id, cluster.step)
        else:
            link.running[container_id] = _late_launch(cluster, container_id)
            _note_app(cluster, node_id, container_id)
    for container_id in report.completed:
        if link.running.pop(container_id, None) is None:
            _note_app(cluster, node_id, container_id)
        link.unseen.pop(container_id, None)
    for container_id, size in report.increased.items():
        if container_id in link.running:
            link.running[container_id].size = size


def _late_launch(cluster: Cluster, container_id: str) -> Launch:
    job = cluster.rm.jobs.get(owners_of_container(container_id)[0])
    return (job.unstarted.pop(container_id, None) if job else None) or Launch(NOTHING, -1, "")


def _note_app(cluster: Cluster, node_id: str, container_id: str) -> None:
    if job := cluster.rm.jobs.get(owners_of_container(container_id)[0]):
        job.ran_on.setdefault(node_id, cluster.step)


def note_registration(cluster: Cluster, subject: str, data: Data) -> None:
    resize(cluster, subject, data)
    cluster.rm.links[subject].out_of_step = False
    cluster.rm.timers["timer.nodes"].watched[subject] = cluster.ms


def change_state(cluster: Cluster, subject: str, data: Data) -> None:
    if data["trigger"] == "STARTED":
        _start_afresh(cluster, cluster.nodes[subject])
    nodes.change_state(cluster, subject, data)
    if data["new"] in NODE.final:
        cluster.rm.timers["timer.nodes"].watched.pop(subject, None)


def has_left_this_rm(cluster: Cluster, node: Node) -> bool:
    """The RM ignores the containers that such a node brings back, until it meets them in a heartbeat."""
    return node.state in NODE.final and (node.state_seq or 0) > cluster.rm.started_seq


def _start_afresh(cluster: Cluster, node: Node) -> None:
    running, returns = cluster.rm.links[node.id].running, has_left_this_rm(cluster, node)
    cluster.rm.links[node.id] = Link(running, dict.fromkeys(running) if returns else {})
    for job in cluster.rm.jobs.values() if returns else ():
        job.ran_on.pop(node.id, None)
    for container_id in running:
        _note_app(cluster, node.id, container_id)


def add(cluster: Cluster, subject: str, data: Data) -> None:
    nodes.add(cluster, subject, data)
    _count(cluster, size_of(cluster.nodes[subject]), 1)


def remove(cluster: Cluster, subject: str, data: Data) -> None:
    nodes.remove(cluster, subject, data)
    _count(cluster, size_of(cluster.nodes[subject]), -1)


def resize(cluster: Cluster, subject: str, data: Data) -> None:
    node = cluster.node(subject)
    before = size_of(node)
    nodes.describe(cluster, subject, data)
    if node.scheduled and size_of(node) != before:
        _count(cluster, before, -1)
        _count(cluster, size_of(node), 1)


def _count(cluster: Cluster, size: Size, change: int) -> None:
    scheduler = cluster.rm.scheduler
    scheduler.nodes += change
    scheduler.unbalanced = True
    for counts, amount in zip((scheduler.nodes_by_memory, scheduler.nodes_by_vcores), size, strict=True):
        if count := counts.pop(amount, 0) + change:
            counts[amount] = count


def _nodes_meant(cluster: Cluster, node_id: str) -> list[Node]:
    """Port 0 stands for every node of the host."""
    host, _, port = node_id.rpartition(":")
    if int(port):
        return [cluster.nodes[node_id]] if node_id in cluster.nodes else []
    return [node for node in cluster.nodes.values() if host_of(node.id) == host]


def set_partition(cluster: Cluster, subject: str, data: Data) -> None:
    nodes.set_partition(cluster, subject, data)
    cluster.rm.scheduler.unbalanced = True
    for node in _nodes_meant(cluster, subject):
        for container in [cluster.containers[container_id] for container_id in node.containers]:
            if container.state in HOLDING:
                _carry_over(cluster, container, node.partition)


def _carry_over(cluster: Cluster, container: Container, partition: str) -> None:
    app, size = cluster.apps[container.app], size_of(container)
    container_accounting.charge(cluster, app, container.partition, minus(NOTHING, size), unsorts=False)
    containers.describe(cluster, container.id, {"partition": partition})
    container_accounting.charge(cluster, app, partition, size, unsorts=False)
    if cluster.rm.jobs[app.id].master == container.id:
        activation.move_master(cluster, app, partition)


def exclude(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.rm.excluded[subject] = None


def answer(cluster: Cluster, subject: str, data: Data) -> None:
    link = cluster.rm.links[subject]
    for container_id, size in link.resize.items():
        if container_id in link.running:
            link.running[container_id].size = size
    link.stop, link.resize = {}, {}


def set_backlog(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.rm.links[subject].vanished = list(data["containers"])


def sight(cluster: Cluster, subject: str, data: Data) -> None:
    link = cluster.rm.links[data["node"]]
    link.unseen.pop(subject, None)
    if "stop" in data:
        link.stop[subject] = None


def change_attributes(cluster: Cluster, subject: str, data: Data) -> None:
    """A key that only this host had loses its link to the host in a replacement, and is listed all the same."""
    listed, action = cluster.rm.attribute_hosts, data["action"]
    given = [f"{item['prefix']}/{item['name']}" for item in data["attributes"]]
    replaced = [key for key, held in cluster.attributes.get(subject, {}).items() if held.prefix == data.get("prefix")]
    for key in given if action != "remove" else ():
        listed.setdefault(key, {})
    for key in given if action == "remove" else replaced:
        if key in listed:
            listed[key].pop(subject, None)
            if not listed[key]:
                del listed[key]
    for key in given if action != "remove" else ():
        listed[key] = listed[key] | {subject: None} if key in listed else {}
    nodes.change_attributes(cluster, subject, data)


EFFECTS: dict[str, Effect] = {
    "node.register": register,
    "node.heartbeat": hear_node,
    "node.registered": note_registration,
    "node.state": change_state,
    "node.added": add,
    "node.removed": remove,
    "node.resized": resize,
    "node.partitioned": set_partition,
    "node.answered": answer,
    "node.backlog": set_backlog,
    "host.excluded": exclude,
    "container.sighted": sight,
    "attributes.changed": change_attributes,
}
