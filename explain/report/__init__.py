"""Finds the incident without being given an id."""

from typing import NamedTuple

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.events.times import utc_text
from clew.explain.moment import Moment
from clew.explain.report import context, delays, failures, losses, problems, restarts, surprises
from clew.explain.report.finding import Finding
from clew.explain.report.survey import Survey
from clew.explain.report.waiting import Wait, waits
from clew.explain.why import cited
from clew.explain.wording import count
from clew.replay.moments import cluster_at, show
from clew.replay.when import Position, When, resolve
from clew.store.reader import END, Reader

__all__ = ["report"]

MOST_FINDINGS = 200
_TABLES = ("containers", "attempts", "apps", "findings", "setting_changes", "queue_usage")


class Inquiry(NamedTuple):
    survey: Survey
    waits: list[Wait]
    report: Data


def report(reader: Reader, start: When = None, end: When = None) -> Data:
    return inquire(reader, start, end).report


def inquire(reader: Reader, start: When, end: When) -> Inquiry:
    opening, closing = resolve(reader, "start" if start is None else start), resolve(reader, end)
    from_ms = _time_of(reader, opening)
    if start is not None and end is not None and from_ms > _time_of(reader, closing):
        raise ClewError(f"the span ends before it starts: {start} is after {end}")
    cluster = cluster_at(reader, closing)
    show(reader, cluster, _TABLES)
    survey = Survey(Moment(reader, cluster, closing.ms), from_ms)
    stretches = waits(survey)
    found = [finding for part in (restarts, losses, failures, problems, surprises) for finding in part.findings(survey)]
    found += delays.findings(survey, stretches, found)
    found.sort(key=lambda finding: (-finding.score, finding.first.ms))
    note = closing.note or (opening.note if opening.note and from_ms > survey.moment.now else None)
    return Inquiry(survey, stretches, _written(survey, found) | {"note": note})


def _time_of(reader: Reader, position: Position) -> int:
    if position.ms != END:
        return position.ms
    step = min(max(position.step, 1), reader.last_step())
    event = next(reader.events(step - 1, step), None) if step else None
    return event.ms if event else 0


def _written(survey: Survey, found: list[Finding]) -> Data:
    moment = survey.moment
    users = {row["id"]: row["user"] for row in moment.reader.rows("SELECT id, user FROM apps")} if found else {}
    shown = f", of which these are the first {MOST_FINDINGS}" * (len(found) > MOST_FINDINGS)
    begun = moment.cluster.step > 0
    return {
        "from": utc_text(min(max(survey.from_ms, moment.span[0]), moment.now)) if begun else None,
        "to": utc_text(moment.now) if begun else None,
        "zone": moment.reader.zone,
        "headline": f"{count(len(found), 'finding')}{shown}." if found else "No findings.",
        "totals": context.totals(survey),
        "findings": [_as_data(moment.reader, finding, users) for finding in found[:MOST_FINDINGS]],
        "also": context.also(survey),
        "harmless": problems.harmless(survey)[:MOST_FINDINGS],
        "warnings": problems.warnings(survey)[:MOST_FINDINGS],
        "accounting": context.accounting(survey),
        "caveats": context.caveats(survey),
    }


def _as_data(reader: Reader, finding: Finding, users: dict[str, str | None]) -> Data:
    apps = list(dict.fromkeys(finding.apps))
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "time": utc_text(finding.first.ms),
        "until": utc_text(finding.until_ms) if finding.until_ms != finding.first.ms else None,
        "seq": finding.first.seq,
        "subject": finding.subject,
        "summary": finding.summary,
        "details": finding.details,
        "count": finding.count,
        "apps": apps,
        "users": list(dict.fromkeys(user for app in apps if (user := users.get(app)))),
        "containers": finding.containers,
        "evidence": cited(reader, finding.cited),
        "next": finding.next,
    }
