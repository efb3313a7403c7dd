"""Puts one day's batches in order, each record once. The importer's sequencer does it, in a scratch store."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from clew.events.errors import ClewError
from clew.events.shapes import LogRow
from clew.events.text.times import utc_ms
from clew.ingest.archive.blocks import Block, append_runs, blocks_of, in_replay_order
from clew.ingest.archive.layout import DAY_MS
from clew.ingest.archive.pieces import Parsed
from clew.ingest.importer.batches import Batch
from clew.ingest.importer.merge.split_records import SplitRecords
from clew.ingest.importer.node_managers import NodeManagerBatch, NodeManagerRows
from clew.ingest.importer.sequencer import Sequencer
from clew.replay.clusters import ClusterCheck
from clew.replay.writing.recorder import Recorder, recording, writing
from clew.store.packing import unpack
from clew.store.rows import message_decoder

_decode_batch = message_decoder(Batch | NodeManagerBatch)


class Day(NamedTuple):
    """What came of a day. Its blocks are given only if it `changed`."""

    day: str
    events: int
    new_events: int
    changed: bool
    span: tuple[int, int]
    warnings: list[str]
    refusal: str | None = None
    """It travels as a value, since Spark would retry the task, and bury an exception in its own."""


def sequence(day: str, zone: str, given: Iterable[Block | Parsed]) -> Iterator[tuple[str, Block] | Day]:
    """`given` is the blocks that the archive has of the day, by first step, and then the new batches in order."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "day.db")
        with recording(path, "import", zone):
            pass
        with writing(path) as reader:
            recorder = Recorder(reader)
            recorder.withdraw(())  # Once the past has changed, folding waits for a commit, and none will come.
            yield from _sequence(day, recorder, given)


def _sequence(day: str, recorder: Recorder, given: Iterable[Block | Parsed]) -> Iterator[tuple[str, Block] | Day]:
    archived, warnings = 0, dict[str, None]()
    clusters, node_managers = recorder.clusters, NodeManagerRows(recorder)
    for file, group in groupby(given, lambda item: item.order[:3] if isinstance(item, Parsed) else None):
        if file is None:
            runs = in_replay_order(item for item in group if isinstance(item, Block))
            archived = append_runs(recorder, _seen(runs, clusters))
            continue
        sequencer = Sequencer(recorder, warnings.setdefault)
        for item in group:
            if not isinstance(item, Parsed):
                continue
            if isinstance(batch := _decode_batch(unpack(item.batch)), NodeManagerBatch):
                node_managers.add(item.source, batch)
            else:
                clusters.see(item.source, batch.writer, batch.rows)
                sequencer.add(item.source, batch)
    try:
        clusters.refuse_two()
    except ClewError as error:
        yield Day(day, 0, 0, False, (0, 0), [], str(error))
        return
    SplitRecords(recorder).rejoin()
    node_managers.place()
    period = utc_ms(day), utc_ms(day) + DAY_MS
    events, first_ms, last_ms, last_seq = recorder.reader.period(period[0], period[1] - 1)
    if events:
        changed = last_seq > archived or events != archived
        if changed:
            yield from ((day, block) for block in blocks_of(recorder, *period))
        yield Day(day, events, events - archived, changed, (first_ms, last_ms), list(warnings))


def _seen(runs: Iterable[tuple[Block, list[LogRow]]], clusters: ClusterCheck) -> Iterator[tuple[Block, list[LogRow]]]:
    for block, rows in runs:
        clusters.see("the archive", "", rows)
        yield block, rows
