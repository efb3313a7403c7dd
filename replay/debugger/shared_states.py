"""Later states that share with an earlier one every entity that is not in the change set between them."""

from operator import methodcaller

import msgspec

from clew.core.fold.apply import from_snapshot, to_snapshot
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Record
from clew.replay.changes.change_set import ChangeSet, Entities, entities, replace_entities
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.store.reader import Reader

_SHARED = (
    "containers",
    "attempts",
    "apps",
    "nodes",
    "rm.apps",
    "rm.completed_apps",
    "rm.node_managers",
    "rm.scheduler.attempts",
)
_FLAT = ("containers", "attempts", "rm.completed_apps")  # These hold nothing mutable.


def successor(reader: Reader, cluster: Cluster, step: int) -> Cluster:
    """The state at a later step. Neither of the two may be changed afterwards."""
    if step == cluster.step:
        return cluster
    later, changed = _copy_sharing(cluster), ChangeSet()
    for path in _SHARED:
        changed.track(later, path, methodcaller("__copy__") if path in _FLAT else _deep_copy)
    cluster_at(reader, Position(step), later)
    for path in _SHARED:
        replace_entities(later, path, dict(entities(later, path)))
    return later


def private_copy(cluster: Cluster) -> Cluster:
    """One that shares nothing, and so may be advanced."""
    copy = from_snapshot(to_snapshot(cluster))
    copy.marks = cluster.marks
    copy.derived.update(config=config_of(cluster), shares=shares_of(cluster))  # Slow with many queues.
    return copy


def _copy_sharing(cluster: Cluster) -> Cluster:
    """A copy of everything but the dictionaries of entities."""
    shared, ended = {path: entities(cluster, path) for path in _SHARED}, cluster.ended
    try:
        _replace_all(cluster, {path: {} for path in shared})
        cluster.ended = []  # It is long, and holds nothing mutable.
        copy = private_copy(cluster)
    finally:
        _replace_all(cluster, shared)
        cluster.ended = ended
    _replace_all(copy, shared)
    copy.ended = list(ended)
    return copy


def _replace_all(cluster: Cluster, by_path: dict[str, Entities]) -> None:
    for path, held in by_path.items():
        replace_entities(cluster, path, held)


def _deep_copy(entity: Record) -> Record:
    return msgspec.json.decode(msgspec.json.encode(entity), type=type(entity))
