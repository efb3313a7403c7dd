"""Stored states. With each goes the usage history: every usage that a queue had since the snapshot before."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from clew.core.fold.apply import from_snapshot
from clew.core.projections.usage_history import BREAK
from clew.core.state.cluster import Cluster, Row
from clew.store.connection import damaged
from clew.store.derived import marks
from clew.store.packing import pack, unpack
from clew.store.reader import Reader

_decode_usage = msgspec.json.Decoder(list[tuple[str, int | None, int | None, int | None, int | None]]).decode


class Snapshot(NamedTuple):
    step: int
    ms: int
    next_step: int | None  # When the next is due. None at the end of the log, where it is replaced as the log grows.
    body: bytes


def write(reader: Reader, snapshot: Snapshot, usage: Iterable[Row]) -> None:
    distinct = dict.fromkeys(usage)
    history = None if BREAK in distinct else pack(msgspec.json.encode(list(distinct)))
    reader.connection.execute("INSERT INTO snapshots VALUES (?, ?, ?, ?, ?)", (*snapshot[:-1], history, snapshot.body))


def rewind(reader: Reader, step: int) -> list[Row]:
    """Drops the later ones, and one at this step that only marks the end of the log. Returns that one's usage."""
    is_last = reader.value("SELECT 1 FROM snapshots WHERE step = ? AND next_step IS NULL", step)
    usage = usage_before(reader, step) if is_last else []
    reader.connection.execute("DELETE FROM snapshots WHERE step >= ?", (step if is_last else step + 1,))
    return usage


def next_due(reader: Reader) -> int | None:
    step: int | None = reader.value("SELECT next_step FROM snapshots ORDER BY step DESC LIMIT 1")
    return step


def steps(reader: Reader) -> dict[int, bool]:
    """Where they are, and whether each has its usage history."""
    return dict(reader.connection.execute("SELECT step, typeof(usage) = 'blob' FROM snapshots ORDER BY step"))


def load(reader: Reader, step: int) -> Cluster:
    """The latest stored state that is not past the step."""
    cluster = Cluster()
    try:
        if step := reader.snapshot_step(step):
            cluster = from_snapshot(unpack(reader.value("SELECT body FROM snapshots WHERE step = ?", step)))
    except ValueError:
        raise damaged(reader.path, f"the snapshot at step {step} is unreadable") from None
    cluster.marks = marks.load(reader, step)
    return cluster


def usage_before(reader: Reader, step: int) -> list[Row]:
    history = reader.value("SELECT usage FROM snapshots WHERE step = ?", step)
    try:
        return [BREAK] if history is None else list(_decode_usage(unpack(history)))
    except ValueError:
        raise damaged(reader.path, f"the snapshot at step {step} is unreadable") from None
