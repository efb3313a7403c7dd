"""What the events of a run do to nodes, to what their NodeManagers remember, and to the list of attribute keys."""

from clew.core.fold import containers
from clew.core.fold.effects import decided
from clew.core.lifecycles import NODE
from clew.core.rm.container_statuses import ContainerStatuses, size_in, statuses_in
from clew.core.rm.effects.container_effects import token_of
from clew.core.rm.state import ContainerToken, NodeManager
from clew.core.scheduler.protocol import Refusal
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.resource_calculator import minus
from clew.core.scheduler.usage import host_of, size_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import NOTHING, Container, Node, Size
from clew.core.state.ledger import HOLDING, set_am
from clew.core.state.sizes import by_resource, size_from, stated_size
from clew.events import commands, facts, rm_facts
from clew.events.fields import NoFields
from clew.events.ids import owners_of_container


@decided.on(commands.NODE_REGISTER)
def register(cluster: Cluster, subject: str, data: commands.NodeRegister) -> None:
    nm = cluster.rm.node_managers.setdefault(subject, NodeManager())
    nm.out_of_step = True
    if not data.get("keep_containers"):
        nm.running, nm.newly_launched = {}, {}


@decided.on(commands.NODE_HEARTBEAT)
def hear_node(cluster: Cluster, subject: str, data: commands.NodeHeartbeat) -> None:
    if len(data) > 1:
        try:
            _remember(cluster, subject, statuses_in(cluster, data))
        except Refusal:
            return
    watched = cluster.rm.timers[commands.TIMER_NODES].watched
    if subject in watched:
        watched[subject] = cluster.ms


def _remember(cluster: Cluster, node_id: str, report: ContainerStatuses) -> None:
    nm = cluster.rm.node_managers.get(node_id) or cluster.rm.node_managers.setdefault(node_id, NodeManager())
    for container_id in report.started:
        if container_id not in nm.running:
            nm.newly_launched[container_id] = None
        container = cluster.containers.get(container_id)
        if container and container.state in HOLDING:
            nm.running[container_id] = token_of(cluster.rm.scheduler.attempts[container.app], container)
            cluster.rm.apps[container.app].ran_on.setdefault(node_id, cluster.step)
        else:
            nm.running[container_id] = _late_token(cluster, container_id)
            _note_app(cluster, node_id, container_id)
    for container_id in report.completed:
        if nm.running.pop(container_id, None) is None:
            _note_app(cluster, node_id, container_id)
        nm.newly_launched.pop(container_id, None)
    for container_id, size in report.increased.items():
        if container_id in nm.running:
            nm.running[container_id].size = size


def _late_token(cluster: Cluster, container_id: str) -> ContainerToken:
    rm_app = cluster.rm.apps.get(owners_of_container(container_id)[0])
    return (rm_app.unstarted.pop(container_id, None) if rm_app else None) or ContainerToken(NOTHING, -1, "")


def _note_app(cluster: Cluster, node_id: str, container_id: str) -> None:
    if rm_app := cluster.rm.apps.get(owners_of_container(container_id)[0]):
        rm_app.ran_on.setdefault(node_id, cluster.step)


@decided.before(facts.NODE_REGISTERED)
def note_registration(cluster: Cluster, subject: str, data: facts.NodeRegistered) -> None:
    if "memory_mb" in data:
        _recount(cluster, subject, size_in(data))
    cluster.rm.node_managers[subject].out_of_step = False
    cluster.rm.timers[commands.TIMER_NODES].watched[subject] = cluster.ms


@decided.before(facts.NODE_STATE)
def change_state(cluster: Cluster, subject: str, data: facts.NodeState) -> None:
    if data["trigger"] == "STARTED":
        _start_afresh(cluster, cluster.nodes[subject])
    if data["new"] in NODE.final:
        cluster.rm.timers[commands.TIMER_NODES].watched.pop(subject, None)


def has_left_this_rm(cluster: Cluster, node: Node) -> bool:
    """The RM ignores the containers that such a node brings back, until it meets them in a heartbeat."""
    return node.state in NODE.final and (node.state_seq or 0) > cluster.rm.started_seq


def _start_afresh(cluster: Cluster, node: Node) -> None:
    running, returns = cluster.rm.node_managers[node.id].running, has_left_this_rm(cluster, node)
    cluster.rm.node_managers[node.id] = NodeManager(running, dict.fromkeys(running) if returns else {})
    for rm_app in cluster.rm.apps.values() if returns else ():
        rm_app.ran_on.pop(node.id, None)
    for container_id in running:
        _note_app(cluster, node.id, container_id)


@decided.on(facts.NODE_ADDED)
def add(cluster: Cluster, subject: str, data: NoFields) -> None:
    _count(cluster, size_of(cluster.nodes[subject]), 1)


@decided.on(facts.NODE_REMOVED)
def remove(cluster: Cluster, subject: str, data: NoFields) -> None:
    _count(cluster, size_of(cluster.nodes[subject]), -1)


@decided.before(facts.NODE_RESIZED)
def resize(cluster: Cluster, subject: str, data: facts.NodeResized) -> None:
    _recount(cluster, subject, stated_size(data))


def _recount(cluster: Cluster, node_id: str, size: Size) -> None:
    if (node := cluster.nodes.get(node_id)) and node.scheduled and size != size_of(node):
        _count(cluster, size_of(node), -1)
        _count(cluster, size, 1)


def _count(cluster: Cluster, size: Size, change: int) -> None:
    scheduler = cluster.rm.scheduler
    scheduler.nodes += change
    scheduler.cluster_changed = True
    for resource, (amount,) in by_resource(size).items():
        counts = scheduler.nodes_by_amount.setdefault(resource, {})
        if count := counts.pop(amount, 0) + change:
            counts[amount] = count
    largest = {resource: max(counts, default=0) for resource, counts in scheduler.nodes_by_amount.items()}
    scheduler.largest_node = size_from(largest)


def _nodes_meant(cluster: Cluster, node_id: str) -> list[Node]:
    """Port 0 stands for every node of the host."""
    host, _, port = node_id.rpartition(":")
    if int(port):
        return [cluster.nodes[node_id]] if node_id in cluster.nodes else []
    return [node for node in cluster.nodes.values() if host_of(node.id) == host]


@decided.on(facts.NODE_PARTITIONED)
def set_partition(cluster: Cluster, subject: str, data: facts.NodePartitioned) -> None:
    cluster.rm.scheduler.cluster_changed = True
    for node in _nodes_meant(cluster, subject):
        for container in [cluster.containers[container_id] for container_id in node.containers]:
            if container.state in HOLDING:
                _carry_over(cluster, container, node.partition)


def _carry_over(cluster: Cluster, container: Container, partition: str) -> None:
    app, size = cluster.apps[container.app], size_of(container)
    scheduler_of(cluster).charge(cluster, app, container.partition, minus(NOTHING, size), reorders=False)
    containers.describe(cluster, container.id, {"partition": partition})
    scheduler_of(cluster).charge(cluster, app, partition, size, reorders=False)
    if cluster.rm.apps[app.id].am_container == container.id:
        old_partition = app.partition
        set_am(cluster, app, app.am_size, partition)
        scheduler_of(cluster).move_am(cluster, app, old_partition)


@decided.on(rm_facts.HOST_EXCLUDED)
def exclude(cluster: Cluster, subject: str, data: NoFields) -> None:
    cluster.rm.excluded[subject] = None


@decided.on(rm_facts.NODE_ANSWERED)
def answer(cluster: Cluster, subject: str, data: rm_facts.NodeAnswered) -> None:
    nm = cluster.rm.node_managers[subject]
    for container_id, size in nm.resize.items():
        if container_id in nm.running:
            nm.running[container_id].size = size
    nm.stop, nm.resize = {}, {}


@decided.on(rm_facts.NODE_BACKLOG)
def set_backlog(cluster: Cluster, subject: str, data: rm_facts.NodeBacklog) -> None:
    cluster.rm.node_managers[subject].missed_completions = list(data["containers"])


@decided.on(rm_facts.UNEXPECTED_CONTAINER_REPORTED)
def note_unexpected(cluster: Cluster, subject: str, data: rm_facts.UnexpectedContainerReported) -> None:
    nm = cluster.rm.node_managers[data["node"]]
    nm.newly_launched.pop(subject, None)
    if "stop" in data:
        nm.stop[subject] = None


@decided.before(facts.ATTRIBUTES_CHANGED)
def change_attributes(cluster: Cluster, subject: str, data: facts.AttributesChanged) -> None:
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
