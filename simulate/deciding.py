"""Feeds a scenario's commands to the built-in ResourceManager. For a long one, a worker process does it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice

import msgspec

from clew.core.config.names_read import only_read
from clew.core.fold.apply import from_snapshot, to_snapshot
from clew.core.projections.usage_history import with_usage_history
from clew.core.rm.dispatcher import Reply
from clew.core.rm.resource_manager import ResourceManager
from clew.core.state.cluster import Cluster, Row
from clew.events.commands import QUEUES_REFRESH, START
from clew.events.shapes import Timed
from clew.replay import worker
from clew.replay.writing.projector import SNAPSHOT_EVERY, Projector, chosen_interval, next_snapshot, snapshot_of
from clew.simulate.scenario.blocks import DEFAULT_GAP_MS, Step, unpacked
from clew.simulate.scenario.reading import Scenario
from clew.store.derived.snapshots import Snapshot

WORTH_A_WORKER_COMMANDS = 20_000
_LARGEST_BATCH = 1000
_BATCHES_AHEAD = 64  # The worker decides these while the rest of a long scenario is being checked.


class Task(msgspec.Struct):
    """The steps from `first` on. `now_ms` counts from `origin_ms`, and `conf` is for `start`."""

    first: int
    origin_ms: int
    now_ms: int
    conf: dict[str, str]


class Outcome(msgspec.Struct, array_like=True, gc=False):
    """A command or, with no `line`, a timer. `events` starts with it and goes on with its facts."""

    line: int | None
    at_ms: int
    reply: Reply
    events: list[Timed]


class OutcomeBatch(msgspec.Struct):
    """Outcomes, up to a snapshot at the most. A commit, new settings and the end need the state after them."""

    outcomes: list[Outcome]
    needs_state: bool
    commits: bool = False
    next_snapshot: int | None = None
    """Set if a snapshot falls at its end."""


class _Intervals(msgspec.Struct):
    commit_every: int
    snapshot_due: int
    snapshot_interval: int | None


_Message = tuple[OutcomeBatch, dict[str, list[Row]], Snapshot | None, bytes | None]


def decide(cluster: Cluster, task: Task, steps: Iterable[Step]) -> Iterator[Outcome]:
    """Timers that are due fire before the command."""
    manager, origin_ms, now_ms = ResourceManager(cluster), task.origin_ms, task.now_ms
    given: dict[str, str | None] = {**task.conf}
    for step in islice(steps, task.first, None):
        data = step.data
        if step.op == START:
            now_ms, data = 0, data | {"conf": only_read(task.conf)}
        else:
            now_ms = now_ms + DEFAULT_GAP_MS if step.at_ms is None else step.at_ms
            while timer := manager.due(origin_ms + now_ms):
                yield Outcome(None, timer[0] - origin_ms, *manager.execute(timer[0], timer[1], timer[3]))
        if step.op == QUEUES_REFRESH and "conf" in data:
            given |= data["conf"]
            data = data | {"conf": _refreshed(cluster.rm.files, given, data["conf"])}
        reply, events = manager.execute(origin_ms + now_ms, step.op, data)
        yield Outcome(step.line, now_ms, reply, events)


def _refreshed(
    stored: dict[str, str], given: dict[str, str | None], changes: dict[str, str | None]
) -> dict[str, str | None]:
    """A change may bring into use a variable that was given earlier, and left out then."""
    withheld = {name: value for name, value in given.items() if name not in stored and value is not None}
    return only_read(changes | withheld, stored)


class Decider(ExitStack):
    """Decides for one run, in this process or in a worker. Leaving it ends the worker."""

    def __init__(self, commit_every: int) -> None:
        super().__init__()
        self._commit_every = commit_every
        self._request, self._blocks_sent = b"", 0
        self._messages: Iterator[bytes] = iter(())

    def guess(self, task: Task, scenario: Scenario) -> None:
        """Starts on the part of a scenario that has been checked, as if for a new store. Call it as that part grows."""
        if _is_worth_a_worker(task, scenario):
            interval = chosen_interval()
            self._ask(task, _Intervals(self._commit_every, interval or SNAPSHOT_EVERY, interval), Cluster(), scenario)

    def decide_for(self, projector: Projector, task: Task, scenario: Scenario) -> Iterator[OutcomeBatch]:
        """With each batch that needs it, the projector's cluster is the state after that batch."""
        intervals = _Intervals(self._commit_every, projector.snapshot_due, projector.interval)
        if not _is_worth_a_worker(task, scenario):
            yield from _batches(projector.cluster, task, scenario, intervals)
            return
        self._ask(task, intervals, projector.cluster, scenario)
        self._work(b"")
        for message in self._messages:
            batch, settled, snapshot, state = msgspec.json.decode(message, type=_Message)
            outbox = projector.cluster.outbox
            for name, rows in settled.items():
                outbox[name] += rows
            if snapshot:
                projector.keep(snapshot)
            if state:
                projector.cluster = with_usage_history(from_snapshot(state))
                projector.cluster.outbox.update(outbox)
            yield batch

    def _ask(self, task: Task, intervals: _Intervals, cluster: Cluster, scenario: Scenario) -> None:
        """A worker goes on only with the very request that it was given, so a wrong guess costs nothing but time."""
        request = msgspec.msgpack.encode((task, intervals, to_snapshot(cluster)))
        if request != self._request:
            self.close()
            self._work = self.enter_context(worker.in_worker(_decide_for_parent, ahead=_BATCHES_AHEAD))
            self._messages, self._request, self._blocks_sent = self._work(request), request, 0
        for block in scenario.blocks[self._blocks_sent :]:
            self._work(block)
        self._blocks_sent = len(scenario.blocks)


def _is_worth_a_worker(task: Task, scenario: Scenario) -> bool:
    return scenario.count - task.first >= WORTH_A_WORKER_COMMANDS and worker.IS_AVAILABLE


def _decide_for_parent(request: bytes) -> Iterator[bytes]:
    """The scenario's blocks follow the request. Messages are JSON, whose integers have no limit."""
    task, intervals, frozen = msgspec.msgpack.decode(request, type=tuple[Task, _Intervals, bytes])
    cluster = with_usage_history(from_snapshot(frozen))
    with worker.parts() as blocks:
        for batch in _batches(cluster, task, unpacked(blocks), intervals):
            snapshot = snapshot_of(cluster, batch.next_snapshot) if batch.next_snapshot else None
            state = to_snapshot(cluster) if batch.needs_state else None
            yield msgspec.json.encode((batch, cluster.outbox, snapshot, state))
            cluster.outbox.clear()


def _batches(cluster: Cluster, task: Task, steps: Iterable[Step], intervals: _Intervals) -> Iterator[OutcomeBatch]:
    outcomes: list[Outcome] = []
    commit_due, snapshot_due = cluster.step + intervals.commit_every, intervals.snapshot_due
    for outcome in decide(cluster, task, steps):
        outcomes.append(outcome)
        # Committing only after a whole line leaves the store's time at that line's, for the next one to count from.
        commits = cluster.step >= commit_due and outcome.line is not None
        needs_state = commits or outcome.events[0][1] == QUEUES_REFRESH
        if needs_state or cluster.step >= snapshot_due or len(outcomes) >= _LARGEST_BATCH:
            batch, outcomes = OutcomeBatch(outcomes, needs_state, commits), []
            if commits:
                commit_due = cluster.step + intervals.commit_every
            if cluster.step >= snapshot_due:
                snapshot_due = batch.next_snapshot = next_snapshot(cluster, intervals.snapshot_interval)
            yield batch
    yield OutcomeBatch(outcomes, needs_state=True)
