"""What the RM complained of, and signs that it fell behind. The alarming lines that are harmless are set aside."""

from typing import NamedTuple

from clew.core.state.entities import App
from clew.events import facts, log_facts
from clew.events.ids import app_of, app_of_attempt
from clew.events.shapes import AnyEvent
from clew.events.text.durations import duration
from clew.events.text.times import utc_text
from clew.explain import failures
from clew.explain.failures import Problem, fault_of
from clew.explain.grouping import episodes, grouped, template
from clew.explain.report.finding import MILD, Finding
from clew.explain.report.findings import denials
from clew.explain.report.findings.restarts import whole_record
from clew.explain.report.findings.standby import is_of_zookeeper
from clew.explain.report.results import RepeatedLine
from clew.explain.report.window import Window
from clew.explain.wording import as_clause, count, listing, sentence

LONG_PAUSE_MS = 10_000
LONG_LAG_MS = 5_000

_RENEWAL_MS = 20 * 60_000
"""How long the RM can go on retrying a token's service."""
_STATE_AFTER = {log_facts.ATTEMPT_LAUNCHED: "LAUNCHED", log_facts.ATTEMPT_REGISTERED: "RUNNING"}


class LagSign(NamedTuple):
    """`measure` finds the worst among those of one type."""

    event: AnyEvent
    measure: int
    text: str


class Sorted(NamedTuple):
    """Every problem in the span that is not told as a crash, a failed start, a refusal or a loss of ZooKeeper."""

    harmless: list[tuple[Problem, str]]
    state_store: list[Problem]
    renewals: list[Problem]
    errors: list[Problem]
    warnings: list[Problem]


def findings(window: Window) -> list[Finding]:
    problems = _sorted(window)
    found = [_renewal(window, group) for group in grouped(problems.renewals, _problem_key).values()]
    for group in episodes(problems.state_store, lambda event: event.ms):
        found.append(_of_problems(window, "state-store", group, "the RM's state store gave"))
    for group in grouped(problems.errors, _problem_key).values():
        found.append(_of_problems(window, "error", group, f"{group[0].data['logger']} logged"))
    return found + [_lag(window, one) for one in episodes(_signs_of_lag(window), lambda sign: sign.event.ms)]


def harmless(window: Window) -> list[RepeatedLine]:
    rows: list[RepeatedLine] = []
    for group in grouped(_sorted(window).harmless, lambda one: (_problem_key(one[0]), one[1])).values():
        first, reason = group[0]
        what = as_clause(first.data["message"])
        rows.append(
            {"count": len(group), "level": first.data["level"], "what": what, "seq": first.seq, "reason": reason}
        )
    return sorted(rows, key=lambda row: (row["level"] != "ERROR", -row["count"]))


def warnings(window: Window) -> list[RepeatedLine]:
    """Those that clew does not know to be harmless. Hadoop warns of too much for each to be a finding."""
    rows: list[RepeatedLine] = []
    for group in grouped(_sorted(window).warnings, _problem_key).values():
        first = group[0]
        what = ". ".join(filter(None, fault_of(first))).rstrip(".")
        rows.append({"count": len(group), "level": first.data["level"], "what": what, "seq": first.seq})
    return rows


def _sorted(window: Window) -> Sorted:
    return window.once("problems", lambda: _sort(window))


def _sort(window: Window) -> Sorted:
    """A warning with an exception is an error. At INFO, one is mostly the answer to a client, and only shown."""
    problems, of_denials = Sorted([], [], [], [], []), {event.seq for event in denials.records(window).values()}
    for event in window.within(log_facts.RM_PROBLEM):
        data = event.data
        if data["kind"] in ("rm-crash", "start-failed") or is_of_zookeeper(event) or event.seq in of_denials:
            continue
        if reason := failures.harmless(window, event):
            problems.harmless.append((event, reason))
        elif data["kind"] == "state-store":
            problems.state_store.append(event)
        elif data["logger"] == "DelegationTokenRenewer" and "exception" in data and "cancel" not in data["message"]:
            problems.renewals.append(event)
        elif failures.is_late_call(event):
            problems.warnings.append(event)
        elif data["kind"] == "error" or (data["level"] == "WARN" and "exception" in data):
            problems.errors.append(event)
        else:
            problems.warnings.append(event)
    return problems


def _problem_key(event: Problem) -> tuple[str, ...]:
    data = event.data
    causes = data.get("exception", ""), data.get("root_cause", "")
    return data["logger"], template(data["message"]), *(cause.partition(":")[0] for cause in causes)


def _of_problems(window: Window, kind: str, group: list[Problem], opening: str) -> Finding:
    fault = fault_of(group[0])
    summary = f"{opening} {count(len(group), 'error')} {window.span_of(group)}: {fault.clause}"
    finding = Finding.of(kind, group, sentence(summary))
    finding.apps = [app for event in group if (app := app_of(event.subject or ""))]
    finding.details += filter(None, [fault.remedy])
    finding.next.append(whole_record(group[0]))
    if group[0].data["logger"] in failures.OF_CLIENTS:
        finding.discount = MILD
    return finding


def _renewal(window: Window, group: list[Problem]) -> Finding:
    """The record of a submission's renewal names no application. That is one which was submitted and never stored."""
    first, fault = group[0], fault_of(group[0])
    times = f"{len(group):,} times " * (len(group) > 1)
    summary = f"{times}{window.span_of(group)}, {fault.clause}"
    finding = Finding.of("token-renewal", group, sentence(summary[0].upper() + summary[1:]))
    condition = "(state IS NULL OR diagnostics LIKE '%renew%') AND submitted BETWEEN ? AND ? ORDER BY id"
    unstored = window.select(App, condition, utc_text(first.ms - _RENEWAL_MS), utc_text(group[-1].ms))
    finding.apps = [app for event in group if (app := app_of(event.subject or ""))] or [app.id for app in unstored]
    if finding.apps and not first.subject:
        finding.details.append(f"Submitted shortly before, and never accepted: {listing(finding.apps)}.")
    finding.details += filter(None, [fault.remedy])
    finding.next.append(whole_record(first))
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
