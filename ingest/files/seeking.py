"""Finds the part of a plain log file that holds a stretch of time, from the times of a few of its records."""

import io
import re
from bisect import bisect_left, bisect_right
from itertools import islice, pairwise
from operator import itemgetter
from typing import IO, NamedTuple

from clew.ingest.files.limits import MIB
from clew.ingest.files.prefixes import LEVEL, STAMP
from clew.ingest.parser import records

_RECORD = re.compile(rf"^{STAMP} +{LEVEL} [^\n]*".encode(), re.MULTILINE)
_PROBE_BYTES = 16_384
_MOST_PROBES = 8192
_JITTER_MS = 10_000

PROBE_EVERY_BYTES = MIB // 4


class Probe(NamedTuple):
    """A record's time as printed, and where it begins."""

    wall_ms: int
    offset: int


class Part(NamedTuple):
    """Whole records of a file."""

    start: int
    end: int
    first_line: int


def probes(file: IO[bytes], size: int) -> list[Probe] | None:
    """The first record, the last, and some between. None if the layout is another, or the times are out of order."""
    found, step = [], max(PROBE_EVERY_BYTES, size // _MOST_PROBES)
    for at in [*range(0, max(size - _PROBE_BYTES, 1), step), None]:
        start = max(0, size - _PROBE_BYTES) if at is None else at
        file.seek(start)
        whole = _RECORD.finditer(file.read(_PROBE_BYTES), 1 if start else 0)
        heads = list(whole)[-1:] if at is None else list(islice(whole, 1))
        for head in heads:
            times = [record[1] for record in records(head[0].decode(errors="replace"))]
            found += [Probe(ms, start + head.start()) for ms in times if ms is not None]
        if not heads and at in (0, None):
            return None
    is_ordered = all(later.wall_ms >= earlier.wall_ms - _JITTER_MS for earlier, later in pairwise(found))
    return found if found and is_ordered else None


def part_between(file: IO[bytes], size: int, found: list[Probe], from_ms: int, to_ms: int) -> Part | None:
    """It has every record between these printed times. None if the file has none."""
    after = bisect_left(found, from_ms, key=itemgetter(0))
    beyond = bisect_right(found, to_ms, key=itemgetter(0))
    if after == len(found) or not beyond:
        return None
    start = found[after - 1].offset if after > 1 else 0
    file.seek(0)
    before = (file.read(min(MIB, start - at)) for at in range(0, start, MIB))
    lines = sum(len(data) - len(data.replace(b"\n", b"")) for data in before)  # Twice as quick as `count`.
    return Part(start, found[beyond].offset if beyond < len(found) else size, lines + 1)


class _PartReader(io.RawIOBase):
    def __init__(self, file: IO[bytes], part: Part) -> None:
        self._file, self._left = file, part.end - part.start
        file.seek(part.start)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._file.read(min(len(buffer), self._left))
        buffer[: len(data)] = data
        self._left -= len(data)
        return len(data)


def opened_part(file: IO[bytes], part: Part) -> IO[bytes]:
    return io.BufferedReader(_PartReader(file, part))
