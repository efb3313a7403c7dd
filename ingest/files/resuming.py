"""Reads a plain file so that, once it has grown, another reading can start near where this one ended."""

from collections import deque
from collections.abc import Iterator
from typing import IO, NamedTuple
from zlib import crc32

from clew.events.errors import ClewError
from clew.ingest.files import chunks
from clew.ingest.files.chunks import Chunk, Chunker

_READS_AGAIN = 3
"""The first only finds where chunks are cut, the second gives a stored one, and the last may have grown."""


class Prefix(NamedTuple):
    """The first bytes of a file."""

    size: int = 0
    crc: int = 0

    def plus(self, data: bytes) -> "Prefix":
        return Prefix(self.size + len(data), crc32(data, self.crc))


class Place(NamedTuple):
    """A line from which a file can be read again, in the same chunks."""

    skipped: Prefix
    line: int
    first_new_line: int
    """Where the first chunk that is then given begins."""
    whole: Prefix
    """All that was read."""


class _Read(NamedTuple):
    """How far one read went, and where the one chunk that it gave begins."""

    whole_lines: Prefix
    next_line: int
    chunks_line: int


def goes_on_from(file: IO[bytes], known: Prefix, longer: Prefix) -> bool:
    """Whether the bytes after the one prefix make it the other."""
    file.seek(known.size)
    while known.size < longer.size and (data := file.read(min(chunks.READ_BYTES, longer.size - known.size))):
        known = known.plus(data)
    return known == longer


class Resumable:
    """Gives a file's chunks. Afterwards, `place` is where to resume, unless the file is short or needs cleaning."""

    def __init__(self, stream: IO[bytes], name: str, chunker: Chunker, resumed: Place | None) -> None:
        """With `resumed`, the stream can seek, and the chunker begins at its line."""
        self._stream, self._name, self._chunker, self._resumed = stream, name, chunker, resumed
        self.place: Place | None = None

    def __iter__(self) -> Iterator[Chunk]:
        read, is_known = Prefix(), self._resumed is not None
        if self._resumed:
            read = self._resumed.skipped
            if not goes_on_from(self._stream, read, self._resumed.whole):
                raise ClewError(f"{self._name} changed while it was being read; repeat the command")
            self._stream.seek(read.size)
        recent = deque[_Read | None](maxlen=_READS_AGAIN + 1)
        for data, final in chunks.reads(self._stream, read.size):
            found = list(self._chunker.feed(data, final))
            yield from () if is_known else found
            is_known, end = False, data.rfind(b"\n") + 1
            lines = read.plus(data[:end])
            read = lines.plus(data[end:])
            is_simple = self._chunker.is_plain and len(found) == 1 and end and b"\r" not in data[end:]
            recent.append(_Read(lines, self._chunker.next_line, found[0].first_line) if is_simple else None)
        if len(simple := list(filter(None, list(recent)[:-1]))) == _READS_AGAIN:
            self.place = Place(simple[0].whole_lines, simple[0].next_line, simple[2].chunks_line, read)
