"""What a server keeps between requests. All of it is tied to the store's digest, and safe to share between threads."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any, TypeVar

from clew.core.state.cluster import Cluster
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.store.reader import Reader

Item = TypeVar("Item")


@dataclass
class _Slot:
    digest: str | None = None
    value: Any = None
    lock: Lock = field(default_factory=Lock)


class ResultCache:
    """The latest results. Of the threads that want the same one, the first works and the others wait for it."""

    def __init__(self, size: int) -> None:
        self._slot_for, self._lock = lru_cache(size)(lambda key: _Slot()), Lock()

    def get(self, digest: str, key: Hashable, compute: Callable[[], Item]) -> Item:
        with self._lock:
            slot = self._slot_for(key)
        with slot.lock:
            if slot.digest != digest:
                slot.value, slot.digest = compute(), digest
            value: Item = slot.value
            return value


class ClusterPool:
    """Clusters left where the last requests needed them: playing or stepping forwards replays only what is new."""

    def __init__(self, size: int) -> None:
        self._lock = Lock()
        self._idle: deque[tuple[str, Cluster]] = deque(maxlen=size)

    def take(self, reader: Reader, digest: str, position: Position) -> Cluster:
        step = reader.step_at(position.step, position.ms)
        useful, nearest = range(reader.snapshot_step(step), step + 1), None
        with self._lock:
            steps = [cluster.step if made_from == digest else -1 for made_from, cluster in self._idle]
            if usable := [one for one in steps if one in useful]:
                index = steps.index(max(usable))
                nearest = self._idle[index][1]
                del self._idle[index]
        return cluster_at(reader, Position(step), nearest)

    def give_back(self, digest: str, cluster: Cluster) -> None:
        with self._lock:
            self._idle.append((digest, cluster))
