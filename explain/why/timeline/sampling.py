"""Asks `why` at chosen moments: across each stretch, and then ever closer to where the answer changes.

To ask after every event would take longer than an import. So the work is bounded, and goes where most time is in
doubt. It is counted in events and not by a clock, so one store always gives one answer.
"""

import heapq
from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import NamedTuple

from clew.core.state.cluster import Cluster
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.asks import SCHEDULING_MS, has_asks
from clew.explain.why.holders import Holder
from clew.explain.why.timeline.answers import UNNAMED, Answers
from clew.explain.why.timeline.stages import Stretch
from clew.replay.moments import cluster_at
from clew.replay.when import Position

MOST_WORK = 200_000
"""In events replayed, or what takes as long."""
BRIEF_MS = 2_000
"""Two heartbeats, which any grant may take."""

_WORK_OF_ANSWER = 120
_WORK_OF_MOMENT = 150
_WORK_OF_NOTE = 5
_EVENTS_AFTER_SNAPSHOT = 2_000  # On average. The true number would let the snapshots' interval change a result.
_ONE_INCIDENT_MS = 250
_PARTS = 32
"""A stretch whose answer does not change is asked in about so many places."""


class Sample(NamedTuple):
    """An answer, and the quiet time around it, in which no event could have changed it."""

    from_ms: int
    to_ms: int
    asked_ms: int
    answer: Answer
    holders: Sequence[Holder]


class _Doubt(NamedTuple):
    """The time between two samples of a stretch, or between one and its end. The weightiest sorts first."""

    priority: int
    stretch: int
    from_ms: int
    to_ms: int


def sample(moment: Moment, stretches: Sequence[Stretch], most_work: int = MOST_WORK) -> list[list[Sample]]:
    """For each stretch its samples in order of time, or none if the work did not reach it."""
    search = _Search(moment, stretches, most_work)
    if any(one.is_open for one in stretches):
        search.ask(moment, moment.now + 1)
    cluster = None
    while search.work < most_work and (times := search.next_times()):
        # The weightiest that the work allows, and those in order, so that one replay passes them all.
        for ms in sorted(times[: search.moments_left()]):
            if search.work < most_work:
                cluster = search.ask_near(ms, cluster)
    return search.samples


class _Search:
    def __init__(self, moment: Moment, stretches: Sequence[Stretch], most_work: int) -> None:
        self.moment, self.stretches, self.most_work, self.answers = moment, stretches, most_work, Answers(moment)
        self.has_asks = has_asks(moment)
        self.work, self.reached = 0, set[int]()
        self.samples: list[list[Sample]] = [[] for _ in stretches]
        self.doubts = [doubt for index in range(len(stretches)) if (doubt := self._doubt(index, 0))]
        heapq.heapify(self.doubts)

    def moments_left(self) -> int:
        """Until the first has shown what one takes, only that one."""
        return max((self.most_work - self.work) * len(self.reached) // self.work, 1) if self.reached else 1

    def next_times(self) -> list[int]:
        """The middles of the weightiest doubts, but for those that another's middle serves as well."""
        times: list[int] = []
        in_order: list[int] = []
        taken: list[_Doubt] = []
        least = 0
        while self.doubts and self.doubts[0].priority <= least:
            doubt = heapq.heappop(self.doubts)
            if doubt != self._doubt(doubt.stretch, self._place(doubt.stretch, doubt.from_ms)):
                continue  # A sample has divided it since.
            middle, reach = (doubt.from_ms + doubt.to_ms) // 2, (doubt.to_ms - doubt.from_ms) // 3
            if middle in self.reached:
                continue
            least = least or doubt.priority // 2
            nearest = bisect_left(in_order, middle - reach)
            if nearest == len(in_order) or in_order[nearest] > middle + reach:
                times.append(middle)
                insort(in_order, middle)
            taken.append(doubt)
        for doubt in taken:  # The work may not reach them this time.
            heapq.heappush(self.doubts, doubt)
        return times

    def ask_near(self, ms: int, earlier: Cluster | None) -> Cluster:
        """Asks well into the quiet around that time, as `why` learns from a silence. It uses up `earlier`."""
        reader, last_step = self.moment.reader, self.moment.cluster.step
        step = reader.step_at(last_step, ms)
        behind = step - earlier.step if earlier and earlier.step <= step else step
        is_nearest = earlier and reader.snapshot_step(step) <= earlier.step <= step
        cluster = cluster_at(reader, Position(step, ms), earlier if is_nearest else None)
        self.work += _work_to_reach(cluster, behind)
        self.reached.add(ms)
        following = next(reader.events(step, min(step + 1, last_step)), None)
        until_ms = max(following.ms if following else self.moment.now + 1, ms + 1)
        asked_ms = min(max((cluster.ms + until_ms) // 2, cluster.ms + SCHEDULING_MS), until_ms - 1)
        self.ask(Moment(reader, cluster, asked_ms), until_ms)
        return cluster

    def ask(self, moment: Moment, until_ms: int) -> None:
        """Of every stretch that is in doubt there, since to get there is the greater cost."""
        from_ms, work_of_answer = moment.cluster.ms, _work_of_answer(moment.cluster)
        self.work += len(self.stretches) // 50
        for index, stretch in enumerate(self.stretches):
            if stretch.start_ms >= until_ms or from_ms >= stretch.end_ms + stretch.is_open:
                continue
            first_ms, last_ms = max(from_ms, stretch.start_ms), min(until_ms, stretch.end_ms)
            samples, place = self.samples[index], self._place(index, first_ms)
            near = samples[max(place - 1, 0) : place + 1]
            is_asked = any(one.from_ms == first_ms or one.from_ms < first_ms < one.to_ms for one in near)
            if is_asked or self.work >= self.most_work or not (self._doubt(index, place) or moment is self.moment):
                continue
            before = self.answers.worked_out
            samples.insert(place, Sample(first_ms, last_ms, moment.now, *self.answers.at(moment, stretch)))
            self.work += _WORK_OF_NOTE + work_of_answer * (self.answers.worked_out - before)
            for doubt in filter(None, [self._doubt(index, place), self._doubt(index, place + 1)]):
                heapq.heappush(self.doubts, doubt)

    def _place(self, index: int, ms: int) -> int:
        """How many of a stretch's samples come before that time."""
        return bisect_left(self.samples[index], ms, key=lambda sample: sample.from_ms)

    def _doubt(self, index: int, place: int) -> _Doubt | None:
        stretch, samples = self.stretches[index], self.samples[index]
        before, after = samples[place - 1] if place else None, samples[place] if place < len(samples) else None
        from_ms, to_ms = before.to_ms if before else stretch.start_ms, after.from_ms if after else stretch.end_ms
        causes = {sample.answer.cause for sample in (before, after) if sample}
        if not causes:
            weight, least_ms = 4, BRIEF_MS
        elif len(causes) == 2 and not causes.issubset(UNNAMED):
            weight, least_ms = 8, _ONE_INCIDENT_MS
        else:
            weight, least_ms = len(causes), max(BRIEF_MS, (stretch.end_ms - stretch.start_ms) // _PARTS)
        if stretch.stage != "running" or not causes.issubset(UNNAMED):
            weight *= 4  # Most applications that run have what they ask for.
        elif not self.has_asks and self.work > self.most_work // 3:
            return None  # Without asks, only a reservation could show more.
        return _Doubt(-weight * (to_ms - from_ms), index, from_ms, to_ms) if to_ms - from_ms >= least_ms else None


def _work_to_reach(cluster: Cluster, steps: int) -> int:
    """A larger state has its snapshots further apart. The built-in FairScheduler's update visits every application."""
    events = min(steps, _EVENTS_AFTER_SNAPSHOT + len(cluster.containers) + len(cluster.apps) + len(cluster.nodes))
    has_updates = cluster.known.scheduler and cluster.scheduler == "fair"
    return _WORK_OF_MOMENT + events * (1 + has_updates * len(cluster.apps) // 50)


def _work_of_answer(cluster: Cluster) -> int:
    return _WORK_OF_ANSWER + len(cluster.apps) // 3 + (len(cluster.containers) + len(cluster.nodes)) // 20
