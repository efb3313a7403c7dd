"""One pass over a store, which notes what each application did and when."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from clew.core.lifecycles import APP, ATTEMPT
from clew.core.state.entities import ANYWHERE, App, Attempt, Container, Size
from clew.core.state.ledger import HOLDING
from clew.core.state.sizes import stated_size
from clew.events import checkpoint_facts, commands, debug_facts, facts, log_facts, observations, rm_facts
from clew.events.ids import app_of, app_of_attempt
from clew.events.shapes import Timed
from clew.replay.loop import replay
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.simulate.workload.attempts import AttemptHistory, Work
from clew.simulate.workload.cluster_changes import ClusterChanges
from clew.simulate.workload.headroom import HeadroomHistory
from clew.simulate.workload.metrics import AppMetrics
from clew.simulate.workload.model import command
from clew.simulate.workload.observers import Observers, on
from clew.simulate.workload.opening import give_settings, opening_of, size_nodes
from clew.simulate.workload.ordering import OfferOrder
from clew.simulate.workload.period import Period
from clew.store.reader import EncodedEvent, Reader, decode_data

_STEPS = {"ALLOCATED_SAVING": "granted", "LAUNCHED": "launched", "RUNNING": "registered"}
_STEPS |= dict.fromkeys(["FINAL_SAVING", "FINISHING", "FINISHED", "FAILED", "KILLED"], "ending")
_ORDER = ("granted", "launched", "registered", "ending")


class History:
    def __init__(self, reader: Reader, period: Period, held: Mapping[str, str]) -> None:
        self.period, self.first_ms = period, period.start_ms
        self.cluster = cluster_at(reader, Position(period.first_step))
        give_settings(self.cluster, reader, held)
        self.unsized_nodes = size_nodes(self.cluster, reader)
        self.opening = opening_of(self.cluster)
        self.metrics, self.headroom = AppMetrics(period.start_ms), HeadroomHistory()
        self.cluster_changes = ClusterChanges(self.cluster)
        self.offer_order = OfferOrder(self.cluster)
        self.attempts: dict[str, AttemptHistory] = {}
        self.commands = defaultdict[str, list[Timed]](list)
        self.submissions: dict[str, commands.AppSubmit] = {}
        self.am_asks: dict[str, Size] = {}  # Of those that a poll or a DEBUG log shows waiting.
        self.placements: dict[str, tuple[str, int]] = {}  # The first queue and priority, for want of a submission.
        self.work: dict[str, Work] = {}  # By container.
        self._polled: dict[str, None] = {}  # The applications whose asks a poll may have changed.
        observers: Observers = self.cluster_changes.observers | {
            **self.offer_order.observers,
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
            **on(observations.APP_POLLED, lambda app, _: self._polled.setdefault(app)),
            **on(observations.POLL_ENDED, self._poll),
            **on(debug_facts.CALL_ANSWERED, self._logged_call),
            **on(log_facts.CONTAINER_ASSIGNED, self._assignment),
        }
        if period.first_step:
            self._take_state()
        with reader.replaying(self.cluster):
            for _, _, kind, subject, data, _ in replay(self.cluster, self._sampling_each_second(reader)):
                self.metrics.observe(self.cluster, kind, subject or "")
                if observe := observers.get(kind):
                    observe(subject or "", decode_data(data))

    def _sampling_each_second(self, reader: Reader) -> Iterator[EncodedEvent]:
        cluster = self.cluster
        for event in reader.encoded_events(cluster.step, self.period.last_step):
            if event[1] >= cluster.next_second_ms:
                cluster.outbox.clear()
                if not cluster.known.all_asks and (cluster.changed_queues or cluster.changed_nodes):
                    self.headroom.sample(cluster)
            yield event

    def _take_state(self) -> None:
        """What is there when the period begins."""
        cluster, start_ms = self.cluster, self.first_ms
        cluster.ms = max(cluster.ms, start_ms)
        self.cluster_changes.take_opening()
        for key, (size, node) in self.opening.held.items():
            container = cluster.containers[key]
            work = self.work[key] = Work(None, None, container, start_ms, start_ms, True, size=size, held_on=node)
            work.node = container.node
            self._attempt_history(container.attempt).work.append(work)
            self.metrics.observe(cluster, facts.CONTAINER_STATE, key)
            self.metrics.assumed_mb[key] = size[0]
        for app in cluster.apps.values():
            if app.state not in APP.final and (app.state or app.attempt in self.attempts):
                self._take_app(app, cluster.attempts.get(app.attempt or ""))
        self.headroom.sample(cluster)

    def _take_app(self, app: App, attempt: Attempt | None) -> None:
        self.metrics.observe(self.cluster, facts.APP_STATE, app.id)
        self._placement(app.id, None)
        has_am = app.am_granted is not None or app.state in ("RUNNING", "FINISHING", "FINAL_SAVING", None)
        if attempt and attempt.state not in ATTEMPT.final:
            past = self._attempt_history(attempt.id)
            past.state_at_start = attempt.state or ("RUNNING" if past.work or has_am else "SCHEDULED")
            step = _STEPS.get(past.state_at_start, "granted" if past.work else None)
            past.reached = dict.fromkeys(_ORDER[: _ORDER.index(step) + 1] if step else (), self.first_ms)
            has_am = has_am or step is not None or not attempt.id.endswith("_000001")
            if self.cluster.known.scheduler:
                for demand in app.demands.values():
                    if demand.container is None:
                        past.set_asks((demand.priority, None), demand, self.first_ms)
                past.observe_blacklist(app, self.first_ms)
            else:
                self._observe_asks(app, self.first_ms)
        self.metrics.earlier[app.id] = None if has_am else app.submitted or self.first_ms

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
        work = self.work.get(subject)
        if container.state == "RESERVED":
            self._attempt_history(container.attempt).reserved.append(now)
        if work is None:
            if container.state not in HOLDING or container.stands_in_for:
                return
            work = self.work[subject] = self._grant(container)
        work.container, work.node, work.ran = container, container.node, work.ran or container.state == "RUNNING"
        if container.state in ("ACQUIRED", "RUNNING") and work.acquired is None:
            work.acquired = now
            self.attempts[container.attempt].calls.append(now)
        if work.size is None and container.memory_mb is not None:
            work.size = container.memory_mb, container.vcores or 1, *container.custom
            if work.kind is None:
                self.attempts[container.attempt].match_observed_ask(work, container.memory_mb)

    def _assignment(self, subject: str, data: log_facts.ContainerAssigned) -> None:
        self.offer_order.begin_offer(subject, data)
        self.cluster_changes.see_at_work(data["node"])
        if subject in self.work:
            self._container(subject, data)

    def _container_state(self, subject: str, data: facts.ContainerState) -> None:
        self._container(subject, data)
        work, node = self.work.get(subject), self.cluster.containers[subject].node
        if work and data["new"] != "ALLOCATED":
            beats = (work.granted,) * (not work.held_on) + (self.cluster.ms,) * (
                data["new"] in ("RUNNING", "COMPLETED")
            )
            if node:
                self.cluster_changes.infer_heartbeats(node, *beats)
            else:
                work.beats = tuple(dict.fromkeys(work.beats + beats))

    def _grant(self, container: Container) -> Work:
        past = self._attempt_history(container.attempt)
        waiting = past.waiting.get((container.priority or 0, None))
        work = waiting.popleft() if waiting else Work()
        is_polled = container.id in self.cluster.polls.adopted and container.started
        work.granted = max(container.started or 0, self.first_ms) if is_polled else self.cluster.ms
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
        for app in filter(None, map(cluster.apps.get, self._polled)):
            self._observe_asks(app, cluster.polls.asked_ms)
        self._polled = {key: None for key in self._polled if key in cluster.polls.unsettled}
        granted = [one for key in adopted if key not in self.work and (one := cluster.containers.get(key))]
        for container in sorted(granted, key=lambda one: one.started or 0):
            if container.state in HOLDING:
                self._container(container.id, data)
                self.metrics.observe(cluster, facts.CONTAINER_STATE, container.id)
                work = self.work[container.id]
                work.acquired = work.granted
                work.asked = work.asked and min(work.asked, work.granted)
        for key in adopted:
            if attempt := cluster.attempts.get(key):
                self._polled_attempt(attempt)

    def _polled_attempt(self, attempt: Attempt) -> None:
        past, am = self._attempt_history(attempt.id), self.work.get(attempt.am_container or "")
        if attempt.am_container:
            began_ms = am.granted if am else max(min(attempt.since or 0, self.cluster.ms), self.first_ms)
            past.reached.setdefault("granted", began_ms)
            past.reached.setdefault("launched", began_ms)
        if attempt.state in ("RUNNING", "FINISHED") and "registered" not in past.reached:
            grants = [work.granted for work in past.work if work is not am]
            past.reached["registered"] = min([self.cluster.ms, attempt.ended or self.cluster.ms, *grants])
        if attempt.ended:
            past.reached.setdefault("ending", attempt.ended)

    def _observe_asks(self, app: App, ms: int) -> None:
        cluster = self.cluster
        if not (app.attempt and cluster.known.asks(app.id)):
            return
        if app.state == "RUNNING":
            resizes = (one for key, some in cluster.resizes.items() for one in some if app_of(key) == app.id)
            increases: set[Size] = {
                (one.new_mb - (one.old_mb or 0), one.new_vcores - (one.old_vcores or 0)) for one in resizes
            }
            self._attempt_history(app.attempt).observe_asks(app, ms, increases)
        elif cluster.attempts[app.attempt].state == "SCHEDULED":
            for demand in app.demands.values():
                if ask := demand.asks.get(ANYWHERE):
                    self.am_asks[app.id] = ask.size

    def _logged_call(self, subject: str, data: object) -> None:
        if app := self.cluster.apps.get(app_of_attempt(subject)):
            self._observe_asks(app, self.cluster.ms)
            if app.state == "RUNNING":
                self._call(app.id, data)

    def _resize(self, subject: str, data: facts.ResizeRequested) -> None:
        if work := self.work.get(subject):
            work.resizes += ((self.cluster.ms, stated_size(data)),)

    def _asks(self, subject: str, data: rm_facts.AsksChanged) -> None:
        past = self._attempt_history(subject)
        demands = self.cluster.apps[past.attempt.app].demands
        for priority in {ask["priority"] for ask in data["asks"]}:
            past.set_asks((priority, None), demands.get(str(priority)), self.cluster.ms)

    def _freeing(self, subject: str, data: object) -> None:
        if work := self.work.get(subject):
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
