"""Splits text into records, in Hadoop's layout or one that differs from it only after the level."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, compress, takewhile
from operator import add
from typing import Generic, TypeVar

from clew.events.memo import Memo
from clew.ingest.parser.daemons import DAEMON_OF_LOGGER, RESOURCE_MANAGER
from clew.store.bulk import columns_of

Time = TypeVar("Time", bound=int | None)
Record = tuple[int, int | None, str, str, str]
"""Line index from 0, printed wall time in ms as if it were UTC, level, the logger's simple name, message."""

# A range is quicker than \d, and `(?:x|)` than `(?:x)?`, for which `re` allocates memory at each try.
_DD = "[0-9][0-9]"
_STAMP = rf"({_DD}{_DD}-{_DD}-{_DD}[ T]{_DD}:{_DD}:{_DD}|{_DD}/{_DD}/{_DD} {_DD}:{_DD}:{_DD})(?:[,.]({_DD}[0-9])|)"
_LEVEL = r"(INFO|WARN|ERROR|FATAL|DEBUG|TRACE)"
_THREAD = r"(?:\[.{0,200}?\] +|)"
_LOGGER = r"([a-zA-Z][a-zA-Z0-9_.$]{0,200}+)"
# Between logger and message: ":" (stock), ":422 -", " (File.java:method(1)) -" (Ambari), " (thread):" (EMR).
_SEPARATOR = r"(?::(?:\d+ -|)| \(.{0,200}?\)(?::| -)| +-)(?: |$)"
_HEADER = rf"(?:{_STAMP} ++|){_LEVEL} ++{_THREAD}{_LOGGER}{_SEPARATOR}"

RECORD_START = re.compile(_HEADER, re.ASCII | re.MULTILINE)
"""Matches a record's header. Its groups are the time to the second, the milliseconds, the level and the logger."""

_AT_LINE_START = re.compile("\n" + _HEADER, re.ASCII | re.MULTILINE)
_FIELDS = 5
# The NodeManager's ContainerLaunch and its executors introduce a container's output so, and the RM goes on after it so.
_QUOTATION = re.compile(r"Last \d+ bytes of |Shell (?:error )?output:|Stack trace: ExitCodeException")
_END_OF_QUOTATION = re.compile(r"For more detailed output|Failing (?:the application|this attempt)")
_OWN_DIAGNOSTICS = re.compile(r"Diagnostics|exitCode|due to")
_LONGEST_QUOTATION = 16 * 1024
_MOST_QUOTED_RECORDS = 100  # It is 4 KiB unless the cluster is set otherwise.
_JITTER_MS = 500
_MILLISECONDS: dict[str | None, int] = {None: 0} | {f"{ms:03}": ms for ms in range(1000)}


@dataclass(frozen=True)
class Records(Generic[Time]):
    """In columns, since most of what is asked of a chunk's thousands of records is asked of one field."""

    lines: list[int]
    times: list[Time]
    levels: list[str]
    loggers: list[str]
    messages: list[str]

    @classmethod
    def of(cls, rows: Iterable[tuple[int, Time, str, str, str]]) -> "Records[Time]":
        return cls(*columns_of(rows, _FIELDS))

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[tuple[int, Time, str, str, str]]:
        return zip(self.lines, self.times, self.levels, self.loggers, self.messages, strict=True)

    def __getitem__(self, at: int) -> tuple[int, Time, str, str, str]:
        return self.lines[at], self.times[at], self.levels[at], self.loggers[at], self.messages[at]

    def between(self, start: int, end: int) -> "Records[Time]":
        return self if end - start == len(self) else Records(*(column[start:end] for column in vars(self).values()))


def records(text: str) -> Records[int | None]:
    """The records of a text. Lines without a header continue the record above; those before the first are skipped."""
    # Columns are cut and converted in bulk: this runs once for each line of a log of gigabytes.
    parts = _AT_LINE_START.split("\n" + text.removesuffix("\n"))
    stamps, fractions, levels, loggers, messages = (parts[field::_FIELDS] for field in range(1, _FIELDS + 1))
    seconds = Memo(_second_ms, len(stamps))
    second_times = list(map(seconds.__getitem__, stamps))
    plus: Callable[..., int | None] = _plus if None in seconds.values() else add
    times = list(map(plus, second_times, map(_MILLISECONDS.__getitem__, fractions)))
    heights = [message.count("\n") + 1 if "\n" in message else 1 for message in messages]
    lines = list(accumulate(heights, initial=parts[0].count("\n")))[:-1]
    found = Records(lines, times, levels, list(map(Memo(_simple_name).__getitem__, loggers)), messages)
    has_styles = len({len(stamp or "") for stamp in seconds}) > 1
    if not has_styles and not any(map(_QUOTATION.search, compress(messages, map((1).__lt__, heights)))):
        return found
    listed = list(found)
    quoted = _quoted_in_diagnostics(listed) | _in_other_styles(listed, [len(stamp or "") for stamp in stamps])
    return Records.of(_rejoined(listed, quoted, text)) if quoted else found


def _simple_name(logger: str) -> str:
    return logger.rpartition(".")[2]


def start_of_open_quotation(text: str, at: int) -> int | None:
    """Where diagnostics begin to quote a container's output, if that may still go on at `at`."""
    last = max(_QUOTATION.finditer(text, max(0, at - _LONGEST_QUOTATION), at), key=re.Match.start, default=None)
    return last.start() if last and not _END_OF_QUOTATION.search(text, last.end(), at) else None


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


def _quoted_in_diagnostics(found: list[Record]) -> set[int]:
    """Diagnostics quote the tail of a container's own log, whose layout can be the RM's. The indexes of its lines."""
    quoted: set[int] = set()
    for at, record in enumerate(found):
        message = record[4]
        if "\n" in message and at not in quoted and start_of_open_quotation(message, len(message)) is not None:
            quoted.update(range(at + 1, _end_of_quotation(found, at)))
    return quoted


def _end_of_quotation(found: list[Record], head: int) -> int:
    """The words with which the RM goes on show the end. Failing those, the last line that cannot be the daemon's."""
    below = found[head + 1 : head + 1 + _MOST_QUOTED_RECORDS]
    for at, (_, _, _, logger, message) in enumerate(below, head + 1):
        if _is_a_daemons(logger) and _OWN_DIAGNOSTICS.search(message):
            break
        if _END_OF_QUOTATION.search(message):
            return at + 1
    unproven = list(takewhile(lambda record: not _is_a_daemons(record[3]), below))
    from_ms, to_ms = found[head][1] or 0, below[len(unproven)][1] if len(unproven) < len(below) else None
    strangers = [
        at
        for at, (_, ms, _, logger, _) in enumerate(unproven, head + 1)
        if logger in DAEMON_OF_LOGGER or ms is None or not from_ms <= ms <= (to_ms or ms) + _JITTER_MS
    ]
    return max(strangers, default=head) + 1


def _is_a_daemons(logger: str) -> bool:
    return DAEMON_OF_LOGGER.get(logger, "application") != "application"


def _in_other_styles(found: list[Record], styles: list[int]) -> set[int]:
    """A line whose time is in a style that the RM does not use is quoted, whatever introduces it."""
    by_the_rm = {
        style
        for style, record in zip(styles, found, strict=True)
        if DAEMON_OF_LOGGER.get(record[3]) == RESOURCE_MANAGER
    }
    return {at for at, style in enumerate(styles) if at and by_the_rm and style not in by_the_rm}


def _rejoined(found: list[Record], quoted: set[int], text: str) -> Iterator[Record]:
    lines = text.split("\n")
    head, below = found[0], list[str]()
    for at, record in enumerate(found[1:], 1):
        if at in quoted:
            below += lines[record[0] : record[0] + record[4].count("\n") + 1]
            continue
        yield (*head[:4], "\n".join([head[4], *below])) if below else head
        head, below = record, []
    yield (*head[:4], "\n".join([head[4], *below]))
