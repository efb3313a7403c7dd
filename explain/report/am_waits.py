"""Every stretch of time that an application spent on the way to a running AM."""

from typing import NamedTuple

from clew.core.state.entities import App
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
    """One that is `open` had not ended by `end_ms`, where the log or its RM does.

    One that began before the log has `since_ms`, and its `start` is only the first event that shows it.
    """

    app: str
    stage: str
    start: AnyEvent
    end_ms: int
    open: bool = False
    since_ms: int | None = None
    is_longer: bool = False  # It began at an unknown time before `since_ms`.

    @property
    def start_ms(self) -> int:
        return self.start.ms if self.since_ms is None else self.since_ms

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start_ms

    @property
    def is_long(self) -> bool:
        return self.length_ms >= LONG_MS[self.stage]


def waits(window: Window) -> list[Wait]:
    """Those that reach into the span."""
    restarts_ms, gaps_ms, found = _restart_times(window), [gap.from_ms for gap in window.gaps], []
    for subject, changes in window.state_changes.items():
        is_app = changes[0].type == facts.APP_STATE
        app, stages = (subject, _APP_STAGES) if is_app else (app_of_attempt(subject), _ATTEMPT_STAGES)
        for wait in _waits_in(app, changes, stages, window.now):
            found.append(_cut(wait, [*restarts_ms.get(subject, ()), *gaps_ms]))
    found += [_cut(wait, [*restarts_ms.get(wait.app, ()), *gaps_ms]) for wait in _from_before_the_log(window)]
    return [wait for wait in found if wait.end_ms >= window.from_ms]


def _cut(wait: Wait, breaks_ms: list[int]) -> Wait:
    """Nothing is known of a wait past a restart or a gap."""
    cut = min((ms for ms in breaks_ms if wait.start_ms <= ms < wait.end_ms), default=None)
    return wait if cut is None else wait._replace(end_ms=cut, open=False)


def _from_before_the_log(window: Window) -> list[Wait]:
    """Attempts that were already waiting for a container. Only a first one has waited since its submission."""
    if window.known.filtered or window.known.polls or window.known.scheduler:
        return []
    unbroken_ms = min(
        [window.now, *(gap.from_ms for gap in window.gaps), *(one.ms for one in window.every(facts.RM_STARTED))]
    )
    firsts: dict[str, tuple[AnyEvent, int, bool]] = {
        attempt: (changes[0], changes[0].ms, False)
        for attempt, changes in window.state_changes.items()
        if changes[0].data["old"] == "SCHEDULED" and changes[0].ms <= unbroken_ms
    }
    for row in window.cluster.attempts.values():
        if row.state == "SCHEDULED" and row.id not in window.state_changes and unbroken_ms == window.now:
            for event in window.reader.find(about=[row.id, row.app], limit=1):
                firsts[row.id] = event, window.now, True
    found = []
    for attempt, (event, end_ms, is_open) in firsts.items():
        app = window.get(App, app_of_attempt(attempt))
        submitted = app.submitted if app and attempt.endswith("_000001") else None
        since_ms = window.extent[0] if submitted is None else submitted
        found.append(Wait(app_of_attempt(attempt), "container", event, end_ms, is_open, since_ms, submitted is None))
    return found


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
