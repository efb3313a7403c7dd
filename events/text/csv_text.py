"""CSV in which text from logs stays text, in a spreadsheet and in a terminal."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from clew.events.text.control_characters import spelt_out

# Where the comma is the decimal mark, a spreadsheet splits at semicolons and pays no heed to our quotes.
_FORMULA = re.compile(r"\A(?=\s*[=+\-@]|[\t\r])|(?<=;)(?=[ \"]*[=+\-@])|(?<=[\t\n])(?=[ \"]*[=+@])")
_NEEDS_QUOTES = re.compile('[,;\t\n"]')


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """The csv module cannot be told to quote a cell for a semicolon."""
    return ((",".join(map(_cell, row)) or '""') + "\n" for row in chain([header], rows))


def _cell(value: object) -> str:
    if isinstance(value, dict | list):
        value = json.dumps(value)
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = spelt_out(_FORMULA.sub("'", value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
