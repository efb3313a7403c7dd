"""Capacity as one HTML file, with no script and nothing to fetch."""

from importlib.resources import files

import jinja2

from clew.core.state.cluster import Cluster
from clew.events.text.durations import duration
from clew.explain.capacity import Capacity
from clew.explain.capacity.figures import Stretch
from clew.explain.capacity.heat import heat_map
from clew.explain.capacity.verdicts import TITLES, percent, size
from clew.explain.moment import Moment
from clew.explain.report import charts
from clew.replay.windows import range_text
from clew.store.reader import Reader

MOST_CHARTED = 40
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def capacity_page(reader: Reader, found: Capacity) -> str:
    axis = charts.Axis(found.span.from_ms, found.span.to_ms)
    busiest = sorted(found.rows, key=lambda row: -(row["mean_mb"] or 0))[:MOST_CHARTED]
    charted = {row["id"] for row in busiest if row["peak_mb"] or row["waiting_s"]}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "size": lambda mb: "?" if mb is None else size(mb),
        "seconds": lambda seconds: "" if seconds is None else duration(1000 * seconds, fractions=True),
        "percent": percent,
    }
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(
        store=reader.path.name,
        span=range_text(*axis, reader.zone),
        rows=found.rows,
        titles=TITLES,
        notes=found.notes,
        box=charts,
        ticks=charts.ticks(Moment(reader, Cluster(), axis.last_ms), axis),
        curves={path: _curve(found.timelines[path], axis) for path in charted},
        heat={path: _heat(found.timelines[path], reader.zone) for path in charted},
    )


def _curve(timeline: list[Stretch], axis: charts.Axis) -> charts.Shape:
    """In gigabytes. Each column shows its fullest moment, so a short peak stays visible."""
    fullest: list[Stretch | None] = [None] * charts.COLUMNS
    waiting = [0.0] * charts.COLUMNS
    for stretch in timeline:
        for column in range(axis.column(stretch.from_ms), axis.column(stretch.to_ms - 1) + 1):
            before = fullest[column]
            if stretch.used_mb is not None and (before is None or stretch.used_mb >= (before.used_mb or 0)):
                fullest[column] = stretch
            waiting[column] = max(waiting[column], bool(stretch.waiting))

    def in_gb(name: str) -> list[float | None]:
        sizes = (one and getattr(one, name) for one in fullest)
        return [None if mb is None else mb / 1024 for mb in sizes]

    used, guarantee, maximum = in_gb("used_mb"), in_gb("guaranteed_mb"), in_gb("max_mb")
    top = charts.round_top(max(gb or 0.1 for gb in (*used, *guarantee)))
    highest = max(gb or 0 for gb in maximum)
    top = max(top, charts.round_top(highest or top)) if highest <= 2 * top else top  # A far maximum would flatten it.
    return {
        "used": charts.area([gb or 0 for gb in used], top),
        "unknown": charts.area([top * (gb is None) for gb in used], top),
        "waiting": charts.area([top * value for value in waiting], top),
        "guarantee": charts.line([gb or None for gb in guarantee], top),
        "maximum": charts.line([gb if gb and gb <= top else None for gb in maximum], top),
        "levels": charts.levels(top, " GB"),
    }


def _heat(timeline: list[Stretch], zone: str) -> charts.Shape:
    """Only the weekdays that the window has. The darkest shade is the busiest hour."""
    week = heat_map(timeline, zone)
    days = {name: day for name, day in zip(WEEKDAYS, week, strict=True) if any(mb is not None for mb in day)}
    return {"days": days, "top": max(mb or 1 for day in week for mb in day)}
