"""Recognises compressed streams by their first bytes."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from typing import IO

from clew.store.packing import zstd

Decompressor = Callable[[IO[bytes]], io.BufferedIOBase]

_FORMATS: dict[bytes, Decompressor] = {
    rb"\x1f\x8b": lambda packed: gzip.GzipFile(fileobj=packed, mode="rb"),
    rb"BZh[1-9]": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.ZstdFile,
}


def decompressor_for(head: bytes) -> Decompressor | None:
    """What opens a stream that begins with these bytes, or None if it is not compressed."""
    return next((opener for magic, opener in _FORMATS.items() if re.match(magic, head)), None)
