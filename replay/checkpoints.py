"""States kept in memory between the store's snapshots, so that a step back replays only a few events."""

from clew.core.apply import freeze, thaw
from clew.core.capacity import config_of, shares_of
from clew.core.entities import Container
from clew.core.state import Cluster
from clew.replay.moments import advance
from clew.replay.when import Position
from clew.store.reader import END, Reader

SPACING = 400
MOST_KEPT = 24
LOOK_BEHIND = 100
"""Steps. Walking back over them gives time to replay, a little at each, the stretch before the last snapshot."""


def step_at(reader: Reader, position: Position) -> int:
    """Finds it by the events' times alone, which is far quicker than replaying them."""
    if position.ms == END:
        return min(position.step, reader.last_step())
    step: int = reader.value("SELECT max(step) FROM snapshots WHERE ms <= ?", position.ms) or 0
    for cursor in list(reader.stored_events(step)):
        for _, ms, *_ in cursor:
            if ms > position.ms:
                return step
            step += 1
    return step


class Checkpoint:
    """Containers are most of a state, and hold nothing mutable, so they are copied: that is far quicker than coding."""

    def __init__(self, cluster: Cluster) -> None:
        self._source = cluster.source
        self._derived = {"config": config_of(cluster), "shares": shares_of(cluster)}  # Slow with many queues.
        containers, cluster.containers = cluster.containers, {}
        self._containers = _copied(containers)
        try:
            self._rest = freeze(cluster)
        finally:
            cluster.containers = containers

    def restore(self, again: bool = True) -> Cluster:
        cluster = thaw(self._source, self._rest)
        cluster.containers = _copied(self._containers) if again else self._containers
        cluster.derived.update(self._derived)
        return cluster


def _copied(containers: dict[str, Container]) -> dict[str, Container]:
    return {key: container.__copy__() for key, container in containers.items()}  # type: ignore[attr-defined]


class Checkpoints:
    def __init__(self) -> None:
        self._kept: dict[int, Checkpoint] = {}
        self._latest: dict[int, Cluster] = {}

    def state(self, reader: Reader, step: int) -> Cluster:
        """A private copy."""
        return advance(reader, self._approach(reader, step, END), step)

    def around(self, reader: Reader, step: int) -> tuple[Cluster, Cluster]:
        """The states before and after an event, only to be read: a step either way uses one of them again."""
        before = self._latest.get(max(step - 1, 0)) or self.state(reader, max(step - 1, 0))
        after = self._latest.get(step) or advance(reader, Checkpoint(before).restore(again=False), step)
        self._latest = {before.step: before, after.step: after}
        return before, after

    def prepare(self, reader: Reader, step: int, hurried: bool) -> None:
        """Gets ready for steps back from here. If hurried, it does only a small part of that."""
        target = max(step - LOOK_BEHIND, 0)
        if target - self._nearest(reader, target) >= SPACING:
            self._approach(reader, target, 1 if hurried else END)

    def _nearest(self, reader: Reader, step: int) -> int:
        stored = reader.value("SELECT max(step) FROM snapshots WHERE step <= ?", step) or 0
        return max([stored, *(kept for kept in self._kept if kept <= step)])

    def _approach(self, reader: Reader, step: int, most_strides: int) -> Cluster:
        base = self._nearest(reader, step)
        kept = self._kept.get(base)
        cluster = kept.restore() if kept else self._keep(reader.snapshot(base), step)
        strides = most_strides if kept else most_strides - 1  # Reading a snapshot takes as long as one.
        for stop in range(base + SPACING, step + 1, SPACING)[:strides][-2:]:
            self._keep(advance(reader, cluster, stop), step)
        return cluster

    def _keep(self, cluster: Cluster, position: int) -> Cluster:
        if len(self._kept) >= MOST_KEPT:
            del self._kept[max(self._kept, key=lambda kept: abs(kept - position))]
        self._kept[cluster.step] = Checkpoint(cluster)
        return cluster
