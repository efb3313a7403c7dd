"""Finds the rows that each event changes, at no cost to the fold.

Entities refer to each other by id, so an event can only change one that it fetches from the cluster's dictionaries.
On a private copy of the state we swap those for dictionaries that note the keys used, and make only those rows again.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import reduce
from operator import itemgetter
from typing import Any

import msgspec

from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster, Row
from clew.replay.loop import replay
from clew.replay.sql.row_sources import recipe_for
from clew.store.projections import REVIVABLE, inherit
from clew.store.reader import Reader

Change = tuple[str, str | None, list[Row]]
"""A table, a group of its rows, and what the group now holds. Rows without a group are only ever added."""

Progress = Callable[[int], None]
"""Is told now and then which step has been reached."""

_WINDOW = 4096


class Noting(dict[str, Any]):
    """Adds each key through which a value is read or written to the sets in `listeners`."""

    def __init__(self, content: Mapping[str, Any]) -> None:
        super().__init__(content)
        self.listeners: list[set[str]] = []

    def __getitem__(self, key: str) -> Any:
        for keys in self.listeners:
            keys.add(key)
        return dict.__getitem__(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        for keys in self.listeners:
            keys.add(key)
        dict.__setitem__(self, key, value)

    def get(self, key: str, default: Any = None) -> Any:
        for keys in self.listeners:
            keys.add(key)
        return dict.get(self, key, default)

    def _noted(self, used: Iterable[str]) -> Any:
        for keys in self.listeners:
            keys.update(used)
        return super()

    def __delitem__(self, key: str) -> None:
        self._noted([key]).__delitem__(key)

    def pop(self, key: str, *default: Any) -> Any:
        return self._noted([key]).pop(key, *default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        return self._noted([key]).setdefault(key, default)

    def update(self, other: Any) -> None:  # type: ignore[override]
        self._noted(other).update(other)

    def values(self) -> Any:
        return self._noted(self).values()

    def items(self) -> Any:
        return self._noted(self).items()

    def clear(self) -> None:
        self._noted(self).clear()


class Follower:
    """Keeps the wanted columns of one table's live rows; with `only`, those of a single group."""

    def __init__(self, reader: Reader, cluster: Cluster, name: str, columns: Collection[str], only: str | None) -> None:
        self.name, self._cluster, self._only = name, cluster, only
        stored = (*TABLES[name].columns, "settled")
        self.columns = [column for column in stored if column in columns]
        places = [stored.index(column) for column in self.columns]
        self.projected: Callable[[Row], Row] = (
            itemgetter(*places) if len(places) > 1 else lambda row: tuple(row[place] for place in places)
        )
        self._project_live = (lambda row: self.projected((*row, None))) if "settled" in columns else self.projected
        self._earlier = _earlier_rows(reader, name) if name in REVIVABLE else {}
        self._recipe = recipe = recipe_for(cluster, name, frozenset(columns))
        self._look = recipe.circumstances
        self._circumstances: object = None
        self._touched: set[str] = set()
        self.groups: dict[str, list[Row]] = {}
        self._start_over([])

    def poll(self, changes: list[Change]) -> None:
        """Adds what the latest event changed in the live rows."""
        if self._look() != self._circumstances:
            self._start_over(changes)
        elif self._touched:
            self._remake(self._recipe.groups(self._touched), changes)

    def _start_over(self, changes: list[Change]) -> None:
        self._sources = [_noting(self._cluster, source) for source in self._recipe.sources]
        for source in self._sources:
            if not any(keys is self._touched for keys in source.listeners):
                source.listeners.append(self._touched)
        self._circumstances = self._look()
        self._remake(self._all_groups(), changes)

    def _all_groups(self) -> Iterable[str]:
        if self._only is not None:
            return [self._only]
        keys = [key for source in self._sources[:1] for key in source]
        return self._recipe.groups({*self._touched, *self.groups, *keys})

    def _remake(self, groups: Iterable[str], changes: list[Change]) -> None:
        make, held, only = self._recipe.make, self.groups, self._only
        for group in groups:
            if (only is None or group == only) and (made := make(group)) is not None:
                if self._earlier and made:
                    made = [self._inherited((*made[0], None), self._cluster.step)[:-1]]
                now = list(map(self._project_live, made))
                if now != held.get(group, []):
                    held[group] = now
                    changes.append((self.name, group, now))
        self._touched.clear()

    def settle(self, changes: list[Change]) -> None:
        """Adds the rows that the latest event settled. Call it before `poll`, since their ids may be back already."""
        for row in self._cluster.outbox.get(self.name, ()):
            if self.name not in REVIVABLE:
                changes.append((self.name, None, [self.projected(row)]))
            elif self._only in (None, row[0]):
                final = [self.projected(self._inherited(row, self._cluster.step - 1))]
                if self.groups.pop(row[0], None) != final:
                    changes.append((self.name, row[0], final))

    def _inherited(self, row: Row, step: int) -> Row:
        earlier = [one for one in self._earlier.get(row[0], ()) if one[-1] <= step]
        return inherit(row, earlier[-1]) if earlier else row


def follow(
    reader: Reader,
    cluster: Cluster,
    followers: Collection[Follower],
    to_step: int,
    every_event: bool = False,
    progress: Progress | None = None,
) -> Iterator[list[Change]]:
    """Advances the cluster, and yields after each event that changed a row."""
    polls, outbox = [follower.poll for follower in followers], cluster.outbox
    changes: list[Change] = []
    for after in range(cluster.step, to_step, _WINDOW):
        with reader.replaying(cluster):
            for _ in replay(cluster, reader.encoded_events(after, min(after + _WINDOW, to_step))):
                if outbox:
                    for follower in followers:
                        follower.settle(changes)
                    outbox.clear()
                for poll in polls:
                    poll(changes)
                if changes or every_event:
                    yield changes
                    changes = []
        if progress:
            progress(cluster.step)


def _noting(cluster: Cluster, source: str) -> Noting:
    *path, name = source.split(".")
    owner = reduce(getattr, path, cluster)
    held = getattr(owner, name)
    if not isinstance(held, Noting):
        setattr(owner, name, held := Noting(held))
    return held


def _earlier_rows(reader: Reader, name: str) -> dict[str, list[Row]]:
    """The settled rows of things whose ids came back later, oldest first."""
    found: dict[str, list[Row]] = {}
    sql = "SELECT id, row FROM main.earlier_rows WHERE kind = ? ORDER BY settled"
    for key, row in reader.connection.execute(sql, (name,)):
        found.setdefault(key, []).append(tuple(msgspec.json.decode(row)))
    return found
