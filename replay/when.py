"""Reads a WHEN as people type or paste it."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from clew.events.errors import ClewError
from clew.replay.gaps import Gap, gap_at, gaps, unanswered_at
from clew.store.reader import END, Reader

When = str | datetime | None

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CLOCK = r"(?P<clock>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?)"
_OFFSET = r"(?: ?(?P<offset>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?"
_LEVEL = r"(?:\]?\s+\[?(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)\b.*|\])?"  # The rest of a pasted line.
_TIME = re.compile(
    rf"\[?(?:(?P<day>\d{{4}}-\d\d-\d\d|\d\d(?:\d\d)?/\d\d/\d\d)(?:T|\s+))?{_CLOCK}{_OFFSET}{_LEVEL}", re.I | re.S
)
_FORMS = "use 2026-03-02T09:00:01Z, a timestamp from the log, a time of day such as 09:00:01, or @SEQ"


class Position(NamedTuple):
    """The last event that is past neither the step nor the time. `note` warns of a time outside the log."""

    step: int = END
    ms: int = END
    note: str | None = None


def resolve(reader: Reader, when: When) -> Position:
    position = _position(reader, when)
    if position.note is None and gaps(reader) and (gap := gap_at(reader, reader.step_at(position.step, position.ms))):
        note = f"that is in a gap of the log, {span_text(gap, reader.zone)}; what may have changed in it is unknown"
        return position._replace(note=note)
    if position.note is None and reader.has_polls and (failed := unanswered_at(reader, position.step, position.ms)):
        since = f"{local_text(failed.ms, reader.zone)[:19]} {reader.zone}"
        return position._replace(note=f"no poll was answered from {since}, so this is unknown: {failed.data['reason']}")
    return position


def _position(reader: Reader, when: When) -> Position:
    text = when.strip().strip("'\"") if isinstance(when, str) else None
    if when is None or text == "end":
        return Position()
    if text == "start":
        return Position(step=0)
    if text and text.startswith("@"):
        return Position(step=_step(reader, text[1:]))
    span = reader.span()
    ms = parse_time(when, reader.zone, span)
    if span is None:
        return Position(note="the store is empty")
    if ms < span[0]:
        return Position(
            ms=ms, note=f"that is before the log starts, at {local_text(span[0], reader.zone)} {reader.zone}"
        )
    if ms > span[1]:
        return Position(
            ms=ms, note=f"that is after the log ends; this is its end, {local_text(span[1], reader.zone)} {reader.zone}"
        )
    return Position(ms=ms)


def parse_time(when: str | datetime, zone: str, span: tuple[int, int] | None) -> int:
    """In ms. One without a zone is in `zone`. `span` is the first and last on record, which a time of day must fit."""
    try:
        candidates = _candidates(when, zone_named(zone), span or (0, 0))
    except (ValueError, OverflowError):
        raise ClewError(f"cannot read the time {str(when)!r}; {_FORMS}") from None
    inside = [ms for ms in candidates if span and span[0] <= ms <= span[1]]
    if len(inside) > 1:
        shown = [_local(ms, zone).isoformat(timespec="milliseconds") for ms in inside[:6]]
        more = f" and {len(inside) - 6} more" if len(inside) > 6 else ""
        raise ClewError(f"{when} fits several moments in the log: {', '.join(shown)}{more}")
    first, last = span or (0, 0)
    return min(candidates, key=lambda ms: max(first - ms, ms - last))


def local_text(ms: int, zone: str) -> str:
    """As the terminal shows a time, without the zone's name."""
    return _local(ms, zone).replace(tzinfo=None).isoformat(" ", "milliseconds")


def span_text(gap: Gap, zone: str) -> str:
    start = local_text(gap.from_ms, zone)[:19]
    if gap.to_ms is None:
        return f"from {start} {zone} on"
    return f"from {start} to {local_text(gap.to_ms, zone)[:19].removeprefix(start[:11])} {zone}"


def zone_named(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return datetime.strptime(name, "%z").tzinfo or UTC if name.startswith(("+", "-")) else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ClewError(f"there is no time zone {name!r}; use a name such as Europe/Berlin, or +05:30") from None


def _local(ms: int, zone: str) -> datetime:
    return (_EPOCH + timedelta(milliseconds=ms)).astimezone(zone_named(zone))


def _step(reader: Reader, digits: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", digits):
        raise ClewError(f"cannot read the time {'@' + digits!r}; {_FORMS}")
    step = reader.step_of(int(digits)) if int(digits) else 0
    if step is None:
        raise ClewError(f"there is no event {digits}; the last is {reader.last_seq()}")
    return step


def _candidates(when: str | datetime, zone: tzinfo, span: tuple[int, int]) -> list[int]:
    """Several for a time of day, and for the hour that daylight saving repeats."""
    moments = [when] if isinstance(when, datetime) else _moments(when.strip().strip("'\""), zone, span)
    readings = [
        moment if moment.tzinfo else moment.replace(tzinfo=zone, fold=fold) for moment in moments for fold in (0, 1)
    ]
    return sorted({(moment - _EPOCH) // timedelta(milliseconds=1) for moment in readings})


def _moments(text: str, zone: tzinfo, span: tuple[int, int]) -> list[datetime]:
    if text == "now":
        return [datetime.now(UTC)]
    if not (match := _TIME.fullmatch(text)):
        return [datetime.fromisoformat(text)]
    offset = re.sub("Z|UTC|GMT", "+00:00", (match["offset"] or "").upper())
    clock = time.fromisoformat(re.sub(r"^(\d):", r"0\1:", match["clock"]) + offset)
    if day := match["day"]:
        return [datetime.combine(datetime.fromisoformat(f"20{day}"[-10:].replace("/", "-")), clock)]
    first, last = ((_EPOCH + timedelta(milliseconds=ms)).astimezone(clock.tzinfo or zone).date() for ms in span)
    return [datetime.combine(first + timedelta(days), clock) for days in range((last - first).days + 1)]
