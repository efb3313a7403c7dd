"""Joins lines that mail or a terminal broke at some width."""

import re
from itertools import pairwise

from clew.events.log_facts import RM_PROBLEM
from clew.ingest.files.prefixes import OPENING
from clew.ingest.parser import RECORD_START, parse, records

_WIDTHS = range(40, 201)
# Lines that Hadoop itself begins inside a record: stack frames, banners, and the settings in a queue's dump.
_OWN_LINE = re.compile(
    r"\s+at \S|\s+\.\.\. \d|Caused by: |[A-Z]+_MSG:|/?\*{10}"
    r"|(?:[a-z]+[A-Z]\w*|capacity|state|acls|priority) = |effectiveMinResource="
)
_THROWABLE = re.compile(r"(?:[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error|Throwable)\b")
_PARTICULARS = re.compile(r"\S*\d\S*")
_KINDS_THAT_ARE_NO_CHANCE = 3
_LINES_TRIED = 200
_WORD_BORDER = re.compile(r"[a-z]:\n|\norg\.apache")
_SPLIT_WORD = re.compile(r"[^\W\d]-$")


def wrapped_width(lines: list[str]) -> int | None:
    """The width at which these lines were broken, or None if they were not."""
    # Mail leaves a word that is longer than the width on a line of its own.
    width = max((len(line.rstrip()) for line in lines if " " in line.strip()), default=0)
    if width not in _WIDTHS:
        return None
    openings = [(line, below) for line, below in pairwise(lines) if OPENING.match(line)]
    broken = [(line, below) for line, below in openings if _continues(line, below, width)]
    if len(broken) <= len(openings) / 2:
        return None
    # Full lines prove nothing: one message that repeats has first lines of one length too, each with more below it.
    if any(not RECORD_START.match(line) for line, _ in broken) or _are_of_many_kinds(broken):
        return width
    return width if _understood(unwrapped(lines, width)) > _understood(lines) else None


def _are_of_many_kinds(broken: list[tuple[str, str]]) -> bool:
    kinds = {_PARTICULARS.sub("", line) for line, below in broken if not _THROWABLE.match(below)}
    return len(kinds) >= _KINDS_THAT_ARE_NO_CHANCE


def _understood(lines: list[str]) -> int:
    """How many fields the first records give. Any warning or error gives some, however it is broken."""
    first = records("\n".join(filter(None, lines[:_LINES_TRIED])))
    drafts = [draft for _, _, level, logger, message in first for draft in parse(level, logger, message) or ()]
    return sum(1 + len(data) for kind, _, data in drafts if kind != RM_PROBLEM)


def unwrapped(lines: list[str], width: int) -> list[str]:
    """The same number of lines, so that their numbers hold: a line that was moved up leaves an empty one."""
    breaks = [line for line, below in pairwise(lines) if OPENING.match(line) and _continues(line, below, width)]
    if any(len(line) != width for line in breaks):
        return _joined(lines, width, anywhere=False)
    # A terminal fills every line. So does mail if the lines are all alike, but it drops the space at the break.
    return max(_joined(lines, width, anywhere=True), _joined(lines, width, anywhere=False), key=_understood)


def _joined(lines: list[str], width: int, anywhere: bool) -> list[str]:
    splits_words = all(len(line.rstrip()) <= width for line in lines)
    pieces = [[line] for line in lines]
    top = 0
    for index, (line, below) in enumerate(pairwise(lines), 1):
        if anywhere:
            joint = "" if _is_full(line, width) and not OPENING.match(below) else None
        else:
            joint = _joint(line, below, width, splits_words) if _continues(line, below, width) else None
        if joint is None:
            top = index
        else:
            pieces[top] += (joint, below)
            pieces[index] = []
    return ["".join(parts) for parts in pieces]


def _is_full(line: str, width: int) -> bool:
    return len(line) == width or len(line.expandtabs()) > width - 8 * ("\t" in line) - 1


def _continues(line: str, below: str, width: int) -> bool:
    """A wrapper breaks a line only where the next word does not fit."""
    if not line.strip() or not below.strip() or OPENING.match(below) or _OWN_LINE.match(below):
        return False
    if _THROWABLE.match(below) and not line.endswith((":", " ")):
        return False
    gap = 8 if "OPERATION=" in line or re.match(r"\s*[A-Z]+=", below) else 1
    return len(line.expandtabs()) + gap + len(below.split(maxsplit=1)[0]) >= width + (not line.endswith(" "))


def _joint(line: str, below: str, width: int, splits_words: bool) -> str:
    if line[-1].isspace() or below[0].isspace() or _SPLIT_WORD.search(line):
        return ""
    if not splits_words or len(line) != width or _WORD_BORDER.search(f"{line[-20:]}\n{below[:20]}"):
        return " "
    return "" if len(line.rsplit(maxsplit=1)[-1] + below.split(maxsplit=1)[0]) > width else " "
