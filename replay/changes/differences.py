"""How the tables differ between two states."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from clew.core.projections.tables import JSON_COLUMNS, TABLES, Table
from clew.core.state.cluster import Cluster, Row
from clew.core.state.ledger import HOLDING
from clew.events.shapes import Data
from clew.replay.changes.change_set import ChangeSet, entities
from clew.replay.changes.row_sources import LIMITS, RowSource, source_of
from clew.store.derived.projections import overlay
from clew.store.reader import END, Reader

COMPARED = tuple(table for table in TABLES.values() if table.key)
"""The others are histories, which only grow."""

Rows = dict[Row, Row]
"""By key."""


class Difference(NamedTuple):
    """Sorts by importance. A row that is missing on one side is empty there."""

    minus_size_mb: int
    keeps_state: bool
    table_index: int
    id: str
    key: Row
    old: Row
    new: Row

    @property
    def kind(self) -> str:
        return "changed" if self.old and self.new else "added" if self.new else "removed"


def differences(reader: Reader, before: Cluster, after: Cluster) -> Iterator[Difference]:
    """`before` may be the later of the two."""
    early, late = sorted((before, after), key=lambda cluster: cluster.step)
    for table in COMPARED:
        old, new = _differing_rows(reader, table, early, late)
        yield from compare(table, old, new) if before is early else compare(table, new, old)


def all_rows(reader: Reader, table: Table, cluster: Cluster) -> Rows:
    settled = reader.connection.execute(f"SELECT * FROM main.{table.name} WHERE +settled <= ?", (cluster.step,))
    return _keyed(table, [*settled, *overlay(reader.connection, table, cluster)])


def compare(table: Table, old: Rows, new: Rows) -> Iterator[Difference]:
    index = COMPARED.index(table)
    for key in old | new:
        if (old_row := old.get(key, ())) != (new_row := new.get(key, ())):
            before, after = _named(table, old_row), _named(table, new_row)
            name = (after or before)["container"] if table.name == "resizes" else " ".join(map(str, key))
            keeps_state = before.get("state") == after.get("state")
            yield Difference(-_size_mb(table, before, after), keeps_state, index, name, key, old_row, new_row)


def described(found: Iterable[Difference], most: int | None = None) -> Data:
    """The `changes`, largest first and at most so many of each table, and the `counts` of all."""
    changes = []
    counts: dict[str, Counter[str]] = {}
    for difference in sorted(found, key=lambda one: one[:5]):
        counted = counts.setdefault(COMPARED[difference.table_index].name, Counter())
        counted[difference.kind] += 1
        if counted.total() <= (most or END):
            changes.append(_change(difference))
    return {"counts": {name: dict(counted) for name, counted in counts.items()}, "changes": changes}


def _differing_rows(reader: Reader, table: Table, early: Cluster, late: Cluster) -> tuple[Rows, Rows]:
    """Leaves out most rows that are the same, since comparing two entities is far quicker than making their rows."""
    first, second = (source_of(cluster, table.name, frozenset(table.columns)) for cluster in (early, late))
    paths = set(first.paths) - {"usage_cache"}
    if first.conditions() == second.conditions():
        keys = set[str]().union(*ChangeSet.between(early, late, paths).values())
    else:
        keys = {key for cluster in (early, late) for path in paths for key in entities(cluster, path)}
    groups = {*first.groups(keys), *second.groups(keys)}

    def rows(source: RowSource, cluster: Cluster) -> list[Row]:
        live = [row for group in groups for row in source.make(group) or ()]
        return overlay(reader.connection, table._replace(live=lambda _: live), cluster)

    sql = f"SELECT * FROM main.{table.name} WHERE settled > ? AND settled <= ?"
    settled = reader.connection.execute(sql, (early.step, late.step)).fetchall()
    return _keyed(table, rows(first, early)), _keyed(table, settled + rows(second, late))


def _keyed(table: Table, rows: Iterable[Row]) -> Rows:
    """Drops `settled`, the last column."""
    places = [table.columns.index(column) for column in table.key]
    return {tuple([row[place] for place in places]): row[:-1] for row in rows}


def _named(table: Table, row: Row) -> Data:
    return dict(zip(table.columns, row, strict=False))


def _change(difference: Difference) -> Data:
    table = COMPARED[difference.table_index]
    old, new = _named(table, difference.old), _named(table, difference.new)
    fields = {
        column: {"old": _plain(column, old.get(column)), "new": _plain(column, new.get(column))}
        for column in table.columns
        if column not in table.key and old.get(column) != new.get(column)
    }
    size_mb = -difference.minus_size_mb
    return {"table": table.name, "id": difference.id, "change": difference.kind, "size_mb": size_mb, "fields": fields}


def _plain(column: str, value: Any) -> Any:
    return msgspec.json.decode(value) if column in JSON_COLUMNS and value else value


def _size_mb(table: Table, old: Data, new: Data) -> int:
    """The most by which a memory figure moved. A limit's move has no size, nor has one from or to unknown."""
    if table.name == "containers":
        return abs(_held_mb(new) - _held_mb(old))
    if table.name == "resizes":
        request = new or old
        return int(abs(request["new_mb"] - (request["old_mb"] or request["new_mb"])))
    columns = [column for column in table.columns if column.endswith("_mb") and column not in LIMITS]
    pairs = [(old.get(column, 0), new.get(column, 0)) for column in columns]
    return max((abs(after - before) for before, after in pairs if None not in (before, after)), default=0)


def _held_mb(container: Data) -> int:
    holds = container.get("state") in HOLDING or container.get("state") == "RESERVED"
    return (container["memory_mb"] or 0) if holds else 0
