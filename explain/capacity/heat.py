"""Usage by weekday and hour."""

from collections.abc import Sequence

from clew.explain.capacity.figures import Stretch
from clew.explain.periods import hours


def heat_map(timeline: Sequence[Stretch], zone: str) -> list[list[float | None]]:
    """The mean memory in each local hour of each weekday, from Monday. None where nothing is known."""
    held, known = [[0] * 24 for _ in range(7)], [[0] * 24 for _ in range(7)]
    index = 0
    for start, from_ms, to_ms in hours(timeline[0].from_ms, timeline[-1].to_ms, zone) if timeline else ():
        day, hour = start.weekday(), start.hour
        while index < len(timeline) and (stretch := timeline[index]).from_ms < to_ms:
            if stretch.used_mb is not None:
                ms = min(stretch.to_ms, to_ms) - max(stretch.from_ms, from_ms)
                held[day][hour] += ms * stretch.used_mb
                known[day][hour] += ms
            if stretch.to_ms > to_ms:
                break
            index += 1
    return [[held[day][hour] / ms if ms else None for hour, ms in enumerate(known[day])] for day in range(7)]
