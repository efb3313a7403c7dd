"""How an allocation file is kept among the properties.

Each element that clew reads is one property, named by its place in the file:

    allocations.root.etl.type               leaf or parent; a queue is declared by this
    allocations.root.etl.maxRunningApps     an element of that queue
    allocations.user.ana.maxRunningApps     of a user
    allocations.userMaxAppsDefault          of the file
    allocations.rule.2                      the second placement rule's name; its attributes are .create and .queue
    allocations.rule.2.rule                 the rule inside that one
"""

from collections.abc import Mapping
from typing import TypeVar

SCHEDULER_CLASS = "yarn.resourcemanager.scheduler.class"
FAIR = "yarn.scheduler.fair."
ALLOCATIONS = "allocations."
WHOLE_FILE = ALLOCATIONS + "root.type"
"""Every file has this property, even an empty one."""

_IN_QUEUE = """weight minResources maxResources maxChildResources maxContainerAllocation maxRunningApps maxAMShare
    schedulingPolicy minSharePreemptionTimeout fairSharePreemptionTimeout fairSharePreemptionThreshold
    allowPreemptionFrom"""
_IN_FILE = """queueMaxResourcesDefault queueMaxAppsDefault queueMaxAMShareDefault userMaxAppsDefault
    defaultQueueSchedulingPolicy defaultMinSharePreemptionTimeout defaultFairSharePreemptionTimeout
    defaultFairSharePreemptionThreshold"""
QUEUE_ELEMENTS, FILE_ELEMENTS = frozenset(_IN_QUEUE.split()), frozenset(_IN_FILE.split())
ACL_ELEMENTS = frozenset({"aclSubmitApps", "aclAdministerApps"})

Value = TypeVar("Value", str, str | None)


def is_fair(properties: Mapping[str, str | None]) -> bool:
    """Where no class is named, an allocation file without the CapacityScheduler's queues chooses the FairScheduler."""
    if named := (properties.get(SCHEDULER_CLASS) or "").strip():
        return named.endswith("FairScheduler")
    return bool(properties.get(WHOLE_FILE)) and not properties.get("yarn.scheduler.capacity.root.queues")


def overlaid(earlier: Mapping[str, Value], later: Mapping[str, Value]) -> dict[str, Value]:
    """Later properties win, and a whole allocation file takes the place of an earlier one."""
    if not later.get(WHOLE_FILE):
        return {**earlier, **later}
    return {**{name: value for name, value in earlier.items() if not name.startswith(ALLOCATIONS)}, **later}


def as_written(name: str) -> str:
    """Where an admin finds a property, such as `maxAMShare of root.etl`."""
    if not name.startswith(ALLOCATIONS):
        return name
    place = name.removeprefix(ALLOCATIONS)
    if place.startswith("rule."):
        return f"placement rule {place.split('.')[1]}"
    owner, _, element = place.rpartition(".")
    if owner.startswith("user."):
        return f"{element} of user {owner.removeprefix('user.')}"
    return f"{element} of {owner}" if owner else element
