"""The figures and the geometry of the page's charts. They share one time axis, and the template draws them as SVG."""

from collections import Counter
from itertools import accumulate
from math import ceil, log10
from typing import NamedTuple

from clew.events.text.times import utc_ms
from clew.explain.moment import Moment
from clew.explain.report.am_waits import Wait
from clew.explain.report.results import ReportedFinding

WIDTH, LEFT, RIGHT, HEIGHT = 1000, 160, 20, 140
COLUMNS = 410
MOST_QUEUES = 6
OTHERS = "other queues"

_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)

Shape = dict[str, object]
"""Only the template reads these."""


class Axis(NamedTuple):
    first_ms: int
    last_ms: int

    def fraction(self, ms: int) -> float:
        return min(max((ms - self.first_ms) / max(self.last_ms - self.first_ms, 1), 0), 1)

    def x(self, ms: int) -> float:
        return round(LEFT + self.fraction(ms) * (WIDTH - LEFT - RIGHT), 1)

    def column(self, ms: int) -> int:
        return min(int(self.fraction(ms) * COLUMNS), COLUMNS - 1)


def ticks(moment: Moment, axis: Axis) -> list[Shape]:
    """Round in the store's zone."""
    least_s = (axis.last_ms - axis.first_ms) / 8000
    step_s = next((step for step in _TICKS_S if step >= least_s), 86400 * ceil(least_s / 86400))
    offset_ms, step_ms = utc_ms(moment.stamp(axis.first_ms)) - axis.first_ms, 1000 * step_s
    first = -(-(axis.first_ms + offset_ms) // step_ms) * step_ms - offset_ms
    shown = (
        slice(11, 19) if step_s < 60 else slice(11, 16) if step_s < 10800 else slice(5, 16 if step_s < 86400 else 10)
    )
    return [{"x": axis.x(ms), "label": moment.stamp(ms)[shown]} for ms in range(first, axis.last_ms + 1, step_ms)]


def lanes(axis: Axis, findings: list[ReportedFinding]) -> list[Shape]:
    starts = [axis.x(utc_ms(finding["time"])) for finding in findings]
    ends = [axis.x(utc_ms(finding["until"] or finding["time"])) for finding in findings]
    return [
        {"finding": finding, "x": start - 2, "width": round(end - start + 4, 1)}
        for finding, start, end in zip(findings, starts, ends, strict=True)
    ]


def usage(moment: Moment, axis: Axis) -> Shape | None:
    """Memory by top-level queue, stacked. Each column shows its fullest moment, so a short job stays visible."""
    columns = _fullest_moments(moment, axis)
    known = [column for column in columns if column.get("root") is not None]
    if not any(column["root"] or column.get("") for column in known):
        return None
    peaks: Counter[str] = Counter()
    for column in known:
        peaks |= Counter({path: mb for path, mb in column.items() if mb and "." in path})
    names = [path for path, _ in peaks.most_common(MOST_QUEUES)]
    top = round_top(max(max(column["root"] or 0, column.get("") or 0) for column in known) / 1024)
    stacks = [list(accumulate((column.get(name) or 0) / 1024 for name in names)) for column in columns]
    layers = [(name, [stack[index] for stack in stacks]) for index, name in enumerate(names)]
    whole = [(column.get("root") or 0) / 1024 for column in columns]
    if not layers or any(all_gb > drawn_gb + 0.01 for all_gb, drawn_gb in zip(whole, layers[-1][1], strict=True)):
        layers.append((OTHERS if layers else "all queues", whole))
    return {
        "layers": [{"name": name, "path": area(values, top), "other": name == OTHERS} for name, values in layers],
        "capacity": line([mb / 1024 if (mb := column.get("")) is not None else None for column in columns], top),
        "unknown": area([top * (column.get("root") is None) for column in columns], top) * (len(known) < COLUMNS),
        "levels": levels(top, " GB"),
    }


def queueing(axis: Axis, waits: list[Wait]) -> Shape | None:
    """The most applications that waited for an AM's container at once, in each column."""
    queued = [wait for wait in waits if wait.stage == "container" and wait.length_ms >= 1000]
    changes = sorted([(wait.start_ms, 1) for wait in queued] + [(wait.end_ms, -1) for wait in queued])
    values, level, reached = [0.0] * COLUMNS, 0, 0
    for ms, change in changes:
        for column in range(reached, axis.column(ms) + 1):
            values[column] = max(values[column], level)
        level, reached = level + change, axis.column(ms)
    if not any(values):
        return None
    top = 2 * ceil(round_top(max(values)) / 2)
    return {"path": area(values, top), "levels": levels(top, "")}


def _fullest_moments(moment: Moment, axis: Axis) -> list[dict[str, int | None]]:
    """By queue, with the cluster's size under the empty name."""
    sql = """SELECT time, queue, used_mb, cluster_mb FROM queue_usage WHERE queue NOT LIKE '%.%.%'
        ORDER BY time, queue = 'root'"""
    columns: list[dict[str, int | None]] = []
    now: dict[str, int | None] = {}
    previous: dict[str, int | None] = {}
    for time, queue, used_mb, cluster_mb in moment.reader.connection.execute(sql):
        now[queue], now[""] = used_mb, cluster_mb
        if queue != "root":
            continue
        ms = utc_ms(time)
        columns += [previous] * (axis.column(ms) + 1 - len(columns))
        previous = dict(now)
        if ms < axis.first_ms or (used_mb or 0) >= (columns[-1].get("root") or 0):
            columns[-1] = previous
    return columns + [previous] * (COLUMNS - len(columns))


def round_top(most: float) -> float:
    unit: float = 10 ** ceil(log10(most)) / 10
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * unit >= most)


def levels(top: float, unit: str) -> list[Shape]:
    return [{"y": _y(value, top), "label": f"{value:,.10g}{unit}"} for value in (0, top / 2, top)]


def _y(value: float, top: float) -> float:
    return round(HEIGHT * (1 - value / top), 1)


def _edge(column: int) -> float:
    return round(LEFT + column * (WIDTH - LEFT - RIGHT) / COLUMNS, 1)


def area(values: list[float], top: float) -> str:
    steps = [
        f"H{_edge(column)}V{_y(value, top)}"
        for column, value in enumerate(values)
        if not column or value != values[column - 1]
    ]
    return f"M{LEFT} {HEIGHT}{''.join(steps)}H{_edge(COLUMNS)}V{HEIGHT}Z"


def line(values: list[float | None], top: float) -> str:
    """It breaks where the value is unknown."""
    steps = []
    for column, value in enumerate(values):
        before = values[column - 1] if column else None
        if value != before:
            steps.append(f"H{_edge(column)}" if before is not None else "")
            if value is not None:
                steps.append(f"V{_y(value, top)}" if before is not None else f"M{_edge(column)} {_y(value, top)}")
    return "".join(steps) + (f"H{_edge(COLUMNS)}" if values[-1] is not None else "")
