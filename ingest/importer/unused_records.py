"""Cuts to its header each record that clew has no use for and that is likely to be private. No line moves.

In both functions, `read` are the RM's records, whose indexes count from `top` lines above the text.
"""

from collections.abc import Iterable, Sequence
from operator import itemgetter

from clew.events.shapes import LogRow
from clew.ingest.importer.rm_records import TimedRecord, timed_records
from clew.ingest.parser import Records

_LEFT_OUT = "[left out]"
VERBOSE_LEVELS = {"DEBUG", "TRACE"}


def with_only(text: str, read: Iterable[TimedRecord], top: int) -> str:
    """Cuts all other records, such as those of other daemons."""
    own = {record[0] - top for record in read}
    return _cut(text, [(record[0], record[4]) for record in timed_records(text) if record[0] not in own])


def without_unused_debug(text: str, read: Records[int], top: int, rows: Sequence[LogRow], first_line: int) -> str:
    """`first_line` is the number in the file of the line that has index 0."""
    if VERBOSE_LEVELS.isdisjoint(read.levels):
        return text
    used = set(map(itemgetter(6), rows))
    # The next file may have the rest of a record that is cut.
    whole = read if text.endswith("\n") else read.between(0, len(read) - 1)
    unused = [one for one in whole if one[2] in VERBOSE_LEVELS and first_line + one[0] not in used]
    return _cut(text, [(record[0] - top, record[4]) for record in unused])


def _cut(text: str, records: list[tuple[int, str]]) -> str:
    lines = text.split("\n")
    for line, message in records:
        first, *rest = message.split("\n")
        lines[line : line + 1 + len(rest)] = [lines[line].removesuffix(first) + _LEFT_OUT, *[""] * len(rest)]
    return "\n".join(lines)
