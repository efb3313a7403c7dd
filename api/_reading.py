"""The cluster at a moment."""

from importlib import import_module
from typing import Unpack

from clew._base import StoreBase, When
from clew._state import State
from clew.events.shapes import Data
from clew.replay.sql.filters import Filters
from clew.replay.when import resolve


class Reading(StoreBase):
    def state(self, at: When = None) -> State:
        """The cluster at a moment, as a `State`; by default at the end of the log."""
        return State(self, at)

    def queues(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).queues(...)`."""
        return self.state(at).queues(**filters)

    def nodes(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).nodes(...)`."""
        return self.state(at).nodes(**filters)

    def apps(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).apps(...)`."""
        return self.state(at).apps(**filters)

    def containers(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).containers(...)`."""
        return self.state(at).containers(**filters)

    def attributes(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).attributes(...)`."""
        return self.state(at).attributes(**filters)

    def _note(self, at: When) -> str | None:
        """The warning for a moment outside the log, without replaying to it."""
        with self._reading() as reader:
            return resolve(reader, at).note

    def serve(self, port: int = 8188, at: str | None = None) -> None:
        """Serves the page and the REST API on loopback until Ctrl-C. `at` fixes the moment of `/ws/v1/cluster`."""
        self.state(at)  # Refuses a bad store or time before anything listens.
        # The front end stands on this API, so it is found by name when it is needed.
        import_module("clew.web.server").Server(self, "127.0.0.1", port, at=at).run()

    def rebuild(self) -> int:
        """Drops everything that is derived, and replays the log. Returns the number of events."""
        from clew.replay.recorder import rebuild

        return rebuild(self.path)
