"""One pass over a store, which notes what each application did and when."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from clew.core.config.arithmetic import Size
from clew.core.fold.apply import apply
from clew.core.scheduler.state import ANYWHERE
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Attempt, Container
from clew.core.state.ledger import HOLDING
from clew.events.shapes import Data
from clew.simulate.whatif.cluster_changes import ClusterChanges
from clew.simulate.whatif.headroom import HeadroomHistory
from clew.simulate.whatif.metrics import AppMetrics
from clew.simulate.whatif.workload import TaskKind
from clew.store.reader import Reader, decode_data


@dataclass(slots=True)
class Work:
    """One container's worth of demand. Only a run shows its ask, and only a granted one has a container."""

    kind: TaskKind | None = None
    asked: int | None = None
    container: Container | None = None
    granted: int = 0
    acquired: int | None = None
    ran: bool = False
    freed: int | None = None
    size: Size | None = None
    resizes: tuple[tuple[int, Size], ...] = ()


@dataclass
class AttemptHistory:
    """One attempt. `reached` has the time at which it first got to each step."""

    attempt: Attempt
    first_ms: int
    reached: dict[str, int] = field(default_factory=dict)
    calls: list[int] = field(default_factory=list)
    work: list[Work] = field(default_factory=list)
    waiting: defaultdict[int, deque[Work]] = field(default_factory=lambda: defaultdict(deque))
    reserved: list[int] = field(default_factory=list)
    withdrawn: list[tuple[int, Work]] = field(default_factory=list)
    blacklists: list[tuple[int, Data]] = field(default_factory=list)


MOST_ASKED = 100_000
"""Of one ask. An AM that wants all it can get may name any count."""

_STEPS = {"ALLOCATED_SAVING": "granted", "LAUNCHED": "launched", "RUNNING": "registered"}
_STEPS |= dict.fromkeys(["FINAL_SAVING", "FINISHING", "FINISHED", "FAILED", "KILLED"], "ending")


class History:
    def __init__(self, reader: Reader) -> None:
        self.cluster = Cluster()
        self.metrics, self.headroom, self.cluster_changes = (
            AppMetrics(),
            HeadroomHistory(),
            ClusterChanges(self.cluster),
        )
        self.attempts: dict[str, AttemptHistory] = {}
        self.commands = defaultdict[str, list[tuple[int, str, Data]]](list)
        self.submissions: dict[str, Data] = {}
        self.first_ms = (reader.span() or (0, 0))[0]
        self._work: dict[str, Work] = {}
        self._notes = self.cluster_changes.notes | {
            "container.state": self._container,
            "container.restated": self._container,
            "container.freed": self._freeing,
            "resize.requested": self._resize,
            "attempt.state": self._attempt,
            "asks.changed": self._asks,
            "blacklist.changed": self._blacklist,
            "am.allocate": self._call,
            "app.submit": self._submission,
            "app.placed": self._placement,
            "app.moved": self._move,
            "app.prioritized": self._priority,
        }
        with reader.replaying(self.cluster):
            self._read(reader)

    def _read(self, reader: Reader) -> None:
        cluster, notes = self.cluster, self._notes
        for cursor in reader.stored_events():
            for seq, ms, kind, subject, text, _ in cursor:
                if ms >= cluster.next_second_ms:
                    cluster.outbox.clear()
                    if not cluster.known.all_asks and (cluster.changed_queues or cluster.changed_nodes):
                        self.headroom.sample(cluster)
                data = decode_data(text)
                apply(cluster, seq, ms, kind, subject, data)
                self.metrics.observe(cluster, kind, subject)
                if note := notes.get(kind):
                    note(subject, data)

    def _attempt_history(self, attempt_id: str) -> AttemptHistory:
        past, attempt = self.attempts.get(attempt_id), self.cluster.attempts[attempt_id]
        if past is None:
            past = self.attempts[attempt_id] = AttemptHistory(attempt, self.cluster.ms)
        elif past.attempt is not attempt:  # It was forgotten at a restart, and recovered.
            attempt.am_container, past.attempt = attempt.am_container or past.attempt.am_container, attempt
        return past

    def _attempt(self, subject: str, data: Data) -> None:
        past = self._attempt_history(subject)
        if (step := _STEPS.get(data["new"])) and data.get("trigger") != "RECOVER":
            past.reached.setdefault(step, self.cluster.ms)

    def _container(self, subject: str, data: Data) -> None:
        container, now = self.cluster.containers[subject], self.cluster.ms
        work = self._work.get(subject)
        if container.state == "RESERVED":
            self._attempt_history(container.attempt).reserved.append(now)
        if work is None:
            if container.state not in HOLDING or container.stands_in_for:
                return
            work = self._work[subject] = self._grant(container)
        work.container, work.ran = container, work.ran or container.state == "RUNNING"
        if container.state in ("ACQUIRED", "RUNNING") and work.acquired is None:
            work.acquired = now
            self.attempts[container.attempt].calls.append(now)
        if work.size is None and container.memory_mb is not None:
            work.size = container.memory_mb, container.vcores or 1
        if data.get("new") in ("RUNNING", "COMPLETED") and container.node:
            self.cluster_changes.infer_heartbeats(container.node, work.granted, now)

    def _grant(self, container: Container) -> Work:
        past = self._attempt_history(container.attempt)
        waiting = past.waiting.get(container.priority or 0)
        work = waiting.popleft() if waiting else Work()
        work.granted = self.cluster.ms
        past.work.append(work)
        return work

    def _resize(self, subject: str, data: Data) -> None:
        if work := self._work.get(subject):
            work.resizes += ((self.cluster.ms, (data["memory_mb"], data["vcores"])),)

    def _asks(self, subject: str, data: Data) -> None:
        """An ask replaces the count, so the difference is new demand, or demand that is taken back."""
        past = self._attempt_history(subject)
        claim = self.cluster.rm.scheduler.claims[past.attempt.app]
        for priority in {ask["priority"] for ask in data["asks"]}:
            demand = claim.demands.get(str(priority))
            if demand is None or (ask := demand.asks.get(ANYWHERE)) is None:
                self._withdraw(past, priority, 0)
                continue
            places = tuple((place, one.relax) for place, one in demand.asks.items() if one.count > 0)
            kind, waiting = TaskKind(priority, ask.size, demand.partition, places), past.waiting[priority]
            self._withdraw(past, priority, max(ask.count, 0))
            waiting.extend(Work(asked=self.cluster.ms) for _ in range(min(ask.count, MOST_ASKED) - len(waiting)))
            for work in waiting:
                work.kind = kind

    def _withdraw(self, past: AttemptHistory, priority: int, left: int) -> None:
        while len(past.waiting[priority]) > left:
            past.withdrawn.append((self.cluster.ms, past.waiting[priority].pop()))

    def _freeing(self, subject: str, data: Data) -> None:
        if work := self._work.get(subject):
            work.freed = self.cluster.ms
            if work.container and work.container.node:
                self.cluster_changes.infer_heartbeats(work.container.node, work.freed)

    def _blacklist(self, subject: str, data: Data) -> None:
        if "registered" in (past := self._attempt_history(subject)).reached:
            past.blacklists.append((self.cluster.ms, {"blacklist": data["added"], "unblacklist": data["removed"]}))

    def _call(self, subject: str | None, data: Data) -> None:
        app = self.cluster.apps.get(subject or "")
        if app and app.attempt in self.attempts:
            self.attempts[app.attempt].calls.append(self.cluster.ms)

    def _submission(self, subject: str, data: Data) -> None:
        self.submissions[subject] = dict(data)

    def _placement(self, subject: str, data: Data) -> None:
        app = self.cluster.apps[subject]
        if app.queue:
            self.submissions.setdefault(subject, {"queue": app.queue, "priority": app.priority or 0})

    def _move(self, subject: str, data: Data) -> None:
        self.commands[subject].append((self.cluster.ms, "app.move", {"queue": self.cluster.apps[subject].queue or ""}))

    def _priority(self, subject: str, data: Data) -> None:
        if subject in self.submissions:
            self.commands[subject].append((self.cluster.ms, "app.priority", {"priority": data["priority"]}))
