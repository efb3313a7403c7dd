"""The one fold from events to state, and the state's stored form."""

from importlib import import_module
from typing import Any

import msgspec

from clew.core import fold
from clew.core.projections.eviction import end_second
from clew.core.projections.usage_history import note_levels
from clew.core.state.cluster import Cluster, Source
from clew.events.shapes import Data

FOLD_VERSION = 3
"""Raise this with any change to the state or to what an event does to it: stores then derive everything again."""

# Each module has EFFECTS, which add to the plain ones or replace them, and STATE, the type of its own state.
_EXTENSIONS = {"import": ("clew.core.inference.effects", "inference"), "run": ("clew.core.rm.effects", "rm")}


def apply(cluster: Cluster, seq: int, ms: int, kind: str, subject: str | None, data: Data) -> None:
    cluster.step += 1
    if ms > cluster.ms:
        if ms >= cluster.next_second_ms:
            end_second(cluster, ms)
        cluster.ms = ms
    cluster.seq = seq
    if effect := cluster.effects.get(kind):
        effect(cluster, subject, data)
    if cluster.stirred:
        if cluster.levels_hold_for:
            note_levels(cluster)
        cluster.stirred.clear()


def empty_cluster(source: Source) -> Cluster:
    return _extend(Cluster(source), import_module(_EXTENSIONS[source][0]).STATE())


def freeze(cluster: Cluster) -> bytes:
    return msgspec.json.encode((cluster, getattr(cluster, _EXTENSIONS[cluster.source][1])))


def thaw(source: Source, frozen: bytes) -> Cluster:
    """Raises msgspec.DecodeError if the bytes are no state of this fold."""
    own_type: Any = import_module(_EXTENSIONS[source][0]).STATE
    cluster, own = msgspec.json.decode(frozen, type=tuple[Cluster, own_type])
    return _extend(cluster, own)


def _extend(cluster: Cluster, own: object) -> Cluster:
    module, attribute = _EXTENSIONS[cluster.source]
    setattr(cluster, attribute, own)
    cluster.effects = fold.EFFECTS | import_module(module).EFFECTS
    cluster.levels_hold_for = None
    return cluster
