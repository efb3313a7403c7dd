"""The NodeManagers of a simulation. A heartbeat that could change nothing is not sent, which is most of them."""

from bisect import bisect_left
from dataclasses import dataclass, field

from clew.core.state.cluster import ROOT
from clew.core.state.entities import Size
from clew.core.state.sizes import size_fields
from clew.events import commands
from clew.simulate.whatif.simulated_rm import SimulatedRM
from clew.simulate.workload.heartbeats import Heartbeats

_STOPPED = -106


@dataclass(slots=True)
class _Node:
    id: str
    heartbeats: Heartbeats
    report: commands.NodeHeartbeat  # What its next heartbeat will say.
    is_due: bool = False
    last_ms: int = -1
    running: set[str] = field(default_factory=set)


class NMSimulator:
    def __init__(self, rm: SimulatedRM, heartbeats: dict[str, Heartbeats]) -> None:
        self._rm, self._heartbeats = rm, heartbeats
        self._recorded = {node: set(times.recorded()) for node, times in heartbeats.items()}
        self._any_recorded = sorted(ms for times in self._recorded.values() for ms in times)
        self._nodes: dict[str, _Node] = {}
        self._asleep: dict[str, _Node] = {}

    def register(self, data: commands.NodeRegister) -> None:
        if "action" not in self._rm.send(commands.NODE_REGISTER, data):
            key = data["node"]
            self._nodes[key] = _Node(key, self._heartbeats[key], {"node": key})
            self._wake(self._nodes[key])

    def unregister(self, data: commands.NodeCommand) -> None:
        self._asleep.pop(data["node"], None)
        if self._nodes.pop(data["node"], None):
            self._rm.send(commands.NODE_UNREGISTER, data)

    def start(self, node_id: str, container: str) -> None:
        if node := self._nodes.get(node_id):
            node.running.add(container)
            node.report.setdefault("started", []).append(container)
            self._wake(node)

    def exit(self, node_id: str, container: str, exit_status: int = 0) -> None:
        if (node := self._nodes.get(node_id)) and container in node.running:
            node.running.remove(container)
            with_status = commands.Completion(container=container, exit_status=exit_status)
            node.report.setdefault("completed", []).append(with_status if exit_status else {"container": container})
            self._wake(node)

    def grow(self, node_id: str, container: str, size: Size) -> None:
        if node := self._nodes.get(node_id):
            others = [one for one in node.report.get("increased", ()) if one["container"] != container]
            node.report["increased"] = [
                *others,
                size_fields(size, container=container),
            ]
            self._wake(node)

    def offer(self, node_id: str, size: Size) -> bool:
        """A heartbeat out of turn, if the node has room. One without room would be reserved."""
        node = self._rm.cluster.nodes.get(node_id)
        if node is None or node_id not in self._nodes or (node.memory_mb or 0) - node.usage.allocated_mb < size[0]:
            return False
        before = node.usage.containers
        self._rm.send(commands.NODE_HEARTBEAT, {"node": node_id})
        return node.usage.containers > before

    def collect_stops(self, node_id: str) -> None:
        """The RM has a container for it to stop."""
        if node := self._nodes.get(node_id):
            self._wake(node)

    def wake_if_pending(self) -> None:
        """Something has changed, so a node that had nothing to give may now."""
        if self._asleep and self._has_pending():
            for node in list(self._asleep.values()):
                self._wake(node)

    def _has_pending(self) -> bool:
        usages = self._rm.cluster.queues[ROOT].usage.values()
        return any(usage.pending_mb or usage.pending_vcores or usage.reservations for usage in usages)

    def _was_silent(self, node: _Node) -> bool:
        """A scenario leaves out idle heartbeats, so they are filled in, but not for one node while others report."""
        now, recorded = self._rm.now, self._recorded[node.id]
        if not recorded or now in recorded:
            return node.heartbeats.is_doubtful(now)
        index = bisect_left(self._any_recorded, now)
        return index < len(self._any_recorded) and self._any_recorded[index] - now <= node.heartbeats.period_ms

    def _wake(self, node: _Node) -> None:
        if not node.is_due:
            node.is_due = True
            self._asleep.pop(node.id, None)
            earliest_ms = max(self._rm.now, self._rm.opening_ms, node.last_ms + 1)
            self._rm.at(node.heartbeats.at_or_after(earliest_ms), self._heartbeat, node)

    def _heartbeat(self, node: _Node) -> None:
        if self._nodes.get(node.id) is not node:
            return
        node.is_due, node.last_ms = False, self._rm.now
        self._asleep[node.id] = node
        report, node.report = node.report, {"node": node.id}
        has_news = len(report) > 1 or self._rm.cluster.rm.node_managers[node.id].stop
        if not has_news and self._has_pending() and self._was_silent(node):
            self._wake(node)
        elif has_news or self._has_pending():
            reply = self._rm.send(commands.NODE_HEARTBEAT, report)
            if "action" in reply:
                del self._nodes[node.id]
                self._asleep.pop(node.id, None)
            for container in reply.get("stop", ()):
                self.exit(node.id, container, _STOPPED)
