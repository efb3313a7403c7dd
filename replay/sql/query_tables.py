"""The tables that one query reads, moving through the log a row at a time."""

from collections.abc import Iterable
from typing import Self

from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster, Row
from clew.replay.changes.live_rows import LiveRows, LiveTables, RowChange
from clew.replay.sql.dependencies import Query
from clew.store.derived.projections import REVIVABLE, overlay
from clew.store.derived.temp_tables import TempTables, show_present
from clew.store.reader import Reader

_WORTH_AN_INDEX = {"id", "app", "attempt", "node", "state", "queue", "container", "host", "subject"}
_ALWAYS_SMALL = ("queues", "queue_users", "settings")


class QueryTables:
    """With `keep_all`, no row is ever removed: at a step they hold every row that they have held since the start."""

    def __init__(self, reader: Reader, query: Query, cluster: Cluster, keep_all: bool = False) -> None:
        self._connection, self._keep_all = reader.connection, keep_all
        self.live = LiveTables(reader, cluster, query.columns.items(), query.only_id)
        self._sizes = {(one.name, group): len(rows) for one in self.live.tables for group, rows in one.groups.items()}
        self._temp = TempTables(reader.connection, cluster.step)
        self.move_to = self._temp.move_to
        for table in self.live.tables:
            self._fill(table)
        if query.reads_log:
            self._temp.show_log()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._connection.in_transaction:  # An interrupted write rolls everything back.
            show_present(self._connection)

    def change(self, changes: Iterable[RowChange]) -> None:
        for name, group, rows in changes:
            self._temp.put(name, [(group, part, *row) for part, row in enumerate(rows)])
            if group is not None:
                if len(rows) < self._sizes.get((name, group), name in REVIVABLE):
                    self._temp.remove(name, group, len(rows))
                if name not in REVIVABLE:
                    self._sizes[name, group] = len(rows)

    def keep(self, name: str, first_steps: dict[Row, int]) -> None:
        self._temp.put(name, [(None, step, *row) for row, step in first_steps.items()])

    def _fill(self, table: LiveRows) -> None:
        name = table.name
        self._temp.copy(name, table.columns, self.live.only, dated=self._keep_all)
        if name in REVIVABLE:  # Rows that had settled by now, but whose ids come back later.
            waiting = overlay(self._connection, TABLES[name]._replace(live=lambda _: ()), self.live.cluster)
            self._temp.put(name, [(row[0], 0, *table.projected(row)) for row in waiting])
        live = [(group, part, row) for group, rows in table.groups.items() for part, row in enumerate(rows)]
        self._temp.put(name, [(group, 0 if self._keep_all else part, *row) for group, part, row in live])
        if name not in _ALWAYS_SMALL and (not self._keep_all or len(self.live.tables) > 1):
            self._temp.index(name, _WORTH_AN_INDEX.intersection(table.columns))
