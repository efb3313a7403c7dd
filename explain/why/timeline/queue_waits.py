"""The waiting in one queue over a span of time: its causes, who waited, and who held the room."""

from collections.abc import Sequence
from math import ceil
from typing import TypedDict

from clew.core.state.cluster import ROOT
from clew.core.state.entities import App
from clew.events.text.times import utc_text
from clew.explain.grouping import grouped
from clew.explain.moment import Moment
from clew.explain.why.holders import MOST_HOLDERS, Holder
from clew.explain.why.timeline import causes, stages
from clew.explain.why.timeline.causes import Span

_MOST_SLICES = 60
_SLICES_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400)


class CauseOfWaiting(TypedDict):
    cause: str
    seconds: float  # Summed over the applications.
    apps: list[str]  # Longest first.
    waiting_seconds: float  # For an AM.
    starved_seconds: float
    start: str | None
    end: str | None
    detail: str | None


class Waiter(TypedDict):
    id: str
    name: str | None
    user: str | None
    queue: str | None
    start: str | None
    seconds: float
    causes: dict[str, float]  # The seconds of each, most first.
    still_waiting: bool


class Slice(TypedDict):
    start: str | None
    end: str | None
    waiting: dict[str, float]  # By cause, how many applications waited on average.


def is_under(path: str | None, queue: str) -> bool:
    """What has no known queue is under root alone."""
    return queue == ROOT or f"{path}.".startswith(f"{queue}.")


def spans_in(moment: Moment, queue: str, from_ms: int | None) -> tuple[list[Span], dict[str, App]]:
    """With the applications. Without a start, a wait that reaches into the log counts from when it began."""
    since_ms = moment.extent[0] if from_ms is None else from_ms
    apps = stages.apps_between(moment, since_ms)
    moved = stages.moved_apps(moment, apps)
    apps = [app for app in apps if is_under(stages.path_of(moment, app.queue), queue) or app.id in moved]
    own = [one for one in stages.stretches(moment, apps) if is_under(one.queue, queue)]
    earlier = [one for one in own if from_ms is None and one.stage == "container" and one.end_ms == since_ms]
    earlier = [one for one in earlier if not one.is_open]
    own = sorted([*earlier, *stages.clipped(own, since_ms)], key=lambda one: (one.app, one.start_ms))
    return causes.spans(moment, own), {app.id: app for app in apps}


def by_cause(delays: Sequence[Span]) -> list[CauseOfWaiting]:
    groups, rows = grouped(delays, lambda span: span.cause), list[CauseOfWaiting]()
    for cause, length_ms in causes.totals(delays).items():
        group = groups[cause]
        starved_ms = sum(span.length_ms for span in group if span.phase == "starved")
        rows.append(
            {
                "cause": cause,
                "seconds": length_ms / 1000,
                "apps": list(_by_app(group)),
                "waiting_seconds": (length_ms - starved_ms) / 1000,
                "starved_seconds": starved_ms / 1000,
                "start": utc_text(min(span.start_ms for span in group)),
                "end": utc_text(max(span.end_ms for span in group)),
                "detail": causes.telling(group).detail,
            }
        )
    return rows


def waiters(delays: Sequence[Span], apps: dict[str, App]) -> list[Waiter]:
    """Longest first."""
    return [
        {
            "id": app,
            "name": apps[app].name,
            "user": apps[app].user,
            "queue": own[0].stretch.queue,
            "start": utc_text(own[0].start_ms),
            "seconds": sum(span.length_ms for span in own) / 1000,
            "causes": {cause: ms / 1000 for cause, ms in causes.totals(own).items()},
            "still_waiting": own[-1].is_open,
        }
        for app, own in _by_app(delays).items()
    ]


def slices(delays: Sequence[Span], from_ms: int, to_ms: int) -> list[Slice]:
    """The span in up to 60 equal parts of a round length. The last may be shorter."""
    least_ms = -(-(to_ms - from_ms) // _MOST_SLICES)
    size_ms = next((1000 * size for size in _SLICES_S if 1000 * size >= least_ms), least_ms)
    bounds = [(ms, min(ms + size_ms, to_ms)) for ms in range(from_ms, to_ms, size_ms)]
    sums: list[dict[str, int]] = [{} for _ in bounds]
    for span in delays:
        for index in range((span.start_ms - from_ms) // size_ms, -(-(span.end_ms - from_ms) // size_ms)):
            if overlap_ms := min(span.end_ms, bounds[index][1]) - max(span.start_ms, bounds[index][0]):
                sums[index][span.cause] = sums[index].get(span.cause, 0) + overlap_ms
    return [
        {
            "start": utc_text(start),
            "end": utc_text(end),
            "waiting": {cause: round(ms / (end - start), 3) for cause, ms in by_cause.items()},
        }
        for (start, end), by_cause in zip(bounds, sums, strict=True)
    ]


def mean_holders(found: Sequence[Span]) -> list[Holder]:
    """What each held on average while these waited, among those that held most."""
    weights: dict[int, tuple[Sequence[Holder], float]] = {}
    for span in found:
        for sample, length_ms in span.weighted_samples():
            rows, weight = weights.get(id(sample.holders), (sample.holders, 0))
            weights[id(rows)] = rows, weight + max(length_ms, 1)
    whole = sum(weight for rows, weight in weights.values() if rows)
    held = grouped(((row, weight) for rows, weight in weights.values() for row in rows), lambda pair: pair[0]["id"])
    means = [_mean(own, whole) for own in held.values()]
    return sorted(means, key=lambda row: (-row["memory_mb"], row["id"]))[:MOST_HOLDERS]


def _mean(held: Sequence[tuple[Holder, float]], whole: float) -> Holder:
    """A GPU that was held for part of the time counts as one."""
    names = dict.fromkeys(name for row, _ in held for name in row["resources"])
    sums = {name: sum(row["resources"].get(name, 0) * weight for row, weight in held) for name in names}
    memory_mb = round(sum(row["memory_mb"] * weight for row, weight in held) / whole)
    return {**held[0][0], "memory_mb": memory_mb, "resources": {name: ceil(sums[name] / whole) for name in names}}


def _by_app(found: Sequence[Span]) -> dict[str, list[Span]]:
    groups = grouped(found, lambda span: span.app).items()
    return dict(sorted(groups, key=lambda pair: -sum(span.length_ms for span in pair[1])))
