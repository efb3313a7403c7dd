"""What surrounds the findings: the size of the story, what people did on purpose, and what the log cannot show."""

from clew.core.scheduler.capacity.current_shares import config_of
from clew.events.ids import host_and_port
from clew.events.shapes import Data
from clew.events.times import utc_ms, utc_text
from clew.explain import why
from clew.explain.report.restarts import last_stop
from clew.explain.report.survey import Survey, grouped
from clew.explain.wording import count, listing


def totals(survey: Survey) -> Data:
    """Of all that was alive at some time in the span."""
    alive = "coalesce(ended, ?1) >= ?1"
    apps = f"""SELECT count(*) AS apps, count(iif(final_status = 'FAILED', 1, NULL)) AS apps_failed,
        count(iif(final_status = 'KILLED', 1, NULL)) AS apps_killed FROM apps WHERE {alive}"""
    containers = f"SELECT count(*) AS containers FROM containers WHERE {alive}"
    hosts = {node.rpartition(":")[0] for node in survey.moment.cluster.nodes}
    return (
        {"events": survey.moment.cluster.step, "nodes": len(hosts)} | survey.rows(apps)[0] | survey.rows(containers)[0]
    )


def accounting(survey: Survey) -> Data | None:
    """How clew's sums compare with the totals that the RM printed, from the start of the log. A run prints none."""
    if survey.moment.is_run:
        return None
    inference = survey.moment.cluster.inference
    return {
        "compared": max(inference.totals_compared, inference.totals_differing),
        "differed": inference.totals_differing,
    }


def also(survey: Survey) -> list[str]:
    """These are no faults, but they may be what the reader is looking for."""
    stop = last_stop(survey)
    stopped = stop and stop.ms >= survey.from_ms and f"The RM was stopped at {survey.moment.clock(stop.ms)}."
    parts = (_still_waiting, _earlier_outages, _kills, _container_kills, _decommissions, _settings, _denials)
    return [text for text in (*(part(survey) for part in parts), stopped) if text]


def caveats(survey: Survey) -> list[str]:
    cluster, found = survey.moment.cluster, []
    if not cluster.step:
        return []
    if survey.moment.is_run:
        return ["Only a wait for an AM is a finding. For a running application that wants more, ask why."]
    starts = survey.every("rm.started")
    if not starts:
        found.append("The log does not show the RM's start, so what the cluster held before it is unknown.")
    if cluster.scheduler in ("fair", "fifo"):
        found.append(
            f"clew does not know the {cluster.scheduler.title()}Scheduler's limits, so it can explain few waits."
        )
    elif starts and survey.every("attempt.state") and config_of(cluster) is None:
        found.append("The log does not show the queues' settings. Import it with --conf to have waits explained.")
    return [*found, "A log has no asks, so a running application that starves leaves no trace in it."]


def _still_waiting(survey: Survey) -> str | None:
    """A stuck cluster logs little, so a log can end before a wait has grown long."""
    moment = survey.moment
    waiting = why.waiting(moment.reader, moment.cluster, asked_ms=moment.now)
    held = [row for row in waiting["rows"] if row["cause"] not in ("none", "launch-pending")]
    causes = listing(f"{row['id']} ({row['cause']})" for row in held)
    return f"Held up at the end, with no AM: {causes}." if held else None


def _earlier_outages(survey: Survey) -> str | None:
    changes = [event for event in survey.every("node.state") if event.ms < survey.from_ms]
    latest = {host_and_port(event.subject or "")[0]: event for event in changes}
    out = [f"{one.subject} ({one.data['new']})" for one in latest.values() if one.data["new"] in ("LOST", "UNHEALTHY")]
    return f"Already out of service when the span begins: {listing(out)}." if out else None


def _kills(survey: Survey) -> str | None:
    rows = survey.rows(
        "SELECT id, killed_by, ended FROM apps WHERE final_status = 'KILLED' AND ended >= ?1 ORDER BY ended"
    )
    if not rows:
        return None
    which = f"{rows[0]['id']} was" if len(rows) == 1 else f"{len(rows):,} applications were"
    killers = [row["killed_by"] for row in rows if row["killed_by"]]
    by = f"{', some' * (len(killers) < len(rows))} by {listing(killers)}" if killers else ""
    return f"{which} killed {survey.span(utc_ms(rows[0]['ended']), utc_ms(rows[-1]['ended']))}{by}."


def _container_kills(survey: Survey) -> str | None:
    rows = survey.rows("SELECT id, ended FROM containers WHERE cause = 'killed' AND ended >= ?1 ORDER BY ended")
    if not rows:
        return None
    span = survey.span(utc_ms(rows[0]["ended"]), utc_ms(rows[-1]["ended"]))
    return f"The RM killed {listing((row['id'] for row in rows), 1)} {span}."


def _decommissions(survey: Survey) -> str | None:
    changes = survey.within("node.state")
    events = [event for event in changes if event.data["new"] == "DECOMMISSIONED" and event.data["old"] != "NEW"]
    if not events:
        return None
    lost = len(survey.rows("SELECT 1 FROM containers WHERE cause = 'node-decommissioned' AND ended >= ?1"))
    toll = f", which ended {count(lost, 'container')}" if lost else ""
    which = f"{listing(event.subject or '' for event in events)} {'was' if len(events) == 1 else 'were'}"
    return f"{which} decommissioned {survey.span(events[0].ms, events[-1].ms)}{toll}."


def _settings(survey: Survey) -> str | None:
    """What is set before the first node or application is the starting point, and no change."""
    work = [events[0].ms for kind in ("node.state", "app.state") if (events := survey.every(kind))]
    sql = "SELECT * FROM setting_changes WHERE time >= ?1 AND time > ?2 AND new IS NOT NULL ORDER BY time"
    rows = survey.rows(sql, utc_text(min(work))) if work else []
    if not rows:
        return None
    changes = (f"{row['name'].removeprefix('yarn.scheduler.capacity.')} to {row['new'][:40]}" for row in rows)
    return f"Settings changed {survey.span(utc_ms(rows[0]['time']), utc_ms(rows[-1]['time']))}: {listing(changes, 2)}."


def _denials(survey: Survey) -> str | None:
    denied = grouped(survey.within("operation.denied"), lambda event: event.data["operation"])
    tallies = [f"{name} ({len(events):,})" for name, events in denied.items()]
    return f"The audit log has requests that failed: {listing(tallies)}." if tallies else None
