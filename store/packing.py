"""Compressed blocks, for texts and snapshots."""

from hashlib import sha256
from typing import NamedTuple

import zstandard

MAX_BLOCK_BYTES = 1 << 30


class PackedText(NamedTuple):
    body: bytes
    sha256: str  # Of the plain text, so the digest does not depend on the compressor's version.


def pack(plain: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(plain)


def unpack(body: bytes) -> bytes:
    """Raises ValueError if the block is damaged."""
    try:
        if not 0 <= zstandard.frame_content_size(body) <= MAX_BLOCK_BYTES:
            raise ValueError("a block claims an impossible size")
        return zstandard.ZstdDecompressor().decompress(body, allow_extra_data=False)
    except (zstandard.ZstdError, TypeError) as error:
        raise ValueError(str(error)) from error


def pack_text(text: str | bytes) -> PackedText:
    """Bytes must be UTF-8."""
    plain = text.encode() if isinstance(text, str) else text
    return PackedText(pack(plain), sha256(plain).hexdigest())
