"""Every stretch of time that an application spent on the way to a running AM."""

from typing import NamedTuple

from clew.events.ids import app_of_attempt
from clew.events.shapes import Event
from clew.explain.report.survey import Survey, grouped

LONG_MS = {"acceptance": 60_000, "container": 60_000, "launch": 60_000, "registration": 300_000}
"""An AM may need minutes to fetch its files and register. The RM's own steps take seconds."""

_STAGES = {
    "app.state": dict.fromkeys(["NEW_SAVING", "SUBMITTED"], "acceptance"),
    "attempt.state": dict.fromkeys(["SUBMITTED", "SCHEDULED"], "container")
    | dict.fromkeys(["ALLOCATED_SAVING", "ALLOCATED", "LAUNCHED_UNMANAGED_SAVING"], "launch")
    | {"LAUNCHED": "registration"},
}


class Wait(NamedTuple):
    """One that is `open` had not ended by `end_ms`, where the log or its RM does."""

    app: str
    stage: str
    start: Event
    end_ms: int
    open: bool = False

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start.ms

    @property
    def is_long(self) -> bool:
        return self.length_ms >= LONG_MS[self.stage]


def waits(survey: Survey) -> list[Wait]:
    """Those that reach into the span."""
    cuts, found = _cuts(survey), []
    for kind, stages in _STAGES.items():
        for subject, changes in grouped(survey.every(kind), lambda event: event.subject or "").items():
            app = subject if kind == "app.state" else app_of_attempt(subject)
            for wait in _stretches(app, changes, stages, survey.moment.now):
                cut = next((ms for ms in cuts.get(subject, ()) if wait.start.ms <= ms < wait.end_ms), None)
                found.append(wait if cut is None else wait._replace(end_ms=cut, open=False))
    return [wait for wait in found if wait.end_ms >= survey.from_ms]


def _stretches(app: str, changes: list[Event], stages: dict[str, str], now_ms: int) -> list[Wait]:
    found: list[Wait] = []
    for event in changes:
        stage, current = stages.get(event.data["new"]), found[-1] if found and found[-1].open else None
        if current and event.data["old"] != "NEW" and stages.get(event.data["old"]) != current.stage:
            found.pop()  # The line that ended it is missing.
            current = None
        elif current and (current.stage != stage or event.data["old"] == "NEW"):
            found[-1], current = current._replace(end_ms=event.ms, open=False), None
        if stage and not current:
            found.append(Wait(app, stage, event, now_ms, open=True))
    return found


def _cuts(survey: Survey) -> dict[str, list[int]]:
    """For what a restart made the RM forget, the time of the old RM's last line."""
    sql = "SELECT seq, subject FROM main.inferred_transitions WHERE new_state = 'FORGOTTEN' AND subject LIKE 'app%'"
    forgotten = grouped(survey.moment.reader.rows(sql), lambda row: row["seq"])
    cuts: dict[str, list[int]] = {}
    for start in survey.events:
        if start.seq in forgotten and (last := survey.before(start)):
            for row in forgotten[start.seq]:
                cuts.setdefault(row["subject"], []).append(last.ms)
    return cuts
