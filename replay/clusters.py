"""Keeps a store to one cluster.

Nothing in a log names its cluster. But ids carry the time at which the RM started, and nodes have names, so whatever
shares either is one cluster. What shares neither may be one too, after a restart with new nodes. It is two only if both
RMs were active at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations
from operator import itemgetter

from clew.core.state.cluster import Cluster
from clew.events import facts, log_facts
from clew.events.errors import ClewError
from clew.events.ids import cluster_timestamp
from clew.events.shapes import LogRow
from clew.replay.when import local_text
from clew.store.reader import Reader, decode_data
from clew.store.search import Having

_JITTER_MS = 500
_WIDEST_ZONE_MS = 15 * 3_600_000  # An id's time is in UTC, while a log's may have been read in the wrong zone.
_MOST_SAMPLED = 200

_OF_NODE = {facts.NODE_REGISTERED, facts.NODE_STATE, facts.NODE_ADDED, facts.NODE_REMOVED}
_ON_NODE = {log_facts.CONTAINER_ASSIGNED, log_facts.CONTAINER_UNASSIGNED}
_OF_APP = {facts.APP_STATE, facts.APP_SUBMITTED, log_facts.APP_SUMMARIZED}
_TELLING = _OF_NODE | _ON_NODE | _OF_APP | {facts.RM_STARTED}


@dataclass
class Sighting:
    """What one source shows of a cluster from one time to another."""

    name: str
    from_ms: int
    to_ms: int
    timestamps: set[int] = field(default_factory=set)
    """The cluster timestamps in its ids."""
    nodes: set[str] = field(default_factory=set)
    issuing: set[int] = field(default_factory=set)
    """Those that new applications get. The others may be of applications recovered from an earlier RM."""
    started: bool = False
    """Whether an RM became active in it."""
    silences: list[tuple[int, int]] = field(default_factory=list)
    """Times within it of which it shows nothing."""

    def absorb(self, other: "Sighting") -> None:
        self.from_ms, self.to_ms = min(self.from_ms, other.from_ms), max(self.to_ms, other.to_ms)
        self.timestamps |= other.timestamps
        self.nodes |= other.nodes
        self.issuing |= other.issuing
        self.started |= other.started


class ClusterCheck:
    """Sightings are added before their events are appended, and `refuse_two` is called before a commit."""

    def __init__(self, reader: Reader, cluster: Cluster) -> None:
        self._reader, self._cluster = reader, cluster
        self._apart: list[Sighting] | None = None
        self._latest: dict[tuple[str, str], tuple[int, Sighting]] = {}

    def see(self, source: str, writer: str, rows: Sequence[LogRow]) -> None:
        """Rows that go on from where the same writer's last ones ended are of the same cluster as those."""
        if sighting := _sighting_in(source, rows):
            last_ms, earlier = self._latest.get((source, writer), (0, None))
            to_ms, goes_on = sighting.to_ms, last_ms <= sighting.from_ms + _JITTER_MS
            self._latest[source, writer] = to_ms, self.add(sighting, earlier if goes_on else None)

    def add(self, sighting: Sighting, same_as: Sighting | None = None) -> Sighting:
        """Returns all that is known to be of its cluster."""
        if self._apart is None:
            self._apart = list(filter(None, [_stored(self._reader, self._cluster)]))
        linked = [
            one
            for one in self._apart
            if one is same_as or any(_share(one, other) for other in (sighting, same_as) if other)
        ]
        whole, *parts = [*linked, sighting]
        for part in parts:
            whole.absorb(part)
        self._apart = [one for one in self._apart if not any(one is part for part in linked)] + [whole]
        return whole

    def refuse_two(self) -> None:
        for one, other in combinations(sorted(self._apart or (), key=lambda sighting: sighting.from_ms), 2):
            if _are_two(one, other):
                raise ClewError(
                    f"these are two clusters, whose RMs were active at once with no node or application in common: "
                    f"{self._described(one)}, and {self._described(other)}; "
                    "give each its own store, or in an archive its own --cluster"
                )

    def _described(self, sighting: Sighting) -> str:
        times = " to ".join(local_text(ms, self._reader.zone)[:19] for ms in (sighting.from_ms, sighting.to_ms))
        marks = [f"application_{max(sighting.timestamps)}_*"] if sighting.timestamps else []
        marks += [f"nodes such as {min(sighting.nodes)}"] if sighting.nodes else []
        return f"{sighting.name} ({', '.join(marks)}, {times} {self._reader.zone})"


def _share(one: Sighting, other: Sighting) -> bool:
    return not (one.timestamps.isdisjoint(other.timestamps) and one.nodes.isdisjoint(other.nodes))


def _are_two(first: Sighting, second: Sighting) -> bool:
    """`first` begins no later. grep can cut one log into parts with nothing in common, so both must show enough."""
    both = first, second
    if not (all(one.issuing for one in both) or all(one.nodes and (one.timestamps or one.started) for one in both)):
        return False
    if any(start <= second.from_ms and second.to_ms <= end for start, end in first.silences):
        return False
    # An RM that gives out ids has been running since the time in them.
    since_ms = min([second.from_ms, *(ms + _WIDEST_ZONE_MS for ms in second.issuing)])
    is_older = bool(second.issuing) and min(second.issuing) < max(first.issuing, default=0)
    return since_ms < first.to_ms - _JITTER_MS or is_older


def _sighting_in(source: str, rows: Sequence[LogRow]) -> Sighting | None:
    telling = [row for row in rows if row[2] in _TELLING]
    if not telling:
        return None
    seen = Sighting(source, telling[0][0], telling[-1][0])
    placed = [row for row in telling if row[2] in _ON_NODE]
    for _, _, _, container, data, _, _ in placed[:: len(placed) // _MOST_SAMPLED + 1]:
        seen.timestamps.add(int((container or "").split("_")[-4]))
        seen.nodes.add(decode_data(data)["node"])
    for _, _, kind, subject, data, _, _ in [row for row in telling if row[2] not in _ON_NODE]:
        if not subject:
            seen.started = True
        elif kind in _OF_NODE:
            seen.nodes.add(subject)
        else:
            seen.timestamps.add(cluster_timestamp(subject))
            if '"new":"NEW_SAVING"' in data:
                seen.issuing.add(cluster_timestamp(subject))
    return seen


def _stored(reader: Reader, cluster: Cluster) -> Sighting | None:
    """What the store holds has passed this check, so it is one cluster. The tables lack what is still in the state."""
    if not (first := next(reader.events(0, 1), None)):
        return None
    ended = reader.rows("SELECT min(id) AS id FROM apps GROUP BY substr(id, 1, 25)")
    nodes = {*cluster.nodes, *(row["id"] for row in reader.rows("SELECT id FROM nodes"))}
    timestamps = set(map(cluster_timestamp, [*cluster.apps, *(row["id"] for row in ended)]))
    new = reader.find(Having(facts.APP_STATE, "new", ["NEW_SAVING"]), about=_newest_apps(reader, cluster), limit=1)
    issuing = {cluster_timestamp(event.subject or "") for event in new}
    return Sighting(str(reader.path), first.ms, cluster.ms, timestamps, nodes, issuing, bool(nodes), _silences(reader))


def _newest_apps(reader: Reader, cluster: Cluster) -> list[str]:
    return [max([*cluster.apps, reader.value("SELECT max(id) FROM apps") or ""])]


def _silences(reader: Reader) -> list[tuple[int, int]]:
    spans = sorted((text.first_ms, text.last_ms) for text in reader.texts() if text.first_ms and text.last_ms)
    ends = accumulate(map(itemgetter(1), spans), max)
    return [(end, start) for end, (start, _) in zip(ends, spans[1:], strict=False) if end < start]
