"""Which properties clew reads, which it knows to make no difference, and which it does not model."""

import re
from collections.abc import Mapping

from clew.core.config.acls import STATIC_GROUPS, names_groups, read_groups
from clew.core.config.capacity.mapping_rules import AS_JSON, BY_NAME, BY_USER
from clew.core.config.capacity.model import CapacityConfig, QueueConfig
from clew.core.config.capacity.reading import EXPIRATION_TIME, FUNDING_INTERVAL, read_config
from clew.core.config.capacity.templates import TEMPLATES
from clew.core.config.fair import catalogue as fair_catalogue
from clew.core.config.fair.names import ACL_ELEMENTS, is_fair
from clew.core.config.fair.reading import read_fair_config
from clew.core.config.properties import CS, PREEMPTION, RM, Properties


def _under(prefix: str, names: str) -> list[str]:
    return [prefix + name for name in names.split()]


CLUSTER_PROPERTIES = frozenset(
    [
        *_under(
            CS,
            """resource-calculator legacy-queue-mode.enabled maximum-applications global-queue-max-application
            maximum-am-resource-percent minimum-user-limit-percent user-limit-factor max-parallel-apps
            user.max-parallel-apps node-locality-delay rack-locality-additional-delay rack-locality-full-reset
            per-node-heartbeat.multiple-assignments-enabled per-node-heartbeat.maximum-container-assignments
            per-node-heartbeat.maximum-offswitch-assignments reservations-continue-look-all-nodes
            queue-mappings-override.enable mapping-rule-format auto-queue-creation-v2.maximum-queue-depth""",
        ),
        *_under(
            RM,
            """am.max-attempts am.global.max-attempts max-completed-applications recovery.enabled auto-update.containers
            am-scheduling.node-blacklisting-enabled am-scheduling.node-blacklisting-disable-threshold
            work-preserving-recovery.enabled work-preserving-recovery.scheduling-wait-ms
            rm.container-allocation.expiry-interval-ms nodemanagers.heartbeat-interval-ms
            scheduler.monitor.enable scheduler.monitor.policies application-timeouts.monitor.interval-ms
            node-labels.am.default-node-label-expression node-labels.am.allow-non-exclusive-allocation""",
        ),
        *_under(
            PREEMPTION,
            """observe_only monitoring_interval max_wait_before_kill total_preemption_per_round conservative-drf
            max_ignored_over_capacity natural_termination_factor""",
        ),
        *_under(
            "yarn.",
            """resource-types acl.enable admin.acl
            scheduler.minimum-allocation-mb scheduler.minimum-allocation-vcores scheduler.maximum-allocation-mb
            scheduler.maximum-allocation-vcores resource-types.memory-mb.minimum-allocation
            resource-types.memory-mb.maximum-allocation resource-types.vcores.minimum-allocation
            resource-types.vcores.maximum-allocation cluster.max-application-priority node-labels.enabled
            nm.liveness-monitor.expiry-interval-ms am.liveness-monitor.expiry-interval-ms""",
        ),
        *(BY_USER, BY_NAME, AS_JSON, STATIC_GROUPS, FUNDING_INTERVAL, EXPIRATION_TIME),
    ]
)
QUEUE_PROPERTIES = frozenset(
    _under(
        "",
        """queues capacity maximum-capacity allow-zero-capacity-sum state priority ordering-policy
        ordering-policy.fair.enable-size-based-weight accessible-node-labels default-node-label-expression
        maximum-allocation maximum-allocation-mb maximum-allocation-vcores maximum-am-resource-percent
        minimum-user-limit-percent user-limit-factor maximum-applications max-parallel-apps
        default-application-priority disable_preemption
        maximum-application-lifetime default-application-lifetime acl_submit_applications acl_administer_queue
        auto-create-child-queue.enabled auto-create-child-queue.max-queues
        auto-create-child-queue.fail-on-exceeding-parent-capacity auto-queue-creation-v2.enabled
        auto-queue-creation-v2.max-queues auto-queue-creation-v2.maximum-queue-depth
        auto-queue-creation-v2.queue-auto-removal.enable""",
    )
)
_QUEUE_PATTERNS = re.compile(
    r"accessible-node-labels\.[^.]+\.(capacity|maximum-capacity|maximum-am-resource-percent)|user-settings\.\S+\.weight"
)
_CLUSTER_PATTERNS = re.compile(
    re.escape(CS) + r"user\..+\.max-parallel-apps|yarn\.resource-types\..+\.(minimum|maximum|increment)-allocation"
)

_OFF = "false"
_NOT_MODELLED = {
    # Name: what it is, and a pattern for the values with which it changes nothing.
    RM + "scheduler.class": ("any scheduler but the Capacity- and the FairScheduler", r".*(capacity|fair)scheduler"),
    CS + "schedule-asynchronously.enable": ("scheduling on background threads", _OFF),
    CS + "multi-node-placement-enabled": ("placement over several nodes at once", _OFF),
    CS + "skip-allocate-on-nodes-with-reserved-containers": ("placement over several nodes at once", _OFF),
    CS + "lazy-preemption-enabled": ("lazy preemption", _OFF),
    CS + "workflow-priority-mappings": ("priority by workflow", ""),
    CS + "mapping-rule-json-file": (f"a separate file of rules (put them in {AS_JSON})", ""),
    CS + "ordering-policy.priority-utilization.underutilized-preemption.enabled": ("preemption by priority", _OFF),
    PREEMPTION + "intra-queue-preemption.enabled": ("preemption within a queue", _OFF),
    PREEMPTION + "select_based_on_reserved_containers": ("preemption for reservations", _OFF),
    PREEMPTION + "additional_res_balance_based_on_reserved_containers": ("preemption for reservations", _OFF),
    PREEMPTION + "preemption-to-balance-queue-after-satisfied.enabled": ("preemption beyond guarantees", _OFF),
    RM + "reservation-system.enable": ("the reservation system", _OFF),
    RM + "opportunistic-container-allocation.enabled": ("opportunistic allocation", _OFF),
    RM + "placement-constraints.handler": ("placement by constraints", "disabled"),
    RM + "resource-profiles.enabled": ("sizing by resource profile", _OFF),
    RM + "scheduler.autocorrect.container.allocation": ("correction of asks", _OFF),
    RM + "submission-preprocessor.enabled": ("preprocessing of submissions", _OFF),
    RM + "application-tag-based-placement.enable": ("placement by tag", _OFF),
    RM + "nodes.include-path": ("a list of allowed hosts", ""),
    "yarn.authorization-provider": ("an authorizer of your own, such as Ranger's,", r"(.*\.configuredyarnauthorizer)?"),
    "yarn.scheduler.include-port-in-node-name": ("locality by host and port", _OFF),
    "yarn.scheduler.app-placement-allocator.class": ("a custom allocator", ""),
    "yarn.scheduler.queue-placement-rules": ("a custom placement rule", r"((user-group|app-name)[,\s]*)*"),
    "yarn.node-labels.configuration-type": ("any source of partitions but the admin", "centralized"),
    "yarn.node-labels.exclusive-enforced-partitions": ("an enforced partition", ""),
}
_NOT_MODELLED_IN_QUEUE = {
    "auto-create-child-queue.management-policy": (
        "a policy of your own",
        r".*\.guaranteedorzerocapacityovertimepolicy",
    ),
    "acl_application_max_priority": ("an ACL on priorities", r"\*|\[user=\*.*"),
    "reservable": ("the reservation system", _OFF),
    "ordering-policy": ("this ordering policy", r"fifo|fair|(priority-)?utilization|.*\.(fifo|fair)orderingpolicy"),
}


def unmodelled(properties: Mapping[str, str], among: Mapping[str, str] | None = None) -> list[str]:
    """One warning for each property, of all or `among` some, that would change Hadoop's decisions and not clew's."""
    values = Properties(properties if among is None else among)
    if is_fair(properties):
        fair = read_fair_config(properties)
        entries = {name: _NOT_MODELLED.get(name) for name in values.values if not name.startswith((CS, PREEMPTION))}
        return (
            _warnings(values, entries)
            + _group_acls(properties, values)
            + fair_catalogue.unmodelled(fair)
            + fair_catalogue.uncreated(fair.allocations)
        )
    config = read_config(properties, check=False)
    warnings = _warnings(values, {name: _unmodelled_entry(name, config) for name in values.values})
    by_group = [rule for rule in config.rules if rule.kind == "group" or "_group" in rule.target]
    if by_group and not any(config.groups.values()):
        warnings.append(
            f"{by_group[0].source}: group lookup is not modelled; name each user's groups in {STATIC_GROUPS}"
        )
    return warnings + _group_acls(properties, values)


def _group_acls(properties: Mapping[str, str], values: Properties) -> list[str]:
    """Among `values`, the first ACL that names a group, if it is in force and nobody's groups are known."""
    whole = Properties(properties)
    if not whole.flag("yarn.acl.enable", False) or any(read_groups(whole).values()):
        return []
    endings = "yarn.admin.acl", ".acl_submit_applications", ".acl_administer_queue", *ACL_ELEMENTS
    names = [name for name, acl in values.values.items() if name.endswith(endings) and names_groups(acl)]
    return [f"{name}: group lookup is not modelled; name each user's groups in {STATIC_GROUPS}" for name in names[:1]]


def is_read(name: str) -> bool:
    """Whether a scheduler, the RM or a warning depends on this property, whatever the queues."""
    if name in CLUSTER_PROPERTIES or name in _NOT_MODELLED or name == RM + "store.class":
        return True
    if not name.startswith(CS + "root."):
        return fair_catalogue.is_read(name) or bool(_CLUSTER_PATTERNS.fullmatch(name))
    suffixes = (name[dot.end() :] for dot in re.finditer(r"\.", name))
    return any(
        suffix in QUEUE_PROPERTIES or suffix in _NOT_MODELLED_IN_QUEUE or _QUEUE_PATTERNS.fullmatch(suffix)
        for suffix in suffixes
    )


def full_name(name: str) -> str:
    """Of a property that was typed without its prefix, such as `root.etl.capacity`. Any other is left as it is."""
    prefixes = ("", CS, PREEMPTION, RM, "yarn.scheduler.", "yarn.scheduler.fair.", "yarn.")
    return next((prefix + name for prefix in prefixes if is_read(prefix + name)), name)


def _warnings(values: Properties, entries: Mapping[str, tuple[str, str] | None]) -> list[str]:
    return [
        f"{name}: {entry[0]} is not modelled, so Hadoop may decide otherwise"
        for name, entry in entries.items()
        if entry and not re.fullmatch(entry[1], values.text(name, "").lower())
    ]


def unknown_property(name: str, properties: Mapping[str, str]) -> str | None:
    """Why setting `name` could change nothing in clew, with the nearest names that could. None for a good name."""
    if not is_fair(properties):
        return _unknown_to_capacity(name, read_config(properties, check=False))
    if name.startswith((CS, PREEMPTION, RM + "scheduler.monitor.")):
        return f"{name}: only the CapacityScheduler reads this, and these settings run the FairScheduler"
    if name in _NOT_MODELLED:
        return f"{name}: {_NOT_MODELLED[name][0]} is not modelled"
    if name in CLUSTER_PROPERTIES or (name.startswith("yarn.resource-types.") and is_read(name)):
        return None
    return fair_catalogue.unknown_property(name, read_fair_config(properties).allocations)


def _unknown_to_capacity(name: str, config: CapacityConfig) -> str | None:
    path, suffix = _split(name, config)
    if name in CLUSTER_PROPERTIES or _CLUSTER_PATTERNS.fullmatch(name):
        return None
    if path and (suffix in QUEUE_PROPERTIES or _QUEUE_PATTERNS.fullmatch(suffix)):
        return None
    if path and _is_of_created_queues(config.queues[path], suffix):
        return None
    if entry := _unmodelled_entry(name, config):
        return f"{name}: {entry[0]} is not modelled"
    ending = max((known for known in QUEUE_PROPERTIES if name.endswith("." + known)), key=len, default=None)
    if name.startswith(CS) and ending:
        typed = name.removeprefix(CS).removesuffix("." + ending)
        paths = config.paths_by_name.get(typed.rpartition(".")[2]) or _nearest(typed, list(config.queues))
        return f"{name}: there is no queue {typed}" + _suggestion([f"{CS}{found}.{ending}" for found in paths[:3]])
    if path:
        near = [f"{CS}{path}.{found}" for found in _nearest(suffix, sorted(QUEUE_PROPERTIES))]
    else:
        near = [CS + name] if _lacks_only_prefix(name, config) else _nearest(name, sorted(CLUSTER_PROPERTIES), 0.8)
    return f"{name}: not a property that clew's scheduler reads" + _suggestion(near)


def _is_of_created_queues(parent: QueueConfig, suffix: str) -> bool:
    """A template, perhaps after wildcards, or a property of a queue that this one may create."""
    in_template = any(f".{template}" in f".{suffix}" for template in TEMPLATES)
    may_create = parent.creates_children == "flexible" or (in_template and (parent.creates_children or "*." in suffix))
    return bool(may_create) and "." in suffix and is_read(f"{CS}{parent.path}.{suffix}")


def _lacks_only_prefix(name: str, config: CapacityConfig) -> bool:
    return not name.startswith(CS) and _unknown_to_capacity(CS + name, config) is None


def _unmodelled_entry(name: str, config: CapacityConfig) -> tuple[str, str] | None:
    path, suffix = _split(name, config)
    return _NOT_MODELLED_IN_QUEUE.get(suffix) if path else _NOT_MODELLED.get(name)


def _split(name: str, config: CapacityConfig) -> tuple[str, str]:
    """The longest queue path that a property's name starts with, and the rest."""
    path = rest = name.removeprefix(CS)
    while name.startswith(CS) and (path := path.rpartition(".")[0]):
        if path in config.queues:
            return path, rest[len(path) + 1 :]
    return "", name


def _nearest(typed: str, names: list[str], cutoff: float = 0.6) -> list[str]:
    import difflib  # Only a mistyped name pays for it.

    return difflib.get_close_matches(typed, names, 2, cutoff)


def _suggestion(names: list[str]) -> str:
    return f"; did you mean {' or '.join(names)}?" if names else ""
