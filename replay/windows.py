"""Reads `--from` and `--to`, for every command that is about a stretch of time."""

from typing import NamedTuple

from clew.events.errors import ClewError
from clew.replay.when import Position, When, local_text, resolve
from clew.store.reader import END, Reader


class Span(NamedTuple):
    """`first` and `last` are as asked. The times are cut to the log, and `note` says so if that changed them."""

    first: Position
    last: Position
    from_ms: int
    to_ms: int
    note: str | None = None


def read_window(reader: Reader, start: When, end: When) -> Span:
    """A bound that is left out is the log's own. Refuses a window that is empty, reversed or outside the log."""
    first, last = resolve(reader, "start" if start is None else start), resolve(reader, end)
    extent = reader.span()
    if extent is None:
        raise ClewError("the store is empty")
    from_ms, to_ms = _time_of(reader, first), _time_of(reader, last)
    has = f"the store has {range_text(*extent, reader.zone)}"
    if start is not None and end is not None and from_ms > to_ms:
        raise ClewError(f"the window ends before it starts: {start} is after {end}; {has}")
    if from_ms > extent[1] or to_ms < extent[0]:
        raise ClewError(f"that window is {'after' if from_ms > extent[1] else 'before'} the log; {has}")
    is_cut = from_ms < extent[0] or to_ms > extent[1]
    from_ms, to_ms = max(from_ms, extent[0]), min(to_ms, extent[1])
    if from_ms == to_ms and (start is not None or end is not None) and extent[0] < extent[1]:
        raise ClewError(f"that window is empty; {has}")
    return Span(first, last, from_ms, to_ms, f"the window reaches beyond the log; {has}" if is_cut else None)


def range_text(from_ms: int, to_ms: int, zone: str) -> str:
    return f"{local_text(from_ms, zone)[:19]} to {local_text(to_ms, zone)[:19]} {zone}"


def _time_of(reader: Reader, position: Position) -> int:
    if position.ms != END:
        return position.ms
    if position.step >= reader.last_step():
        return (reader.span() or (0, 0))[1]
    return next(reader.events(max(position.step - 1, 0), max(position.step, 1))).ms
