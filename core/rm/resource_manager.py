"""The built-in ResourceManager: commands in, replies and events out."""

from collections.abc import Callable
from functools import partial
from typing import Any

from clew.core.rm import admin, am_service, apps, attributes, heartbeats, nodes, restarts, scheduling, timers
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.rm.lookup import container_named
from clew.core.scheduler.protocol import Refusal
from clew.core.state.cluster import Cluster
from clew.events import commands, rm_facts
from clew.events.definition import D, EventType
from clew.events.errors import ClewError
from clew.events.ids import app_id
from clew.events.shapes import Data, Timed

SCHEDULER_VERSION = 2
"""Raise this with any change to the facts that a command leads to."""

_Handler = Callable[[Dispatcher, Any], Reply | None]


def _handler(kind: EventType[D], decide: Callable[[Dispatcher, D], Reply | None]) -> tuple[str, _Handler]:
    return kind, decide


_HANDLERS = dict(
    [
        _handler(commands.START, restarts.start),
        _handler(commands.RM_RESTART, restarts.restart),
        _handler(commands.WAIT, lambda dispatcher, data: None),
        _handler(commands.NODE_REGISTER, nodes.register),
        _handler(commands.NODE_HEARTBEAT, heartbeats.heartbeat),
        _handler(commands.NODE_UNREGISTER, nodes.unregister),
        _handler(commands.NODE_RESIZE, nodes.resize),
        _handler(commands.NODE_DECOMMISSION, nodes.decommission),
        _handler(commands.NODE_PARTITION, admin.partition_node),
        _handler(commands.PARTITIONS_ADD, admin.add_partition),
        _handler(commands.QUEUES_REFRESH, admin.refresh_queues),
        _handler(commands.APP_SUBMIT, apps.submit),
        _handler(commands.APP_KILL, apps.kill),
        _handler(commands.APP_MOVE, apps.move),
        _handler(commands.APP_PRIORITY, apps.prioritize),
        _handler(commands.AM_LAUNCH, am_service.launch),
        _handler(commands.AM_REGISTER, am_service.register),
        _handler(commands.AM_ALLOCATE, am_service.allocate),
        _handler(commands.AM_FINISH, am_service.finish),
        _handler(commands.CONTAINER_KILL, admin.kill_container),
        _handler(commands.ATTRIBUTES_ADD, attributes.add),
        _handler(commands.ATTRIBUTES_REPLACE, attributes.replace),
        _handler(commands.ATTRIBUTES_REMOVE, attributes.remove),
        _handler(commands.ATTRIBUTES_LIST, attributes.list_keys),
        _handler(commands.TIMER_TOKENS, timers.expire_tokens),
        _handler(commands.TIMER_AMS, timers.expire_ams),
        _handler(commands.TIMER_FINISHING, partial(timers.expire_ams, name=commands.TIMER_FINISHING)),
        _handler(commands.TIMER_NODES, timers.expire_nodes),
        _handler(commands.TIMER_LIFETIMES, timers.expire_lifetimes),
    ]
)


class ResourceManager:
    """Keeps nothing that matters: it can be made from the cluster at any position between two commands."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._dispatcher = Dispatcher(cluster)
        self._quiet_until = 0

    def due(self, until_ms: int) -> Timed | None:
        """The next timer to fire, if it is due by then. One with nothing to look at does not fire."""
        if until_ms < self._quiet_until:
            return None
        ticks = timers.next_ticks(self.cluster)
        self._quiet_until = ticks[0][0] if ticks else 0
        for ms, name in ticks:
            if ms <= until_ms and timers.has_work(self.cluster, name):
                return ms, name, None, {}
        for name, timer in self.cluster.rm.scheduler.timers.items():
            if timer.punctual and until_ms > timer.last and (until_ms - timer.last) % timer.period == 0:
                return until_ms, name, None, {}
        return None

    def execute(self, ms: int, op: str, data: Data) -> tuple[Reply, list[Timed]]:
        """Decides one valid command. The events, which begin with the command itself, are already applied."""
        if op == commands.START or self.cluster.started is None:
            self._check_start(op, data)
        dispatcher = self._dispatcher
        dispatcher.ms, dispatcher.events = ms, []
        subject = data.get("node") or self._subject(op, data)
        dispatcher.emit(op, subject, data)  # type: ignore[arg-type]  # The caller has validated it.
        try:
            decide = _HANDLERS.get(op)
            reply = (decide(dispatcher, data) if decide else scheduling.run_timer(dispatcher, op)) or {}
        except Refusal as refusal:
            reply = {"error": refusal.error, "message": refusal.message}
            dispatcher.emit(
                rm_facts.COMMAND_REFUSED, subject, {"op": op, "error": refusal.error, "message": refusal.message}
            )
        while dispatcher.postponed:
            dispatcher.postponed.popleft()()
        if subject is None:  # Only such a command can start a timer.
            self._quiet_until = 0
        return reply, dispatcher.events

    def _check_start(self, op: str, data: Data) -> None:
        if op != commands.START:
            raise ClewError(f"{op} came before start")
        if self.cluster.started is not None:
            raise ClewError("the RM has already started; rm.restart starts it again")
        restarts.check_settings(data.get("conf", {}))

    def _subject(self, op: str, data: Data) -> str | None:
        cluster = self.cluster
        if op == commands.APP_SUBMIT:
            return app_id(cluster.cluster_ms or 0, cluster.rm.last_app + 1)
        if "app" in data:
            return cluster.rm.names.get(data["app"])
        if op != commands.CONTAINER_KILL:
            return data.get("host") or data.get("partition")
        try:
            return container_named(cluster, data["container"])
        except Refusal:
            return None
