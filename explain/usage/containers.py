"""What each application's containers held, and for how long, as far as the events show."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from clew.events import facts, log_facts
from clew.explain.grouping import grouped
from clew.explain.usage.resizes import SizeFrom, sizes_over_time
from clew.replay.gaps import gaps
from clew.store.reader import END, Reader
from clew.store.search import AMONG, Having, as_json

GPU = "yarn.io/gpu"
NM_PATIENCE_MS = 900_000
"""A NodeManager keeps its containers for this long without an RM: `yarn.resourcemanager.connect.max-wait.ms`."""
_RM_START_UP_MS = 120_000


class Charge(NamedTuple):
    """So much, held throughout a time. With `is_spread`, only the product is known."""

    from_ms: int
    to_ms: int
    memory_mb: float
    vcores: float
    gpus: float = 0
    is_spread: bool = False


@dataclass
class Containers:
    """Those of one application. `unmeasured` ones lack a start, an end or a size."""

    charges: list[Charge] = field(default_factory=list)
    count: int = 0
    unmeasured: int = 0
    unsized: list[tuple[int, int]] = field(default_factory=list)  # From when to when.
    has_resized: bool = False
    were_off_the_books: bool = False


def in_ms(column: str) -> str:
    return f"CAST(round((julianday({column}) - 2440587.5) * 86400000) AS INTEGER)"


def containers_by_app(reader: Reader, app_ends: dict[str, int | None]) -> dict[str, Containers]:
    first_ms, last_ms = reader.span() or (0, 0)
    holes = gaps(reader)
    launch_of = cache(lambda ms: _launch_ms(reader, ms))
    resizes, absences = sizes_over_time(reader, app_ends), _absences(reader, launch_of)
    end_at_restart = cache(lambda ms: last_heard(reader, ms))
    found: dict[str, Containers] = defaultdict(Containers)
    for key, app, state, started, ended, memory_mb, vcores, gpus, forgotten in _rows(reader, list(app_ends)):
        own, is_measured = found[app], started is not None and memory_mb is not None
        if ended is None:
            forgotten = forgotten and launch_of(forgotten)
            ended = end_at_restart(forgotten) if forgotten else app_ends[app] or last_ms
            is_measured &= state is not None and ended == (forgotten or last_ms)
            lost_ms = next((gap.from_ms for gap in holes if gap.from_ms >= (started or first_ms)), END)
            if state in (None, "FORGOTTEN") and lost_ms < ended:
                ended, is_measured = lost_ms, False
        if started is None:  # It was there when the log began, or went on after a gap.
            started = max([first_ms, *(gap.to_ms for gap in holes if gap.to_ms and gap.to_ms <= ended)])
        own.count += 1
        own.unmeasured += not is_measured
        if memory_mb is None and key not in resizes:
            own.unsized.append((started, ended))
            continue
        charge = Charge(started, max(started, ended), memory_mb or 0, vcores or 0, gpus or 0)
        if key not in resizes and key not in absences:
            own.charges.append(charge)
            continue
        own.has_resized |= len(resizes.get(key, ())) > 1
        own.were_off_the_books |= any(from_ms < to_ms for from_ms, to_ms in absences.get(key, ()))
        charges = list(_by_size(charge, resizes[key])) if key in resizes else [charge]
        for from_ms, to_ms in absences.get(key, ()):
            charges = [part for one in charges for part in _outside(one, from_ms, to_ms)]
        own.charges += charges
    return found


_Row = tuple[str, str, str | None, int | None, int | None, int | None, int | None, int | None, int | None]


def _rows(reader: Reader, apps: Sequence[str]) -> list[_Row]:
    """Without reservations, which are not billed."""
    sql = f"""SELECT id, app, state, {in_ms("started")}, {in_ms("ended")}, memory_mb, vcores,
            CASE WHEN resources != '{{}}' THEN json_extract(resources, '$."{GPU}"') END,
            CASE WHEN state = 'FORGOTTEN' THEN (SELECT {in_ms("max(time)")} FROM inferred_transitions
                WHERE subject = id AND new_state = 'FORGOTTEN') END
        FROM containers WHERE app {AMONG} AND state IS NOT 'RESERVED' AND state IS NOT 'UNRESERVED'"""
    rows: list[_Row] = reader.connection.execute(sql, (as_json(apps),)).fetchall()
    if unstarted := [row[0] for row in rows if row[3] is None]:
        changes = reader.find(Having(facts.CONTAINER_STATE, "new", ["RESERVED"]), about=unstarted)
        reserved = {event.subject for event in changes}
        return [row for row in rows if row[0] not in reserved]
    return rows


def last_heard(reader: Reader, restart_ms: int) -> int:
    """A container that a new RM does not take back is killed then, unless its node had given up on the RM."""
    before = reader.latest(to_step=reader.step_at(ms=restart_ms - _RM_START_UP_MS))
    return before.ms if before and restart_ms - before.ms > NM_PATIENCE_MS else restart_ms


def _launch_ms(reader: Reader, forgotten_ms: int) -> int:
    """A rotated log cannot tell at a banner that the RM has no partner, so its state forgets only at going active."""
    started = reader.latest(facts.RM_STARTED, from_ms=forgotten_ms, to_ms=forgotten_ms)
    if started is None:
        return forgotten_ms
    step = (reader.step_of(started.seq) or 1) - 1
    alive = reader.latest(facts.RM_STARTED, log_facts.RM_STANDBY, facts.CONTAINER_STATE, to_step=step)
    since = (reader.step_of(alive.seq) or 0) if alive else 0
    launches = reader.find(log_facts.RM_LAUNCHED, after_step=since, to_step=step, limit=1)
    return launches[0].ms if launches else forgotten_ms


def _absences(reader: Reader, launch_of: Callable[[int], int]) -> dict[str, list[tuple[int, int]]]:
    """From a restart until its node reports it, a container is in no queue's books, and so in no bill."""
    sql = f"""SELECT subject, {in_ms("time")} AS ms FROM inferred_transitions
        WHERE new_state = 'FORGOTTEN' AND subject GLOB 'container_*'"""
    forgotten = reader.rows(sql)
    changes = reader.find(facts.CONTAINER_STATE, about={row["subject"] for row in forgotten}) if forgotten else []
    recoveries = grouped((event for event in changes if event.data["old"] == "NEW"), lambda event: event.subject)
    found: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for row in forgotten:
        if back := [event.ms for event in recoveries.get(row["subject"], ()) if event.ms >= row["ms"]]:
            found[row["subject"]].append((launch_of(row["ms"]), back[0]))
    return found


def _outside(charge: Charge, from_ms: int, to_ms: int) -> Iterator[Charge]:
    if charge.from_ms < from_ms:
        yield charge._replace(to_ms=min(charge.to_ms, from_ms))
    if charge.to_ms > to_ms:
        yield charge._replace(from_ms=max(charge.from_ms, to_ms))


def _by_size(whole: Charge, sizes: list[SizeFrom]) -> Iterator[Charge]:
    """One charge for each size that a container had."""
    changes = [min(max(size.ms, whole.from_ms), whole.to_ms) for size in sizes[1:]]
    for size, from_ms, to_ms in zip(sizes, [whole.from_ms, *changes], [*changes, whole.to_ms], strict=True):
        yield Charge(from_ms, to_ms, size.memory_mb, size.vcores, whole.gpus)
