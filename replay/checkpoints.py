"""States kept in memory between the store's snapshots, so that a step back replays only a few events."""

from clew.core.apply import freeze, thaw
from clew.core.state import Cluster
from clew.replay.moments import advance
from clew.store.reader import END, Reader

SPACING = 500
MOST_KEPT = 48
LOOK_BEHIND = 100
"""Steps. Walking back over them gives time to replay, a little at each, the stretch before the last snapshot."""


class Checkpoints:
    def __init__(self) -> None:
        self._frozen: dict[int, bytes] = {}

    def state(self, reader: Reader, step: int) -> Cluster:
        """A private copy."""
        return advance(reader, self._approach(reader, step, END), step)

    def prepare(self, reader: Reader, step: int, hurried: bool) -> None:
        """Gets ready for steps back from here. If hurried, it does only a small part of that."""
        target = max(step - LOOK_BEHIND, 0)
        if target - self._nearest(reader, target) >= SPACING:
            self._approach(reader, target, 1 if hurried else END)

    def _nearest(self, reader: Reader, step: int) -> int:
        stored = reader.value("SELECT max(step) FROM snapshots WHERE step <= ?", step) or 0
        return max([stored, *(kept for kept in self._frozen if kept <= step)])

    def _approach(self, reader: Reader, step: int, most_strides: int) -> Cluster:
        base = self._nearest(reader, step)
        cluster = thaw(reader.source, self._frozen[base]) if base in self._frozen else reader.snapshot(base)
        for stop in range(base + SPACING, step + 1, SPACING)[:most_strides][-2:]:
            self._frozen[stop] = freeze(advance(reader, cluster, stop))
            if len(self._frozen) > MOST_KEPT:
                del self._frozen[max(self._frozen, key=lambda kept: abs(kept - step))]
        return cluster
