"""The steps at which a query's result changes. The result is that of asking it after every single event."""

import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.replay.sql.dependencies import Probe, evaluate
from clew.replay.sql.row_history import Leg, gather, legs
from clew.replay.sql.temp_tables import Mirror
from clew.replay.tracking import Progress, follow
from clew.store.reader import Reader

StateAt = Callable[[int], Cluster]
"""Gives a private copy of the state after so many steps."""


def results(
    reader: Reader, probe: Probe, cluster: Cluster, to_step: int, progress: Progress | None = None
) -> Generator[tuple[int, list[Any]], None, None]:
    """The result at the cluster's step, and then each different one up to `to_step`. Close it if you stop early."""
    with Mirror(reader, probe, cluster) as mirror:
        latest = evaluate(reader.connection, probe)
        yield cluster.step, latest
        steps = _replayed if probe.columns else _logged
        for step in steps(reader, probe, mirror, cluster, to_step, progress):
            if probe.reads_log:
                mirror.move_to(step)
            if (result := evaluate(reader.connection, probe)) != latest:
                yield step, (latest := result)


def _replayed(
    reader: Reader, probe: Probe, mirror: Mirror, cluster: Cluster, to_step: int, progress: Progress | None
) -> Iterator[int]:
    for changes in follow(reader, cluster, mirror.followers, to_step, probe.reads_log, progress):
        mirror.change(changes)
        yield cluster.step


def _logged(
    reader: Reader, probe: Probe, _: Mirror, cluster: Cluster, to_step: int, progress: Progress | None
) -> Iterator[int]:
    """For a query that reads no table but the log, and so needs no replay."""
    steps: Iterable[int] = range(cluster.step + 1, to_step + 1) if probe.reads_log else ()
    if found := probe.log_filter:
        with suppress(sqlite3.OperationalError):  # Its condition uses an alias, or fails on an event yet to come.
            sql = f"SELECT seq FROM main.{found.source} WHERE {found.where}"
            seqs = reader.connection.execute(sql, probe.parameters).fetchall()
            steps = sorted(step for (seq,) in seqs if cluster.step < (step := reader.step_of(seq) or 0) <= to_step)
    for step in steps:
        if progress:
            progress(step)
        yield step


def onsets(
    reader: Reader, probe: Probe, state_at: StateAt, after: int, to_step: int, progress: Progress | None = None
) -> Generator[int, None, None]:
    """Each step from `after` to `to_step` at which the query begins to return a row; `after` if it already does."""
    earliest = _earliest(reader, probe, state_at, after, to_step, progress) if probe.monotone else after
    if earliest is None:
        return
    if probe.monotone and not probe.columns:  # The log only grows, so the first row stays.
        yield earliest
        return
    with closing(results(reader, probe, state_at(earliest), to_step, progress)) as changes:
        yield from (step for step, rows in changes if rows)


def _earliest(
    reader: Reader, probe: Probe, state_at: StateAt, after: int, to_step: int, progress: Progress | None
) -> int | None:
    """A step before which a monotone query has no row, or None if it has none at all."""
    for leg in legs(reader, probe, after, to_step):
        if (step := _earliest_in(reader, probe, state_at(leg.start), leg, progress)) is not None:
            return step
    return None


def _earliest_in(reader: Reader, probe: Probe, cluster: Cluster, leg: Leg, progress: Progress | None) -> int | None:
    """The query runs on tables that keep every row they ever held.

    There its answer cannot turn back to no, so we need to ask only now and then, and can halve the rest. For a query
    on a single table, the answer is the step found, or comes before the next snapshot.
    """
    cleared = cluster.step - 1
    with Mirror(reader, probe, cluster, keep_all=True) as mirror:

        def matches(step: int) -> bool:
            mirror.move_to(step)
            try:
                return bool(evaluate(reader.connection, probe))
            except ClewError:  # The rows that it failed on may never have met; the exact search will tell.
                if not probe.columns:
                    raise
                return True

        for step in gather(reader, mirror, cluster, leg, progress):
            if matches(step):
                return cleared + 1 + bisect_left(range(cleared + 1, step), True, key=matches)
            cleared = step
    return None
