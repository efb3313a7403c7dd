"""The settings of a random workload."""

import json

from stage import USERS, Stage

CS = "yarn.scheduler.capacity."
RM = "yarn.resourcemanager."
RM_PACKAGE = "org.apache.hadoop.yarn.server.resourcemanager."
PREEMPTION = RM + "monitor.capacity.preemption."
KNOBS = {
    "yarn.scheduler.minimum-allocation-mb": [256, 512, 2048],
    "yarn.scheduler.maximum-allocation-mb": [6144, 32768],
    CS + "per-node-heartbeat.maximum-offswitch-assignments": [2, 5, 100],
    CS + "per-node-heartbeat.maximum-container-assignments": [-1, 2],
    CS + "per-node-heartbeat.multiple-assignments-enabled": [False],
    CS + "rack-locality-additional-delay": [0, 3],
    CS + "rack-locality-full-reset": [False],
    CS + "reservations-continue-look-all-nodes": [False],
    CS + "global-queue-max-application": [4],
    RM + "am.max-attempts": [1, 4],
    RM + "am-scheduling.node-blacklisting-enabled": [True],
    RM + "am-scheduling.node-blacklisting-disable-threshold": [0.8],
    RM + "auto-update.containers": [True],
    RM + "node-labels.am.allow-non-exclusive-allocation": [True],
    RM + "work-preserving-recovery.enabled": [False],
    RM + "work-preserving-recovery.scheduling-wait-ms": [0, 20_000],
    PREEMPTION + "monitoring_interval": [1000, 7000],
    PREEMPTION + "max_wait_before_kill": [0, 5000],
    PREEMPTION + "max_ignored_over_capacity": [0, 0.5],
    PREEMPTION + "conservative-drf": [True],
}


def first_settings(stage: Stage) -> dict:
    pick = stage.random.choice
    conf = {CS + "maximum-am-resource-percent": pick([0.1, 0.25, 0.5])}
    if stage.has("fair"):
        stage.leaves = ["etl", "adhoc", "ml"]
        conf = {RM + "scheduler.class": RM_PACKAGE + "scheduler.fair.FairScheduler"}
    elif stage.has("queues"):
        stage.leaves = []
        add_queues(stage, conf, "root", stage.random.sample(["etl", "adhoc", "ml", "bi"], stage.random.randint(2, 3)))
        conf["yarn.cluster.max-application-priority"] = 5
    if stage.has("dominant") or stage.chance(0.5, "either-calculator"):
        conf[CS + "resource-calculator"] = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
    if stage.has("faults") or stage.has("resize"):
        conf[RM + "rm.container-allocation.expiry-interval-ms"] = 30_000
        conf["yarn.nm.liveness-monitor.expiry-interval-ms"] = 45_000
        conf["yarn.am.liveness-monitor.expiry-interval-ms"] = 45_000
    if stage.has("locality"):
        conf[CS + "node-locality-delay"] = pick([2, 5, 40])
    if stage.has("partitions"):
        conf["yarn.node-labels.enabled"] = True
    if stage.has("preemption"):
        conf[RM + "scheduler.monitor.enable"] = True
        conf[PREEMPTION + "total_preemption_per_round"] = pick([0.1, 0.3])
        conf[PREEMPTION + "natural_termination_factor"] = pick([0.2, 1.0])
    if stage.has("restart"):
        conf[RM + "recovery.enabled"] = True
        conf[RM + "store.class"] = RM_PACKAGE + "recovery.FileSystemRMStateStore"
    stage.conf = conf
    return conf | knobs(stage) | capacities(stage) | mappings(stage) | limits(stage)


def changed_settings(stage: Stage) -> dict:
    """For a refresh: other capacities, mappings and limits for the same queues."""
    return capacities(stage) | mappings(stage) | limits(stage)


def add_queues(stage: Stage, conf: dict, parent: str, names: list[str]) -> None:
    pick = stage.random.choice
    conf[f"{CS}{parent}.queues"] = ",".join(names)
    cuts = [0, *sorted(stage.random.sample(range(10, 95, 5), len(names) - 1)), 100]
    for name, low, high in zip(names, cuts, cuts[1:], strict=False):
        key = f"{CS}{parent}.{name}."
        conf[key + "capacity"] = high - low
        if stage.has("partitions"):
            conf.setdefault(f"{CS}{parent}.accessible-node-labels.gpu.capacity", 100)
            conf[key + "accessible-node-labels"] = "gpu"
            conf[key + "accessible-node-labels.gpu.capacity"] = high - low
        if not stage.has("preemption") and stage.chance(0.5):
            conf[key + "maximum-capacity"] = min(100, high - low + pick([0, 15, 40]))
        if parent == "root" and stage.chance(0.3):
            add_queues(stage, conf, f"root.{name}", [f"{name}-day", f"{name}-night"])
            continue
        stage.leaves.append(name)
        conf[key + "user-limit-factor"] = 10 if stage.has("preemption") else pick([1, 1.5, 2, 4, 10])
        conf[key + "minimum-user-limit-percent"] = pick([25, 50, 100])
        if stage.chance(0.3):
            conf[key + "ordering-policy"] = "fair"


def children(stage: Stage, parent: str) -> list[str]:
    return [f"{parent}.{name}" for name in stage.conf.get(f"{CS}{parent}.queues", "").split(",") if name]


def paths(stage: Stage, parent: str = "root") -> list[str]:
    return [path for child in children(stage, parent) for path in [child, *paths(stage, child)]]


def capacities(stage: Stage) -> dict:
    """The tree's percentages, stated again in other units."""
    pick = stage.random.choice
    if stage.has("weights"):
        return {f"{CS}{path}.capacity": f"{pick([1, 1, 2, 3, 0.7, 10])}w" for path in paths(stage)}
    if stage.has("absolute"):
        return absolute_sizes(stage, "root", pick([30_000, 60_000, 150_000]), pick([20, 90]), 200_000)
    if stage.has("mixed"):
        forms = ["2w", "1w", 20, 35, "[memory=9000,vcores=6]", "[memory=30%,vcores=1w]", "[memory=3w,vcores=8]"]
        conf = {f"{CS}{path}.capacity": pick(forms) for path in paths(stage)}
        return conf | {CS + "legacy-queue-mode.enabled": False}
    return {}


def absolute_sizes(stage: Stage, parent: str, mb: int, vcores: int, ceiling_mb: int) -> dict:
    """The sum may be more or less than the cluster has."""
    conf = {}
    for path in children(stage, parent):
        own_mb, own_vcores = (amount * stage.conf[f"{CS}{path}.capacity"] // 100 for amount in (mb, vcores))
        max_mb = min(ceiling_mb, own_mb * stage.random.choice([1, 2, 4]))
        limited = stage.chance(0.6)
        conf[f"{CS}{path}.capacity"] = f"[memory={own_mb},vcores={own_vcores}]"
        conf[f"{CS}{path}.maximum-capacity"] = f"[memory={max_mb},vcores=90]" if limited else 100
        conf |= absolute_sizes(stage, path, own_mb, own_vcores, max_mb if limited else ceiling_mb)
    return conf


def mappings(stage: Stage) -> dict:
    if not stage.has("mappings"):
        return {}
    pick, leaves = stage.random.choice, stage.leaves
    conf = {
        "hadoop.user.group.static.mapping.overrides": "ana=etl,ml;bo=staff,bi,adhoc;chi=staff",
        CS + "queue-mappings-override.enable": stage.chance(0.4),
        CS + "mapping-rule-format": pick(["legacy", "json"]),
    }
    legacy = [
        f"u:{pick(USERS)}:{pick(leaves)}",
        f"g:staff:{pick(leaves)}",
        "u:ana:%primary_group",
        f"u:hive:{pick(leaves)}",
    ]
    rules = [
        {"type": "user", "matches": pick(USERS), "policy": pick(["reject", "defaultQueue", "primaryGroup"])},
        {"type": "user", "matches": "*", "policy": "specified"},
        {
            "type": "group",
            "matches": "staff",
            "policy": "secondaryGroup",
            "fallbackResult": pick(["skip", "placeDefault"]),
        },
        {"type": "application", "matches": "job3", "policy": "custom", "customPlacement": pick(leaves)},
    ]
    default = {"type": "user", "matches": "*", "policy": "setDefaultQueue", "value": pick(leaves)}
    last = {"type": "user", "matches": "*", "policy": "defaultQueue"}
    return conf | {
        CS + "queue-mappings": ",".join(stage.random.sample(legacy, 4)),
        CS + "mapping-rule-json": json.dumps({"rules": [default, *stage.random.sample(rules, 3), last]}),
    }


def limits(stage: Stage) -> dict:
    if not stage.has("limits"):
        return {}
    pick = stage.random.choice
    conf = {CS + f"user.{pick(USERS)}.max-parallel-apps": pick([1, 2, 100])}
    for path in paths(stage):
        key = f"{CS}{path}."
        conf[key + "max-parallel-apps"] = pick([1, 3, 100, 100])
        conf[key + "priority"] = pick([0, 0, 2])
        conf[key + "disable_preemption"] = stage.chance(0.25)
        if not children(stage, path):
            conf[key + "state"] = pick(["RUNNING"] * 7 + ["STOPPED"])
            conf[key + "maximum-applications"] = pick([3, 100, 100])
            conf[key + f"user-settings.{pick(USERS)}.weight"] = pick([0.5, 1])
            conf[key + "default-application-priority"] = pick([0, 3])
    return conf | {CS + "root.ordering-policy": pick(["utilization", "priority-utilization"])}


def knobs(stage: Stage) -> dict:
    if not stage.has("knobs"):
        return {}
    by_size = {f"{CS}{path}.ordering-policy.fair.enable-size-based-weight": [True] for path in paths(stage)}
    return {name: stage.random.choice(values) for name, values in (KNOBS | by_size).items() if stage.chance(0.35)}
