"""What the RM remembers of each application, from the tables and from the application's own events."""

from dataclasses import dataclass, field

from clew.core.state.entities import Size
from clew.events import facts, log_facts
from clew.events.ids import app_of_attempt
from clew.events.shapes import AnyEvent, Event, is_a
from clew.events.times import utc_ms, utc_text
from clew.explain.grouping import grouped
from clew.explain.rows import AppRow, AttemptRow, ContainerRow
from clew.store.search import AMONG, as_json
from clew.web.rest.cluster_view import ClusterView

ENDED = ("FINISHED", "FAILED", "KILLED")

_INNER_STATES = ("FINAL_SAVING", "KILLING")
_PREEMPTED = -102


class RememberedApp(AppRow):
    ended_earlier: int  # A restarted RM knows it only from its state store.


@dataclass
class AppRecord:
    """`state` is the one that clients see. Times are epoch ms."""

    row: RememberedApp
    state: str | None = None
    submission: facts.AppSubmitted = field(default_factory=facts.AppSubmitted)
    summary: dict[str, int] = field(default_factory=dict)  # The times and sums in the RM's summary line.
    attempts: list[AttemptRow] = field(default_factory=list)
    seen_from_start: bool = False
    recovered: bool = False
    launched: int | None = None
    finish_times: dict[str, int] = field(default_factory=dict)  # When it, and each attempt, stored its outcome.

    @property
    def id(self) -> str:
        return self.row["id"]

    @property
    def final_status(self) -> str | None:
        return self.row["final_status"] or ("UNDEFINED" if self.state and self.state not in ENDED else None)

    @property
    def started(self) -> int | None:
        return self.summary.get("start_ms", utc_ms(submitted) if (submitted := self.row["submitted"]) else None)

    @property
    def finished(self) -> int | None:
        """0 while it runs."""
        if self.state is None:
            return None
        return self.summary.get("finish_ms", self.finish_times.get(self.id)) if self.state in ENDED else 0


def app_rows(view: ClusterView, app_id: str | None = None) -> list[RememberedApp]:
    sql = f"""SELECT *, coalesce(ended < ?1, 0) AS ended_earlier FROM apps WHERE state IS NOT 'FORGOTTEN'
        AND {"id = ?2" if app_id else "?2 IS NULL"} ORDER BY length(id), id"""
    rows = view.tables.rows(RememberedApp, sql, utc_text(view.cluster.started), app_id)
    earlier = [row["id"] for row in rows if row["ended_earlier"]]
    recovery = facts.APP_STATE, log_facts.APP_CONCLUDED, log_facts.APP_SUMMARIZED
    events = view.moment.find(*recovery, about=earlier, from_ms=view.cluster.started or 0)
    recovered = {event.subject for event in events} | set(view.cluster.rm.completed_apps)
    return [row for row in rows if not row["ended_earlier"] or row["id"] in recovered]


def app_records(view: ClusterView, rows: list[RememberedApp]) -> list[AppRecord]:
    records = {row["id"]: AppRecord(row) for row in rows}
    attempts = view.tables.attempts(f"app {AMONG}", as_json(records))
    for attempt in attempts:
        records[attempt["app"]].attempts.append(attempt)
    types = facts.APP_SUBMITTED, facts.APP_STATE, facts.ATTEMPT_STATE, log_facts.APP_SUMMARIZED
    for event in view.moment.find(*types, about=[*records, *(attempt["id"] for attempt in attempts)]):
        subject = event.subject or ""
        _take_event(records[subject if subject in records else app_of_attempt(subject)], event)
    for record in records.values():
        if record.row["state"] not in _INNER_STATES:
            record.state = record.row["state"]
        record.state = "FINISHED" if record.state == "FINISHING" else record.state
    return list(records.values())


def preemptions(view: ClusterView, app_ids: list[str]) -> dict[str, list[ContainerRow]]:
    sql = f"SELECT * FROM containers WHERE app {AMONG} AND exit_status = {_PREEMPTED}"
    by_app = grouped(view.tables.rows(ContainerRow, sql, as_json(app_ids)), lambda row: row["app"])
    return {app: by_app.get(app, []) for app in app_ids}


def resource_seconds(view: ClusterView, app_ids: list[str]) -> dict[str, Size]:
    """Hadoop rounds down for each container."""
    ms = "CAST(round((julianday(ended) - julianday(started)) * 86400000) AS INTEGER)"
    sql = f"""SELECT app, sum(memory_mb * {ms} / 1000) AS memory, sum(vcores * {ms} / 1000) AS vcores
        FROM containers WHERE app {AMONG} AND exit_status IS NOT NULL AND started IS NOT NULL GROUP BY app"""
    return {row["app"]: (row["memory"], row["vcores"]) for row in view.tables.reader.rows(sql, as_json(app_ids))}


def _take_event(record: AppRecord, event: AnyEvent) -> None:
    if is_a(event, facts.APP_SUBMITTED):
        record.submission |= event.data
    elif is_a(event, log_facts.APP_SUMMARIZED):
        record.summary |= {name: value for name, value in event.data.items() if isinstance(value, int)}
    else:
        _take_change(record, event)


def _take_change(record: AppRecord, event: Event[facts.AppState] | Event[facts.AttemptState]) -> None:
    old, new = event.data["old"], event.data["new"]
    if event.data.get("trigger") == "RECOVER":
        record.recovered = True
    elif new == "FINAL_SAVING" or (new in ENDED and old not in ("FINAL_SAVING", "FINISHING")):
        record.finish_times.setdefault(event.subject or "", event.ms)
    elif new == "NEW_SAVING":
        record.seen_from_start = True
    elif old == "ALLOCATED" and new == "LAUNCHED" and record.launched is None:
        record.launched = event.ms
    if event.type == facts.APP_STATE and old not in _INNER_STATES:
        record.state = old
