"""The part of a store from which a workload is taken."""

from typing import NamedTuple

from clew.core.inference.hindsight import marks as hindsight
from clew.events.checkpoint_facts import CLUSTER_RESTATED
from clew.events.errors import ClewError
from clew.replay import gaps
from clew.replay.when import When, span_text
from clew.replay.windows import range_text, read_window
from clew.store.derived import marks
from clew.store.reader import END, Reader

_LEADING_EVENTS = 2
"""Settings from `--conf` come before a log's first event."""


class Period(NamedTuple):
    """It begins with the state after `first_step`."""

    first_step: int
    last_step: int
    start_ms: int
    end_ms: int
    note: str | None = None


def period_of(reader: Reader, start: When = None, end: When = None) -> Period:
    if reader.span() is None:
        return Period(0, 0, 0, 0)
    span = read_window(reader, start, end)
    first_step = max(reader.step_at(span.first.step, span.first.ms), _opening_step(reader))
    last_step = reader.step_at(span.last.step, span.last.ms)
    if gaps.is_filtered(reader):
        raise ClewError(gaps.FILTERED)
    return _unbroken(reader, Period(first_step, last_step, span.from_ms, span.to_ms, span.note))


def _opening_step(reader: Reader) -> int:
    """That at which a log that begins in mid-life, or with a checkpoint, has shown what was there before it."""
    if restated := reader.find(CLUSTER_RESTATED, to_step=_LEADING_EVENTS, limit=1):
        return reader.step_at(ms=restated[0].ms)
    early = {step: mark for step, mark in marks.load(reader, 0).items() if step <= _LEADING_EVENTS}
    return max((step for step, mark in early.items() if hindsight.decode(mark).opening), default=0)


def _unbroken(reader: Reader, period: Period) -> Period:
    """Its longest part without a gap. Work that ended in one would run for ever, and what began there be missing."""
    inside = [
        gap for gap in gaps.gaps(reader) if gap.step < period.last_step and period.first_step < (gap.end_step or END)
    ]
    if not inside:
        return period
    starts = [(period.first_step, period.start_ms), *((gap.end_step or END, gap.to_ms or END) for gap in inside)]
    ends = [*((gap.step, gap.from_ms) for gap in inside), (period.last_step, period.end_ms)]
    parts = [Period(start[0], end[0], start[1], end[1]) for start, end in zip(starts, ends, strict=True)]
    longest = max(parts, key=lambda part: part.end_ms - part.start_ms)
    lack = f"the log has a gap {span_text(inside[0], reader.zone)}"
    if longest.end_ms <= longest.start_ms:
        raise ClewError(f"{lack}; import the file that covers it")
    part = range_text(longest.start_ms, longest.end_ms, reader.zone)
    return longest._replace(
        note=f"{lack}, so this is of its longest part without one, {part}; --from and --to choose another"
    )
