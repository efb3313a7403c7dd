"""The state at any position: the nearest snapshot before it, and the events since. Every reader gets it here."""

from collections.abc import Mapping, Sequence

import msgspec

from clew.core.projections.tables import JSON_COLUMNS, TABLES
from clew.core.state.cluster import Cluster
from clew.events.shapes import Data
from clew.replay.hindsight.names import name_apps
from clew.replay.loop import replay_all
from clew.replay.when import Position
from clew.store.derived import snapshots
from clew.store.derived.projections import overlay
from clew.store.derived.temp_tables import TempTables, show_present
from clew.store.reader import END, Reader


def cluster_at(reader: Reader, position: Position, start: Cluster | None = None) -> Cluster:
    """The caller's own copy. `start` is an earlier state to use up, in place of the nearest snapshot."""
    step = reader.step_at(position.step, position.ms)
    cluster = start or snapshots.load(reader, step)
    cluster.keeps_rows = False  # The tables have them already.
    with reader.replaying(cluster):
        replay_all(cluster, reader.encoded_events(cluster.step, step))
    cluster.keeps_rows = True
    cluster.outbox.clear()
    name_apps(reader, cluster, cluster.apps)
    if cluster.debug.heard is not None and start is None and position.ms != END:
        _notice_debug_going_off(reader, cluster, cluster.debug.heard, position.ms)
    return cluster


def _notice_debug_going_off(reader: Reader, cluster: Cluster, heard_ms: int, ms: int) -> None:
    """No line tells of that, so the fold learns it only from a silence. Looking ahead shows it at once."""
    from clew.core.inference import debug

    until_ms = heard_ms + debug.LONGEST_SILENCE_MS
    if ms <= heard_ms or reader.last_text_ms() <= until_ms:
        return
    if not reader.find(*debug.SIGNS, after_step=cluster.step, to_step=reader.step_at(ms=until_ms), limit=1):
        debug.forget_all(cluster)


def show(reader: Reader, cluster: Cluster, tables: Sequence[str] | None = None) -> None:
    """Makes SQL on this connection see the given tables, or everything, as of the cluster's position."""
    if cluster.step == reader.last_step():
        show_present(reader.connection)
        return
    temp = TempTables(reader.connection, cluster.step)
    for name in TABLES if tables is None else tables:
        temp.lay_over(name, overlay(reader.connection, TABLES[name], cluster))
    if tables is None:
        temp.show_log()


def table_rows(reader: Reader, name: str, conditions: Mapping[str, Sequence[object]] | None = None) -> list[Data]:
    """A table's rows as `show` left it, in the order of its key. Each SQL condition comes with its parameters."""
    table = TABLES[name]
    columns = ", ".join(f'"{column}"' for column in table.columns)
    where = " AND ".join(f"({condition})" for condition in conditions or ["true"])
    order = ", ".join(f'"{column}"' for column in table.key or table.columns[:2])
    parameters = [value for values in (conditions or {}).values() for value in values]
    rows = reader.rows(f"SELECT {columns} FROM {name} WHERE {where} ORDER BY {order}", *parameters)
    for column in JSON_COLUMNS.intersection(table.columns):
        for row in rows:
            row[column] = row[column] and msgspec.json.decode(row[column])
    return rows
