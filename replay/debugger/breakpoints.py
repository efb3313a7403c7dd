"""Breakpoints and watches: each names the steps at which the debugger stops, the same in both directions."""

import re
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from difflib import get_close_matches
from fnmatch import filter as matching
from functools import partial
from itertools import islice
from typing import NamedTuple

from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE
from clew.events.errors import ClewError
from clew.replay.changes.differences import COMPARED
from clew.replay.changes.live_rows import LiveTables
from clew.replay.changes.row_sources import LIMITS
from clew.replay.debugger.values import QUERY, Value, read_comparison
from clew.replay.histories.history import Entry, timeline
from clew.replay.loop import Progress
from clew.replay.names import Thing, identify
from clew.replay.sql import dependencies
from clew.replay.sql.searching import StateAt, onsets, results
from clew.replay.wording import STATE_CHANGES
from clew.store.reader import Reader
from clew.store.search import Having

STATES = frozenset({"FORGOTTEN", *(state for one in (APP, ATTEMPT, CONTAINER, NODE) for state in one.states)})

_FIRST_WINDOW = 256

Steps = Generator[int, None, None]


class Span(NamedTuple):
    """The steps after `after`, up to `last`, and the means to search them."""

    reader: Reader
    state_at: StateAt
    after: int
    last: int
    progress: Progress | None = None


class Breakpoint(NamedTuple):
    name: str
    steps: Callable[[Span], Steps]  # In rising order.
    value: Value | None = None


def stops(
    breakpoints: Sequence[Breakpoint], span: Span, forwards: bool, most: int = 1
) -> list[tuple[int, list[Breakpoint]]]:
    """The nearest steps at which any of them stops, from the span's start or from its end, each with all that do.

    It looks in windows that double, so that a near stop is found quickly whatever the other breakpoints cost.
    """
    found: list[tuple[int, list[Breakpoint]]] = []
    after, last, width = span.after, span.last, _FIRST_WINDOW
    while after < last and len(found) < most:
        if forwards:
            window = span._replace(after=after, last=(after := min(last, after + width)))
        else:
            window = span._replace(last=last, after=(last := max(after, last - width)))
        hits: dict[int, list[Breakpoint]] = {}
        for one in breakpoints:
            with closing(one.steps(window)) as steps:
                for step in islice(steps, most) if forwards else deque(steps, most):
                    hits.setdefault(step, []).append(one)
        found += [(step, hits[step]) for step in sorted(hits, reverse=not forwards)]
        width *= 2
    return found[:most]


def breakpoint_on(reader: Reader, text: str) -> Breakpoint:
    """A query, a comparison, or any mix of an event type, an id and a transition, all of which have to fit."""
    if QUERY.match(text):
        return Breakpoint(text.strip(), partial(_condition_steps, dependencies.condition(reader, text)))
    if comparison := read_comparison(reader, text):
        return Breakpoint(comparison.name, partial(_condition_steps, comparison.query))
    words = re.sub(r"\b([A-Z_]+) (?:->|→) ([A-Z_]+)\b", r"\1->\2", text).replace("→", "->").split()
    moves = [word for word in words if "->" in word or word in STATES]
    patterns = [word for word in words if word not in moves and _types(word)]
    name = " ".join(word for word in words if word not in moves and word not in patterns)
    if not words or len(moves) > 1:
        raise ClewError("a breakpoint needs an event type, an id, one transition such as ->KILLED, or a condition")
    types = {kind for pattern in patterns for kind in _types(pattern)}
    move = _read_move(moves[0]) if moves else None
    thing = _identify(reader, name) if name else None
    title = " ".join([*([thing.id] if thing else []), *patterns, *(["->".join(move)] if move else [])])
    if thing is None:
        return Breakpoint(title, partial(_event_steps, types, move))
    return Breakpoint(title, _ThingSteps(thing, types, move))


def watch_on(value: Value) -> Breakpoint:
    return Breakpoint(value.name, partial(_value_steps, value.query), value)


def events_of(thing: Thing) -> Breakpoint:
    return Breakpoint(f"event of {thing.id}", _ThingSteps(thing, set(), None))


def any_change() -> Breakpoint:
    return Breakpoint("change to a table", _changing_steps)


def event_types() -> list[str]:
    from clew.events.catalogue import CATALOGUE

    return list(CATALOGUE)


def _types(pattern: str) -> list[str]:
    return matching(event_types(), pattern)


def _identify(reader: Reader, name: str) -> Thing:
    try:
        return identify(reader, name)
    except ClewError as error:
        groups = {f"{kind.partition('.')[0]}.*" for kind in event_types()}
        near = get_close_matches(name[:100], [*event_types(), *STATES, *groups], n=1, cutoff=0.7)
        if near := [name.upper()] if name.upper() in STATES else near:
            raise ClewError(f"{name!r} is no event type, state or id; did you mean {near[0]}?") from error
        raise


def _read_move(word: str) -> tuple[str, str]:
    """An empty side stands for any state."""
    old, _, new = word.upper().replace("*", "").rpartition("->")
    for state in (old, new):
        if state and state not in STATES:
            near = get_close_matches(state, STATES, n=1)
            raise ClewError(f"there is no state {state}" + (f"; did you mean {near[0]}?" if near else ""))
    return old, new


def _condition_steps(query: dependencies.Query, span: Span) -> Steps:
    with closing(onsets(span.reader, query, span.state_at, span.after, span.last, span.progress)) as steps:
        yield from (step for step in steps if step > span.after)


def _value_steps(query: dependencies.Query, span: Span) -> Steps:
    with closing(results(span.reader, query, span.state_at(span.after), span.last, span.progress)) as changes:
        yield from (step for step, _ in changes if step > span.after)


def _changing_steps(span: Span) -> Steps:
    wanted = [(table.name, set(table.columns) - LIMITS) for table in COMPARED]
    live = LiveTables(span.reader, span.state_at(span.after), wanted)
    for changes in live.follow(span.last, progress=span.progress):
        # A resize that settles leaves one group and joins another, but its row is the same.
        if any(name != "resizes" or (group and rows) for name, group, rows in changes):
            yield live.cluster.step


def _event_steps(types: set[str], move: tuple[str, str] | None, span: Span) -> Steps:
    reader, (old, new) = span.reader, move or ("", "")
    field, state = ("new", new) if new else ("old", old)
    kinds = (types or STATE_CHANGES) & STATE_CHANGES if move else types
    wanted = [Having(kind, field, [state]) if state else kind for kind in kinds]
    events = reader.find(*wanted, after_step=span.after, to_step=span.last) if wanted else []
    seqs = {event.seq for event in events if old in ("", event.data.get("old"))}
    if move and not types:
        sql = "SELECT seq FROM main.inferred_transitions WHERE ? IN ('', old_state) AND ? IN ('', new_state)"
        within = " AND settled > ? AND settled <= ?"
        seqs.update(seq for (seq,) in reader.connection.execute(sql + within, (old, new, span.after, span.last)))
    yield from sorted(reader.step_of(seq) or 0 for seq in seqs)


class _ThingSteps:
    """Alone, an id stands for its timeline. A type reaches its containers too, and a bare transition only itself."""

    def __init__(self, thing: Thing, types: set[str], move: tuple[str, str] | None) -> None:
        self._thing, self._types, self._move = thing, types, move
        self._digest, self._steps = "", list[int]()

    def __call__(self, span: Span) -> Steps:
        reader = span.reader
        if (digest := reader.digest()) != self._digest:
            entries = timeline(reader, self._thing, containers=bool(self._types), folded=False)
            seqs = {entry.event.seq for entry in entries if self._fits(entry)}
            self._digest, self._steps = digest, sorted(reader.step_of(seq) or 0 for seq in seqs)
        yield from (step for step in self._steps if span.after < step <= span.last)

    def _fits(self, entry: Entry) -> bool:
        if self._types and entry.event.type not in self._types:
            return False
        if self._move is None:
            return bool(self._types) or not entry.routine
        if not self._types and entry.subject != self._thing.id and self._thing.kind not in ("host", "queue"):
            return False
        old, new = self._move
        return bool(entry.new_state) and old in ("", entry.old_state) and new in ("", entry.new_state)
