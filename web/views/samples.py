"""Reads the tables of usage. While a store grows, each request reads only the rows that are new."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from clew.events.shapes import Data
from clew.store.search import AMONG, as_json
from clew.web.views.request import ViewRequest

POINTS = 720
EPOCH_MS = "CAST(round((julianday(time) - 2440587.5) * 86400000) AS INTEGER)"

_UNKNOWN = -1


class Series(NamedTuple):
    """A value that holds from each time until the next."""

    times: Sequence[int]
    values: Sequence[int]

    def at(self, times: Sequence[int], before: int | None = None) -> list[int | None]:
        found = (self.values[index - 1] if (index := bisect_right(self.times, ms)) else before for ms in times)
        return [None if value == _UNKNOWN else value for value in found]

    def points(self, start: int, end: int, before: int | None = None) -> Data:
        times = self.peaks(start, end)
        return {"times": times, "values": self.at(times, before)}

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


class Extremes(NamedTuple):
    peak_mb: int | None
    last_unknown: str | None  # The time of the last sample that has no figure.


def series(request: ViewRequest, kind: str, ids: list[str], columns: list[str]) -> dict[tuple[str, str], Series]:
    """By id and column. `kind` is queue or node."""
    figures = ", ".join(f"coalesce({column}, {_UNKNOWN})" for column in columns)
    sql = f"""SELECT {kind}, {EPOCH_MS}, {figures} FROM main.{kind}_usage
        WHERE rowid > ? AND rowid <= ? AND {kind} {AMONG} ORDER BY rowid"""

    def extended(known: dict[tuple[str, str], Series], after: int, last: int) -> dict[tuple[str, str], Series]:
        copies = {key: (array("q", times), array("q", values)) for key, (times, values) in known.items()}
        for key, ms, *row in request.reader.connection.execute(sql, (after, last, as_json(ids))):
            for column, value in zip(columns, row, strict=True):
                times, values = copies[key, column]
                if not values or values[-1] != value:
                    times.append(ms)
                    values.append(value)
        return {key: Series(*copy) for key, copy in copies.items()}

    empty = {(key, column): Series((), ()) for key in ids for column in columns}
    return request.grown(f"{kind}_usage", tuple(empty), empty, extended)


def queue_extremes(request: ViewRequest) -> dict[str, Extremes]:
    sql = """SELECT queue, max(used_mb), max(CASE WHEN used_mb IS NULL THEN time END) FROM main.queue_usage
        WHERE rowid > ? AND rowid <= ? GROUP BY queue"""

    def extended(known: dict[str, Extremes], after: int, last: int) -> dict[str, Extremes]:
        merged = dict(known)
        for queue, peak_mb, last_unknown in request.reader.connection.execute(sql, (after, last)):
            old = known.get(queue, Extremes(None, None))
            peaks = [mb for mb in (peak_mb, old.peak_mb) if mb is not None]
            merged[queue] = Extremes(max(peaks, default=None), last_unknown or old.last_unknown)
        return merged

    return request.grown("queue_usage", "extremes", {}, extended)
