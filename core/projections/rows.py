"""The state as rows, in the column order of `tables`. A figure that the events do not show is None."""

from collections.abc import Iterator
from functools import lru_cache

import msgspec

from clew.core.scheduler.registry import limits_of
from clew.core.scheduler.usage import printed_guarantee_mb, sizes_of
from clew.core.state.cluster import ROOT, Cluster, Row
from clew.core.state.entities import NOTHING, App, Attempt, Container, Node, Queue, Resize, Size, Usage
from clew.core.state.ledger import total
from clew.core.state.sizes import Custom, added, unpacked
from clew.events.ids import host_and_port
from clew.events.text.times import utc_text

QueueUsage = tuple[int | None, int | None, int | None, int | None]
"""Used memory and vcores, reserved memory and pending memory."""

_UNFINISHED = frozenset({"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING"})


def container_row(container: Container) -> Row:
    c = container
    state, ended = (None, None) if c.ambiguous else (c.state, c.ended)
    increase = c.possible_increase or NOTHING
    memory_mb, vcores = None if increase[0] else c.memory_mb, None if increase[1] else c.vcores
    began, end = utc_text(c.started), utc_text(ended)
    custom = None if c.memory_mb is None else _as_json(c.custom) if c.custom else "{}"
    first = c.id, c.app, c.attempt, state, c.node, memory_mb, vcores
    return first + (c.exit_status, c.cause, began, end, c.diagnostics, c.queue, custom)  # noqa: RUF005  It builds no list.


def attempt_row(attempt: Attempt) -> Row:
    a = attempt
    return (
        a.id,
        a.app,
        a.state,
        a.am_container,
        a.exit_status,
        a.cause,
        utc_text(a.started),
        utc_text(a.ended),
        a.diagnostics,
    )


def app_row(cluster: Cluster, app: App) -> Row:
    usage = total(app.usage.values())
    final_status = app.final_status or ("UNDEFINED" if app.state in _UNFINISHED else None)
    known = app.books_known or _all_is_booked(cluster)
    allocated_mb = usage.allocated_mb if known and not usage.unsized_containers else None
    reserved_mb = usage.reserved_mb if known and not usage.unsized_reservations else None
    return (
        *(app.id, app.name, app.type, app.state, app.user, app.queue or app.asked_queue, app.priority, final_status),
        *(allocated_mb, reserved_mb, usage.pending_mb if cluster.known.asks(app.id) else None, app.am_mb),
        *(utc_text(app.submitted), utc_text(app.am_granted), utc_text(app.ended), app.killed_by, app.diagnostics),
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
    # Both are logged when they are set, which for a log that begins in mid-life may be long before.
    whole = cluster.started is not None
    labelled = whole or cluster.printed_size is not None or node.id in cluster.labels or host in cluster.labels
    attributes_text = msgspec.json.encode(attributes).decode() if whole or host in cluster.attributes else None
    usage = _node_usage(cluster, node)
    resources = None if node.memory_mb is None else _as_json(node.custom)
    used_resources = None if usage[0] is None else _used_resources(node.usage.allocated, node.untracked)
    return (
        *(node.id, host, port, node.state, node.memory_mb, node.vcores, *usage),
        *(node.partition if labelled else None, attributes_text, node.rack, node.report, resources, used_resources),
    )


def queue_row(cluster: Cluster, queue: Queue, limits: bool = True) -> Row:
    """Without `limits`, the figures that take the scheduler's arithmetic are left null."""
    scheduler = limits_of(cluster)
    usage = total(queue.usage.values())
    own = [share for partition in ("", *cluster.partitions) if (share := scheduler.share(cluster, queue.id, partition))]
    if own and cluster.partitions and not _shares_are_shown(cluster):
        own = []
    guaranteed_mb = sum(guaranteed[0] for guaranteed, _ in own) if own else printed_guarantee_mb(cluster, queue)
    max_mb = sum(maximum[0] for _, maximum in own) if own else None
    am_mb = usage.am_mb if _activations_known(cluster, queue) and not usage.unsized_ams else None
    am_limit_mb = _stated_mb(queue.stated_am_limit, scheduler.am_limit_mb(cluster, queue) if limits else None)
    am_mb, *apps = scheduler.app_counts(cluster, queue) or (am_mb, *_app_counts(cluster, queue))
    figures = queue_usage(cluster, queue)
    held = usage.allocated if cluster.scheduler == "fair" else usage.used  # As each scheduler counts them.
    used_resources = None if figures[0] is None else _used_resources(held, queue.untracked)
    return (
        *(queue.id, queue.parent, guaranteed_mb, max_mb, *figures),
        *(am_mb, am_limit_mb, *apps, scheduler.fair_share_mb(cluster, queue) if limits else None, used_resources),
    )


def _used_resources(booked: Size, untracked: Size | None) -> str:
    return _as_json(added(booked[2:], (untracked or NOTHING)[2:]))


@lru_cache(maxsize=256)
def _as_json(custom: Custom) -> str:
    return msgspec.json.encode(unpacked(custom)).decode()


def _shares_are_shown(cluster: Cluster) -> bool:
    """Before 3.4 the RM prints no queue's share of a named partition, which is then unknown and not 0."""
    if cluster.known.all_settings or cluster.scheduler != "capacity":
        return True
    if "labels_with_shares" not in cluster.derived:
        after_label = (name.partition(".accessible-node-labels.")[2] for name in cluster.settings)
        cluster.derived["labels_with_shares"] = {rest.partition(".")[0] for rest in after_label}
    in_use = (name for name in cluster.partitions if cluster.totals.get(name, NOTHING) != NOTHING)
    return all(name in cluster.derived["labels_with_shares"] for name in in_use)


def queue_user_rows(cluster: Cluster, queue: Queue, limits: bool = True) -> Iterator[Row]:
    scheduler = limits_of(cluster)
    untracked = NOTHING if _untracked(cluster, queue) == NOTHING else None
    present = {}
    for name, user in queue.users.items():
        usage = total(user.usage.values())
        if user.active_apps or user.pending_apps or usage.containers or usage.reservations:
            present[name] = user, usage
    grantable = scheduler.grantable_mb(cluster, queue) if limits and present else None
    limits_mb = scheduler.user_limits_mb(cluster, queue, present) if limits and present else {}
    more_mb, are_counted = 0 if queue.untracked_pending_mb == 0 else None, _activations_known(cluster, queue)
    for name, (user, usage) in present.items():
        used_mb, _, _, pending_mb = _queue_usage(cluster, usage, untracked, more_mb)
        limit_mb = _stated_mb(user.stated_limit, limits_mb.get(name))
        grantable_mb = None if grantable is None else grantable.get(name, 0)
        apps = (user.active_apps, user.pending_apps) if are_counted else (None, None)
        yield queue.id, name, used_mb, limit_mb, pending_mb, grantable_mb, *apps


def attribute_rows(cluster: Cluster) -> Iterator[Row]:
    for host, attributes in cluster.attributes.items():
        for attribute in attributes.values():
            yield host, attribute.prefix, attribute.name, attribute.type, attribute.value


def queue_samples(cluster: Cluster) -> list[Row]:
    """The queues whose usage changed in the current second, as they are now."""
    time = utc_text(cluster.ms)
    sizes = sizes_of(cluster)
    cluster_mb = sum(size[0] for size in sizes.values()) if sizes else None
    changed = {queue.id: queue for path in list(cluster.changed_queues) for queue in cluster.lineage(path)}
    return [(time, path, *queue_usage(cluster, queue), cluster_mb) for path, queue in changed.items()]


def queue_usage(cluster: Cluster, queue: Queue) -> QueueUsage:
    usages = queue.usage
    usage = usages[""] if len(usages) == 1 and "" in usages else total(usages.values())
    return _queue_usage(cluster, usage, _untracked(cluster, queue), queue.untracked_pending_mb)


def usage_conditions(cluster: Cluster) -> Row:
    """What decides, beyond its own books, whether a queue's or an application's usage is known."""
    root = dict.get(cluster.queues, ROOT)  # Unlike the method, a tracker does not note this as a use.
    is_placed = not (cluster.unplaced.containers or cluster.unplaced.reservations)
    all_tracked = root is not None and root.untracked == NOTHING
    return is_placed, not cluster.unsized_departures, all_tracked, _has_app_in_unknown_queue(cluster)


def node_samples(cluster: Cluster) -> list[Row]:
    time, nodes = utc_text(cluster.ms), cluster.nodes
    return [(time, key, *_node_usage(cluster, nodes[key])) for key in cluster.changed_nodes]


def _node_usage(cluster: Cluster, node: Node) -> tuple[int | None, int | None, int | None]:
    usage = node.usage
    if cluster.known.filtered:
        return None, None, None
    reserved_known = node.books_known and not usage.unsized_reservations and not cluster.reservations_without_node
    reserved_mb = usage.reserved_mb if reserved_known else None
    may_have_any = node.scheduled or node.state in (None, "RUNNING", "DECOMMISSIONING")
    untracked = node.untracked or (NOTHING if node.books_known else None)
    if untracked is None or usage.unsized_containers or (cluster.containers_without_node and may_have_any):
        return None, None, reserved_mb
    return usage.allocated_mb + untracked[0], usage.allocated_vcores + untracked[1], reserved_mb


def _queue_usage(cluster: Cluster, usage: Usage, untracked: Size | None, more_mb: int | None) -> QueueUsage:
    """What is untracked may be allocated or reserved."""
    reserved_mb = usage.reserved_mb if untracked == NOTHING and not usage.unsized_reservations else None
    pending_mb = usage.pending_mb if cluster.known.all_asks else None if more_mb is None else usage.pending_mb + more_mb
    if untracked is None or usage.unsized_containers or usage.unsized_reservations:
        return None, None, reserved_mb, pending_mb
    used_mb = usage.allocated_mb + usage.reserved_mb + untracked[0]
    return used_mb, usage.allocated_vcores + usage.reserved_vcores + untracked[1], reserved_mb, pending_mb


def _untracked(cluster: Cluster, queue: Queue) -> Size | None:
    """What a queue holds beyond its books, if that is known."""
    if cluster.known.filtered or (queue.parent and (cluster.unplaced.containers or cluster.unplaced.reservations)):
        return None
    if queue.untracked is not None:
        return None if cluster.unsized_departures else queue.untracked
    return NOTHING if queue.books_known or _all_is_booked(cluster) else None


def _all_is_booked(cluster: Cluster) -> bool:
    """In mid-life: root's printed total shows that whatever ran before the log began has ended."""
    root = cluster.queues.get(ROOT)
    return root is not None and root.untracked == NOTHING and not cluster.unsized_departures


def _app_counts(cluster: Cluster, queue: Queue) -> tuple[int | None, int | None]:
    untracked = queue.untracked_apps or (NOTHING if _activations_known(cluster, queue) else None)
    if untracked is None or _has_app_in_unknown_queue(cluster):
        return None, None
    inference = cluster.inference
    may_be_miscounted = queue.id in inference.uncounted_queues or queue.id in inference.moved_waiting.values()
    return None if may_be_miscounted else queue.active_apps + untracked[0], queue.pending_apps + untracked[1]


def _activations_known(cluster: Cluster, queue: Queue) -> bool:
    """The FifoScheduler keeps no such count."""
    logged = cluster.scheduler != "fifo" and not _has_app_in_unknown_queue(cluster)
    return logged and queue.leaf and queue.books_known and queue.untracked_apps in (None, NOTHING)


def _has_app_in_unknown_queue(cluster: Cluster) -> bool:
    """A FairScheduler does not log where it moved an application. Root counts it, and any leaf may have it."""
    root = dict.get(cluster.queues, ROOT) if cluster.scheduler == "fair" else None
    return root is not None and bool(root.active_apps or root.pending_apps)


def _stated_mb(by_partition: dict[str, Size], computed_mb: int | None) -> int | None:
    return sum(size[0] for size in by_partition.values()) if by_partition else computed_mb
