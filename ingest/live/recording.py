"""The recorder: in each round it polls the RM, reads what its logs have gained, and commits both together."""

import gc
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Event
from time import monotonic, sleep
from typing import NamedTuple, cast

from clew.core.scheduler.usage import host_of
from clew.core.state.cluster import Cluster
from clew.events import observations
from clew.events.errors import ClewError
from clew.events.ids import cluster_timestamp
from clew.events.observations import AppPolled
from clew.events.shapes import Data
from clew.events.text.times import utc_text
from clew.ingest.files.chunks import READ_BYTES
from clew.ingest.following.follower import watching
from clew.ingest.importer.importing import Import, Options, Paths, checked_settings, opened
from clew.ingest.live.addresses import addresses
from clew.ingest.live.client import Access, Client, NoAnswerError, RefusedError
from clew.ingest.live.fetched_logs import FetchedLogs
from clew.ingest.live.poller import DETAILS_A_POLL, Poller
from clew.ingest.live.polls import Poll, Silence
from clew.ingest.live.storing import Series
from clew.replay.opening import reading
from clew.replay.writing.pruning import prune
from clew.replay.writing.recorder import rare_cycle_collection
from clew.store.reader import END

BUSY_SHARE = 0.2
"""At most this share of the time is spent waiting for the RM. A slower RM is asked less often."""
LONGEST_PAUSE_S = 300
MOST_HELD = 500_000
"""Queues, nodes and applications, in all the polls that wait in memory while the store is busy."""
PRUNING_SLACK = 0.1
"""Pruning writes the store anew, so it waits until there is this much more history than is to be kept."""

_DETAILS_ONCE = 20 * DETAILS_A_POLL
_MISSED_POLLS = 3
_POLLS_A_COLLECTION = 50
_LOG_AHEAD_MS = 5000


class Plan(NamedTuple):
    urls: Sequence[str]
    logs: Paths
    every_s: float
    once: bool
    keep_ms: int | None
    access: Access


def record(store: Path, plan: Plan, options: Options) -> Generator[Data]:
    """Yields the summary so far after each round, when all that it counts is committed."""
    settings = checked_settings(options)
    with closing(Client(plan.access)) as client:
        recording = _Recording(store, plan, client)
        recording.first_contact()
        while (yield from recording.until_pruning(options, settings)):
            with recording.polling_meanwhile():
                prune(store, client.now_ms() - (plan.keep_ms or 0))
            settings = {}


class _Recording:
    def __init__(self, store: Path, plan: Plan, client: Client) -> None:
        self._store, self._plan, self._client = store, plan, client
        self._addresses = addresses(plan.urls)
        self._last_ms = _last_poll_ms(store)
        self._begins_ms: int | None = None
        self._poller = Poller(client, self._addresses, self._last_ms, _DETAILS_ONCE if plan.once else DETAILS_A_POLL)
        self._waiting = deque[Poll | Silence]()
        self._started: Import | None = None
        self._pause_s = self._due = 0.0
        self._polls = self._new_events = 0
        self._problem: str | None = None
        self._known_id: int | None = None  # Of the last RM that was seen with nodes.

    def first_contact(self) -> None:
        """A wrong address is an error, and makes no store. An RM that is down may come back, so that is recorded."""
        with rare_cycle_collection():
            error = self._poll()
        if isinstance(error, RefusedError) or (error and self._plan.once and not self._plan.logs):
            raise ClewError(str(error))

    def until_pruning(self, options: Options, settings: dict[str, str]) -> Generator[Data, None, bool]:
        """Returns whether to go on after pruning. That renumbers the events, so the store is opened afresh."""
        plan = self._plan
        if not self._waiting:
            self._between_rounds(is_behind=False)
        with ExitStack() as stack:
            started = self._started = stack.enter_context(opened(self._store, options, settings, (), ()))
            recorder, series, earlier_events = started.recorder, Series(), self._new_events
            watch = stack.enter_context(watching(started, self._store, plan.logs)) if plan.logs else None
            fetched = FetchedLogs(self._client, [] if plan.logs else self._addresses, started)
            fetched.fetch()
            while True:
                is_behind = (watch.look() >= READ_BYTES if watch else False) | fetched.store()
                if not is_behind or not plan.once:
                    self._store_polls(started, series)
                if recorder.log.last_seq:
                    started.put_settings_first()
                with self.polling_meanwhile():  # Now and then, hindsight folds a part of the log again.
                    recorder.pause()
                if not (is_behind and plan.once):
                    yield self._summary(started, earlier_events)
                is_over = (plan.once and not is_behind) or self._is_pruning_due()
                while True:
                    if not is_over:
                        self._between_rounds(is_behind)
                        fetched.fetch()
                    if recorder.resume():
                        break
                if is_over:
                    return not plan.once

    @contextmanager
    def polling_meanwhile(self) -> Iterator[None]:
        """For long work on the store, which must not use the client or the polls that wait."""
        done = Event()

        def poll_when_due() -> None:
            while not self._plan.once and not done.wait(self._due - monotonic()):
                self._poll()

        with ThreadPoolExecutor(1) as pool:
            polling = pool.submit(poll_when_due)
            try:
                yield
            finally:
                done.set()
        polling.result()

    def _between_rounds(self, is_behind: bool) -> None:
        """A log that has fallen behind is read on at once, and polls keep their pace meanwhile."""
        # A writer all but turns the collector off, and each request leaves cycles behind. Few outlive their round.
        gc.collect(1 if self._polls % _POLLS_A_COLLECTION else 2)
        if not is_behind:
            sleep(max(0.0, self._due - monotonic()))
        if not self._plan.once and (not is_behind or monotonic() >= self._due):
            self._poll()

    def _poll(self) -> NoAnswerError | None:
        began, asked_ms, every_s, failure = monotonic(), self._client.now_ms(), self._plan.every_s, None
        if sum(map(_size, self._waiting)) >= MOST_HELD:  # None is dropped: it may be the only one to show an ending.
            self._due = began + every_s
            return None
        try:
            poll = self._poller.poll(self._is_booked)
            poll.every_ms = None if self._plan.once else round(1000 * every_s)
            self._waiting.append(poll)
        except NoAnswerError as error:
            self._waiting.append(Silence(str(self._poller.active), asked_ms, str(error)))
            self._poller.start_again()
            failure = error
        took_s = monotonic() - began
        struggling_s = min(2 * self._pause_s, 8 * every_s) if failure and failure.is_struggling else 0
        self._pause_s = max(every_s, min(max(took_s / BUSY_SHARE, struggling_s), LONGEST_PAUSE_S))
        self._due = began + self._pause_s
        return failure

    def _is_booked(self, app_id: str, said: AppPolled) -> bool:
        """While a log is read it tells of every new container, so only older ones need to be listed."""
        cluster = self._started.recorder.cluster if self._started else None
        if cluster is None or not cluster.polls.logged or cluster.containers_without_node:
            return False
        app = cluster.apps.get(app_id)
        return app is None or (app.books_known and not (app.untracked and app.untracked.containers))

    def _store_polls(self, started: Import, series: Series) -> None:
        recorder = started.recorder
        while self._waiting:
            poll = self._waiting.popleft()
            self._note_absence(started, series, poll)
            # The log has been read on since the last reply. Standing after those lines spares folding them again.
            ms = recorder.cluster.ms if 0 < recorder.cluster.ms - poll.answered_ms < _LOG_AHEAD_MS else poll.answered_ms
            ms = max(ms, (self._last_ms or 0) + 1)
            if isinstance(poll, Poll):
                self._refuse_stranger(recorder.cluster, poll)
                poll.answered_ms, self._problem, self._polls = ms, None, self._polls + 1
                events = series.add(recorder, poll)
            else:
                self._problem, events = poll.reason, series.fail(recorder, poll.source, ms, poll.reason)
            started.summary.count(poll.source, (ms, ms), isinstance(poll, Poll), events)
            self._last_ms = ms

    def _refuse_stranger(self, cluster: Cluster, poll: Poll) -> None:
        """A restart changes the RM's id and an autoscaler its nodes, but one address does not lose both at once."""
        self._known_id = self._known_id or cluster.cluster_ms
        if not poll.nodes or poll.cluster_ms == self._known_id:
            return
        hosts, known = ({host_of(node) for node in nodes} for nodes in (poll.nodes, cluster.nodes))
        timestamps = {self._known_id, *map(cluster_timestamp, cluster.apps)} - {poll.cluster_ms}
        shares_apps = not timestamps.isdisjoint(map(cluster_timestamp, poll.apps))
        if self._known_id and known and hosts.isdisjoint(known) and not shares_apps:
            raise ClewError(
                f"{poll.source} is another cluster now: its RM has the id {poll.cluster_ms} and hosts such as "
                f"{min(hosts)}, but {self._store} has {self._known_id} and {min(known)}; give it a store of its own"
            )
        self._known_id = poll.cluster_ms

    def _note_absence(self, started: Import, series: Series, poll: Poll | Silence) -> None:
        """The recorder was stopped, or held up. What happened meanwhile is unknown, and not quiet."""
        due_ms = round(1000 * max(self._plan.every_s, self._pause_s))
        asked_ms = poll.asked_ms if isinstance(poll, Poll) else poll.answered_ms
        if self._last_ms and asked_ms - self._last_ms > _MISSED_POLLS * due_ms + _LOG_AHEAD_MS and not self._problem:
            series.fail(started.recorder, poll.source, self._last_ms + due_ms, observations.NOT_RECORDING)

    def _is_pruning_due(self) -> bool:
        keep_ms, now_ms = self._plan.keep_ms, self._client.now_ms()
        if not keep_ms or self._plan.once or not self._begins_ms:
            return False
        return now_ms - self._begins_ms > keep_ms * (1 + PRUNING_SLACK)

    def _summary(self, started: Import, earlier_events: int) -> Data:
        """`earlier_events` were added before the last pruning."""
        with reading(self._store) as reader:
            summary = started.summary.as_json(reader)
            self._begins_ms = span[0] if (span := reader.span()) else None
        summary["new_events"] = self._new_events = earlier_events + cast(int, summary["new_events"])
        status = {"rm": str(self._poller.active), "polls": self._polls, "last_poll": utc_text(self._last_ms)}
        return summary | status | {"problem": self._problem}


def _size(poll: Poll | Silence) -> int:
    return 1 + len(poll.queues) + len(poll.nodes) + len(poll.apps) if isinstance(poll, Poll) else 1


def _last_poll_ms(store: Path) -> int | None:
    if not store.exists() or not store.stat().st_size:
        return None
    with reading(store) as reader:
        last = reader.poll_before(END)
    return last.last_ms if last else None
