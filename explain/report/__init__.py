"""Finds the incident without being given an id."""

from clew.events.ids import app_of
from clew.events.text.times import utc_text
from clew.explain.report import notes
from clew.explain.report.am_waits import Wait, waits
from clew.explain.report.finding import OF_THE_RM, Finding
from clew.explain.report.findings import (
    app_failures,
    blacklists,
    denials,
    fair_preemption,
    inconsistencies,
    long_waits,
    lost_containers,
    node_failures,
    polled,
    problems,
    restarts,
    standby,
    starvation,
    turned_away,
)
from clew.explain.report.results import RepeatedLine, Report, ReportedFinding
from clew.explain.report.scope import Scope, read_scope
from clew.explain.report.window import Window
from clew.explain.why import cited
from clew.explain.why.timeline import causes
from clew.explain.wording import count
from clew.replay.moments import cluster_at, show
from clew.replay.when import Position, When
from clew.replay.windows import Span, read_window
from clew.store.reader import Reader

MOST_FINDINGS = 200
_TABLES = ("containers", "attempts", "apps", "findings", "setting_changes", "queue_usage")


def report(
    reader: Reader, start: When = None, end: When = None, queue: str | None = None, user: str | None = None
) -> Report:
    return analyse(reader, start, end, read_scope(reader, queue, user))[0]


def analyse(reader: Reader, start: When, end: When, scope: Scope) -> tuple[Report, Window, list[Wait]]:
    is_empty = reader.span() is None
    span = Span(Position(), Position(), 0, 0, "the store is empty") if is_empty else read_window(reader, start, end)
    from_ms, cluster = span.from_ms, cluster_at(reader, span.last)
    show(reader, cluster, _TABLES)
    if start is None and cluster.known.polls and reader.pruned_ms < 0:
        from_ms = 0  # The RM remembers applications that ended before the first poll.
    window = Window(reader, cluster, from_ms, span.last.ms, scope)
    am_waits = waits(window)
    long = long_waits.long_ones(window, am_waits)
    spans = causes.spans(window, [*(part for wait in long for part in wait.parts), *starvation.stretches(window)])
    parts = restarts, standby, turned_away, blacklists, lost_containers, app_failures, problems, inconsistencies, polled
    found = [finding for part in parts for finding in part.findings(window)]
    found += fair_preemption.findings(window, found)
    found += denials.findings(window, found)
    found += node_failures.findings(window, found)
    found += long_waits.findings(window, long, spans, found)
    found += starvation.findings(window, spans)
    found = _within_scope(window, found) if scope else found
    found.sort(key=lambda finding: (-finding.score, finding.first.ms))
    return _as_report(window, found, spans, span.last.note or span.note), window, am_waits


def _within_scope(window: Window, found: list[Finding]) -> list[Finding]:
    """What befell the RM itself befell everyone."""
    for finding in found:
        finding.apps = [app for app in finding.apps if window.concerns(app)]
    return [finding for finding in found if finding.apps or finding.kind in OF_THE_RM or _is_own(window, finding)]


def _is_own(window: Window, finding: Finding) -> bool:
    return app_of(finding.subject or "") in window.apps_in_scope


def _as_report(window: Window, found: list[Finding], spans: list[causes.Span], note: str | None) -> Report:
    users = {row["id"]: row["user"] for row in window.reader.rows("SELECT id, user FROM apps")} if found else {}
    warnings = problems.warnings(window)
    begun = window.cluster.step > 0
    return {
        "from": utc_text(min(max(window.from_ms, window.extent[0]), window.now)) if begun else None,
        "to": utc_text(window.now) if begun else None,
        "zone": window.reader.zone,
        "queue": window.scope.queue,
        "user": window.scope.user,
        "headline": _headline(found, warnings, f" for {window.scope}" if window.scope else ""),
        "totals": notes.totals(window),
        "findings": [_as_reported(window.reader, finding, users) for finding in found[:MOST_FINDINGS]],
        "also": notes.also(window),
        "harmless": problems.harmless(window)[:MOST_FINDINGS],
        "warnings": warnings[:MOST_FINDINGS],
        "accounting": notes.accounting(window),
        "caveats": notes.caveats(window, spans),
        "note": note,
    }


def _headline(found: list[Finding], warnings: list[RepeatedLine], of: str) -> str:
    if found:
        shown = f", of which these are the first {MOST_FINDINGS}" * (len(found) > MOST_FINDINGS)
        return f"{count(len(found), 'finding')}{of}{shown}."
    if warnings:
        return f"{count(sum(row['count'] for row in warnings), 'warning')} that clew does not know to be harmless."
    return f"No findings{of}."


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
        "causes": [{"cause": cause, "seconds": ms / 1000} for cause, ms in finding.causes.items()],
        "moments": {key: utc_text(ms) or "" for key, ms in finding.moments.items()},
        "evidence": cited(reader, finding.cited),
        "next": finding.next,
    }
