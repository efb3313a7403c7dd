"""The settings that Hadoop refuses, at a start and at a refresh. Each refusal names a property."""

from collections.abc import Iterable, Mapping

from clew.core.config.arithmetic import add_up, exceeds, f32
from clew.core.config.capacity.model import CapacityConfig, QueueConfig, Unit
from clew.core.config.capacity.placement import check_rules
from clew.core.config.capacity.values import property_name
from clew.core.config.properties import CS, PREEMPTION, refusal
from clew.core.config.resource_manager import check_rm_config
from clew.core.state.entities import NOTHING, Size
from clew.core.state.sizes import by_resource, resources_in

_TOLERANCE = f32(0.0005)


def check_start(config: CapacityConfig) -> None:
    _check_cluster(config)
    for queue in config.queues.values():
        _check_sizes(config, queue)
        if queue.parent:
            _check_against_parent(queue, config.queues[queue.parent])
        if queue.leaf:
            _check_leaf(queue)
        if queue.children and config.legacy_mode:
            _check_children(config, queue)
    check_rules(config)


def check_refresh(
    old: CapacityConfig, new: CapacityConfig, states: Mapping[str, str], properties: Mapping[str, str]
) -> None:
    """`states` has each running queue's present state, and `properties` is what `new` was read from."""
    for path, before in old.queues.items():
        after, state = new.queues.get(path), states.get(path, before.state)
        stopped = "STOPPED" in (state, after.state if after else properties.get(f"{CS}{path}.state"))
        if after is None:
            if not stopped:
                raise refusal(f"{CS}{before.parent}.queues", f"{path} is {state}; only a STOPPED queue can be removed")
        elif before.leaf and not after.leaf:
            if not stopped:
                raise refusal(f"{CS}{path}.queues", f"{path} is {state}; only a STOPPED leaf can become a parent")
        elif (before.creates_children == "legacy") != (after.creates_children == "legacy"):
            raise refusal(f"{CS}{path}.auto-create-child-queue.enabled", "cannot change for a parent queue")
        else:
            _check_kept_queue(before, after, state, states, new)


def _check_kept_queue(
    before: QueueConfig, after: QueueConfig, state: str, states: Mapping[str, str], new: CapacityConfig
) -> None:
    shrinks = any(now < then for now, then in by_resource(after.maximum_allocation, before.maximum_allocation).values())
    if before.leaf and shrinks:
        change = f"from {_shown(before.maximum_allocation)} to {_shown(after.maximum_allocation)}"
        raise refusal(f"{CS}{after.path}.maximum-allocation", f"a refresh cannot lower it, {change}")
    if after.parent and after.configured_state == "RUNNING" and state != "RUNNING":
        parent = new.queues[after.parent]
        if (parent.configured_state or states.get(parent.path, "RUNNING")) != "RUNNING":
            raise refusal(f"{CS}{after.path}.state", f"cannot be RUNNING until {parent.path} is set to RUNNING")


def _shown(size: Size) -> str:
    custom = "".join(f" and {amount} {name}" for name, amount in resources_in(size).items())
    return f"{size[0]} MB and {size[1]} vcores{custom}"


def _check_cluster(config: CapacityConfig) -> None:
    check_rm_config(config.rm)
    if config.rm.resource_types and not config.dominant:
        reason = f"must be the DominantResourceCalculator, since yarn.resource-types has {config.rm.resource_types[0]}"
        raise refusal(CS + "resource-calculator", reason)
    if config.preemption.enabled and config.preemption.interval_ms <= 0:
        raise refusal(PREEMPTION + "monitoring_interval", f"{config.preemption.interval_ms} is not positive")
    root = config.queues["root"]
    if not root.children and not root.creates_children:
        raise refusal(CS + "root.queues", "is not set, so there are no queues")


def _check_sizes(config: CapacityConfig, queue: QueueConfig) -> None:
    for partition, configured in queue.capacities.items():
        name = property_name(queue.path, partition, "capacity")
        max_name = property_name(queue.path, partition, "maximum-capacity")
        above = config.queues[queue.parent].capacities.get(partition) if queue.parent else None
        if above and _is_over(config, configured.max_size, above.max_size):
            raise refusal(max_name, f"{_shown(configured.max_size)} is more than the parent's {_shown(above.max_size)}")
        if _is_over(config, configured.min_size, configured.max_size):
            raise refusal(
                name, f"{_shown(configured.min_size)} is more than the maximum, {_shown(configured.max_size)}"
            )
        if config.legacy_mode and queue.parent and configured.absolute != queue.capacities[""].absolute:
            raise refusal(name, "a queue must use absolute resources in all of its partitions or in none")
        if not config.legacy_mode and any(unit == "weight" for _, unit in (configured.max_vector or {}).values()):
            raise refusal(max_name, "a maximum cannot be a weight")


def _is_over(config: CapacityConfig, size: Size, limit: Size) -> bool:
    return limit != NOTHING and exceeds(size, limit, NOTHING, config.dominant)


def _check_against_parent(queue: QueueConfig, parent: QueueConfig) -> None:
    if "*" not in parent.labels and (extra := queue.labels - parent.labels):
        reason = f"the parent, {parent.path}, has no access to {', '.join(sorted(extra))}"
        raise refusal(f"{CS}{queue.path}.accessible-node-labels", reason)
    if queue.configured_state == "RUNNING" and parent.state != "RUNNING":
        raise refusal(f"{CS}{queue.path}.state", f"cannot be RUNNING while {parent.path} is STOPPED")


def _check_leaf(queue: QueueConfig) -> None:
    for label in (queue.default_label or "").split("&&"):
        if not queue.can_access(label.strip()):
            reason = f"the queue has no access to {label.strip()}"
            raise refusal(f"{CS}{queue.path}.default-node-label-expression", reason)
    percent = min(100.0, queue.user_limit_percent)
    for user, weight in queue.user_weights.items():
        if weight < 0 or (percent and weight > f32(100 / percent)):
            reason = f"{weight:g} is not between 0 and 100 / minimum-user-limit-percent, which is {percent:g}"
            raise refusal(f"{CS}{queue.path}.user-settings.{user}.weight", reason)


def _check_children(config: CapacityConfig, parent: QueueConfig) -> None:
    children = [config.queues[path] for path in parent.children]
    unit, own_unit = _unit(parent, children), _unit(parent, [parent])
    if "absolute" in (unit, own_unit):
        if unit != own_unit and parent.parent:
            reason = f"{parent.path} and its children must all use absolute resources, or none of them"
            raise refusal(f"{CS}{parent.path}.capacity", reason)
        for partition, own in parent.capacities.items():
            needed = add_up(
                [child.capacities[partition].min_size for child in children if partition in child.capacities]
            )
            if _is_over(config, needed, own.min_size):
                reason = f"{_shown(own.min_size)} is less than its children's {_shown(needed)}"
                raise refusal(property_name(parent.path, partition, "capacity"), reason)
    if unit == "percent":
        for partition in parent.capacities:
            _check_sum(parent, children, partition, strict=own_unit == "percent" and not parent.allow_zero_sum)


def _unit(parent: QueueConfig, queues: Iterable[QueueConfig]) -> Unit:
    """How these siblings state their capacities. Hadoop overlooks percentages that come before absolute resources."""
    seen: dict[Unit, str] = {}
    for queue in queues:
        for partition in parent.capacities.keys() & queue.capacities.keys():
            configured, name = queue.capacities[partition], property_name(queue.path, partition, "capacity")
            if configured.capacity > 0:
                seen["percent"] = name
            if configured.weight is not None:
                seen["weight"] = name
            if configured.absolute:
                seen["absolute"] = name
                seen.pop("percent", None)
        if queue.parent is None and "weight" in seen:
            return "weight"
    if len(seen) > 1:
        words = {"percent": "a percentage", "weight": "a weight", "absolute": "absolute resources"}
        (unit, name), (other_unit, other) = list(seen.items())[:2]
        raise refusal(other, f"is {words[other_unit]} but {name} is {words[unit]}; siblings cannot mix the two")
    return next(iter(seen), "percent")


def _check_sum(parent: QueueConfig, children: list[QueueConfig], partition: str, strict: bool) -> None:
    total = 0.0
    for child in children:
        if partition in child.capacities:
            total = f32(total + child.capacities[partition].capacity)
    name, own = property_name(parent.path + ".*", partition, "capacity"), parent.capacities[partition].capacity
    if abs(f32(1 - total)) <= _TOLERANCE:
        if strict and own <= 0:
            raise refusal(property_name(parent.path, partition, "capacity"), "is 0, but its children have capacity")
    elif total > _TOLERANCE or (strict and own > _TOLERANCE):
        parts = [f"{c.name} {c.capacities[partition].capacity * 100:g}" for c in children if partition in c.capacities]
        listed = ", ".join(parts[:8] + ["..."] * (len(parts) > 8)) or "none is set"
        raise refusal(name, f"the children of {parent.path} add up to {total * 100:g}, not 100 ({listed})")
