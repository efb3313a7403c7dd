"""Turns what each attempt did into a plan."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from statistics import median_low
from typing import Literal, cast

from clew.core.config.fair.reading import read_fair_config
from clew.core.state.entities import ANYWHERE, App
from clew.events.states import FinalStatus
from clew.simulate.workload.attempts import AM_LINE, AttemptHistory, Work
from clew.simulate.workload.heartbeats import Heartbeats
from clew.simulate.workload.history import History
from clew.simulate.workload.model import TAKEN_AWAY, Ending, Plan, RelativeTime, Task, TaskKind

_IDLE_HEARTBEATS = 2
"""Headroom that lasts this long has been offered to everyone who asks."""
_ASSUMED_DELAY_MS = 1000


class Planner:
    def __init__(self, history: History, heartbeats: dict[str, Heartbeats], heartbeat_ms: int, call_ms: int) -> None:
        self._history, self._heartbeats = history, heartbeats
        self._heartbeat_ms, self._call_ms = heartbeat_ms, call_ms
        sizes = Counter(one.size for one in history.work.values() if one.size)
        self._usual_size = max(sizes, key=sizes.__getitem__, default=(1024, 1))
        cluster = history.cluster  # The FairScheduler sees an ask only at its next update.
        self._notice_ms = 1 + (
            read_fair_config(cluster.settings).update_interval_ms if cluster.scheduler == "fair" else 0
        )

    def assumed(self) -> Plan:
        """For an AM that never got to run: it starts, and stays."""
        return Plan(Heartbeats([], self._call_ms), _ASSUMED_DELAY_MS, register_delay_ms=_ASSUMED_DELAY_MS)

    def plan(self, app: App, past: AttemptHistory) -> Plan:
        reached, am = past.reached, am_of(past)
        began_earlier = past.attempt.started is None or past.attempt.started < past.first_ms
        if past.state_at_start:
            began_earlier = past.state_at_start == "RUNNING"
        if not began_earlier and "granted" not in reached and not app.unmanaged:
            return self.assumed()
        granted = reached.get("granted", past.first_ms)
        registered = reached.get("registered", granted if began_earlier else None)
        launched = reached.get("launched", registered)
        plan = Plan(Heartbeats([ms - (registered or 0) for ms in past.calls if ms > (registered or 0)], self._call_ms))
        if past.attempt.cause == "launch-failed":
            launched, plan.launch_fails = reached.get("ending"), True
        elif registered is None and "ending" in reached and past.attempt.cause != "killed":
            plan.silence_ms = reached["ending"] - granted
        plan.launch_delay_ms = launched and max(0, launched - granted)
        if registered is not None and launched is not None:
            plan.register_delay_ms = max(0, registered - launched)
            self._plan_work(plan, app, past, registered, am)
        return plan

    def lasted_ms(self, past: AttemptHistory) -> int:
        """From its registration."""
        end_ms = past.reached.get("ending", self._history.period.end_ms)
        return end_ms - past.reached.get("registered", end_ms)

    def _plan_work(self, plan: Plan, app: App, past: AttemptHistory, registered: int, am: Work | None) -> None:
        work = [one for one in past.work if one is not am and one.container and not one.container.stands_in_for]
        work = [one for one in work if one.size]
        self._date_asks(app, past, work, registered)
        work += [one for line, waiting in past.waiting.items() if line != AM_LINE for one in waiting]
        asks_known = self._history.cluster.known.all_asks or past.asks_seen_ms is not None
        tasks = self._tasks(work, asks_known, past.reached.get("ending"))
        done = sorted(_ended(one) or 0 for _, one, task in tasks if task.awaited)
        by_time = defaultdict[int, list[Task]](list)
        for asked, _, task in tasks:
            by_time[asked].append(task)
        for ms, one in past.withdrawn:
            if one.kind and one.asked:  # If it is granted after all, it is given back unused.
                unwanted = Task(one.kind, self._call_ms, released=True, starts=False)
                by_time[one.asked].append(unwanted)
                plan.withdrawals.append((_relative("done", done, ms, registered), unwanted))
        plan.asks = [(_relative("done", done, ms, registered), group) for ms, group in sorted(by_time.items())]
        plan.blacklists = [(_relative("done", done, ms, registered), change) for ms, change in past.blacklists]
        grants = sorted(one.granted for _, one, _ in tasks if one.container)
        if (ending_ms := past.reached.get("ending")) is not None:
            when = _relative("done", done, ending_ms, registered)
            plan.ending = self._ending(app, past, am, _end_time(when, grants, ending_ms, registered), when.number)
        if not self._history.cluster.known.all_asks:
            plan.hunger = self._hunger(plan, app, past, tasks)

    def _hunger(
        self, plan: Plan, app: App, past: AttemptHistory, tasks: list[tuple[int, Work, Task]]
    ) -> tuple[RelativeTime, Task] | None:
        """One that never had room after its last grant may have wanted more, unless it then got through its work."""
        granted = [(one.granted, task) for _, one, task in tasks if one.container]
        if app.state == "FINISHED" and all(task.awaited for _, task in granted):
            return None
        usual = Task(TaskKind(1, self._usual_size, app.partition, ((ANYWHERE, True),)))
        first_call_ms = past.reached.get("registered", past.first_ms) + self._call_ms
        last_ms, last = max(granted, key=itemgetter(0), default=(first_call_ms, usual))
        end_ms = past.reached.get("ending", self._history.period.end_ms)
        queue_user, least_ms = (app.queue, app.user, app.partition), _IDLE_HEARTBEATS * self._heartbeat_ms
        if end_ms - last_ms < least_ms or (past.asks_seen_ms and (past.asks_seen_ms >= last_ms or not granted)):
            return None
        if self._history.headroom.last_idle_ms(queue_user, last.kind.size, last_ms, end_ms, least_ms):
            return None
        lengths = [task.length_ms for _, task in granted if task.length_ms is not None and not task.released]
        when = plan.asks[-1][0] if plan.asks else RelativeTime("done", 0, self._call_ms)
        return when, Task(last.kind, median_low(lengths) if lengths else None)

    def _ending(self, app: App, past: AttemptHistory, am: Work | None, when: RelativeTime, done: int) -> Ending | None:
        attempt, ms = past.attempt, past.reached["ending"]
        if am and _was_taken(am) and app.state in ("FINISHED", "FAILED"):  # Left alone, it would have gone on a while.
            later = when._replace(delay_ms=when.delay_ms + 2 * self._heartbeat_ms + self.lasted_ms(past) // 10)
            return (
                Ending(later, done, "SUCCEEDED", 0, 0) if app.state == "FINISHED" else Ending(later, done, None, 1, 0)
            )
        if attempt.state == "KILLED" or (am and _was_taken(am)):
            return None
        if attempt.state == "FAILED" or attempt.id != app.attempt:
            status = attempt.exit_status if attempt.exit_status not in (None, 0, -1000) else 1
            lead_ms = min(when.delay_ms, self._lead_ms(am, ms) if am else 0)
            return Ending(when._replace(delay_ms=when.delay_ms - lead_ms), done, None, status or 1, 0)
        exited = (_ended(am) if am else None) or ms
        lead_ms = self._lead_ms(am, exited) if am else 0
        return Ending(when, done, cast(FinalStatus, app.final_status or "SUCCEEDED"), 0, max(0, exited - lead_ms - ms))

    def _date_asks(self, app: App, past: AttemptHistory, work: list[Work], registered: int) -> None:
        """For a log. A reservation shows an ask as surely as a grant does, and an AM first asks in its first call."""
        asked, previous = registered + self._call_ms, registered
        queue_user, least_ms = (app.queue, app.user, app.partition), _IDLE_HEARTBEATS * self._heartbeat_ms
        for one in work:
            if one.kind is None and one.container and one.size:
                shown = min([one.granted, *past.reserved[bisect_right(past.reserved, previous) :][:1]])
                idle_ms = self._history.headroom.last_idle_ms(queue_user, one.size, previous, shown, least_ms)
                latest = max(registered, shown - self._notice_ms)
                asked = min(idle_ms or asked, latest)
                if (idle_ms or previous == registered) and shown - asked < self._heartbeat_ms:
                    asked = latest  # The heartbeats before that one gave it nothing.
                partition = app.partition and one.container.partition
                if one.held_on and self._history.cluster.partitions.get(one.container.partition):
                    partition = one.container.partition
                one.asked, one.kind = asked, TaskKind(1, one.size, partition, ((ANYWHERE, True),))
                one.slack_ms = max(0, shown - asked - self._heartbeat_ms)
            previous = max(previous, one.granted)

    def _tasks(self, work: list[Work], asks_known: bool, ending_ms: int | None) -> list[tuple[int, Work, Task]]:
        """With when each was first asked for, and the work that saw it through. A retry is not a task of its own."""
        found = []
        retries = _retries(work, by_ask=asks_known)
        lengths = [(_ended(one) or 0) - (one.acquired or 0) for one in work if _ran_to_its_end(one)]
        usual_ms = median_low(lengths) if lengths else None
        spare = {id(retry) for retry in retries.values()}
        for first in work:
            if id(first) not in spare and first.kind:
                tries = [first]
                while id(tries[-1]) in retries:
                    tries.append(retries[id(tries[-1])])
                last, task = tries[-1], self._task(first.kind, tries[-1], ending_ms)
                if last.container is None:
                    task.length_ms = usual_ms
                elif _was_taken(last) and usual_ms:
                    task.length_ms = max(usual_ms, self._outlasting_ms(last))
                for lost, retry in reversed(list(pairwise(tries))):
                    task = self._lost_task(lost, retry, task, asks_known)
                task.held_on, task.slack_ms = first.held_on, first.slack_ms
                found.append((first.asked or 0, last, task))
        return found

    def _task(self, kind: TaskKind, work: Work, ending_ms: int | None) -> Task:
        task = Task(kind, retry_ms=None if _was_taken(work) else self._call_ms)
        start, ended = work.acquired or work.granted, _ended(work)
        task.resizes = [(ms - start, size) for ms, size in work.resizes]
        if work.container and ended is not None and not _was_taken(work) and work.container.cause != "app-finished":
            task.released = work.container.state != "COMPLETED"
            task.starts = work.ran or not task.released
            task.length_ms = max(0, ended - start - (0 if task.released else self._lead_ms(work, ended)))
            if task.released and work.freed:
                task.exit_ms = max(work.freed - self._lead_ms(work, work.freed), ended + 1) - start
            task.awaited = ending_ms is None or ended <= ending_ms
        return task

    def _lost_task(self, lost: Work, retry: Work, again: Task, asks_known: bool) -> Task:
        """Left alone, it would have taken as long as its retry did, and in any case longer than it was given."""
        ended = _ended(lost) or 0
        length_ms = None if again.length_ms is None else max(again.length_ms, self._outlasting_ms(lost))
        retry_ms = (retry.asked or 0) - ended if asks_known else self._call_ms
        return replace(again, length_ms=length_ms, retry_ms=retry_ms, retry=again)

    def _outlasting_ms(self, lost: Work) -> int:
        return (_ended(lost) or 0) - (lost.acquired or lost.granted) + 2 * self._heartbeat_ms

    def _lead_ms(self, work: Work, reported_ms: int) -> int:
        heartbeats = self._heartbeats.get(work.node or "")
        return heartbeats.lead_ms(reported_ms) if heartbeats else self._heartbeat_ms // 2


def am_of(past: AttemptHistory) -> Work | None:
    """Where no line names it, it is an attempt's container number 1."""
    named = past.attempt.am_container
    return next(
        (w for w in past.work if w.container and (w.container.id == named if named else _is_first(w, past))), None
    )


def lost_its_am(past: AttemptHistory) -> bool:
    am = am_of(past)
    return am is not None and _was_taken(am)


def _is_first(work: Work, past: AttemptHistory) -> bool:
    return bool(
        work.container and work.container.id.endswith("_000001") and ("launched" not in past.reached or work.held_on)
    )


def _ended(work: Work) -> int | None:
    if (container := work.container) is None:
        return None
    return container.since if container.state == "FORGOTTEN" else container.ended


def _ran_to_its_end(work: Work) -> bool:
    return work.container is not None and work.container.state == "COMPLETED" and work.acquired is not None


def _was_taken(work: Work) -> bool:
    return work.container is not None and work.container.cause in TAKEN_AWAY


def _retries(work: list[Work], by_ask: bool) -> dict[int, Work]:
    """Pairs each container that was taken away with the next like it: asked for or, without the asks, granted."""
    retries: dict[int, Work] = {}
    free = sorted(work, key=lambda one: (one.asked or 0) if by_ask else one.granted)
    for lost in sorted(filter(_was_taken, work), key=lambda one: _ended(one) or 0):
        for index, one in enumerate(free):
            is_later = ((one.asked or 0) if by_ask else one.granted) > (_ended(lost) or 0)
            if is_later and one.kind and lost.kind and one.kind.size == lost.kind.size:
                retries[id(lost)] = free.pop(index)
                break
    return retries


def _end_time(done: RelativeTime, grants: list[int], ms: int, registered: int) -> RelativeTime:
    """An AM ends after its last container or, if it kept them to the end, a fixed time after it had half of them."""
    if not grants or ms - grants[-1] >= done.delay_ms:
        return done
    return _relative("granted", grants[: (len(grants) + 1) // 2], ms, registered)


def _relative(after: Literal["granted", "done"], times: list[int], ms: int, registered: int) -> RelativeTime:
    count = bisect_right(times, ms)
    delay_ms = max(0, ms - (times[count - 1] if count else registered))
    return RelativeTime(after, count, delay_ms)
