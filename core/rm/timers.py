"""When the timers fire, and what each finds."""

from collections.abc import Callable

from clew.core.rm import attempts, container_updates, containers, nodes
from clew.core.rm.dispatcher import Dispatcher
from clew.core.rm.settings import rm_config
from clew.core.scheduler.java_maps import age, attempt_hash, container_hash, hash_order, node_hash
from clew.core.scheduler.registry import scheduler_of
from clew.core.state.cluster import Cluster
from clew.events import commands, facts
from clew.events.fields import NoFields


def next_ticks(cluster: Cluster) -> list[tuple[int, str]]:
    """Each timer's next time. Of two that fall together, the one with the longer period was set first."""
    timers, ticks = cluster.rm.timers | cluster.rm.scheduler.timers, []
    for name, timer in timers.items():
        periods = max(1, -((timer.last - cluster.ms) // timer.period))
        ticks.append((timer.last + periods * timer.period, name))
    return sorted(ticks, key=lambda tick: (tick[0], -timers[tick[1]].period))


def has_work(cluster: Cluster, name: str) -> bool:
    timer = cluster.rm.timers.get(name)
    return bool(timer.watched) if timer else scheduler_of(cluster).has_work(cluster, name)


def _overdue(dispatcher: Dispatcher, name: str, expiry_ms: int, hash_code: Callable[[str], int]) -> list[str]:
    watched = dispatcher.cluster.rm.timers[name].watched
    return hash_order(
        [key for key, heard in watched.items() if dispatcher.ms > heard + expiry_ms], hash_code, len(watched)
    )


def expire_tokens(dispatcher: Dispatcher, data: NoFields) -> None:
    expiry_ms = rm_config(dispatcher.cluster).token_expiry_ms
    for container_id in _overdue(dispatcher, commands.TIMER_TOKENS, expiry_ms, lambda key: container_hash(key) << 16):
        container = dispatcher.cluster.containers[container_id]
        increase = container.state == "RUNNING"
        dispatcher.emit(facts.TOKEN_EXPIRED, container_id, {"increase": increase, "timeout_s": expiry_ms // 1000})
        if increase:
            container_updates.roll_back(dispatcher, container)
        else:
            attempts.end_container(dispatcher, container, containers.EXPIRY)


def expire_ams(dispatcher: Dispatcher, data: NoFields, name: str = commands.TIMER_AMS) -> None:
    expiry_ms = rm_config(dispatcher.cluster).am_expiry_ms
    for attempt_id in _overdue(dispatcher, name, expiry_ms, attempt_hash):
        dispatcher.emit(facts.LIVENESS_EXPIRED, attempt_id, {"timeout_s": expiry_ms // 1000})
        attempts.expire(dispatcher, dispatcher.cluster.attempts[attempt_id])


def expire_nodes(dispatcher: Dispatcher, data: NoFields) -> None:
    expiry_ms = rm_config(dispatcher.cluster).node_expiry_ms
    for node_id in _overdue(dispatcher, commands.TIMER_NODES, expiry_ms, node_hash):
        dispatcher.emit(facts.LIVENESS_EXPIRED, node_id, {"timeout_s": expiry_ms // 1000})
        nodes.deactivate(dispatcher, dispatcher.cluster.nodes[node_id], "EXPIRE")


def expire_lifetimes(dispatcher: Dispatcher, data: NoFields) -> None:
    """One that has reported its outcome is left to finish."""
    cluster = dispatcher.cluster
    ends = cluster.rm.timers[commands.TIMER_LIFETIMES].watched
    for app_id in sorted((app_id for app_id, until_ms in ends.items() if dispatcher.ms > until_ms), key=age):
        if (app := cluster.apps[app_id]).state != "FINISHING":
            attempts.kill(
                dispatcher, app, "Application is killed by ResourceManager as it has exceeded the lifetime period."
            )
