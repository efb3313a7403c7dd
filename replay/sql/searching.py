"""The steps at which a query's result changes. The result is that of asking it after every single event."""

import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.replay.loop import Progress
from clew.replay.sql.dependencies import Query, evaluate
from clew.replay.sql.query_tables import QueryTables
from clew.replay.sql.row_history import Segment, collect, segments
from clew.store.reader import Reader

StateAt = Callable[[int], Cluster]
"""Gives a private copy of the state after so many steps."""


def results(
    reader: Reader, query: Query, cluster: Cluster, to_step: int, progress: Progress | None = None
) -> Generator[tuple[int, list[Any]], None, None]:
    """The result at the cluster's step, and then each different one up to `to_step`. Close it if you stop early."""
    with QueryTables(reader, query, cluster) as tables:
        latest = evaluate(reader.connection, query)
        yield cluster.step, latest
        if query.columns:
            steps = _replayed(query, tables, to_step, progress)
        else:
            steps = _logged(reader, query, cluster.step, to_step, progress)
        for step in steps:
            if query.reads_log:
                tables.move_to(step)
            if (result := evaluate(reader.connection, query)) != latest:
                yield step, (latest := result)


def _replayed(query: Query, tables: QueryTables, to_step: int, progress: Progress | None) -> Iterator[int]:
    for changes in tables.live.follow(to_step, query.reads_log, progress):
        tables.change(changes)
        yield tables.live.cluster.step


def _logged(reader: Reader, query: Query, after: int, to_step: int, progress: Progress | None) -> Iterator[int]:
    """For a query that reads no table but the log, and so needs no replay."""
    steps: Iterable[int] = range(after + 1, to_step + 1) if query.reads_log else ()
    if query.log_filter:
        with suppress(sqlite3.OperationalError):  # Its condition uses an alias, or fails on an event yet to come.
            seqs = reader.connection.execute(f"SELECT seq FROM main.{query.log_filter}", query.parameters).fetchall()
            steps = sorted(step for (seq,) in seqs if after < (step := reader.step_of(seq) or 0) <= to_step)
    for step in steps:
        if progress:
            progress(step)
        yield step


def onsets(
    reader: Reader, query: Query, state_at: StateAt, after: int, to_step: int, progress: Progress | None = None
) -> Generator[int, None, None]:
    """Each step from `after` to `to_step` at which the query begins to return a row; `after` if it already does."""
    earliest = _earliest(reader, query, state_at, after, to_step, progress) if query.monotone else after
    if earliest is None:
        return
    if query.monotone and not query.columns:  # The log only grows, so the first row stays.
        yield earliest
        return
    with closing(results(reader, query, state_at(earliest), to_step, progress)) as changes:
        yield from (step for step, rows in changes if rows)


def _earliest(
    reader: Reader, query: Query, state_at: StateAt, after: int, to_step: int, progress: Progress | None
) -> int | None:
    """A step before which a monotone query has no row, or None if it has none at all."""
    for segment in segments(reader, query, after, to_step):
        if (step := _earliest_in(reader, query, state_at(segment.start), segment, progress)) is not None:
            return step
    return None


def _earliest_in(
    reader: Reader, query: Query, cluster: Cluster, segment: Segment, progress: Progress | None
) -> int | None:
    """The query runs on tables that keep every row they ever held.

    There its answer cannot turn back to no, so we need to ask only now and then, and can halve the rest. For a query
    on a single table, the answer is the step found, or comes before the next snapshot.
    """
    cleared = cluster.step - 1
    with QueryTables(reader, query, cluster, keep_all=True) as tables:

        def matches(step: int) -> bool:
            tables.move_to(step)
            try:
                return bool(evaluate(reader.connection, query))
            except ClewError:  # The rows that it failed on may never have met; the exact search will tell.
                if not query.columns:
                    raise
                return True

        for step in collect(tables, segment, progress):
            if matches(step):
                return cleared + 1 + bisect_left(range(cleared + 1, step), True, key=matches)
            cleared = step
    return None
