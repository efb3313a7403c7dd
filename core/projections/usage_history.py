"""Every value that a queue's usage reaches, even for one event. A search reads these instead of replaying the log."""

from clew.core.projections import rows
from clew.core.state.cluster import EVERY_QUEUE, Cluster, Row
from clew.core.state.entities import Queue

USAGE_HISTORY = "usage_history"
"""Their name in the outbox. Each is a queue's path, then what `rows.queue_usage` gives."""

BREAK = ()
"""In place of a value: queues or their shares changed, or whether usage is known. Only a replay shows how."""


def with_usage_history(cluster: Cluster) -> Cluster:
    """From now on. Only a writer needs them, and they slow the fold."""
    cluster.history_holds_for = rows.usage_conditions(cluster)
    return cluster


def record_usage(cluster: Cluster) -> None:
    history, queues = cluster.outbox[USAGE_HISTORY], cluster.queues
    conditions = rows.usage_conditions(cluster)
    if EVERY_QUEUE in cluster.touched_queues or conditions != cluster.history_holds_for:
        cluster.history_holds_for = conditions
        history.append(BREAK)
        return
    if history and history[-1] == BREAK:  # A history that has one is not stored.
        return
    for path in cluster.touched_queues:
        queue = queues.get(path)
        while queue is not None:
            history.append(_booked_usage(cluster, queue) or (queue.id, *rows.queue_usage(cluster, queue)))
            queue = queues[queue.parent] if queue.parent else None


def _booked_usage(cluster: Cluster, queue: Queue) -> Row | None:
    """The same in one call, for the usual queue: all that it holds is in its books, and in one partition."""
    usage, known, unplaced = queue.usage.get(""), cluster.known, cluster.unplaced
    if usage is None or len(queue.usage) > 1 or usage.unsized_containers or usage.unsized_reservations:
        return None
    if not queue.books_known or queue.untracked is not None or queue.untracked_pending_mb is not None:
        return None
    if known.filtered or unplaced.containers or unplaced.reservations:
        return None
    used_mb, used_vcores = usage.allocated_mb + usage.reserved_mb, usage.allocated_vcores + usage.reserved_vcores
    return queue.id, used_mb, used_vcores, usage.reserved_mb, usage.pending_mb if known.all_asks else None
