"""Resource accounting, here called the books: what each application, user, queue and node holds.

What a container is charged follows from its own fields, so every change is `unbook`, change, `book`.
"""

from collections.abc import Iterable, Sequence
from itertools import compress

from msgspec.structs import astuple, replace

from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App, Container, Node, QueueUser, Usage
from clew.core.state.sizes import Size, added

HOLDING = frozenset({"ALLOCATED", "ACQUIRED", "RUNNING"})


def total(usages: Iterable[Usage]) -> Usage:
    """To be read only: the total of one is that one."""
    summed = None
    for usage in usages:
        if summed is None:
            summed = usage
        else:
            summed = replace(summed)
            _add_usage((summed,), usage, 1)
    return summed or Usage()


def book(cluster: Cluster, container: Container, sign: int = 1) -> None:
    """Runs twice for every container, so the usual case is written out in one piece."""
    if container.unbooked:
        return
    if container.state in HOLDING:
        usages = usages_of(cluster, container.app, container.partition)
    elif container.node_holds:
        usages = []
    else:
        if container.state == "RESERVED":
            _reserve(usages_of(cluster, container.app, container.partition), container, sign)
            _reserve_on_node(cluster, container, sign)
        return
    if (node_id := container.node) is None:
        cluster.containers_without_node += sign * (not container.is_untracked)
    else:
        node = cluster.nodes.get(node_id) or cluster.node(node_id)
        usages = [*usages, node.usage]
        cluster.changed_nodes[node_id] = None
        if sign > 0:
            node.containers[container.id] = None
        else:
            del node.containers[container.id]
    if container.memory_mb is None:
        _count_unsized(usages, sign)
        return
    memory_mb, vcores = sign * container.memory_mb, sign * (container.vcores or 0)
    for usage in usages:
        usage.containers += sign
        usage.allocated_mb += memory_mb
        usage.allocated_vcores += vcores
    if container.custom:
        for usage in usages:
            usage.allocated_custom = added(usage.allocated_custom, container.custom, sign)


def unbook(cluster: Cluster, container: Container) -> None:
    book(cluster, container, -1)


def add_pending(cluster: Cluster, app_id: str, partition: str, size: Size, count: int) -> None:
    memory_mb, vcores, custom = size[0] * count, size[1] * count, size[2:]
    for usage in usages_of(cluster, app_id, partition):
        usage.pending_mb += memory_mb
        usage.pending_vcores += vcores
        if custom:
            usage.pending_custom = added(usage.pending_custom, custom, count)


def set_untracked(cluster: Cluster, app: App, untracked: Usage | None) -> None:
    """Books it like a container, so that the application's user and queues are charged too."""
    untracked = None if untracked == Usage() else untracked
    if untracked != app.untracked:
        for part, sign in ((app.untracked, -1), (untracked, 1)):
            if part:
                _add_usage(usages_of(cluster, app.id, ""), part, sign)
        app.untracked = untracked


def usages_of(cluster: Cluster, app_id: str, partition: str) -> list[Usage]:
    """What this application's containers are charged to: its own usage, its user's and its queues'."""
    app = cluster.apps[app_id]
    path = app.queue or ROOT
    cluster.changed_queues[path] = cluster.touched_queues[path] = None  # `touch_queue`, without the cost of a call.
    try:
        return cluster.usage_cache[app_id][partition]
    except KeyError:
        books = [app.usage] + [queue.usage for queue in cluster.lineage(app.queue)]
        if user := _user_of(cluster, app):
            books.append(user.usage)
        usages = [by_partition.setdefault(partition, Usage()) for by_partition in books]
        if app.queue is None:
            usages.append(cluster.unplaced)
        cluster.usage_cache.setdefault(app_id, {})[partition] = usages
        return usages


def set_activation(cluster: Cluster, app: App, activation: str | None) -> None:
    _count_app(cluster, app, -1)
    app.activation = activation
    _count_app(cluster, app, 1)


def set_am(cluster: Cluster, app: App, size: Size | None, partition: str) -> None:
    """Sets the AM's size and partition, which count against the AM limits while the application is active."""
    _count_app(cluster, app, -1)
    app.am_mb, app.am_vcores, app.am_custom = (size[0], size[1], size[2:]) if size else (None, None, ())
    app.partition = partition
    _count_app(cluster, app, 1)


def reassign(cluster: Cluster, app: App, queue: str | None, user: str | None) -> None:
    """Gives an application its queue and user, and carries over all that it holds."""
    if (queue, user) == (app.queue, app.user):
        return
    _count_app(cluster, app, -1)
    _carry(cluster, app, -1)
    cluster.usage_cache.pop(app.id, None)
    if queue != app.queue and app.attempt is not None:
        for key in [one.id for one in dict.values(cluster.containers) if one.app == app.id]:
            if (container := cluster.containers[key]).ended is None or container.queue is None:
                container.queue = queue
    app.queue, app.user = queue, user
    _carry(cluster, app, 1)
    _count_app(cluster, app, 1)


def count_node(cluster: Cluster, node: Node, sign: int) -> None:
    """Adds a scheduled node to its partition's total, or takes it out. Call around any change of size or partition."""
    cluster.changed_nodes[node.id] = None
    if node.scheduled:
        size = cluster.totals.get(node.partition, (0, 0))
        memory_mb, vcores = size[0] + sign * (node.memory_mb or 0), size[1] + sign * (node.vcores or 0)
        cluster.totals[node.partition] = memory_mb, vcores, *added(size[2:], node.custom, sign)
        cluster.forget_shares()
        cluster.changed_queues[cluster.queue(ROOT).id] = None


def _count_unsized(usages: Iterable[Usage], sign: int) -> None:
    for usage in usages:
        usage.containers += sign
        usage.unsized_containers += sign


def _reserve(usages: Iterable[Usage], container: Container, sign: int) -> None:
    for usage in usages:
        usage.reservations += sign
        usage.unsized_reservations += sign * (container.memory_mb is None)
        usage.reserved_mb += sign * (container.memory_mb or 0)
        usage.reserved_vcores += sign * (container.vcores or 0)
        usage.reserved_custom = added(usage.reserved_custom, container.custom, sign)


def _reserve_on_node(cluster: Cluster, container: Container, sign: int) -> None:
    if container.node is None:
        cluster.reservations_without_node += sign
        return
    node = cluster.node(container.node)
    _reserve((node.usage,), container, sign)
    cluster.changed_nodes[node.id] = None
    if sign > 0:
        node.reservation = container.id
    elif node.reservation == container.id:
        node.reservation = None


def _user_of(cluster: Cluster, app: App) -> QueueUser | None:
    if app.queue is None or app.user is None:
        return None
    return cluster.queue(app.queue).users.setdefault(app.user, QueueUser())


def _count_app(cluster: Cluster, app: App, sign: int) -> None:
    if app.activation is None:
        return
    user = _user_of(cluster, app)
    for counter in (cluster.queue(app.queue or ROOT), user):
        if counter is not None:
            counter.active_apps += sign * (app.activation == "active")
            counter.pending_apps += sign * (app.activation == "pending")
    if app.activation == "active":
        for usage in usages_of(cluster, app.id, app.partition):
            usage.unsized_ams += sign * (app.am_mb is None)
            usage.am_mb += sign * (app.am_mb or 0)
            usage.am_vcores += sign * (app.am_vcores or 0)
            if app.am_custom:
                usage.am_custom = added(usage.am_custom, app.am_custom, sign)


def _carry(cluster: Cluster, app: App, sign: int) -> None:
    cluster.queue(app.queue or ROOT)
    for partition, own in app.usage.items():
        _add_usage(usages_of(cluster, app.id, partition)[1:], own, sign)


def _add_usage(usages: Sequence[Usage], other: Usage, sign: int) -> None:
    amounts = astuple(other)
    for name, amount in compress(zip(Usage.__struct_fields__, amounts, strict=True), amounts):
        for usage in usages:
            held = getattr(usage, name)
            setattr(usage, name, held + sign * amount if isinstance(amount, int) else added(held, amount, sign))
