"""Keeps tables' live rows up to date during a replay, by making again only those in each event's change set."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from operator import itemgetter

from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster, Row
from clew.replay.changes.change_set import ChangeSet
from clew.replay.changes.row_sources import source_of
from clew.replay.hindsight.names import name_apps
from clew.replay.loop import Progress, replay
from clew.store.derived.projections import REVIVABLE, earlier_rows, inherit
from clew.store.reader import Reader

RowChange = tuple[str, str | None, list[Row]]
"""A table, a group of its rows, and what the group now holds. Rows without a group are only ever added."""

_PROGRESS_EVERY = 4096


class LiveTables:
    """Some columns of some tables, on a private state; with `only`, just one group of their rows."""

    def __init__(
        self, reader: Reader, cluster: Cluster, wanted: Iterable[tuple[str, Collection[str]]], only: str | None = None
    ) -> None:
        self.reader, self.cluster, self.only = reader, cluster, only
        self.change_set = ChangeSet()
        self.tables = [LiveRows(self, name, columns) for name, columns in wanted]

    def follow(
        self, to_step: int, every_event: bool = False, progress: Progress | None = None
    ) -> Iterator[list[RowChange]]:
        """Advances the cluster, and yields after each event that changed a row."""
        cluster, outbox, used_keys = self.cluster, self.cluster.outbox, self.change_set.values()
        changes: list[RowChange] = []
        with self.reader.replaying(cluster):
            for _ in replay(cluster, self.reader.encoded_events(cluster.step, to_step)):
                if outbox:
                    for table in self.tables:
                        table.settle(changes)
                    outbox.clear()
                for table in self.tables:
                    table.update(changes)
                for keys in used_keys:
                    keys.clear()
                if changes or every_event:
                    yield changes
                    changes = []
                if progress and (cluster.step % _PROGRESS_EVERY == 0 or cluster.step == to_step):
                    progress(cluster.step)


class LiveRows:
    """One table's, by group."""

    def __init__(self, tables: LiveTables, name: str, columns: Collection[str]) -> None:
        self.name, self._cluster, self._only, self._change_set = name, tables.cluster, tables.only, tables.change_set
        stored = (*TABLES[name].columns, "settled")
        self.columns = [column for column in stored if column in columns]
        places = [stored.index(column) for column in self.columns]
        self.projected: Callable[[Row], Row] = (
            itemgetter(*places) if len(places) > 1 else lambda row: tuple(row[place] for place in places)
        )
        self._project_live = (lambda row: self.projected((*row, None))) if "settled" in columns else self.projected
        self._earlier = earlier_rows(tables.reader.connection, name) if name in REVIVABLE else {}
        self._source = source_of(self._cluster, name, frozenset(columns))
        has_names = name == "apps" and not {"name", "type"}.isdisjoint(columns)
        self._name_apps = partial(name_apps, tables.reader, self._cluster) if has_names else None
        self.groups: dict[str, list[Row]] = {}
        self._start_over([])

    def update(self, changes: list[RowChange]) -> None:
        """Adds what the latest event changed."""
        if self._source.conditions() != self._conditions:
            self._start_over(changes)
        elif any(self._used):
            self._remake(self._source.groups(set().union(*self._used)), changes)

    def settle(self, changes: list[RowChange]) -> None:
        """Adds the rows that the latest event settled. Call it before `update`, as their ids may be back already."""
        for row in self._cluster.outbox.get(self.name, ()):
            if self.name not in REVIVABLE:
                changes.append((self.name, None, [self.projected(row)]))
            elif self._only in (None, row[0]):
                final = [self.projected(self._inherited(row, self._cluster.step - 1))]
                if self.groups.pop(row[0], None) != final:
                    changes.append((self.name, row[0], final))

    def _start_over(self, changes: list[RowChange]) -> None:
        source = self._source
        self._used = [self._change_set.track(self._cluster, path) for path in source.paths]
        self._conditions: object = source.conditions()
        if self._only is None:
            self._remake(source.groups(source.keys(self._cluster).union(self.groups, *self._used)), changes)
        else:
            self._remake([self._only], changes)

    def _remake(self, groups: Iterable[str], changes: list[RowChange]) -> None:
        make, held, only = self._source.make, self.groups, self._only
        for group in groups:
            if self._name_apps:
                self._name_apps([group])
            if (only is None or group == only) and (made := make(group)) is not None:
                if self._earlier and made:
                    made = [self._inherited((*made[0], None), self._cluster.step)[:-1]]
                now = list(map(self._project_live, made))
                if now != held.get(group, []):
                    held[group] = now
                    changes.append((self.name, group, now))

    def _inherited(self, row: Row, step: int) -> Row:
        earlier = [one for one in self._earlier.get(row[0], ()) if one[-1] <= step]
        return inherit(row, earlier[-1]) if earlier else row
