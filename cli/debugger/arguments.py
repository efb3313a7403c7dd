"""Reads the words of the debugger's commands."""

import re
import shlex

from clew import ClewError


def lines_of(text: str) -> list[str]:
    """A query that was given or pasted on several lines stays whole."""
    return re.split(r"(?i)\n(?!\s*(?:from|where +\S+|and|or|join|left|on|group|having|order|limit|union)\b)", text)


def read_count(text: str) -> tuple[int, str | None]:
    """From `3`, `ID`, `3 ID` or `ID 3`."""
    if match := re.fullmatch(r"(-?[0-9]{1,18})(?:\s+(.*))?", text):
        return int(match[1]), match[2]
    if match := re.fullmatch(r"(\S+)\s+([0-9]{1,18})", text):
        return int(match[2]), match[1]
    return 1, text or None


def read_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ClewError(f"{text!r} is not a number")
    return int(text)


def needed(text: str, what: str) -> str:
    if not text:
        raise ClewError(f"that needs {what}")
    return text


def expect_nothing(text: str) -> None:
    if text:
        raise ClewError(f"that command takes nothing, not {text!r}")


def split_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise ClewError("a quotation mark is not closed") from None
