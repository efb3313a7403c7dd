"""Collects every row that the tables ever hold: from the usage history where that suffices, and else by replay."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from clew.core.projections.rows import queue_row, queue_usage
from clew.core.state.cluster import Cluster, Row
from clew.replay.changes.live_rows import LiveRows
from clew.replay.changes.row_sources import USAGE_COLUMNS
from clew.replay.loop import Progress
from clew.replay.sql.dependencies import Query
from clew.replay.sql.query_tables import QueryTables
from clew.store.derived import snapshots
from clew.store.reader import Reader

FEWEST_WORTH_SKIPPING = 3
"""Snapshots in a row. Taking up the replay again costs about as much as replaying up to the next."""

_FIRST_LOOK = 2048


class Segment(NamedTuple):
    """A part of the log. If it lists `snapshots`, their usage history is all that the query can see of it."""

    start: int
    end: int
    snapshots: tuple[int, ...] = ()


def segments(reader: Reader, query: Query, start: int, end: int) -> Iterator[Segment]:
    if query.reads_only_usage:
        has_history = snapshots.steps(reader)
        inside = [step for step in has_history if start <= step <= end]
        for recorded, pairs in groupby(pairwise(inside), key=lambda pair: has_history[pair[1]]):
            starts, ends = zip(*pairs, strict=True)
            if recorded and len(ends) >= FEWEST_WORTH_SKIPPING:
                if start < starts[0]:
                    yield Segment(start, starts[0])
                yield Segment(starts[0], start := ends[-1], ends)
    yield Segment(start, end)


def collect(tables: QueryTables, segment: Segment, progress: Progress | None) -> Iterator[int]:
    """Fills the tables a stretch at a time, and yields the end of each. No row is dated later than it appeared."""
    yield segment.start
    yield from (_from_history if segment.snapshots else _replayed)(tables, segment, progress)


def _replayed(tables: QueryTables, segment: Segment, progress: Progress | None) -> Iterator[int]:
    end, live = segment.start, tables.live
    while end < segment.end:
        end = min(segment.end, end + _FIRST_LOOK + (end - segment.start) // 3)
        if live.tables:
            first_steps: dict[str, dict[Row, int]] = {table.name: {} for table in live.tables}
            for changes in live.follow(end, progress=progress):
                for name, _, rows in changes:
                    for row in rows:
                        first_steps[name].setdefault(row, live.cluster.step)
            for name, seen in first_steps.items():
                tables.keep(name, seen)
        yield end


def _from_history(tables: QueryTables, segment: Segment, progress: Progress | None) -> Iterator[int]:
    (table,), cluster = tables.live.tables, tables.live.cluster
    fixed = _fixed_columns(cluster, table)
    seen: set[Row] = set()

    def new_rows(history: Iterable[Row]) -> list[Row]:
        rows = {table.projected(rest[0] + one[1:] + rest[1]) for one in history if (rest := fixed.get(one[0]))}
        fresh = rows - seen  # In the columns that a query reads, most usages have come before.
        seen.update(fresh)
        return list(fresh)

    # A sample may repeat a usage that was reached before the segment.
    at_start = new_rows((queue.id, *queue_usage(cluster, queue)) for queue in cluster.queues.values())
    first_steps = dict.fromkeys(at_start, segment.start + 1)
    looked = segment.start
    for start, end in pairwise((segment.start, *segment.snapshots)):
        for row in new_rows(snapshots.usage_before(tables.live.reader, end)):
            first_steps.setdefault(row, start + 1)
        if progress:
            progress(end)
        if end == segment.end or end - looked > (looked - segment.start) // 3:
            tables.keep(table.name, first_steps)
            first_steps, looked = {}, end
            yield end


def _fixed_columns(cluster: Cluster, table: LiveRows) -> dict[str, tuple[Row, Row]]:
    """For each queue, the columns of its row that come before its usage, and those after."""
    if table.name == "queue_usage":
        return {path: ((None, path), (None, None)) for path in cluster.queues}
    return {
        row[0]: (row[: USAGE_COLUMNS.start], (*row[USAGE_COLUMNS.stop :], None))
        for row in (queue_row(cluster, queue, limits=False) for queue in cluster.queues.values())
        if row[0] in table.groups
    }
