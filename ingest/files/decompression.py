"""Recognises compressed streams by their first bytes."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from typing import IO, TYPE_CHECKING

import zstandard

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer


class _Zstandard(io.RawIOBase):
    """zstandard's own reader takes a stream that was cut short for a whole one; the standard library's do not."""

    # The decompressor has no bound on its output, so its input is the bound: 1 KiB expands to 32 MiB at most.
    _FEED_BYTES = 1024

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed = packed
        self._decompressor = zstandard.ZstdDecompressor()
        self._frame = self._decompressor.decompressobj()
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not (size := self._ready.readinto(buffer)):
            feed = self._frame.unused_data or self._packed.read(self._FEED_BYTES)
            if not feed:
                if self._frame.eof:
                    return 0
                raise EOFError
            if self._frame.eof:
                self._frame = self._decompressor.decompressobj()
            self._ready = io.BytesIO(self._frame.decompress(feed))
        return size


_FORMATS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    rb"\x1f\x8b": lambda packed: gzip.GzipFile(fileobj=packed, mode="rb"),
    rb"BZh[1-9]": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda packed: io.BufferedReader(_Zstandard(packed)),
}


def decompressor_for(head: bytes) -> Callable[[IO[bytes]], io.BufferedIOBase] | None:
    """What opens a stream that begins with these bytes, or None if it is not compressed."""
    return next((opener for magic, opener in _FORMATS.items() if re.match(magic, head)), None)
