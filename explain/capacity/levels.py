"""Each queue's usage and limits through a window, as steps."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from clew.core.projections import rows
from clew.core.projections.tables import TABLES
from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import ROOT, Cluster
from clew.events import facts
from clew.events.observations import POLL_FAILED
from clew.events.times import utc_ms, utc_text
from clew.explain.usage.containers import containers_by_app, in_ms, last_heard
from clew.replay.gaps import gaps, is_filtered
from clew.replay.loop import replay_all
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.replay.windows import Span
from clew.store import snapshots
from clew.store.reader import END, EncodedEvent, Reader

MOST_REPLAYED = 100_000
"""Events. A longer window is read from `queue_usage`, which has the end of each second."""
_GUARANTEE, _MAXIMUM = map(TABLES["queues"].columns.index, ("guaranteed_mb", "max_mb"))


class Level(NamedTuple):
    """From this time on. None is unknown."""

    ms: int
    used_mb: int | None
    pending_mb: int | None = None
    is_floor: bool = False  # It has only the containers whose size is known, and no reservations.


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


def levels(reader: Reader, span: Span) -> Levels:
    first, last = reader.step_at(span.first.step, span.first.ms), reader.step_at(span.last.step, span.last.ms)
    cluster = cluster_at(reader, Position(step=first))
    samples = [(span.from_ms, path, *figures) for _, path, *figures in _sampled(cluster, list(cluster.queues))]
    is_exact = last - first <= MOST_REPLAYED
    later = _replayed(reader, cluster, last) if is_exact else _stored(reader, span)
    usage: dict[str, list[Level]] = defaultdict(list)
    sizes: dict[int, int | None] = {}
    for ms, path, used_mb, pending_mb, cluster_mb in [*samples, *later]:
        usage[path].append(Level(max(ms, span.from_ms), used_mb, pending_mb))
        sizes[ms] = cluster_mb
    changes = {steps[0].ms for steps in usage.values()} | _changes_of_limits(reader, first, last, span)
    limits = _limits(reader, span, changes, sizes, MOST_REPLAYED if is_exact else MOST_REPLAYED // 2)
    peaks = {} if is_exact else _peaks(reader, first, last, usage)
    whole = {path: _from_the_start(steps, usage.get(ROOT, []), span) for path, steps in usage.items()}
    if any(step.used_mb is None for steps in whole.values() for step in steps) and not is_filtered(reader):
        held, holes = _held_by_containers(reader, span), _holes(reader, span)
        whole = {path: list(_with_floor(steps, held[path], holes)) for path, steps in whole.items()}
    outages = _outages(reader, first, last)
    return Levels({path: _without(outages, steps) for path, steps in whole.items()}, limits, peaks, is_exact)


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
    budget = MOST_REPLAYED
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
    cluster, stated, stated_mb = None, dict[str, tuple[int | None, ...]](), None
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
        for path in stated.keys() | limits.keys():
            limits[path].append(Limits(ms, *(mb and round(mb * scale) for mb in stated.get(path, ()))))
    return limits


def _number(cell: object) -> int | None:
    return cell if isinstance(cell, int) else None


def _from_the_start(steps: list[Level], root: list[Level], span: Span) -> list[Level]:
    """A queue whose usage is known when it appears had none before, as long as the cluster's was known."""
    first = steps[0]
    before = [Level(span.from_ms, 0), *(step for step in root if step.ms < first.ms)]
    return [Level(step.ms, None if None in (step.used_mb, first.used_mb) else 0) for step in before] + steps


def _held_by_containers(reader: Reader, span: Span) -> dict[str, Counter[int]]:
    """By how much that changes at each time, for each queue with those below it."""
    changes: dict[str, Counter[int]] = defaultdict(Counter)
    apps = {row["id"]: row["ended"] for row in reader.rows(f"SELECT id, {in_ms('ended')} AS ended FROM apps")}
    queues = {row["id"]: row["queue"] for row in reader.rows("SELECT id, queue FROM apps")}
    moved = {event.subject: event.ms for event in reader.find(facts.APP_MOVED, about=apps)}
    for app, containers in containers_by_app(reader, apps).items():
        for path in lineage(queues[app]):
            own, since_ms = changes[path], span.from_ms if path == ROOT else max(span.from_ms, moved.get(app, 0))
            for charge in containers.charges:
                if charge.to_ms > (from_ms := max(charge.from_ms, since_ms)):
                    own[from_ms] += round(charge.memory_mb)
                    own[charge.to_ms] -= round(charge.memory_mb)
    return changes


def lineage(queue: str | None) -> list[str]:
    """From root down. What has no known path is root's alone."""
    names = queue.split(".") if queue and queue.startswith(f"{ROOT}.") else [ROOT]
    return [".".join(names[: depth + 1]) for depth in range(len(names))]


def _holes(reader: Reader, span: Span) -> list[tuple[int, int]]:
    """Gaps, and the times for which no poll was answered."""
    found = [(gap.from_ms, gap.to_ms or END) for gap in gaps(reader)]
    for failed in reader.find(POLL_FAILED, to_ms=span.to_ms) if reader.has_polls else ():
        if not failed.data.get("logged"):
            answered = reader.polls(failed.ms + 1, limit=1)
            found.append((failed.ms, (answered[0].first_ms or END) if answered else END))
    return found


def _with_floor(steps: list[Level], held: Counter[int], holes: list[tuple[int, int]]) -> Iterator[Level]:
    """The times at which usage is unknown are often the busy ones, so leaving them out would flatter a queue."""
    known, opened = {step.ms: step for step in steps}, Counter[int]()
    for from_ms, to_ms in holes:
        opened.update({from_ms: 1})
        opened.subtract({to_ms: 1})
    level, held_mb, in_holes = steps[0], 0, 0
    for ms in sorted({*known, *held, *opened}):
        level, held_mb, in_holes = known.get(ms, level), held_mb + held[ms], in_holes + opened[ms]
        ms = max(ms, steps[0].ms)
        if level.used_mb is None:
            yield Level(ms, None) if in_holes else Level(ms, held_mb, level.pending_mb, is_floor=True)
        elif ms == level.ms:
            yield level


def _outages(reader: Reader, first: int, last: int) -> list[tuple[int, int]]:
    starts = reader.find(facts.RM_STARTED, after_step=first, to_step=last)
    return [(heard, start.ms) for start in starts if (heard := last_heard(reader, start.ms)) < start.ms]


def _without(outages: list[tuple[int, int]], steps: list[Level]) -> list[Level]:
    """What ran when an RM fell silent for long may have ended at any time before the next one started."""
    for from_ms, to_ms in outages:
        before = [step for step in steps if step.ms <= from_ms]
        if before and before[-1].used_mb:
            steps = [*before, Level(from_ms, None), *(step for step in steps if step.ms >= to_ms)]
    return steps
