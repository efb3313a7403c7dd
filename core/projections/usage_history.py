"""Every value that a queue's usage reaches, even for one event. A search reads these instead of replaying the log."""

from clew.core.projections import rows
from clew.core.state.cluster import EVERY_QUEUE, Cluster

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
    for path in cluster.touched_queues:
        queue = queues.get(path)
        while queue is not None:
            history.append((queue.id,) + rows.queue_usage(cluster, queue))  # noqa: RUF005  It builds no list.
            queue = queues[queue.parent] if queue.parent else None
