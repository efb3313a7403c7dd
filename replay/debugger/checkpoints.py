"""States kept in memory between the store's snapshots, so that a step back replays only a few events."""

from clew.core.state.cluster import Cluster
from clew.replay.debugger.shared_states import private_copy, successor
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.store.reader import END, Reader

SPACING = 200
MOST_KEPT = 32
LOOK_BEHIND = 100
"""Steps. Walking back over them gives time to replay, a little at each, the stretch before the last snapshot."""


class Checkpoints:
    """Those that it keeps, and hands out to be read, share their unchanged entities."""

    def __init__(self) -> None:
        self._kept: dict[int, Cluster] = {}
        self._latest: dict[int, Cluster] = {}

    def state(self, reader: Reader, step: int) -> Cluster:
        """A private copy."""
        return cluster_at(reader, Position(step), private_copy(self._latest.get(step) or self._approach(reader, step)))

    def around(self, reader: Reader, step: int) -> tuple[Cluster, Cluster]:
        """The states before and after an event, only to be read: a step either way uses one of them again."""
        previous = max(step - 1, 0)
        before = self._latest.get(previous) or successor(reader, self._approach(reader, previous), previous)
        after = self._latest.get(step) or successor(reader, before, step)
        self._latest = {before.step: before, after.step: after}
        if step - self._nearest_kept(step) >= SPACING:
            self._keep(after, step)
        return before, after

    def prepare(self, reader: Reader, step: int, hurried: bool) -> None:
        """Gets ready for steps back from here. If hurried, it does only a small part of that."""
        self._approach(reader, max(step - LOOK_BEHIND, 0), 1 if hurried else END)

    def _nearest_kept(self, step: int) -> int:
        return max((kept for kept in self._kept if kept <= step), default=-SPACING)

    def _approach(self, reader: Reader, step: int, most_strides: int = END) -> Cluster:
        """A kept state at or shortly before the step, unless the strides run out."""
        base = self._nearest_kept(step)
        if step - base >= SPACING:
            base = max(base, reader.snapshot_step(step))
        if (cluster := self._kept.get(base)) is None:
            if most_strides == END:  # A state that shares nothing replays twice as quickly.
                base += max((step - base) // SPACING - 1, 0) * SPACING
            cluster = self._keep(cluster_at(reader, Position(base)), step)
            most_strides -= 1  # Reading a snapshot takes longer than one.
        for stop in range(base + SPACING, step + 1, SPACING)[:most_strides][-2:]:
            cluster = self._keep(successor(reader, cluster, stop), step)
        return cluster

    def _keep(self, cluster: Cluster, position: int) -> Cluster:
        if len(self._kept) >= MOST_KEPT:
            del self._kept[max(self._kept, key=lambda kept: abs(kept - position))]
        self._kept[cluster.step] = cluster
        return cluster
