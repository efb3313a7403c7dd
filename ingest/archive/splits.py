"""A large plain file comes in splits that end at any line.

Each gives its last records to the next, so that no record, and no millisecond, is parsed in two halves.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from clew.events.errors import ClewError
from clew.ingest.archive.pieces import Piece, on_disk
from clew.ingest.files.chunks import READ_BYTES, Chunker, start_of_last_millisecond
from clew.ingest.files.limits import RECORD_CHARACTERS
from clew.ingest.files.prefixes import OPENING
from clew.ingest.importer.survey import survey

CUT_SCHEMA = "path string, start long, carried binary, kept long, first_line long, last boolean, is_log boolean"

HEAD_BYTES = 2**16

_LONGEST_TAIL = 2 * RECORD_CHARACTERS
"""Past the limit for a record, so the reader still refuses one that is too long."""


class Split(NamedTuple):
    """What the first pass learns of a split. It keeps `kept` bytes, and `tail` is the rest."""

    start: int
    kept: int
    lines: int
    tail: bytes
    is_log: bool


class Cut(NamedTuple):
    """How the second pass makes a piece of a split."""

    path: str
    start: int
    carried: bytes
    kept: int
    first_line: int
    last: bool
    is_log: bool

    def piece(self, name: str, content: bytes) -> Piece:
        whole = bytes(self.carried) + (content if self.last else content[: self.kept])
        return Piece(name, whole, self.first_line, self.last, self.is_log)


def needs_its_beginning(head: bytes, encoding: str) -> bool:
    """Only the RM's lines in the stock layout, with no prefix and oldest first, can be read from anywhere.

    Another layout is learnt from a file's first lines, CSV names its columns there, and a NodeManager its node.
    """
    text = head[: head.rfind(b"\n") + 1]
    with on_disk("", text) as source, suppress(ClewError):
        if logs := survey([source], encoding, lambda _: None)[0]:
            is_of_rm = bool(survey([source], encoding, lambda _: None, only_rm=True)[0])
            chunker = Chunker("", encoding, lambda _: None)
            list(chunker.feed(text))
            return not is_of_rm or bool(logs[0].saved) or logs[0].is_newest_first or not chunker.is_plain
    return False


def examine(start: int, content: bytes, encoding: str) -> Split:
    with on_disk("", content) as source:
        try:
            is_log = bool(survey([source], encoding, lambda _: None, only_rm=True)[0])
        except ClewError:
            is_log = True  # The second pass meets the same fault, and reports it with its line.
    kept = _start_of_tail(content)
    return Split(start, kept, content.count(b"\n", 0, kept), content[kept:][-_LONGEST_TAIL:], is_log)


def plan(path: str, splits: Iterable[Split]) -> Iterator[Cut]:
    ordered = sorted(splits)
    is_log, carried, line = any(split.is_log for split in ordered), b"", 1
    for split in ordered:
        if split.kept or split is ordered[-1]:
            yield Cut(path, split.start, carried, split.kept, line, split is ordered[-1], is_log)
            line += carried.count(b"\n") + split.lines
            carried = b""
        carried = (carried + split.tail)[-_LONGEST_TAIL:]


def _start_of_tail(content: bytes) -> int:
    start = content.rfind(b"\n", 0, max(0, len(content) - READ_BYTES)) + 1
    if cut := start_of_last_millisecond(content[start:].decode("latin-1")):
        return start + cut
    text = content.decode("latin-1")  # Its lines have prefixes, or its last record is very long.
    return text.rfind("\n", 0, max((found.start() for found in OPENING.finditer(text)), default=0)) + 1
