"""What changed in the cluster before a queue's waiting began, and while it went on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

from clew.core.config.properties import CS
from clew.core.state.cluster import ROOT
from clew.core.state.entities import App
from clew.events import facts, fair_facts, log_facts
from clew.events.shapes import AnyEvent
from clew.events.text.times import utc_ms, utc_text
from clew.explain.grouping import grouped
from clew.explain.moment import Moment
from clew.explain.why.holders import Holder
from clew.explain.why.timeline.queue_waits import is_under
from clew.explain.wording import count, listing

JUST_BEFORE_MS = 15 * 60_000
MOST_CHANGES = 50
_STARTING_MS = 120_000
"""An RM reads its settings before it says that it has started, and its nodes register afterwards."""
_ONE_REFRESH_MS = 2_000
# The first value that the log shows for a property is no change, unless the queues' settings were known without it.
WAS_KNOWN = """(old NOT NULL OR name LIKE '%.root.%' AND time > (SELECT min(time) FROM setting_changes
    WHERE name IN ('yarn.scheduler.capacity.root.queues', 'allocations.root.type')))"""
_NODE_CHANGES = {
    "LOST": "was lost",
    "UNHEALTHY": "turned unhealthy",
    "DECOMMISSIONING": "began to be decommissioned",
    "DECOMMISSIONED": "was decommissioned",
    "SHUTDOWN": "shut down",
    "REBOOTED": "was rebooted",
    "RUNNING": "came into service",
}


class Change(TypedDict):
    time: str | None
    seq: int | None
    kind: str  # settings, node, restart, move or arrival.
    summary: str


class _Found(NamedTuple):
    ms: int
    seq: int | None
    kind: str
    summary: str


def changes(moment: Moment, queue: str, began_ms: int, ended_ms: int, holders: Sequence[Holder]) -> list[Change]:
    """Oldest first. If there are too many, those nearest to the beginning."""
    from_ms = began_ms - JUST_BEFORE_MS
    after_step = moment.reader.snapshot_step(ms=from_ms - 1)
    kinds = facts.NODE_STATE, facts.NODE_RESIZED, facts.APP_MOVED
    events = moment.find(*kinds, from_ms=from_ms, to_ms=ended_ms, after_step=after_step)
    starts = moment.find(facts.RM_STARTED, about="")
    found = [
        *_settings(moment, queue, from_ms, starts),
        *_nodes([one for one in events if one.type != facts.APP_MOVED], starts),
        *_restarts(moment, starts),
        *_moves(moment, queue, [one for one in events if one.type == facts.APP_MOVED]),
        *_arrivals(moment, holders),
    ]
    within = [one for one in found if from_ms <= one.ms <= ended_ms]
    nearest = sorted(within, key=lambda one: abs(one.ms - began_ms))[:MOST_CHANGES]
    return [
        {"time": utc_text(ms), "seq": seq, "kind": kind, "summary": summary}
        for ms, seq, kind, summary in sorted(nearest, key=lambda one: one.ms)
    ]


def _settings(moment: Moment, queue: str, from_ms: int, starts: Sequence[AnyEvent]) -> Iterator[_Found]:
    """In a log, null is a value that is not known, and a refresh may show no values at all."""

    def is_edit(ms: int) -> bool:
        return ms > moment.extent[0] and not any(0 <= start.ms - ms <= _STARTING_MS for start in starts)

    is_whole, told_ms = moment.known.all_settings, []
    values: dict[str, str | None] = {}
    for row in moment.reader.rows(f"SELECT *, {WAS_KNOWN} AS was_known FROM setting_changes ORDER BY seq"):
        name, new, ms = row["name"], row["new"], utc_ms(row["time"])
        if new is None and not is_whole:
            continue
        old, values[name] = values.get(name), new
        if old != new and (old is not None or (is_edit(ms) and (is_whole or row["was_known"]))):
            told_ms.append(ms)
            if ms >= from_ms and _bears_on(moment, queue, name):
                how = f"was set to {new}" if old is None else f"changed from {old} to {new or 'its default'}"
                yield _Found(ms, row["seq"], "settings", f"{name.removeprefix(CS)} {how}.")
    for event in moment.find(log_facts.QUEUES_APPLIED, fair_facts.ALLOCATIONS_LOADED, about="", from_ms=from_ms):
        if is_edit(event.ms) and all(abs(event.ms - ms) > _ONE_REFRESH_MS for ms in told_ms):
            told_ms.append(event.ms)
            summary = "The queues were refreshed; the log does not show what changed."
            yield _Found(event.ms, event.seq, "settings", summary)


def _bears_on(moment: Moment, queue: str, name: str) -> bool:
    """Of an unrelated queue, only what decides how much of the cluster it takes."""
    if queue == ROOT or name.lower().endswith(("capacity", "weight", "resources")):
        return True
    path = max((path for path in moment.cluster.queues if f".{path}." in name), key=len, default=ROOT)
    return is_under(path, queue) or is_under(queue, path)


def _nodes(events: Sequence[AnyEvent], starts: Sequence[AnyEvent]) -> Iterator[_Found]:
    """Those that did the same within a minute are one change."""

    def what(event: AnyEvent) -> str | None:
        if event.type == facts.NODE_RESIZED:
            return "changed size"
        if event.data["old"] == "NEW" and any(0 <= event.ms - start.ms <= _STARTING_MS for start in starts):
            return None
        if (event.data["old"], event.data["new"]) == ("UNHEALTHY", "RUNNING"):
            return "was healthy again"
        return _NODE_CHANGES.get(event.data["new"])

    for (done, _), group in grouped(events, lambda event: (what(event), event.ms // 60_000)).items():
        nodes = list(dict.fromkeys(event.subject or "" for event in group))
        if done:
            which = f"Node {nodes[0]}" if len(nodes) == 1 else f"{count(len(nodes), 'node')} ({listing(nodes, 2)})"
            done = done if len(nodes) == 1 else done.replace("was ", "were ")
            yield _Found(group[0].ms, group[0].seq, "node", f"{which} {done}.")


def _restarts(moment: Moment, starts: Sequence[AnyEvent]) -> Iterator[_Found]:
    for event in starts:
        if event.ms - moment.extent[0] > _STARTING_MS or event != starts[0]:
            yield _Found(event.ms, event.seq, "restart", "The RM restarted, or failed over.")


def _moves(moment: Moment, queue: str, events: Sequence[AnyEvent]) -> Iterator[_Found]:
    for event in events:
        target = event.data["queue"]
        if is_under(target, queue) or queue.endswith(f".{target}"):
            by = f" by {event.data['by']}" if "by" in event.data else ""
            yield _Found(event.ms, event.seq, "move", f"{event.subject} was moved to {target}{by}.")


def _arrivals(moment: Moment, holders: Sequence[Holder]) -> Iterator[_Found]:
    for place, holder in zip(("the most", "the second most"), holders, strict=False):
        if (app := moment.get(App, holder["id"])) and app.submitted:
            named = f"{app.id} ({app.name})" if app.name else app.id
            summary = f"{named}, which came to hold {place}, was submitted{f' by {app.user}' if app.user else ''}."
            yield _Found(app.submitted, None, "arrival", summary)
