"""Each queue's usage and limits through a window, as steps."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from clew.core.projections import rows
from clew.core.projections.tables import TABLES
from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import ROOT, Cluster
from clew.events import facts
from clew.events.text.times import utc_ms, utc_text
from clew.explain.capacity.unknown_times import Level, filled
from clew.explain.usage.containers import in_ms
from clew.replay.loop import replay_all
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.replay.windows import Span
from clew.store.derived import snapshots
from clew.store.reader import EncodedEvent, Reader

MOST_REPLAYED = 100_000
"""Events. A longer window is read from `queue_usage`, which has the end of each second."""
MOST_FOR_PEAKS = 80_000
_GUARANTEE, _MAXIMUM = map(TABLES["queues"].columns.index, ("guaranteed_mb", "max_mb"))


class Limits(NamedTuple):
    ms: int
    guaranteed_mb: int | None = None
    max_mb: int | None = None


class Levels(NamedTuple):
    """By queue. Each list begins with the window."""

    usage: dict[str, list[Level]]
    limits: dict[str, list[Limits]]
    peaks: dict[str, Level]  # Those that may lie between the steps.
    is_exact: bool


_Sample = tuple[int, str, int | None, int | None, int | None]
"""A time, a queue, its used and pending memory, and the cluster's size."""


def levels_in(reader: Reader, span: Span) -> Levels:
    first, last = reader.step_at(span.first.step, span.first.ms), reader.step_at(span.last.step, span.last.ms)
    cluster = cluster_at(reader, Position(step=first))
    samples = [(span.from_ms, *sample[1:]) for sample in _sampled(cluster, list(cluster.queues))]
    is_whole, is_exact = cluster.started is not None, last - first <= MOST_REPLAYED
    later = _replayed(reader, cluster, last) if is_exact else _stored(reader, span)
    usage: dict[str, list[Level]] = defaultdict(list)
    sizes: dict[int, int | None] = {}
    for ms, path, used_mb, pending_mb, cluster_mb in [*samples, *later]:
        usage[path].append(Level(max(ms, span.from_ms), used_mb, pending_mb))
        sizes[ms] = cluster_mb
    changes = {steps[0].ms for steps in usage.values()} | _changes_of_limits(reader, first, last, span)
    limits = _limits(reader, span, changes, sizes, MOST_REPLAYED if is_exact else MOST_REPLAYED // 2)
    peaks = {} if is_exact else _peaks(reader, first, last, usage)
    return Levels(filled(reader, span, usage, is_whole), limits, peaks, is_exact)


def _sampled(cluster: Cluster, paths: list[str]) -> Iterator[_Sample]:
    sizes = sizes_of(cluster)
    cluster_mb = sum(size[0] for size in sizes.values()) if sizes else None
    for path, queue in {one.id: one for leaf in paths for one in cluster.lineage(leaf)}.items():
        used_mb, _, _, pending_mb = rows.queue_usage(cluster, queue)
        yield cluster.ms, path, used_mb, pending_mb, cluster_mb


def _replayed(reader: Reader, cluster: Cluster, last_step: int) -> list[_Sample]:
    """At the end of each millisecond: within one, a container may be counted with its own reservation."""
    samples: list[_Sample] = []
    conditions = None

    def sample() -> None:
        nonlocal conditions
        before, conditions = conditions, rows.usage_conditions(cluster)
        samples.extend(_sampled(cluster, list(cluster.changed_queues if conditions == before else cluster.queues)))
        cluster.changed_queues.clear()
        cluster.outbox.clear()

    def events() -> Iterator[EncodedEvent]:
        for event in reader.encoded_events(cluster.step, last_step):
            if event[1] > cluster.ms:
                sample()
            yield event

    with reader.replaying(cluster):
        replay_all(cluster, events())
    sample()
    return samples


def _stored(reader: Reader, span: Span) -> list[_Sample]:
    sql = f"""SELECT {in_ms("time")}, queue, used_mb, pending_mb, cluster_mb FROM main.queue_usage
        WHERE time > ? AND time <= ? ORDER BY time"""
    return reader.connection.execute(sql, (utc_text(span.from_ms), utc_text(span.to_ms))).fetchall()


def _peaks(reader: Reader, first: int, last: int, usage: dict[str, list[Level]]) -> dict[str, Level]:
    """The usage history says between which snapshots a queue was higher than its seconds show. Those are replayed."""
    highest = {path: max(step.used_mb or 0 for step in steps) for path, steps in usage.items()}
    stretches: dict[str, tuple[int, int]] = {}
    for before, step in pairwise([0, *snapshots.steps(reader)]):
        if first < step and before < last:
            for path, used_mb, *_ in filter(None, snapshots.usage_before(reader, step)):
                if isinstance(used_mb, int) and used_mb > highest.get(str(path), used_mb):
                    highest[str(path)], stretches[str(path)] = used_mb, (max(before, first), min(step, last))
    peaks: dict[str, Level] = {}
    budget = MOST_FOR_PEAKS
    for after, until in dict.fromkeys(stretches[path] for path in sorted(stretches, key=len)):
        if (budget := budget - (until - after)) < 0:
            break
        for ms, path, mb, _, _ in _replayed(reader, cluster_at(reader, Position(step=after)), until):
            if mb and (path not in peaks or mb > (peaks[path].used_mb or 0)):
                peaks[path] = Level(ms, mb)
    return peaks


def _changes_of_limits(reader: Reader, first: int, last: int, span: Span) -> set[int]:
    sql = "SELECT DISTINCT time FROM main.setting_changes WHERE time BETWEEN ? AND ?"
    settings = {utc_ms(row["time"]) for row in reader.rows(sql, utc_text(span.from_ms), utc_text(span.to_ms))}
    return settings | {event.ms for event in reader.find(facts.NODE_PARTITIONED, after_step=first, to_step=last)}


def _limits(
    reader: Reader, span: Span, changes: set[int], sizes: dict[int, int | None], budget: int
) -> dict[str, list[Limits]]:
    """From the state after each change. Past a budget of events, a change of the cluster's size only scales them."""
    resized = {ms for (_, old), (ms, new) in pairwise(sizes.items()) if old != new}
    times = sorted(ms for ms in changes | resized | {span.from_ms} if span.from_ms <= ms <= span.to_ms)
    limits: dict[str, list[Limits]] = defaultdict(lambda: [Limits(span.from_ms)])
    cluster: Cluster | None = None
    stated, stated_mb = dict[str, tuple[int | None, ...]](), 0
    for ms in times:
        size_mb, scale = sizes.get(ms), 1.0
        if budget < 0 and ms not in changes and stated_mb and size_mb:
            scale = size_mb / stated_mb
        else:
            step = reader.step_at(ms=ms)
            begins = reader.snapshot_step(step)
            start = cluster if cluster and cluster.step >= begins else None
            budget -= step - (start.step if start else begins - 2000)  # Loading a snapshot costs about so many.
            cluster = cluster_at(reader, Position(step=step), start)
            queues = {path: rows.queue_row(cluster, queue, limits=False) for path, queue in cluster.queues.items()}
            stated = {path: (_number(row[_GUARANTEE]), _number(row[_MAXIMUM])) for path, row in queues.items()}
            stated_mb = sum(size[0] for size in sizes_of(cluster).values())
            if stated_mb and stated.get(ROOT) == (None, None):  # Whatever the settings say, it has the cluster.
                stated[ROOT] = stated_mb, stated_mb
        for path in stated.keys() | limits.keys():
            limits[path].append(Limits(ms, *(mb and round(mb * scale) for mb in stated.get(path, ()))))
    return limits


def _number(cell: object) -> int | None:
    return cell if isinstance(cell, int) else None
