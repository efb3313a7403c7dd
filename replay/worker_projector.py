"""Folds in a second process while the first one stores, for a writer whose events need no parsing."""

import marshal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from clew.core.fold.apply import from_snapshot, to_snapshot
from clew.core.projections.usage_history import with_usage_history
from clew.core.state.cluster import Cluster
from clew.events.shapes import LogRow
from clew.replay import worker
from clew.replay.projector import Projector
from clew.store.reader import Reader
from clew.store.rows import Rows
from clew.store.snapshots import Snapshot

WORTH_A_WORKER_EVENTS = 40_000
_BATCHES_AHEAD = 16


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
        if self._answers is None:
            self._answers = self._work(marshal.dumps((_handed_over(self._cluster), self.snapshot_due, self.interval)))
        self._work(marshal.dumps((first_seq, Rows.of(rows).columns)))
        if self._unanswered < _BATCHES_AHEAD:
            self._unanswered += 1
        else:
            self._take(next(self._answers))

    def _take(self, answer: bytes) -> None:
        kept, end = marshal.loads(answer)
        for snapshot, outbox in kept:
            self.write(Snapshot(*snapshot), outbox)
        if end:
            self._cluster = _resumed(*end)


class _Folder(Projector):
    """The worker's side. It has no store, so it holds what there is to write."""

    def __init__(self, cluster: Cluster, snapshot_due: int, interval: int | None) -> None:
        self.cluster, self.snapshot_due, self.interval = cluster, snapshot_due, interval
        self.kept: list[tuple[tuple[Any, ...], dict[str, Any]]] = []

    def write(self, snapshot: Snapshot, outbox: dict[str, Any]) -> None:
        self.snapshot_due = snapshot.next_step or self.snapshot_due
        self.kept.append((tuple(snapshot), dict(outbox)))


def _fold_for_parent(request: bytes) -> Iterator[bytes]:
    start, snapshot_due, interval = marshal.loads(request)
    folder = _Folder(_resumed(*start), snapshot_due, interval)
    with worker.parts() as batches:
        for first_seq, columns in map(marshal.loads, batches):
            folder.fold(first_seq, Rows(*columns))
            yield marshal.dumps((folder.kept, None))
            folder.kept.clear()
    yield marshal.dumps(([], _handed_over(folder.cluster)))


def _handed_over(cluster: Cluster) -> tuple[Any, ...]:
    return to_snapshot(cluster), cluster.marks, dict(cluster.outbox)


def _resumed(state: bytes, marks: dict[int, bytes], outbox: dict[str, Any]) -> Cluster:
    cluster = with_usage_history(from_snapshot(state))
    cluster.marks = marks
    cluster.outbox.update(outbox)
    return cluster
