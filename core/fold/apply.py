"""The one fold from events to state, and the state's stored form."""

from functools import cache, partial
from typing import Any, cast

import msgspec

from clew.core.fold import apps, containers, nodes, restarts, settings  # noqa: F401
from clew.core.fold.effects import Effect, decided, detailed, inferred, observed, shared
from clew.core.projections.eviction import end_second
from clew.core.projections.usage_history import record_usage
from clew.core.state.cluster import Cluster
from clew.core.state.known import Known
from clew.events.definition import EventType
from clew.events.observations import POLL_BEGAN, POLL_FAILED, POLLS_RESTATED
from clew.events.shapes import Data

FOLD_VERSION = 4
"""Raise this with any change to the state or to what an event does to it: stores then derive everything again."""

_START = cast("EventType[Data]", "start")  # Not from `commands`, whose loading would delay each reader of a real log.
_FIRST_OF_POLLS: tuple[EventType[Any], ...] = (POLL_BEGAN, POLL_FAILED, POLLS_RESTATED)


def apply(cluster: Cluster, seq: int, ms: int, kind: str, subject: str | None, data: Data) -> None:
    cluster.step += 1
    if ms > cluster.ms:
        if ms >= cluster.next_second_ms:
            end_second(cluster, ms)
        cluster.ms = ms
    cluster.seq = seq
    effect = (cluster.effects or _pick_effects(cluster)).get(kind) or _unusual_effect(cluster, kind)
    if cluster.step in cluster.marks:
        _follow_mark(cluster, effect, subject, data)
    elif effect:
        effect(cluster, subject, data)
    if cluster.touched_queues:
        if cluster.history_holds_for:
            record_usage(cluster)
        cluster.touched_queues.clear()


def _follow_mark(cluster: Cluster, effect: Effect[Any] | None, subject: str | None, data: Data) -> None:
    from clew.core.inference.hindsight import marks

    mark = marks.decode(cluster.marks[cluster.step])
    marks.before_event(cluster, mark)
    if effect:
        effect(cluster, subject, data)
    marks.after_event(cluster, mark)


def _pick_effects(cluster: Cluster) -> dict[str, Effect[Any]]:
    cluster.effects = _effects(cluster.known.scheduler, cluster.known.polls, cluster.known.details)
    return cluster.effects


@cache
def _effects(built_in: bool, polled: bool, with_details: bool) -> dict[str, Effect[Any]]:
    """Steps register as their modules load, and a reader loads only those that its events need."""
    if polled:
        import clew.core.observations.effects

        unpolled = _effects(False, False, True) if with_details else _all_inferred()
        return observed.outside({kind: unpolled[kind] for kind in unpolled.keys() - set(_FIRST_OF_POLLS)})
    if with_details:
        return detailed.outside(_all_inferred())
    if built_in:
        import clew.core.rm.effects
    else:
        import clew.core.inference.effects  # noqa: F401
    return (decided if built_in else inferred).around(shared)


@cache
def _all_inferred() -> dict[str, Effect[Any]]:
    from clew.core.inference.effects import load_the_rest

    load_the_rest()
    return inferred.around(shared)


def _unusual_effect(cluster: Cluster, kind: str) -> Effect[Any] | None:
    """For a type that the table lacks. Only that of a plain log leaves any out."""
    if cluster.known.scheduler or cluster.known.polls or cluster.known.details:
        return None
    from clew.core.inference.effects import USUAL_TYPES

    if kind not in USUAL_TYPES:
        cluster.effects = _all_inferred()
    return cluster.effects.get(kind)


@inferred.on(_START)
def start_built_in_rm(cluster: Cluster, subject: None, data: Data) -> None:
    """The first event of a run. From here on the steps are the built-in RM's, for this event too."""
    cluster.known, cluster.lookahead, cluster.sightings = Known.everything(), None, None
    _pick_effects(cluster)[_START](cluster, subject, data)


def _start_polls(kind: str, cluster: Cluster, subject: None, data: object) -> None:
    """The first poll. From here on its steps go around those of inference, for this event too."""
    cluster.known.polls = True
    _pick_effects(cluster)[kind](cluster, subject, data)


for _kind in _FIRST_OF_POLLS:
    inferred.on(_kind)(partial(_start_polls, _kind))


def to_snapshot(cluster: Cluster) -> bytes:
    return msgspec.json.encode(cluster)


def from_snapshot(snapshot: bytes) -> Cluster:
    """Raises msgspec.DecodeError if the bytes are no state of this fold."""
    return msgspec.json.decode(snapshot, type=Cluster)
