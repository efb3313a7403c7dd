"""What a workload ran on: the nodes, partitions and settings, and when each changed."""

from collections import defaultdict
from collections.abc import Collection
from operator import itemgetter

from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import Cluster
from clew.core.state.sizes import Size, size_fields
from clew.events import checkpoint_facts, commands, debug_facts, facts, log_facts, observations
from clew.events.definition import D, DataOf, EventType
from clew.events.shapes import Timed
from clew.simulate.workload.attempts import Work
from clew.simulate.workload.heartbeats import Heartbeats, usual_gap
from clew.simulate.workload.implied_settings import backdate_templates
from clew.simulate.workload.model import command
from clew.simulate.workload.observers import Observers, on
from clew.simulate.workload.unnamed_nodes import find_nodes

_HEARTBEAT = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"
_RECOVERY_WAIT_MS = 10_000


class ClusterChanges:
    """A restart is no command here. It shows as a silence of the nodes, and the loss of those that never came back."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.settings: list[tuple[int, dict[str, str]]] = []
        self._commands: list[Timed] = []
        self._present: dict[str, Size] = {}
        self._ever: set[str] = set()
        self._partitions: set[str] = set()
        self._awaited: dict[str, int] = {}
        self._heartbeat_times = defaultdict[str, list[int]](list)
        self._silences = defaultdict[str, list[tuple[int, int]]](list)
        self._last_heartbeat_ms = 0
        self._logged_heartbeats = defaultdict[str, list[int]](list)
        self.observers: Observers = {
            **on(facts.SETTINGS_CHANGED, self._settings),
            **on(log_facts.QUEUES_APPLIED, self._refresh),
            **on(facts.APP_ENQUEUED, self._templates),
            **on(checkpoint_facts.CLUSTER_RESTATED, self._checkpoint),
            **on(facts.RM_STARTED, self._restart),
            **on(facts.PARTITION_ADDED, self._partition),
            **on(facts.NODE_PARTITIONED, self._label),
            **on(facts.NODE_ADDED, self._arrival),
            **on(checkpoint_facts.NODE_RESTATED, self._arrival),
            **on(facts.NODE_RESIZED, self._resize),
            **on(facts.NODE_REGISTERED, self._resize),
            **on(facts.NODE_REMOVED, self._departure),
            **on(facts.NODE_STATE, self._state),
            **on(commands.NODE_HEARTBEAT, self._heartbeat),
            **on(debug_facts.NODE_UPDATED, self._logged_heartbeat),
            **on(facts.LIVENESS_EXPIRED, self._expiry),
        }

    def infer_heartbeats(self, node: str, *times: int) -> None:
        """A log shows a heartbeat only through the containers that it started, ended or was granted."""
        if times and not self._cluster.known.heartbeats:
            self._heartbeat_times[node] += times
            self._last_heartbeat_ms = max(self._last_heartbeat_ms, *times)

    def take_opening(self) -> None:
        """What is there when the period begins."""
        self._checkpoint("", None)
        for key, node in self._cluster.nodes.items():
            self._arrival(key, None)
            if node.state == "DECOMMISSIONING" and key in self._present:
                self._add(commands.NODE_DECOMMISSION, {"node": key, "graceful": True}, self._cluster.ms + 1)

    def see_at_work(self, node: str) -> None:
        """In a log that begins in mid-life, a node that is first seen at work was there from the start."""
        if node not in self._present:
            self._arrival(node, None, None if node in self._ever else 0)

    def take_state(self) -> None:
        """After a poll, which can change any of it with no event of its own."""
        cluster = self._cluster
        if not self.settings or self.settings[-1][1] != cluster.settings:
            for name, value in cluster.settings.items():
                for _, earlier in self.settings if name.endswith(observations.IMPLIED) else ():
                    earlier.setdefault(name, value)  # It held before a poll could tell.
            self._settings("", None)
        for name in cluster.partitions.keys() - self._partitions:
            self._partition(name, None)
        is_first = not cluster.polls.previous_ms and cluster.started is None
        for key, node in cluster.nodes.items():
            if node.scheduled:
                self._arrival(key, None, 0 if is_first and key not in self._ever else None)
            else:
                self._departure(key, None)

    def as_commands(self) -> list[Timed]:
        gone = [command(ms, commands.NODE_UNREGISTER, {"node": node}) for node, ms in self._awaited.items()]
        return sorted(self._commands + gone, key=itemgetter(0))

    def heartbeats(self, work: Collection[Work]) -> tuple[dict[str, Heartbeats], int]:
        series = [sorted(set(times)) for times in self._heartbeat_times.values()]
        stated = self._cluster.settings.get(_HEARTBEAT, "")
        period_ms = max(1, int(stated)) if stated.isdecimal() else 1000
        is_complete = self._cluster.known.heartbeats
        if is_complete:
            period_ms = usual_gap(series, 0.5, period_ms)
        elif self._logged_heartbeats:
            period_ms = usual_gap(self._logged_heartbeats.values(), 0.5, period_ms)
        elif (seen_ms := usual_gap(series, 0.25, period_ms)) <= 3 * period_ms:  # A quiet log says little of the pace.
            period_ms = seen_ms
        seen = {node: self._heartbeat_times[node] for node in self._ever}
        find_nodes(work, seen, period_ms)
        grants = [] if is_complete else sorted({one.granted for one in work} & set().union(*seen.values()))
        heartbeats = {
            node: Heartbeats(self._heartbeat_times[node], period_ms, self._silences[node], is_complete, grants)
            for node in self._ever
        }
        return heartbeats, period_ms

    def _add(self, kind: EventType[D], data: DataOf[D], ms: int | None = None) -> None:
        self._commands.append(command(self._cluster.ms if ms is None else ms, kind, data))

    def _settings(self, subject: str, data: object) -> None:
        if self.settings and (not self._ever or self.settings[-1][0] == self._cluster.ms):
            self.settings.pop()
        self.settings.append((self._cluster.ms, dict(self._cluster.settings)))

    def _refresh(self, subject: str, data: object) -> None:
        self._settings(subject, data)
        self._templates(subject, data)

    def _templates(self, subject: str, data: object) -> None:
        backdate_templates(self._cluster, (earlier for _, earlier in self.settings))

    def _checkpoint(self, subject: str, data: object) -> None:
        self._settings(subject, data)
        for name in self._cluster.partitions:
            self._partition(name, data)

    def _restart(self, subject: str, data: object) -> None:
        now = self._cluster.ms
        self._awaited = dict.fromkeys(self._present, now) | self._awaited
        if any(app.state == "FORGOTTEN" and app.since == now for app in self._cluster.apps.values()):
            for node in self._present:
                self._silences[node].append((self._last_heartbeat_ms, now + _RECOVERY_WAIT_MS))

    def _partition(self, subject: str, data: object) -> None:
        self._partitions.add(subject)
        self._add(commands.PARTITIONS_ADD, {"partition": subject, "exclusive": self._cluster.partitions[subject]})

    def _label(self, subject: str, data: facts.NodePartitioned) -> None:
        if data["partition"]:
            self._partition(data["partition"], data)
        for node in self._present:
            if subject in (node, node.rpartition(":")[0], node.rpartition(":")[0] + ":0"):
                self._add(commands.NODE_PARTITION, {"node": node, "partition": data["partition"]})

    def _arrival(self, subject: str, data: object, ms: int | None = None) -> None:
        node = self._cluster.nodes[subject]
        self._awaited.pop(subject, None)
        if subject in self._present or not node.scheduled or not node.memory_mb or ":" not in subject:
            self._resize(subject, data)
            return
        self._present[subject] = size_of(node)
        self._ever.add(subject)
        if node.partition:
            self._add(commands.NODE_PARTITION, {"node": subject, "partition": node.partition}, ms)
        rack = node.rack or commands.DEFAULT_RACK
        size: Size = node.memory_mb, node.vcores or 1, *node.custom
        self._add(
            commands.NODE_REGISTER,
            size_fields(size, node=subject, rack=rack),
            ms,
        )

    def _resize(self, subject: str, data: object) -> None:
        for key in [subject] if ":" in subject else [key for key in self._present if key.startswith(f"{subject}:")]:
            node = self._cluster.nodes[key]
            size = size_of(node)
            if self._present.get(key, size) != size and node.state != "DECOMMISSIONING":
                self._present[key] = size
                self._add(commands.NODE_RESIZE, size_fields(size, node=key))

    def _departure(self, subject: str, data: object) -> None:
        if self._present.pop(subject, None):
            self._add(commands.NODE_UNREGISTER, {"node": subject})

    def _state(self, subject: str, data: facts.NodeState) -> None:
        if data["new"] == "DECOMMISSIONING" and subject in self._present:
            self._add(commands.NODE_DECOMMISSION, {"node": subject, "graceful": True})

    def _heartbeat(self, subject: str, data: object) -> None:
        self._heartbeat_times[subject].append(self._cluster.ms)
        self._last_heartbeat_ms = self._cluster.ms

    def _logged_heartbeat(self, subject: str, data: object) -> None:
        self._logged_heartbeats[subject].append(self._cluster.ms)
        self._heartbeat(subject, data)

    def _expiry(self, subject: str, data: facts.LivenessExpired) -> None:
        if subject in self._present:
            now, last_ms = self._cluster.ms, max(self._heartbeat_times[subject], default=0)
            self._silences[subject].append((max(last_ms, now - data.get("timeout_s", 600) * 4000 // 3), now + 1))
