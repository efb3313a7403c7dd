"""Lines about queues: their printed usage, and their settings, which become Hadoop properties again."""

import re

from clew.events import facts, log_facts
from clew.ingest.parser.rules import (
    CAPACITY_SCHEDULER,
    FULL_SIZE,
    LEAF_QUEUES,
    NAME,
    PARENT_QUEUES,
    SIZE,
    Drafts,
    Rules,
    custom_resources,
    one,
)

RULES = Rules()

_BUILDERS = "CapacitySchedulerQueueManager CapacityScheduler"
_SHARE = r"(-?\d{1,9}\.\d{1,20}(?:E-?\d{1,2})?|NaN|Infinity)"
_RATIOS = rf"(?:,? ?usedCapacity={_SHARE},? absoluteUsedCapacity={_SHARE})?"
_SMALLEST_RATIO, _MOST_MB = 1e-9, 2**40
_STATS = "capacity=1.0, absoluteCapacity=1.0, usedResources=<memory:2048, vCores:1>, usedCapacity=0.25"
_SETTING = re.compile(r"(?:^|, ?)([\w\-.]{1,60}) ?= ?([\w\-.]{0,200})(?![^ ,\n])", re.ASCII | re.MULTILINE)
_DECIMAL = re.compile(r"-?\d{1,12}(?:\.\d{1,20})?(?:E-?\d{1,2})?", re.ASCII)
_LABELS = re.compile(r"\blabels=((?:[\w\-*]+,)*)", re.ASCII)
_VECTORS = re.compile(r"^(capacity|maxCapacity)Vector = \{(.*)\}", re.MULTILINE)
_VECTOR = re.compile(r"(?:^|, )([\w\-]*)=\[memory-mb=(\d{1,18}\.\d{1,20}(?:E\d{1,2})?)([%w]?),([^\]]{0,999})", re.ASCII)
_VECTOR_ENTRY = re.compile(r"(?:^|,)([\w./-]{1,255})=(\d{1,18}\.\d{1,20}(?:E\d{1,2})?)", re.ASCII)
_MAXIMUM_ALLOCATION = re.compile(rf"^maximumAllocation = {SIZE}", re.ASCII | re.MULTILINE)

_QUEUE_FIGURES = {
    "userLimit": "minimum-user-limit-percent",
    "userLimitFactor": "user-limit-factor",
    "maxAMResourcePerQueuePercent": "maximum-am-resource-percent",
    "maxParallelApps": "max-parallel-apps",
    "defaultAppPriorityPerQueue": "default-application-priority",
    "priority": "priority",
}
_PREEMPTION = "yarn.resourcemanager.monitor.capacity.preemption."
_PREEMPTION_SETTINGS = (
    "max_ignored_over_capacity",
    "natural_termination_factor",
    "max_wait_before_kill",
    "monitoring_interval",
    "total_preemption_per_round",
    "observe_only",
)
_SCHEDULER_SETTINGS = {
    "assignMultipleEnabled": "per-node-heartbeat.multiple-assignments-enabled",
    "maxAssignPerHeartbeat": "per-node-heartbeat.maximum-container-assignments",
    "offswitchPerHeartbeatLimit": "per-node-heartbeat.maximum-offswitch-assignments",
}
_SCHEDULER_SETTINGS_IN_QUEUES = {
    "nodeLocalityDelay": "node-locality-delay",
    "rackLocalityAdditionalDelay": "rack-locality-additional-delay",
    "reservationsContinueLooking": "reservations-continue-look-all-nodes",
}


@RULES.on(
    PARENT_QUEUES,
    rf"(?:assigned|completed)Container queue={NAME} usedCapacity={_SHARE} absoluteUsedCapacity={_SHARE} "
    rf"used={FULL_SIZE} cluster={FULL_SIZE}",
    "assignedContainer queue=root usedCapacity=0.25 absoluteUsedCapacity=0.25 used=<memory:2048, vCores:1> "
    "cluster=<memory:8192, vCores:8>",
)
def _parent_total(
    queue: str,
    own: str,
    share: str,
    used_mb: str,
    used_vcores: str,
    used_custom: str | None,
    all_mb: str,
    all_vcores: str,
    all_custom: str | None,
) -> Drafts:
    mb, vcores, cluster_mb, cluster_vcores = int(used_mb), int(used_vcores), int(all_mb), int(all_vcores)
    data: log_facts.QueueObserved = {
        "used_mb": mb,
        "used_vcores": vcores,
        "cluster_mb": cluster_mb,
        "cluster_vcores": cluster_vcores,
    }
    is_custom_share = False
    if all_custom and (totals := custom_resources(all_custom)):
        data["cluster_resources"] = totals
        if used := custom_resources(used_custom):
            data["used_resources"] = used
            is_custom_share = any(abs(float(share) * totals.get(name, 0) - n) <= n * 1e-5 for name, n in used.items())
    # The share is of the default partition. If it is no share of the cluster, other partitions exist.
    part = float(share)
    if (
        not is_custom_share
        and abs(part * cluster_mb - mb) > mb * 1e-5
        and abs(part * cluster_vcores - vcores) > vcores * 1e-5
    ):
        data["partial"] = True
    return one(log_facts.QUEUE_OBSERVED, queue, data if queue == "root" else _with_guarantee(data, own, share))


def _with_guarantee(data: log_facts.QueueObserved, own: str | None, share: str | None) -> log_facts.QueueObserved:
    """What a queue uses is printed as a part of its guarantee, and as a part of the cluster.

    With a custom resource in use, those may be parts of that, and not of the memory.
    """
    ratios = float(own or 0), float(share or 0)
    if (
        data["used_mb"] > 0
        and "used_resources" not in data
        and all(_SMALLEST_RATIO < ratio < 1 / _SMALLEST_RATIO for ratio in ratios)
    ):
        guaranteed_mb, cluster_mb = (round(data["used_mb"] / ratio) for ratio in ratios)
        if max(guaranteed_mb, cluster_mb) < _MOST_MB:
            data["guarantee"] = guaranteed_mb, cluster_mb
    return data


@RULES.on(
    PARENT_QUEUES,
    rf"Re-sorting assigned queue: {NAME} stats: .{{0,999}}? usedResources={FULL_SIZE}{_RATIOS}",
    f"Re-sorting assigned queue: root.etl stats: etl: {_STATS}",
)
@RULES.on(
    LEAF_QUEUES,
    rf"(?:completed|moved)Container container=.{{0,999}}? queue(?:MoveIn|MoveOut)?={NAME}: "
    rf".{{0,99}}? usedResources={FULL_SIZE}{_RATIOS}",
    f"completedContainer container=Container: [] queue=etl: {_STATS}",
)
def _child_total(
    queue: str, used_mb: str, used_vcores: str, custom: str | None, own: str | None, share: str | None
) -> Drafts:
    data: log_facts.QueueObserved = {"used_mb": int(used_mb), "used_vcores": int(used_vcores)}
    if custom and (used := custom_resources(custom)):
        data["used_resources"] = used
    return one(log_facts.QUEUE_OBSERVED, queue, _with_guarantee(data, own, share))


@RULES.on(
    PARENT_QUEUES,
    rf"{NAME}, ((?:capacity|weight)=.*state=.*)",
    "etl, capacity=0.6, absoluteCapacity=0.6, maxCapacity=1.0, absoluteMaxCapacity=1.0, state=RUNNING, labels=*,",
)
def _parent_described(queue: str, dump: str) -> Drafts:
    return one(log_facts.QUEUE_DESCRIBED, queue, {"leaf": False, "settings": _queue_settings(dump)})


@RULES.on(
    LEAF_QUEUES,
    rf"Initializing {NAME} *\n(.*\nstate = .*)",
    "Initializing root.etl\ncapacity = 0.4 [= (float) configuredCapacity / 100 ]\nuserLimitFactor = 2.0\n"
    "state = RUNNING [= configuredState ]\nnodeLocalityDelay = 40",
)
def _leaf_described(queue: str, dump: str) -> Drafts:
    return one(log_facts.QUEUE_DESCRIBED, queue, {"leaf": True, "settings": _queue_settings(dump)})


def _queue_settings(dump: str) -> dict[str, str]:
    """Keys are relative to the queue, except those of the whole scheduler, which a queue's dump repeats."""
    printed = dict(_SETTING.findall(dump))
    figures = {name: text for name, text in printed.items() if _DECIMAL.fullmatch(text)}
    settings = {key: figures[name] for name, key in _QUEUE_FIGURES.items() if name in figures}
    for name, key in (("capacity", "capacity"), ("maxCapacity", "maximum-capacity")):
        if name in figures:
            settings[key] = f"{float(figures[name]) * 100:.7g}"
    if float(figures.get("weight", -1)) >= 0:
        settings["capacity"] = f"{figures['weight']}w"
    if printed.get("state") in ("RUNNING", "STOPPED", "DRAINING"):
        settings["state"] = "RUNNING" if printed["state"] == "RUNNING" else "STOPPED"
    if printed.get("preemptionDisabled") in ("true", "false"):
        settings["disable_preemption"] = printed["preemptionDisabled"]
    if labels := _LABELS.search(dump):
        settings["accessible-node-labels"] = labels[1].rstrip(",") or " "
    if largest := _MAXIMUM_ALLOCATION.search(dump):
        settings["maximum-allocation-mb"], settings["maximum-allocation-vcores"] = largest.groups()
    return settings | _vector_settings(dump) | _renamed(printed, _SCHEDULER_SETTINGS_IN_QUEUES)


def _vector_settings(dump: str) -> dict[str, str]:
    """From 3.4 a leaf prints its share of each partition, in the form in which it was configured."""
    settings = {}
    for name, vectors in _VECTORS.findall(dump):
        for partition, amount, unit, others in _VECTOR.findall(vectors):
            key = f"accessible-node-labels.{partition}." if partition else ""
            key += "capacity" if name == "capacity" else "maximum-capacity"
            if unit:
                settings[key] = f"{float(amount):.7g}{unit.strip('%')}"
            elif float(amount) and "vcores" in (entries := dict(_VECTOR_ENTRY.findall(others))):
                amounts = {"memory": amount, "vcores": entries["vcores"]} | {
                    k: v for k, v in entries.items() if float(v)
                }
                settings[key] = f"[{','.join(f'{resource}={float(n):.0f}' for resource, n in amounts.items())}]"
    return settings


def _renamed(printed: dict[str, str], keys: dict[str, str]) -> dict[str, str]:
    return {CAPACITY_SCHEDULER + key: printed[name] for name, key in keys.items() if printed.get(name)}


@RULES.on(
    _BUILDERS,
    rf"Creation of AutoCreatedLeafQueue ([^\s:]{{1,1024}}): capacity={_SHARE},",
    f"Creation of AutoCreatedLeafQueue root.users.ana: {_STATS} succeeded",
)
def _created(queue: str, capacity: str) -> Drafts:
    return one(log_facts.MANAGED_LEAF_CREATED, queue, {"funded": float(capacity) > 0})


@RULES.on(
    "QueueManagementDynamicEditPolicy AutoCreatedQueueDeletionPolicy",
    r"(?:Queue Management|Auto Deletion) Policy monitor: ?(?:\{\})?([\w.]{1,255}Policy)(?!\S)",
    "Queue Management Policy monitor: {}org.example.QueueManagementDynamicEditPolicy",
)
def _monitor(policy: str) -> Drafts:
    return one(log_facts.MONITOR_STARTED, None, {"policy": policy})


RULES.plain(
    facts.QUEUE_REMOVED, "CapacityScheduler", r"Removing queue: (root\.\S{1,1024})", "Removing queue: root.users.ana"
)
RULES.plain(log_facts.QUEUE_BUILT, _BUILDERS, r"Initialized queue: ([^\s:]+)", f"Initialized queue: default: {_STATS}")
RULES.plain(
    log_facts.QUEUES_APPLIED, _BUILDERS, "Initialized root queue ", "Initialized root queue root: numChildQueue= 1"
)
RULES.plain(
    log_facts.QUEUES_APPLIED,
    PARENT_QUEUES,
    r"\S+: (?:re-configured|added new child) queue: ",
    f"root: re-configured queue: root.etl: {_STATS}",
)


@RULES.on(
    "CapacityScheduler",
    rf"Initialized CapacityScheduler with calculator=class ([\w.]+), minimumAllocation=<?{FULL_SIZE}>?, "
    rf"maximumAllocation=<?{FULL_SIZE}(.*)",
    "Initialized CapacityScheduler with calculator=class org.example.DefaultResourceCalculator, "
    "minimumAllocation=<memory:1024, vCores:1>, maximumAllocation=<memory:8192, vCores:4>, maxAssignPerHeartbeat=100",
)
def _scheduler(calculator: str, *groups: str) -> Drafts:
    changes = {CAPACITY_SCHEDULER + "resource-calculator": calculator}
    changes |= _allocation("minimum", *groups[:3]) | _allocation("maximum", *groups[3:6])
    return _changed(changes | _renamed(dict(_SETTING.findall(groups[6])), _SCHEDULER_SETTINGS))


@RULES.on(
    "AbstractYarnScheduler", rf"(Minimum|Maximum) allocation = {FULL_SIZE}", "Minimum allocation = <memory:1, vCores:1>"
)
def _bound(which: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    return _changed(_allocation(which.lower(), memory_mb, vcores, custom))


def _allocation(which: str, memory_mb: str, vcores: str, custom: str | None) -> dict[str, str]:
    """The maximum names every custom resource that anyone could ask for."""
    resources = custom_resources(custom)
    changes = {f"yarn.scheduler.{which}-allocation-mb": memory_mb, f"yarn.scheduler.{which}-allocation-vcores": vcores}
    changes |= {f"yarn.resource-types.{name}.{which}-allocation": str(amount) for name, amount in resources.items()}
    return changes | ({"yarn.resource-types": ",".join(resources)} if resources and which == "maximum" else {})


@RULES.on(
    "CapacityScheduler", r"(assignMultipleEnabled = .*)", "assignMultipleEnabled = true\nmaxAssignPerHeartbeat = 1"
)
def _per_heartbeat(dump: str) -> Drafts:
    return _changed(_renamed(dict(_SETTING.findall(dump)), _SCHEDULER_SETTINGS))


@RULES.on(
    "ProportionalCapacityPreemptionPolicy",
    r"(?:Preemption monitor:|Capacity Scheduler configuration changed, updated preemption properties to:)(.*)",
    "Capacity Scheduler configuration changed, updated preemption properties to:\nmax_wait_before_kill = 15000",
)
def _preemption(dump: str) -> Drafts:
    changes = {
        _PREEMPTION + name: text for name, text in _SETTING.findall(dump) if name in _PREEMPTION_SETTINGS and text
    }
    return _changed({"yarn.resourcemanager.scheduler.monitor.enable": "true"} | changes)


@RULES.on(
    "ResourceManager",
    r"Using Scheduler: ([\w.]+Scheduler)(?!\S)",
    "Using Scheduler: org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler",
)
def _scheduler_class(name: str) -> Drafts:
    return _changed({"yarn.resourcemanager.scheduler.class": name})


def _changed(changes: dict[str, str]) -> Drafts:
    return one(facts.SETTINGS_CHANGED, None, {"changes": {**changes}})
