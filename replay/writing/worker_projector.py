"""Folds in a second process while the first one stores, for a writer whose events need no parsing."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice

from msgspec.msgpack import decode, encode

from clew.core.fold.apply import from_snapshot, to_snapshot
from clew.core.projections.usage_history import with_usage_history
from clew.core.state.cluster import Cluster, Row
from clew.events.shapes import LogRow
from clew.replay import worker
from clew.replay.loop import numbered
from clew.replay.writing.projector import Projector
from clew.store.bulk import columns_of
from clew.store.derived.snapshots import Snapshot
from clew.store.reader import EncodedEvent, Reader, replaying
from clew.store.rows import packed, unpacked

WORTH_A_WORKER_EVENTS = 40_000
_BATCHES_AHEAD = 16
_EVENTS_AT_ONCE = 4096

_Outbox = dict[str, list[Row]]
_State = tuple[bytes, dict[int, bytes], _Outbox]
_Answer = tuple[list[tuple[Snapshot, _Outbox]], _State | None]
"""What there is to write after a batch, and after the last one the state."""


@contextmanager
def projector_for(events: int) -> Iterator[Callable[[Reader], Projector]]:
    """One for about so many events. Enter it early, so that a worker is ready for the first."""
    if events < WORTH_A_WORKER_EVENTS or worker.processors() < 2:
        yield Projector
        return
    with worker.in_worker(_fold_for_parent) as work:
        yield partial(_WorkerProjector, work)


class _WorkerProjector(Projector):
    """The state goes to the worker with the first events, and comes back when anything asks for it."""

    def __init__(self, work: worker.Work, reader: Reader) -> None:
        self._work, self._unanswered = work, 0
        self._answers: Iterator[bytes] | None = None
        super().__init__(reader)

    @property
    def cluster(self) -> Cluster:
        if answers := self._answers:
            self._answers, self._unanswered = None, 0
            self._work(b"")
            deque(map(self._take, answers), maxlen=0)
        return self._cluster

    @cluster.setter
    def cluster(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def fold(self, first_seq: int, rows: Sequence[LogRow]) -> None:
        self._send(numbered(rows, first_seq))

    def catch_up(self, log: Reader) -> None:
        events = log.encoded_events(self.cluster.step)
        while some := list(islice(events, _EVENTS_AT_ONCE)):
            self._send(some)

    def _send(self, events: Iterable[EncodedEvent]) -> None:
        if self._answers is None:
            start = _handed_over(self._cluster), self.snapshot_due, self.interval, os.fsencode(self._reader.path)
            self._answers = self._work(encode(start))
        self._work(encode(packed(columns_of(events, 6))))
        if self._unanswered < _BATCHES_AHEAD:
            self._unanswered += 1
        else:
            self._take(next(self._answers))

    def _take(self, answer: bytes) -> None:
        kept, end = decode(answer, type=_Answer)
        for snapshot, outbox in kept:
            self.write(snapshot, outbox)
        if end:
            self._cluster = _resumed(*end)


class _Folder(Projector):
    """The worker's side. It has no store, so it holds what there is to write."""

    def __init__(self, cluster: Cluster, snapshot_due: int, interval: int | None) -> None:
        self.cluster, self.snapshot_due, self.interval = cluster, snapshot_due, interval
        self._kept: list[tuple[Snapshot, _Outbox]] = []

    def write(self, snapshot: Snapshot, outbox: _Outbox) -> None:
        self.snapshot_due = snapshot.next_step or self.snapshot_due
        self._kept.append((snapshot, dict(outbox)))

    def answer(self, batch: bytes) -> bytes:
        self._kept = []
        self._fold(zip(*unpacked(decode(batch)), strict=True))
        return encode((self._kept, None))


def _fold_for_parent(request: bytes) -> Iterator[bytes]:
    start, snapshot_due, interval, path = decode(request, type=tuple[_State, int, int | None, bytes])
    folder = _Folder(_resumed(*start), snapshot_due, interval)
    with worker.parts() as batches, replaying(os.fsdecode(path), folder.cluster):
        yield from map(folder.answer, batches)
    yield encode(([], _handed_over(folder.cluster)))


def _handed_over(cluster: Cluster) -> _State:
    return to_snapshot(cluster), cluster.marks, dict(cluster.outbox)


def _resumed(state: bytes, marks: dict[int, bytes], outbox: _Outbox) -> Cluster:
    cluster = with_usage_history(from_snapshot(state))
    cluster.marks = marks
    cluster.outbox.update(outbox)
    return cluster
