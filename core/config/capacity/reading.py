"""From Hadoop's properties to a CapacityConfig, with the defaults of Hadoop 3.5.0."""

import re
from collections.abc import Mapping

from clew.core.config.acls import read_groups
from clew.core.config.capacity.mapping_rules import read_rules
from clew.core.config.capacity.model import CapacityConfig, Preemption, QueueConfig
from clew.core.config.capacity.queues import UNLIMITED, read_queues
from clew.core.config.capacity.validation import check_start
from clew.core.config.properties import CS, PREEMPTION, RM, Properties, quoted, refusal
from clew.core.config.resource_manager import read_rm_config

CALCULATOR = CS + "resource-calculator"
FUNDING_INTERVAL = RM + "monitor.capacity.queue-management.monitoring-interval"
EXPIRATION_TIME = CS + "auto-queue-creation-v2.queue-expiration-time"
_CALCULATORS = "org.apache.hadoop.yarn.util.resource."
_USER_PARALLEL = re.compile(re.escape(CS) + r"user\.(.+)\.max-parallel-apps")
_MONITOR = RM + "scheduler.monitor."
_REFRESHABLE = (
    CS,
    PREEMPTION,
    _MONITOR,
    "yarn.scheduler.maximum-allocation-",
    "yarn.scheduler.queue-placement-rules",
)


def read_config(properties: Mapping[str, str], *, check: bool = True) -> CapacityConfig:
    """Raises ClewError, naming the property, for settings with which Hadoop would not start.

    With `check` off, only a value that cannot be read is refused. That suits settings that are known in part.
    """
    values = Properties(properties)
    rm = read_rm_config(values)
    queues = read_queues(values, rm.maximum_allocation)
    config = CapacityConfig(
        rm=rm,
        queues=queues,
        paths_by_name=_paths_by_name(queues),
        partitions=tuple(queues["root"].capacities),
        legacy_mode=values.flag(CS + "legacy-queue-mode.enabled", True),
        dominant=_is_dominant(values),
        max_applications=values.integer(CS + "maximum-applications", 10_000),
        global_queue_max_applications=values.integer(CS + "global-queue-max-application", -1),
        user_max_parallel_apps={
            match[1]: values.integer(name, 0) for name in values.values if (match := _USER_PARALLEL.fullmatch(name))
        },
        default_user_max_parallel_apps=values.integer(CS + "user.max-parallel-apps", UNLIMITED),
        node_locality_delay=values.integer(CS + "node-locality-delay", 40),
        rack_locality_additional_delay=values.integer(CS + "rack-locality-additional-delay", -1),
        rack_locality_full_reset=values.flag(CS + "rack-locality-full-reset", True),
        multiple_assignments=values.flag(CS + "per-node-heartbeat.multiple-assignments-enabled", True),
        max_assignments=values.integer(CS + "per-node-heartbeat.maximum-container-assignments", 100),
        max_offswitch_assignments=max(1, values.integer(CS + "per-node-heartbeat.maximum-offswitch-assignments", 1)),
        continue_looking=values.flag(CS + "reservations-continue-look-all-nodes", True),
        preemption=_preemption(values),
        funding_interval_ms=_interval(values, "QueueManagementDynamicEditPolicy", FUNDING_INTERVAL, 1500),
        deletion_interval_ms=_interval(values, "AutoCreatedQueueDeletionPolicy", EXPIRATION_TIME, 300, unit_ms=1000),
        rules=read_rules(values),
        rules_override=values.flag(CS + "queue-mappings-override.enable", False),
        groups=read_groups(values),
    )
    if check:
        check_start(config)
    return config


def in_force(running: Mapping[str, str], files: Mapping[str, str]) -> dict[str, str]:
    """The properties that hold after a refresh of queues. Whatever else changed in the files waits for a restart."""
    kept = {name: value for name, value in running.items() if not _is_refreshed(name)}
    taken = {name: value for name, value in files.items() if _is_refreshed(name) or not _is_yarn(name)}
    # A refresh reads no defaults, so it starts a monitor only if the files name the policy.
    if not files.get(_MONITOR + "policies") and not Properties(running).flag(_MONITOR + "enable", False):
        taken.pop(_MONITOR + "enable", None)
    return kept | taken


def _is_refreshed(name: str) -> bool:
    return name.startswith(_REFRESHABLE) and name != CALCULATOR


def _is_yarn(name: str) -> bool:
    """Other names are variables that the scheduler's properties may use."""
    return name.startswith(("yarn.", "hadoop."))


def _paths_by_name(queues: dict[str, QueueConfig]) -> dict[str, tuple[str, ...]]:
    paths: dict[str, list[str]] = {}
    for queue in queues.values():
        if queue.name != "root":
            paths.setdefault(queue.name, []).append(queue.path)
    return {name: tuple(found) for name, found in paths.items()}


def _is_dominant(values: Properties) -> bool:
    known = _CALCULATORS + "DefaultResourceCalculator", _CALCULATORS + "DominantResourceCalculator"
    calculator = values.text(CALCULATOR, known[0])
    if calculator not in known:
        raise refusal(CALCULATOR, f"{quoted(calculator)} is neither {known[0]} nor {known[1]}")
    return calculator == known[1]


def _interval(values: Properties, policy: str, name: str, default: int, unit_ms: int = 1) -> int | None:
    if not values.flag(_MONITOR + "enable", False) or policy not in values.text(_MONITOR + "policies", ""):
        return None
    if (interval := values.integer(name, default, 64)) <= 0:
        raise refusal(name, f"{interval} is not positive")
    return interval * unit_ms


def _preemption(values: Properties) -> Preemption:
    policy = "ProportionalCapacityPreemptionPolicy"
    return Preemption(
        enabled=values.flag(_MONITOR + "enable", False) and policy in values.text(_MONITOR + "policies", policy),
        observe_only=values.flag(PREEMPTION + "observe_only", False),
        interval_ms=values.integer(PREEMPTION + "monitoring_interval", 3000, 64),
        wait_before_kill_ms=values.integer(PREEMPTION + "max_wait_before_kill", 15_000, 64),
        conservative_drf=values.flag(PREEMPTION + "conservative-drf", False),
        total_per_round=values.single(PREEMPTION + "total_preemption_per_round", 0.1),
        ignored_over_capacity=values.double(PREEMPTION + "max_ignored_over_capacity", 0.1),
        natural_termination_factor=values.double(PREEMPTION + "natural_termination_factor", 0.2),
    )
