"""The state as facts, and their effects: a checkpoint that is made of events, so that only the log is truth."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any

import msgspec

from clew.core.fold.containers import STOPPED
from clew.core.fold.effects import inferred
from clew.core.fold.nodes import change_attributes
from clew.core.fold.settings import change_settings
from clew.core.inference.checkpoint_details import restate_details
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App, Attempt, Container, Resize
from clew.core.state.inference import Change, Inference
from clew.core.state.ledger import book, count_node, reassign, set_activation, set_am, unbook
from clew.core.state.sizes import listed_size, packed, size_with, stored_size, unpacked
from clew.events import checkpoint_facts
from clew.events.definition import DEFINED, EventType
from clew.events.shapes import Data, Draft, draft

_OF_THIS_STORE = ("totals_compared", "totals_differing", "steady", "spared")
_CUSTOM = ("resources", "am_resources")
_SIZES = ("printed_size", "unseen", "size_in_doubt")


def restate(cluster: Cluster) -> Iterator[Draft]:
    """Facts that make an empty imported cluster hold what this one holds."""
    attributes = {host: list(map(msgspec.structs.asdict, held.values())) for host, held in cluster.attributes.items()}
    yield _restated(checkpoint_facts.CLUSTER_RESTATED, None, cluster, attributes=attributes)
    yield from (_restated(checkpoint_facts.QUEUE_RESTATED, path, queue) for path, queue in cluster.queues.items())
    yield from (_restated(checkpoint_facts.NODE_RESTATED, key, node) for key, node in cluster.nodes.items())
    endings = defaultdict[str, list[int]](list)
    for ms, _, key in cluster.ended:
        endings[key].append(ms)
    for kind, things in (
        (checkpoint_facts.APP_RESTATED, cluster.apps),
        (checkpoint_facts.ATTEMPT_RESTATED, cluster.attempts),
        (checkpoint_facts.CONTAINER_RESTATED, cluster.containers),
    ):
        yield from (_restated(kind, key, thing, endings=endings.get(key)) for key, thing in things.items())
    for key, requests in cluster.resizes.items():
        yield from (_restated(checkpoint_facts.RESIZE_RESTATED, key, request) for request in requests)
    departures = list(cluster.unsized_departures)
    yield draft(checkpoint_facts.CONTEXT_RESTATED, None, {"notes": _notes(cluster), "unsized_departures": departures})
    yield restate_details(cluster)


def _restated(kind: EventType[Any], subject: str | None, thing: msgspec.Struct, **given: object) -> Draft:
    """The event's definition says which of the thing's fields it carries."""
    values: Data = dict(zip(thing.__struct_encode_fields__, msgspec.structs.astuple(thing), strict=True)) | given
    carried = DEFINED[kind].data.__annotations__
    values["is_untracked"] = values.get("is_untracked") or None
    values |= {name: unpacked(values[name]) or None for name in _CUSTOM if name in values}
    values |= {name: stored_size(values[name]) for name in _SIZES if values.get(name)}
    return draft(kind, subject, {name: values[name] for name in carried if values[name] is not None})


def _notes(cluster: Cluster) -> Data:
    """A change of size names its request by seq, which will differ, so here it does so by place."""
    inference = msgspec.convert(msgspec.to_builtins(cluster.inference), Inference)
    for change in _changes(inference):
        seqs = [request.seq for request in cluster.resizes.get(change.container, ())]
        change.request = seqs.index(change.request) if change.request in seqs else None
    inference.allocations_reloaded = inference.allocations_reloaded and 1
    inference.untracked_nodes |= dict.fromkeys(node for _, node in inference.spared)
    notes: Data = msgspec.to_builtins(inference)
    return {name: note for name, note in notes.items() if name not in _OF_THIS_STORE}


def _changes(inference: Inference) -> Iterator[Change]:
    for resizing in inference.resizing.values():
        for changes in (resizing.increases, resizing.decreases, resizing.carried):
            yield from changes.values()


def _copy(thing: msgspec.Struct, data: Mapping[str, Any]) -> None:
    for name, stored_name in zip(thing.__struct_fields__, thing.__struct_encode_fields__, strict=True):
        if (value := data.get(stored_name)) is not None:
            setattr(thing, name, _value(stored_name, value))


def _value(stored_name: str, value: Any) -> object:
    if stored_name in _CUSTOM:
        return packed(value)
    if stored_name in _SIZES:
        return listed_size(value)
    return tuple(value) if isinstance(value, list) else value


@inferred.on(checkpoint_facts.CLUSTER_RESTATED)
def _cluster(cluster: Cluster, subject: None, data: checkpoint_facts.ClusterRestated) -> None:
    _copy(cluster, {name: value for name, value in data.items() if not isinstance(value, dict)})
    cluster.known.all_nodes = cluster.known.all_apps = cluster.started is not None
    if cluster.started is not None:
        cluster.sightings = None
    cluster.partitions |= data["partitions"]
    cluster.labels |= data["labels"]
    for host, held in data["attributes"].items():
        change_attributes(cluster, host, {"action": "replace", "attributes": held})
    change_settings(cluster, None, {"changes": {**data["settings"]}})


@inferred.on(checkpoint_facts.QUEUE_RESTATED)
def _queue(cluster: Cluster, subject: str, data: checkpoint_facts.QueueRestated) -> None:
    _copy(cluster.queue(subject), data)
    cluster.touched_queues[subject] = None


@inferred.on(checkpoint_facts.NODE_RESTATED)
def _node(cluster: Cluster, subject: str, data: checkpoint_facts.NodeRestated) -> None:
    node = cluster.node(subject)
    count_node(cluster, node, -1)
    _copy(node, data)
    node.state_seq = cluster.seq
    count_node(cluster, node, 1)


@inferred.on(checkpoint_facts.APP_RESTATED)
def _app(cluster: Cluster, subject: str, data: checkpoint_facts.AppRestated) -> None:
    app = cluster.app(subject)
    reassign(cluster, app, data.get("queue"), data.get("user"))
    size = size_with(data["am_mb"], data.get("am_vcores", 0), data.get("am_resources")) if "am_mb" in data else None
    set_am(cluster, app, size, data["partition"])
    set_activation(cluster, app, data.get("activation"))
    _take(cluster, "apps", app, data)
    app.am_custom = size[2:] if size else ()


@inferred.on(checkpoint_facts.ATTEMPT_RESTATED)
def _attempt(cluster: Cluster, subject: str, data: checkpoint_facts.AttemptRestated) -> None:
    _take(cluster, "attempts", cluster.attempt(subject), data)


@inferred.on(checkpoint_facts.CONTAINER_RESTATED)
def _container(cluster: Cluster, subject: str, data: checkpoint_facts.ContainerRestated) -> None:
    container = cluster.container(subject)
    unbook(cluster, container)
    _take(cluster, "containers", container, data)
    container.pinned = container.ambiguous
    container.node_holds &= container.state in STOPPED
    book(cluster, container)


def _take(cluster: Cluster, table: str, thing: App | Attempt | Container, data: checkpoint_facts.MayHaveEnded) -> None:
    _copy(thing, data)
    thing.state_seq = cluster.seq
    for ms in data.get("endings", ()):
        insort(cluster.ended, (ms, table, thing.id), key=itemgetter(0))


@inferred.on(checkpoint_facts.RESIZE_RESTATED)
def _resize(cluster: Cluster, subject: str, data: checkpoint_facts.ResizeRestated) -> None:
    fields: dict[str, Any] = dict.fromkeys(checkpoint_facts.ResizeRestated.__annotations__) | dict(data)
    cluster.resizes.setdefault(subject, []).append(Resize(seq=cluster.seq, container=subject, **fields))


@inferred.on(checkpoint_facts.CONTEXT_RESTATED)
def _context(cluster: Cluster, subject: None, data: checkpoint_facts.ContextRestated) -> None:
    cluster.unsized_departures |= dict.fromkeys(data["unsized_departures"])
    cluster.touched_queues[ROOT] = None
    for field in msgspec.structs.fields(Inference):
        with suppress(KeyError, msgspec.ValidationError):
            setattr(cluster.inference, field.name, msgspec.convert(data["notes"][field.encode_name], field.type))
    cluster.inference.allocations_reloaded = cluster.inference.allocations_reloaded and cluster.seq
    for change in _changes(cluster.inference):
        requests = dict(enumerate(cluster.resizes.get(change.container, ())))
        change.request = requests[change.request].seq if change.request in requests else None


@inferred.on(checkpoint_facts.APP_NAMED)
def _name(cluster: Cluster, subject: str, data: checkpoint_facts.AppNamed) -> None:
    if app := cluster.apps.get(subject):
        app.name, app.type = data["name"], app.type or data.get("type")
    _keep_last_word(cluster)


@inferred.on(checkpoint_facts.WINDOW_ENDED)
def _end(cluster: Cluster, subject: None, data: checkpoint_facts.WindowEnded) -> None:
    _keep_last_word(cluster)


def _keep_last_word(cluster: Cluster) -> None:
    """It is no news of the RM, so a poll or a NodeManager's line that was the last word stays so."""
    if cluster.known.polls:
        cluster.polls.last_step += 1
    if cluster.node_managers.events:
        cluster.node_managers.events += 1
