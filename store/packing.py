"""Compressed blocks, for texts and snapshots."""

import sys
from typing import NamedTuple

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

MAX_BLOCK_BYTES = 1 << 30

_OPTIONS: dict[int, int] = {zstd.CompressionParameter.compression_level: 1, zstd.CompressionParameter.checksum_flag: 1}


class PackedText(NamedTuple):
    body: bytes
    sha256: str  # Of the plain text, so the digest does not depend on the compressor's version.


def pack(plain: bytes) -> bytes:
    return zstd.compress(plain, options=_OPTIONS)


def pack_state(plain: bytes) -> bytes:
    """In a state, the nearest match is the best one. A small table keeps only those, and is quicker too."""
    return zstd.compress(plain, options=_OPTIONS | {zstd.CompressionParameter.hash_log: 8})


def unpack(body: bytes) -> bytes:
    """Raises ValueError if the block is damaged."""
    try:
        size = zstd.get_frame_info(body).decompressed_size
        if size is None or size > MAX_BLOCK_BYTES or zstd.get_frame_size(body) != len(body):
            raise ValueError("a block claims an impossible size")
        return zstd.decompress(body)
    except (zstd.ZstdError, TypeError) as error:
        raise ValueError(str(error)) from error


def pack_text(text: str | bytes) -> PackedText:
    """Bytes must be UTF-8."""
    from hashlib import sha256  # It loads OpenSSL, which readers can do without.

    plain = text.encode() if isinstance(text, str) else text
    return PackedText(pack(plain), sha256(plain).hexdigest())
