"""Later states that share with an earlier one every entity that the events between them left alone.

Entities refer to each other by id, so an event can only change one that it fetches from the cluster's dictionaries.
"""

from collections.abc import Callable
from functools import reduce
from operator import attrgetter, methodcaller
from typing import Any

import msgspec

from clew.core.fold.apply import from_snapshot, to_snapshot
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Record
from clew.replay.moments import advance
from clew.store.reader import Reader

_SHARED = ("containers", "attempts", "apps", "nodes")
_SHARED_IN_A_RUN = ("rm.jobs", "rm.past", "rm.links", "rm.scheduler.claims")
_FLAT = ("containers", "attempts", "rm.past")  # These hold nothing mutable.


class _Borrowing(dict[str, Any]):
    """Holds another state's entities, and copies each one before it first hands it out."""

    def __init__(self, lent: dict[str, Any], copy: Callable[[Any], Any]) -> None:
        super().__init__(lent)
        self._lent, self._copy = lent, copy

    def __getitem__(self, key: str) -> Any:
        entity = dict.__getitem__(self, key)
        if entity is dict.get(self._lent, key):
            entity = self[key] = self._copy(entity)
        return entity

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Any = None) -> Any:
        dict.setdefault(self, key, default)
        return self[key]

    def pop(self, key: str, *default: Any) -> Any:
        self.get(key)
        return dict.pop(self, key, *default)

    def values(self) -> Any:
        return [self[key] for key in self]

    def items(self) -> Any:
        return [(key, self[key]) for key in self]


def successor(reader: Reader, cluster: Cluster, step: int) -> Cluster:
    """The state at a later step. Neither of the two may be changed afterwards."""
    if step == cluster.step:
        return cluster
    later = _without_entities(cluster)
    _put(later, {path: _Borrowing(held, _copier(path)) for path, held in _entities(cluster).items()})
    advance(reader, later, step)
    _put(later, {path: dict(held) for path, held in _entities(later).items()})
    return later


def private_copy(cluster: Cluster) -> Cluster:
    """One that shares nothing, and so may be advanced."""
    own = _without_entities(cluster)
    for path, held in _entities(cluster).items():
        _put(own, {path: dict(zip(held, map(_copier(path), held.values()), strict=True))})
    return own


def _without_entities(cluster: Cluster) -> Cluster:
    entities = _entities(cluster)
    try:
        _put(cluster, {path: {} for path in entities})
        rest = from_snapshot(to_snapshot(cluster))
    finally:
        _put(cluster, entities)
    rest.derived.update(config=config_of(cluster), shares=shares_of(cluster))  # Slow with many queues.
    return rest


def _entities(cluster: Cluster) -> dict[str, dict[str, Any]]:
    return {path: attrgetter(path)(cluster) for path in _SHARED + _SHARED_IN_A_RUN * (cluster.source == "run")}


def _put(cluster: Cluster, entities: dict[str, dict[str, Any]]) -> None:
    for path, held in entities.items():
        *owners, name = path.split(".")
        setattr(reduce(getattr, owners, cluster), name, held)


def _copier(path: str) -> Callable[[Any], Any]:
    return methodcaller("__copy__") if path in _FLAT else _deep_copy


def _deep_copy(entity: Record) -> Record:
    return msgspec.json.decode(msgspec.json.encode(entity), type=type(entity))
