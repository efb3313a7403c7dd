"""What a server keeps between requests. All of it is checked against the store, and safe to share between threads."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any, TypeVar

from clew.core.state.cluster import Cluster
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.store.derived import marks
from clew.store.reader import END, Reader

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


@dataclass
class _Prefix:
    """What was made of a table's rows up to `rowid`, which had settled by `step`."""

    digest: str = ""
    rowid: int = 0
    step: int = 0
    past: object = None
    value: Any = None
    lock: Lock = field(default_factory=Lock)


class GrowingCache:
    """Results over a table whose rows are in the order of settling. They outlive a commit that only appends."""

    def __init__(self, size: int) -> None:
        self._prefix_for, self._lock = lru_cache(size)(lambda key: _Prefix()), Lock()

    def get(
        self, reader: Reader, table: str, key: Hashable, empty: Item, extended: Callable[[Item, int, int], Item]
    ) -> Item:
        """`extended` adds the rows after one rowid and up to another, and leaves what it is given as it was."""
        with self._lock:
            kept = self._prefix_for((table, key))
        settled = f"SELECT rowid, settled FROM main.{table} WHERE settled NOT NULL ORDER BY rowid DESC LIMIT 1"
        rowid, step = reader.connection.execute(settled).fetchone() or (0, 0)
        with kept.lock:
            is_same_log = reader.events_at_digest(kept.digest) is not None
            if not is_same_log or rowid < kept.rowid or kept.past != _past(reader, kept.step):
                kept.rowid, kept.value = 0, empty
            kept.value = extended(kept.value, kept.rowid, rowid)
            kept.digest, kept.rowid, kept.step, kept.past = reader.digest(), rowid, step, _past(reader, step)
            return extended(kept.value, rowid, END)


def _past(reader: Reader, step: int) -> object:
    """It changes if events up to the step are added or withdrawn, or if hindsight has learnt more of them."""
    runs = [(run.step, run.seq) for run in reader.runs() if run.step <= step]
    return runs, {at: mark for at, mark in marks.load(reader, -1).items() if at <= step}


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


class Caches:
    def __init__(self) -> None:
        self.clusters, self.results, self.growing = ClusterPool(3), ResultCache(32), GrowingCache(16)
