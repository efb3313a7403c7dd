"""The stages through which applications went, from their changes of state alone. Nothing is replayed."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Literal, NamedTuple

from clew.core.state.cluster import Cluster
from clew.core.state.entities import App
from clew.events import facts
from clew.events.ids import attempt_id
from clew.events.shapes import AnyEvent
from clew.events.text.times import utc_text
from clew.explain.grouping import grouped
from clew.explain.moment import Moment
from clew.replay.gaps import gaps
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.store.reader import END
from clew.store.search import AMONG, as_json

Stage = Literal["acceptance", "container", "launch", "registration", "running"]
"""Until it runs, an application waits for the scheduler to take it, for its AM's container, and for that AM."""

_APP_STAGES: dict[str | None, Stage] = {
    "NEW_SAVING": "acceptance",
    "SUBMITTED": "acceptance",
    "ACCEPTED": "container",
    "RUNNING": "running",
    "FINISHING": "running",
}
_ATTEMPT_STAGES: dict[str | None, Stage] = {
    "SUBMITTED": "container",
    "SCHEDULED": "container",
    "ALLOCATED_SAVING": "launch",
    "ALLOCATED": "launch",
    "LAUNCHED_UNMANAGED_SAVING": "launch",
    "LAUNCHED": "registration",
    "RUNNING": "running",
    "FINISHING": "running",
}
CHANGES = facts.APP_STATE, facts.ATTEMPT_STATE
_ENDED = "FINISHED", "FAILED", "KILLED"


class Stretch(NamedTuple):
    """A time in one stage and one queue. Where even the stage is unknown, an application has no stretch."""

    app: str
    queue: str | None
    stage: Stage
    start_ms: int
    end_ms: int
    event: AnyEvent | None  # That which began the stage. For one from before the log, the first that shows it.
    is_seen: bool = True  # Otherwise it lies before the log, in a gap, or where the RM was down.
    is_open: bool = False  # It had not ended by the moment.
    is_longer: bool = False  # It began at an unknown time before its start.


class _Start(NamedTuple):
    ms: int
    stage: Stage | None
    event: AnyEvent | None
    is_late: bool = False


def apps_between(moment: Moment, from_ms: int) -> list[App]:
    """Those that had not ended by then. Like all here, it needs the tables to show the moment."""
    return with_queues(moment, moment.select(App, "ended IS NULL OR ended >= ?", utc_text(from_ms)))


def with_queues(moment: Moment, apps: list[App]) -> list[App]:
    """Within a gap the tables do not say where a live application is. It counts where it was last seen."""
    for app in apps:
        if app.queue is None and (seen := _last_seen(moment).apps.get(app.id)):
            app.queue = seen.queue
    return apps


def _last_seen(moment: Moment) -> Cluster:
    """The moment's state, or if that is within a gap, the one before it."""

    def find() -> Cluster:
        gap = moment.cluster.known.gap
        return cluster_at(moment.reader, Position(ms=gap[0] - 1)) if gap else moment.cluster

    return moment.once("last seen", find)


def moved_apps(moment: Moment, apps: Sequence[App]) -> set[str | None]:
    """A row has only the queue in which an application ended."""
    return {event.subject for event in moment.events([app.id for app in apps], facts.APP_MOVED)}


def stretches(moment: Moment, apps: Sequence[App], found: Iterable[AnyEvent] | None = None) -> list[Stretch]:
    """Up to the moment, by application and then by time. `found` are the `CHANGES`, if the caller has them."""
    ids = [app.id for app in apps]
    rows = moment.reader.rows(f"SELECT id, app FROM attempts WHERE app {AMONG} ORDER BY id", as_json(ids))
    first_attempts = {row["app"]: row["id"] for row in reversed(rows)}
    owners = {app: app for app in ids} | {row["id"]: row["app"] for row in rows}
    found = moment.find(*CHANGES, about=list(owners)) if found is None else found
    events = grouped(sorted(found, key=attrgetter("ms")), lambda event: owners.get(event.subject or ""))
    moves = grouped(moment.events(ids, facts.APP_MOVED), lambda event: event.subject)
    in_gaps = [(gap.from_ms, gap.to_ms or END) for gap in gaps(moment.reader) if gap.step <= moment.cluster.step]
    if (present := moment.cluster.known.gap) and present[0] not in dict(in_gaps):  # No poll is being answered.
        in_gaps.append((present[0], END))
    restarts = _restarts(moment, ids)
    result: list[Stretch] = []
    for app in apps:
        changes = events.get(app.id, [])
        down = [(ms, next((one.ms for one in changes if one.ms > ms), END)) for ms in restarts.get(app.id, ())]
        breaks = sorted([*in_gaps, *down])
        is_first = app.id not in first_attempts or first_attempts[app.id].endswith("_000001")
        starts = _with_changes(moment, app, _beginning(moment, app, changes, is_first, breaks), changes, breaks)
        own_moves = sorted(moves.get(app.id, []), key=attrgetter("ms"))
        result += _cut(moment, app, starts, [(0, moment.extent[0]), *breaks], own_moves)
    return result


def clipped(found: Sequence[Stretch], from_ms: int) -> list[Stretch]:
    reaching = (one for one in found if one.end_ms > from_ms or (one.is_open and one.end_ms == from_ms))
    return [one._replace(start_ms=from_ms) if one.start_ms < from_ms else one for one in reaching]


def _stage(event: AnyEvent, which: Literal["old", "new"]) -> Stage | None:
    return (_ATTEMPT_STAGES if event.type == facts.ATTEMPT_STATE else _APP_STAGES).get(event.data[which])


def _stage_in(cluster: Cluster, app: App) -> Stage | None:
    live = cluster.apps.get(app.id, app)
    attempt = cluster.attempts.get(live.attempt or "")
    return _ATTEMPT_STAGES.get(attempt.state if attempt else None) or _APP_STAGES.get(app.state or live.state)


def _beginning(
    moment: Moment, app: App, changes: Sequence[AnyEvent], is_first_attempt: bool, breaks: Sequence[tuple[int, int]]
) -> list[_Start]:
    """What came before its first change. Only a first attempt can have waited ever since the submission."""
    first = next((event for event in changes if _stage(event, "old") or event.data["old"] == "NEW"), None)
    if first and first.data["old"] == "NEW":
        return []
    stage = _stage(first, "old") if first else _stage_in(_last_seen(moment), app)
    event = first or next(iter(moment.reader.find(about=[app.id, attempt_id(app.id, 1)], limit=1)), None)
    if is_first_attempt and app.submitted is not None:
        if stage in ("acceptance", "container") and (app.am_granted or END) >= (first.ms if first else END):
            return [_Start(app.submitted, stage, event)]
        if app.am_granted:
            granted = _Start(app.am_granted, "registration" if stage == "container" else stage, event)
            return [_Start(app.submitted, "container", event), granted]
    # Only an unbroken log shows, by its silence, that the stage held from the log's start.
    shown_ms = event.ms if event else moment.now
    since = [shown_ms] if moment.known.filtered else [min(to_ms, shown_ms) for ms, to_ms in breaks if ms < shown_ms]
    return [_Start(max(moment.extent[0], app.submitted or 0, *since), stage, event, is_late=True)]


def _with_changes(
    moment: Moment, app: App, starts: list[_Start], changes: Sequence[AnyEvent], breaks: Sequence[tuple[int, int]]
) -> list[_Start]:
    """The last has no stage if the application has ended, or has been lost sight of."""
    heard_ms, is_recovering = starts[-1].ms if starts else 0, False
    for event in changes:
        current = starts[-1].stage if starts else None
        old, new = _stage(event, "old"), _stage(event, "new")
        if event.data["old"] == "NEW":
            # An AM that outlives its RM is at work although it has yet to register again.
            is_recovering = current == "running" and event.data["new"] in ("ACCEPTED", "LAUNCHED")
        if event.type == facts.APP_STATE and new == "container" and current in ("launch", "registration"):
            new = current
        if old and current and not is_recovering and _is_contradicted(current, old, new):
            starts += _after_missing_lines(heard_ms, event.ms, old, event, breaks)
        heard_ms = max(heard_ms, event.ms)
        if event.type == facts.APP_STATE and event.data["new"] in _ENDED:
            return [*starts, _Start(heard_ms, None, event)]
        is_recovering = is_recovering and new != "running"
        if new and not is_recovering and (not starts or new != starts[-1].stage):
            starts.append(_Start(heard_ms, new, event))
    if app.ended is not None:
        last_ms = min([app.ended, *(from_ms for from_ms, _ in breaks if from_ms >= heard_ms)])
        return [*starts, _Start(last_ms, None, None)]
    present, current = _stage_in(moment.cluster, app), starts[-1].stage if starts else None
    is_changed = present is None or (not is_recovering and (present == "running") != (current == "running"))
    if is_changed and any(from_ms >= heard_ms for from_ms, _ in breaks):
        starts += _after_missing_lines(heard_ms, moment.now, present, None, breaks)
    elif (present is None and app.state is None) or _may_have_started_unseen(moment, current):
        starts.append(_Start(heard_ms, None, None))
    return starts


def _may_have_started_unseen(moment: Moment, stage: Stage | None) -> bool:
    """A filter may have dropped the line with which its AM was launched, or registered."""
    is_at_the_end = moment.known.filtered and moment.cluster.step == moment.reader.last_step()
    return is_at_the_end and stage in ("launch", "registration")


def _is_contradicted(current: Stage, old: Stage, new: Stage | None) -> bool:
    """An application and its attempt each have a line for one change, so the second finds it made."""
    is_running = current == "running"
    return (old == "running") != is_running and (new is None or (new == "running") != is_running)


def _after_missing_lines(
    from_ms: int, to_ms: int, stage: Stage | None, event: AnyEvent | None, breaks: Sequence[tuple[int, int]]
) -> list[_Start]:
    """It changed its stage unseen: in the breaks between the two times, or anywhere if there is none."""
    between = [(start, end) for start, end in breaks if from_ms <= start <= to_ms] or [(from_ms, to_ms)]
    return [_Start(between[0][0], None, None), _Start(min(between[-1][1], to_ms), stage, event)]


def _cut(
    moment: Moment, app: App, starts: Sequence[_Start], unseen: Sequence[tuple[int, int]], moves: Sequence[AnyEvent]
) -> Iterator[Stretch]:
    cuts = sorted({ms for span in unseen for ms in span} | {move.ms for move in moves})
    queues = [(0, _first_queue(moment, app) if moves else app.queue), *((one.ms, one.data["queue"]) for one in moves)]
    moved_ms, paths = [ms for ms, _ in queues], [path_of(moment, name) for _, name in queues]
    for start, following in pairwise([*starts, _Start(END, None, None)]):
        end_ms = min(following.ms, moment.now)
        if start.stage is None or start.ms > end_ms or start.ms == following.ms:
            continue
        is_open = following.ms == END
        times = [start.ms, *cuts[bisect_right(cuts, start.ms) : bisect_left(cuts, end_ms + is_open)], end_ms]
        for number, (from_ms, to_ms) in enumerate(pairwise(times), 2):
            is_seen = not any(first <= from_ms < last for first, last in unseen)
            path = paths[bisect_right(moved_ms, from_ms) - 1]
            stage = start.stage
            if stage == "registration" and from_ms < moment.extent[0] and moment.known.polls:
                stage = "running"  # The RM remembers when it launched an AM, but not when that registered.
            is_last = is_open and number == len(times)
            yield Stretch(app.id, path, stage, from_ms, to_ms, start.event, is_seen, is_last, start.is_late)


def _first_queue(moment: Moment, app: App) -> str | None:
    placed = moment.events(app.id, facts.APP_PLACED)
    return placed[0].data["queue"] if placed else None


def path_of(moment: Moment, queue: str | None) -> str | None:
    """A line may name a queue by its last part."""
    if queue is None or queue in moment.cluster.queues:
        return queue
    return next((path for path in moment.cluster.queues if path.endswith(f".{queue}")), queue)


def _restarts(moment: Moment, apps: Sequence[str]) -> dict[str, list[int]]:
    """For each that a restart made the RM forget, the time of the old RM's last line."""
    reader, found = moment.reader, dict[str, list[int]]()
    sql = f"SELECT seq, subject FROM main.inferred_transitions WHERE new_state = 'FORGOTTEN' AND subject {AMONG}"
    for seq, rows in grouped(reader.rows(sql, as_json(apps)), lambda row: row["seq"]).items():
        step = reader.step_of(seq) or 0
        if 1 < step <= moment.cluster.step:
            last = next(reader.events(step - 2, step - 1))
            for row in rows:
                found.setdefault(row["subject"], []).append(last.ms)
    return found
