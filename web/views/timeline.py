"""Usage over a span of time, thinned to what a chart can show."""

from bisect import bisect_right
from collections import Counter, defaultdict
from typing import NamedTuple

from clew.core.state.cluster import ROOT
from clew.events.observations import POLL_BEGAN, POLL_FAILED
from clew.events.shapes import Data
from clew.events.text.times import utc_text
from clew.replay.gaps import gaps
from clew.store.reader import END, Reader
from clew.store.search import as_json
from clew.web.views import samples
from clew.web.views.request import ViewRequest
from clew.web.views.samples import EPOCH_MS, Series

MOST_BANDS = 8
ACTIVITY_BARS = 240
ACTIVITY_SAMPLES = 6000

_SEEN_CHANGES = f"""WITH seen AS (
        SELECT CASE WHEN apps.queue GLOB '{ROOT}.*' THEN apps.queue ELSE '{ROOT}' END AS queue, memory_mb, started,
            coalesce(c.ended, (SELECT min(value) FROM json_each(?2) WHERE value >= started)) AS ended
        FROM main.containers AS c JOIN main.apps ON apps.id = app WHERE memory_mb NOT NULL AND started <= ?1)
    SELECT max({EPOCH_MS}), queue, sum(mb) FROM (SELECT started AS time, queue, memory_mb AS mb FROM seen
        UNION ALL SELECT ended, queue, -memory_mb FROM seen WHERE ended NOT NULL)
    GROUP BY substr(time, 1, 19), queue ORDER BY 1"""
_QUEUE_COLUMNS = ["used_mb", "pending_mb", "cluster_mb"]


class Usage(NamedTuple):
    """A queue over the whole log. `seen` is a lower bound, for the times at which its usage is unknown."""

    bands: list[str]
    series: dict[tuple[str, str], Series]
    seen: dict[str, Series]
    unknown_queues: bool


def timeline(request: ViewRequest) -> Data:
    """The bands are sampled at the same instants, so that they add up, and no spike is averaged away."""
    reader, (start, end) = request.reader, request.window
    focus = request.entity.id if request.parameters.id else ROOT
    bands, series, seen, unknown_queues = request.cached(("usage", focus), lambda: _usage(request, focus))
    used, pending = series[focus, "used_mb"], series[focus, "pending_mb"]
    # A second's sample is taken at its last event, so the log's first second is not unknown for having none yet.
    first = next((ms for ms in used.times[:1] if start < ms < min(start + 1000, end)), start)
    # Memory can pass from one band to another while the total stays the same.
    changes = {ms for queue in bands for ms in series[queue, "used_mb"].peaks(first, end)}
    shifts = sorted(changes)[:: len(changes) // samples.POINTS + 1]
    times = sorted({*used.peaks(first, end), *seen[focus].peaks(first, end), *pending.peaks(first, end), *shifts})
    used_mb = used.at(times)

    def stacked(queue: str) -> list[int | None]:
        choices = zip(used_mb, series[queue, "used_mb"].at(times, 0), seen[queue].at(times, 0), strict=True)
        return [at_least if whole is None else exact for whole, exact, at_least in choices]

    return {
        "queue": focus,
        "window": (start, end),
        "times": times,
        "used_mb": used_mb,
        "stacked_mb": stacked(focus),
        "pending_mb": pending.at(times),
        "capacity": series[ROOT, "cluster_mb"].points(first, end),
        "bands": [{"queue": queue, "used_mb": stacked(queue)} for queue in bands],
        "unknown_queues": unknown_queues,
        "unanswered": _unanswered(reader, start, end) if reader.has_polls else [],
        "activity": _activity(reader, start, end),
    }


def _usage(request: ViewRequest, focus: str) -> Usage:
    extremes = samples.queue_extremes(request)
    seen = _seen(request, focus, extremes[focus].last_unknown) if focus in extremes else {}
    peaks = {queue: max(one.values) for queue, one in seen.items()}
    peaks |= {queue: one.peak_mb for queue, one in extremes.items() if one.peak_mb}
    bands = choose_bands({queue: mb for queue, mb in peaks.items() if mb}, focus)
    return Usage(
        bands,
        samples.series(request, "queue", [ROOT, focus, *bands], _QUEUE_COLUMNS),
        {queue: seen.get(queue, Series((), ())) for queue in (focus, *bands)},
        bool(seen) or any(one.peak_mb is None and queue.startswith(f"{focus}.") for queue, one in extremes.items()),
    )


def _seen(request: ViewRequest, focus: str, last_unknown: str | None) -> dict[str, Series]:
    """Once the usage is known again, later events add nothing to the lower bound, and it is kept."""
    if last_unknown is None:
        return {}
    used = samples.series(request, "queue", [focus], ["used_mb"])[focus, "used_mb"]
    if used.at([END]) == [None]:
        return _seen_usage(request.reader, last_unknown)
    return request.grown(
        "queue_usage", last_unknown, {}, lambda seen, *_: seen or _seen_usage(request.reader, last_unknown)
    )


def node_usage(request: ViewRequest, start: int, end: int, is_seen_to_register: bool) -> Data:
    """Before its first sample it held nothing if the log shows it register, and otherwise what nobody knows."""
    node = request.entity.id
    used = samples.series(request, "node", [node], ["used_mb"])[node, "used_mb"]
    return used.points(start, end, 0 if is_seen_to_register else None)


def choose_bands(peaks: dict[str, int], focus: str) -> list[str]:
    """Splits the busiest queues into their children for as long as there are colours for them."""
    children = defaultdict(list)
    for queue in sorted(peaks, key=lambda queue: -peaks[queue]):
        children[queue.rpartition(".")[0]].append(queue)
    bands = [focus]
    while len(bands) == 1 and children[bands[0]]:
        bands = children[bands[0]][:MOST_BANDS]
    while fitting := [queue for queue in bands if 0 < len(children[queue]) <= MOST_BANDS + 1 - len(bands)]:
        busiest = max(fitting, key=lambda queue: peaks[queue])
        bands = [queue for queue in bands if queue != busiest] + children[busiest]
    return sorted(bands)


def _seen_usage(reader: Reader, until: str) -> dict[str, Series]:
    """By queue, from the containers whose start and size are known. Each counts at its last size, in its last queue.

    One whose end is not shown may have ended in the next gap.
    """
    gap_times = as_json([utc_text(gap.from_ms) for gap in gaps(reader)])
    seen: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for ms, path, change_mb in reader.connection.execute(_SEEN_CHANGES, (until, gap_times)):
        names = path.split(".")
        for depth in range(len(names)):
            times, values = seen[".".join(names[: depth + 1])]
            values.append(change_mb + (values[-1] if values else 0))
            times.append(ms)
    return {queue: Series(*columns) for queue, columns in seen.items()}


def _unanswered(reader: Reader, start: int, end: int) -> list[tuple[int, int | None]]:
    """From each failed poll to the next poll that is on record, where that reaches into the span."""
    failed = reader.find(POLL_FAILED, from_ms=start, to_ms=end)
    spans = []
    for failure in filter(None, [reader.latest(POLL_FAILED, to_ms=start - 1), *failed]):
        following = reader.find(POLL_BEGAN, POLL_FAILED, after_step=reader.step_of(failure.seq) or 0, limit=1)
        if not following or following[0].ms > start:
            spans.append((failure.ms, following[0].ms if following else None))
    return spans


def _activity(reader: Reader, start: int, end: int) -> list[int]:
    """How many events fall in each slice of the span; estimated from an even sample where there are many."""
    first, last = reader.step_at(ms=start - 1), reader.step_at(ms=end)
    stride = max((last - first) // ACTIVITY_SAMPLES, 1)
    runs = reader.runs()
    starts = [run.step for run in runs]
    steps = range(first + 1, last + 1, stride)
    times = reader.times_of((run := runs[bisect_right(starts, step) - 1]).seq + step - run.step for step in steps)
    counts = Counter(min((ms - start) * ACTIVITY_BARS // max(end - start, 1), ACTIVITY_BARS - 1) for ms in times)
    return [counts[bar] * stride for bar in range(ACTIVITY_BARS)]
