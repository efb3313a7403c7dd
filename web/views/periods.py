"""Answers about a stretch of time: an application's life, a queue's waiting, capacity and the bill."""

from itertools import groupby

from clew.core.state.cluster import ROOT
from clew.events.shapes import Data
from clew.events.text.csv_text import csv_lines
from clew.events.text.times import utc_text
from clew.explain import capacity as capacities
from clew.explain import usage
from clew.explain.capacity.figures import QueueCapacity
from clew.explain.capacity.heat import heat_map
from clew.explain.capacity.verdicts import TITLES
from clew.explain.why import explain, explain_queue
from clew.replay.moments import cluster_at
from clew.replay.when import When
from clew.replay.windows import read_window
from clew.web.views import samples
from clew.web.views.request import ViewRequest

MOST_WAITERS = 50
MOST_BILL_ROWS = 200

_DAY_MS = 86_400_000


def life(request: ViewRequest) -> Data:
    """As of the end of the log, so that the bar stays still while the slider moves over it."""
    found = explain(request.reader, request.cluster, request.entity, with_life=True)
    return {"phases": found.get("phases", []), "life": found.get("life")}


def queue_waiting(request: ViewRequest) -> Data:
    reader, queue = request.reader, request.entity.id
    start, end = bounds(request)
    span = read_window(reader, start, end)
    found = explain_queue(reader, cluster_at(reader, span.last), queue, span.from_ms if start else None, span.last.ms)
    series = samples.series(request, "queue", [ROOT, queue], ["used_mb", "pending_mb"])
    # A queue has no sample until it is first used, which proves it idle only where the cluster's usage is known.
    idle_mb = None if series[ROOT, "used_mb"].at([span.from_ms]) == [None] else 0
    stretches = _capacity(request).timelines.get(queue, [])
    limits = [next(same) for _, same in groupby(stretches, lambda one: (one.guaranteed_mb, one.max_mb))]
    times = [one.from_ms for one in limits]
    return {
        **found,
        "waits": found["waits"][:MOST_WAITERS],
        "waiters": len(found["waits"]),
        "used": series[queue, "used_mb"].points(span.from_ms, span.to_ms, idle_mb),
        "pending": series[queue, "pending_mb"].points(span.from_ms, span.to_ms),
        "guarantee": {"times": times, "values": [one.guaranteed_mb for one in limits]},
        "maximum": {"times": times, "values": [one.max_mb for one in limits]},
    }


def capacity(request: ViewRequest) -> Data:
    found = _capacity(request)
    rows = [{**row, "verdict_title": TITLES.get(row["verdict"] or "")} for row in found.rows]
    start, end = found.span.from_ms, found.span.to_ms
    week = heat_map(found.timelines.get(ROOT, []), request.reader.zone) if end - start >= _DAY_MS else None
    return {"window": (start, end), "rows": rows, "week": week, "notes": found.notes}


def bill(request: ViewRequest) -> Data:
    found = _bill(request)
    return {
        "keys": [name for name in found.columns if name not in usage.FIGURES],
        "rows": found.rows[:MOST_BILL_ROWS],
        "count": len(found.rows),
        "total": found.total,
        "notes": found.notes,
    }


def capacity_csv(request: ViewRequest) -> bytes:
    return _csv(list(QueueCapacity.__annotations__), [dict(row) for row in _capacity(request).rows])


def bill_csv(request: ViewRequest) -> bytes:
    found = _bill(request)
    return _csv(found.columns, found.rows)


def bounds(request: ViewRequest) -> tuple[When, When]:
    """None where the address leaves it open, since a wait or a bill then reaches back before the log."""
    start, end = request.parameters.start, request.parameters.end
    return None if start is None else f"{utc_text(start)}Z", None if end is None else f"{utc_text(end)}Z"


def _capacity(request: ViewRequest) -> capacities.Capacity:
    return request.cached(("capacity", *bounds(request)), lambda: capacities.capacity(request.reader, *bounds(request)))


def _bill(request: ViewRequest) -> usage.Bill:
    return usage.bill(request.reader, request.parameters.per or "user", *bounds(request))


def _csv(columns: list[str], rows: list[Data]) -> bytes:
    return "".join(csv_lines(columns, ([row[name] for name in columns] for row in rows))).encode(errors="replace")
