"""The lines of a scenario's file, plain or gzip, within limits."""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO

from clew.events.errors import ClewError

MAX_LINE_CHARACTERS = 4 << 20
MAX_VALUES = 200_000
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 8 << 20


class LineError(ClewError):
    """A fault on a line of a scenario, before the file's name is put to it."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(reason)
        self.line = line


def numbered_lines(file: io.BufferedReader) -> Iterator[tuple[int, str]]:
    """A byte that is not UTF-8 becomes a lone surrogate, which both formats then refuse on its own line."""
    compressed = _Counted(file) if file.peek(2).startswith(b"\x1f\x8b") else None
    stream: IO[bytes] | gzip.GzipFile = gzip.GzipFile(fileobj=compressed, mode="rb") if compressed else file
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    number = size = 0
    try:
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            number += 1
            size += len(line)
            if len(line) > MAX_LINE_CHARACTERS:
                raise LineError(number, f"is past the limit of {MAX_LINE_CHARACTERS >> 20} MB for a line")
            if compressed and size > FREE_EXPANSION_BYTES and size > MAX_EXPANSION * compressed.size:
                raise LineError(number, f"gzip expands past the limit of {MAX_EXPANSION} times; unpack the file first")
            yield number, line
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise LineError(number + 1, "the gzip data is damaged or cut short") from None
    finally:
        if not file.closed:
            text.detach()  # The caller owns the file, which may be standard input.


class _Counted(io.RawIOBase):
    """Counts what is read from a file, since a pipe cannot tell."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.file, self.size = file, 0

    def read(self, size: int = -1, /) -> bytes:
        chunk = self.file.read(size)
        self.size += len(chunk)
        return chunk
