"""On a busy cluster one run of the period would take much of the budget, so a search begins on a stretch of it."""

from typing import NamedTuple

from clew.events.text.times import utc_ms, utc_text
from clew.replay.names import Thing
from clew.simulate.workload.period import Period
from clew.store.reader import Reader

_CONTAINERS_A_SECOND = 40
"""Of the budget. A stretch of this size, and what ran as it began, leaves time for some dozens of trials."""
_FEWEST_CONTAINERS = 2000
_LEAST_BEYOND_MS = 10_000

_WAITS = """
    SELECT coalesce(submitted, :start) AS since, min(coalesce(am_granted, ended, :end), :end) AS until FROM main.apps
    WHERE (id = :subject OR queue = :subject OR substr(queue, 1, length(:subject) + 1) = :subject || '.')
      AND since <= :end AND until >= :start AND (am_granted IS NOT NULL OR state IN ('ACCEPTED', 'KILLED', 'FAILED')
        AND NOT EXISTS (SELECT 1 FROM main.containers WHERE app = apps.id AND ifnull(state, '') NOT GLOB '*RESERVED'))
"""
"""One that has containers, but no time for its AM's, got that before the log began."""
_GRANTS = "SELECT started FROM main.containers WHERE started BETWEEN ? AND ? ORDER BY started {} LIMIT 1 OFFSET ?"


class Stretch(NamedTuple):
    """It lies around the longest wait."""

    start_ms: int
    end_ms: int
    share: float  # Of the period's containers.
    longest_wait_s: float  # Whole, although the stretch may end in it.
    late: int  # The period's waits beyond the aim.
    late_outside: int  # Those that the stretch does not follow for as long as the aim.


def stretch_of(reader: Reader, period: Period, subject: Thing, wait_s: float, budget_s: float) -> Stretch | None:
    """None if the period is small enough as it is."""
    start, end = _text(period.start_ms), _text(period.end_ms)
    size = max(_FEWEST_CONTAINERS, _CONTAINERS_A_SECOND * budget_s)
    if (containers := _containers(reader, start, end)) <= 2 * size:
        return None
    rows = reader.connection.execute(_WAITS, {"subject": subject.id, "start": start, "end": end})
    waits = [(utc_ms(since), utc_ms(until)) for since, until in rows]
    if not waits:
        return None
    since_ms, until_ms = max(waits, key=lambda wait: wait[1] - wait[0])
    aim_ms, began = int(1000 * wait_s), _text(max(since_ms, period.start_ms))
    first = reader.value(_GRANTS.format("DESC"), start, began, int(size / 2)) or start
    last = reader.value(_GRANTS.format("ASC"), began, end, int(size / 2)) or end
    # The baseline has to show that the wait is too long, and not only that it reaches the aim.
    shown_ms = min(until_ms, utc_ms(began) + 3 * aim_ms // 2) + _LEAST_BEYOND_MS
    start_ms, end_ms = utc_ms(first), min(period.end_ms, max(utc_ms(last), shown_ms))
    if (share := _containers(reader, first, _text(end_ms)) / containers) > 0.5:
        return None
    late = [since for since, until in waits if until - since > aim_ms]
    outside = sum(not start_ms <= max(since, period.start_ms) <= end_ms - aim_ms for since in late)
    return Stretch(start_ms, end_ms, share, (until_ms - since_ms) / 1000, len(late), outside)


def _text(ms: int) -> str:
    return utc_text(ms) or ""


def _containers(reader: Reader, start: str, end: str) -> int:
    return int(reader.value("SELECT count(*) FROM main.containers WHERE started BETWEEN ? AND ?", start, end))
