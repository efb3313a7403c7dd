"""Which containers the FairScheduler takes for a starved application."""

from collections import defaultdict
from collections.abc import Iterator

from clew.core.config.arithmetic import add_up
from clew.core.scheduler.fair import policies, update
from clew.core.scheduler.fair.context import allocated, queue_settings, settings_of, whole_of
from clew.core.scheduler.fair.limits import remainder
from clew.core.scheduler.java_maps import container_hash, hash_order, node_hash, text_hash
from clew.core.scheduler.protocol import Emitter
from clew.core.scheduler.resource_calculator import minus, plus, times, within
from clew.core.scheduler.usage import host_of, size_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, NOTHING, App, Ask, Container, Node, Size
from clew.core.state.ledger import HOLDING
from clew.events import fair_facts, rm_facts


def choose_victims(dispatcher: Emitter) -> None:
    """Each container that a starved application lacks gets its room on one node."""
    cluster, state = dispatcher.cluster, dispatcher.cluster.rm.scheduler.fair
    for app_id in state.starved:
        noted = state.apps[app_id]
        lacks: fair_facts.Starvation = {
            "fair_share_mb": noted.fair_share_starvation[0],
            "min_share_mb": noted.min_share_starvation[0],
        }
        dispatcher.emit(fair_facts.APP_STARVED, app_id, lacks)
        nodes = [cluster.nodes[node] for node in hash_order(state.nodes, node_hash, state.most_nodes)]
        for place, ask in _starved_asks(cluster, cluster.apps[app_id], nodes):
            for _ in range(ask.count):
                if not (victims := _victims_for(cluster, place, ask, nodes)):
                    break
                for victim in victims:
                    dispatcher.emit(rm_facts.PREEMPTION_WARNED, victim.id, {"for_app": app_id})


def _starved_asks(cluster: Cluster, app: App, nodes: list[Node]) -> Iterator[tuple[str, Ask]]:
    """As many of its asks as its starvation covers, by memory. Of a host, its rack and `*`, only the first counts."""
    lack = update.starvation(cluster, app.id)
    for key in hash_order(app.demands, lambda key: _key_hash(app.demands[key].priority)):
        asks = app.demands[key].asks
        counted: list[str] = []
        for place in hash_order(asks, text_hash):
            ask, named = asks[place], _named(place, nodes)
            if not named or any(_overlap(place, other, nodes) for other in counted if asks[other].size == ask.size):
                continue
            counted.append(place)
            if count := min(ask.count, lack[0] // max(1, ask.size[0])):
                yield place, Ask(count, ask.size, ask.relax or count < ask.count)
                lack = remainder(lack, times(ask.size, count))


def _key_hash(priority: int) -> int:
    """Hadoop's hash code of the key under which it keeps the asks of one priority."""
    return (517861 * 9511 + priority) * 31 * 31


def _named(place: str, nodes: list[Node]) -> list[Node]:
    return nodes if place == ANYWHERE else [node for node in nodes if place in (host_of(node.id), node.rack)]


def _overlap(place: str, other: str, nodes: list[Node]) -> bool:
    return not {node.id for node in _named(place, nodes)}.isdisjoint(node.id for node in _named(other, nodes))


def _victims_for(cluster: Cluster, place: str, ask: Ask, nodes: list[Node]) -> list[Container]:
    """An ask leaves the nodes that it names only to spare an AM."""
    named = _named(place, nodes)
    best = _fewest_ams(cluster, ask.size, named)
    if best and ask.relax and place != ANYWHERE and _ams(cluster, best):
        spare = _fewest_ams(cluster, ask.size, [node for node in nodes if node not in named])
        if spare is not None and _ams(cluster, spare) < _ams(cluster, best):
            return spare
    return best or []


def _fewest_ams(cluster: Cluster, size: Size, nodes: list[Node]) -> list[Container] | None:
    best = None
    for node in nodes:
        victims = _victims_on(cluster, node, size)
        if victims is not None and (best is None or _ams(cluster, victims) < _ams(cluster, best)):
            best = victims
            if not _ams(cluster, best):
                break
    return best


def _is_am(cluster: Cluster, container: Container) -> bool:
    return cluster.attempts[container.attempt].am_container == container.id


def _ams(cluster: Cluster, containers: list[Container]) -> int:
    return sum(_is_am(cluster, container) for container in containers)


def _victims_on(cluster: Cluster, node: Node, size: Size) -> list[Container] | None:
    """None if the node cannot make the room. Hadoop takes one victim before it looks whether any is needed."""
    scheduler = cluster.rm.scheduler
    noted, usage = scheduler.fair.nodes[node.id], node.usage
    promised = add_up([usage.reserved, *noted.preempted_for.values()])
    room = remainder(minus(size_of(node), usage.allocated), promised)
    held = [cluster.containers[key] for key in hash_order(node.containers, container_hash, noted.most_containers)]
    held = [one for one in held if one.id not in scheduler.warned and one.app in cluster.rm.apps]
    ams = [one for one in held if _is_am(cluster, one)]
    victims, taken = [], defaultdict[str, Size](lambda: NOTHING)
    for container in [*(one for one in reversed(held) if one not in ams), *ams]:
        if _can_lose(cluster, container, taken[container.app]):
            victims.append(container)
            taken[container.app] = plus(taken[container.app], size_of(container))
            room = plus(room, size_of(container))
        if within(size, room):
            return victims
    return None


def _can_lose(cluster: Cluster, container: Container, taken: Size) -> bool:
    """Its application must stay at or above its own fair share without it, and without those already chosen."""
    app, scheduler = cluster.apps[container.app], cluster.rm.scheduler
    queue = queue_settings(cluster, app.queue)
    if container.state not in HOLDING or not queue.preemptable:
        return False
    if _is_am(cluster, container) and not settings_of(cluster).preempts_ams(queue.path):
        return False
    doomed = [size_of(cluster.containers[one]) for one in scheduler.attempts[app.id].warnings]
    rest = minus(allocated(app.usage), add_up([size_of(container), taken, *doomed]))
    return not policies.is_below(queue.policy, rest, scheduler.fair.apps[app.id].share, whole_of(cluster))
