"""The ResourceManager's own settings, which hold under any scheduler, with the defaults of Hadoop 3.5.0."""

import re

from msgspec import Struct

from clew.core.config.acls import read_groups
from clew.core.config.properties import RM, Properties, quoted, refusal
from clew.core.state.entities import Size
from clew.core.state.sizes import size_with

RESOURCE_TYPES = "yarn.resource-types"

_RESOURCE_NAME = re.compile(r"(?:[A-Za-z0-9](?:[A-Za-z0-9.-]*[A-Za-z0-9])?/)?[A-Za-z][\w.-]*", re.ASCII)


class AccessControl(Struct, frozen=True):
    admins: str
    groups: dict[str, tuple[str, ...]]


class RmConfig(Struct, frozen=True):
    resource_types: tuple[str, ...]  # The custom ones.
    minimum_allocation: Size
    maximum_allocation: Size
    max_priority: int
    max_attempts: int
    global_max_attempts: int
    am_blacklisting: bool
    am_blacklist_threshold: float
    auto_update_containers: bool
    max_completed_applications: int
    node_expiry_ms: int
    am_expiry_ms: int
    token_expiry_ms: int
    heartbeat_interval_ms: int
    labels_enabled: bool
    am_default_label: str | None
    am_on_non_exclusive: bool
    recovery: bool
    work_preserving: bool
    recovery_wait_ms: int
    lifetime_check_ms: int
    access: AccessControl | None


def read_rm_config(values: Properties) -> RmConfig:
    max_attempts = values.integer(RM + "am.max-attempts", 2)
    check_ms = values.integer(RM + "application-timeouts.monitor.interval-ms", 3000, 64)
    return RmConfig(
        resource_types=custom_types(values),
        minimum_allocation=_allocation(values, "minimum", (1024, 1, 0)),
        maximum_allocation=_allocation(values, "maximum", (8192, 4, 2**63 - 1)),
        max_priority=values.integer("yarn.cluster.max-application-priority", 0),
        max_attempts=max_attempts,
        global_max_attempts=values.integer(RM + "am.global.max-attempts", max_attempts),
        am_blacklisting=values.flag(RM + "am-scheduling.node-blacklisting-enabled", False),
        am_blacklist_threshold=values.single(RM + "am-scheduling.node-blacklisting-disable-threshold", 0.2),
        auto_update_containers=values.flag(RM + "auto-update.containers", False),
        max_completed_applications=values.integer(RM + "max-completed-applications", 1000),
        node_expiry_ms=values.integer("yarn.nm.liveness-monitor.expiry-interval-ms", 600_000),
        am_expiry_ms=values.duration_ms("yarn.am.liveness-monitor.expiry-interval-ms", 900_000),
        token_expiry_ms=values.integer(RM + "rm.container-allocation.expiry-interval-ms", 600_000),
        heartbeat_interval_ms=values.integer(RM + "nodemanagers.heartbeat-interval-ms", 1000, 64),
        labels_enabled=values.flag("yarn.node-labels.enabled", False),
        am_default_label=values.text(RM + "node-labels.am.default-node-label-expression", "") or None,
        am_on_non_exclusive=values.flag(RM + "node-labels.am.allow-non-exclusive-allocation", False),
        recovery=values.flag(RM + "recovery.enabled", False),
        work_preserving=values.flag(RM + "work-preserving-recovery.enabled", True),
        recovery_wait_ms=values.integer(RM + "work-preserving-recovery.scheduling-wait-ms", 10_000, 64),
        lifetime_check_ms=check_ms if check_ms > 0 else 3000,
        access=AccessControl(values.get("yarn.admin.acl") or "*", read_groups(values))
        if values.flag("yarn.acl.enable", False)
        else None,
    )


def custom_types(values: Properties) -> tuple[str, ...]:
    names = dict.fromkeys(values.names(RESOURCE_TYPES))
    return tuple(name for name in names if name not in ("memory-mb", "memory", "vcores"))


def _allocation(values: Properties, bound: str, default: tuple[int, int, int]) -> Size:
    """The names under yarn.resource-types win over the older ones."""
    mb = values.integer(f"yarn.scheduler.{bound}-allocation-mb", default[0])
    vcores = values.integer(f"yarn.scheduler.{bound}-allocation-vcores", default[1])
    return size_with(
        values.integer(f"yarn.resource-types.memory-mb.{bound}-allocation", mb, 64),
        values.integer(f"yarn.resource-types.vcores.{bound}-allocation", vcores),
        {
            name: values.integer(f"{RESOURCE_TYPES}.{name}.{bound}-allocation", default[2], 64)
            for name in custom_types(values)
        },
    )


def check_rm_config(config: RmConfig, smallest: int = 1) -> None:
    for name in config.resource_types:
        if not _RESOURCE_NAME.fullmatch(name):
            raise refusal(RESOURCE_TYPES, f"{quoted(name)} is not a resource's name, like gpu or yarn.io/gpu")
    for unit, least, most in zip(
        ("mb", "vcores"), config.minimum_allocation[:2], config.maximum_allocation[:2], strict=True
    ):
        if not smallest <= least <= most:
            name = f"yarn.scheduler.minimum-allocation-{unit}"
            raise refusal(
                name, f"{least} is not between {smallest} and yarn.scheduler.maximum-allocation-{unit}, {most}"
            )
    positive = {
        RM + "am.max-attempts": config.max_attempts,
        RM + "am.global.max-attempts": config.global_max_attempts,
        RM + "rm.container-allocation.expiry-interval-ms": config.token_expiry_ms,
        "yarn.am.liveness-monitor.expiry-interval-ms": config.am_expiry_ms,
        RM + "nodemanagers.heartbeat-interval-ms": config.heartbeat_interval_ms,
    }
    for name, value in positive.items():
        if value <= 0:
            raise refusal(name, f"{value} is not positive")
    if config.node_expiry_ms < config.heartbeat_interval_ms:
        reason = f"{config.node_expiry_ms} is less than the heartbeat interval, {config.heartbeat_interval_ms}"
        raise refusal("yarn.nm.liveness-monitor.expiry-interval-ms", reason)
