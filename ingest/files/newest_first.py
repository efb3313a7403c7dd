"""Turns round a log whose newest record comes first, as search tools export it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from clew.ingest.files import limits
from clew.ingest.files.chunks import READ_BYTES, Chunk
from clew.ingest.files.limits import UnreadableFileError
from clew.ingest.parser import records

_FEWEST_STEPS_BACK = 3


def runs_backwards(times_ms: Sequence[int]) -> bool:
    """Threads and clocks make time step back now and then, but never more often than it goes on."""
    back = sum(below < above for above, below in pairwise(times_ms))
    on = sum(below > above for above, below in pairwise(times_ms))
    return back >= _FEWEST_STEPS_BACK and back > 3 * on


def oldest_first(found: Iterable[Chunk], name: str) -> Iterator[Chunk]:
    """The lines are numbered anew, and each record keeps the order of its own."""
    by_writer: dict[str, list[Chunk]] = {}
    size = 0
    for chunk in found:
        by_writer.setdefault(chunk.writer, []).append(chunk)
        if (size := size + len(chunk.text)) > limits.NEWEST_FIRST_CHARACTERS:
            limit = f"the limit of {limits.NEWEST_FIRST_CHARACTERS // limits.MIB} MiB"
            raise UnreadableFileError(name, f"its newest record is first, and it is beyond {limit} for such a file")
    for held in by_writer.values():
        line, text = 1, ""
        while held:
            chunk = held.pop()
            text += _turned(chunk.text)
            if len(text) > READ_BYTES // 2 or not held:
                yield chunk._replace(first_line=line, text=text, last=not held)
                line, text = line + text.count("\n"), ""


def _turned(text: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    bounds = list(pairwise([*(record[0] for record in records(text)), len(lines)]))
    return "".join(f"{line}\n" for start, end in reversed(bounds) for line in lines[start:end])
