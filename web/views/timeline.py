"""Usage over a span of time, thinned to what a chart can show."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from clew.core.state.cluster import ROOT
from clew.events.shapes import Data
from clew.events.times import utc_text
from clew.replay.gaps import gaps
from clew.store.reader import Reader
from clew.store.search import AMONG, as_json
from clew.web.views.request import ViewRequest

POINTS = 720
MOST_BANDS = 8
ACTIVITY_BARS = 240
ACTIVITY_SAMPLES = 6000

_UNKNOWN = -1
_EPOCH_MS = "CAST(round((julianday(time) - 2440587.5) * 86400000) AS INTEGER)"
_SUMMARY = (
    "SELECT queue, max(used_mb), max(CASE WHEN used_mb IS NULL THEN time END) FROM main.queue_usage GROUP BY queue"
)
_SEEN_CHANGES = f"""WITH seen AS (
        SELECT CASE WHEN apps.queue GLOB '{ROOT}.*' THEN apps.queue ELSE '{ROOT}' END AS queue, memory_mb, started,
            coalesce(c.ended, (SELECT min(value) FROM json_each(?2) WHERE value >= started)) AS ended
        FROM main.containers AS c JOIN main.apps ON apps.id = app WHERE memory_mb NOT NULL AND started <= ?1)
    SELECT max({_EPOCH_MS}), queue, sum(mb) FROM (SELECT started AS time, queue, memory_mb AS mb FROM seen
        UNION ALL SELECT ended, queue, -memory_mb FROM seen WHERE ended NOT NULL)
    GROUP BY substr(time, 1, 19), queue ORDER BY 1"""
_QUEUE_COLUMNS = ["used_mb", "pending_mb", "cluster_mb"]


class Series(NamedTuple):
    """A value that holds from each time until the next."""

    times: Sequence[int]
    values: Sequence[int]

    def at(self, times: Sequence[int], before: int | None = None) -> list[int | None]:
        found = (self.values[index - 1] if (index := bisect_right(self.times, ms)) else before for ms in times)
        return [None if value == _UNKNOWN else value for value in found]

    def changes(self) -> "Series":
        kept = [index for index, value in enumerate(self.values) if not index or value != self.values[index - 1]]
        return Series([self.times[index] for index in kept], [self.values[index] for index in kept])

    def points(self, start: int, end: int) -> Data:
        times = self.peaks(start, end)
        return {"times": times, "values": self.at(times)}

    def peaks(self, start: int, end: int) -> list[int]:
        """The times worth drawing: every change, or if they are too many, the highest in each slice of the span."""
        first, last = bisect_right(self.times, start), bisect_right(self.times, end)
        if last - first <= POINTS:
            return [start, *self.times[first:last]]
        cuts = [bisect_right(self.times, start + (end - start) * part // POINTS) for part in range(POINTS + 1)]
        times = [start]
        for low, high in pairwise(cuts):
            if low < high:
                values = self.values[low:high]
                times.append(self.times[low + values.index(max(values))])
                # The slice's last value holds until the next change, however far off that is.
                times.append(self.times[high - 1])
        return sorted(set(times))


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
    bands, series, seen, unknown_queues = request.cached(("usage", focus), lambda: _usage(reader, focus))
    used = series[focus, "used_mb"]
    # A second's sample is taken at its last event, so the log's first second is not unknown for having none yet.
    first = next((ms for ms in used.times[:1] if start < ms < min(start + 1000, end)), start)
    times = sorted({*used.peaks(first, end), *seen[focus].peaks(first, end)})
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
        "pending_mb": series[focus, "pending_mb"].at(times),
        "capacity": series[ROOT, "cluster_mb"].changes().points(first, end),
        "bands": [{"queue": queue, "used_mb": stacked(queue)} for queue in bands],
        "unknown_queues": unknown_queues,
        "activity": _activity(reader, start, end),
    }


def _usage(reader: Reader, focus: str) -> Usage:
    summary = reader.connection.execute(_SUMMARY).fetchall()
    unknown_until = next((until for queue, _, until in summary if queue == focus), None)
    seen = _seen_usage(reader, unknown_until) if unknown_until else {}
    peaks = {queue: max(one.values) for queue, one in seen.items()} | {queue: mb for queue, mb, _ in summary if mb}
    bands = choose_bands({queue: mb for queue, mb in peaks.items() if mb}, focus)
    return Usage(
        bands,
        _series(reader, "queue", [ROOT, focus, *bands], _QUEUE_COLUMNS),
        {queue: seen.get(queue, Series((), ())) for queue in (focus, *bands)},
        bool(seen) or any(mb is None and queue.startswith(f"{focus}.") for queue, mb, _ in summary),
    )


def node_usage(request: ViewRequest, start: int, end: int) -> Data:
    node = request.entity.id
    series = request.cached(("node usage", node), lambda: _series(request.reader, "node", [node], ["used_mb"]))
    used = series[node, "used_mb"]
    return used.points(max(start, used.times[0] if used.times else start), end)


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


def _series(reader: Reader, kind: str, ids: list[str], columns: list[str]) -> dict[tuple[str, str], Series]:
    values = ", ".join(f"coalesce({column}, {_UNKNOWN})" for column in columns)
    sql = f"""SELECT {kind}, {_EPOCH_MS}, {values} FROM main.{kind}_usage
        WHERE {kind} {AMONG} ORDER BY rowid"""
    flat = {key: array("q") for key in ids}
    for row in reader.connection.execute(sql, (as_json(ids),)):
        flat[row[0]].extend(row[1:])
    width = len(columns) + 1
    return {
        (key, column): Series(numbers[::width], numbers[index::width])
        for key, numbers in flat.items()
        for index, column in enumerate(columns, 1)
    }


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
