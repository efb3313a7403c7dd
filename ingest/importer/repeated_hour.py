"""At the end of daylight saving an hour comes twice. Which time round is a file that begins inside it?"""

from collections.abc import Callable

from msgspec.structs import replace

from clew.ingest.importer.batches import Batch
from clew.ingest.importer.breaks import JITTER_MS
from clew.ingest.importer.zones import Offset
from clew.store.packing import unpack
from clew.store.reader import Reader

_ADJOINING_MS = 5 * 60_000


def is_second_pass(batch: Batch, reader: Reader, doubt: Callable[[str], None]) -> bool:
    """Asks the evidence in order of strength."""
    passes = (0, batch.offset.repeat_ms)
    lines = set(unpack(batch.text.body).decode().split("\n"))
    for shift_ms in passes:
        texts = reader.texts(batch.earliest_ms + shift_ms, batch.latest_ms + shift_ms)
        if any(line[:2].isdigit() and line in lines for text in texts for line in reader.lines(text.id)):
            return bool(shift_ms)
    for shift_ms in passes:
        if -shift_ms in batch.zone_errors_ms:
            return bool(shift_ms)
    if batch.following:
        return not batch.following.repeat_ms
    first, second = (_distance_ms(batch, shift_ms, reader) for shift_ms in passes)
    if min(first, second) > _ADJOINING_MS:
        doubt(
            f"line {batch.first_line}: it begins in the hour that daylight saving repeats, and nothing shows which "
            "time round; the first was assumed, so import the files before and after it first"
        )
        return False
    return second < first


def shifted(batch: Batch) -> Batch:
    """The batch with the times of the second pass."""
    by = batch.offset.repeat_ms
    return replace(
        batch,
        rows=[(row[0] + by, *row[1:]) for row in batch.rows],
        offset=Offset(batch.offset.ms - by, 0),
        zone_errors_ms=[error + by for error in batch.zone_errors_ms],
        **{name: getattr(batch, name) + by for name in ("first_ms", "last_ms", "earliest_ms", "latest_ms")},
    )


def _distance_ms(batch: Batch, shift_ms: int, reader: Reader) -> int:
    """How near the batch would come to stored text that ends before it or begins after it."""
    first_ms, last_ms = batch.first_ms + shift_ms, batch.last_ms + shift_ms
    texts = reader.texts(first_ms - _ADJOINING_MS, last_ms + _ADJOINING_MS)
    gaps = [max(first_ms - (text.last_ms or 0), (text.first_ms or 0) - last_ms) for text in texts]
    return min((abs(gap) for gap in gaps if gap > -JITTER_MS), default=_ADJOINING_MS + 1)
