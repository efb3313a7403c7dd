"""At the end of daylight saving an hour comes twice. Which time round is a file that begins inside it?"""

from msgspec.structs import replace

from clew.ingest.importer.batches import Batch
from clew.ingest.importer.breaks import JITTER_MS
from clew.ingest.importer.merge.alignment import key_of
from clew.ingest.importer.stored import StoredRecords, tidy_records
from clew.ingest.importer.zones import Offset
from clew.store.reader import Text

_ADJOINING_MS = 5 * 60_000


def is_second_pass(batch: Batch, stored: StoredRecords) -> bool | None:
    """Asks the evidence in order of strength. None if there is none."""
    passes = (0, batch.offset.repeat_ms)
    nearby = [_sure_texts(batch, shift_ms, stored) for shift_ms in passes]
    for shift_ms, texts in zip(passes, nearby, strict=True):
        keys = _keys(batch, shift_ms)
        if any(not keys.isdisjoint(block.keys.values()) for block in map(stored.block, texts)):
            return bool(shift_ms)
    for shift_ms in passes:
        if -shift_ms in batch.zone_errors_ms:
            return bool(shift_ms)
    if batch.following:
        return not batch.following.repeat_ms
    first, second = (_gap_ms(batch, shift_ms, texts) for shift_ms, texts in zip(passes, nearby, strict=True))
    # The RM wrote one log, so a pass in which it wrote other lines is not this file's.
    if (first < -JITTER_MS) != (second < -JITTER_MS):
        return first < second
    return second < first if -JITTER_MS <= min(first, second) <= _ADJOINING_MS else None


def shifted(batch: Batch) -> Batch:
    """The batch with the times of the second pass."""
    by = batch.offset.repeat_ms
    return replace(
        batch,
        rows=batch.rows.replace(ms=[ms + by for ms in batch.rows.ms]),
        offset=Offset(batch.offset.ms - by, 0),
        zone_errors_ms=[error + by for error in batch.zone_errors_ms],
        **{name: getattr(batch, name) + by for name in ("first_ms", "last_ms", "earliest_ms", "latest_ms")},
    )


def wrongly_guessed(batch: Batch, stored: StoredRecords) -> list[int]:
    """The events that were put in the first pass on a guess, of a batch that is known to be in the second."""
    texts = stored.texts(batch.earliest_ms, batch.latest_ms)
    guessed = {text.id for text in texts if stored.note(text).guessed}
    if not guessed:
        return []
    keys = _keys(batch)
    entries = stored.entries(batch.earliest_ms, batch.latest_ms + JITTER_MS)
    return [seq for entry in entries if entry.text_id in guessed and entry.key in keys for seq in entry.seqs]


def _keys(batch: Batch, shift_ms: int = 0) -> set[tuple[int, str, str]]:
    found = tidy_records(batch.plain_text())
    return {key_of(wall_ms - batch.offset.ms + shift_ms, logger, message) for _, wall_ms, _, logger, message in found}


def _sure_texts(batch: Batch, shift_ms: int, stored: StoredRecords) -> list[Text]:
    texts = stored.texts(batch.earliest_ms + shift_ms - _ADJOINING_MS, batch.latest_ms + shift_ms + _ADJOINING_MS)
    return [text for text in texts if not stored.note(text).guessed]


def _gap_ms(batch: Batch, shift_ms: int, texts: list[Text]) -> int:
    """How near the batch would come to stored text. It is negative if they would overlap."""
    first_ms, last_ms = batch.first_ms + shift_ms, batch.last_ms + shift_ms
    gaps = [max(first_ms - (text.last_ms or 0), (text.first_ms or 0) - last_ms) for text in texts]
    return min(gaps, default=_ADJOINING_MS + 1)
