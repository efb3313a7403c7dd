"""One pass over a store, which notes what each application did and when."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, App, Attempt, Container, Size
from clew.core.state.ledger import HOLDING
from clew.core.state.sizes import stated_size
from clew.events import checkpoint_facts, commands, facts, observations, rm_facts
from clew.events.errors import ClewError
from clew.events.shapes import Timed
from clew.replay import gaps
from clew.replay.loop import replay
from clew.replay.when import span_text
from clew.simulate.whatif.cluster_changes import ClusterChanges
from clew.simulate.whatif.headroom import HeadroomHistory
from clew.simulate.whatif.metrics import AppMetrics
from clew.simulate.whatif.observers import Observers, on
from clew.simulate.whatif.workload import TaskKind, command
from clew.store.reader import EncodedEvent, Reader, decode_data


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
    blacklists: list[tuple[int, rm_facts.BlacklistChanged]] = field(default_factory=list)


MOST_ASKED = 100_000
"""Of one ask. An AM that wants all it can get may name any count."""

_POLLED = 1

_STEPS = {"ALLOCATED_SAVING": "granted", "LAUNCHED": "launched", "RUNNING": "registered"}
_STEPS |= dict.fromkeys(["FINAL_SAVING", "FINISHING", "FINISHED", "FAILED", "KILLED"], "ending")


def _check_whole(reader: Reader) -> None:
    """Work that ended in a gap would run for ever in the replay, and work that began in one would be missing."""
    if found := gaps.gaps(reader):
        span = span_text(found[0], reader.zone)
        raise ClewError(f"the log has a gap {span}; import the file that covers it, or one side of it into a new store")
    if gaps.is_filtered(reader):
        raise ClewError(gaps.FILTERED)


class History:
    def __init__(self, reader: Reader) -> None:
        _check_whole(reader)
        self.cluster = Cluster()
        self.metrics, self.headroom = AppMetrics(), HeadroomHistory()
        self.cluster_changes = ClusterChanges(self.cluster)
        self.attempts: dict[str, AttemptHistory] = {}
        self.commands = defaultdict[str, list[Timed]](list)
        self.submissions: dict[str, commands.AppSubmit] = {}
        self.placements: dict[str, tuple[str, int]] = {}  # The first queue and priority, for want of a submission.
        self.first_ms = (reader.span() or (0, 0))[0]
        self._work: dict[str, Work] = {}
        observers: Observers = self.cluster_changes.observers | {
            **on(facts.CONTAINER_STATE, self._container_state),
            **on(checkpoint_facts.CONTAINER_RESTATED, self._container),
            **on(facts.CONTAINER_FREED, self._freeing),
            **on(facts.RESIZE_REQUESTED, self._resize),
            **on(facts.ATTEMPT_STATE, self._attempt),
            **on(rm_facts.ASKS_CHANGED, self._asks),
            **on(rm_facts.BLACKLIST_CHANGED, self._blacklist),
            **on(commands.AM_ALLOCATE, self._call),
            **on(commands.APP_SUBMIT, self._submission),
            **on(facts.APP_PLACED, self._placement),
            **on(facts.APP_MOVED, self._move),
            **on(facts.APP_PRIORITIZED, self._priority),
            **on(observations.POLL_ENDED, self._poll),
        }
        with reader.replaying(self.cluster):
            for _, _, kind, subject, data, _ in replay(self.cluster, self._sampling_each_second(reader)):
                self.metrics.observe(self.cluster, kind, subject or "")
                if observe := observers.get(kind):
                    observe(subject or "", decode_data(data))

    def _sampling_each_second(self, reader: Reader) -> Iterator[EncodedEvent]:
        cluster = self.cluster
        for event in reader.encoded_events():
            if event[1] >= cluster.next_second_ms:
                cluster.outbox.clear()
                if not cluster.known.all_asks and (cluster.changed_queues or cluster.changed_nodes):
                    self.headroom.sample(cluster)
            yield event

    def _attempt_history(self, attempt_id: str) -> AttemptHistory:
        past, attempt = self.attempts.get(attempt_id), self.cluster.attempts[attempt_id]
        if past is None:
            past = self.attempts[attempt_id] = AttemptHistory(attempt, self.cluster.ms)
        elif past.attempt is not attempt:  # It was forgotten at a restart, and recovered.
            attempt.am_container, past.attempt = attempt.am_container or past.attempt.am_container, attempt
        return past

    def _attempt(self, subject: str, data: facts.AttemptState) -> None:
        past = self._attempt_history(subject)
        if (step := _STEPS.get(data["new"])) and data.get("trigger") != "RECOVER":
            past.reached.setdefault(step, self.cluster.ms)

    def _container(self, subject: str, data: object) -> None:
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
            work.size = container.memory_mb, container.vcores or 1, *container.custom

    def _container_state(self, subject: str, data: facts.ContainerState) -> None:
        self._container(subject, data)
        work, node = self._work.get(subject), self.cluster.containers[subject].node
        if work and node and data["new"] in ("RUNNING", "COMPLETED"):
            self.cluster_changes.infer_heartbeats(node, work.granted, self.cluster.ms)

    def _grant(self, container: Container) -> Work:
        past = self._attempt_history(container.attempt)
        waiting = past.waiting.get(_POLLED if self.cluster.known.polls else container.priority or 0)
        work = waiting.popleft() if waiting else Work()
        work.granted = self.cluster.ms
        past.work.append(work)
        return work

    def _poll(self, subject: str, data: object) -> None:
        """Takes from the state whatever no log has told of. A list of containers has the true time of each grant."""
        cluster, adopted = self.cluster, self.cluster.polls.adopted
        self.cluster_changes.take_state()
        for key in adopted:
            if key in cluster.apps:
                self.metrics.observe(cluster, facts.APP_STATE, key)
                self._placement(key, data)
        granted = [one for key in adopted if key not in self._work and (one := cluster.containers.get(key))]
        for container in sorted(granted, key=lambda one: one.started or 0):
            if container.state in HOLDING:
                self._container(container.id, data)
                self.metrics.observe(cluster, facts.CONTAINER_STATE, container.id)
                work = self._work[container.id]
                work.granted = work.acquired = max(container.started or cluster.ms, self.first_ms)
                work.asked = work.asked and min(work.asked, work.granted)
        for key in adopted:
            if attempt := cluster.attempts.get(key):
                self._polled_attempt(attempt)
        for key in cluster.polls.events:
            if (app := cluster.apps.get(key)) and app.state == "RUNNING" and app.attempt and cluster.known.asks(key):
                self._polled_asks(self._attempt_history(app.attempt), app)

    def _polled_attempt(self, attempt: Attempt) -> None:
        past, am = self._attempt_history(attempt.id), self._work.get(attempt.am_container or "")
        if attempt.am_container:
            began_ms = am.granted if am else max(min(attempt.since or 0, self.cluster.ms), self.first_ms)
            past.reached.setdefault("granted", began_ms)
            past.reached.setdefault("launched", began_ms)
        if attempt.state in ("RUNNING", "FINISHED") and "registered" not in past.reached:
            grants = [work.granted for work in past.work if work is not am]
            past.reached["registered"] = min([self.cluster.ms, attempt.ended or self.cluster.ms, *grants])
        if attempt.ended:
            past.reached.setdefault("ending", attempt.ended)

    def _polled_asks(self, past: AttemptHistory, app: App) -> None:
        """Real AMs ask at priority 0 too, which here is the AM's own, so all of a poll's asks wait in one line."""
        wanted = [
            (TaskKind(_POLLED, ask.size, demand.partition, ((ANYWHERE, True),)), min(ask.count, MOST_ASKED))
            for demand in app.demands.values()
            if (ask := demand.asks.get(ANYWHERE))
        ]
        kinds, waiting = [kind for kind, count in wanted for _ in range(count)], past.waiting[_POLLED]
        self._withdraw(past, _POLLED, len(kinds))
        waiting.extend(Work(asked=self.cluster.ms) for _ in range(len(kinds) - len(waiting)))
        for work, kind in zip(waiting, kinds, strict=True):
            work.kind = kind

    def _resize(self, subject: str, data: facts.ResizeRequested) -> None:
        if work := self._work.get(subject):
            work.resizes += ((self.cluster.ms, stated_size(data)),)

    def _asks(self, subject: str, data: rm_facts.AsksChanged) -> None:
        """An ask replaces the count, so the difference is new demand, or demand that is taken back."""
        past = self._attempt_history(subject)
        demands = self.cluster.apps[past.attempt.app].demands
        for priority in {ask["priority"] for ask in data["asks"]}:
            demand = demands.get(str(priority))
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

    def _freeing(self, subject: str, data: object) -> None:
        if work := self._work.get(subject):
            work.freed = self.cluster.ms
            if work.container and work.container.node:
                self.cluster_changes.infer_heartbeats(work.container.node, work.freed)

    def _blacklist(self, subject: str, data: rm_facts.BlacklistChanged) -> None:
        if "registered" in (past := self._attempt_history(subject)).reached:
            past.blacklists.append((self.cluster.ms, data))

    def _call(self, subject: str, data: object) -> None:
        app = self.cluster.apps.get(subject)
        if app and app.attempt in self.attempts:
            self.attempts[app.attempt].calls.append(self.cluster.ms)

    def _submission(self, subject: str, data: commands.AppSubmit) -> None:
        self.submissions[subject] = data

    def _placement(self, subject: str, data: object) -> None:
        app = self.cluster.apps[subject]
        if app.queue:
            self.placements.setdefault(subject, (app.queue, app.priority or 0))

    def _move(self, subject: str, data: object) -> None:
        queue = self.cluster.apps[subject].queue or ""
        self.commands[subject].append(command(self.cluster.ms, commands.APP_MOVE, {"app": subject, "queue": queue}))

    def _priority(self, subject: str, data: facts.AppPrioritized) -> None:
        if subject in self.submissions or subject in self.placements:
            change = commands.AppPriority(app=subject, priority=data["priority"])
            self.commands[subject].append(command(self.cluster.ms, commands.APP_PRIORITY, change))
