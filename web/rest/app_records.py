"""What the RM remembers of each application, from the tables and from the application's own events."""

from dataclasses import dataclass, field

from clew.core.state.entities import App, Attempt
from clew.events import facts, log_facts, observations
from clew.events.ids import app_of_attempt
from clew.events.shapes import AnyEvent, Event, is_a
from clew.store.search import AMONG, as_json
from clew.web.rest.cluster_view import ClusterView

ENDED = ("FINISHED", "FAILED", "KILLED")

_INNER_STATES = ("FINAL_SAVING", "KILLING")


@dataclass
class AppRecord:
    """`state` is the one that clients see. Times are epoch ms."""

    row: App
    state: str | None = None
    submission: facts.AppSubmitted = field(default_factory=facts.AppSubmitted)
    summary: dict[str, int] = field(default_factory=dict)  # The times and sums in the RM's summary line.
    attempts: list[Attempt] = field(default_factory=list)
    polled: Event[observations.AppPolled] | None = None  # The latest.
    seen_from_start: bool = False
    recovered: bool = False
    launched: int | None = None
    finish_times: dict[str, int] = field(default_factory=dict)  # When it, and each attempt, stored its outcome.

    @property
    def id(self) -> str:
        return self.row.id

    @property
    def final_status(self) -> str | None:
        return self.row.final_status or ("UNDEFINED" if self.state and self.state not in ENDED else None)

    @property
    def started(self) -> int | None:
        return self.summary.get("start_ms", self.row.submitted)

    @property
    def finished(self) -> int | None:
        """0 while it runs."""
        if self.state is None:
            return None
        polled_ms = self.polled.data.get("ended") if self.polled else None
        return self.summary.get("finish_ms", polled_ms or self.finish_times.get(self.id)) if self.state in ENDED else 0


def ended_earlier(view: ClusterView, app: App) -> bool:
    """A restarted RM knows such an application only from its state store."""
    return bool(app.ended and view.cluster.started and app.ended < view.cluster.started)


def app_rows(view: ClusterView, app_id: str | None = None) -> list[App]:
    which = "id = ?" if app_id else "? IS NULL"
    rows = view.tables.select(App, f"state IS NOT 'FORGOTTEN' AND {which} ORDER BY length(id), id", app_id)
    earlier = [row.id for row in rows if ended_earlier(view, row)]
    recovery = facts.APP_STATE, log_facts.APP_CONCLUDED, log_facts.APP_SUMMARIZED, observations.APP_POLLED
    events = view.moment.find(*recovery, about=earlier, from_ms=view.cluster.started or 0)
    recovered = {event.subject for event in events} | set(view.cluster.rm.completed_apps)
    return [row for row in rows if not ended_earlier(view, row) or row.id in recovered]


def app_records(view: ClusterView, rows: list[App]) -> list[AppRecord]:
    records = {row.id: AppRecord(row) for row in rows}
    attempts = view.tables.select(Attempt, f"app {AMONG} ORDER BY id", as_json(records))
    for attempt in attempts:
        records[attempt.app].attempts.append(attempt)
    types = facts.APP_SUBMITTED, facts.APP_STATE, facts.ATTEMPT_STATE, log_facts.APP_SUMMARIZED
    for event in view.moment.find(*types, about=[*records, *(attempt.id for attempt in attempts)]):
        subject = event.subject or ""
        _take_event(records[subject if subject in records else app_of_attempt(subject)], event)
    if view.known.polls:
        for polled in view.moment.events(list(records), observations.APP_POLLED):
            records[polled.subject or ""].polled = polled
    for record in records.values():
        if record.row.state not in _INNER_STATES:
            record.state = record.row.state
        record.state = "FINISHED" if record.state == "FINISHING" else record.state
    return list(records.values())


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
