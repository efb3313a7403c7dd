"""The cluster at one moment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Unpack

from clew._base import StoreBase, When
from clew.core.projections.tables import TABLES
from clew.events.shapes import Data
from clew.events.times import utc_text
from clew.replay import moments
from clew.replay.overview import overview
from clew.replay.sql.filters import Filters, filtered_rows
from clew.replay.when import Position, resolve
from clew.store.reader import Reader

_LISTED = ("containers", "attempts", "apps", "nodes", "queues", "queue_users", "resizes", "attributes")


class State:
    """The cluster at one moment. `Store.state` makes one.

    `seq` and `time` (UTC) name the last event that it includes, and `note` warns of a moment outside the log.

    Each list has a dict for each row, with None for what is unknown. The filters are `state` (one or a list), `queue`,
    `user`, `node`, `app` and `live=True`, and mean what the options of `clew containers` do.
    """

    def __init__(self, store: StoreBase, at: When) -> None:
        self._store = store
        with store._reading() as reader:
            position = resolve(reader, at)
            self._cluster, self._digest, self._zone = moments.cluster_at(reader, position), reader.digest(), reader.zone
        self.note: str | None = position.note
        self.seq: int | None = self._cluster.seq if self._cluster.step else None
        self.time: str | None = utc_text(self._cluster.ms) if self._cluster.step else None

    def __repr__(self) -> str:
        return f"<clew.State at {self.time}, event {self.seq}>"

    def as_dict(self) -> dict[str, list[Data]]:
        """Lists of rows by table, as `clew state --json` prints them. The order of importing makes no difference."""
        with self._showing(_LISTED) as reader:
            tables = {name: moments.table_rows(reader, name) for name in _LISTED}
        resizes = [{key: value for key, value in row.items() if key != "seq"} for row in tables["resizes"]]
        return tables | {"resizes": sorted(resizes, key=lambda row: (row["requested"], row["container"]))}

    def queues(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes `queue` and `user`."""
        return self._rows("queues", filters)

    def nodes(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes every filter. `queue`, `user` and `app` keep the nodes that hold such containers."""
        return self._rows("nodes", filters)

    def apps(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes every filter. `node` keeps the applications that have had a container there."""
        return self._rows("apps", filters)

    def containers(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes every filter."""
        return self._rows("containers", filters)

    def attributes(self, **filters: Unpack[Filters]) -> list[Data]:
        """Takes `node`."""
        return self._rows("attributes", filters)

    def _rows(self, table: str, filters: Filters) -> list[Data]:
        with self._showing(()) as reader:
            return filtered_rows(reader, self._cluster, table, filters)

    def _columns(self, table: str) -> Sequence[str]:
        return TABLES[table].columns

    def _overview(self) -> Data:
        with self._showing(()) as reader:
            return overview(reader, self._cluster)

    @contextmanager
    def _showing(self, tables: Sequence[str]) -> Iterator[Reader]:
        with self._store._reading() as reader:
            if (digest := reader.digest()) != self._digest:  # An import may have put older events before this moment.
                step = reader.step_of(self._cluster.seq) if self._cluster.step else 0
                position = Position(ms=self._cluster.ms) if step is None else Position(step=step)
                self._cluster, self._digest = moments.cluster_at(reader, position), digest
            moments.show(reader, self._cluster, tables)
            yield reader
