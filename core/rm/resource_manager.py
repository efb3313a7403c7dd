"""The built-in ResourceManager: commands in, replies and events out."""

from collections.abc import Callable

from clew.core.config import read_config
from clew.core.rm import admin, am_service, apps, attributes, heartbeats, nodes, preemption, restarts, timers
from clew.core.rm.dispatcher import Dispatcher, Reply, Timed
from clew.core.rm.lookup import Refusal, container_named
from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.events.ids import app_id
from clew.events.shapes import Data

SCHEDULER_VERSION = 2
"""Raise this with any change to the facts that a command leads to."""

_DECIDERS: dict[str, Callable[[Dispatcher, Data], Reply | None]] = {
    "start": restarts.start,
    "rm.restart": restarts.restart,
    "wait": lambda dispatcher, data: None,
    "node.register": nodes.register,
    "node.heartbeat": heartbeats.heartbeat,
    "node.unregister": nodes.unregister,
    "node.resize": nodes.resize,
    "node.decommission": nodes.decommission,
    "node.partition": admin.partition_node,
    "partitions.add": admin.add_partition,
    "queues.refresh": admin.refresh_queues,
    "app.submit": apps.submit,
    "app.kill": apps.kill,
    "app.move": apps.move,
    "app.priority": apps.prioritize,
    "am.launch": am_service.launch,
    "am.register": am_service.register,
    "am.allocate": am_service.allocate,
    "am.finish": am_service.finish,
    "container.kill": admin.kill_container,
    "attributes.add": attributes.add,
    "attributes.replace": attributes.replace,
    "attributes.remove": attributes.remove,
    "attributes.list": attributes.list_keys,
    "timer.tokens": timers.expire_tokens,
    "timer.masters": timers.expire_masters,
    "timer.finishing": timers.expire_finishing,
    "timer.nodes": timers.expire_nodes,
    "timer.preemption": preemption.preempt,
}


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
        return None

    def execute(self, ms: int, op: str, data: Data) -> tuple[Reply, list[Timed]]:
        """Decides one valid command. The events, which begin with the command itself, are already applied."""
        if op == "start" or self.cluster.started is None:
            self._check_start(op, data)
        dispatcher = self._dispatcher
        dispatcher.ms, dispatcher.events = ms, []
        subject = data.get("node") or self._subject(op, data)
        dispatcher.emit(op, subject, data)
        try:
            reply = _DECIDERS[op](dispatcher, data) or {}
        except Refusal as refusal:
            reply = {"error": refusal.error, "message": refusal.message}
            dispatcher.emit("command.refused", subject, {"op": op, **reply})
        while dispatcher.postponed:
            dispatcher.postponed.popleft()()
        if subject is None:  # Only such a command can start a timer.
            self._quiet_until = 0
        return reply, dispatcher.events

    def _check_start(self, op: str, data: Data) -> None:
        if op != "start":
            raise ClewError(f"{op} came before start")
        if self.cluster.started is not None:
            raise ClewError("the RM has already started; rm.restart starts it again")
        read_config(data.get("conf", {}))

    def _subject(self, op: str, data: Data) -> str | None:
        cluster = self.cluster
        if op == "app.submit":
            return app_id(cluster.cluster_ms or 0, cluster.rm.last_app + 1)
        if "app" in data:
            return cluster.rm.names.get(data["app"])
        if op != "container.kill":
            return data.get("host") or data.get("partition")
        try:
            return container_named(cluster, data["container"])
        except Refusal:
            return None
