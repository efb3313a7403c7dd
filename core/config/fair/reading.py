"""From properties to the FairScheduler's settings, with the defaults of Hadoop 3.5.0."""

import re
from collections.abc import Mapping

from msgspec import Struct

from clew.core.config.acls import read_groups
from clew.core.config.arithmetic import scale
from clew.core.config.fair.allocations import Allocations
from clew.core.config.fair.names import FAIR
from clew.core.config.properties import Properties, quoted, refusal
from clew.core.config.resource_manager import read_rm_config
from clew.core.state.entities import Size
from clew.core.state.sizes import size_with

_MEMORY_UNITS_MB = {"": 1, "Mi": 1, "Gi": 1024}


class Preemption(Struct, frozen=True):
    """`pause_ms` is how long an application goes unchecked once containers have been sought for it."""

    utilization_threshold: float
    wait_before_kill_ms: int
    pause_ms: int


class FairConfig(Struct, frozen=True):
    """`locality_thresholds` are the shares of the nodes that an ask lets pass before it takes a rack, and any node."""

    allocations: Allocations
    resource_types: tuple[str, ...]
    minimum_allocation: Size
    increment: Size
    update_interval_ms: int
    assign_multiple: bool
    dynamic_max_assign: bool
    max_assign: int
    size_based_weight: bool
    locality_thresholds: tuple[float, float] | None
    reservation_threshold: Size
    reservable_nodes: float
    preemption: Preemption | None
    groups: dict[str, tuple[str, ...]]
    values: Properties

    def preempts_ams(self, path: str) -> bool:
        return self.values.flag(f"{FAIR}am.preemption.{path}", self.values.flag(FAIR + "am.preemption", True))


def read_fair_config(properties: Mapping[str, str]) -> FairConfig:
    """Raises ClewError, naming the property, for settings with which Hadoop would not start."""
    values = Properties(properties)
    rm = read_rm_config(values)
    steps = {name: values.integer(f"yarn.resource-types.{name}.increment-allocation", 0) for name in rm.resource_types}
    increment = size_with(_increment(values, "memory-mb", "mb", 1024), _increment(values, "vcores", "vcores", 1), steps)
    node, rack = (min(values.single(f"{FAIR}locality.threshold.{level}", -1), 1.0) for level in ("node", "rack"))
    interval_ms = values.integer(FAIR + "update-interval-ms", 500, 64)
    multiple = values.single("yarn.scheduler.reservation-threshold.increment-multiple", 2)
    return FairConfig(
        allocations=Allocations(values),
        resource_types=rm.resource_types,
        minimum_allocation=rm.minimum_allocation,
        increment=increment,
        update_interval_ms=max(1, interval_ms) if interval_ms >= 0 else 500,
        assign_multiple=values.flag(FAIR + "assignmultiple", False),
        dynamic_max_assign=values.flag(FAIR + "dynamic.max.assign", True),
        max_assign=values.integer(FAIR + "max.assign", -1),
        size_based_weight=values.flag(FAIR + "sizebasedweight", False),
        locality_thresholds=(node, rack) if min(node, rack) >= 0 else None,
        reservation_threshold=scale(increment, multiple),
        reservable_nodes=values.single(FAIR + "reservable-nodes", 0.05),
        preemption=_preemption(values) if values.flag(FAIR + "preemption", False) else None,
        groups=read_groups(values),
        values=values,
    )


def _increment(values: Properties, resource: str, older: str, default: int) -> int:
    name = f"yarn.resource-types.{resource}.increment-allocation"
    if text := values.text(name, ""):
        if not (match := re.fullmatch(r"([0-9]{1,18}) ?(|Mi|Gi)", text)):
            raise refusal(name, f"{quoted(text)} is not a whole number, with or without Mi or Gi")
        step = int(match[1]) * _MEMORY_UNITS_MB[match[2]]
    else:
        name = f"yarn.scheduler.increment-allocation-{older}"
        step = values.integer(name, default)
    if step <= 0:
        raise refusal(name, f"must be more than 0, not {step}")
    return step


def _preemption(values: Properties) -> Preemption:
    """Hadoop means to add four heartbeats to the pause, but reads their interval before it is set."""
    wait_ms = max(0, values.integer(FAIR + "waitTimeBeforeKill", 15_000))
    return Preemption(
        utilization_threshold=values.single(FAIR + "preemption.cluster-utilization-threshold", 0.8),
        wait_before_kill_ms=wait_ms,
        pause_ms=wait_ms + values.integer(FAIR + "waitTimeBeforeNextStarvationCheck", 10_000, 64),
    )
