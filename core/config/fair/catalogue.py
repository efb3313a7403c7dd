"""Which of the FairScheduler's settings clew reads, and which it does not model."""

import difflib
import re
from collections.abc import Iterator

from clew.core.config.acls import STATIC_GROUPS
from clew.core.config.fair.allocations import POLICIES, Allocations, allows
from clew.core.config.fair.names import ACL_ELEMENTS, ALLOCATIONS, FAIR, FILE_ELEMENTS, QUEUE_ELEMENTS, as_written
from clew.core.config.fair.placement import BY_GROUP
from clew.core.config.fair.reading import FairConfig

_OWN = """allow-undeclared-pools user-as-default-queue assignmultiple dynamic.max.assign max.assign sizebasedweight
    update-interval-ms locality.threshold.node locality.threshold.rack reservable-nodes preemption am.preemption
    preemption.cluster-utilization-threshold waitTimeBeforeKill waitTimeBeforeNextStarvationCheck"""
_SIZES = """scheduler.increment-allocation-mb scheduler.increment-allocation-vcores
    scheduler.reservation-threshold.increment-multiple resource-types.memory-mb.increment-allocation
    resource-types.vcores.increment-allocation"""
PROPERTIES = frozenset(
    [
        *(FAIR + name for name in _OWN.split()),
        *(f"yarn.{name}" for name in _SIZES.split()),
        *(ALLOCATIONS + name for name in FILE_ELEMENTS),
    ]
)
_CONTINUOUS = FAIR + "continuous-scheduling-enabled"
_PATTERNS = re.compile(
    rf"{re.escape(ALLOCATIONS)}(user\..+\.maxRunningApps|root\..+\.type|rule\.\d+(\.rule)?(\.create|\.queue)?)"
    rf"|{re.escape(FAIR)}am\.preemption\..+"
)


def is_read(name: str) -> bool:
    if name in PROPERTIES or name == _CONTINUOUS or _PATTERNS.fullmatch(name):
        return True
    element = name.rpartition(".")[2]
    return name.startswith(ALLOCATIONS + "root.") and element in {"type", "reservation", *QUEUE_ELEMENTS, *ACL_ELEMENTS}


def unmodelled(config: FairConfig, of_admission: bool = True) -> list[str]:
    """One warning for each of the FairScheduler's settings that would change Hadoop's decisions, and not clew's.

    Without `of_admission`, it leaves out those that only decide which queue takes an application.
    """
    return [
        f"{as_written(name)}: {what} is not modelled, so Hadoop may decide otherwise"
        for name, what in _unmodelled(config)
        if of_admission or not name.startswith(f"{ALLOCATIONS}rule.")
    ]


def uncreated(allocations: Allocations) -> list[str]:
    """Hadoop 3 only logs an error for these, and then rejects what is submitted to them."""
    policies = {path: allocations.queue(path).policy for path in allocations.declared}
    return [
        f"{path} is not created, since a queue with the {above} policy cannot have a child with {policy}"
        for path, policy in policies.items()
        if (above := policies.get(path.rpartition(".")[0])) and not allows(above, policy)
    ]


def _unmodelled(config: FairConfig) -> Iterator[tuple[str, str]]:
    values = config.values
    if values.flag(_CONTINUOUS, False):
        yield _CONTINUOUS, "continuous scheduling"
    if config.preemption and config.resource_types:
        yield FAIR + "preemption", "part of its effect on custom resources"
    for name in filter(lambda name: name.startswith(ALLOCATIONS), values.values):
        text = values.text(name, "")
        if name.endswith("chedulingPolicy") and text.lower() not in POLICIES:
            yield name, "a policy of your own"
        elif name.endswith(".reservation"):
            yield name, "the reservation system"
        elif name.startswith(f"{ALLOCATIONS}rule.") and text in BY_GROUP and not any(config.groups.values()):
            yield name, f"group lookup (name each user's groups in {STATIC_GROUPS})"


def unknown_property(name: str, allocations: Allocations) -> str | None:
    """Why setting `name` could change nothing under the FairScheduler, with the nearest names that could."""
    if name in PROPERTIES or _PATTERNS.fullmatch(name):
        return None
    if name == _CONTINUOUS:
        return f"{name}: continuous scheduling is not modelled"
    path, _, element = name.removeprefix(ALLOCATIONS).rpartition(".")
    known = sorted(PROPERTIES)
    if name.startswith(ALLOCATIONS) and element in QUEUE_ELEMENTS:
        if path in allocations.declared:
            return None
        near = [one for one in allocations.declared if one.endswith(f".{path}")]
        near = near or difflib.get_close_matches(path, list(allocations.declared), 2, 0.8)
        hint = " or ".join(f"{ALLOCATIONS}{one}.{element}" for one in near[:3])
        cure = f"did you mean {hint}?" if near else f"set {ALLOCATIONS}{path}.type to leaf as well, to declare it"
        return f"{name}: the allocation file has no queue {path}; {cure}"
    known += [f"{ALLOCATIONS}{one}.{each}" for one in allocations.declared if one in name for each in QUEUE_ELEMENTS]
    near = [one for one in known if one.endswith(f".{name}")] or difflib.get_close_matches(name, known, 1, 0.8)
    return f"{name}: not a setting that clew's FairScheduler reads" + (f"; did you mean {near[0]}?" if near else "")
