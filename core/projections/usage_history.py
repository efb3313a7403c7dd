"""Every level that a queue's usage reaches, even for one event. A search reads these instead of replaying the log."""

from clew.core.projections import rows
from clew.core.state.cluster import EVERY_QUEUE, Cluster

LEVELS = "levels"
"""Their name in the outbox. Each is a queue's path, then what `rows.queue_usage` gives."""

BREAK = ()
"""In the place of a level: queues or their shares changed, or whether usage is known. Only a replay shows how."""


def keep_levels(cluster: Cluster) -> Cluster:
    """From now on. Only a writer needs them, and they slow the fold."""
    cluster.levels_hold_for = rows.usage_circumstances(cluster)
    return cluster


def note_levels(cluster: Cluster) -> None:
    levels, queues = cluster.outbox[LEVELS], cluster.queues
    circumstances = rows.usage_circumstances(cluster)
    if EVERY_QUEUE in cluster.stirred or circumstances != cluster.levels_hold_for:
        cluster.levels_hold_for = circumstances
        levels.append(BREAK)
        return
    for path in cluster.stirred:
        queue = queues.get(path)
        while queue:
            levels.append((queue.id, *rows.queue_usage(cluster, queue)))
            queue = queues[queue.parent] if queue.parent else None
