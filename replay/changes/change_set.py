"""Which entities some events may have changed, found at no cost to a plain replay.

Entities refer to each other by id, so an event can only change one that it fetches from the cluster's dictionaries.
On a private copy of the state we swap those for dictionaries that record the keys used.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import compress, filterfalse, repeat
from operator import attrgetter, is_, ne
from typing import Any

from clew.core.state.cluster import Cluster

Entities = dict[str, Any]
Copy = Callable[[Any], Any]


class ChangeSet(defaultdict[str, set[str]]):
    """The keys, by the path of their dictionary in the cluster, such as `apps`."""

    def __init__(self) -> None:
        super().__init__(set)

    @classmethod
    def between(cls, early: Cluster, late: Cluster, paths: Iterable[str]) -> "ChangeSet":
        """For two states that exist already."""
        changed = cls()
        for path in paths:
            old, new = entities(early, path), entities(late, path)
            if old == new:
                continue
            if len(old) == len(new) and all(map(is_, old, new)):  # Between near states, nearly always.
                changed[path].update(compress(new, map(ne, old.values(), new.values())))
            else:
                differs = map(ne, map(old.get, new, repeat(0)), new.values())  # No Python runs for each entity.
                changed[path].update(filterfalse(new.__contains__, old), compress(new, differs))
        return changed

    def track(self, cluster: Cluster, path: str, copy: Copy | None = None) -> set[str]:
        """From now on. With `copy`, an entity is copied before its first use, so another state can share it."""
        held = entities(cluster, path)
        if not (isinstance(held, _Tracked) and held.used is self[path]):  # It may be tracked for another change set.
            replace_entities(cluster, path, _Tracked(held, self[path], copy))
        return self[path]


def entities(cluster: Cluster, path: str) -> Entities:
    held: Entities = attrgetter(path)(cluster)
    return held


def replace_entities(cluster: Cluster, path: str, held: Entities) -> None:
    *owners, name = path.split(".")
    setattr(reduce(getattr, owners, cluster), name, held)


class _Tracked(Entities):
    def __init__(self, content: Entities, used: set[str], copy: Copy | None) -> None:
        super().__init__(content)
        self.used, self._copy = used, copy

    def __getitem__(self, key: str) -> Any:
        if key not in self.used:
            self._first_use(key)
        return dict.__getitem__(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        self.used.add(key)
        dict.__setitem__(self, key, value)

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self.used:
            self._first_use(key)
        return dict.get(self, key, default)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def pop(self, key: str, *default: Any) -> Any:
        return self._use([key]).pop(key, *default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        return self._use([key]).setdefault(key, default)

    def update(self, other: Any) -> None:  # type: ignore[override]
        self._use(other).update(other)

    def values(self) -> Any:
        return self._use(self).values()

    def items(self) -> Any:
        return self._use(self).items()

    def clear(self) -> None:
        self._use(self).clear()

    def _use(self, keys: Iterable[str]) -> Any:
        if self._copy:
            for key in filterfalse(self.used.__contains__, keys):
                self._first_use(key)
        self.used.update(keys)
        return super()

    def _first_use(self, key: str) -> None:
        self.used.add(key)
        if self._copy and key in self:
            dict.__setitem__(self, key, self._copy(dict.__getitem__(self, key)))
