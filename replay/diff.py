"""What changed between two moments, and where two stores part."""

from itertools import chain, zip_longest
from pathlib import Path

from clew.core.projections.tables import Table
from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.events.text.times import utc_text
from clew.replay.changes.differences import COMPARED, Rows, all_rows, compare, described, differences
from clew.replay.histories.history import event_row
from clew.replay.moments import cluster_at
from clew.replay.opening import reading
from clew.replay.when import Position, When, resolve
from clew.store.reader import Reader, decode_data


def diff_files(path: Path, start: When, end: When, against: Path | None, most: int | None = None) -> Data:
    """Between two moments of a store, between two stores at a moment, or with no moment, where two stores part."""
    with reading(path) as reader:
        if against is None:
            if start is None and end is None:
                raise ClewError("give a moment to compare, or another store")
            return diff(reader, resolve(reader, start), resolve(reader, end), most)
        with reading(against) as other:
            if start is None and end is None:
                return first_difference(reader, other)
            return diff_stores(reader, resolve(reader, start), other, resolve(other, end or start), most)


def diff(reader: Reader, start: Position, end: Position, most: int | None = None) -> Data:
    """With `most`, it lists only so many changes of each table."""
    before, after = cluster_at(reader, start), cluster_at(reader, end)
    span = {"from": _moment(before, start), "to": _moment(after, end), "events": abs(after.step - before.step)}
    return span | described(differences(reader, before, after), most)


def diff_stores(ours: Reader, start: Position, theirs: Reader, end: Position, most: int | None = None) -> Data:
    before, after = cluster_at(ours, start), cluster_at(theirs, end)
    found = [compare(table, _portable(ours, table, before), _portable(theirs, table, after)) for table in COMPARED]
    return {"from": _moment(before, start), "to": _moment(after, end), "events": None} | described(chain(*found), most)


def first_difference(ours: Reader, theirs: Reader) -> Data:
    """Events are compared in replay order, by time, type, subject and data: not by number, file or line."""
    shared = 0
    for one, other in zip_longest(ours.encoded_events(), theirs.encoded_events()):
        if one is None or other is None or one[1:4] != other[1:4]:
            break
        if one[4] != other[4] and decode_data(one[4]) != decode_data(other[4]):
            break
        shared += 1
    event, other_event = _event_after(ours, shared), _event_after(theirs, shared)
    return {"same": not (event or other_event), "shared_events": shared, "event": event, "other": other_event}


def _event_after(reader: Reader, step: int) -> Data | None:
    return next((event_row(reader, event) for event in list(reader.events(step, step + 1))), None)


def _portable(reader: Reader, table: Table, cluster: Cluster) -> Rows:
    """A resize is keyed by its event's number, which means nothing in another store."""
    rows = all_rows(reader, table, cluster)
    if table.name != "resizes":
        return rows
    counts: dict[str, int] = {}
    renumbered: Rows = {}
    for _, container, *rest in sorted(rows.values(), key=lambda row: (row[2], row[0])):
        counts[container] = counts.get(container, 0) + 1
        renumbered[container, counts[container]] = (None, container, *rest)
    return renumbered


def _moment(cluster: Cluster, position: Position) -> Data:
    seq, time = (cluster.seq, utc_text(cluster.ms)) if cluster.step else (None, None)
    return {"seq": seq, "time": time, "note": position.note}
