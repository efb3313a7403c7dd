"""Days and hours in a store's zone, for figures that are summed by them."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import NamedTuple

from clew.replay.when import zone_named

_HOUR_MS = 3_600_000


class Period(NamedTuple):
    start: datetime  # Local.
    from_ms: int
    to_ms: int


def days(from_ms: int, to_ms: int, zone: str) -> Iterator[Period]:
    """Those that the span touches, cut to it. One on which the clocks change has 23 or 25 hours."""
    local = zone_named(zone)
    while True:
        start = datetime.fromtimestamp(from_ms // 1000, local)
        midnight = datetime.combine(start.date() + timedelta(days=1), time(), local)
        until_ms = min(round(midnight.timestamp() * 1000), to_ms)
        yield Period(start, from_ms, until_ms)
        if (from_ms := until_ms) == to_ms:
            return


def hours(from_ms: int, to_ms: int, zone: str) -> Iterator[Period]:
    local = zone_named(zone)
    while from_ms < to_ms:
        start = datetime.fromtimestamp(from_ms // 1000, local)
        past_ms = (start.minute * 60 + start.second) * 1000 + from_ms % 1000
        yield Period(start, from_ms, until_ms := min(from_ms - past_ms + _HOUR_MS, to_ms))
        from_ms = until_ms
