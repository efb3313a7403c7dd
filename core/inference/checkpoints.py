"""The state as facts, and their effects: a checkpoint that is made of events, so that only the log is truth."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Any

import msgspec

from clew.core.fold.settings import change_settings
from clew.core.inference.state import Change, Inference
from clew.core.state.cluster import ROOT, Cluster, Effect
from clew.core.state.entities import App, Attempt, Attribute, Container, Resize
from clew.core.state.ledger import book, count_node, reassign, set_activation, set_am, unbook
from clew.events.shapes import Data, Draft

_MORTAL = ("state", "since", "ended", "diagnostics")
_STARTED = (*_MORTAL, "started", "exit_status", "cause")

_CLUSTER = ("started", "version", "scheduler", "cluster_ms", "epoch", "printed_size")
_QUEUE = ("leaf", "books_known", "untracked", "untracked_apps")
_NODE = (
    *("state", "since", "memory_mb", "vcores", "rack", "http_port", "partition", "report"),
    *("scheduled", "books_known", "untracked"),
)
_APP = (
    *(*_MORTAL, "name", "type", "asked_queue", "priority", "unmanaged", "attempt", "submitted", "am_granted"),
    *("final_status", "killed_by", "books_known"),
)
_APP_IN_THE_BOOKS = ("user", "queue", "partition", "am_mb", "am_vcores", "activation")
_ATTEMPT = (*_STARTED, "am_container")
_CONTAINER = (
    *(*_STARTED, "node", "memory_mb", "vcores", "priority", "partition", "version", "node_holds", "stands_in_for"),
    *("unbooked", "doubtful", "size_in_doubt"),
)
_RESIZE = (
    *("requested", "kind", "old_mb", "new_mb", "old_vcores", "new_vcores"),
    *("version", "outcome", "token_deadline", "reason"),
)
_STORED_AS = {"untracked": "unseen", "untracked_apps": "unseen_apps"}
_COUNTERS = ("totals_compared", "totals_differing")


def restate(cluster: Cluster) -> Iterator[Draft]:
    """Facts that make an empty imported cluster hold what this one holds."""
    attributes = {host: list(map(msgspec.structs.asdict, held.values())) for host, held in cluster.attributes.items()}
    rest = {"settings": cluster.settings, "partitions": cluster.partitions, "labels": cluster.labels}
    yield "cluster.restated", None, _fields(cluster, _CLUSTER) | rest | {"attributes": attributes}
    yield from (("queue.restated", path, _fields(queue, _QUEUE)) for path, queue in cluster.queues.items())
    yield from (("node.restated", key, _fields(node, _NODE)) for key, node in cluster.nodes.items())
    endings = defaultdict[str, list[int]](list)
    for ms, _, key in cluster.ended:
        endings[key].append(ms)
    for kind, things, names in (
        ("app.restated", cluster.apps, _APP + _APP_IN_THE_BOOKS),
        ("attempt.restated", cluster.attempts, _ATTEMPT),
        ("container.restated", cluster.containers, _CONTAINER),
    ):
        for key, thing in things.items():
            yield kind, key, _fields(thing, names) | ({"endings": endings[key]} if key in endings else {})
    for key, requests in cluster.resizes.items():
        yield from (("resize.restated", key, _fields(request, _RESIZE)) for request in requests)
    yield "context.restated", None, {"notes": _notes(cluster), "unsized_departures": list(cluster.unsized_departures)}


def _fields(thing: object, names: tuple[str, ...]) -> Data:
    return {_STORED_AS.get(name, name): value for name in names if (value := getattr(thing, name)) is not None}


def _notes(cluster: Cluster) -> Data:
    """A change of size names its request by seq, which will differ, so here it does so by place."""
    inference = msgspec.convert(msgspec.to_builtins(cluster.inference), Inference)
    for change in _changes(inference):
        seqs = [request.seq for request in cluster.resizes.get(change.container, ())]
        change.request = seqs.index(change.request) if change.request in seqs else None
    notes: Data = msgspec.to_builtins(inference)
    return {name: note for name, note in notes.items() if name not in _COUNTERS}


def _changes(inference: Inference) -> Iterator[Change]:
    for resizing in inference.resizing.values():
        for changes in (resizing.increases, resizing.decreases, resizing.carried):
            yield from changes.values()


def _copy(thing: object, data: Data, names: tuple[str, ...]) -> None:
    for name in names:
        if (value := data.get(_STORED_AS.get(name, name))) is not None:
            setattr(thing, name, tuple(value) if isinstance(value, list) else value)


def _cluster(cluster: Cluster, subject: None, data: Data) -> None:
    _copy(cluster, data, _CLUSTER)
    cluster.known.all_nodes = cluster.known.all_apps = cluster.started is not None
    cluster.partitions |= data["partitions"]
    cluster.labels |= data["labels"]
    for host, held in data["attributes"].items():
        cluster.attributes[host] = {f"{one['prefix']}/{one['name']}": Attribute(**one) for one in held}
    change_settings(cluster, None, {"changes": data["settings"]})


def _queue(cluster: Cluster, subject: str, data: Data) -> None:
    _copy(cluster.queue(subject), data, _QUEUE)
    cluster.touched_queues[subject] = None


def _node(cluster: Cluster, subject: str, data: Data) -> None:
    node = cluster.node(subject)
    count_node(cluster, node, -1)
    _copy(node, data, _NODE)
    node.state_seq = cluster.seq
    count_node(cluster, node, 1)


def _app(cluster: Cluster, subject: str, data: Data) -> None:
    app = cluster.app(subject)
    _take(cluster, "apps", app, data, _APP)
    reassign(cluster, app, data.get("queue"), data.get("user"))
    set_am(cluster, app, data.get("am_mb"), data.get("am_vcores"), data["partition"])
    set_activation(cluster, app, data.get("activation"))


def _attempt(cluster: Cluster, subject: str, data: Data) -> None:
    _take(cluster, "attempts", cluster.attempt(subject), data, _ATTEMPT)


def _container(cluster: Cluster, subject: str, data: Data) -> None:
    container = cluster.container(subject)
    unbook(cluster, container)
    _take(cluster, "containers", container, data, _CONTAINER)
    container.pinned = container.doubtful
    book(cluster, container)


def _take(cluster: Cluster, table: str, thing: App | Attempt | Container, data: Data, names: tuple[str, ...]) -> None:
    _copy(thing, data, names)
    thing.state_seq = cluster.seq
    for ms in data.get("endings", ()):
        insort(cluster.ended, (ms, table, thing.id), key=itemgetter(0))


def _resize(cluster: Cluster, subject: str, data: Data) -> None:
    fields: dict[str, Any] = {name: data.get(name) for name in _RESIZE}
    cluster.resizes.setdefault(subject, []).append(Resize(seq=cluster.seq, container=subject, **fields))


def _context(cluster: Cluster, subject: None, data: Data) -> None:
    cluster.unsized_departures |= dict.fromkeys(data["unsized_departures"])
    cluster.touched_queues[ROOT] = None
    for field in msgspec.structs.fields(Inference):
        with suppress(KeyError, msgspec.ValidationError):
            setattr(cluster.inference, field.name, msgspec.convert(data["notes"][field.name], field.type))
    for change in _changes(cluster.inference):
        requests = dict(enumerate(cluster.resizes.get(change.container, ())))
        change.request = requests[change.request].seq if change.request in requests else None


EFFECTS: dict[str, Effect] = {
    "cluster.restated": _cluster,
    "queue.restated": _queue,
    "node.restated": _node,
    "app.restated": _app,
    "attempt.restated": _attempt,
    "container.restated": _container,
    "resize.restated": _resize,
    "context.restated": _context,
}
