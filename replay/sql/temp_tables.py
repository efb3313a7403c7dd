"""TEMP tables that stand in for those that a query reads, and move through the log a row at a time."""

from collections.abc import Iterable
from types import TracebackType
from typing import Self

from clew.core.projections.tables import TABLES, column_type
from clew.core.state.cluster import Cluster, Row
from clew.replay.sql.dependencies import Probe
from clew.replay.tracking import Change, Follower
from clew.store.derived import VIEWS
from clew.store.projections import REVIVABLE, overlay, show_present
from clew.store.reader import STEP_OF_SEQ, Reader

_POSITION = "(SELECT step FROM clew_position)"
_WORTH_AN_INDEX = ("id", "app", "attempt", "node", "state", "queue", "container", "host", "subject")
_ALWAYS_SMALL = ("queues", "queue_users", "settings")


class Mirror:
    """Each row has a `slot`, its group, and a `part`, its place in the group.

    With `keep_all`, no row is ever removed, `part` is the step that brought it, and the tables at a position hold
    every row that they have held since the start.
    """

    def __init__(self, reader: Reader, probe: Probe, cluster: Cluster, keep_all: bool = False) -> None:
        self._reader, self._connection, self._keep_all = reader, reader.connection, keep_all
        self._probe, self._cluster = probe, cluster
        self.followers = [Follower(reader, cluster, name, wanted, probe.only) for name, wanted in probe.columns.items()]
        self._inserts = {
            one.name: f"REPLACE INTO clew_{one.name} VALUES (?, ?{', ?' * len(one.columns)})" for one in self.followers
        }
        self._sizes = {(one.name, group): len(rows) for one in self.followers for group, rows in one.groups.items()}

    def __enter__(self) -> Self:
        self._drop()
        self._connection.execute(f"CREATE TEMP TABLE clew_position AS SELECT {self._cluster.step} AS step")
        for follower in self.followers:
            self._create(follower)
            self._fill(follower)
        if self._probe.reads_log:
            in_order = [run.seq for run in self._reader.runs()] == [1]
            seen = f"{'seq' if in_order else STEP_OF_SEQ} <= {_POSITION}"
            self._connection.execute(f"CREATE TEMP VIEW log AS SELECT * FROM main.log WHERE {seen}")
            for name, sql in VIEWS.items():
                self._connection.execute(f"CREATE TEMP VIEW {name} AS {sql}")
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._connection.in_transaction:  # An interrupted write rolls everything back.
            self._drop()

    def move_to(self, step: int) -> None:
        self._connection.execute("UPDATE clew_position SET step = ?", (step,))

    def change(self, changes: Iterable[Change]) -> None:
        execute = self._connection.execute
        for name, group, rows in changes:
            for part, row in enumerate(rows):
                execute(self._inserts[name], (group, part, *row))
            if group is not None:
                if len(rows) < self._sizes.get((name, group), name in REVIVABLE):
                    execute(f"DELETE FROM clew_{name} WHERE slot = ? AND part >= ?", (group, len(rows)))
                if name not in REVIVABLE:
                    self._sizes[name, group] = len(rows)

    def keep(self, name: str, first_steps: dict[Row, int]) -> None:
        self._connection.executemany(self._inserts[name], [(None, step, *row) for row, step in first_steps.items()])

    def _create(self, follower: Follower) -> None:
        name, execute = follower.name, self._connection.execute
        types = {one: "INTEGER" if one == "settled" or column_type(one) is int else "TEXT" for one in follower.columns}
        execute(f"CREATE TEMP TABLE clew_{name} (slot, part{''.join(f', [{one}] {types[one]}' for one in types)})")
        if not self._keep_all:
            execute(f"CREATE UNIQUE INDEX temp.clew_{name}_slot ON clew_{name} (slot, part)")
        for column in _WORTH_AN_INDEX:
            if column in types and name not in _ALWAYS_SMALL and (not self._keep_all or len(self.followers) > 1):
                execute(f"CREATE INDEX temp.clew_{name}_{column} ON clew_{name} ([{column}])")
        shown = [f"[{one}]" if one in types else f"NULL AS [{one}]" for one in (*TABLES[name].columns, "settled")]
        where = f" WHERE part <= {_POSITION}" if self._keep_all else ""
        execute(f"CREATE TEMP VIEW {name} AS SELECT {', '.join(shown)} FROM clew_{name}{where}")

    def _fill(self, follower: Follower) -> None:
        name, only, step = follower.name, self._probe.only, self._cluster.step
        slot = "id" if name in REVIVABLE else "NULL"
        self._connection.execute(
            f"INSERT INTO clew_{name} SELECT {slot}, 0{''.join(f', [{one}]' for one in follower.columns)} "
            f"FROM main.{name} WHERE +settled <= :step{' AND id = :only' if only and name in REVIVABLE else ''}",
            {"step": step, "only": only},
        )
        rows = [(group, part, *row) for group, held in follower.groups.items() for part, row in enumerate(held)]
        if name in REVIVABLE:
            # Rows that had settled by now, but whose ids come back later.
            waiting = overlay(self._connection, TABLES[name]._replace(live=lambda _: ()), self._cluster)
            rows = [(row[0], 0, *follower.projected(row)) for row in waiting] + rows
        self._connection.executemany(self._inserts[name], [(a, 0 if self._keep_all else b, *c) for a, b, *c in rows])

    def _drop(self) -> None:
        show_present(self._connection)
        for name in ("position", *self._inserts):
            self._connection.execute(f"DROP TABLE IF EXISTS temp.clew_{name}")
