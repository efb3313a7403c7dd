"""Goes forward through the replay order by time, to find the places of events that come from several sources."""

import sqlite3
from collections.abc import Iterable


class TimeCursor:
    """`last` is the event that it has reached. Events may be placed after that one while it goes on."""

    def __init__(self, connection: sqlite3.Connection, after: int, following: Iterable[tuple[int, int]]) -> None:
        self.last = after
        sql = "SELECT ms, seq FROM log_entries WHERE seq BETWEEN ? AND ?"
        self._ahead = (event for bounds in following for event in connection.execute(sql, bounds))
        self._next: tuple[int, int] | None = next(self._ahead, None)

    @property
    def next_ms(self) -> int | None:
        return self._next[0] if self._next else None

    def to(self, ms: int) -> list[int]:
        """Passes all that is not later. Returns those of this very millisecond."""
        found = []
        while self._next and self._next[0] <= ms:
            self.last = self._next[1]
            if self._next[0] == ms:
                found.append(self.last)
            self._next = next(self._ahead, None)
        return found
