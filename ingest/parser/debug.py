"""The RM's DEBUG lines that say what no INFO line does. The rest would only repeat or reorder those."""

from typing import Literal

from clew.events import debug_facts
from clew.events.ids import app_of_attempt
from clew.events.observations import AskPolled
from clew.events.shapes import draft
from clew.ingest.parser import apps
from clew.ingest.parser.rules import (
    APP,
    ATTEMPT,
    COUNT,
    FULL_SIZE,
    HOST,
    LEAF_QUEUES,
    NAME,
    NODE,
    SCHEDULERS,
    SIZE,
    Drafts,
    Rules,
    custom_resources,
    one,
    size,
)

RULES = Rules()

_APP, _ATTEMPT = "application_1772442000000_0001", "appattempt_1772442000000_0001_000001"

RULES.plain(
    debug_facts.NODE_UPDATED,
    SCHEDULERS,
    f"nodeUpdate: {NODE} ",
    "nodeUpdate: h1:8041 cluster capacity: <memory:8192, vCores:8>",
)
RULES.plain(
    debug_facts.NODE_HELD,
    "CapacityScheduler",
    f"Skipping scheduling since node {NODE} is reserved",
    f"Skipping scheduling since node h1:8041 is reserved by application {_ATTEMPT}",
)
RULES.plain(
    debug_facts.ASK_INTRODUCED,
    "SchedulerApplicationAttempt",
    f"showRequests: application={APP} headRoom=",
    f"showRequests: application={_APP} headRoom=<memory:0, vCores:0> currentConsumption=0",
)
RULES.plain(
    debug_facts.CALL_ANSWERED,
    "CapacityScheduler",
    f"(?:Allocation for application |allocate: applicationAttemptId=){ATTEMPT} ",
    f"Allocation for application {_ATTEMPT} : Allocation{{containers=[], strictContainers=null}}",
)


@RULES.on(
    "CapacityScheduler",
    f"Trying to schedule on node: {HOST}, available: {SIZE}",
    "Trying to schedule on node: h1, available: <memory:4096, vCores:3>",
)
def _offered(host: str, memory_mb: str, vcores: str) -> Drafts:
    return one(debug_facts.NODE_OFFERED, host, size(memory_mb, vcores))


@RULES.on(
    "CapacityScheduler",
    f"allocate: (?:pre-update (?:applicationAttemptId=)?{ATTEMPT} |post-update$)",
    f"allocate: pre-update {_ATTEMPT} ask size =1",
)
def _listed_in_call(attempt: str | None) -> Drafts:
    if attempt is None:
        return one(debug_facts.ASKS_LISTED, None, {"occasion": "after-call"})
    return one(debug_facts.ASKS_LISTED, app_of_attempt(attempt), {"occasion": "before-call"})


@RULES.on(
    f"{LEAF_QUEUES} FiCaSchedulerApp",
    f"(pre|post)-assignContainers for application {APP}",
    f"post-assignContainers for application {_APP}",
)
def _listed_at_offer(when: Literal["pre", "post"], app: str) -> Drafts:
    return one(debug_facts.ASKS_LISTED, app, {"occasion": "before-offer" if when == "pre" else "after-offer"})


@RULES.on(
    "LocalityAppPlacementAllocator LocalitySchedulingPlacementSet SchedulerApplicationAttempt",
    rf"(?:\s*R|showRequests: application=\S+ r)equest=\{{(?:AllocationRequestId: -?\d+, )?Priority: {COUNT}, "
    rf"Capability: {FULL_SIZE}, # Containers: {COUNT}, Location: {NAME}, Relax Locality: (true|false)"
    r"(?:, Execution Type Request: (?:null|\{[^{}]*\}))?(?:, Node Label Expression: ([\w-]*))?[,}]",
    "\tRequest={AllocationRequestId: -1, Priority: 1, Capability: <memory:1024, vCores:1>, # Containers: 23, "
    "Location: *, Relax Locality: true, Execution Type Request: {Execution Type: GUARANTEED, Enforce Execution Type: "
    "false}, Node Label Expression: }",
)
def _ask(
    priority: str,
    memory_mb: str,
    vcores: str,
    custom: str | None,
    count: str,
    place: str,
    relax: str,
    label: str | None,
) -> Drafts:
    ask: AskPolled = {
        "priority": int(priority),
        "place": place,
        "count": int(count),
        "memory_mb": int(memory_mb),
        "vcores": int(vcores),
    }
    if resources := custom_resources(custom):
        ask["resources"] = resources
    if relax == "false":
        ask["relax"] = False
    if label and label != "null":
        ask["partition"] = label
    return one(debug_facts.ASK_LISTED, None, ask)


# Some releases print this one at INFO.
RULES += [rule for rule in apps.RULES if rule.sample.startswith("Not activating")]


@RULES.on(
    LEAF_QUEUES,
    rf"User {NAME} in queue {NAME} will exceed limit - +consumed: {SIZE} limit: {SIZE}",
    "User ana in queue root.etl will exceed limit -  consumed: <memory:5120, vCores:5> limit: <memory:4096, vCores:1>",
)
def _reaches_limit(user: str, queue: str, used_mb: str, _vcores: str, limit_mb: str, _limit_vcores: str) -> Drafts:
    return one(debug_facts.USER_OVER_LIMIT, user, {"used_mb": int(used_mb), "limit_mb": int(limit_mb), "queue": queue})


@RULES.on(
    LEAF_QUEUES,
    rf"Headroom calculation for user {NAME}: +userLimit={SIZE} queueMaxAvailRes=<[^>]*> consumed={SIZE}",
    "Headroom calculation for user ana:  userLimit=<memory:4096, vCores:1> queueMaxAvailRes=<memory:8192, vCores:1> "
    "consumed=<memory:5120, vCores:5> partition=",
)
def _stays_over_limit(user: str, limit_mb: str, _limit_vcores: str, used_mb: str, _vcores: str) -> Drafts:
    data: debug_facts.UserOverLimit = {"used_mb": int(used_mb), "limit_mb": int(limit_mb)}
    return [draft(debug_facts.USER_OVER_LIMIT, user, data)] if data["used_mb"] > data["limit_mb"] else ()


@RULES.on(
    "AbstractCSQueue",
    rf"Failed to assign to queue: {NAME} nodePa(?:rt|tr)ition: \S*, usedResources: {SIZE}, clusterResources: {SIZE}, "
    f".{{0,200}}?maxLimitCapacity: {SIZE}",
    "Failed to assign to queue: root.etl nodePartition: , usedResources: <memory:4096, vCores:4>, clusterResources: "
    "<memory:8192, vCores:8>, reservedResources: <memory:0, vCores:0>, maxLimitCapacity: <memory:4096, vCores:1>, ",
)
def _queue_at_limit(queue: str, *figures: str) -> Drafts:
    used_mb, cluster_mb, limit_mb = map(int, figures[::2])
    return one(debug_facts.QUEUE_AT_LIMIT, queue, {"used_mb": used_mb, "limit_mb": limit_mb, "cluster_mb": cluster_mb})


@RULES.on(
    "RegularContainerAllocator",
    f"cannot allocate required resource={SIZE} because of headroom",
    "cannot allocate required resource=<memory:3072, vCores:1> because of headroom",
)
def _over_headroom(memory_mb: str, vcores: str) -> Drafts:
    return one(debug_facts.ASK_OVER_HEADROOM, None, size(memory_mb, vcores))
