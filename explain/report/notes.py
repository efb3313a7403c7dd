"""What surrounds the findings: totals, what people did on purpose, and what the log cannot show."""

from collections.abc import Sequence

from clew.core.scheduler.registry import limits_of
from clew.core.state.entities import App, Container
from clew.events import facts, log_facts
from clew.events.text.durations import duration
from clew.events.text.times import utc_ms, utc_text
from clew.explain.report.findings import node_failures, starvation
from clew.explain.report.findings.restarts import last_stop
from clew.explain.report.window import Window
from clew.explain.why.asks import has_asks
from clew.explain.why.timeline import causes
from clew.explain.why.timeline.changes import WAS_KNOWN
from clew.explain.why.waits import explain_wait, waiting_apps
from clew.explain.wording import count, listing
from clew.replay.sql.filters import APP_FAILED
from clew.store.search import Having, as_json

_MOST_WAITING = 50


def totals(window: Window) -> dict[str, int]:
    """Of all that was alive at some time in the span."""
    sql = f"""WITH scope AS (SELECT value FROM json_each(?2))
        SELECT count(*) AS apps, count(CASE WHEN {APP_FAILED} THEN 1 END) AS apps_failed,
        count(CASE WHEN final_status = 'KILLED' THEN 1 END) AS apps_killed,
        (SELECT count(*) FROM containers WHERE coalesce(ended, ?1) >= ?1 AND (?2 IS NULL OR app IN scope)) AS containers
        FROM apps WHERE coalesce(ended, ?1) >= ?1 AND (?2 IS NULL OR id IN scope)"""
    apps = as_json(window.apps_in_scope) if window.scope else None
    nodes = set(map(window.node_manager, window.cluster.nodes))
    return {"events": window.cluster.step, "nodes": len(nodes)} | window.reader.rows(sql, window.start, apps)[0]


def accounting(window: Window) -> dict[str, int] | None:
    """How clew's sums compare with the totals that the RM printed, from the start of the log. A run prints none."""
    if window.known.scheduler:
        return None
    inference = window.cluster.inference
    differed = inference.totals_differing
    return {"compared": max(inference.totals_compared, differed), "differed": differed}


def also(window: Window) -> list[str]:
    """These are no faults, but they may be what the reader is looking for."""
    stop = last_stop(window)
    stopped = stop and stop.ms >= window.from_ms and f"The RM was stopped at {window.clock(stop.ms)}."
    parts = (_still_waiting, _earlier_outages, _kills, _container_kills, _decommissions, _settings)
    return [text for text in (*(part(window) for part in parts), node_failures.warnings(window), stopped) if text]


def caveats(window: Window, spans: Sequence[causes.Span]) -> list[str]:
    cluster, found = window.cluster, node_failures.caveats(window)
    if cluster.step == cluster.node_managers.events:
        return found
    starts, attempts = window.every(facts.RM_STARTED), window.every(facts.ATTEMPT_STATE)
    if not starts and not cluster.known.all_apps:
        found.append("The log does not show the RM's start, so what the cluster held before it is unknown.")
    if cluster.scheduler == "fifo":
        found.append("clew does not know the FifoScheduler's limits, so it can explain few waits.")
    elif starts and attempts and not limits_of(cluster).queue_paths(cluster):
        found.append("The log does not show the queues' settings. Import it with --conf to have waits explained.")
    if window.scope:
        found.append(f"This leaves out what touched neither {window.scope} nor the RM as a whole.")
    if not has_asks(window):
        return [*found, "A log has no asks, so a running application that starves leaves no trace in it."]
    unsure = [span for span in spans if span.phase == "running" and span.cause == "unknown" and span.stretch.is_seen]
    if (unsure_ms := causes.length_ms(unsure)) >= starvation.LONG_MS:
        skipped = any(span.is_unexamined for span in unsure)
        reason = "there was too much to look into; narrow the span" if skipped else "their asks or limits are not shown"
        found.append(f"Running applications may have starved unseen for {duration(unsure_ms)} in all: {reason}.")
    return found


def _still_waiting(window: Window) -> str | None:
    """A stuck cluster logs little, so a log can end before a wait has grown long."""
    apps = [app for app in waiting_apps(window) if window.concerns(app.id)][:_MOST_WAITING]
    answers = {app.id: explain_wait(window, app).cause for app in apps}
    held = [f"{app} ({cause})" for app, cause in answers.items() if cause not in ("none", "launch-pending")]
    return f"Held up at the end, with no AM: {listing(held)}." if held else None


def _earlier_outages(window: Window) -> str | None:
    changes = [event for event in window.every(facts.NODE_STATE) if event.ms < window.from_ms]
    latest = {window.node_manager(event.subject or ""): event for event in changes}
    out = [f"{one.subject} ({one.data['new']})" for one in latest.values() if one.data["new"] in ("LOST", "UNHEALTHY")]
    return f"Already out of service when the span begins: {listing(out)}." if out else None


def _kills(window: Window) -> str | None:
    rows = window.select(App, "final_status = 'KILLED' AND ended >= ?1 ORDER BY ended", window.start)
    if not rows:
        return None
    which = f"{rows[0].id} was" if len(rows) == 1 else f"{len(rows):,} applications were"
    killers = [row.killed_by for row in rows if row.killed_by]
    by = f"{', some' * (len(killers) < len(rows))} by {listing(killers)}" if killers else ""
    return f"{which} killed {window.span_of_ends(rows)}{by}."


def _container_kills(window: Window) -> str | None:
    rows = window.select(Container, "cause = 'killed' AND ended >= ?1 ORDER BY ended", window.start)
    return f"The RM killed {listing((row.id for row in rows), 1)} {window.span_of_ends(rows)}." if rows else None


def _decommissions(window: Window) -> str | None:
    changes = window.within(facts.NODE_STATE)
    events = [event for event in changes if event.data["new"] == "DECOMMISSIONED" and event.data["old"] != "NEW"]
    if not events:
        return None
    lost = len(window.select(Container, "cause = 'node-decommissioned' AND ended >= ?", window.start))
    toll = f", which ended {count(lost, 'container')}" if lost else ""
    which = f"{listing(event.subject or '' for event in events)} {'was' if len(events) == 1 else 'were'}"
    return f"{which} decommissioned {window.span_of(events)}{toll}."


def _settings(window: Window) -> str | None:
    """What is set before the first node or application is the starting point, and no change."""
    work = [event.ms for event in window.timeline if event.type in (facts.NODE_STATE, facts.APP_STATE)]
    sql = f"SELECT * FROM setting_changes WHERE time >= ?1 AND time > ?2 AND new NOT NULL AND {WAS_KNOWN} ORDER BY time"
    rows = window.reader.rows(sql, window.start, utc_text(min(work))) if work else []
    if not rows:
        refresh = Having(log_facts.OPERATION_DONE, "operation", ["refreshQueues"])
        refreshes = window.find(refresh, from_ms=max(window.from_ms, min(work, default=window.now)))
        return f"The queues were refreshed {window.span_of(refreshes)}." if refreshes else None
    changes = (f"{row['name'].removeprefix('yarn.scheduler.capacity.')} to {row['new'][:40]}" for row in rows)
    return f"Settings changed {window.span(utc_ms(rows[0]['time']), utc_ms(rows[-1]['time']))}: {listing(changes, 2)}."
