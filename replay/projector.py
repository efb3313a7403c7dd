"""Folds events into the state, and keeps the snapshots and tables level with it."""

import os
from collections.abc import Iterable, Iterator

from clew.core.fold.apply import to_snapshot
from clew.core.projections.usage_history import USAGE_HISTORY, with_usage_history
from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.replay.loop import numbered, replay_all
from clew.store import projections
from clew.store.chain import LogRow
from clew.store.packing import pack
from clew.store.reader import END, EncodedEvent, Reader
from clew.store.usage_history import levels_before, packed

SNAPSHOT_EVERY = 4_000
"""Steps. A bigger cluster gets them further apart, so that writing them stays a fixed share of the work."""

Snapshot = tuple[int, int, int | None, bytes]
"""For `snapshots`: the step, its time, the step at which the next is due, and the state."""


class Projector:
    def __init__(self, reader: Reader, step: int = END) -> None:
        """Goes back to the last snapshot at or before the step, and discards what was derived after it."""
        self._reader, self._connection = reader, reader.connection
        self.cluster: Cluster = with_usage_history(reader.snapshot(step))
        self.interval: int | None = reader.value("SELECT snapshot_every FROM fold")
        self.reopen()

    def reopen(self) -> None:
        step = self.cluster.step
        if self._reader.value("SELECT 1 FROM snapshots WHERE step = ? AND next_step IS NULL", step):
            self.cluster.outbox[USAGE_HISTORY] = levels_before(self._reader, step)
        self._connection.execute("DELETE FROM snapshots WHERE step > ?1 OR step = ?1 AND next_step IS NULL", (step,))
        projections.rewind(self._connection, step)
        due = self._reader.value("SELECT next_step FROM snapshots ORDER BY step DESC LIMIT 1")
        self.snapshot_due: int = due or self.interval or SNAPSHOT_EVERY

    def fold(self, first_seq: int, rows: Iterable[LogRow]) -> None:
        replay_all(self.cluster, self._between_snapshots(numbered(rows, first_seq)))

    def catch_up(self, log: Reader) -> None:
        """Folds the stored events that come after the state."""
        with log.replaying(self.cluster):
            replay_all(self.cluster, self._between_snapshots(log.encoded_events(self.cluster.step)))

    def _between_snapshots(self, events: Iterable[EncodedEvent]) -> Iterator[EncodedEvent]:
        cluster, due = self.cluster, self.snapshot_due
        for event in events:
            if cluster.step >= due and event[-1] is None:  # It has no cause, so no command is under way.
                due = self.snapshot_if_due()
            yield event

    def snapshot_if_due(self) -> int:
        """Call it only between commands, so that a run and its replay agree. Returns when the next is due."""
        if self.cluster.step >= self.snapshot_due:
            self.keep(snapshot_of(self.cluster, next_snapshot(self.cluster, self.interval)))
        return self.snapshot_due

    def finish(self) -> None:
        """Makes the tables show the end of the log."""
        self.snapshot_if_due()
        if self.cluster.step != (self._reader.value("SELECT max(step) FROM snapshots") or 0):
            self.keep(snapshot_of(self.cluster, None))
        projections.write_live(self._connection, self.cluster)

    def keep(self, snapshot: Snapshot) -> None:
        """Writes it, with the rows that have settled since the one before."""
        self.snapshot_due = snapshot[2] or self.snapshot_due
        levels = packed(self.cluster.outbox.pop(USAGE_HISTORY, ()))
        self._connection.execute("INSERT INTO snapshots VALUES (?, ?, ?, ?, ?)", (*snapshot[:-1], levels, snapshot[-1]))
        for name, rows in self.cluster.outbox.items():
            projections.write(self._connection, name, rows)
        self.cluster.outbox.clear()


def snapshot_of(cluster: Cluster, next_step: int | None) -> Snapshot:
    return cluster.step, cluster.ms, next_step, pack(to_snapshot(cluster))


def next_snapshot(cluster: Cluster, interval: int | None) -> int:
    """The step at which one is due, after one of this state."""
    live_things = len(cluster.containers) + len(cluster.apps) + len(cluster.nodes)
    return cluster.step + (interval or max(SNAPSHOT_EVERY, live_things * 2 // 3))


def chosen_interval() -> int | None:
    """A store keeps the interval that it was made or rebuilt with."""
    chosen = os.environ.get("CLEW_SNAPSHOT_EVERY")
    if chosen and not (chosen.isdecimal() and 0 < int(chosen) < 2**31):
        raise ClewError(f"CLEW_SNAPSHOT_EVERY must be a number of events, not {chosen!r}")
    return int(chosen) if chosen else None
