"""The RM's own life: crashes, starts that failed, and restarts with what they cost."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from clew.events.ids import host_and_port
from clew.events.shapes import Data, Event
from clew.events.times import utc_ms
from clew.explain.report.finding import MILD, PASSING, Finding
from clew.explain.report.survey import Item, Survey, grouped, shape
from clew.explain.wording import count, gist, listing, period, sentence

_WORK = ("app.state", "attempt.state", "node.state", "node.registered")
_REREGISTRATION_MS = 60_000
"""A NodeManager finds a new RM within its retry interval of 30 s."""

_FORGOTTEN = """SELECT time, subject,
        EXISTS (SELECT 1 FROM containers WHERE id = subject AND state = 'FORGOTTEN') AS gone
    FROM main.inferred_transitions WHERE new_state = 'FORGOTTEN' ORDER BY time"""
_MANNERS = {
    "signal": "after an orderly stop",
    "exit": "after it had exited on its own",
    "failover": "after a change to standby",
    "crash": "after a crash",
    "silence": "with no shutdown line before it (a crash, a kill -9 or a reset of its host)",
}


@dataclass
class Life:
    """From a launch, or a new turn at being active, to the next. A log's first life may have no beginning."""

    events: list[Event] = field(default_factory=list)

    def first(self, *types: str) -> Event | None:
        return next((event for event in self.events if event.type in types), None)

    def problems(self, kind: str) -> list[Event]:
        return [event for event in self.events if event.type == "rm.problem" and event.data["kind"] == kind]

    @property
    def worked(self) -> bool:
        failures = self.problems("start-failed")
        if not failures:
            return self.first("rm.started", *_WORK) is not None
        later = self.events[self.events.index(failures[-1]) :]
        return any(event.type in ("rm.active", "node.registered") for event in later)


@dataclass
class Restart:
    """`last` is the last sign of the old RM, and `end_ms` is when the new one's life ends in turn."""

    start: Event
    manner: str
    last: Event
    end_ms: int
    recovered: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    containers: int = 0
    missing: list[str] = field(default_factory=list)


def findings(survey: Survey) -> list[Finding]:
    lives = _lives(survey)
    restarts = [restart for restart in _restarts(survey, lives) if restart.start.ms >= survey.from_ms]
    forgotten = survey.moment.reader.rows(_FORGOTTEN) if restarts else []
    for restart in restarts:
        _count_toll(survey, restart, forgotten)
    found = [*_crashes(survey, lives, restarts), *_failed_starts(survey, lives)]
    rest = [restart for restart in restarts if restart.manner != "crash" or restart.last.ms < survey.from_ms]
    for group in grouped(rest, lambda one: (one.manner, _hurt(one))).values():
        found.append(_restarted(survey, group))
    return found


def last_stop(survey: Survey) -> Event | None:
    """The signal that stopped the RM, if it has not started again."""
    working = [life for life in _lives(survey) if life.worked]
    return working[-1].first("rm.signalled") if working else None


def problem_text(event: Event, width: int = 200) -> str:
    """The message, and the exceptions at both ends of its stack where they add to it."""
    parts: list[str] = []
    for name in ("message", "exception", "root_cause"):
        text = gist(event.data.get(name, ""), width)
        if text and not any((text.partition(": ")[2] or text)[:60] in part for part in parts):
            parts.append(text)
    return "; caused by ".join(parts)


def _lives(survey: Survey) -> list[Life]:
    lives, begun = [Life()], False
    for event in survey.events:
        if event.type == "rm.launched" or (event.type == "rm.started" and begun):
            lives.append(Life())
            begun = False
        if event.type in _WORK or event.type.startswith("rm."):
            lives[-1].events.append(event)
            begun = begun or event.type in ("rm.started", *_WORK)
    return lives


def _restarts(survey: Survey, lives: list[Life]) -> list[Restart]:
    """A launch after which work goes on without a start was that of a second process, such as a standby."""
    found: list[Restart] = []
    for old, new in pairwise(index for index, life in enumerate(lives) if life.worked):
        if start := lives[new].first("rm.started"):
            manner, last = _ending(lives[old])
            last = last or survey.before(lives[old + 1].events[0]) or start
            if found:
                found[-1].end_ms = last.ms
            stop = lives[new].first("rm.signalled")
            found.append(Restart(start, manner, last, stop.ms if stop else survey.moment.now))
    return found


def _ending(life: Life) -> tuple[str, Event | None]:
    if crash := next(iter(life.problems("rm-crash")), None):
        return "crash", crash
    if signal := life.first("rm.signalled"):
        return "signal", signal
    start = life.first("rm.started")
    working = Life(life.events[life.events.index(start) :] if start else life.events)
    if stop := working.first("rm.stopped"):
        return "exit", stop
    standby = working.first("rm.standby")
    return ("failover", standby) if standby else ("silence", life.first("rm.crashed"))


def _count_toll(survey: Survey, restart: Restart, forgotten: list[Data]) -> None:
    rows = _between(forgotten, restart.last.ms, restart.start.ms, lambda row: utc_ms(row["time"]))
    since = _between(survey.events, restart.start.ms, restart.end_ms, lambda event: event.ms)
    recovered = {event.subject for event in since if event.data.get("old") == "NEW"}
    back = {host_and_port(event.subject or "")[0] for event in since if event.type.startswith("node.")}
    had_time = restart.end_ms - restart.start.ms >= _REREGISTRATION_MS
    restart.containers = sum(row["gone"] for row in rows)
    for subject in dict.fromkeys(row["subject"] for row in rows):
        if subject.startswith("application_"):
            (restart.recovered if subject in recovered else restart.lost).append(subject)
        elif had_time and subject in survey.moment.cluster.nodes and host_and_port(subject)[0] not in back:
            restart.missing.append(subject)


def _between(items: list[Item], first_ms: int, last_ms: int, time: Callable[[Item], int]) -> list[Item]:
    return items[bisect_left(items, first_ms, key=time) : bisect_right(items, last_ms, key=time)]


def _hurt(restart: Restart) -> bool:
    return bool(restart.recovered or restart.lost or restart.containers)


def _restarted(survey: Survey, group: list[Restart]) -> Finding:
    first, last = group[0], group[-1]
    times = f" {len(group):,} times" if len(group) > 1 else ""
    summary = f"The RM restarted{times} {survey.span(first.start.ms, last.start.ms)}, {_MANNERS[first.manner]}."
    finding = Finding(
        "rm-restart", first.start, None, summary, last.start.ms, len(group), cited=[first.last, first.start]
    )
    if not _hurt(first) or (first.manner == "signal" and not any(one.lost or one.containers for one in group)):
        finding.gravity = MILD
    elif first.manner == "signal":
        finding.gravity = PASSING
    _describe_toll(survey, finding, group)
    return finding


def _describe_toll(survey: Survey, finding: Finding, group: list[Restart]) -> None:
    moment, details, worst = survey.moment, finding.details, max(group, key=lambda one: len(one.lost) + one.containers)
    if len(group) == 1 and (down_ms := worst.start.ms - worst.last.ms) >= 1000:
        length, since = period(down_ms), moment.clock(worst.last.ms)
        died = f"The old RM's last event was at {since}, {length} earlier."
        details.append(died if worst.manner == "silence" else f"It was down for {length}, from {since}.")
    recovered, lost = [app for one in group for app in one.recovered], [app for one in group for app in one.lost]
    finding.apps += lost + recovered
    finding.containers = sum(one.containers for one in group)
    if lost or recovered:
        fate = f"{len(recovered):,}" if lost and recovered else "none" if lost else "all"
        details.append(f"Of {count(len(lost + recovered), 'unfinished application')}, it recovered {fate}.")
    else:
        details.append("The log shows no application that was running.")
    if finding.containers:
        details.append(f"It never heard of {count(finding.containers, 'container')} again.")
    if short := [one for one in group if one.missing]:
        which = f"After the start at {moment.clock(short[0].start.ms)}, " * (len(group) > 1)
        missing = short[0].missing
        details.append(f"{which}{count(len(missing), 'node')} did not register again: {listing(missing)}.")
        finding.next.append(["why", missing[0], *survey.at(short[0].end_ms - 1)])
    settled_ms = min(worst.start.ms + _REREGISTRATION_MS, worst.end_ms)
    finding.next.append(["diff", moment.when(worst.last.ms - 1), moment.when(settled_ms)])


def _crashes(survey: Survey, lives: list[Life], restarts: list[Restart]) -> list[Finding]:
    crashes = [problems[0] for life in lives if (problems := life.problems("rm-crash"))]
    ended, found = {restart.last.seq: restart for restart in restarts}, []
    for group in grouped((one for one in crashes if one.ms >= survey.from_ms), _problem_shape).values():
        times = f" {len(group):,} times" if len(group) > 1 else ""
        summary = sentence(f"the RM crashed{times} {survey.span(group[0].ms, group[-1].ms)}: {problem_text(group[0])}")
        finding = Finding("rm-crash", group[0], group[0].subject, summary, group[-1].ms, len(group), cited=group[:1])
        after = [ended[crash.seq] for crash in group if crash.seq in ended]
        if after:
            _describe_toll(survey, finding, after)
        if not after or after[-1].last != group[-1]:
            finding.details.append("The log does not show it working again.")
        finding.next.append(["state", "--at", f"@{group[0].seq}"])
        found.append(finding)
    return found


def _failed_starts(survey: Survey, lives: list[Life]) -> list[Finding]:
    """The first problem of a start is the cause of the others."""
    failures = [problems[0] for life in lives if (problems := life.problems("start-failed"))]
    found = []
    for group in grouped((one for one in failures if one.ms >= survey.from_ms), _problem_shape).values():
        first, last = group[0], group[-1]
        times = f" {len(group):,} times" if len(group) > 1 else ""
        plain = first.data["message"].startswith("Error starting ResourceManager") and "exception" in first.data
        reason = problem_text(first).partition("; caused by ")[2] if plain else problem_text(first)
        deed = "start" if plain else "recover" if "recover" in first.data["message"] else "go active"
        summary = sentence(f"the RM failed to {deed}{times} {survey.span(first.ms, last.ms)}: {reason}")
        finding = Finding("start-failed", first, first.subject, summary, last.ms, len(group), cited=[first])
        starts = (life.first("rm.active") or life.first("rm.started") for life in lives if life.worked)
        back = next((start for start in starts if start and start.ms > last.ms), None)
        finding.details.append(
            f"It did start at {survey.moment.clock(back.ms)}." if back else "The log shows no good start after that."
        )
        finding.gravity = PASSING if back else 1
        finding.apps += [one.subject for one in group if one.subject and one.subject.startswith("application_")]
        finding.next.append(whole_record(first))
        found.append(finding)
    return found


def whole_record(event: Event) -> list[str]:
    """The command that prints a problem with its stack."""
    return ["sql", f"select data from events where seq = {event.seq}", "--json"]


def _problem_shape(event: Event) -> tuple[str, str]:
    return shape(event.data["message"]), shape(event.data.get("root_cause") or event.data.get("exception"))
