"""The checkpoint with which each day begins. A day is folded in a scratch store, so that it gets hindsight."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from clew.events.checkpoint_facts import CLUSTER_RESTATED
from clew.events.text.times import utc_ms
from clew.ingest.archive.blocks import Block, append_runs, in_replay_order
from clew.ingest.windows.scratch import scratch_path
from clew.replay.writing.cutting import CHECKPOINT, checkpoint_of
from clew.replay.writing.recorder import Recorder, recording
from clew.store.log import encode
from clew.store.packing import pack_text
from clew.store.reader import decode_data

SCHEMA = "step long, type string, subject string, data string"

Restated = tuple[int, str, str | None, str]

_OF_NOTHING: Restated = (1, "context.restated", None, '{"notes":{},"unsized_departures":[]}')
"""The checkpoint of the first day, since Spark writes no file for no rows."""


def append(recorder: Recorder, day: str, checkpoint: Iterable[Restated]) -> None:
    """It is dated just before the day, so that no window has it among its own events."""
    rows = [(utc_ms(day) - 1, 0, kind, subject, data, None, None) for _, kind, subject, data in checkpoint]
    recorder.append(rows, recorder.add_text(CHECKPOINT, pack_text("")))


def is_mid_life(checkpoint: Iterable[Restated]) -> bool:
    """Whether the log lacks the start of the RM that was running, or has had a gap since."""
    return not any(kind == CLUSTER_RESTATED and "started" in decode_data(data) for _, kind, _, data in checkpoint)


def of_each_day(given: Iterable[tuple[str, Restated | Block]]) -> Iterator[tuple[str, *Restated]]:
    """Takes the first day's checkpoint and then every day's blocks, in order. Gives each day's checkpoint."""
    checkpoint = [_OF_NOTHING]
    for (day, is_block), group in groupby(given, lambda pair: (pair[0], isinstance(pair[1], Block))):
        items = (item for _, item in group)
        if is_block:
            yield from ((day, *row) for row in checkpoint)
            checkpoint = _after(day, checkpoint, (item for item in items if isinstance(item, Block)))
        else:
            checkpoint = [item for item in items if not isinstance(item, Block)]


def _after(day: str, checkpoint: list[Restated], blocks: Iterable[Block]) -> list[Restated]:
    with scratch_path() as path, recording(path, "import", at_once=True) as recorder:
        if checkpoint != [_OF_NOTHING]:
            append(recorder, day, checkpoint)
        append_runs(recorder, in_replay_order(blocks))
    rows = encode([(0, 0, *draft, None, None) for draft in checkpoint_of(recorder.cluster)])
    return [(step, *row[2:5]) for step, row in enumerate(rows, 1)]
