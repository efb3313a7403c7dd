"""Finds the incident without being given an id."""

from clew.events.errors import ClewError
from clew.events.times import utc_text
from clew.explain.report import (
    app_failures,
    blacklists,
    denials,
    fair_preemption,
    inconsistencies,
    long_waits,
    lost_containers,
    node_failures,
    notes,
    polled,
    problems,
    restarts,
    standby,
    turned_away,
)
from clew.explain.report.am_waits import Wait, waits
from clew.explain.report.finding import Finding
from clew.explain.report.results import RepeatedLine, Report, ReportedFinding
from clew.explain.report.window import Window
from clew.explain.why import cited
from clew.explain.wording import count
from clew.replay.moments import cluster_at, show
from clew.replay.when import Position, When, resolve
from clew.store.reader import END, Reader

MOST_FINDINGS = 200
_TABLES = ("containers", "attempts", "apps", "findings", "setting_changes", "queue_usage")


def report(reader: Reader, start: When = None, end: When = None) -> Report:
    return analyse(reader, start, end)[0]


def analyse(reader: Reader, start: When, end: When) -> tuple[Report, Window, list[Wait]]:
    opening, closing = resolve(reader, "start" if start is None else start), resolve(reader, end)
    from_ms = _time_of(reader, opening)
    if start is not None and end is not None and from_ms > _time_of(reader, closing):
        raise ClewError(f"the span ends before it starts: {start} is after {end}")
    cluster = cluster_at(reader, closing)
    show(reader, cluster, _TABLES)
    if start is None and cluster.known.polls and reader.pruned_ms < 0:
        from_ms = 0  # The RM remembers applications that ended before the first poll.
    window = Window(reader, cluster, from_ms, closing.ms)
    am_waits = waits(window)
    parts = restarts, standby, turned_away, blacklists, lost_containers, app_failures, problems, inconsistencies, polled
    found = [finding for part in parts for finding in part.findings(window)]
    found += fair_preemption.findings(window, found)
    found += denials.findings(window, found)
    found += node_failures.findings(window, found)
    found += long_waits.findings(window, am_waits, found)
    found.sort(key=lambda finding: (-finding.score, finding.first.ms))
    note = closing.note or (opening.note if opening.note and from_ms > window.now else None)
    return _as_report(window, found, note), window, am_waits


def _time_of(reader: Reader, position: Position) -> int:
    if position.ms != END:
        return position.ms
    found = reader.find(after_step=max(min(position.step, reader.last_step()) - 1, 0), limit=1)
    return found[0].ms if found else 0


def _as_report(window: Window, found: list[Finding], note: str | None) -> Report:
    users = {row["id"]: row["user"] for row in window.reader.rows("SELECT id, user FROM apps")} if found else {}
    warnings = problems.warnings(window)
    begun = window.cluster.step > 0
    return {
        "from": utc_text(min(max(window.from_ms, window.extent[0]), window.now)) if begun else None,
        "to": utc_text(window.now) if begun else None,
        "zone": window.reader.zone,
        "headline": _headline(found, warnings),
        "totals": notes.totals(window),
        "findings": [_as_reported(window.reader, finding, users) for finding in found[:MOST_FINDINGS]],
        "also": notes.also(window),
        "harmless": problems.harmless(window)[:MOST_FINDINGS],
        "warnings": warnings[:MOST_FINDINGS],
        "accounting": notes.accounting(window),
        "caveats": notes.caveats(window),
        "note": note,
    }


def _headline(found: list[Finding], warnings: list[RepeatedLine]) -> str:
    if found:
        shown = f", of which these are the first {MOST_FINDINGS}" * (len(found) > MOST_FINDINGS)
        return f"{count(len(found), 'finding')}{shown}."
    if warnings:
        return f"{count(sum(row['count'] for row in warnings), 'warning')} that clew does not know to be harmless."
    return "No findings."


def _as_reported(reader: Reader, finding: Finding, users: dict[str, str | None]) -> ReportedFinding:
    apps = list(dict.fromkeys(finding.apps))
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "time": utc_text(finding.first.ms) or "",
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
