"""Collects every row that the tables ever hold: from the stored levels where those suffice, and else by replay."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from clew.core.projections.rows import queue_row, queue_usage
from clew.core.state.cluster import Cluster, Row
from clew.replay.sql.dependencies import Probe
from clew.replay.sql.row_sources import USAGE_AND_SHARES, USAGE_COLUMNS
from clew.replay.sql.temp_tables import Mirror
from clew.replay.tracking import Follower, Progress, follow
from clew.store.reader import Reader
from clew.store.usage_history import levels_before

FEWEST_WORTH_SKIPPING = 3
"""Snapshots in a row. Taking up the replay again costs about as much as replaying up to the next."""

_FIRST_LOOK = 2048
_IN_THE_LEVELS = {
    "queues": USAGE_AND_SHARES,
    "queue_usage": frozenset({"queue", "used_mb", "used_vcores", "reserved_mb", "pending_mb"}),
}


class Leg(NamedTuple):
    """A part of the log. If it lists `snapshots`, their levels are all that the query can see of it."""

    start: int
    end: int
    snapshots: tuple[int, ...] = ()


def legs(reader: Reader, probe: Probe, start: int, end: int) -> Iterator[Leg]:
    if any(probe.columns.keys() == {name} and probe.columns[name] <= held for name, held in _IN_THE_LEVELS.items()):
        sql = "SELECT step, typeof(levels) = 'blob' FROM snapshots WHERE step BETWEEN ? AND ? ORDER BY step"
        snapshots = reader.connection.execute(sql, (start, end)).fetchall()
        for has_levels, pairs in groupby(pairwise(snapshots), key=lambda pair: pair[1][1]):
            starts, ends = zip(*((earlier[0], later[0]) for earlier, later in pairs), strict=True)
            if has_levels and len(ends) >= FEWEST_WORTH_SKIPPING:
                if start < starts[0]:
                    yield Leg(start, starts[0])
                yield Leg(starts[0], start := ends[-1], ends)
    yield Leg(start, end)


def gather(reader: Reader, mirror: Mirror, cluster: Cluster, leg: Leg, progress: Progress | None) -> Iterator[int]:
    """Fills the mirror a stretch at a time, and yields the end of each. No row is dated later than it appeared."""
    yield leg.start
    yield from (_recalled if leg.snapshots else _replayed)(reader, mirror, cluster, leg, progress)


def _replayed(reader: Reader, mirror: Mirror, cluster: Cluster, leg: Leg, progress: Progress | None) -> Iterator[int]:
    end = leg.start
    while end < leg.end:
        end = min(leg.end, end + _FIRST_LOOK + (end - leg.start) // 3)
        if mirror.followers:
            first_steps: dict[str, dict[Row, int]] = {follower.name: {} for follower in mirror.followers}
            for changes in follow(reader, cluster, mirror.followers, end, progress=progress):
                for name, _, rows in changes:
                    for row in rows:
                        first_steps[name].setdefault(row, cluster.step)
            for name, seen in first_steps.items():
                mirror.keep(name, seen)
        yield end


def _recalled(reader: Reader, mirror: Mirror, cluster: Cluster, leg: Leg, progress: Progress | None) -> Iterator[int]:
    (follower,) = mirror.followers
    frames = _frames(cluster, follower)
    seen: set[Row] = set()

    def unseen(levels: Iterable[Row], step: int) -> dict[Row, int]:
        rows = (follower.projected(frame[0] + one[1:] + frame[1]) for one in levels if (frame := frames.get(one[0])))
        found = {row: step for row in rows if row not in seen}
        seen.update(found)
        return found

    # A sample may repeat a level that was reached before the leg.
    fresh = unseen([(queue.id, *queue_usage(cluster, queue)) for queue in cluster.queues.values()], leg.start + 1)
    looked = leg.start
    for start, end in pairwise((leg.start, *leg.snapshots)):
        fresh |= unseen(levels_before(reader, end), start + 1)
        if progress:
            progress(end)
        if end == leg.end or end - looked > (looked - leg.start) // 3:
            mirror.keep(follower.name, fresh)
            fresh, looked = {}, end
            yield end


def _frames(cluster: Cluster, follower: Follower) -> dict[str, tuple[Row, Row]]:
    """For each queue, the columns of its row that come before a level and after it."""
    if follower.name == "queue_usage":
        return {path: ((None, path), (None, None)) for path in cluster.queues}
    return {
        row[0]: (row[: USAGE_COLUMNS.start], (*row[USAGE_COLUMNS.stop :], None))
        for row in (queue_row(cluster, queue, limits=False) for queue in cluster.queues.values())
        if row[0] in follower.groups
    }
