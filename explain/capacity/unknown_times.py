"""What can be said of a queue's usage at the times for which the state has none."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from clew.core.state.cluster import ROOT
from clew.events import facts
from clew.events.log_facts import RM_LAUNCHED
from clew.events.observations import POLL_BEGAN, POLL_FAILED
from clew.events.text.times import utc_text
from clew.explain.capacity.reservations import reservations_by_app
from clew.explain.grouping import grouped
from clew.explain.usage.accounts import paths_by_name, queues_over_time
from clew.explain.usage.containers import containers_by_app, in_ms, last_heard
from clew.replay.gaps import gaps, is_filtered
from clew.replay.windows import Span
from clew.store.reader import END, Reader

_OUTLIVING_MS = 60_000
"""An application's containers are killed after its end."""

Doubt = Literal["at-least", "about"] | None


class Level(NamedTuple):
    """From this time on. None is unknown."""

    ms: int
    used_mb: int | None
    pending_mb: int | None = None
    doubt: Doubt = None


class _Changes(NamedTuple):
    """By how much each changes at each time. The last two count containers and reservations."""

    memory_mb: Counter[int]
    unsized: Counter[int]
    estimates: Counter[int]


def filled(reader: Reader, span: Span, usage: dict[str, list[Level]], is_whole: bool) -> dict[str, list[Level]]:
    """Each queue's steps, from the window's start to its end. `is_whole` says that the log has the RM's start."""
    began_ms = _first_start_ms(reader)
    usage = {path: [Level(one.ms, 0) if one.ms < began_ms else one for one in steps] for path, steps in usage.items()}
    whole = {path: _from_the_start(steps, usage[ROOT], span) for path, steps in usage.items()}
    if any(step.used_mb is None for steps in whole.values() for step in steps) and not is_filtered(reader):
        held, holes = _held_by_queue(reader, span), _holes(reader, span)
        whole = {path: list(_with_sums(steps, held[path], holes, is_whole)) for path, steps in whole.items()}
    outages = _outages(reader, span)  # Containers, holes and outages all reach beyond the window.
    return {path: [one for one in _without(outages, steps) if one.ms <= span.to_ms] for path, steps in whole.items()}


def _first_start_ms(reader: Reader) -> int:
    """If the log begins with an RM's banner, the time before which no RM scheduled anything. Else 0."""
    first = reader.find(RM_LAUNCHED, facts.RM_STARTED, facts.CONTAINER_STATE, facts.APP_STATE, POLL_BEGAN, limit=1)
    if not first or first[0].type != RM_LAUNCHED:
        return 0
    started = reader.find(facts.RM_STARTED, facts.CONTAINER_STATE, limit=1)
    return started[0].ms if started and started[0].type == facts.RM_STARTED else 0


def _from_the_start(steps: list[Level], root: list[Level], span: Span) -> list[Level]:
    """A queue whose usage is known when it appears had none before, as long as the cluster's was known."""
    first = steps[0]
    before = [Level(span.from_ms, 0), *(step for step in root if step.ms < first.ms)]
    return [Level(step.ms, None if None in (step.used_mb, first.used_mb) else 0) for step in before] + steps


def _held_by_queue(reader: Reader, span: Span) -> dict[str, _Changes]:
    """From the rows of containers and reservations. A queue has those of the queues below it."""
    sql = f"""SELECT id, queue, {in_ms("ended")} AS ended, {in_ms("am_granted")} AS am_granted FROM apps
        WHERE coalesce(ended, ?1) >= ?1 AND coalesce(submitted, ?2) <= ?2"""
    apps = reader.rows(sql, utc_text(max(span.from_ms - _OUTLIVING_MS, 0)), utc_text(span.to_ms))
    ends = {app["id"]: app["ended"] for app in apps}
    containers, reservations = containers_by_app(reader, ends), reservations_by_app(reader, ends)
    placings = grouped(reader.find(facts.APP_PLACED, facts.APP_MOVED, about=ends), lambda event: event.subject)
    paths = paths_by_name(reader)
    changes: dict[str, _Changes] = defaultdict(lambda: _Changes(Counter(), Counter(), Counter()))
    for app in apps:
        own = containers[app["id"]]
        held: list[tuple[int, int, float | None, bool]] = [(*charge[:3], False) for charge in own.charges]
        held += [(from_ms, to_ms, None, False) for from_ms, to_ms in own.unsized]
        held += [(one.from_ms, one.to_ms, one.memory_mb, one.is_estimate) for one in reservations.get(app["id"], ())]
        queues = queues_over_time(app, placings.get(app["id"], []), paths)
        moves = [max(ms, span.from_ms) for ms, _ in queues[1:]]
        for (_, queue), since_ms, until_ms in zip(queues, [span.from_ms, *moves], [*moves, END], strict=True):
            above = [changes[path] for path in lineage(queue)]
            for from_ms, to_ms, memory_mb, is_estimate in held:
                if (from_ms := max(from_ms, since_ms)) < (to_ms := min(to_ms, until_ms)):
                    for one in above:
                        _add(one.memory_mb, from_ms, to_ms, round(memory_mb or 0))
                        if memory_mb is None or is_estimate:
                            _add(one.estimates if is_estimate else one.unsized, from_ms, to_ms, 1)
    return changes


def _add(changes: Counter[int], from_ms: int, to_ms: int, amount: int) -> None:
    changes[from_ms] += amount
    changes[to_ms] -= amount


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


def _with_sums(steps: list[Level], held: _Changes, holes: list[tuple[int, int]], is_whole: bool) -> Iterator[Level]:
    """The times at which the state has no usage are often the busy ones, so leaving them out would flatter a queue.

    The rows are whole if the log has the RM's start, or their sum was the state's usage when it last had one.
    """
    known, opened = {step.ms: step for step in steps}, Counter[int]()
    for from_ms, to_ms in holes:
        _add(opened, from_ms, to_ms, 1)
    level, held_mb, unsized, estimates, in_holes = steps[0], 0, 0, 0, 0
    for ms in sorted({*known, *held.memory_mb, *opened}):
        level, held_mb, in_holes = known.get(ms, level), held_mb + held.memory_mb[ms], in_holes + opened[ms]
        unsized, estimates = unsized + held.unsized[ms], estimates + held.estimates[ms]
        ms = max(ms, steps[0].ms)
        if level.used_mb is not None:
            is_whole = level.used_mb == held_mb
            if ms == level.ms:
                yield level
        elif in_holes:
            is_whole = False
            yield Level(ms, None)
        else:
            doubt: Doubt = "at-least" if unsized or not is_whole else "about" if estimates else None
            yield Level(ms, held_mb, level.pending_mb, doubt)


def _outages(reader: Reader, span: Span) -> list[tuple[int, int]]:
    sql = f"SELECT DISTINCT {in_ms('time')} AS ms FROM main.inferred_transitions WHERE new_state = 'FORGOTTEN'"
    restarts = sorted(row["ms"] for row in reader.rows(sql) if row["ms"] > span.from_ms)
    return [(max(heard, span.from_ms), ms) for ms in restarts if (heard := last_heard(reader, ms)) < ms]


def _without(outages: list[tuple[int, int]], steps: list[Level]) -> list[Level]:
    """What ran when an RM fell silent for long may have ended at any time before the next one started."""
    for from_ms, to_ms in outages:
        before = [step for step in steps if step.ms <= from_ms]
        if before and before[-1].used_mb:
            steps = [*before, Level(from_ms, None), *(step for step in steps if step.ms >= to_ms)]
    return steps
