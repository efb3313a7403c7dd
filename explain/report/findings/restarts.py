"""The RM's own crashes, starts that failed, and restarts with what they cost."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from clew.events import facts, log_facts, observations, rm_facts
from clew.events.ids import host_and_port
from clew.events.shapes import AnyEvent, Data, Event, is_a
from clew.events.text.durations import duration
from clew.events.text.times import utc_ms
from clew.explain.failures import Problem, cause_of, fault_of
from clew.explain.grouping import EPISODE_MS, Item, episodes, grouped, template
from clew.explain.report.finding import MENDED, MILD, Finding
from clew.explain.report.window import RM_EVENTS, Window
from clew.explain.wording import count, listing, sentence

_WORK = (
    facts.APP_STATE,
    facts.ATTEMPT_STATE,
    facts.CONTAINER_STATE,
    facts.NODE_STATE,
    facts.NODE_REGISTERED,
    observations.POLL_BEGAN,
)
_OF_NODES = (facts.NODE_STATE, facts.NODE_REGISTERED, log_facts.NODE_REPORTED)
_PLAIN_STARTS = ("Error starting ResourceManager", "Service ", "HttpServer.start()")
_REREGISTRATION_MS = 60_000
"""A NodeManager finds a new RM within its retry interval of 30 s."""

_FORGOTTEN = """SELECT time, subject,
        EXISTS (SELECT 1 FROM containers WHERE id = subject AND state = 'FORGOTTEN') AS gone
    FROM main.inferred_transitions WHERE new_state = 'FORGOTTEN' AND old_state IS NOT 'RESERVED' ORDER BY time"""
_MANNERS = {
    "signal": "after an orderly stop",
    "exit": "after it had exited on its own",
    "failover": "after a change to standby",
    "crash": "after a crash",
    "silence": "with no shutdown line before it (a crash, a kill -9 or a reset of its host)",
}


@dataclass
class RmLifetime:
    """From a launch, or a new turn at being active, to the next. In a log, the first may have no beginning."""

    events: list[AnyEvent] = field(default_factory=list)

    def first(self, *types: str) -> AnyEvent | None:
        return next((event for event in self.events if event.type in types), None)

    def problems(self, kind: log_facts.ProblemKind) -> list[Problem]:
        return [event for event in self.events if is_a(event, log_facts.RM_PROBLEM) and event.data["kind"] == kind]

    @property
    def worked(self) -> bool:
        failures = self.problems("start-failed")
        if not failures:
            return self.first(facts.RM_STARTED, *_WORK) is not None
        later = self.events[self.events.index(failures[-1]) :]
        return any(event.type in (log_facts.RM_ACTIVE, facts.NODE_REGISTERED) for event in later)


@dataclass
class Restart:
    """`last` is the last sign of the old RM, and `end_ms` is when the new one stops in turn."""

    start: AnyEvent
    manner: str
    last: AnyEvent
    end_ms: int
    recovered: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    containers: int = 0
    missing: list[str] = field(default_factory=list)


def findings(window: Window) -> list[Finding]:
    lifetimes = lifetimes_of(window)
    restarts = [restart for restart in restarts_of(window) if restart.start.ms >= window.from_ms]
    forgotten = window.reader.rows(_FORGOTTEN) if restarts else []
    for restart in restarts:
        _count_losses(window, restart, forgotten)
    found = [*_crashes(window, lifetimes, restarts), *_failed_starts(window, lifetimes), *_unseen(window)]
    rest = [restart for restart in restarts if restart.manner != "crash" or restart.last.ms < window.from_ms]
    for group in grouped(rest, lambda one: (one.manner, _had_work(one))).values():
        found.append(_restarted(window, group))
    return found


def last_stop(window: Window) -> AnyEvent | None:
    """The signal that stopped the RM, if it has not started again."""
    working = [lifetime for lifetime in lifetimes_of(window) if lifetime.worked]
    return working[-1].first(log_facts.RM_SIGNALLED) if working else None


def lifetimes_of(window: Window) -> list[RmLifetime]:
    return window.once("lifetimes", lambda: _split_at_starts(window))


def restarts_of(window: Window) -> list[Restart]:
    return window.once("restarts", lambda: _restarts(window, lifetimes_of(window)))


def new_ids(window: Window) -> list[tuple[AnyEvent, Event[observations.PollBegan]]]:
    """The polls on each side of a change in the RM's id, which is the time at which it went active."""
    named = window.once("named polls", lambda: window.find(observations.POLL_BEGAN, naming='"cluster_ms"'))
    return [(old, new) for old, new in pairwise(named) if old.data["cluster_ms"] != new.data["cluster_ms"]]


def _with_first_signs_of_work(window: Window) -> list[AnyEvent]:
    """Before a restart, a quiet RM may show only in a container's line, or in a poll that it answered."""
    timeline = list(window.timeline)
    polls = [old for old, _ in new_ids(window)[:1]] if window.known.polls else []
    for sign in (*window.find(facts.CONTAINER_STATE, limit=1), *polls):
        insort(timeline, sign, key=lambda event: window.reader.step_of(event.seq) or 0)
    return timeline


def _split_at_starts(window: Window) -> list[RmLifetime]:
    lifetimes, begun = [RmLifetime()], False
    for event in _with_first_signs_of_work(window):
        if event.type == log_facts.RM_LAUNCHED or (event.type == facts.RM_STARTED and begun):
            lifetimes.append(RmLifetime())
            begun = False
        if event.type in _WORK or event.type in RM_EVENTS:
            lifetimes[-1].events.append(event)
            begun = begun or event.type in (facts.RM_STARTED, *_WORK)
    return lifetimes


def _restarts(window: Window, lifetimes: list[RmLifetime]) -> list[Restart]:
    """A launch after which work goes on without a start was that of a second process, such as a standby."""
    found: list[Restart] = []
    for old, new in pairwise(index for index, lifetime in enumerate(lifetimes) if lifetime.worked):
        if start := lifetimes[new].first(facts.RM_STARTED):
            manner, last = _ending(lifetimes[old])
            last = last or _last_sign_before(window, lifetimes[old + 1].events[0]) or start
            if found:
                found[-1].end_ms = last.ms
            stop = lifetimes[new].first(log_facts.RM_SIGNALLED)
            found.append(Restart(start, manner, last, stop.ms if stop else window.now))
    return found


def _last_sign_before(window: Window, launch: AnyEvent) -> AnyEvent | None:
    last = window.before(launch)
    while last and last.type == observations.POLL_FAILED:
        last = window.before(last)
    return last


def _ending(lifetime: RmLifetime) -> tuple[str, AnyEvent | None]:
    if crash := next(iter(lifetime.problems("rm-crash")), None):
        return "crash", crash
    if signal := lifetime.first(log_facts.RM_SIGNALLED):
        return "signal", signal
    start = lifetime.first(facts.RM_STARTED)
    working = RmLifetime(lifetime.events[lifetime.events.index(start) :] if start else lifetime.events)
    if stop := working.first(log_facts.RM_STOPPED):
        return "exit", stop
    standby = working.first(log_facts.RM_STANDBY)
    return ("failover", standby) if standby else ("silence", lifetime.first(rm_facts.RM_CRASHED))


def _count_losses(window: Window, restart: Restart, forgotten: list[Data]) -> None:
    rows = _between(forgotten, restart.last.ms, restart.start.ms, lambda row: utc_ms(row["time"]))
    since = _between(window.timeline, restart.start.ms, restart.end_ms, lambda event: event.ms)
    recovered = {event.subject for event in since if event.data.get("old") == "NEW"}
    back = {host_and_port(event.subject or "")[0] for event in since if event.type in _OF_NODES}
    had_time = restart.end_ms - restart.start.ms >= _REREGISTRATION_MS
    restart.containers = sum(row["gone"] for row in rows)
    for subject in dict.fromkeys(row["subject"] for row in rows):
        if subject.startswith("application_"):
            (restart.recovered if subject in recovered else restart.lost).append(subject)
        elif had_time and subject in window.cluster.nodes and host_and_port(subject)[0] not in back:
            restart.missing.append(subject)


def _between(items: list[Item], first_ms: int, last_ms: int, time: Callable[[Item], int]) -> list[Item]:
    return items[bisect_left(items, first_ms, key=time) : bisect_right(items, last_ms, key=time)]


def _had_work(restart: Restart) -> bool:
    return bool(restart.recovered or restart.lost or restart.containers)


def _restarted(window: Window, group: list[Restart]) -> Finding:
    first, starts = group[0], [restart.start for restart in group]
    summary = f"The RM restarted{_times(len(group))} {window.span_of(starts)}, {_MANNERS[first.manner]}."
    finding = Finding.of("rm-restart", starts, summary)
    finding.cited.insert(0, first.last)
    if not _had_work(first) or (first.manner == "signal" and not any(one.lost or one.containers for one in group)):
        finding.discount = MILD
    elif first.manner == "signal":
        finding.discount = MENDED
    _describe_losses(window, finding, group)
    return finding


def _describe_losses(window: Window, finding: Finding, group: list[Restart]) -> None:
    details, worst = finding.details, max(group, key=lambda one: len(one.lost) + one.containers)
    if len(group) == 1 and (down_ms := worst.start.ms - worst.last.ms) >= 1000:
        length, since = duration(down_ms), window.clock(worst.last.ms)
        died = f"The old RM's last event was at {since}, {length} earlier."
        details.append(died if worst.manner == "silence" else f"It was down for {length}, from {since}.")
    recovered, lost = [app for one in group for app in one.recovered], [app for one in group for app in one.lost]
    finding.apps += lost + recovered
    finding.containers = sum(one.containers for one in group)
    for one in reversed(group):
        finding.moments |= {key: _recovered_ms(window, one, key) for key in (*one.lost, *one.recovered, *one.missing)}
    if lost or recovered:
        fate = f"{len(recovered):,}" if lost and recovered else "none" if lost else "all"
        details.append(f"Of {count(len(lost + recovered), 'unfinished application')}, it recovered {fate}.")
        if not recovered and not window.find(log_facts.RM_RECOVERING, from_ms=worst.start.ms, limit=1):
            details.append("An RM recovers applications only if yarn.resourcemanager.recovery.enabled is true.")
    else:
        details.append("The log shows no application that was running.")
    if finding.containers:
        details.append(f"It never heard of {count(finding.containers, 'container')} again.")
    if short := [one for one in group if one.missing]:
        which = f"After the start at {window.clock(short[0].start.ms)}, " * (len(group) > 1)
        missing = short[0].missing
        details.append(f"{which}{count(len(missing), 'node')} did not register again: {listing(missing)}.")
        finding.next.append(["why", missing[0], *window.at(short[0].end_ms - 1)])
    after_ms = min(worst.start.ms + _REREGISTRATION_MS, worst.end_ms)
    finding.next.append(["diff", window.when(worst.last.ms - 1), window.when(after_ms)])


def _recovered_ms(window: Window, restart: Restart, key: str) -> int:
    """When it ran again, or else when it had had the time to come back."""
    later = (event for event in window.state_changes.get(key, ()) if event.ms >= restart.start.ms)
    running = (event.ms for event in later if event.data["new"] == "RUNNING")
    return min(*running, restart.start.ms + _REREGISTRATION_MS, restart.end_ms - 1, window.now)


def _first_problems(window: Window, lifetimes: list[RmLifetime], kind: log_facts.ProblemKind) -> list[list[Problem]]:
    """The first problem of each RM is the cause of its others. Those that are alike come together."""
    firsts = [problems[0] for lifetime in lifetimes if (problems := lifetime.problems(kind))]
    return list(grouped((one for one in firsts if one.ms >= window.from_ms), _problem_template).values())


def _crashes(window: Window, lifetimes: list[RmLifetime], restarts: list[Restart]) -> list[Finding]:
    ended, found = {restart.last.seq: restart for restart in restarts}, []
    for group in _first_problems(window, lifetimes, "rm-crash"):
        fault = fault_of(group[0])
        summary = sentence(f"the RM crashed{_times(len(group))} {window.span_of(group)}: {fault.clause}")
        finding = Finding.of("rm-crash", group, summary)
        finding.details += filter(None, [fault.remedy])
        after = [ended[crash.seq] for crash in group if crash.seq in ended]
        if after:
            _describe_losses(window, finding, after)
        if not after or after[-1].last != group[-1]:
            finding.details.append("The log does not show it working again.")
        finding.next.append(["state", "--at", f"@{group[0].seq}"])
        found.append(finding)
    return found


def _failed_starts(window: Window, lifetimes: list[RmLifetime]) -> list[Finding]:
    found = []
    for group in _first_problems(window, lifetimes, "start-failed"):
        first, last = group[0], group[-1]
        is_plain = first.data["message"].startswith(_PLAIN_STARTS) and "exception" in first.data
        fault = cause_of(first) if is_plain else fault_of(first)
        verb = "start" if is_plain else "recover" if "recover" in first.data["message"] else "go active"
        summary = sentence(f"the RM failed to {verb}{_times(len(group))} {window.span_of(group)}: {fault.clause}")
        finding = Finding.of("start-failed", group, summary)
        starts = (one.first(log_facts.RM_ACTIVE) or one.first(facts.RM_STARTED) for one in lifetimes if one.worked)
        back = next((start for start in starts if start and start.ms > last.ms), None)
        finding.details.append(
            f"It did start at {window.clock(back.ms)}." if back else "The log shows no good start after that."
        )
        finding.details += filter(None, [None if back else fault.remedy])
        finding.discount = MENDED if back else 1
        finding.apps += [one.subject for one in group if one.subject and one.subject.startswith("application_")]
        finding.next.append(whole_record(first))
        found.append(finding)
    return found


def _unseen(window: Window) -> list[Finding]:
    """Output of grep may show a restart only in the applications that were recovered."""
    firsts = [event for event in window.within(facts.APP_STATE) if event.data["old"] == "NEW"]
    recoveries = [one for one in firsts if one.data.get("trigger") == "RECOVER" or one.data["new"] == "ACCEPTED"]
    starts_ms = [start.ms for start in window.every(facts.RM_STARTED)]
    unseen = [one for one in recoveries if not any(0 <= one.ms - ms <= EPISODE_MS for ms in starts_ms)]
    found = []
    for group in episodes(unseen if not window.known.polls else [], lambda event: event.ms):
        apps = [event.subject or "" for event in group]
        summary = (
            f"The RM restarted or failed over at about {window.clock(group[0].ms)}, and recovered {listing(apps)}."
        )
        finding = Finding("rm-restart", group[0], None, summary, apps=apps, cited=group[:1], discount=MENDED)
        finding.details.append("These lines lack the start itself. The RM's whole log would show why it stopped.")
        finding.next.append(["history", apps[0]])
        found.append(finding)
    return found


def _times(number: int) -> str:
    return f" {number:,} times" if number > 1 else ""


def whole_record(event: AnyEvent) -> list[str]:
    """The command that prints a problem with its stack."""
    return ["sql", f"select data from events where seq = {event.seq}", "--json"]


def _problem_template(event: Problem) -> tuple[str, str]:
    return template(event.data["message"]), template(event.data.get("root_cause") or event.data.get("exception"))
