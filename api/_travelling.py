"""Moving through the log."""

from os import PathLike

from clew._base import StoreBase, When
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay.when import resolve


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

        With `against`, they lead from this store at `start` to the other one at `end`, or at `start` too. With
        `against` and no moment, the result is the first event at which the two logs differ.
        """
        from clew.replay import diff

        with self._reading() as reader:
            if against is None:
                if start is None and end is None:
                    raise ClewError("give a moment to compare, or another store")
                return diff.diff(reader, resolve(reader, start), resolve(reader, end))
            with (against if isinstance(against, StoreBase) else StoreBase(against))._reading() as other:
                if start is None and end is None:
                    return diff.first_difference(reader, other)
                return diff.diff_stores(reader, resolve(reader, start), other, resolve(other, end or start))
