"""A debugging session: a position in the log, its breakpoints, and every way to move. `Cursor` documents the calls."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.events.text.times import utc_ms
from clew.replay.as_of import rows_as_of
from clew.replay.debugger.breakpoints import Breakpoint, Span, any_change, breakpoint_on, events_of, stops, watch_on
from clew.replay.debugger.checkpoints import Checkpoints
from clew.replay.debugger.completions import completions
from clew.replay.debugger.stops import describe_stop, value_in
from clew.replay.debugger.values import read_value
from clew.replay.histories.history import event_row
from clew.replay.names import identify
from clew.replay.opening import reading
from clew.replay.when import Position, When, offset_ms, resolve
from clew.store.reader import END, Reader


class Session:
    """`here` is the step of the last event applied. `progress` hears how far a search has come."""

    def __init__(self, path: Path, at: When) -> None:
        self.path, self.here, self.checkpoints = path, 0, Checkpoints()
        self.progress: Callable[[float], None] | None = None
        self.stop: Data = {}
        self.seq: int | None = None
        self.time: str | None = None
        self._commit: str | None = None
        self._breakpoints: dict[int, Breakpoint] = {}
        self._breakpoints_made = 0
        self._timelines: dict[str, Breakpoint] = {}
        self._blamed: tuple[str, int] | None = None
        self.goto(at)

    @property
    def when(self) -> str:
        return f"@{self.seq or 0}"

    def goto(self, when: When | int) -> Data:
        with self._reading() as reader:
            if isinstance(when, str) and (offset := offset_ms(when)) is not None:
                first, last = reader.span() or (0, 0)
                ms = (utc_ms(self.time) if self.time else first) + offset
                position = Position(ms=ms, note=None if first <= ms <= last else _end_note(ms > last))
            else:
                position = resolve(reader, f"@{when}" if isinstance(when, int) else when)
            return self._move(reader, reader.step_at(position.step, position.ms), note=position.note)

    def step(self, count: int = 1, of: str | None = None) -> Data:
        with self._reading() as reader:
            if of is not None:
                thing = identify(reader, of)
                return self._count(reader, self._timelines.setdefault(thing.id, events_of(thing)), count)
            step = min(max(self.here + count, 0), reader.last_step())
            return self._move(reader, step, note=None if step == self.here + count else _end_note(count > 0))

    def next_change(self, count: int = 1) -> Data:
        with self._reading() as reader:
            return self._count(reader, any_change(), count)

    def resume(self, backwards: bool = False) -> Data:
        with self._reading() as reader:
            found = stops(list(self._breakpoints.values()), self._span(reader, not backwards), not backwards)
            if not found:
                return self._move(reader, 0 if backwards else reader.last_step(), note=_end_note(not backwards))
            return self._move(reader, *found[0])

    def last_change(self, value: str) -> Data:
        with self._reading() as reader:
            point = watch_on(read_value(reader, value))
            last = self.here - (self._blamed == (point.name, self.here))
            found = stops([point], self._span(reader, False, last + 1), forwards=False)
            if not found:
                return self._move(reader, self.here, note=f"no earlier event changed {point.name}")
            stop = self._move(reader, *found[0])
            self._blamed = point.name, self.here
            return stop

    def cause(self) -> Data:
        with self._reading() as reader:
            if cause := self.stop["cause"]:
                return self._move(reader, reader.step_of(cause) or 0)
            if not self.checkpoints.state(reader, self.here or 1).known.scheduler:
                raise ClewError("an RM's log has facts, but not the commands behind them; `why ID` infers a cause")
            raise ClewError(f"event {self.seq} is itself a command" if self.seq else "there is no event yet")

    def add_breakpoint(self, condition: str) -> int:
        with self._reading() as reader:
            return self._add(breakpoint_on(reader, condition))

    def watch(self, value: str) -> int:
        with self._reading() as reader:
            watched = read_value(reader, value)
            value_in(reader, watched, self.checkpoints.around(reader, self.here)[1])
            return self._add(watch_on(watched))

    def delete(self, number: int | None = None) -> None:
        if number is None:
            self._breakpoints.clear()
        elif self._breakpoints.pop(number, None) is None:
            raise ClewError(f"there is no breakpoint or watch {number}")

    def breakpoints(self) -> list[Data]:
        return [
            {"number": number, "kind": "watch" if point.value else "breakpoint", "on": point.name}
            for number, point in self._breakpoints.items()
        ]

    def value(self, value: str) -> Any:
        with self._reading() as reader:
            return value_in(reader, read_value(reader, value), self.checkpoints.around(reader, self.here)[1])

    def sql(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[Data]:
        return rows_as_of(self.path, sql, self.when, parameters)

    def around(self, count: int) -> list[Data]:
        with self._reading() as reader:
            after = max(self.here - count // 2 - 1, 0)
            return [event_row(reader, event, text=False) for event in list(reader.events(after, after + count))]

    def completions(self, prefix: str, kinds: Sequence[str]) -> list[str]:
        with reading(self.path) as reader:
            return completions(reader, prefix, kinds)

    def identify(self, name: str) -> str:
        with reading(self.path) as reader:
            return identify(reader, name).id

    def _add(self, point: Breakpoint) -> int:
        self._breakpoints_made += 1
        self._breakpoints[self._breakpoints_made] = point
        return self._breakpoints_made

    def _count(self, reader: Reader, point: Breakpoint, count: int) -> Data:
        found = stops([point], self._span(reader, count > 0), count > 0, min(abs(count), END))
        note = f"there is no {'later' if count > 0 else 'earlier'} {point.name}" if len(found) < abs(count) else None
        return self._move(reader, found[-1][0] if found else self.here, note=note)

    def _span(self, reader: Reader, forwards: bool, step: int | None = None) -> Span:
        """All the steps on one side of this one."""
        here, report = self.here if step is None else step, self.progress
        after, last = (here, reader.last_step()) if forwards else (0, max(here - 1, 0))
        farthest = 0

        def progress(reached: int) -> None:
            nonlocal farthest
            farthest = max(farthest, abs(reached - here))
            if report:
                report(farthest / max(last - after, 1))

        return Span(reader, partial(self.checkpoints.state, reader), after, last, progress)

    def _move(self, reader: Reader, step: int, hit: Sequence[Breakpoint] = (), note: str | None = None) -> Data:
        self.checkpoints.prepare(reader, step, hurried=abs(step - self.here) <= 1)
        numbered: list[tuple[int | None, Breakpoint]] = list(self._breakpoints.items())
        numbered += [
            (None, point) for point in hit if point.name not in [one.name for one in self._breakpoints.values()]
        ]
        stop = describe_stop(reader, self.checkpoints, step, numbered)
        stop |= {"hit": [row for row in self.breakpoints() if self._breakpoints[row["number"]] in hit], "note": note}
        self.here, self.stop, self._blamed = step, stop, self._blamed if step == self.here else None
        self.seq, self.time = stop["seq"], stop["time"]
        return stop

    @contextmanager
    def _reading(self) -> Iterator[Reader]:
        with reading(self.path) as reader:
            if (commit := reader.last_commit()) != self._commit:  # An import may have put older events before this.
                if self.seq and self.time:
                    self.here = reader.step_of(self.seq) or reader.step_at(ms=utc_ms(self.time))
                self._commit, self.checkpoints = commit, Checkpoints()
            yield reader


def _end_note(forwards: bool) -> str:
    return f"this is the {'end' if forwards else 'start'} of the log"
