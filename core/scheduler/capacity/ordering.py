"""Who is offered a node first: among sibling queues, and among a queue's applications."""

from math import log, log1p

from clew.core.config.capacity.model import QueueConfig
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.java_maps import age
from clew.core.scheduler.usage import used
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App
from clew.core.state.ledger import total


def queue_rank(
    cluster: Cluster, context: SchedulerContext, path: str, partition: str, by_priority: bool
) -> tuple[float, ...]:
    """The queue that uses least of its guarantee comes first, and one with no guarantee last."""
    calculator, queue = context.calculator, context.config.queues[path]
    whole, share = context.total(partition), context.share(path, partition)
    unguaranteed = share.absolute_capacity == 0
    measure = whole if unguaranteed else calculator.larger(whole, share.guaranteed, calculator.step)
    fullness = calculator.divide(whole, used(cluster.queues[path].usage, partition), measure) if whole[0] else 0.0
    configured = queue.capacities.get(partition)
    mb, vcores = configured.min_size[:2] if configured else (0, 0)
    priority = queue.priority if by_priority else 0
    larger_first = -mb, -vcores, 0 if mb or vcores else -share.absolute_capacity
    return not queue.can_access(partition), unguaranteed, fullness >= 1, -priority, fullness, *larger_first


def fifo_rank(cluster: Cluster, app_id: str) -> tuple[int, int, int]:
    return -cluster.rm.scheduler.attempts[app_id].priority, *age(app_id)


def held_and_asked(app: App) -> tuple[int, int]:
    """Memory held and memory asked for."""
    usage = total(app.usage.values())
    return usage.allocated_mb, usage.pending_mb


def fair_order(cluster: Cluster, queue: QueueConfig) -> list[str]:
    """The application that holds least comes first, and priority counts for nothing."""
    scheduler = cluster.rm.scheduler
    leaf = scheduler.capacity.leaves[queue.path]

    def rank(app_id: str) -> tuple[float, ...]:
        attempt = scheduler.attempts[app_id]
        remembered = scheduler.capacity.sorted_usage.get(app_id, (0, 0))
        held, asked = held_and_asked(cluster.apps[app_id]) if app_id in leaf.unsorted else remembered
        weight = log1p(held + asked) / log(2) if queue.size_based_weight and held else 1
        return held / weight, attempt.started, held + asked == 0, *age(app_id)

    intruders = [app_id for app_id in leaf.unsorted if app_id in leaf.waiting and app_id not in leaf.active]
    return sorted(leaf.active + intruders, key=rank)
