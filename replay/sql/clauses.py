"""What the text of a query proves about it. Each answer only allows a short cut, so in doubt it is no."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_QUOTED = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?(?:\*/|$)""", re.S)
_INNERMOST = re.compile(r"\([^()]*\)")
_SUBQUERY = re.compile(r"\b(?:values|with)\b|\bin\b(?!\s*\()|\bselect\b.*\bselect\b", re.S)
_TAKES_AWAY = re.compile(r"\b(?:having|left|right|full|offset)\b|\blimit\b(?!\s+\d+\s*$)")
_FILTER = re.compile(
    r"\bfrom\s+(?P<source>(?P<table>\w+)(?:\s+as)?(?:\s+\w+)?)\s+where\b(?P<where>.*?)"
    r"(?:\b(?:group|having|window|order|limit)\b|$)",
    re.S,
)
_ONE_ID = re.compile(r"\s*(?:\w+\.)?id\s*==?\s*(?:'(?P<text>[^']*)'|:(?P<parameter>\w+))\s*", re.I)


class Filter(NamedTuple):
    """A query that reads one table, and only those of its rows that meet one condition."""

    table: str
    source: str  # The table with its alias.
    where: str


def is_monotone(sql: str) -> bool:
    """Whether more rows in the tables can never leave the query with none."""
    words = _masked(sql)
    return not _SUBQUERY.search(words) and not _TAKES_AWAY.search(words)


def filter_of(sql: str) -> Filter | None:
    words = _masked(sql)
    match = None if _SUBQUERY.search(words) else _FILTER.search(_outermost(words))
    return match and Filter(match["table"], sql[slice(*match.span("source"))], sql[slice(*match.span("where"))])


def only_id(where: str, parameters: Mapping[str, object]) -> str | None:
    """The id that a row must have to meet the condition."""
    words = _outermost(_masked(where))
    if re.search(r"\b(?:or|case|between)\b", words):
        return None
    cuts = [0, *(end for word in re.finditer(r"\band\b", words) for end in word.span()), len(words)]
    for start, end in zip(cuts[::2], cuts[1::2], strict=True):
        if match := _ONE_ID.fullmatch(where, start, end):
            key = match["text"] or parameters.get(match["parameter"])
            return key if isinstance(key, str) else None
    return None


def _masked(sql: str) -> str:
    """In lower case, and of the same length, with strings, quoted names and comments blotted out."""
    blotted = _QUOTED.sub(lambda quoted: (" " if quoted[0][0] in "-/" else "#") * len(quoted[0]), sql)
    return re.sub("[A-Z]+", lambda letters: letters[0].lower(), blotted)


def _outermost(words: str) -> str:
    while (blotted := _INNERMOST.sub(lambda inner: "#" * len(inner[0]), words)) != words:
        words = blotted
    return words
