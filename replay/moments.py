"""The state at any position: the nearest snapshot before it, and the events since."""

from collections.abc import Mapping, Sequence

import msgspec

from clew.core.fold.apply import apply
from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster
from clew.events.shapes import Data
from clew.replay.when import Position
from clew.store.projections import show_as_of, show_present
from clew.store.reader import END, Reader, shared_data


def cluster_at(reader: Reader, position: Position) -> Cluster:
    """A fresh copy, which the caller may advance."""
    return advance(reader, reader.snapshot(position.step, position.ms), position.step, position.ms)


def advance(reader: Reader, cluster: Cluster, to_step: int = END, to_ms: int = END) -> Cluster:
    with reader.replaying(cluster):
        _apply_until(reader, cluster, to_step, to_ms)
    cluster.outbox.clear()  # The tables have these rows already.
    return cluster


def _apply_until(reader: Reader, cluster: Cluster, to_step: int, to_ms: int) -> None:
    for cursor in reader.stored_events(cluster.step, to_step):
        for seq, ms, kind, subject, data, _ in cursor:
            if ms > to_ms:
                return
            apply(cluster, seq, ms, kind, subject, shared_data(data))


def show(reader: Reader, cluster: Cluster, tables: Sequence[str] | None = None) -> None:
    """Makes SQL on this connection see the given tables, or everything, as of the cluster's position."""
    if cluster.step == reader.last_step():
        show_present(reader.connection)
    else:
        show_as_of(reader.connection, cluster, tables)


def table_rows(reader: Reader, name: str, conditions: Mapping[str, Sequence[object]] | None = None) -> list[Data]:
    """A table's rows as `show` left it, in the order of its key. Each SQL condition comes with its parameters."""
    table = TABLES[name]
    columns = ", ".join(f'"{column}"' for column in table.columns)
    where = " AND ".join(f"({condition})" for condition in conditions or ["true"])
    order = ", ".join(f'"{column}"' for column in table.key or table.columns[:2])
    parameters = [value for values in (conditions or {}).values() for value in values]
    rows = reader.rows(f"SELECT {columns} FROM {name} WHERE {where} ORDER BY {order}", *parameters)
    if name == "nodes":
        for row in rows:
            row["attributes"] = row["attributes"] and msgspec.json.decode(row["attributes"])
    return rows
