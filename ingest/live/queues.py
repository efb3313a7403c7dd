"""The scheduler's reply as observations of queues, with the settings that it shows or implies."""

from collections.abc import Iterator

from clew.core.config.capacity.reading import CALCULATOR
from clew.events.observations import QueuePolled, UserPolled
from clew.events.shapes import Data
from clew.ingest.live.replies import Metrics, PartitionShare, Queue, Resource, each

_UNLIMITED = 2**31 - 1
_CALCULATORS = "org.apache.hadoop.yarn.util.resource."
_LABELS = "accessible-node-labels"


def scheduler_name(info: Queue) -> str:
    return "fair" if info.root_queue else "capacity" if info.queue_name else "fifo"


def queues_of(info: Queue) -> dict[str, QueuePolled]:
    """Parents come before their children."""
    if info.root_queue:
        return dict(_fair(info.root_queue, None))
    return dict(_capacity(info, "root")) if info.queue_name else {}


def root_of(metrics: Metrics) -> QueuePolled:
    """For want of the scheduler's own reply."""
    m = metrics
    root: QueuePolled = {"leaf": False, "settings": {}, "maximum": (m.total_mb, m.total_virtual_cores)}
    root["used"] = m.allocated_mb + m.reserved_mb, m.allocated_virtual_cores + m.reserved_virtual_cores
    return _with(root, pending_mb=m.pending_mb, pending_containers=m.containers_pending)


def shown_in_passing(info: Queue) -> dict[str, str]:
    """Settings of the whole CapacityScheduler. `/conf` never has its calculator, and may not be readable at all."""
    return _minimum_allocation(info) | _calculator(info) | _resource_types(info)


def _resource_types(info: Queue) -> dict[str, str]:
    """They are set in resource-types.xml, which `/conf` may lack. With any, Hadoop starts with one calculator only."""
    largest = [queue.maximum_allocation.custom for queue in _descendants(info) if queue.maximum_allocation]
    if not (names := sorted({name for custom in largest for name in custom})):
        return {}
    return {"yarn.resource-types": ",".join(names), CALCULATOR: f"{_CALCULATORS}DominantResourceCalculator"}


def _calculator(info: Queue) -> dict[str, str]:
    """One that ignores vcores gives every limit 1 of them, however large a part of the cluster that limit is."""
    limits = [queue.am_limit for queue in _descendants(info) if queue.am_limit]
    whole = next((share.effective_max_resource for share in _shares(info) if not share.partition_name), None)
    if any(limit.v_cores > 1 for limit in limits):
        return {CALCULATOR: f"{_CALCULATORS}DominantResourceCalculator"}
    if whole and whole.memory and any(limit.memory * whole.v_cores >= 4 * whole.memory for limit in limits):
        return {CALCULATOR: f"{_CALCULATORS}DefaultResourceCalculator"}
    return {}


def _descendants(queue: Queue) -> Iterator[Queue]:
    for child in each(queue.queues.queue if queue.queues else None):
        yield child
        yield from _descendants(child)


def _minimum_allocation(info: Queue) -> dict[str, str]:
    suffixes = {"memory-mb": "mb", "vcores": "vcores"}
    return {
        f"yarn.scheduler.minimum-allocation-{suffixes[kind.name]}": str(kind.minimum_allocation)
        for child in each(info.queues.queue if info.queues else None)[:1]
        for share in _shares(child)[:1]
        if (configured := share.configured_min_resource)
        for kind in configured.types
        if kind.name in suffixes and kind.minimum_allocation > 0
    }


def _with(said: QueuePolled, **fields: object) -> QueuePolled:
    known: Data = {name: _plain(value) for name, value in fields.items() if value is not None}
    return said | known  # type: ignore[return-value]


def _plain(value: object) -> object:
    return value.size if isinstance(value, Resource) else value


def _shares(queue: Queue) -> list[PartitionShare]:
    return each(queue.capacities.queue_capacities_by_partition) if queue.capacities else []


def _capacity(queue: Queue, path: str) -> Iterator[tuple[str, QueuePolled]]:
    children = each(queue.queues.queue) if queue.queues else []
    usages = each(queue.resources.resource_usages_by_partition) if queue.resources else []
    users = [
        UserPolled(name=user.username, limit=user.user_resource_limit.size)
        for user in (each(queue.users.user) if queue.users else [])
        if user.user_resource_limit and queue.pending_containers != 0  # A limit is stale while nobody asks.
    ]
    own = next((share for share in _shares(queue) if not share.partition_name), None)
    is_leaf = queue.num_active_applications is not None
    yield (
        path,
        _with(
            {"leaf": is_leaf, "settings": _capacity_settings(queue, is_leaf, path == "root")},
            used=queue.resources_used if len(usages) <= 1 else None,  # It is the default partition's alone.
            maximum=own and own.effective_max_resource,
            pending_mb=sum(usage.pending.memory for usage in usages if usage.pending) if usages else None,
            pending_containers=queue.pending_containers,
            am_used=queue.am_used,
            am_limit=queue.am_limit,
            active_apps=queue.num_active_applications,
            pending_apps=queue.num_pending_applications,
            users=sorted(users, key=lambda user: user["name"]) if is_leaf else None,
        ),
    )
    for child in children:
        yield from _capacity(child, f"{path}.{child.queue_name.rpartition('.')[2]}")


def _capacity_settings(queue: Queue, is_leaf: bool, is_root: bool) -> dict[str, str]:
    """Keyed as in the RM's own dump of its queues, by what follows the queue's path in a property."""
    values: dict[str, object] = {
        "capacity": queue.capacity,
        "maximum-capacity": queue.max_capacity,
        "state": queue.state and ("RUNNING" if queue.state == "RUNNING" else "STOPPED"),
        "priority": queue.queue_priority,
        "max-parallel-apps": queue.max_parallel_apps,
        "default-node-label-expression": (queue.default_node_label_expression or "").strip("<>") or None,
        _LABELS: "*" if is_root else ",".join(sorted(each(queue.node_labels))) or " ",
    }
    if values["default-node-label-expression"] == "DEFAULT_PARTITION":
        del values["default-node-label-expression"]
    for share in _shares(queue):
        prefix = f"{_LABELS}.{share.partition_name}." if share.partition_name else ""
        values |= {prefix + name: value for name, value in _share_settings(share, is_leaf, is_root).items()}
    if is_leaf:
        largest = queue.maximum_allocation
        values |= {
            "minimum-user-limit-percent": queue.user_limit,
            "user-limit-factor": queue.user_limit_factor,
            "default-application-priority": queue.default_priority,
            "disable_preemption": queue.preemption_disabled,
            "ordering-policy": "fair" if (queue.ordering_policy_info or "").lower().startswith("fair") else None,
            "maximum-allocation-mb": largest and largest.memory,
            "maximum-allocation-vcores": largest and largest.v_cores,
        }
    return {name: _text(value) for name, value in values.items() if value is not None}


def _share_settings(share: PartitionShare, is_leaf: bool, is_root: bool) -> dict[str, object]:
    values: dict[str, object] = {"capacity": share.capacity, "maximum-capacity": share.max_capacity}
    least, most = share.configured_min_resource, share.configured_max_resource
    if share.weight >= 0 and not is_root:
        values["capacity"] = f"{share.weight:g}w"
    elif least and least.memory and not is_root:
        values["capacity"] = _absolute(least)
        values["maximum-capacity"] = _absolute(most) if most and most.memory else None
    if is_leaf and share.am_percent is not None:
        values["maximum-am-resource-percent"] = share.am_percent / 100
    return values


def _absolute(size: Resource) -> str:
    return f"[memory={size.memory},vcores={size.v_cores}{''.join(f',{name}={n}' for name, n in size.custom.items())}]"


def _text(value: object) -> str:
    """A 32-bit float comes back as 30.000002."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _fair(queue: Queue, parent: Queue | None) -> Iterator[tuple[str, QueuePolled]]:
    used, reserved = queue.used_resources, queue.reserved_resources or Resource()
    is_leaf = queue.num_active_apps is not None
    yield (
        queue.queue_name,
        _with(
            {"leaf": is_leaf, "settings": _fair_settings(queue, parent)},
            used=used and (used.memory + reserved.memory, used.v_cores + reserved.v_cores),
            maximum=queue.max_resources,
            pending_mb=0 if queue.pending_containers == 0 else None,  # Its demand stops at its maximum.
            pending_containers=queue.pending_containers,
            am_used=queue.am_used_resources if is_leaf else None,
            am_limit=queue.am_max_resources if is_leaf else None,
            active_apps=queue.num_active_apps,
            pending_apps=queue.num_pending_apps,
        ),
    )
    for item in each(queue.child_queues):
        for child in [item] if item.queue_name else each(item.queue):
            yield from _fair(child, queue)


def _fair_settings(queue: Queue, parent: Queue | None) -> dict[str, str]:
    """Keyed by the elements of an allocation file. A maximum is served as no more than the cluster."""
    settings = {"schedulingPolicy": (queue.scheduling_policy or "fair").lower()}
    least, most, whole = queue.min_resources, queue.max_resources, queue.cluster_resources
    if least and any(least.size):
        settings["minResources"] = f"{least.memory} mb, {least.v_cores} vcores"
    if most and whole and (most.memory < whole.memory or most.v_cores < whole.v_cores):
        bounds = [own if own < every else _UNLIMITED for own, every in zip(most.size[:2], whole.size[:2], strict=True)]
        settings["maxResources"] = f"{bounds[0]} mb, {bounds[1]} vcores"
    if queue.max_apps is not None and queue.max_apps < _UNLIMITED:
        settings["maxRunningApps"] = str(queue.max_apps)
    steady, above = queue.steady_fair_resources, parent and parent.steady_fair_resources
    if steady and above and steady.memory and above.memory and (not most or steady.memory < most.memory):
        settings["weight"] = f"{100 * steady.memory / above.memory:.3g}"
    share, am_limit = queue.fair_resources, queue.am_max_resources
    if share and am_limit and share.memory and am_limit.memory and queue.num_pending_apps:
        settings["maxAMShare"] = f"{min(1, am_limit.memory / share.memory):.2g}"
    return settings
