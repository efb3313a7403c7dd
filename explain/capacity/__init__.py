"""How full each queue was through a window, and which have too much or too little."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from clew.core.state.cluster import ROOT
from clew.events.log_facts import CONTAINER_ASSIGNED, CONTAINER_CHARGED
from clew.events.text.durations import duration
from clew.events.text.times import utc_text
from clew.explain.capacity.figures import QueueCapacity, Stretch, figures, stretches
from clew.explain.capacity.levels import Levels, Limits, levels_in
from clew.explain.capacity.unknown_times import lineage
from clew.explain.capacity.verdicts import size, verdict
from clew.explain.report.am_waits import Wait, waits
from clew.explain.report.window import Window
from clew.explain.why.timeline.stages import apps_between
from clew.replay.gaps import FILTERED, gaps, is_filtered
from clew.replay.moments import cluster_at, show
from clew.replay.when import When, span_text
from clew.replay.windows import Span, read_window
from clew.store.reader import END, Reader

_LEAST_ALLOCATION = "yarn.scheduler.minimum-allocation-mb"
_NO_LIMITS = "the log does not show every queue's limits; import it with --conf and the scheduler's file"
_RELOADED = "the RM loaded its allocation file again, and logs nothing of what is in it; `clew record` reads the limits"


class Capacity(NamedTuple):
    """The rows are in the order of the tree."""

    rows: list[QueueCapacity]
    timelines: dict[str, list[Stretch]]
    span: Span
    notes: list[str]


def capacity(reader: Reader, start: When = None, end: When = None) -> Capacity:
    span = read_window(reader, start, end)
    found = levels_in(reader, span)
    ended, preempted, smallest_mb = _containers(reader, span)
    cluster = cluster_at(reader, span.last)
    show(reader, cluster, ["apps"])
    waited = _waits_by_queue(Window(reader, cluster, span.from_ms, span.to_ms))
    least = cluster.settings.get(_LEAST_ALLOCATION, "")
    least_mb = max(int(least), 1) if least.isdecimal() else 1024
    # Polls do not say why a container ended.
    is_told = preempted[ROOT] or not reader.has_polls or reader.find(CONTAINER_ASSIGNED, CONTAINER_CHARGED, limit=1)
    rows, timelines = [], {}
    for path in sorted(found.usage, key=lambda path: path.split(".")):
        usage, limits = found.usage[path], found.limits.get(path, [Limits(span.from_ms)])
        timelines[path] = list(stretches(usage, limits, waited[path], span.to_ms, smallest_mb.get(path, least_mb)))
        # If the window ends in a gap, the limits are those before it.
        last = next((one for one in reversed(limits) if not cluster.known.gap or one.max_mb is not None), limits[-1])
        highs = [*usage, *([found.peaks[path]] if path in found.peaks else [])]
        rows.append(figures(path, timelines[path], highs, last, waited[path], preempted[path] if is_told else None))
    parents = {ROOT} | {path.rpartition(".")[0] for path in timelines}
    for row in rows:
        if row["id"] not in parents:
            *above, own = (timelines[path] for path in lineage(row["id"]))
            row["verdict"], row["advice"] = verdict(row, own, above, ended[row["id"]])
    notes = list(_notes(reader, span, found, timelines.get(ROOT, [])))
    if (
        any(row["verdict"] and row["covered_s"] and row["guaranteed_mb"] is None for row in rows)
        and not reader.has_polls
    ):
        notes.append(_RELOADED if cluster.inference.allocations_reloaded else _NO_LIMITS)
    if not cluster.known.all_asks and not cluster.known.polls:
        notes.append("waits are those for an AM; a log does not show what running applications ask for")
    if cluster.partitions:
        notes.append("figures are summed over partitions, so one partition may be full while its queue is not")
    return Capacity(rows, timelines, span, notes)


def _waits_by_queue(window: Window) -> dict[str, list[Wait]]:
    """A parent has its children's. A wait counts however it ended, and so does one that has not."""
    queues = {app.id: app.queue for app in apps_between(window, window.from_ms)}
    found: dict[str, list[Wait]] = defaultdict(list)
    for wait in waits(window):
        if wait.stage == "container":
            for path in lineage(queues.get(wait.app)):
                found[path].append(wait)
    return found


def _containers(reader: Reader, span: Span) -> tuple[Counter[str], Counter[str], dict[str, int]]:
    """For each queue, how many ended in the window, how many of those were preempted, and the smallest's memory."""
    sql = """SELECT queue, total(ended <= ?2) AS ended, total(ended <= ?2 AND cause = 'preempted') AS preempted,
            min(memory_mb) AS smallest_mb
        FROM containers WHERE coalesce(ended, ?1) >= ?1 AND coalesce(started, ?2) <= ?2 AND state IS NOT 'UNRESERVED'
        GROUP BY queue"""
    ended, preempted, smallest_mb = Counter[str](), Counter[str](), dict[str, int]()
    for row in reader.rows(sql, utc_text(span.from_ms), utc_text(span.to_ms)):
        for path in lineage(row["queue"]):
            ended[path] += int(row["ended"])
            preempted[path] += int(row["preempted"])
            if row["smallest_mb"]:
                smallest_mb[path] = min(row["smallest_mb"], smallest_mb.get(path, END))
    return ended, preempted, smallest_mb


def _notes(reader: Reader, span: Span, found: Levels, root: list[Stretch]) -> Iterator[str]:
    if span.note:
        yield span.note
    if is_filtered(reader):
        yield FILTERED
    for gap in gaps(reader):
        if gap.from_ms < span.to_ms and (gap.to_ms or END) > span.from_ms:
            yield f"the log has a gap {span_text(gap, reader.zone)}"
    if ms := sum(one.ms for one in root if one.used_mb is None):
        yield f"{duration(ms)} is left out, in which the RM was down or the events do not show the usage"
    if ms := sum(one.ms for one in root if one.doubt == "at-least"):
        yield f"for {duration(ms)} the log does not show all that was held, so figures are lower bounds"
    if ms := sum(one.ms for one in root if one.doubt == "about"):
        yield f"for {duration(ms)} a reservation has no size in the log, and is taken to be like its job's containers"
    if root and (most_mb := max(one.max_mb or 0 for one in root)) > (last_mb := root[-1].max_mb or most_mb):
        yield f"guarantees and maximums are those at the end, when the cluster had {size(last_mb)}, not {size(most_mb)}"
    if reader.has_polls:
        yield "where there are only polls, what came and went between two of them is missed"
    if not found.is_exact:
        yield "in a window this long, means and percentiles are of the usage at the end of each second"
