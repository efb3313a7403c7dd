"""Reservations, with the sizes that only later lines give.

An INFO log sizes a reservation as it is made only in the CapacityScheduler's default partition. Elsewhere its size is
that of the container that fulfils it, or of the AM that it was for, or follows from what the RM says is left when
another ends. One that was given up while it stood alone is never sized, and is taken to be like its neighbours.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from clew.events import facts, log_facts
from clew.events.checkpoint_facts import CONTAINER_RESTATED
from clew.events.ids import owners_of_container
from clew.events.shapes import AnyEvent, Data
from clew.explain.grouping import grouped
from clew.explain.usage.containers import in_ms
from clew.store.reader import END, Reader
from clew.store.search import AMONG, Having, as_json


@dataclass(eq=False)
class Reservation:
    attempt: str
    from_ms: int
    to_ms: int
    memory_mb: int | None
    is_estimate: bool = False


_Equation = tuple[Counter[Reservation], int]
"""So many times each one's size adds up to so much."""


def reservations_by_app(reader: Reader, apps: Collection[str]) -> dict[str, list[Reservation]]:
    kinds = Having(facts.CONTAINER_STATE, "new", ["RESERVED"]), Having(CONTAINER_RESTATED, "state", ["RESERVED"])
    made = {str(event.subject): event for kind in kinds for event in reader.find(kind)}
    reserving = {owners_of_container(key)[0] for key in made}.intersection(apps)
    sql = f"""SELECT c.id, c.app, c.attempt, c.node, c.memory_mb, {in_ms("c.started")} AS started,
            {in_ms("c.ended")} AS ended, c.id IS a.am_container AS is_am, CASE WHEN c.state = 'FORGOTTEN' THEN
                (SELECT {in_ms("min(time)")} FROM inferred_transitions WHERE subject = c.id) END AS forgotten
        FROM containers AS c LEFT JOIN attempts AS a ON a.id = c.attempt
        WHERE c.app {AMONG}"""
    rows = {row["id"]: row for row in reader.rows(sql, as_json(reserving))}
    containers = grouped(rows.values(), lambda row: row["app"])
    ends = grouped(reader.find(log_facts.RESERVATION_ENDED, about=containers), lambda event: event.subject)
    born = {event.subject for event in reader.find(Having(facts.APP_STATE, "new", ["NEW_SAVING"]), about=containers)}
    found = {}
    # The carrier of a resize has no row.
    for app, keys in grouped((key for key in made if key in rows), lambda key: rows[key]["app"]).items():
        granted = [row for row in containers[app] if row["started"] and row["memory_mb"]]
        ams = [row for row in granted if row["is_am"]]
        own = {key: _reservation(made[key], rows[key], ams) for key in keys}
        if app in born:  # Otherwise what is left may include some that are older than the log.
            _solve(list(_equations([*(made[key] for key in keys), *ends.get(app, ())], own, rows)))
        _estimate(list(own.values()), [row for row in granted if not row["is_am"]])
        found[app] = list(own.values())
    return found


def _reservation(event: AnyEvent, row: Data, ams: list[Data]) -> Reservation:
    to_ms = row["started"] or row["ended"] or row["forgotten"] or END
    # Until an attempt has its AM, it asks for nothing else. Every AM of an application has the same size.
    is_for_am = ams and not any(one["attempt"] == row["attempt"] and one["started"] <= event.ms for one in ams)
    memory_mb = row["memory_mb"] or (ams[0]["memory_mb"] if is_for_am else None)
    return Reservation(row["attempt"], event.ms, to_ms, memory_mb)


def _equations(events: list[AnyEvent], own: dict[str, Reservation], rows: dict[str, Data]) -> Iterator[_Equation]:
    """What is left after each end, and by how much that differs from the time before."""
    live: dict[str, Reservation] = {}
    before: _Equation = Counter(), 0
    for event in sorted(events, key=lambda event: (event.ms, event.seq)):
        if event.type != log_facts.RESERVATION_ENDED:
            live[str(event.subject)] = own[str(event.subject)]
            continue
        on_node = [key for key in live if rows[key]["node"] == event.data["node"]]
        if not on_node or "left_mb" not in event.data or "partition" in event.data:
            return
        del live[on_node[0]]
        left, change = Counter(live.values()), Counter(live.values())
        change.subtract(before[0])
        yield change, event.data["left_mb"] - before[1]
        yield (before := (left, event.data["left_mb"]))


def _solve(equations: list[_Equation]) -> None:
    """Forwards and backwards in turn, for as long as some equation has one unknown."""
    is_going = True
    while is_going:
        is_going, equations = False, equations[::-1]
        for terms, total_mb in equations:
            unknown = [one for one, times in terms.items() if times and one.memory_mb is None]
            if len(unknown) == 1:
                rest_mb = total_mb - sum(times * (one.memory_mb or 0) for one, times in terms.items())
                if (memory_mb := rest_mb * terms[unknown[0]]) > 0:
                    unknown[0].memory_mb, is_going = memory_mb, True


def _estimate(own: list[Reservation], workers: list[Data]) -> None:
    """One is given up when its ask is met on another node, so the grant nearest to its end is likely of its size."""
    workers.sort(key=lambda row: row["started"])
    for one in own:
        if one.memory_mb is None and workers:
            at = bisect_left(workers, one.to_ms, key=lambda row: row["started"])
            near = workers[max(at - 1, 0) : at + 1]
            nearest = min(near, key=lambda row: (row["attempt"] != one.attempt, abs(row["started"] - one.to_ms)))
            one.memory_mb, one.is_estimate = nearest["memory_mb"], True
