"""Keeps a store to one cluster.

Nothing in a log names its cluster. But ids carry the time at which the RM started, and nodes have names, so whatever
shares either is one cluster. What shares neither may be one too, after a restart with new nodes. It is two only if both
RMs were active at once. Two clusters can also have the same names for their nodes, but then the RM that started first
goes on giving out ids beside the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations, groupby
from operator import itemgetter

from clew.core.state.cluster import Cluster
from clew.events import facts, log_facts
from clew.events.errors import ClewError
from clew.events.ids import app_id, cluster_timestamp
from clew.events.shapes import LogRow
from clew.replay.when import local_text
from clew.store.reader import END, Reader, decode_data
from clew.store.search import Having

_JITTER_MS = 500
_WIDEST_ZONE_MS = 15 * 3_600_000  # An id's time is in UTC, while a log's may have been read in the wrong zone.
_MOST_SAMPLED = 200
_WIDEST_SKEW_MS = 600_000  # Between the clocks of an HA pair.
_LATE_IDS = 3  # A client can get an id from one RM, and submit it to the next.

_ADVICE = "give each its own store, or in an archive its own --cluster"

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
    issuing: dict[int, list[int]] = field(default_factory=dict)
    """Those that new applications get, and when. The others may be of applications recovered from an earlier RM."""
    started: bool = False
    """Whether an RM became active in it."""
    silences: list[tuple[int, int]] = field(default_factory=list)
    """Times within it of which it shows nothing."""

    def absorb(self, other: "Sighting") -> None:
        self.from_ms, self.to_ms = min(self.from_ms, other.from_ms), max(self.to_ms, other.to_ms)
        self.timestamps |= other.timestamps
        self.nodes |= other.nodes
        for timestamp, times in other.issuing.items():
            first, *later = sorted({*times, *self.issuing.get(timestamp, ())})
            self.issuing[timestamp] = [first, *later[-_LATE_IDS:]]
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
                    f"{self._described(one)}, and {self._described(other)}; {_ADVICE}"
                )
        for one in self._apart or ():
            for (older, times), (newer, others) in combinations(sorted(one.issuing.items()), 2):
                since_ms = min(*others, newer + _WIDEST_ZONE_MS)
                if sum(ms > since_ms + _WIDEST_SKEW_MS for ms in times) >= _LATE_IDS:
                    since, until = (local_text(ms, self._reader.zone)[:19] for ms in (since_ms, max(times)))
                    raise ClewError(
                        f"these are two clusters, though nodes have the same names: the RM of application_{newer}_* "
                        f"was active by {since}, and that of application_{older}_* still at {until} "
                        f"{self._reader.zone}; {_ADVICE}"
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
    for ms, _, kind, subject, data, _, _ in [row for row in telling if row[2] not in _ON_NODE]:
        if not subject:
            seen.started = True
        elif kind in _OF_NODE:
            seen.nodes.add(subject)
        else:
            seen.timestamps.add(cluster_timestamp(subject))
            if '"new":"NEW_SAVING"' in data:
                seen.issuing.setdefault(cluster_timestamp(subject), []).append(ms)
    return seen


def _stored(reader: Reader, cluster: Cluster) -> Sighting | None:
    """What the store holds has passed this check, so it is one cluster. The tables lack what is still in the state."""
    if not (first := next(reader.events(0, 1), None)):
        return None
    ended = reader.rows("SELECT min(id) AS first, max(id) AS last FROM apps GROUP BY substr(id, 1, 25)")
    apps = sorted({*cluster.apps, *(key for row in ended for key in row.values())})
    nodes = {*cluster.nodes, *(row["id"] for row in reader.rows("SELECT id FROM nodes"))}
    timestamps, issuing = set(map(cluster_timestamp, apps)), dict[int, list[int]]()
    for event in reader.find(Having(facts.APP_STATE, "new", ["NEW_SAVING"]), about=_outermost(apps)) if apps else ():
        issuing.setdefault(cluster_timestamp(event.subject or ""), []).append(event.ms)
    poll = reader.poll_before(END)  # Unlike the recorder's, a saved one need not say which RM answered.
    if poll and "://" in poll.source and cluster.cluster_ms and cluster.polls.answered_ms > cluster.cluster_ms:
        issuing.setdefault(cluster.cluster_ms, []).extend(active_times(cluster.cluster_ms, cluster.polls.answered_ms))
    return Sighting(str(reader.path), first.ms, cluster.ms, timestamps, nodes, issuing, bool(nodes), _silences(reader))


def active_times(cluster_ms: int, polled_ms: int) -> list[int]:
    """For `issuing`. An RM's id is when it went active, and its own word that it still is counts for several ids."""
    return [min(cluster_ms, polled_ms), *range(polled_ms - _LATE_IDS, polled_ms)]


def _outermost(apps: list[str]) -> list[str]:
    """Of each RM's applications, the first and the last few."""
    found = []
    for timestamp, own in groupby(apps, cluster_timestamp):
        numbers = [int(key.rpartition("_")[2]) for key in own]
        found += [app_id(timestamp, one) for one in {min(numbers), *(max(numbers) - n for n in range(_LATE_IDS))}]
    return found


def _silences(reader: Reader) -> list[tuple[int, int]]:
    spans = sorted((text.first_ms, text.last_ms) for text in reader.texts() if text.first_ms and text.last_ms)
    ends = accumulate(map(itemgetter(1), spans), max)
    return [(end, start) for end, (start, _) in zip(ends, spans[1:], strict=False) if end < start]
