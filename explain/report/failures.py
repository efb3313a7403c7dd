"""Applications and attempts that failed, and asks that were refused, grouped by their reason."""

from typing import NamedTuple

from clew.events.ids import app_of_attempt
from clew.events.shapes import Data, Event
from clew.explain.report import losses
from clew.explain.report.finding import MILD, Finding
from clew.explain.report.survey import Survey, grouped, shape
from clew.explain.why import endings
from clew.explain.why.answer import Answer
from clew.explain.why.refusals import is_invalid_ask, refusal
from clew.explain.wording import count, listing, sentence

_FAILED_APPS = f"""SELECT * FROM apps WHERE (final_status = 'FAILED' OR state = 'FAILED'
    OR diagnostics LIKE '%{endings.GIVING_UP}%') AND coalesce(ended, ?1) >= ?1 ORDER BY ended, id"""
_FAILED_ATTEMPTS = """SELECT a.*, (SELECT cause FROM containers WHERE id = a.am_container) AS master_cause,
        (SELECT node FROM containers WHERE id = a.am_container) AS node
    FROM attempts AS a WHERE (state = 'FAILED' OR cause = 'launch-failed') AND coalesce(ended, ?1) >= ?1 ORDER BY id"""


class Failure(NamedTuple):
    """Of an application, or of an attempt after which its application went on."""

    event: Event
    app: str
    row: Data
    nodes: list[str]


def findings(survey: Survey) -> list[Finding]:
    """One that was the consequence of a lost container belongs to that container's finding."""
    attempts = grouped(survey.rows(_FAILED_ATTEMPTS), lambda row: row["app"])
    changes = grouped(survey.every("app.state") + survey.every("attempt.state"), lambda event: event.subject)
    failed, retried, claimed = [], [], {row["id"] for rows in losses.silenced(survey).values() for row in rows}
    claimed |= {row["id"] for rows in attempts.values() for row in rows if row["master_cause"] in losses.CAUSES}
    for app in survey.rows(_FAILED_APPS):
        own = attempts.pop(app["id"], []) if app["state"] != "FINISHED" else []
        if (event := _ending(survey, app["id"], changes)) and not (own and own[-1]["id"] in claimed):
            failed.append(Failure(event, app["id"], app, [row["node"] for row in own if row["node"]]))
    for row in (row for rows in attempts.values() for row in rows if row["id"] not in claimed):
        if event := _ending(survey, row["id"], changes):
            retried.append(Failure(event, row["app"], row, list(filter(None, [row["node"]]))))
    return [
        *(_failed(survey, answer, group) for answer, group in _by_reason(survey, failed)),
        *(_retried(survey, answer, group) for answer, group in _by_reason(survey, retried)),
        *_refusals(survey),
    ]


def _ending(survey: Survey, subject: str, changes: dict[str | None, list[Event]]) -> Event | None:
    """None for what was only recovered as failed, since it failed before the log begins."""
    own = changes.get(subject, [])
    ends = [event for event in own if event.data["new"] in endings.ENDINGS and event.data["old"] != "NEW"]
    rejected = [event for event in own if event.data.get("trigger") == "APP_REJECTED"]
    if not own:
        ends = survey.moment.events(subject, "app.outcome", "app.concluded", "app.summarized", "attempt.outcome")
    return next((event for event in ends or rejected if event.ms >= survey.from_ms), None)


def _by_reason(survey: Survey, failures: list[Failure]) -> list[tuple[Answer, list[Failure]]]:
    """Only one of those with the same diagnostics is looked into."""
    merged: dict[tuple[str, str], tuple[Answer, list[Failure]]] = {}
    failures.sort(key=lambda failure: failure.event.ms)
    for alike in grouped(failures, lambda one: (shape(one.row["diagnostics"]), *_marks(one.row))).values():
        row = alike[0].row
        if row["id"] == alike[0].app:
            answer = endings.explain_app_end(survey.moment, row)
        else:
            answer = endings.explain_attempt_end(survey.moment, row, None)
        reason = answer.clause.partition(": ")[2] if row["id"] == alike[0].app else answer.clause
        merged.setdefault((answer.cause, shape(reason) + _status(reason)), (answer, []))[1].extend(alike)
    return [(answer, sorted(group, key=lambda one: one.event.ms)) for answer, group in merged.values()]


def _marks(row: Data) -> tuple[object, ...]:
    return (
        row["state"],
        row.get("cause"),
        row.get("exit_status"),
        (row["diagnostics"] or "").partition("exitCode:")[2][:5],
    )


def _status(reason: str) -> str:
    return "".join(reason.partition("exit status ")[2].split()[:1])


def _finding(answer: Answer, group: list[Failure], summary: str) -> Finding:
    first, kind = group[0], "launch-failed" if answer.cause == "launch-failed" else "app-failed"
    finding = Finding(kind, first.event, first.row["id"], sentence(summary), group[-1].event.ms, len(group))
    finding.apps, finding.cited = [one.app for one in group], [first.event, *answer.cited[-1:]]
    nodes = [node for one in group for node in one.nodes]
    if len(nodes) > 1 and len(set(nodes)) == 1:
        finding.details.append(f"Every attempt had its AM on {nodes[0]}.")
    finding.next.append(["why", first.row["id"]])
    return finding


def _failed(survey: Survey, answer: Answer, group: list[Failure]) -> Finding:
    if len(group) == 1:
        return _finding(answer, group, f"{group[0].app} {answer.clause}")
    deed = {"rejected": "were rejected", "reported-failure": "reported failure"}.get(answer.cause, "failed")
    span = survey.span(group[0].event.ms, group[-1].event.ms)
    reason = answer.clause.partition(": ")[2]
    ending = f", all alike. The first: {reason}" if reason else ". The log does not have their reasons"
    return _finding(answer, group, f"{len(group):,} applications {deed} {span}{ending}")


def _retried(survey: Survey, answer: Answer, group: list[Failure]) -> Finding:
    which = group[0].row["id"] if len(group) == 1 else count(len(group), "attempt")
    finding = _finding(
        answer, group, f"{which} failed {survey.span(group[0].event.ms, group[-1].event.ms)}: {answer.clause}"
    )
    later = "SELECT 1 FROM attempts WHERE app = ? AND id > ?"
    if survey.moment.reader.value(later, group[0].app, group[0].row["id"]):
        finding.details.append("The RM started another attempt.")
        finding.gravity = MILD if finding.kind == "app-failed" else 1
    return finding


def _refusals(survey: Survey) -> list[Finding]:
    events = [
        event for event in survey.within("ask.refused") + survey.within("command.refused") if is_invalid_ask(event)
    ]
    found = []
    for clause, group in grouped(events, lambda event: refusal(event).clause).items():
        first, last = group[0], group[-1]
        apps = [app_of_attempt(key) if key.startswith("appattempt") else key for one in group if (key := one.subject)]
        asks = f"{count(len(group), 'ask')} of {listing(apps, 1) or 'an application'}"
        summary = sentence(f"the RM refused {asks} {survey.span(first.ms, last.ms)}: {clause}")
        finding = Finding("invalid-ask", first, next(iter(apps), None), summary, last.ms, len(group), cited=[first])
        finding.apps, finding.details = apps, refusal(first).remedies[:1]
        if survey.moment.row("apps", finding.subject):
            finding.next.append(["why", apps[0], *survey.at(first.ms)])
        found.append(finding)
    return found
