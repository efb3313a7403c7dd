"""When the timers fire, and what each finds."""

from collections.abc import Callable

from clew.core.rm import attempts, containers, nodes, resizing
from clew.core.rm.effects import PREEMPTION
from clew.core.rm.turn import Turn
from clew.core.scheduler.frame import settings_of
from clew.core.scheduler.java import attempt_hash, container_hash, hash_order, node_hash
from clew.core.state import Cluster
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


def _overdue(turn: Turn, name: str, expiry_ms: int, hash_code: Callable[[str], int]) -> list[str]:
    watched = turn.cluster.rm.timers[name].watched
    return hash_order([key for key, heard in watched.items() if turn.ms > heard + expiry_ms], hash_code, len(watched))


def expire_tokens(turn: Turn, data: Data) -> None:
    expiry_ms = settings_of(turn.cluster).token_expiry_ms
    for container_id in _overdue(turn, "timer.tokens", expiry_ms, lambda key: container_hash(key) << 16):
        container = turn.cluster.containers[container_id]
        increase = container.state == "RUNNING"
        turn.emit("token.expired", container_id, {"increase": increase, "timeout_s": expiry_ms // 1000})
        if increase:
            resizing.roll_back(turn, container)
        else:
            attempts.end_container(turn, container, containers.EXPIRY)


def expire_masters(turn: Turn, data: Data, name: str = "timer.masters") -> None:
    expiry_ms = settings_of(turn.cluster).am_expiry_ms
    for attempt_id in _overdue(turn, name, expiry_ms, attempt_hash):
        turn.emit("liveness.expired", attempt_id, {"timeout_s": expiry_ms // 1000})
        attempts.expire(turn, turn.cluster.attempts[attempt_id])


def expire_finishing(turn: Turn, data: Data) -> None:
    expire_masters(turn, data, "timer.finishing")


def expire_nodes(turn: Turn, data: Data) -> None:
    expiry_ms = settings_of(turn.cluster).node_expiry_ms
    for node_id in _overdue(turn, "timer.nodes", expiry_ms, node_hash):
        turn.emit("liveness.expired", node_id, {"timeout_s": expiry_ms // 1000})
        nodes.deactivate(turn, turn.cluster.nodes[node_id], "EXPIRE", "LOST")
