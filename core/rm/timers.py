"""When the timers fire, and what each finds."""

from collections.abc import Callable

from clew.core.rm import attempts, container_updates, containers, nodes
from clew.core.rm.dispatcher import Dispatcher
from clew.core.rm.effects import PREEMPTION
from clew.core.scheduler.capacity.context import settings_of
from clew.core.scheduler.java_maps import attempt_hash, container_hash, hash_order, node_hash
from clew.core.state.cluster import Cluster
from clew.events.shapes import Data


def next_ticks(cluster: Cluster) -> list[tuple[int, str]]:
    """Each timer's next time. Of two that fall together, the one with the longer period was set first."""
    timers, ticks = cluster.rm.timers, []
    for name, timer in timers.items():
        periods = max(1, -((timer.last - cluster.ms) // timer.period))
        ticks.append((timer.last + periods * timer.period, name))
    return sorted(ticks, key=lambda tick: (tick[0], -timers[tick[1]].period))


def has_work(cluster: Cluster, name: str) -> bool:
    if name == PREEMPTION:
        return bool(cluster.rm.scheduler.claims and cluster.rm.scheduler.nodes)
    return bool(cluster.rm.timers[name].watched)


def _overdue(dispatcher: Dispatcher, name: str, expiry_ms: int, hash_code: Callable[[str], int]) -> list[str]:
    watched = dispatcher.cluster.rm.timers[name].watched
    return hash_order(
        [key for key, heard in watched.items() if dispatcher.ms > heard + expiry_ms], hash_code, len(watched)
    )


def expire_tokens(dispatcher: Dispatcher, data: Data) -> None:
    expiry_ms = settings_of(dispatcher.cluster).token_expiry_ms
    for container_id in _overdue(dispatcher, "timer.tokens", expiry_ms, lambda key: container_hash(key) << 16):
        container = dispatcher.cluster.containers[container_id]
        increase = container.state == "RUNNING"
        dispatcher.emit("token.expired", container_id, {"increase": increase, "timeout_s": expiry_ms // 1000})
        if increase:
            container_updates.roll_back(dispatcher, container)
        else:
            attempts.end_container(dispatcher, container, containers.EXPIRY)


def expire_masters(dispatcher: Dispatcher, data: Data, name: str = "timer.masters") -> None:
    expiry_ms = settings_of(dispatcher.cluster).am_expiry_ms
    for attempt_id in _overdue(dispatcher, name, expiry_ms, attempt_hash):
        dispatcher.emit("liveness.expired", attempt_id, {"timeout_s": expiry_ms // 1000})
        attempts.expire(dispatcher, dispatcher.cluster.attempts[attempt_id])


def expire_finishing(dispatcher: Dispatcher, data: Data) -> None:
    expire_masters(dispatcher, data, "timer.finishing")


def expire_nodes(dispatcher: Dispatcher, data: Data) -> None:
    expiry_ms = settings_of(dispatcher.cluster).node_expiry_ms
    for node_id in _overdue(dispatcher, "timer.nodes", expiry_ms, node_hash):
        dispatcher.emit("liveness.expired", node_id, {"timeout_s": expiry_ms // 1000})
        nodes.deactivate(dispatcher, dispatcher.cluster.nodes[node_id], "EXPIRE", "LOST")
