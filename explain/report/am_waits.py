"""Every stretch of time that an application spent on the way to a running AM."""

from typing import NamedTuple

from clew.events import facts
from clew.events.ids import app_of_attempt
from clew.events.shapes import AnyEvent
from clew.explain.grouping import grouped
from clew.explain.report.window import StateChange, Window

LONG_MS = {"acceptance": 60_000, "container": 60_000, "launch": 60_000, "registration": 300_000}
"""An AM may need minutes to fetch its files and register. The RM's own steps take seconds."""

_APP_STAGES = dict.fromkeys(["NEW_SAVING", "SUBMITTED"], "acceptance")
_ATTEMPT_STAGES = {
    **dict.fromkeys(["SUBMITTED", "SCHEDULED"], "container"),
    **dict.fromkeys(["ALLOCATED_SAVING", "ALLOCATED", "LAUNCHED_UNMANAGED_SAVING"], "launch"),
    "LAUNCHED": "registration",
}


class Wait(NamedTuple):
    """One that is `open` had not ended by `end_ms`, where the log or its RM does."""

    app: str
    stage: str
    start: AnyEvent
    end_ms: int
    open: bool = False

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start.ms

    @property
    def is_long(self) -> bool:
        return self.length_ms >= LONG_MS[self.stage]


def waits(window: Window) -> list[Wait]:
    """Those that reach into the span."""
    restarts_ms, found = _restart_times(window), []
    for subject, changes in window.state_changes.items():
        is_app = changes[0].type == facts.APP_STATE
        app, stages = (subject, _APP_STAGES) if is_app else (app_of_attempt(subject), _ATTEMPT_STAGES)
        for wait in _waits_in(app, changes, stages, window.now):
            cut = next((ms for ms in restarts_ms.get(subject, ()) if wait.start.ms <= ms < wait.end_ms), None)
            found.append(wait if cut is None else wait._replace(end_ms=cut, open=False))
    return [wait for wait in found if wait.end_ms >= window.from_ms]


def _waits_in(app: str, changes: list[StateChange], stages: dict[str, str], now_ms: int) -> list[Wait]:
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


def _restart_times(window: Window) -> dict[str, list[int]]:
    """For what a restart made the RM forget, the time of the old RM's last line."""
    sql = "SELECT seq, subject FROM main.inferred_transitions WHERE new_state = 'FORGOTTEN' AND subject LIKE 'app%'"
    forgotten = grouped(window.reader.rows(sql), lambda row: row["seq"])
    restarts_ms: dict[str, list[int]] = {}
    for start in window.timeline:
        if start.seq in forgotten and (last := window.before(start)):
            for row in forgotten[start.seq]:
                restarts_ms.setdefault(row["subject"], []).append(last.ms)
    return restarts_ms
