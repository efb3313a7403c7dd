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
_FORMS = (
    "use 2026-03-02T09:00:01Z, a timestamp from the log, a time of day such as 09:00:01, yesterday 03:00, -1h, or @SEQ"
)
_UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_AMOUNT = re.compile(
    r"(\d{1,12}(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?) ?"
)
_NAMED_DAY = re.compile(r"(today|yesterday)(?:\s+(?:at\s+)?(.+))?", re.I)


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
    if text and _NAMED_DAY.fullmatch(text) and _is_old(span, zone_named(reader.zone)):
        return Position(ms=ms, note=f"days count from the log's last, so that is {local_text(ms, reader.zone)[:19]}")
    return Position(ms=ms)


def offset_ms(text: str) -> int | None:
    """Of `+30s` or `-1h30m`; None for anything else."""
    sign, amounts = text.strip()[:1], text.strip()[1:].lower()
    if sign not in ("+", "-") or not amounts or _AMOUNT.sub("", amounts):
        return None
    ms = sum(float(number) * _UNIT_MS[unit if unit == "ms" else unit[0]] for number, unit in _AMOUNT.findall(amounts))
    return round(ms if sign == "+" else -ms)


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


def _is_old(span: tuple[int, int], zone: tzinfo) -> bool:
    """For a log that has nothing of today or yesterday, those words can only mean its own last days."""
    last_day = (_EPOCH + timedelta(milliseconds=span[1])).astimezone(zone).date()
    return (datetime.now(zone).date() - last_day).days not in (0, 1)


def _moments(text: str, zone: tzinfo, span: tuple[int, int]) -> list[datetime]:
    if text == "now":
        return [datetime.now(UTC)]
    if (ms := offset_ms(text)) is not None:  # Back from the log's end, or on from its start.
        return [_EPOCH + timedelta(milliseconds=span[text.startswith("-")] + ms)]
    if text.endswith(" ago") and (ms := offset_ms(f"-{text.removesuffix(' ago')}")) is not None:
        return [datetime.now(UTC) + timedelta(milliseconds=ms)]
    if named := _NAMED_DAY.fullmatch(text):
        today = (_EPOCH + timedelta(milliseconds=span[1]) if _is_old(span, zone) else datetime.now(UTC)).astimezone(
            zone
        )
        text = f"{today.date() - timedelta(named[1].lower() == 'yesterday')} {named[2] or '00:00'}"
    if not (match := _TIME.fullmatch(text)):
        return [datetime.fromisoformat(text)]
    offset = re.sub("Z|UTC|GMT", "+00:00", (match["offset"] or "").upper())
    clock = time.fromisoformat(re.sub(r"^(\d):", r"0\1:", match["clock"]) + offset)
    if day := match["day"]:
        return [datetime.combine(datetime.fromisoformat(f"20{day}"[-10:].replace("/", "-")), clock)]
    first, last = ((_EPOCH + timedelta(milliseconds=ms)).astimezone(clock.tzinfo or zone).date() for ms in span)
    return [datetime.combine(first + timedelta(days), clock) for days in range((last - first).days + 1)]
