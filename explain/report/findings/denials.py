"""Requests that the audit log records as failed: submissions, refreshes, kills and the like."""

from clew.events import log_facts
from clew.events.ids import app_of
from clew.events.shapes import Event, is_a
from clew.explain.diagnostics import Fault, gist
from clew.explain.failures import Problem, cause_of
from clew.explain.grouping import grouped, template
from clew.explain.report.finding import MENDED, MILD, Finding
from clew.explain.report.window import Window
from clew.explain.why.endings.app_endings import rejection
from clew.explain.why.endings.nodes import REORDERING_MS
from clew.explain.wording import count, listing, sentence

Denial = Event[log_facts.OperationDenied]

_SERVICES = ("AdminService", "ClientRMService")


def findings(window: Window, others: list[Finding]) -> list[Finding]:
    """One for an application whose failure is already among the `others` is part of that."""
    told = {app for one in others if one.kind in ("app-failed", "invalid-ask", "token-renewal") for app in one.apps}
    failed_starts = any(one.kind == "start-failed" for one in others)
    denials = [
        event
        for event in window.within(log_facts.OPERATION_DENIED)
        if app_of(event.subject or "") not in told and not _is_routine(event)
        if not (failed_starts and event.data["operation"] == "transitionToActive")
    ]
    groups = grouped(denials, lambda event: (event.data["operation"], template(_fault(window, event).clause)))
    return [_denied(window, group) for group in groups.values()]


def records(window: Window) -> dict[int, Problem]:
    """By a denial's event, the record just before it that has the exception, which the audit line may leave out."""
    return window.once("denials", lambda: _pair(window))


def _pair(window: Window) -> dict[int, Problem]:
    paired: dict[int, Problem] = {}
    last: Problem | None = None
    for event in window.timeline:
        if is_a(event, log_facts.RM_PROBLEM) and event.data["logger"] in _SERVICES and "exception" in event.data:
            last = event
        elif is_a(event, log_facts.OPERATION_DENIED) and last and event.ms - last.ms <= REORDERING_MS:
            paired[event.seq], last = last, None
    return paired


def _is_routine(event: Denial) -> bool:
    """An AM that outlives a restart of the RM is refused once, and registers again."""
    text = f"{event.data.get('description')} {event.data.get('reason')}"
    return "AM is not registered" in text or "is not active" in text or "Application Master is not registered" in text


def _fault(window: Window, event: Denial) -> Fault:
    """Hadoop puts an exception's message in PERMISSIONS, or else the permission that was lacking."""
    description, reason = event.data.get("description", ""), event.data.get("reason", "")
    if event.data["operation"] == "Submit Application Request" and reason:
        return rejection(reason)
    if record := records(window).get(event.seq):
        return cause_of(record)
    return gist("\n".join(dict.fromkeys(filter(None, [description, reason]))))


def _denied(window: Window, group: list[Denial]) -> Finding:
    first, fault = group[0], _fault(window, group[0])
    operation, users = first.data["operation"], listing(one.data["user"] for one in group if "user" in one.data)
    requests = f"{count(len(group), 'request')} ({operation}){' from ' * bool(users)}{users}"
    summary = f"the RM refused {requests} {window.span_of(group)}{': ' * bool(fault.clause)}{fault.clause}"
    finding = Finding.of("request-failed", group, sentence(summary))
    finding.apps = [app for event in group if (app := app_of(event.subject or ""))]
    if operation.startswith("refresh"):
        later = window.find(log_facts.OPERATION_DONE, naming=f'"{operation}"', from_ms=group[-1].ms + 1, limit=1)
        outcome = f"One succeeded at {window.clock(later[0].ms)}." if later else "The earlier settings still hold."
        finding.details.append(outcome)
        finding.discount = MENDED if later else 1
    elif not operation.startswith(("Submit", "transition")):
        finding.discount = MILD
    finding.details += filter(None, [fault.remedy])
    finding.next += [["history", first.subject]] if first.subject else []
    return finding
