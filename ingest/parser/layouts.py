"""Splits text into records, whichever log4j layout wrote it."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import accumulate
from operator import add

from clew.ingest.parser.daemons import DAEMON_OF_LOGGER, RESOURCE_MANAGER

Record = tuple[int, int | None, str, str, str]
"""Line index from 0, printed wall time in ms as if it were UTC, level, the logger's simple name, message."""

_STAMP = r"(\d\d\d\d-\d\d-\d\d[ T]\d\d:\d\d:\d\d|\d\d/\d\d/\d\d \d\d:\d\d:\d\d)(?:[,.](\d\d\d))?"
_LEVEL = r"(INFO|WARN|ERROR|FATAL|DEBUG|TRACE)"
_THREAD = r"(?:\[.{0,200}?\] +)?"
_LOGGER = r"([a-zA-Z][a-zA-Z0-9_.$]{0,200}+)"
# Between logger and message: ":" (stock), ":422 -", " (File.java:method(1)) -" (Ambari), " (thread):" (EMR).
_SEPARATOR = r"(?::(?:\d+ -)?| \(.{0,200}?\)(?::| -)| +-)(?: |$)"
_HEADER = rf"(?:{_STAMP} +)?{_LEVEL} +{_THREAD}{_LOGGER}{_SEPARATOR}"

RECORD_START = re.compile(_HEADER, re.ASCII | re.MULTILINE)
"""Matches a record's header. Its groups are the time to the second, the milliseconds, the level and the logger."""

_AT_LINE_START = re.compile("\n" + _HEADER, re.ASCII | re.MULTILINE)
_FIELDS = 5
_MILLISECONDS: dict[str | None, int] = {None: 0} | {f"{ms:03}": ms for ms in range(1000)}


def records(text: str) -> Iterator[Record]:
    """The records of a text. Lines without a header continue the record above; those before the first are skipped."""
    # Columns are cut and converted in bulk: this runs once for each line of a log of gigabytes.
    parts = _AT_LINE_START.split("\n" + text.removesuffix("\n"))
    stamps, fractions, levels, loggers, messages = (parts[field::_FIELDS] for field in range(1, _FIELDS + 1))
    seconds = {stamp: _second_ms(stamp) for stamp in set(stamps)}
    simple_names = {logger: logger.rpartition(".")[2] for logger in set(loggers)}
    heights = [message.count("\n") + 1 if "\n" in message else 1 for message in messages]
    lines = accumulate(heights, initial=parts[0].count("\n"))
    plus: Callable[..., int | None] = _plus if None in seconds.values() else add
    times = map(plus, map(seconds.__getitem__, stamps), map(_MILLISECONDS.__getitem__, fractions))
    found = zip(lines, times, levels, map(simple_names.__getitem__, loggers), messages, strict=False)
    if len({len(stamp or "") for stamp in seconds}) > 1:
        return _with_quotations_rejoined(list(found), [len(stamp or "") for stamp in stamps], text)
    return found


def _second_ms(stamp: str | None) -> int | None:
    if stamp is None:
        return None
    iso = "20" + stamp.replace("/", "-") if "/" in stamp else stamp
    try:
        return int(datetime.fromisoformat(iso).replace(tzinfo=UTC).timestamp()) * 1000
    except ValueError:
        return None


def _plus(second_ms: int | None, fraction_ms: int) -> int | None:
    return None if second_ms is None else second_ms + fraction_ms


def _with_quotations_rejoined(found: list[Record], styles: list[int], text: str) -> Iterator[Record]:
    """Diagnostics quote the tail of a container's own log. A line in a style that the RM does not use is no record."""
    by_the_rm = {
        style
        for style, record in zip(styles, found, strict=True)
        if DAEMON_OF_LOGGER.get(record[3]) == RESOURCE_MANAGER
    }
    lines = text.split("\n")
    head, quoted = found[0], list[str]()
    for style, record in zip(styles[1:], found[1:], strict=True):
        if by_the_rm and style not in by_the_rm:
            quoted += lines[record[0] : record[0] + record[4].count("\n") + 1]
            continue
        yield (*head[:4], "\n".join([head[4], *quoted]))
        head, quoted = record, []
    yield (*head[:4], "\n".join([head[4], *quoted]))
