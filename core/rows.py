"""The state as rows, in the column order of `tables`. A figure that the events do not show is None."""

from collections.abc import Iterator

import msgspec

from clew.core.capacity import shares_of
from clew.core.entities import App, Attempt, Container, Node, Queue, Resize, Usage
from clew.core.ledger import total
from clew.core.state import Cluster, Row
from clew.events.ids import host_and_port
from clew.events.times import utc_text

_UNFINISHED = frozenset({"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING"})


def container_row(container: Container) -> Row:
    c = container
    return (
        *(c.id, c.app, c.attempt, c.state, c.node, c.memory_mb, c.vcores),
        *(c.exit_status, c.cause, utc_text(c.started), utc_text(c.ended), c.diagnostics),
    )


def attempt_row(attempt: Attempt) -> Row:
    a = attempt
    return a.id, a.app, a.state, a.am_container, a.exit_status, a.cause, *_times(a.started, a.ended), a.diagnostics


def app_row(cluster: Cluster, app: App) -> Row:
    usage = total(app.usage.values())
    final_status = app.final_status or ("UNDEFINED" if app.state in _UNFINISHED else None)
    allocated_mb = usage.allocated_mb if app.books_known and not usage.unsized_containers else None
    reserved_mb = usage.reserved_mb if app.books_known and not usage.unsized_reservations else None
    return (
        *(app.id, app.name, app.type, app.state, app.user, app.queue or app.asked_queue, app.priority, final_status),
        *(allocated_mb, reserved_mb, _pending_mb(cluster, usage), app.am_mb),
        *(*_times(app.submitted, app.am_granted, app.ended), app.killed_by, app.diagnostics),
    )


def resize_row(resize: Resize) -> Row:
    r = resize
    return (
        *(r.seq, r.container, utc_text(r.requested), r.kind, r.old_mb, r.new_mb, r.old_vcores, r.new_vcores),
        *(r.version, r.outcome, utc_text(r.token_deadline), r.reason),
    )


def node_row(cluster: Cluster, node: Node) -> Row:
    host, port = host_and_port(node.id)
    attributes = {key: attribute.value for key, attribute in cluster.attributes.get(host, {}).items()}
    return (
        *(node.id, host, port, node.state, node.memory_mb, node.vcores, *_node_usage(cluster, node)),
        *(node.partition, msgspec.json.encode(attributes).decode(), node.rack, node.report),
    )


def queue_row(cluster: Cluster, queue: Queue) -> Row:
    usage = total(queue.usage.values())
    shares = shares_of(cluster)
    own = [share for partition in ("", *cluster.partitions) if (share := shares.get((queue.id, partition)))]
    guaranteed_mb = sum(share.guaranteed_mb for share in own) if own else None
    max_mb = sum(share.max_mb for share in own) if own else None
    counted = queue.leaf and queue.books_known
    am_mb = usage.am_mb if counted and not usage.unsized_ams else None
    apps = (queue.active_apps, queue.pending_apps) if counted else (None, None)
    return queue.id, queue.parent, guaranteed_mb, max_mb, *_queue_usage(cluster, queue, usage), am_mb, None, *apps


def queue_user_rows(cluster: Cluster, queue: Queue) -> Iterator[Row]:
    for name, user in queue.users.items():
        usage = total(user.usage.values())
        if user.active_apps or user.pending_apps or usage.containers or usage.reservations:
            used_mb, _, _, pending_mb = _queue_usage(cluster, queue, usage)
            apps = (user.active_apps, user.pending_apps) if queue.books_known else (None, None)
            yield queue.id, name, used_mb, None, pending_mb, None, *apps


def attribute_rows(cluster: Cluster) -> Iterator[Row]:
    for host, attributes in cluster.attributes.items():
        for attribute in attributes.values():
            yield host, attribute.prefix, attribute.name, attribute.type, attribute.value


def queue_samples(cluster: Cluster) -> list[Row]:
    """The queues whose usage changed in the current second, as they are now."""
    time = utc_text(cluster.ms)
    cluster_mb = sum(memory_mb for memory_mb, _ in cluster.totals.values()) if cluster.started is not None else None
    changed = {queue.id: queue for path in list(cluster.changed_queues) for queue in cluster.lineage(path)}
    return [
        (time, path, *_queue_usage(cluster, queue, total(queue.usage.values())), cluster_mb)
        for path, queue in changed.items()
    ]


def node_samples(cluster: Cluster) -> list[Row]:
    time, nodes = utc_text(cluster.ms), cluster.nodes
    return [(time, key, *_node_usage(cluster, nodes[key])) for key in cluster.changed_nodes]


def _node_usage(cluster: Cluster, node: Node) -> tuple[int | None, int | None, int | None]:
    usage = node.usage
    reserved_known = node.books_known and not usage.unsized_reservations and not cluster.homeless_reservations
    reserved_mb = usage.reserved_mb if reserved_known else None
    if not node.books_known or usage.unsized_containers or cluster.homeless_containers:
        return None, None, reserved_mb
    return usage.allocated_mb, usage.allocated_vcores, reserved_mb


def _queue_usage(cluster: Cluster, queue: Queue, usage: Usage) -> tuple[int | None, int | None, int | None, int | None]:
    reserved_mb = usage.reserved_mb if queue.books_known and not usage.unsized_reservations else None
    if reserved_mb is None or usage.unsized_containers:
        return None, None, reserved_mb, _pending_mb(cluster, usage)
    used_vcores = usage.allocated_vcores + usage.reserved_vcores
    return usage.allocated_mb + reserved_mb, used_vcores, reserved_mb, _pending_mb(cluster, usage)


def _pending_mb(cluster: Cluster, usage: Usage) -> int | None:
    """An INFO log shows no asks."""
    return usage.pending_mb if cluster.source == "run" else None


def _times(*times: int | None) -> list[str | None]:
    return [utc_text(ms) for ms in times]
