"""Rewrites any log4j layout to Hadoop's own, line for line, so that the rest of the import knows only that one.

There is one rule and no list of vendors. A time, a level and the name of a Hadoop class can each be told by their
looks. The message is the stretch between or after them that says most. Where those four stand in most of a text's
first lines, with the punctuation beside them, is its layout.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse, islice, pairwise
from statistics import median_low
from typing import NamedTuple

from clew.ingest.files.stamps import FORMS, TIME, StockHeaders, time_of
from clew.ingest.files.wrapping import wrapped_width
from clew.ingest.parser import RECORD_START, daemon, parse

LEVEL = re.compile(r"(?<![A-Za-z])(?:INFO|WARN(?:ING)?|ERROR|FATAL|DEBUG|TRACE)(?![A-Za-z_])")

_SAMPLE_LINES, _LINES_TO_LEARN_FROM = 24, 120
_HEAD, _TAIL = 2**17, 2**13
_LONGEST_HEADER = 500
_NAME = r"[A-Za-z][\w$]{0,80}+"
_LOCATION = r"(?:\.<\w+>)?(?:\([^()\n]{0,200}\)|:\d+)?+"
_LOGGER = re.compile(rf"(?<![\w.$])({_NAME}(?:\.{_NAME})*+){_LOCATION}", re.ASCII)
_CLASS = re.compile(r"(?:[a-z]\w*\.)*[A-Z][\w$]*", re.ASCII)
_BRACKETS = r"\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]|\((?:[^()]|\([^()]*+\))*+\)|\{[^{}]*+\}"
# No message of Hadoop's begins with brackets, or with punctuation or a number that stands alone.
_DECORATION = re.compile(rf"(?:\s|{_BRACKETS}|[|\]):;]|[-=>,#~]+(?!\S)|\d+(?= +[-|\[]|[:|\]](?!\d)))*+", re.ASCII)
_PUNCTUATION = "|;,:-=>[]()"
_DELIMITERS = ("|", "\t", ";", " - ", ": ")
_PARTIAL_TIME = re.compile(r"(?:(?P<year>\d\d[./-]\d\d[./-]\d{4} )|[A-Z][a-z]{2} +\d+ |\d\d-\d\d )?\d\d:\d\d:\d\d")
_TRANSITION = re.compile(r"State change from [A-Z]|(?:Node|Container) Transitioned from [A-Z]")
_STACK_FRAME = re.compile(r"\s+at ")


class _Field(NamedTuple):
    """With the punctuation that stands before and after it, if any."""

    name: str
    pattern: str
    before: str
    after: str

    def regex(self) -> str:
        before = rf"{re.escape(self.before)}\s*" if self.before else ""
        space = r"(?!\S)" if self.after == ": " else ""
        return before + self.pattern + (rf"(?=\s*{re.escape(self.after[0])}{space})" if self.after else "")


class _Layout(NamedTuple):
    """The fields before and after the message, and how many bare cells, such as a thread's name, lead up to it."""

    head: tuple[_Field, ...]
    tail: tuple[_Field, ...]
    times_in_prefix: int
    delimiter: str = "|"
    cells: int = 0


class OtherLayouts:
    """Takes a file's whole lines in pieces. Text in the stock layout passes untouched."""

    def __init__(self, headers: StockHeaders) -> None:
        self._headers = headers
        self._layout: _Layout | None = None
        self.held = ""
        """A last record whose logger, which comes after its message, is yet to be read."""

    def feed(self, text: str, final: bool) -> str:
        text, self.held = self.held + text, ""
        ends = (text[:_HEAD], text[-_TAIL:].partition("\n")[2])
        self._layout = _layout_of(ends[0], self._layout) or _layout_of(ends[1], None)
        if self._layout is None:
            return text
        lines = text.split("\n")
        head, _ = _compiled(self._layout)
        starts = [(at, found) for at, line in enumerate(lines) if (found := head.match(line, 0, _LONGEST_HEADER))]
        for (at, found), end in zip(starts, [*(at for at, _ in starts[1:]), len(lines)], strict=False):
            is_open = end == len(lines) and not final
            if not self._rewrite(self._layout, found, lines, range(at, end), is_open):
                self.held = "\n".join(lines[at:])
                return "".join(f"{line}\n" for line in lines[:at])
        return "\n".join(lines)

    def _rewrite(self, layout: _Layout, head: re.Match[str], lines: list[str], record: range, is_open: bool) -> bool:
        """Changes the record's lines in place. False if it has to wait for more of them."""
        fields = head.groupdict()
        changed = {record.start: lines[record.start][head.end() :]}
        if layout.tail:
            for at in record:
                line = changed.get(at, lines[at])
                found = _compiled(layout)[1].search(line, max(0, len(line) - _LONGEST_HEADER))
                if found and (at == record.start or not _STACK_FRAME.match(line)):
                    fields |= found.groupdict()
                    changed[at] = line[: found.start()].rstrip()
                    break
            else:
                if is_open:
                    return False
        if "level" in fields and (time := time_of(fields.get("time", ""))):
            name = fields.get("logger", "unnamed")
            header = self._headers.header(time, fields["level"], found[0] if (found := _CLASS.match(name)) else name)
            message = _message(changed[record.start], layout.delimiter, layout.cells)
            changed[record.start] = _prefix(fields["prefix"]) + header + message
            for at, line in changed.items():
                lines[at] = line
        return True


def what_is_lacking(text: str) -> tuple[int, str] | None:
    """For text in which no layout was found: the index of a line that is nearly a record of the RM, and its lack."""
    for index, line in enumerate(text[:_HEAD].split("\n")[: 10 * _LINES_TO_LEARN_FROM]):
        head = line[:_LONGEST_HEADER]
        logger = found[1] if (found := _hadoop_logger(head)) and not _STACK_FRAME.match(head) else ""
        has_logger = bool(daemon(_simple_name(logger), ""))
        has_level, has_time = bool(LEVEL.search(head)), bool(TIME.search(head))
        if has_logger and has_level and not has_time and (clock := _PARTIAL_TIME.search(head)):
            lack = "its day and month could be either way round" if clock["year"] else "it has no year"
            return index, f"the time {clock[0].strip()!r} cannot be placed, since {lack}; log with %d{{ISO8601}}"
        if has_logger and has_time and not has_level and "." in logger:
            return index, "the record has no level, such as INFO; log with %p in the layout"
        if has_level and has_time and not logger and _TRANSITION.search(line) and not RECORD_START.search(head):
            return index, "the record names no logger, and clew knows messages by theirs; log with %c in the layout"
    return None


def _prefix(text: str) -> str:
    """What grep or kubectl put there stays, since it shows how to strip the lines that continue the record."""
    return "" if "/" not in text and _DECORATION.fullmatch(text.rstrip("[(")) else text.rstrip("[(")


def _message(stretch: str, delimiter: str, cells: int) -> str:
    text = _DECORATION.sub("", stretch, count=1)
    return _DECORATION.sub("", text.split(delimiter, cells)[-1], count=1) if cells else text


@lru_cache(maxsize=16)
def _compiled(layout: _Layout) -> tuple[re.Pattern[str], re.Pattern[str]]:
    first, *others = [field.regex() for field in layout.head] or [""]
    skipped = rf"(?>.*?(?:{TIME.pattern}))" * layout.times_in_prefix
    head = rf"(?>(?P<prefix>{skipped}.*?){first})" + "".join(rf"(?>.*?{field})" for field in others)
    tail = ".{0,100}?".join(field.regex() for field in layout.tail) + rf"{_DECORATION.pattern}$"
    return re.compile(head, re.ASCII), re.compile(tail, re.ASCII)


def _layout_of(text: str, known: _Layout | None) -> _Layout | None:
    """None for the stock layout. If the text shows no layout, the known one holds."""
    lines = list(islice(_lines_with_a_level(text), _SAMPLE_LINES))
    others = [line for line in lines if not _is_stock(line)]
    if len(others) <= len(lines) / 2:
        return known if not lines or (known and not any(map(_fields_of, lines))) else None
    more = filterfalse(_is_stock, islice(_lines_with_a_level(text), _LINES_TO_LEARN_FROM))
    read = [found for line in more if (found := _fields_of(line))]
    if not read or (not known and wrapped_width(text[:_TAIL].split("\n")[:-1])):
        return known
    fields, times_in_prefix = Counter(found[:2] for found in read).most_common(1)[0][0]
    if known and (known.head + known.tail == fields or len(read) < _SAMPLE_LINES):
        return known
    alike = [found for found in read if found.fields == fields]
    place = max(range(len(fields), -1, -1), key=lambda at: sum(_weight(found.stretches[at]) for found in alike))
    if not any(_weight(found.stretches[place]) for found in alike) or place == 0 < times_in_prefix:
        place = len(fields)
    layout = _Layout(fields[:place], fields[place:], times_in_prefix)
    return _with_cells(layout, alike)


def _lines_with_a_level(text: str) -> Iterator[str]:
    end = 0
    while found := LEVEL.search(text, end):
        start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end()) + 1 or len(text)
        yield text[start:end].rstrip("\n")[: 8 * _LONGEST_HEADER]


def _is_stock(line: str) -> bool:
    """`INFO main - a.Logger - …` looks like it too, but its logger is no class."""
    found = RECORD_START.search(line, 0, _LONGEST_HEADER)
    return bool(found and found[1] and (found[4].rpartition(".")[2][:1].isupper() or not _fields_of(line)))


class _Line(NamedTuple):
    fields: tuple[_Field, ...]
    times_in_prefix: int
    stretches: list[str]
    """The text before, between and after the fields."""
    logger: str


def _fields_of(line: str) -> _Line | None:
    level, times, logger = LEVEL.search(line), list(TIME.finditer(line)), _hadoop_logger(line)
    if not level or not times or not logger:
        return None
    # Docker and journald put a time of their own first.
    skipped = max(0, sum(time.start() <= level.end() + 3 for time in times) - 1)
    form = next(form for form in FORMS if re.fullmatch(form, times[skipped][0], re.ASCII))
    package = rf"(?:\.{_NAME})++" if "." in logger[1] else ""
    found = sorted(
        [
            (*times[skipped].span(), "time", f"(?P<time>{form})"),
            (*level.span(), "level", f"(?P<level>{LEVEL.pattern})"),
            (*logger.span(), "logger", rf"(?<![\w.$])(?P<logger>{_NAME}{package}){_LOCATION}"),
        ]
    )
    edges = [(0, 0), *((start, end) for start, end, _, _ in found), (len(line), 0)]
    stretches = [line[left[1] : right[0]] for left, right in pairwise(edges)]
    fields = tuple(
        _Field(name, pattern, _mark(before.rstrip()[-1:], "|;[(-" if at else "[("), _mark_after(after))
        for at, ((_, _, name, pattern), (before, after)) in enumerate(zip(found, pairwise(stretches), strict=True))
    )
    return _Line(fields, skipped, stretches, _simple_name(logger[1]))


def _mark(character: str, among: str = _PUNCTUATION) -> str:
    return character if character in among else ""


def _mark_after(text: str) -> str:
    """A thread's name can have a colon too, but no space after it."""
    return ": " if text.startswith(": ") else _mark(text.lstrip()[:1])


def _hadoop_logger(line: str) -> re.Match[str] | None:
    """A thread or a message can name such a class as well, but seldom with its package and set off from words."""

    def merit(found: re.Match[str]) -> tuple[bool, bool]:
        after = line[found.end() :].lstrip(" ")[:1]
        is_set_off = not after.isalnum() or not line[: found.start()].rstrip(" ")[-1:].islower()
        return found[1][0].islower(), is_set_off

    return max((found for found in _LOGGER.finditer(line) if _is_hadoops(found[1])), key=merit, default=None)


def _is_hadoops(name: str) -> bool:
    simple = _simple_name(name)
    return bool(daemon(simple, "")) or (name.startswith("org.apache.hadoop.") and not simple.endswith("Exception"))


def _simple_name(name: str) -> str:
    return found[0].rpartition(".")[2] if (found := _CLASS.match(name)) else name


def _weight(stretch: str) -> int:
    return len(_message(stretch, "", 0).strip(_PUNCTUATION + " \t"))


def _with_cells(layout: _Layout, lines: list[_Line]) -> _Layout:
    """A bare cell looks like the start of a message, so the parser's rules decide. Failing those, the bars do."""
    stretches = [(line.logger, line.stretches[len(layout.head)].rstrip(" \t|")) for line in lines]

    def merit(choice: tuple[str, int]) -> tuple[int, int]:
        understood = sum(bool(parse("INFO", logger, _message(text, *choice))) for logger, text in stretches)
        return understood, choice[1] if choice[0] == "|" else -choice[1]

    choices = [
        (delimiter, cells)
        for delimiter in _DELIMITERS
        for cells in range(1 + min(3, median_low(_message(text, "", 0).count(delimiter) for _, text in stretches)))
    ]
    delimiter, cells = max(choices, key=merit)
    return layout._replace(delimiter=delimiter, cells=cells)
