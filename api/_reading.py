"""The cluster at a moment."""

from typing import Unpack

from clew._base import StoreBase, When
from clew._state import State
from clew.events.shapes import Data
from clew.replay.filters import Filters


class Reading(StoreBase):
    def state(self, at: When = None) -> State:
        """The cluster at a time or `@SEQ`; by default at the end of the log."""
        return State(self, at)

    def queues(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).queues(...)`, as are the next four."""
        return self.state(at).queues(**filters)

    def nodes(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        return self.state(at).nodes(**filters)

    def apps(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        return self.state(at).apps(**filters)

    def containers(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        return self.state(at).containers(**filters)

    def attributes(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        return self.state(at).attributes(**filters)

    def rebuild(self) -> int:
        """Drops everything that is derived, and replays the log. Returns the number of events."""
        from clew.replay.recorder import rebuild

        return rebuild(self.path)
