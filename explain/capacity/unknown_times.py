"""What can be said of a queue's usage at the times for which the state has none."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from clew.core.state.cluster import ROOT
from clew.events import facts
from clew.events.log_facts import RM_LAUNCHED
from clew.events.observations import POLL_BEGAN, POLL_FAILED
from clew.explain.usage.containers import containers_by_app, in_ms, last_heard
from clew.replay.gaps import gaps, is_filtered
from clew.replay.windows import Span
from clew.store.reader import END, Reader

_BETWEEN_LINES_MS = 250


class Level(NamedTuple):
    """From this time on. None is unknown."""

    ms: int
    used_mb: int | None
    pending_mb: int | None = None
    is_floor: bool = False  # It has only the containers whose size is known, and no reservations.


def filled(reader: Reader, span: Span, usage: dict[str, list[Level]]) -> dict[str, list[Level]]:
    """Each queue's steps, from the window's start to its end. Containers, holes and outages reach beyond that."""
    began_ms = _first_start_ms(reader)
    usage = {path: _settled(steps, began_ms) for path, steps in usage.items()}
    whole = {path: _from_the_start(steps, usage[ROOT], span) for path, steps in usage.items()}
    if any(step.used_mb is None for steps in whole.values() for step in steps) and not is_filtered(reader):
        held, holes = _held_by_containers(reader, span), _holes(reader, span)
        whole = {path: list(_with_floor(steps, held[path], holes)) for path, steps in whole.items()}
    outages = _outages(reader, span)
    return {path: [one for one in _without(outages, steps) if one.ms <= span.to_ms] for path, steps in whole.items()}


def _first_start_ms(reader: Reader) -> int:
    """If the log begins with an RM's banner, the time before which no RM scheduled anything. Else 0."""
    first = reader.find(RM_LAUNCHED, facts.RM_STARTED, facts.CONTAINER_STATE, facts.APP_STATE, POLL_BEGAN, limit=1)
    if not first or first[0].type != RM_LAUNCHED:
        return 0
    started = reader.find(facts.RM_STARTED, facts.CONTAINER_STATE, limit=1)
    return started[0].ms if started and started[0].type == facts.RM_STARTED else 0


def _settled(steps: list[Level], began_ms: int) -> list[Level]:
    """A log gives a container's size a line after its grant. Usage is not unknown for that, nor before the RM runs."""
    settled = [Level(step.ms, 0) if step.ms < began_ms else step for step in steps]
    for index in reversed(range(len(steps) - 1)):
        step, following = settled[index], settled[index + 1]
        if step.used_mb is None and following.ms - step.ms <= _BETWEEN_LINES_MS:
            settled[index] = following._replace(ms=step.ms)
    return settled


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
