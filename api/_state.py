"""The cluster at one moment."""

from pathlib import Path
from typing import Unpack

from clew.events.shapes import Data
from clew.replay.as_of import StateAsOf
from clew.replay.sql.filters import Filters
from clew.replay.when import When


class State:
    """The cluster at one moment. `Store.state` makes one.

    `seq` and `time` (UTC) name the last event that it includes, and `note` warns of a moment outside the log.

    Each list has a dict for each row, with None for what is unknown. The filters are `state` (one or a list), `queue`,
    `user`, `node`, `app`, `live=True` and `sort`, and mean what the options of `clew containers` do.
    """

    def __init__(self, path: Path, at: When) -> None:
        self._state = StateAsOf(path, at)
        self.seq, self.time, self.note = self._state.seq, self._state.time, self._state.note

    def __repr__(self) -> str:
        return f"<clew.State at {self.time}, event {self.seq}>"

    def as_dict(self) -> dict[str, list[Data]]:
        """Lists of rows by table, as `clew state --json` prints them. The order of importing makes no difference."""
        return self._state.tables()

    def queues(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes `queue` and `user`."""
        return self._state.rows("queues", filters)

    def nodes(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes every filter. `queue`, `user` and `app` keep the nodes that hold such containers."""
        return self._state.rows("nodes", filters)

    def apps(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes every filter. `node` keeps the applications that have had a container there."""
        return self._state.rows("apps", filters)

    def containers(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes every filter."""
        return self._state.rows("containers", filters)

    def attributes(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes `node`."""
        return self._state.rows("attributes", filters)
