"""SQL at a moment: TEMP views hide the stored tables of the same names, and show them as they were at a step."""

import sqlite3
from collections.abc import Iterable, Sequence

from clew.core.projections.tables import TABLES, column_type
from clew.core.state.cluster import Row
from clew.store.bulk import insert_many
from clew.store.derived import VIEWS
from clew.store.derived.projections import REVIVABLE
from clew.store.search import STEP_OF_SEQ

_STEP = "(SELECT step FROM clew_position)"


def show_present(connection: sqlite3.Connection) -> None:
    for kind, name in connection.execute("SELECT type, name FROM sqlite_temp_master WHERE type != 'index'").fetchall():
        if name.removeprefix("clew_") in (*TABLES, *VIEWS, "log", "position"):
            connection.execute(f"DROP {kind} temp.{name}")


class TempTables:
    """Behind each view is a TEMP table. Its rows begin with a `slot`, their group, and a `part`, their place in it."""

    def __init__(self, connection: sqlite3.Connection, step: int) -> None:
        self._connection, self._step = connection, step
        show_present(connection)
        connection.execute(f"CREATE TEMP TABLE clew_position AS SELECT {step:d} AS step")

    def show_log(self) -> None:
        """A stored view reads the real tables whatever hides them, so the views are made again too."""
        execute = self._connection.execute
        position = "seq" if execute("SELECT seq FROM steps LIMIT 2").fetchall() == [(1,)] else STEP_OF_SEQ
        execute(f"CREATE TEMP VIEW log AS SELECT * FROM main.log WHERE {position} <= {_STEP}")
        for name, sql in VIEWS.items():
            execute(f"CREATE TEMP VIEW {name} AS {sql}")

    def lay_over(self, name: str, rows: Sequence[Row]) -> None:
        """Shows the rows that had settled, with these over them. It is quick to make, and suits a single query."""
        columns = (*TABLES[name].columns, "settled")
        hidden = f" AND id NOT IN (SELECT id FROM clew_{name})" if name in REVIVABLE else ""
        settled = f"SELECT * FROM main.{name} WHERE +settled <= {self._step:d}{hidden} UNION ALL "
        self._create(name, columns, before=settled)
        insert_many(self._connection, f"temp.clew_{name} ({_listed(columns)})", rows)
        self.index(name, {"id"}.intersection(columns))

    def copy(self, name: str, columns: Sequence[str], only_id: str | None, dated: bool) -> None:
        """Shows a copy of some columns of the settled rows, which can be changed, indexed and asked many times.

        If it is `dated`, a row's `part` is the step from which it shows.
        """
        self._create(name, columns, after=f" WHERE part <= {_STEP}" if dated else "")
        if not dated:
            self._connection.execute(f"CREATE UNIQUE INDEX temp.clew_{name}_slot ON clew_{name} (slot, part)")
        slot, only = ("id", " AND id = :id" if only_id else "") if name in REVIVABLE else ("NULL", "")
        self._connection.execute(
            f"INSERT INTO clew_{name} SELECT {slot}, 0{''.join(f', [{column}]' for column in columns)} "
            f"FROM main.{name} WHERE +settled <= :step{only}",
            {"step": self._step, "id": only_id},
        )

    def index(self, name: str, columns: Iterable[str]) -> None:
        for column in columns:
            self._connection.execute(f"CREATE INDEX temp.clew_{name}_{column} ON clew_{name} ([{column}])")

    def move_to(self, step: int) -> None:
        """Moves the log, and the dated tables."""
        self._connection.execute("UPDATE clew_position SET step = ?", (step,))

    def put(self, name: str, rows: Sequence[Row]) -> None:
        if rows:
            self._connection.executemany(f"REPLACE INTO clew_{name} VALUES (?{', ?' * (len(rows[0]) - 1)})", rows)

    def remove(self, name: str, slot: str, from_part: int) -> None:
        self._connection.execute(f"DELETE FROM clew_{name} WHERE slot = ? AND part >= ?", (slot, from_part))

    def _create(self, name: str, columns: Sequence[str], before: str = "", after: str = "") -> None:
        """The view has null in the columns that are not given."""
        typed = [f", [{one}] {'INTEGER' if one == 'settled' or column_type(one) is int else 'TEXT'}" for one in columns]
        self._connection.execute(f"CREATE TEMP TABLE clew_{name} (slot, part{''.join(typed)})")
        shown = [f"[{one}]" if one in columns else f"NULL AS [{one}]" for one in (*TABLES[name].columns, "settled")]
        self._connection.execute(
            f"CREATE TEMP VIEW {name} AS {before}SELECT {', '.join(shown)} FROM clew_{name}{after}"
        )


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(f"[{column}]" for column in columns)
