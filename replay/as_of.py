"""A store's tables as of a moment, for callers that have a path and a WHEN."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from clew.events.shapes import Data
from clew.events.text.times import utc_text
from clew.replay import moments
from clew.replay.opening import reading
from clew.replay.sql.filters import Filters, filtered_rows
from clew.replay.sql.queries import DEFAULT_TIMEOUT_S, query
from clew.replay.when import Position, When, resolve
from clew.store.reader import Reader

_LISTED = ("containers", "attempts", "apps", "nodes", "queues", "queue_users", "resizes", "attributes")


@contextmanager
def tables_as_of(path: Path, at: When) -> Iterator[tuple[Reader, str | None]]:
    """A reader whose SQL sees that moment, and the warning for a moment outside the log."""
    with reading(path) as reader:
        position = resolve(reader, at)
        if at is not None:
            moments.show(reader, moments.cluster_at(reader, position))
        yield reader, position.note


def rows_as_of(
    path: Path, sql: str, at: When, parameters: Mapping[str, object] | None, timeout_s: float | None = DEFAULT_TIMEOUT_S
) -> list[Data]:
    with tables_as_of(path, at) as (reader, _), query(reader, sql, parameters, timeout_s) as (columns, rows):
        return [dict(zip(columns, row, strict=True)) for row in rows]


class StateAsOf:
    """Replays once, and keeps the cluster from one transaction to the next."""

    def __init__(self, path: Path, at: When) -> None:
        with reading(path) as reader:
            position = resolve(reader, at)
            self._cluster, self._commit = moments.cluster_at(reader, position), reader.last_commit()
            self.zone = reader.zone
        self._path, self.note = path, position.note
        self.seq = self._cluster.seq if self._cluster.step else None
        self.time = utc_text(self._cluster.ms) if self._cluster.step else None

    def tables(self) -> dict[str, list[Data]]:
        """A resize is listed without its event's number, which depends on the order of importing."""
        with self._showing(_LISTED) as reader:
            tables = {name: moments.table_rows(reader, name) for name in _LISTED}
        resizes = [{key: value for key, value in row.items() if key != "seq"} for row in tables["resizes"]]
        return tables | {"resizes": sorted(resizes, key=lambda row: (row["requested"], row["container"]))}

    def rows(self, table: str, filters: Filters) -> list[Data]:
        with self._showing(()) as reader:
            return filtered_rows(reader, self._cluster, table, filters)

    def overview(self) -> Data:
        from clew.replay.overview import overview

        with self._showing(()) as reader:
            return overview(reader, self._cluster)

    @contextmanager
    def _showing(self, tables: Sequence[str]) -> Iterator[Reader]:
        with reading(self._path) as reader:
            if (commit := reader.last_commit()) != self._commit:  # An import may have put older events before this.
                step = reader.step_of(self._cluster.seq) if self._cluster.step else 0
                position = Position(ms=self._cluster.ms) if step is None else Position(step=step)
                self._cluster, self._commit = moments.cluster_at(reader, position), commit
            moments.show(reader, self._cluster, tables)
            yield reader
