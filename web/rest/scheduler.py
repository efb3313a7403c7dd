"""`scheduler`: the tree of queues."""

from collections import defaultdict
from collections.abc import Iterable

from clew.core.config import QueueConfig, application_limits
from clew.core.config.arithmetic import NOTHING, Size, add_up
from clew.core.scheduler.capacity.context import Frame
from clew.core.scheduler.java_maps import text_hash
from clew.core.state.cluster import ROOT
from clew.core.state.entities import Queue
from clew.events.shapes import Data
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.ordering import map_order
from clew.web.rest.shapes import java_float, known, listed, percent, resource

_OF_ROOT = (
    "queueName queuePath capacity usedCapacity maxCapacity weight normalizedWeight maxParallelApps isAbsoluteResource "
    "queues capacities queuePriority orderingPolicyInfo mode queueType"
)


def scheduler_reply(view: ClusterView) -> Data:
    children = defaultdict[str | None, list[Queue]](list)
    for queue in view.cluster.queues.values():
        children[queue.parent].append(queue)
    if view.is_fair:
        info = {"type": "fairScheduler", "rootQueue": _fair_queue(view, view.root, children)}
    else:
        root = _queue(view, view.root, children)
        info = known(type="capacityScheduler" if view.config or view.cluster.scheduler else None)
        info |= {name: root[name] for name in _OF_ROOT.split() if name in root}
    return {"scheduler": {"schedulerInfo": info}}


def _fair_queue(view: ClusterView, queue: Queue, children: dict[str | None, list[Queue]]) -> Data:
    held = view.held(queue.usage, queue.books_known)
    below = [_fair_queue(view, child, children) for child in children[queue.id]]
    return known(
        type="fairSchedulerLeafQueueInfo" if queue.leaf else None,
        queueName=queue.id,
        usedResources=resource(held.allocated),
        allocatedContainers=held.containers,
        clusterResources=resource(view.cluster.totals.get("", NOTHING) if view.saw_start else None),
        childQueues={"queue": below} if below else None,
    )


def _queue(view: ClusterView, queue: Queue, children: dict[str | None, list[Queue]]) -> Data:
    """Like Hadoop's metrics, its figures are about the default partition, unless they name another."""
    held = view.held(queue.usage, queue.books_known, "")
    below = [_queue(view, child, children) for child in _in_order(view, queue, children[queue.id])]
    apps = queue.active_apps + queue.pending_apps + sum(child.get("numApplications", 0) for child in below)
    reply = known(
        type="capacitySchedulerLeafQueueInfo" if queue.leaf else None,
        queueName=queue.id.rpartition(".")[2],
        queuePath=queue.id,
        queueType="leaf" if queue.leaf else "parent",
        numApplications=apps if queue.books_known else None,
        resourcesUsed=resource(held.used),
        allocatedContainers=view.container_count(held),
        reservedContainers=held.reservations,
        pendingContainers=view.pending_containers(queue.id),
        resources=_resources(view, queue) if queue.books_known else None,
    )
    if settings := view.config and view.config.queues.get(queue.id):
        reply |= _settings(view, settings)
        if view.frame:
            reply |= _capacities(view, view.frame, queue, settings)
    return reply | (_leaf(view, queue) if queue.leaf else {"queues": listed("queue", below)})


def _in_order(view: ClusterView, parent: Queue, queues: list[Queue]) -> list[Queue]:
    if view.is_run and (order := view.cluster.rm.scheduler.children.get(parent.id)):
        queues = [view.cluster.queues[path] for path in order]
    elif view.config and parent.id in view.config.queues:
        places = {path: place for place, path in enumerate(view.config.queues[parent.id].children)}
        queues = sorted(queues, key=lambda queue: places.get(queue.id, len(places)))
    return sorted(queues, key=lambda queue: not queue.leaf)


def _settings(view: ClusterView, queue: QueueConfig) -> Data:
    """A log's dump of a queue shows fewer settings than a run has, and a default would be a guess."""
    reply: Data = {}
    if queue.leaf:
        reply["userLimit"] = java_float(queue.user_limit_percent)
        reply["userLimitFactor"] = java_float(queue.user_limit_factor)
        reply["configuredMaxAMResourceLimit"] = java_float(queue.am_percent)
    if not view.is_run:
        return reply
    stopped = queue.path in view.cluster.rm.scheduler.stopped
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


def _capacities(view: ClusterView, frame: Frame, queue: Queue, settings: QueueConfig) -> Data:
    parts = {name: _share(view, frame, queue, settings, name) for name in _in_map_order(settings.allotments)}
    reply = {name: value for name, value in parts[""].items() if not name.startswith("effective")}
    reply["capacities"] = {"queueCapacitiesByPartition": [{"partitionName": k, **v} for k, v in parts.items()]}
    reply["minEffectiveCapacity"] = parts[""]["effectiveMinResource"]
    reply["maxEffectiveCapacity"] = parts[""]["effectiveMaxResource"]
    allotment = settings.allotments[""]
    if frame.config.legacy_mode:
        reply["isAbsoluteResource"] = allotment.absolute
        reply["mode"] = "absolute" if allotment.absolute else "percentage" if allotment.weight is None else "weight"
    if settings.leaf and view.is_run:
        limits = application_limits(frame.config, settings, frame.shares)
        reply["maxApplications"], reply["maxApplicationsPerUser"] = limits
    return reply


def _share(view: ClusterView, frame: Frame, queue: Queue, settings: QueueConfig, partition: str) -> Data:
    share, weight = frame.share(queue.id, partition), settings.allotments[partition].weight
    used = view.held(queue.usage, queue.books_known, partition).used
    return {
        "capacity": percent(share.capacity if weight is None else 0),
        "maxCapacity": percent(share.max_capacity if 1e-8 <= share.max_capacity <= 1 else 1),
        "absoluteCapacity": percent(min(share.absolute_capacity, 1)),
        "absoluteMaxCapacity": percent(min(share.absolute_max_capacity, 1)),
        "weight": -1.0 if weight is None else java_float(weight),
        "normalizedWeight": 0.0 if weight is None else java_float(share.capacity),
        "effectiveMinResource": resource(share.guaranteed),
        "effectiveMaxResource": resource(share.maximum),
    } | (_used_capacities(frame, frame.total(partition), share.guaranteed, used) if used else {})


def _used_capacities(frame: Frame, total: Size, guarantee: Size, used: Size) -> Data:
    of_guarantee = of_total = 0.0
    if (calculator := frame.calculator).any_positive(total):
        of_guarantee = calculator.divide(total, used, calculator.larger(total, guarantee, calculator.step))
        of_total = calculator.divide(total, used, total)
    return {"usedCapacity": percent(of_guarantee), "absoluteUsedCapacity": percent(min(of_total, 1))}


def _resources(view: ClusterView, queue: Queue) -> Data:
    """A leaf has a page for each partition that it may use, and a parent only from its first use of one."""
    settings = view.config.queues.get(queue.id) if view.config and queue.leaf else None
    pages = []
    for name in _in_map_order({"", *queue.usage, *(settings.allotments if settings else ())}):
        held = view.held(queue.usage, queue.books_known, name)
        masters = held.masters if queue.leaf and queue.id != ROOT else None
        sizes = {"used": held.used, "reserved": held.reserved, "pending": held.pending, "amUsed": masters}
        pages.append(known(partitionName=name, **{key: resource(size) for key, size in sizes.items()}))
    return {"resourceUsagesByPartition": pages}


def _leaf(view: ClusterView, queue: Queue) -> Data:
    if not queue.books_known:
        return {}
    leaf = view.cluster.rm.scheduler.leaves.get(queue.id) if view.is_run else None
    present = [name for name, user in queue.users.items() if user.active_apps or user.pending_apps]
    present = [name for name in leaf.members if name in present] if leaf else present
    return known(
        numActiveApplications=queue.active_apps,
        numPendingApplications=queue.pending_apps,
        numContainers=view.container_count(view.held(queue.usage, True), with_reservations=True),
        usedAMResource=resource(view.held(queue.usage, True, "").masters),
        users=listed("user", [_user(view, queue, name) for name in map_order(present, text_hash)]),
    )


def _user(view: ClusterView, queue: Queue, name: str) -> Data:
    """When an application moves to its own queue, Hadoop's figure for its user goes wrong, and is not served."""
    user, used = queue.users[name], view.held(queue.users[name].usage, True).used
    if view.is_run and used != add_up(list(view.cluster.rm.scheduler.leaves[queue.id].members[name].used.values())):
        used = None
    return known(
        username=name,
        numActiveApplications=user.active_apps,
        numPendingApplications=user.pending_apps,
        resourcesUsed=resource(used),
        AMResourceUsed=resource(view.held(user.usage, True, "").masters),
    )


def _in_map_order(partitions: Iterable[str]) -> list[str]:
    return map_order(sorted(partitions), text_hash)
