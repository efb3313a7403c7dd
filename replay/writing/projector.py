"""Folds events into the state, and keeps the snapshots and tables up to date with it."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice

from clew.core.fold.apply import to_snapshot
from clew.core.projections.usage_history import USAGE_HISTORY, with_usage_history
from clew.core.state.cluster import Cluster, Row
from clew.events.errors import ClewError
from clew.events.shapes import LogRow
from clew.replay.hindsight.review import review
from clew.replay.loop import numbered, replay_all
from clew.store import derived
from clew.store.derived import marks, projections, snapshots
from clew.store.derived.snapshots import Snapshot
from clew.store.packing import pack_state
from clew.store.reader import END, EncodedEvent, Reader

SNAPSHOT_EVERY = 4_000
"""Steps. A bigger cluster gets them further apart, so that writing them stays a fixed share of the work."""


class Projector:
    def __init__(self, reader: Reader, step: int = END) -> None:
        """Goes back to the last snapshot at or before the step, and discards what was derived after it."""
        self._reader, self._connection = reader, reader.connection
        self.interval = derived.snapshot_interval(reader.connection)
        self._go_back(step)

    def _go_back(self, step: int) -> None:
        self.cluster: Cluster = with_usage_history(snapshots.load(self._reader, step))
        self._rows = projections.RowWriter(self._connection, self.cluster.step)
        self._rewind_snapshots()

    def reopen(self) -> None:
        """After a commit, if nobody else has written since."""
        self._rows.reopen(self.cluster.step)
        self._rewind_snapshots()

    def _rewind_snapshots(self) -> None:
        if usage := snapshots.rewind(self._reader, self.cluster.step):
            self.cluster.outbox[USAGE_HISTORY] = usage
        self.snapshot_due: int = snapshots.next_due(self._reader) or self.interval or SNAPSHOT_EVERY

    def fold(self, first_seq: int, rows: Sequence[LogRow]) -> None:
        self._fold(numbered(rows, first_seq))

    def catch_up(self, log: Reader) -> None:
        """Folds the stored events that come after the state."""
        with log.replaying(self.cluster):
            self._fold(log.encoded_events(self.cluster.step))

    def _fold(self, events: Iterator[EncodedEvent]) -> None:
        for event in events:
            if event[-1] is None:  # It has no cause, so no command is under way.
                self.snapshot_if_due()
            replay_all(self.cluster, (event,))
            replay_all(self.cluster, islice(events, max(0, self.snapshot_due - self.cluster.step)))

    def snapshot_if_due(self) -> None:
        """Call it only between commands, so that a run and its replay agree.

        It waits for the end of a poll, where all of that poll's work is done, so that no reader has to do it again.
        """
        if self.cluster.step >= self.snapshot_due and not _is_in_poll(self.cluster):
            self.keep(snapshot_of(self.cluster, next_snapshot(self.cluster, self.interval)))

    def use_hindsight(self, log: Reader, to_step: int = END, unchanged_step: int = END) -> None:
        """Looks at the events up to a step, and folds again from the first that they show in another light."""
        if self.cluster.known.scheduler:
            return
        to_step = min(to_step, self.cluster.step)
        is_plain = to_step == self.cluster.step and marks.reviewed_step(self._reader) is None
        step = review(self._reader, log, self.cluster if is_plain else None, to_step, unchanged_step)
        if step is not None:
            self._go_back(step)
            self.catch_up(log)

    def finish(self) -> None:
        """Makes the tables show the end of the log."""
        self.snapshot_if_due()
        if self.cluster.step != self._reader.snapshot_step():
            self.keep(snapshot_of(self.cluster, None))
        self._rows.write_live(self.cluster)

    def keep(self, snapshot: Snapshot) -> None:
        """Writes it, with the rows that have settled since the one before."""
        self.write(snapshot, self.cluster.outbox)
        self.cluster.outbox.clear()

    def write(self, snapshot: Snapshot, outbox: dict[str, list[Row]]) -> None:
        self.snapshot_due = snapshot.next_step or self.snapshot_due
        snapshots.write(self._reader, snapshot, outbox.pop(USAGE_HISTORY, ()))
        for name, rows in outbox.items():
            self._rows.write_settled(name, rows)


def _is_in_poll(cluster: Cluster) -> bool:
    """All events of a poll have one time."""
    return cluster.known.polls and cluster.polls.answered_ms == cluster.ms and cluster.polls.last_step != cluster.step


def snapshot_of(cluster: Cluster, next_step: int | None) -> Snapshot:
    return Snapshot(cluster.step, cluster.ms, next_step, pack_state(to_snapshot(cluster)))


def next_snapshot(cluster: Cluster, interval: int | None) -> int:
    """The step at which one is due, after one of this state."""
    live_things = len(cluster.containers) + len(cluster.apps) + len(cluster.nodes)
    apart = live_things // 2 if cluster.is_only_polled else live_things * 3 // 2  # Polls take far longer to replay.
    return cluster.step + (interval or max(SNAPSHOT_EVERY, apart))


def chosen_interval() -> int | None:
    """A store keeps the interval that it was made or rebuilt with."""
    chosen = os.environ.get("CLEW_SNAPSHOT_EVERY")
    if chosen and not (chosen.isdecimal() and 0 < int(chosen) < 2**31):
        raise ClewError(f"CLEW_SNAPSHOT_EVERY must be a number of events, not {chosen!r}")
    return int(chosen) if chosen else None
