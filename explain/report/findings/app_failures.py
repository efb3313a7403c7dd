"""Applications and attempts that failed, and asks that were refused, grouped by their reason."""

from typing import NamedTuple

from clew.core.state.entities import App, Attempt, Container
from clew.events import facts, log_facts, rm_facts
from clew.events.ids import app_of_attempt
from clew.events.shapes import AnyEvent
from clew.events.text.durations import duration
from clew.explain.diagnostics import gist
from clew.explain.grouping import grouped, template
from clew.explain.report.am_waits import LONG_MS
from clew.explain.report.finding import MILD, Finding
from clew.explain.report.findings.lost_containers import CAUSES, expired_with_node, settled_ms
from clew.explain.report.window import Window
from clew.explain.why.endings import app_endings
from clew.explain.why.endings.app_endings import Ending
from clew.explain.why.invalid_asks import is_invalid_ask, refusal
from clew.explain.wording import count, listing, sentence

_GIVEN_UP = " OR ".join(f"diagnostics GLOB '{pattern}'" for pattern in app_endings.GIVING_UP)
_FAILED_APPS = f"""(final_status = 'FAILED' OR state = 'FAILED' OR state IS NOT 'FINISHED' AND ({_GIVEN_UP})
    OR state IS NULL AND diagnostics NOT NULL) AND coalesce(ended, ?1) >= ?1 ORDER BY ended, id"""
_FAILED_ATTEMPTS = """(state = 'FAILED' OR cause IN ('launch-failed', 'am-expired')
    OR state IS NULL AND exit_status != 0) AND coalesce(ended, ?1) >= ?1 ORDER BY id"""


class Failure(NamedTuple):
    """Of an application, or of an attempt after which its application went on."""

    event: AnyEvent
    app: str
    row: App | Attempt
    attempts: list[Attempt]


def findings(window: Window) -> list[Finding]:
    """One that was the consequence of a lost container belongs to that container's finding."""
    attempts, failed, retried = window.select(Attempt, _FAILED_ATTEMPTS, window.start), [], []
    claimed = {one.id for expired in expired_with_node(window).values() for one in expired}
    claimed |= {one.id for one in attempts if (am := window.get(Container, one.am_container)) and am.cause in CAUSES}
    by_app = grouped(attempts, lambda attempt: attempt.app)
    for app in window.select(App, _FAILED_APPS, window.start):
        own = by_app.pop(app.id, []) if app.state != "FINISHED" else []
        if (event := _ending(window, app.id)) and not (own and own[-1].id in claimed):
            failed.append(Failure(event, app.id, app, own))
    for attempt in attempts:
        if attempt.app in by_app and attempt.id not in claimed and (event := _ending(window, attempt.id)):
            retried.append(Failure(event, attempt.app, attempt, [attempt]))
    return [
        *(_failed(window, answer, group) for answer, group in _by_reason(window, failed)),
        *(_retried(window, answer, group) for answer, group in _by_reason(window, retried)),
        *_refusals(window),
    ]


def _ending(window: Window, subject: str) -> AnyEvent | None:
    """None for what was only recovered as failed, since it failed before the log begins."""
    own = window.state_changes.get(subject, [])
    ends = [event for event in own if event.data["new"] in app_endings.ENDINGS and event.data["old"] != "NEW"]
    rejected = [event for event in own if event.data.get("trigger") == "APP_REJECTED"]
    if not ends and not any(event.data["old"] == "NEW" and event.data["new"] in app_endings.ENDINGS for event in own):
        stated = *app_endings.OUTCOMES, log_facts.APP_REJECTED, facts.ATTEMPT_OUTCOME, facts.LIVENESS_EXPIRED
        ends = window.find(*stated, about=subject)
    return next((event for event in ends or rejected if event.ms >= window.from_ms), None)


def _by_reason(window: Window, failures: list[Failure]) -> list[tuple[Ending, list[Failure]]]:
    """Only one of those with the same diagnostics is looked into."""
    merged: dict[tuple[object, ...], tuple[Ending, list[Failure]]] = {}
    failures.sort(key=lambda failure: failure.event.ms)
    for alike in grouped(failures, _failure_key).values():
        row = alike[0].row
        if isinstance(row, Attempt):
            ending = app_endings.explain_attempt_end(window, row)
        else:
            ending = app_endings.explain_app_end(window, row)
        merged.setdefault((ending.cause, ending.exit_status, template(ending.reason)), (ending, []))[1].extend(alike)
    return [(ending, sorted(group, key=lambda one: one.event.ms)) for ending, group in merged.values()]


def _failure_key(failure: Failure) -> tuple[object, ...]:
    row, last = failure.row, failure.attempts[-1] if failure.attempts else None
    exit_code = (row.diagnostics or "").partition("exitCode:")[2][:5]
    return template(gist(row.diagnostics).clause), exit_code, row.state, last and (last.cause, last.exit_status)


def _finding(window: Window, answer: Ending, group: list[Failure], summary: str) -> Finding:
    first, kind = group[0], "launch-failed" if answer.cause == "launch-failed" else "app-failed"
    finding = Finding(kind, first.event, first.row.id, sentence(summary), group[-1].event.ms, len(group))
    finding.apps, finding.cited = [one.app for one in group], [first.event, *answer.cited[-1:]]
    for one in reversed(group):
        finding.moments[one.app] = finding.moments[one.row.id] = _outcome_ms(window, one)
    ams = [window.get(Container, attempt.am_container) for one in group for attempt in one.attempts]
    nodes = [am.node for am in ams if am and am.node]
    if len(nodes) > 1 and len(set(nodes)) == 1:
        finding.details.append(f"Every attempt had its AM on {nodes[0]}.")
    if kind == "launch-failed" and (length_ms := _launch_ms(window, first)) >= LONG_MS["launch"]:
        finding.details.append(f"{first.app} had waited {duration(length_ms)} for that launch.")
        finding.lost_ms = length_ms
    finding.details += answer.remedies[:1]
    finding.next.append(["why", first.row.id])
    return finding


def _outcome_ms(window: Window, failure: Failure) -> int:
    """Its first sign of failing comes before its state and its reason do."""
    later = (event for event in window.state_changes.get(failure.row.id, ()) if event.ms >= failure.event.ms)
    final_ms = next((event.ms for event in later if event.data["new"] in ("FAILED", "FINISHED", "KILLED")), 0)
    return settled_ms(window, max(window.seen_ms(failure.event), final_ms, failure.row.ended or 0))


def _launch_ms(window: Window, failure: Failure) -> int:
    attempt = failure.attempts[-1].id if failure.attempts else ""
    began = window.latest(attempt, log_facts.ATTEMPT_LAUNCHING) if attempt else None
    return failure.event.ms - began.ms if began else 0


def _failed(window: Window, answer: Ending, group: list[Failure]) -> Finding:
    if len(group) == 1:
        return _finding(window, answer, group, f"{group[0].app} {answer.clause}{_if_repeated(window, group)}")
    repeated = _if_repeated(window, group)
    verb = {"rejected": "were rejected", "reported-failure": "reported failure"}.get(answer.cause, "failed")
    span = window.span(group[0].event.ms, group[-1].event.ms)
    ending = f", all alike. The first: {answer.reason}" if answer.reason else ". The log does not have their reasons"
    return _finding(window, answer, group, f"{len(group):,} applications {verb} {span}{ending}{repeated}")


def _if_repeated(window: Window, group: list[Failure]) -> str:
    """A new RM prints the end of each application that it recovers, which may be all that a rotated log has of it."""
    summaries = [] if group[0].row.ended else window.find(log_facts.APP_SUMMARIZED, about=group[0].app)
    ended_ms = summaries[0].data.get("finish_ms") if summaries else None
    if not ended_ms or ended_ms >= (window.reader.span() or (0, 0))[0]:
        return ""
    which = "That" if len(group) == 1 else "The first"
    return f". {which} was at {window.clock(ended_ms)}, before the log begins; a new RM only repeated it"


def _retried(window: Window, answer: Ending, group: list[Failure]) -> Finding:
    which = group[0].row.id if len(group) == 1 else count(len(group), "attempt")
    span = window.span(group[0].event.ms, group[-1].event.ms)
    finding = _finding(window, answer, group, f"{which} failed {span}: {answer.clause}")
    later = "SELECT 1 FROM attempts WHERE app = ? AND id > ?"
    if window.reader.value(later, group[0].app, group[0].row.id):
        finding.details.insert(0, "The RM started another attempt.")
        finding.discount = MILD if finding.kind == "app-failed" else 1
    return finding


def _refusals(window: Window) -> list[Finding]:
    events: list[AnyEvent] = [*window.within(log_facts.ASK_REFUSED), *window.within(rm_facts.COMMAND_REFUSED)]
    found = []
    for clause, group in grouped(filter(is_invalid_ask, events), lambda event: refusal(event).clause).items():
        first = group[0]
        apps = [_app_of(one.subject) for one in group if one.subject]
        asks = f"{count(len(group), 'ask')} of {listing(apps, 1) or 'an application'}"
        summary = sentence(f"the RM refused {asks} {window.span_of(group)}: {clause}")
        finding = Finding.of("invalid-ask", group, summary)
        finding.subject, finding.apps, finding.details = next(iter(apps), None), apps, refusal(first).remedies[:1]
        finding.moments = {_app_of(one.subject): one.ms for one in reversed(group) if one.subject}
        if apps:
            finding.next.append(["why", apps[0], *window.at(first.ms)])
        found.append(finding)
    return found


def _app_of(subject: str) -> str:
    return app_of_attempt(subject) if subject.startswith("appattempt") else subject
