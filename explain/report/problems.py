"""What the RM complained of, and signs that it fell behind. The alarming lines that are harmless are set aside."""

from typing import NamedTuple

from clew.events import facts, log_facts
from clew.events.durations import duration
from clew.events.ids import app_of_attempt
from clew.events.shapes import AnyEvent
from clew.explain import failures
from clew.explain.grouping import episodes, grouped, template
from clew.explain.report.finding import Finding
from clew.explain.report.restarts import Problem, problem_text, whole_record
from clew.explain.report.results import RepeatedLine
from clew.explain.report.window import Window
from clew.explain.wording import as_clause, count, sentence

LONG_PAUSE_MS = 10_000
LONG_LAG_MS = 5_000

_STATE_AFTER = {log_facts.ATTEMPT_LAUNCHED: "LAUNCHED", log_facts.ATTEMPT_REGISTERED: "RUNNING"}


class LagSign(NamedTuple):
    """`measure` finds the worst among those of one type."""

    event: AnyEvent
    measure: int
    text: str


def findings(window: Window) -> list[Finding]:
    problems = grouped(window.within(log_facts.RM_PROBLEM), lambda event: event.data["kind"])
    found = []
    for group in episodes(problems.get("state-store", []), lambda event: event.ms):
        found.append(_of_problems(window, "state-store", group, "the RM's state store gave"))
    for group in grouped(problems.get("error", []), _problem_key).values():
        found.append(_of_problems(window, "error", group, f"{group[0].data['logger']} logged"))
    return found + [_lag(window, one) for one in episodes(_signs_of_lag(window), lambda sign: sign.event.ms)]


def harmless(window: Window) -> list[RepeatedLine]:
    routine = [event for event in window.within(log_facts.RM_PROBLEM) if event.data["kind"] == "routine"]
    groups = grouped(routine, _problem_key).values()
    rows: list[RepeatedLine] = [
        {**_tally(group), "reason": failures.harmless(window, group[0]) or ""} for group in groups
    ]
    return sorted(rows, key=lambda row: (row["level"] == "WARN", -row["count"]))


def warnings(window: Window) -> list[RepeatedLine]:
    """Those that clew does not know to be harmless. Hadoop warns of too much for each to be a finding."""
    others = [event for event in window.within(log_facts.RM_PROBLEM) if event.data["kind"] == "warning"]
    return sorted((_tally(group) for group in grouped(others, _problem_key).values()), key=lambda row: -row["count"])


def _problem_key(event: Problem) -> tuple[str, str, str]:
    return event.data["logger"], template(event.data["message"]), event.data.get("exception", "").partition(":")[0]


def _tally(group: list[Problem]) -> RepeatedLine:
    first = group[0]
    return {
        "count": len(group),
        "level": first.data["level"],
        "what": as_clause(first.data["message"]),
        "seq": first.seq,
    }


def _of_problems(window: Window, kind: str, group: list[Problem], opening: str) -> Finding:
    summary = f"{opening} {count(len(group), 'error')} {window.span_of(group)}: {problem_text(group[0])}"
    finding = Finding.of(kind, group, sentence(summary))
    finding.next.append(whole_record(group[0]))
    return finding


def _signs_of_lag(window: Window) -> list[LagSign]:
    signs = []
    for backlog in window.within(log_facts.RM_BACKLOG):
        size, queue = backlog.data["size"], backlog.data.get("queue", "main")
        signs.append(LagSign(backlog, size, f"{size:,} events waited in its {queue} queue"))
    for event in window.within(log_facts.RM_PAUSED):
        if (paused_ms := event.data["duration_ms"]) >= LONG_PAUSE_MS:
            signs.append(LagSign(event, paused_ms, f"its process stood still for {duration(paused_ms)}"))
    changes = {(event.subject, str(event.data["new"])): event for event in reversed(window.every(facts.ATTEMPT_STATE))}
    for kind, state in _STATE_AFTER.items():
        for message in window.within(kind):
            if (taken := changes.get((message.subject, state))) and (lag_ms := taken.ms - message.ms) >= LONG_LAG_MS:
                step = "launch" if state == "LAUNCHED" else "registration"
                text = f"it took {duration(lag_ms)} to act on the {step} of {message.subject}"
                signs.append(LagSign(message, lag_ms, text))
    return signs


def _lag(window: Window, signs: list[LagSign]) -> Finding:
    by_type = grouped(signs, lambda sign: sign.event.type)
    worst = [max(alike, key=lambda sign: sign.measure) for alike in by_type.values()]
    events = [sign.event for sign in signs]
    summary = f"The RM fell behind {window.span_of(events)}: {'; '.join(sign.text for sign in worst)}."
    finding = Finding.of("event-lag", events, summary)
    finding.cited = [sign.event for sign in worst]
    finding.apps = [app_of_attempt(event.subject) for event in events if event.subject]
    finding.next.append(["state", *window.at(worst[0].event.ms)])
    return finding
