"""Notices where a followed log's clock changes for daylight saving, when only the offset of its zone is known.

An epoch time would prove the new offset, but the next may come long after the lines in between were committed.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from time import time
from zoneinfo import ZoneInfo, available_timezones

from clew.ingest.importer.zones import QUARTER_MS

_SHIFTS_MS = (4 * QUARTER_MS, -4 * QUARTER_MS, 2 * QUARTER_MS, -2 * QUARTER_MS)
_SKEW_MS, _PAUSE_MS = 60_000, 300_000


def clock_change(walls_ms: Sequence[int], offset_ms: int, last_ms: int, goes_on: bool) -> tuple[int, int] | None:
    """The index of the first wall time that has another offset, and that offset.

    `last_ms` is the true time of the line above. Unless the lines go on from it, they may overlap it or leave a gap.
    """
    times = [wall_ms - offset_ms for wall_ms in walls_ms]
    ahead_ms = times[-1] - time() * 1000
    if abs(ahead_ms) < _SKEW_MS:
        return None
    pairs = enumerate(zip([last_ms, *times], times, strict=False))
    jumps = [(ms - above_ms, at) for at, (above_ms, ms) in pairs if not -_SKEW_MS <= ms - above_ms <= _PAUSE_MS]
    for shift_ms in _SHIFTS_MS:
        is_now = abs(ahead_ms - shift_ms) < _SKEW_MS or 0 < ahead_ms < shift_ms
        for jump_ms, at in sorted(jumps):
            pause_ms, ms = jump_ms - shift_ms, times[at] - shift_ms
            is_plain = (goes_on or at > 0) and (pause_ms <= _PAUSE_MS or jump_ms < 0)
            if pause_ms >= -_SKEW_MS and (is_now or is_plain):
                before, after = _offsets_at((ms - pause_ms) // QUARTER_MS), _offsets_at(ms // QUARTER_MS)
                if (offset_ms, offset_ms + shift_ms) in zip(before, after, strict=True):
                    return at, offset_ms + shift_ms
    return None


def offset_by_the_clock(wall_ms: int) -> int | None:
    """That of a line which has only just been written, if it can be one."""
    ahead_ms = wall_ms - time() * 1000
    offset_ms = round(ahead_ms / QUARTER_MS) * QUARTER_MS
    is_now = abs(ahead_ms - offset_ms) < (_SKEW_MS if offset_ms > 0 else _SKEW_MS / 4)  # An idle log also lies behind.
    return offset_ms if is_now and offset_ms and offset_ms in _offsets_at(int(time() * 1000) // QUARTER_MS) else None


@lru_cache(maxsize=16)
def _offsets_at(quarter: int) -> list[int]:
    """Of every zone. A jump counts only if one of them makes it just then."""
    moment = datetime.fromtimestamp(quarter * QUARTER_MS / 1000, UTC)
    return [(moment.astimezone(zone).utcoffset() or timedelta()) // timedelta(milliseconds=1) for zone in _zones()]


@lru_cache(maxsize=1)
def _zones() -> list[ZoneInfo]:
    return list(map(ZoneInfo, available_timezones()))
