"""A scenario's checked commands, and the compressed blocks in which they wait to be run."""

from collections.abc import Iterable, Iterator

import msgspec

from clew.events.shapes import Data
from clew.store.packing import pack, unpack

DEFAULT_GAP_MS = 1000


class Step(msgspec.Struct, array_like=True, gc=False):
    """`at_ms` counts from the start, and is None for a second after the step before. For `start` it is the time."""

    line: int
    at_ms: int | None
    op: str
    data: Data


def packed(steps: list[Step]) -> bytes:
    return pack(msgspec.msgpack.encode(steps))


def unpacked(blocks: Iterable[bytes]) -> Iterator[Step]:
    for block in blocks:
        yield from msgspec.msgpack.decode(unpack(block), type=list[Step])
