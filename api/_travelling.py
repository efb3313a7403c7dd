"""Moving through the log."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, cast

from clew._base import StoreBase, When
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay.when import resolve

if TYPE_CHECKING:
    from clew._cursor import Cursor
    from clew._store import Store


class Travelling(StoreBase):
    def history(self, id: str, *, containers: bool = False) -> Data:
        """The timeline of an application, attempt, container, node, host or queue: `id`, `kind` and `events`.

        An application's has its attempts and their AM containers; `containers` adds every other container.
        """
        return self._history(id, containers, texts=True)

    def _history(self, id: str, containers: bool, texts: bool) -> Data:
        from clew.replay.history import history
        from clew.replay.names import identify

        with self._reading() as reader:
            return history(reader, identify(reader, id), containers, texts)

    def diff(
        self, start: When = None, end: When = None, *, against: "str | PathLike[str] | StoreBase | None" = None
    ) -> Data:
        """The `changes` to the tables from one moment to another, largest first. A moment left out is the log's end.

        `against` is another store. The changes then lead from this one at `start` to that one at `end`, which defaults
        to `start`. With `against` and no moment, it returns `same`, `shared_events`, and the first `event` here that
        differs from the `other`.
        """
        return self._diff(start, end, against, None)

    def _diff(
        self, start: When, end: When, against: "str | PathLike[str] | StoreBase | None", most: int | None
    ) -> Data:
        from clew.replay import diff

        with self._reading() as reader:
            if against is None:
                if start is None and end is None:
                    raise ClewError("give a moment to compare, or another store")
                return diff.diff(reader, resolve(reader, start), resolve(reader, end), most)
            with (against if isinstance(against, StoreBase) else StoreBase(against))._reading() as other:
                if start is None and end is None:
                    return diff.first_difference(reader, other)
                return diff.diff_stores(reader, resolve(reader, start), other, resolve(other, end or start), most)

    def bisect(
        self,
        sql: str,
        *,
        start: When = None,
        end: When = None,
        parameters: Mapping[str, object] | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> Data | None:
        """The first event after which the query returns a row, with the first `rows`; None if there is none.

        `already` is true if it had a row at `start`. `progress` is called now and then with the share searched.
        """
        from clew.replay.sql.bisect import bisect

        with self._reading() as reader:
            span = resolve(reader, start or "start"), resolve(reader, end)
            return bisect(reader, sql, *span, parameters or {}, progress)

    def debug(self, at: When = "start") -> "Cursor":
        """A cursor that steps through the log, forwards and backwards. It begins before the first event."""
        from clew._cursor import Cursor

        return Cursor(cast("Store", self), at)
