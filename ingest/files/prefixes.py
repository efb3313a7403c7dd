"""Removes what grep, journald, docker compose, kubectl and mail put before each line, and tells whose line it is."""

import re
from collections.abc import Iterator

STAMP = r"(?:\d{4}-\d\d-\d\d[ T]|\d\d/\d\d/\d\d )\d\d:\d\d:\d\d(?:[,.]\d{3})?"
LEVEL = r"(?:INFO|WARN|ERROR|FATAL|DEBUG|TRACE)"
OPENING = re.compile(rf"{STAMP} +{LEVEL}\b", re.ASCII)
"""The part of a record's header that even a wrapped line keeps together."""

_LONGEST_PREFIX = 300
_ISO_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)"
_SYSLOG_TIME = r"\w{3} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?"
_QUOTE = r"(?:>+ ?)*+"
# Prefixes that can be recognised on any line. The group, where there is one, names the writer.
_SELF_EVIDENT = [
    re.compile(_QUOTE + pattern, re.ASCII)
    for pattern in (
        rf"([\w.-]+) +\|(?: {_ISO_TIME})? ?",
        rf"(?:{_SYSLOG_TIME}|{_ISO_TIME}) (\S+ [^\s\[:]+)(?:\[\d+\])?: ?",
        rf"\[([\w./-]+)\](?: {_ISO_TIME})? ?",
        rf"(){_ISO_TIME}(?: std(?:out|err) F)? ?",
        r"()\d+[:-]",
        r"() *\d+\t",
        r"() +\d+ ",
        r"()(?<=[> ])",
    )
]
_QUOTED_INDENT = re.compile(rf"{_QUOTE}( +)")
_GREP = re.compile(rf"{_QUOTE}(\S+?|\S.*?/.*?|\S.*?\.(?:log|out|txt)\S*?|\(standard input\))([:-])(\d+\2)?")


def without_prefixes(lines: list[str]) -> Iterator[tuple[str | None, str]]:
    """Each line's writer (None if its prefix does not say, or it has none) and the line itself."""
    starts = [found.start() if (found := OPENING.search(line, 0, _LONGEST_PREFIX)) else None for line in lines]
    prefixes = {line[:start] for line, start in zip(lines, starts, strict=True) if start}
    known = _patterns(prefixes, every_record=0 not in starts)
    for line, start in zip(lines, starts, strict=True):
        yield (None, line) if start == 0 else _stripped(line, start, known)


def _stripped(line: str, start: int | None, known: list[re.Pattern[str]]) -> tuple[str | None, str]:
    for pattern in known:
        if start and (found := pattern.fullmatch(line[:start].rstrip(" ")) or pattern.fullmatch(line, 0, start)):
            return found[1] or None, line[start:]
    for pattern in known:
        if found := pattern.match(line):
            return found[1] or None, line[found.end() :]
    return None, line


def _patterns(prefixes: set[str], every_record: bool) -> list[re.Pattern[str]]:
    """Learns from what stands before the records how to strip the lines that continue them."""
    learnt = {_pattern(prefix, every_record) for prefix in prefixes} - {""}
    return [re.compile(pattern, re.ASCII) for pattern in sorted(learnt, key=lambda text: (-len(text), text))]


def _pattern(prefix: str, every_record: bool) -> str:
    if prefix.isspace():
        return f"(){re.escape(prefix)}"
    if indented := _QUOTED_INDENT.fullmatch(prefix):
        return rf"(){_QUOTE}(?<=[> ]) {{0,{len(indented[1])}}}"
    for pattern in _SELF_EVIDENT:
        if pattern.fullmatch(prefix) or pattern.fullmatch(prefix.rstrip(" ")):
            return pattern.pattern
    if found := _GREP.fullmatch(prefix):
        return rf"{_QUOTE}({re.escape(found[1])})[:-]" + (r"\d+[:-]" if found[3] else "")
    # Anything else is a prefix only if no record lacks one. Otherwise it is a line with a record glued to it.
    return "()" + re.sub(r"\d+", r"\\d+", re.escape(prefix)) if every_record else ""
