"""What each queue has in a cluster of a given size."""

from collections.abc import Iterator, Mapping

from clew.core.config.arithmetic import add_up, exceeds, f32, proportion, scale, truncate
from clew.core.config.capacity.model import CapacityConfig, QueueCapacities, QueueConfig, Share
from clew.core.config.capacity.vectors import divide_by_vectors
from clew.core.state.entities import NOTHING, Size
from clew.core.state.sizes import by_resource, size_from

Shares = dict[tuple[str, str], Share]
NO_SHARE = Share()


def shares(config: CapacityConfig, totals: Mapping[str, Size]) -> Shares:
    """Every queue's share by (path, partition), for the partitions in `totals` and those that the settings name.

    A queue has no guarantee and a maximum of zero in a partition for which it has no property.
    """
    result: Shares = {}
    divide = _divide if config.legacy_mode else _divide_by_vectors
    cluster = add_up(totals.values())
    for partition in dict.fromkeys([*config.partitions, *totals]):
        total = totals.get(partition, NOTHING)
        result.update({(path, partition): NO_SHARE for path in config.queues})
        if root := config.queues["root"].capacities.get(partition):
            result["root", partition] = _share(total, total, 1.0, 1.0, root.max_capacity, max(0.0, root.max_capacity))
        for path, parent in config.queues.items():
            if parent.children:
                children = {
                    child: configured
                    for child in parent.children
                    if (configured := config.queues[child].capacities.get(partition))
                }
                own = result[path, partition]
                for child, share in divide(config, parent.capacities.get(partition), own, children, total, cluster):
                    result[child, partition] = share
    return result


def application_limits(
    config: CapacityConfig, queue: QueueConfig, queue_shares: Shares, cluster: Size | None = None
) -> tuple[int, int]:
    """How many applications a leaf accepts at once, in all and from one user. `cluster` is its whole size."""
    limit = queue.configured_max_applications
    if limit is None:
        each = config.global_queue_max_applications
        limit = min(each, config.max_applications) if each > 0 else config.max_applications
        cluster = cluster or add_up([queue_shares["root", partition].guaranteed for partition in config.partitions])
        if (config.legacy_mode or cluster != NOTHING) and (each <= 0 or queue.capacities[""].absolute):
            largest = max(queue_shares[queue.path, partition].absolute_capacity for partition in queue.capacities)
            limit = truncate(f32(f32(limit) * largest), 32)
    if queue.user_limit_factor == -1:
        return limit, limit
    per_user = f32(f32(f32(limit) * f32(queue.user_limit_percent / 100)) * queue.user_limit_factor)
    return limit, min(limit, truncate(per_user, 32))


def _divide(
    config: CapacityConfig,
    parent: QueueCapacities | None,
    above: Share,
    children: dict[str, QueueCapacities],
    total: Size,
    cluster: Size,
) -> Iterator[tuple[str, Share]]:
    """In legacy mode Hadoop weighs most absolute sizes against the whole cluster, not against their partition."""
    weights = 0.0
    for child in children.values():
        weights = f32(weights + (child.weight or 0.0))
    asked = add_up([child.min_size for child in children.values()])
    for path, child in children.items():
        empty_root = total == NOTHING and path.count(".") == 1
        if child.absolute:
            guaranteed = (
                child.min_size if empty_root else _fitted(config, child.min_size, asked, above.guaranteed, cluster)
            )
            ceiling = parent.max_size if parent and parent.max_size != NOTHING else above.maximum
            inherits = child.max_size == NOTHING or exceeds(child.max_size, ceiling, total, config.dominant)
            yield path, _from_sizes(config, guaranteed, ceiling if inherits else child.max_size, above, cluster)
        else:
            capacity = f32(child.weight / weights) if child.weight and weights > 1e-6 else child.capacity
            absolute = f32(capacity * above.absolute_capacity)
            absolute_max = f32(max(0.0, child.max_capacity) * above.absolute_max_capacity)
            sizes = scale(total, absolute), scale(total, absolute_max)
            yield path, _share(*sizes, capacity, absolute, child.max_capacity, absolute_max)


def _fitted(config: CapacityConfig, size: Size, asked: Size, available: Size, cluster: Size) -> Size:
    """When siblings ask for more than their parent has, each resource is scaled to it: even one that was plentiful."""
    if not exceeds(asked, available, cluster, config.dominant):
        return size
    return size_from(
        {
            name: truncate(f32(f32(amount) * f32(f32(room) / f32(wanted)))) if wanted else amount
            for name, (amount, wanted, room) in by_resource(size, asked, available).items()
        }
    )


def _divide_by_vectors(
    config: CapacityConfig,
    parent: QueueCapacities | None,
    above: Share,
    children: dict[str, QueueCapacities],
    total: Size,
    cluster: Size,
) -> Iterator[tuple[str, Share]]:
    sizes = divide_by_vectors(above, children, total) if parent else {}
    for path, child in children.items():
        share = _from_sizes(config, *sizes.get(path, (NOTHING, NOTHING)), above, total)
        written = f32(max(0.0, child.max_capacity) * above.absolute_max_capacity)
        yield path, share if share.max_capacity else share._replace(absolute_max_capacity=written)


def _from_sizes(config: CapacityConfig, guaranteed: Size, maximum: Size, above: Share, total: Size) -> Share:
    capacity = proportion(guaranteed, above.guaranteed, total, config.dominant)
    max_capacity = proportion(maximum, above.maximum, total, config.dominant)
    absolute, absolute_max = f32(capacity * above.absolute_capacity), f32(max_capacity * above.absolute_max_capacity)
    return _share(guaranteed, maximum, capacity, absolute, max_capacity, absolute_max)


def _share(
    guaranteed: Size, maximum: Size, capacity: float, absolute: float, max_capacity: float, absolute_max: float
) -> Share:
    return Share(
        *guaranteed[:2], *maximum[:2], capacity, absolute, max_capacity, absolute_max, guaranteed[2:], maximum[2:]
    )
