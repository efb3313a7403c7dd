"""The ways in which layouts and log collectors write a time, and the stock header that each is rewritten to."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_CLOCK = r"\d\d:\d\d:\d\d(?:[,.:]\d{1,9})?"
_OFFSET = r"(?:Z| ?(?:UTC|GMT)?[+-]\d\d:?\d\d|[+-]\d\d| UTC| GMT)(?![\w:])"
_DATES = (r"\d{4}-\d\d-\d\d[ T_]", r"\d{4}/\d\d/\d\d[ T]", r"\d\d/\d\d/\d\d ", rf"\d\d[ /-]{_MONTH}[ /-]\d{{4}}[ :]")

FORMS = [
    *(rf"(?<![\d/]){date}{_CLOCK}{offset}" for date in _DATES for offset in (_OFFSET, "")),
    r"(?<![\w.=-])1\d{12}(?![\w.])",
]
"""Each has a whole date. One whose day and month could be either way round is not among them."""

TIME = re.compile("|".join(FORMS), re.ASCII)

_PARTS = re.compile(
    rf"(\d+)[ /-](\d\d|{_MONTH})[ /-](\d+).(\d\d):(\d\d):(\d\d)(?:[,.:](\d+))?({_OFFSET})?", re.ASCII | re.DOTALL
)
_EPOCH_TIME = re.compile(r"(1\d{9})\.?(\d{0,9})", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def time_of(text: str) -> datetime | None:
    """It has a zone if the text has an offset, or counts from the epoch. None if it is no time."""
    if epoch := _EPOCH_TIME.fullmatch(text):
        return _EPOCH + timedelta(seconds=int(epoch[1]), milliseconds=_milliseconds(epoch[2]))
    if not (parts := _PARTS.fullmatch(text)):
        return None
    year, month, day, hour, minute, second, fraction, offset = parts.groups()
    if month in _MONTHS:
        year, month, day = day, f"{_MONTHS.index(month) + 1:02}", year
    offset = (offset.strip(" UTCGMZ") or "Z") if offset else ""
    try:
        return datetime.fromisoformat(
            f"{('20' + year)[-4:]}-{month}-{day} {hour}:{minute}:{second}.{_milliseconds(fraction or ''):03}{offset}"
        )
    except ValueError:
        return None


def _milliseconds(fraction: str) -> int:
    return int(fraction[:3].ljust(3, "0"))


class StockHeaders:
    """Writes headers in Hadoop's own layout. A time that carries its offset is put into the import's zone."""

    def __init__(self, zone: tzinfo) -> None:
        self.zone = zone
        self.stated_offset_ms: int | None = None
        """The offset of the first time that had one."""

    def header(self, time: datetime, level: str, logger: str) -> str:
        if (offset := time.utcoffset()) is not None and datetime.min.year < time.year < datetime.max.year:
            if self.stated_offset_ms is None:
                self.stated_offset_ms = offset // timedelta(milliseconds=1)
            time = time.astimezone(self.zone)
        stamp = time.isoformat(" ", "milliseconds")
        return f"{stamp[:19]},{stamp[20:23]} {level.replace('WARNING', 'WARN')} {logger}: "
