"""The debugger's position in a log."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from clew._base import When
from clew.core.projections.tables import TABLES
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.events.times import utc_ms
from clew.replay.debugger import breakpoints
from clew.replay.debugger.breakpoints import Span, Trap
from clew.replay.debugger.checkpoints import Checkpoints, step_at
from clew.replay.debugger.completions import completions
from clew.replay.debugger.stops import describe_stop, value_in
from clew.replay.debugger.values import read_value
from clew.replay.history import event_row
from clew.replay.names import identify
from clew.replay.when import Position, resolve
from clew.store.derived import VIEWS
from clew.store.reader import END, Reader

if TYPE_CHECKING:
    from clew._state import State
    from clew._store import Store

_OFFSET = re.compile(r"([+-]\d{1,12}(?:\.\d+)?) ?(ms|s|m|min|h)")
_UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "min": 60_000, "h": 3_600_000}


class Cursor:
    """A position just after one event, which moves in both directions. `Store.debug` makes one.

    Every move returns the stop: the event's `seq`, `time`, `type`, `subject`, `data`, `source`, `line` and `text`; in
    a run, the `command` that caused it; the `changes` that it made, as in `Store.diff`; the breakpoints that were
    `hit`; all `watches`, before and after it; and a `note` if the move ran into an end. A call that raises leaves the
    position as it was.

    A value is `ID.COLUMN`, such as `root.etl.used_mb`, an id for its whole row, a property's name, or a query.
    """

    _tables = (*TABLES, *VIEWS)

    def __init__(self, store: "Store", at: When) -> None:
        self._store, self._digest, self._step = store, "", 0
        self._checkpoints = Checkpoints()
        self._traps: dict[int, Trap] = {}
        self._traps_made = 0
        self._timelines: dict[str, Trap] = {}
        self._blamed: tuple[str, int] | None = None
        self._progress: Callable[[float], None] | None = None
        self._stop: Data = {"seq": None, "time": None}
        self.goto(at)

    def __repr__(self) -> str:
        return f"<clew.Cursor at {self.time}, event {self.seq}>"

    @property
    def stop(self) -> Data:
        """What the last move returned."""
        return self._stop

    @property
    def seq(self) -> int | None:
        """The number of the event here; None before the first."""
        seq: int | None = self._stop["seq"]
        return seq

    @property
    def time(self) -> str | None:
        """Its time, in UTC."""
        time: str | None = self._stop["time"]
        return time

    def goto(self, when: When | int) -> Data:
        """Takes a WHEN, an event's number, `start`, `end`, or an offset such as `+30s` or `-5m`."""
        with self._reading() as reader:
            if isinstance(when, str) and (offset := _OFFSET.fullmatch(when.strip())):
                first, last = reader.span() or (0, 0)
                ms = (utc_ms(self.time) if self.time else first) + round(float(offset[1]) * _UNIT_MS[offset[2]])
                position = Position(ms=ms, note=None if first <= ms <= last else _end_note(ms > last))
            else:
                position = resolve(reader, f"@{when}" if isinstance(when, int) else when)
            return self._move(reader, step_at(reader, position), note=position.note)

    def step(self, count: int = 1, of: str | None = None) -> Data:
        """Goes so many events on, or back if negative. With `of`, it counts only those in that thing's history."""
        with self._reading() as reader:
            if of is not None:
                thing = identify(reader, of)
                return self._count(reader, self._timelines.setdefault(thing.id, breakpoints.events_of(thing)), count)
            step = min(max(self._step + count, 0), reader.last_step())
            return self._move(reader, step, note=None if step == self._step + count else _end_note(count > 0))

    def next_change(self, count: int = 1) -> Data:
        """Like `step`, but passes over events that change no table, or only limits."""
        with self._reading() as reader:
            return self._count(reader, breakpoints.any_change(), count)

    def resume(self, backwards: bool = False) -> Data:
        """Runs to the nearest event that hits a breakpoint or changes a watched value, or else to that end."""
        with self._reading() as reader:
            found = breakpoints.stops(list(self._traps.values()), self._span(reader, not backwards), not backwards)
            if not found:
                return self._move(reader, 0 if backwards else reader.last_step(), note=_end_note(not backwards))
            return self._move(reader, *found[0])

    def last_change(self, value: str) -> Data:
        """Goes to the event that gave the value what it has now. Repeated, it goes on to the change before."""
        with self._reading() as reader:
            trap = breakpoints.watch_on(read_value(reader, value))
            last = self._step - (self._blamed == (trap.name, self._step))
            found = breakpoints.stops([trap], self._span(reader, False, last + 1), forwards=False)
            if not found:
                return self._move(reader, self._step, note=f"no earlier event changed {trap.name}")
            stop = self._move(reader, *found[0])
            self._blamed = trap.name, self._step
            return stop

    def cause(self) -> Data:
        """Goes from a fact to the command that caused it."""
        with self._reading() as reader:
            if reader.source == "import":
                raise ClewError("an RM's log has facts, but not the commands behind them; `why ID` infers a cause")
            if not (cause := self._stop["cause"]):
                raise ClewError(f"event {self.seq} is itself a command" if self.seq else "there is no event yet")
            return self._move(reader, reader.step_of(cause) or 0)

    def add_breakpoint(self, condition: str) -> int:
        """Takes any mix of a type (`container.*`), an id and a transition (`RUNNING->LOST`, `->KILLED`), or a query,
        which stops where it begins to return a row. Returns the number that `delete` takes."""
        with self._reading() as reader:
            return self._add(breakpoints.breakpoint_on(reader, condition))

    def watch(self, value: str) -> int:
        """Stops wherever the value changes. Returns the number that `delete` takes."""
        with self._reading() as reader:
            watched = read_value(reader, value)
            value_in(reader, watched, self._checkpoints.state(reader, self._step))
            return self._add(breakpoints.watch_on(watched))

    def delete(self, number: int | None = None) -> None:
        """Removes a breakpoint or a watch, or all of them."""
        if number is None:
            self._traps.clear()
        elif self._traps.pop(number, None) is None:
            raise ClewError(f"there is no breakpoint or watch {number}")

    def breakpoints(self) -> list[Data]:
        """Each breakpoint and watch, with its `number`, `kind` and `on`."""
        return [
            {"number": number, "kind": "watch" if trap.value else "breakpoint", "on": trap.name}
            for number, trap in self._traps.items()
        ]

    def value(self, value: str) -> Any:
        """What the value is here. None if it is unknown, or its thing does not exist yet."""
        with self._reading() as reader:
            return value_in(reader, read_value(reader, value), self._checkpoints.state(reader, self._step))

    def state(self) -> "State":
        """The cluster at this position, as a `State`."""
        return self._store.state(self._when)

    def sql(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[Data]:
        """Runs a read-only query on the tables as they are here."""
        return self._store.sql(sql, self._when, parameters)

    @property
    def _when(self) -> str:
        return f"@{self.seq or 0}"

    def _around(self, count: int) -> list[Data]:
        with self._reading() as reader:
            after = max(self._step - count // 2 - 1, 0)
            return [event_row(reader, event, text=False) for event in list(reader.events(after, after + count))]

    def _words(self, prefix: str, kinds: Sequence[str]) -> list[str]:
        with self._store._reading() as reader:
            return completions(reader, prefix, kinds)

    def _identify(self, name: str) -> str:
        with self._store._reading() as reader:
            return identify(reader, name).id

    def _add(self, trap: Trap) -> int:
        self._traps_made += 1
        self._traps[self._traps_made] = trap
        return self._traps_made

    def _count(self, reader: Reader, trap: Trap, count: int) -> Data:
        found = breakpoints.stops([trap], self._span(reader, count > 0), count > 0, min(abs(count), END))
        note = f"there is no {'later' if count > 0 else 'earlier'} {trap.name}" if len(found) < abs(count) else None
        return self._move(reader, found[-1][0] if found else self._step, note=note)

    def _span(self, reader: Reader, forwards: bool, step: int | None = None) -> Span:
        """All the steps on one side of this one."""
        here, report = self._step if step is None else step, self._progress
        after, last = (here, reader.last_step()) if forwards else (0, max(here - 1, 0))
        farthest = 0

        def progress(reached: int) -> None:
            nonlocal farthest
            farthest = max(farthest, abs(reached - here))
            if report:
                report(farthest / max(last - after, 1))

        return Span(reader, partial(self._checkpoints.state, reader), after, last, progress)

    def _move(self, reader: Reader, step: int, hit: Sequence[Trap] = (), note: str | None = None) -> Data:
        self._checkpoints.prepare(reader, step, hurried=abs(step - self._step) <= 1)
        numbered: list[tuple[int | None, Trap]] = list(self._traps.items())
        numbered += [(None, trap) for trap in hit if trap.name not in [one.name for one in self._traps.values()]]
        stop = describe_stop(reader, self._checkpoints, step, numbered)
        stop |= {"hit": [row for row in self.breakpoints() if self._traps[row["number"]] in hit], "note": note}
        self._step, self._stop, self._blamed = step, stop, self._blamed if step == self._step else None
        return stop

    @contextmanager
    def _reading(self) -> Iterator[Reader]:
        with self._store._reading() as reader:
            if (digest := reader.digest()) != self._digest:  # An import may have put older events before this one.
                if self.seq and self.time:
                    self._step = reader.step_of(self.seq) or step_at(reader, Position(ms=utc_ms(self.time)))
                self._digest, self._checkpoints = digest, Checkpoints()
            yield reader


def _end_note(forwards: bool) -> str:
    return f"this is the {'end' if forwards else 'start'} of the log"
