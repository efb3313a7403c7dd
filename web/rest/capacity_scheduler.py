"""The CapacityScheduler's `scheduler` reply, and its figures in the other replies."""

from collections.abc import Iterable
from typing import cast

from clew.core.config.arithmetic import add_up
from clew.core.config.capacity.effective import application_limits
from clew.core.config.capacity.model import QueueConfig
from clew.core.scheduler.capacity.context import SchedulerContext, context_of
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.scheduler.java_maps import text_hash
from clew.core.state.cluster import ROOT
from clew.core.state.entities import NOTHING, App, Queue, Size
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.hadoop_json import Json, java_float, known, listed, percent, resource
from clew.web.rest.hash_order import map_order

_OF_ROOT = (
    "queueName queuePath capacity usedCapacity maxCapacity weight normalizedWeight maxParallelApps isAbsoluteResource "
    "queues capacities queuePriority orderingPolicyInfo mode queueType"
)


def scheduler_info(view: ClusterView) -> Json:
    root = _queue(view, view.root)
    info = known(type="capacityScheduler" if config_of(view.cluster) or view.cluster.scheduler else None)
    return info | {name: root[name] for name in _OF_ROOT.split() if name in root}


def usage_percentages(view: ClusterView, app: App, allocated: Size) -> Json:
    """An application's part of its queue's guarantee, and of the cluster."""
    context, reply = _context(view), Json()
    if context and app.queue and all(total := context.total(app.partition)):
        guarantee, divide = context.share(app.queue, app.partition).guaranteed, context.calculator.divide
        if guarantee == NOTHING or all(guarantee):
            reply["queueUsagePercentage"] = percent(divide(total, allocated, guarantee)) if all(guarantee) else 0.0
        reply["clusterUsagePercentage"] = percent(divide(context.whole, allocated, context.whole))
    return reply


def is_full(view: ClusterView, size: Size, used: Size) -> bool:
    context = _context(view)
    return context.calculator.compare(size, size, used) <= 0 if context else size[0] <= used[0]


def _context(view: ClusterView) -> SchedulerContext | None:
    """None unless both the queues' settings and the cluster's size are known."""
    return context_of(view.cluster) if shares_of(view.cluster) else None


def _settings_of(view: ClusterView, queue: Queue) -> QueueConfig | None:
    return config.queues.get(queue.id) if (config := config_of(view.cluster)) else None


def _queue(view: ClusterView, queue: Queue) -> Json:
    """Like Hadoop's metrics, its figures are about the default partition, unless they name another."""
    held = view.usage(queue.usage, queue.books_known, "")
    below = [_queue(view, child) for child in _children(view, queue)]
    apps_below = sum(cast(int, child.get("numApplications", 0)) for child in below)
    reply = known(
        type="capacitySchedulerLeafQueueInfo" if queue.leaf else None,
        queueName=queue.id.rpartition(".")[2],
        queuePath=queue.id,
        queueType="leaf" if queue.leaf else "parent",
        numApplications=queue.active_apps + queue.pending_apps + apps_below if queue.books_known else None,
        resourcesUsed=resource(held.used),
        allocatedContainers=view.container_count(held),
        reservedContainers=held.reservations,
        pendingContainers=view.pending_containers(queue.id),
        resources=_resources(view, queue) if queue.books_known else None,
    )
    if settings := _settings_of(view, queue):
        reply |= _settings(view, settings)
        if context := _context(view):
            reply |= _capacities(view, context, queue, settings)
    return reply | (_leaf(view, queue) if queue.leaf else {"queues": listed("queue", below)})


def _children(view: ClusterView, parent: Queue) -> list[Queue]:
    queues = view.children.get(parent.id, [])
    if (order := view.cluster.rm.scheduler.capacity.children.get(parent.id)) is not None:
        queues = [view.cluster.queues[path] for path in order]
    elif settings := _settings_of(view, parent):
        places = {path: place for place, path in enumerate(settings.children)}
        if settings.creates_children and view.cluster.started is not None:  # The others have been deleted.
            queues = [queue for queue in queues if queue.id in places]
        queues = sorted(queues, key=lambda queue: places.get(queue.id, len(places)))
    return sorted(queues, key=lambda queue: not queue.leaf)


def _settings(view: ClusterView, queue: QueueConfig) -> Json:
    """A log's dump of a queue shows fewer settings than a run has, and a default would be a guess."""
    reply: Json = {}
    if queue.leaf:
        reply["userLimit"] = java_float(queue.user_limit_percent)
        reply["userLimitFactor"] = java_float(queue.user_limit_factor)
        reply["configuredMaxAMResourceLimit"] = java_float(queue.am_percent)
    if not view.known.all_settings:
        return reply
    stopped = queue.path in view.cluster.rm.scheduler.capacity.stopped
    busy = any(f"{app.queue}.".startswith(f"{queue.path}.") for app in view.scheduled_apps()) if stopped else False
    reply |= known(
        state="DRAINING" if busy else "STOPPED" if stopped else "RUNNING",
        nodeLabels=sorted(queue.labels) or None,
        defaultNodeLabelExpression=queue.default_label,
        maxParallelApps=queue.max_parallel_apps,
        queuePriority=queue.priority,
        orderingPolicyInfo=queue.ordering_policy,
    )
    if queue.leaf:
        reply["preemptionDisabled"] = queue.preemption_disabled
        reply["defaultPriority"] = queue.default_priority
        reply["maxApplicationLifetime"] = queue.max_lifetime_s
        reply["defaultApplicationLifetime"] = queue.default_lifetime_s
    return reply


def _capacities(view: ClusterView, context: SchedulerContext, queue: Queue, settings: QueueConfig) -> Json:
    parts = {name: _share(view, context, queue, settings, name) for name in _in_map_order(settings.capacities)}
    reply = {name: value for name, value in parts[""].items() if not name.startswith("effective")}
    reply["capacities"] = {"queueCapacitiesByPartition": [{"partitionName": k, **v} for k, v in parts.items()]}
    reply["minEffectiveCapacity"] = parts[""]["effectiveMinResource"]
    reply["maxEffectiveCapacity"] = parts[""]["effectiveMaxResource"]
    capacity = settings.capacities[""]
    if context.config.legacy_mode:
        reply["isAbsoluteResource"] = capacity.absolute
        reply["mode"] = "absolute" if capacity.absolute else "percentage" if capacity.weight is None else "weight"
    if settings.leaf and view.known.all_settings:
        limits = application_limits(context.config, settings, context.shares)
        reply["maxApplications"], reply["maxApplicationsPerUser"] = limits
    return reply


def _share(view: ClusterView, context: SchedulerContext, queue: Queue, settings: QueueConfig, partition: str) -> Json:
    share, weight = context.share(queue.id, partition), settings.capacities[partition].weight
    used = view.usage(queue.usage, queue.books_known, partition).used
    return {
        "capacity": percent(share.capacity if weight is None else 0),
        "maxCapacity": percent(share.max_capacity if 1e-8 <= share.max_capacity <= 1 else 1),
        "absoluteCapacity": percent(min(share.absolute_capacity, 1)),
        "absoluteMaxCapacity": percent(min(share.absolute_max_capacity, 1)),
        "weight": -1.0 if weight is None else java_float(weight),
        "normalizedWeight": 0.0 if weight is None else java_float(share.capacity),
        "effectiveMinResource": resource(share.guaranteed),
        "effectiveMaxResource": resource(share.maximum),
    } | (_used_capacities(context, context.total(partition), share.guaranteed, used) if used else {})


def _used_capacities(context: SchedulerContext, total: Size, guarantee: Size, used: Size) -> Json:
    of_guarantee = of_total = 0.0
    if (calculator := context.calculator).any_positive(total):
        of_guarantee = calculator.divide(total, used, calculator.larger(total, guarantee, calculator.step))
        of_total = calculator.divide(total, used, total)
    return {"usedCapacity": percent(of_guarantee), "absoluteUsedCapacity": percent(min(of_total, 1))}


def _resources(view: ClusterView, queue: Queue) -> Json:
    """A leaf has an entry for each partition that it may use, and a parent only from its first use of one."""
    settings = _settings_of(view, queue) if queue.leaf else None
    by_partition = []
    for name in _in_map_order({"", *queue.usage, *(settings.capacities if settings else ())}):
        held = view.usage(queue.usage, queue.books_known, name)
        ams = held.ams if queue.leaf and queue.id != ROOT else None
        sizes = {"used": held.used, "reserved": held.reserved, "pending": held.pending, "amUsed": ams}
        by_partition.append(known(partitionName=name, **{key: resource(size) for key, size in sizes.items()}))
    return {"resourceUsagesByPartition": by_partition}


def _leaf(view: ClusterView, queue: Queue) -> Json:
    if not queue.books_known:
        return {}
    leaf = view.cluster.rm.scheduler.capacity.leaves.get(queue.id)
    present = [name for name, user in queue.users.items() if user.active_apps or user.pending_apps]
    present = [name for name in leaf.users if name in present] if leaf else present
    return known(
        numActiveApplications=queue.active_apps,
        numPendingApplications=queue.pending_apps,
        numContainers=view.container_count(view.usage(queue.usage, True), with_reservations=True),
        usedAMResource=resource(view.usage(queue.usage, True, "").ams),
        users=listed("user", [_user(view, queue, name) for name in map_order(present, text_hash)]),
    )


def _user(view: ClusterView, queue: Queue, name: str) -> Json:
    """When an application moves to its own queue, Hadoop's figure for its user goes wrong, and is not served."""
    user, used = queue.users[name], view.usage(queue.users[name].usage, True).used
    leaf = view.cluster.rm.scheduler.capacity.leaves.get(queue.id)
    if leaf and used != add_up(list(leaf.users[name].used.values())):
        used = None
    return known(
        username=name,
        numActiveApplications=user.active_apps,
        numPendingApplications=user.pending_apps,
        resourcesUsed=resource(used),
        AMResourceUsed=resource(view.usage(user.usage, True, "").ams),
    )


def _in_map_order(partitions: Iterable[str]) -> list[str]:
    return map_order(sorted(partitions), text_hash)
