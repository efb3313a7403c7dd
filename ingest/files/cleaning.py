"""Undoes what saving, searching and pasting do to a log. Clean text passes with no work for each line."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from clew.ingest.files.escapes import unescaped
from clew.ingest.files.prefixes import OPENING, without_prefixes
from clew.ingest.files.wrapping import unwrapped, wrapped_width
from clew.ingest.parser import RECORD_START, daemon
from clew.ingest.parser.daemons import RESOURCE_MANAGER

_SAMPLE = 32 * 1024
_LONGEST_PROMPT = 500
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_STRAY = {"\0": "", "\ufeff": "", "\u200b": "", "\xa0": " "}
# A level that follows a timestamp which is not at the start of its line. Patterns that begin with a word are quick.
_DISPLACED = {
    level: re.compile(
        rf"{level}(?<=\d {level})(?<!^\d{{4}}-.{{19}}{level})(?<!^\d{{4}}-.{{15}}{level})(?<!^\d\d/.{{15}}{level})",
        re.ASCII | re.MULTILINE,
    )
    for level in ("INFO", "WARN", "ERROR", "FATAL")
}
_FENCE = r"```\w*|\{(?:code|noformat)[^}]*\}|(?:</(?:pre|code)>)+"
_PROMPT = r"(?:\(\S+\) )?\[?[\w.-]+@[\w.-]+(?:[^$#]{0,200}[$#]| \S+ %)|(?:ba)?sh-[\d.]+[$#]|PS [A-Z]:\\[^>]*>|➜"
_END_OF_PASTE = re.compile(rf"{_FENCE}|~~~\w*|(?:{_PROMPT})(?: .*)?")
_NOT_FROM_THE_LOG = re.compile(r"--|\.{3,}|…|\[\.\.\.\]|==> .* <==|-- .* --|\^C|lines \d+-\d+.*|\(END\)|[$#](?: .*)?")
# What follows a log that lacks its final newline. Only a prompt in brackets shows where it begins.
_GLUED_END = re.compile(
    r"(?:```|\{code\}|\{noformat\}|(?:</(?:pre|code)>)+|(?:\([\w.-]+\) )?\[[\w.-]+@[\w.-]+ [^\]\n]*\][$#]) *$",
    re.MULTILINE,
)
_TAIL = 2000


class CleanText(NamedTuple):
    """Clean lines by one writer, numbered from `first_line`. Other writers' lines are empty in it."""

    writer: str
    first_line: int
    text: str


def plain(text: str) -> str:
    """Without escapes, colours and characters that cannot be seen."""
    return _without_stray_characters(unescaped(text))


def clean(text: str, first_line: int, writer: str = "") -> list[CleanText]:
    """Whole `plain` lines of a file, in parts by writer. `writer` is whose line came just before them."""
    if _GLUED_END.search(text, max(0, len(text) - _TAIL)):
        text = text[:-_TAIL] + _GLUED_END.sub(_unless_alone, text[-_TAIL:])
    sample = text[:_SAMPLE]
    displaced = any(pattern.search(text if level == "INFO" else sample) for level, pattern in _DISPLACED.items())
    if not displaced and not wrapped_width(sample.split("\n")):
        return [CleanText("", first_line, text)]
    parts = [
        part
        for name, (first, lines) in _by_writer(text.removesuffix("\n").split("\n"), writer).items()
        for part in _clean_texts(name, first_line + first, lines)
    ]
    if not text.endswith("\n"):
        parts[-1] = parts[-1]._replace(text=parts[-1].text.removesuffix("\n"))
    return parts


def tidy(message: str) -> str:
    """A message without trailing spaces, empty lines, or the prompts and marks that surround a paste."""
    if "\n" not in message:
        return message.rstrip()
    first, *rest = map(str.rstrip, message.split("\n"))
    pasted = takewhile(lambda line: not _END_OF_PASTE.fullmatch(line, 0, _LONGEST_PROMPT), filter(None, rest))
    kept = [line for line in pasted if not _NOT_FROM_THE_LOG.fullmatch(line, 0, _LONGEST_PROMPT)]
    # Some layouts put the message on the line below its header.
    return "\n".join([first, *kept]) if first else "\n".join(kept).lstrip()


def _unless_alone(mark: re.Match[str]) -> str:
    """A mark on a line of its own, even a quoted one, stays to show where the paste ends."""
    before = mark.string[: mark.start()].rpartition("\n")[2]
    return "" if before.strip("> \t") else mark[0]


def _without_stray_characters(text: str) -> str:
    for stray, meant in _STRAY.items():
        if stray in text:
            text = text.replace(stray, meant)
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _by_writer(lines: list[str], writer: str) -> dict[str, tuple[int, list[str]]]:
    """Each writer's lines and the index of the first. The writer of the last line comes last."""
    found: dict[str, tuple[int, list[str]]] = {}
    stripped = list(without_prefixes(lines))
    writer = writer or next((name for name, _ in stripped if name), "")
    for index, (name, line) in enumerate(stripped):
        writer = name or writer
        first, own = found[writer] = found.pop(writer, (index, []))
        own += [""] * (index - first - len(own))
        own.append(line)
    return found


def _clean_texts(writer: str, first_line: int, lines: list[str]) -> Iterator[CleanText]:
    """A record glued to another starts a new part, as the two have the same line number."""
    if width := wrapped_width(lines):
        lines = unwrapped(lines, width)
    held: list[str] = []
    for number, line in enumerate(lines, first_line):
        first, *glued = _unglued(line)
        held.append(first)
        for record in glued:
            yield CleanText(writer, first_line, "\n".join(held) + "\n")
            first_line, held = number, [record]
    yield CleanText(writer, first_line, "\n".join(held) + "\n")


def _unglued(line: str) -> list[str]:
    """Splits a line at each record in it, but not at one that the line merely quotes, as diagnostics do."""
    cuts = [0]
    above = OPENING.match(line)
    for found in OPENING.finditer(line, 1):
        header = RECORD_START.match(line, found.start())
        if header and _is_the_next_record(found[0], header[4].rpartition(".")[2], above[0] if above else None):
            cuts.append(found.start())
            above = found
    return [line[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]


def _is_the_next_record(opening: str, logger: str, opening_above: str | None) -> bool:
    if daemon(logger, "") == RESOURCE_MANAGER:
        return True
    # What is quoted was written earlier, and often in another layout.
    return (
        opening_above is not None
        and opening[2].isdigit() == opening_above[2].isdigit()
        and opening >= opening_above[:17]
    )
