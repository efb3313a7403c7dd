"""Decodes a file and cuts its clean text into chunks of whole records."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import IO, NamedTuple

from clew.events.errors import ClewError
from clew.ingest.files import limits
from clew.ingest.files.cleaning import CleanText, clean, plain
from clew.ingest.files.exports import Exports
from clew.ingest.files.limits import UnreadableFileError
from clew.ingest.files.other_layouts import OtherLayouts
from clew.ingest.files.prefixes import OPENING
from clew.ingest.files.stamps import StockHeaders
from clew.ingest.parser import RECORD_START
from clew.ingest.parser.layouts import start_of_open_quotation

READ_BYTES = 2**20
"""About the size of a chunk. The digest depends on it, since each chunk's text is stored as one block."""

_LONGEST_MILLISECOND = 2**18
_RECORD_LINE = re.compile(f"^{OPENING.pattern}", re.ASCII | re.MULTILINE)


class Chunk(NamedTuple):
    """Whole records by one writer. The first chunk may begin, and the last may end, in the middle of one."""

    writer: str
    first_line: int
    text: str
    last: bool
    stated_offset_ms: int | None = None
    """The first offset from UTC that the file's times carried. In `text` they are in the zone that was asked for."""


@dataclass
class _Held:
    """A writer's text that is not yet in a chunk."""

    first_line: int
    next_line: int
    text: str


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise ClewError(f"unknown encoding {encoding!r}; try a name such as utf-16, latin-1 or gb18030") from None


def chunks(
    stream: IO[bytes], name: str, encoding: str, warn: Callable[[str], None], zone: tzinfo = UTC
) -> Iterator[Chunk]:
    """All of a plain file."""
    chunker = Chunker(name, encoding, warn, zone=zone)
    for data, final in reads(stream):
        yield from chunker.feed(data, final)


def reads(stream: IO[bytes], offset: int = 0) -> Iterator[tuple[bytes, bool]]:
    """The pieces for a chunker, and whether each is the last. From an `offset`, they end where they would from 0."""
    data = stream.read(-offset % READ_BYTES + READ_BYTES)
    # Reading ahead keeps the last chunk from being a short one, which would say little about how the file ends.
    while len(following := stream.read(READ_BYTES)) == READ_BYTES:
        yield data, False
        data = following
    yield data + following, True


class Chunker:
    """Takes a file's bytes in pieces of any size."""

    def __init__(
        self, name: str, encoding: str, warn: Callable[[str], None], first_line: int = 1, zone: tzinfo = UTC
    ) -> None:
        self._name, self._encoding, self._warn = name, encoding, warn
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
        self._headers = StockHeaders(zone)
        self._exports, self._layouts = Exports(self._headers, first_line), OtherLayouts(self._headers)
        self._line = self._line_of_file = first_line
        self._unfinished = ""
        self._writer = ""
        self._held: dict[str, _Held] = {}
        self._warned = False
        self.is_plain = True
        """Whether the last piece was one writer's lines, in a layout that is read as it stands."""

    @property
    def next_line(self) -> int:
        return self._line

    def feed(self, data: bytes, final: bool = False) -> Iterator[Chunk]:
        """The chunks that these bytes complete."""
        read = self._whole_lines(data, final)
        text = self._layouts.feed(plain(self._exports.feed(read, final)), final)
        lines = text.count("\n")
        self.is_plain = text is read and self._exports.form == "text"
        self._line_of_file += lines if text is read else read.count("\n")
        if self._exports.broken_line:
            self._warn(f"{self._name}: line {self._exports.broken_line}: a record that is not valid JSON was left out")
        if len(self._exports.held) + len(self._layouts.held) > limits.RECORD_CHARACTERS:
            raise limits.record_too_long(self._name, self._line + lines)
        return self._as_in_the_file(self._chunks(text, lines, final))

    def flush(self) -> Iterator[Chunk]:
        """The whole lines that are held back in case their record goes on. For a file that has paused."""
        waiting = [writer for writer, held in self._held.items() if held.text]
        return self._as_in_the_file(self._release(writer, len(self._held[writer].text)) for writer in waiting)

    def _as_in_the_file(self, found: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in found:
            pieces = list(self._exports.renumbered(chunk.first_line, chunk.text))
            for number, (first_line, text) in enumerate(pieces, 1):
                last = chunk.last and number == len(pieces)
                yield Chunk(chunk.writer, first_line, text, last, self._headers.stated_offset_ms)

    def _chunks(self, text: str, lines: int, final: bool) -> Iterator[Chunk]:
        parts = clean(text, self._line, self._writer) if text else []
        for part in parts:
            self.is_plain &= part.text is text
            yield from self._hold(part, lines if part.text is text else None)
            self._writer = part.writer
        self._line += lines
        present = {part.writer for part in parts}
        for writer, held in list(self._held.items()):
            self._check_length(held)
            if final or (len(text) > READ_BYTES // 2 and writer not in present):
                yield Chunk(writer, held.first_line, self._held.pop(writer).text, last=True)
            elif cut := start_of_last_millisecond(held.text):
                yield self._release(writer, cut)

    def _whole_lines(self, data: bytes, final: bool) -> str:
        try:
            decoded = self._decoder.decode(data, final)
        except UnicodeError as error:
            raise UnreadableFileError(self._name, f"not {self._encoding} text ({error})") from None
        # A file that was emptied under its writer begins with any number of NULs.
        text = self._unfinished + (decoded.replace("\0", "") if "\0" in decoded else decoded)
        end = len(text) if final else text.rfind("\n") + 1
        self._unfinished = text[end:]
        if len(self._unfinished) > limits.RECORD_CHARACTERS:
            raise limits.record_too_long(self._name, self._line_of_file + text.count("\n"))
        if not self._warned and (stray := text.find("\ufffd", 0, end)) >= 0:
            self._warned = True
            line = self._line_of_file + text.count("\n", 0, stray)
            self._warn(f"{self._name}: line {line}: bytes that are not {self._encoding} became \ufffd; see --encoding")
        return text[:end]

    def _hold(self, part: CleanText, lines: int | None) -> Iterator[Chunk]:
        held = self._held.setdefault(part.writer, _Held(part.first_line, part.first_line, ""))
        if part.first_line < held.next_line:
            yield self._release(part.writer, len(held.text))
        if held.text:
            held.text += "\n" * (part.first_line - held.next_line) + part.text
        else:
            held.first_line, held.text = part.first_line, part.text
        held.next_line = part.first_line + (part.text.count("\n") if lines is None else lines)

    def _release(self, writer: str, size: int) -> Chunk:
        held = self._held[writer]
        chunk = Chunk(writer, held.first_line, held.text[:size], last=False)
        held.text = held.text[size:]
        held.first_line = held.next_line - held.text.count("\n")
        return chunk

    def _check_length(self, held: _Held) -> None:
        if len(held.text) <= limits.RECORD_CHARACTERS:
            return
        end = len(held.text)
        for start in [*_record_starts_from_the_end(held.text), 0]:
            if end - start > limits.RECORD_CHARACTERS:
                raise limits.record_too_long(self._name, held.first_line + held.text.count("\n", 0, start))
            end = start


def start_of_last_millisecond(text: str) -> int:
    """Where to cut so that one millisecond stays together, as does a quoted log, and the last record can grow."""
    cut = _start_of_last_stamp(text)
    quotation = start_of_open_quotation(text, cut)
    return cut if quotation is None else _start_of_last_stamp(text[:quotation])


def _start_of_last_stamp(text: str) -> int:
    cut, stamp = 0, None
    for start in _record_starts_from_the_end(text):
        header = RECORD_START.match(text, start)
        own = header.group(1, 2) if header else None
        if stamp is not None and (own != stamp or len(text) - start > _LONGEST_MILLISECOND):
            return cut
        cut, stamp = start, own
    return 0


def _record_starts_from_the_end(text: str) -> Iterator[int]:
    end, size = len(text), 4096
    while end > 0:
        start = text.rfind("\n", 0, max(0, end - size)) + 1
        yield from reversed([found.start() for found in _RECORD_LINE.finditer(text, start, end)])
        end, size = start, size * 4
