"""The debugger's position in a log."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clew._state import State
from clew.events.shapes import Data
from clew.replay.debugger.session import Session
from clew.replay.when import When


class Cursor:
    """A position just after one event, which moves in both directions. `Store.debug` makes one.

    Every move returns the stop: the event's `seq`, `time`, `type`, `subject`, `data`, `source`, `line` and `text`; in
    a run, the `command` that caused it; the `changes` that it made, as in `Store.diff`; the breakpoints that were
    `hit`; all `watches`, before and after it; and a `note` if the move ran into an end. A call that raises leaves the
    position as it was.

    A value is `ID.COLUMN`, such as `root.etl.used_mb`, an id for its whole row, a property's name, or a query.
    """

    def __init__(self, path: Path, at: When) -> None:
        self._session = Session(path, at)

    def __repr__(self) -> str:
        return f"<clew.Cursor at {self.time}, event {self.seq}>"

    @property
    def stop(self) -> Data:
        """What the last move returned."""
        return self._session.stop

    @property
    def seq(self) -> int | None:
        """The number of the event here; None before the first."""
        return self._session.seq

    @property
    def time(self) -> str | None:
        """Its time, in UTC."""
        return self._session.time

    def goto(self, when: When | int) -> Data:
        """Takes a WHEN, an event's number, `start`, `end`, or an offset such as `+30s` or `-5m`."""
        return self._session.goto(when)

    def step(self, count: int = 1, of: str | None = None) -> Data:
        """Goes so many events on, or back if negative. With `of`, it counts only those in that thing's history."""
        return self._session.step(count, of)

    def next_change(self, count: int = 1) -> Data:
        """Like `step`, but passes over events that change no table, or only limits."""
        return self._session.next_change(count)

    def resume(self, backwards: bool = False) -> Data:
        """Runs to the nearest event that hits a breakpoint or changes a watched value, or else to that end."""
        return self._session.resume(backwards)

    def last_change(self, value: str) -> Data:
        """Goes to the event that gave the value what it has now. Repeated, it goes on to the change before."""
        return self._session.last_change(value)

    def cause(self) -> Data:
        """Goes from a fact to the command that caused it."""
        return self._session.cause()

    def add_breakpoint(self, condition: str) -> int:
        """Takes any mix of a type (`container.*`), an id and a transition (`RUNNING->LOST`, `->KILLED`), or a query,
        which stops where it begins to return a row. Returns the number that `delete` takes."""
        return self._session.add_breakpoint(condition)

    def watch(self, value: str) -> int:
        """Stops wherever the value changes. Returns the number that `delete` takes."""
        return self._session.watch(value)

    def delete(self, number: int | None = None) -> None:
        """Removes a breakpoint or a watch, or all of them."""
        self._session.delete(number)

    def breakpoints(self) -> list[Data]:
        """Each breakpoint and watch, with its `number`, `kind` and `on`."""
        return self._session.breakpoints()

    def value(self, value: str) -> Any:
        """What the value is here. None if it is unknown, or its thing does not exist yet."""
        return self._session.value(value)

    def state(self) -> "State":
        """The cluster at this position, as a `State`."""
        return State(self._session.path, self._session.when)

    def sql(self, sql: str, parameters: Mapping[str, object] | None = None) -> list[Data]:
        """Runs a read-only query on the tables as they are here."""
        return self._session.sql(sql, parameters)
