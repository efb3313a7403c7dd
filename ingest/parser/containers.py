"""Lines about containers, reservations and changes of size. These are nine tenths of a busy log."""

import re
from typing import Literal

from clew.core import lifecycles
from clew.core.state.sizes import added, packed, unpacked
from clew.events import facts, log_facts
from clew.events.definition import EventType
from clew.events.ids import owners_of_container
from clew.events.shapes import draft
from clew.ingest.parser.rules import (
    APP,
    CONTAINER,
    CONTAINER_TEXT,
    FULL_SIZE,
    LEAF_QUEUES,
    NODE,
    SCHEDULERS,
    SIZE,
    Drafts,
    Rules,
    custom_resources,
    maybe,
    number,
    one,
    size,
    sparse,
    state_change,
)

RULES = Rules()

_ID = "container_1772442000000_0001_01_000002"
_NODES = "FiCaSchedulerNode SchedulerNode FSSchedulerNode"
_ATTEMPTS = "FiCaSchedulerApp FSAppAttempt FSSchedulerApp AppSchedulable SchedulerApplicationAttempt"
_ALLOCATORS = "AbstractContainerAllocator RegularContainerAllocator"
_CHANGES: dict[str, facts.ContainerState | None] = {
    f"{old} to {new}": state_change(lifecycles.CONTAINER, old, new)
    for old in lifecycles.CONTAINER.stated
    for new in lifecycles.CONTAINER.stated
}
_ON_HOST = rf"{CONTAINER} of capacity {FULL_SIZE} on host {NODE}, which (?:currently |)has -?\d+ containers, "
_ON_HOST += rf"{FULL_SIZE} used and {FULL_SIZE} available"
_ON_HOST_SAMPLE = (
    f"{_ID} of capacity <memory:2048, vCores:1> on host h1:8041, which has 2 containers, "
    "<memory:3072, vCores:2> used and <memory:5120, vCores:6> available"
)
_REQUEST = re.compile(
    rf"containerId={CONTAINER}, containerVersion=(\d{{1,9}}), targetExecType=\w+, targetCapability={FULL_SIZE}",
    re.ASCII,
)


@RULES.on(
    "RMContainerImpl",
    rf"{CONTAINER} Container Transitioned from (\w+ to \w+)",
    f"{_ID} Container Transitioned from NEW to ALLOCATED",
)
def _transition(container: str, change: str) -> Drafts:
    data = _CHANGES.get(change)
    return one(facts.CONTAINER_STATE, container, data) if data else None


@RULES.on(_NODES, f"Assigned container {_ON_HOST}", f"Assigned container {_ON_HOST_SAMPLE} after allocation")
def _on_host(
    container: str,
    memory_mb: str,
    vcores: str,
    custom: str | None,
    node: str,
    used_mb: str,
    used_vcores: str,
    used_custom: str | None,
    free_mb: str,
    free_vcores: str,
    free_custom: str | None,
    kind: EventType[log_facts.ContainerAssigned] = log_facts.CONTAINER_ASSIGNED,
) -> Drafts:
    mb, cores = int(used_mb), int(used_vcores)
    data: log_facts.ContainerAssigned = {
        "node": node,
        "memory_mb": int(memory_mb),
        "vcores": int(vcores),
        "used_mb": mb,
        "used_vcores": cores,
        "node_mb": mb + int(free_mb),
        "node_vcores": cores + int(free_vcores),
    }
    if used_custom or free_custom:
        used = custom_resources(used_custom)
        if resources := custom_resources(custom):
            data["resources"] = resources
        if used:
            data["used_resources"] = used
        if whole := unpacked(added(packed(used), packed(custom_resources(free_custom)))):
            data["node_resources"] = whole
    return one(kind, container, data)


@RULES.on(_NODES, f"Released container {_ON_HOST}", f"Released container {_ON_HOST_SAMPLE}, release resources=true")
def _off_host(*groups: str) -> Drafts:
    return _on_host(*groups, log_facts.CONTAINER_UNASSIGNED)


@RULES.on(_NODES, f"(In|De)creased container {_ON_HOST}", f"Decreased container {_ON_HOST_SAMPLE} after allocation")
def _adjusted(direction: str, container: str, memory_mb: str, vcores: str, *groups: str) -> Drafts:
    sign = 1 if direction == "In" else -1
    return _on_host(
        container, sign * abs(int(memory_mb)), sign * abs(int(vcores)), *groups, log_facts.CONTAINER_ADJUSTED
    )


@RULES.on(
    _ALLOCATORS,
    rf"assignedContainer application attempt=\S+ container=(?:null|{CONTAINER}) ",
    f"assignedContainer application attempt=appattempt_1772442000000_0001_000001 container={_ID} queue=a",
)
def _chosen(container: str | None) -> Drafts:
    return one(log_facts.RESERVATION_CHOSEN, container, {}) if container else ()


@RULES.on(
    _NODES,
    rf"Reserved container {CONTAINER} on node host: {NODE} ",
    f"Reserved container {_ID} on node host: h1:8041 #containers=5 available=<memory:0, vCores:3>",
)
def _reserved(container: str, node: str) -> Drafts:
    return one(log_facts.CONTAINER_DESCRIBED, container, {"node": node})


@RULES.on(
    _ATTEMPTS,
    rf"Reserved container={CONTAINER}, on node=host: {NODE} .* with resource={FULL_SIZE}",
    f"Reserved container={_ID}, on node=host: h1:8041 #containers=2 available=<memory:2048, vCores:6> "
    "used=<memory:6144, vCores:2> with resource=<memory:4096, vCores:1>",
)
def _reserved_in_full(container: str, node: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    """Only 2.10 and 3.1 print this at INFO, and again at each of the node's heartbeats."""
    return (
        draft(log_facts.RESERVATION_SIZED, owners_of_container(container)[0], size(memory_mb, vcores, custom)),
        draft(log_facts.CONTAINER_DESCRIBED, container, {"node": node, **size(memory_mb, vcores, custom)}),
    )


@RULES.on(
    LEAF_QUEUES,
    rf"Reserved container +application(?: attempt)?=(?:application|appattempt)(_\d{{1,19}}_\d{{4,9}})\S* "
    f"resource={FULL_SIZE}",
    "Reserved container  application=application_1772442000000_0001 resource=<memory:4096, vCores:1> queue=a",
)
def _reservation_sized(numbers: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    return one(log_facts.RESERVATION_SIZED, f"application{numbers}", size(memory_mb, vcores, custom))


@RULES.on(
    _ATTEMPTS,
    rf"Application {APP} unreserved +on node host: {NODE} (?:.*currentReservation {SIZE}(?: on node-label=(\S+))?)?",
    "Application application_1772442000000_0001 unreserved  on node host: h1:8041 #containers=1 "
    "available=<memory:7168, vCores:15> used=<memory:1024, vCores:1>, currently has 0 at priority 0; "
    "currentReservation <memory:0, vCores:0>",
)
def _unreserved(app: str, node: str, left_mb: str | None, left_vcores: str | None, label: str | None) -> Drafts:
    mb, vcores = maybe(number(left_mb)), maybe(number(left_vcores))
    data: log_facts.ReservationEnded = {"node": node, "left_mb": mb, "left_vcores": vcores, "partition": maybe(label)}
    return sparse(log_facts.RESERVATION_ENDED, app, data)


RULES.plain(
    facts.CONTAINER_FREED,
    SCHEDULERS,
    rf"Container {CONTAINER} completed with event FINISHED, but",
    f"Container {_ID} completed with event FINISHED, but corresponding RMContainer doesn't exist.",
)


@RULES.on(
    SCHEDULERS,
    rf"Recovering container \[{CONTAINER},.{{0,200}}? Capability: {FULL_SIZE}",
    f"Recovering container [{_ID}, CreateTime: 1, Version: 0, State: RUNNING, Capability: <memory:1024, vCores:1>, ]",
)
def _reported(container: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    return one(log_facts.CONTAINER_REPORTED, container, size(memory_mb, vcores, custom))


@RULES.on(
    "RMAppAttemptMetrics",
    rf"(Non-)?AM container preempted, current appAttemptId=\S+ containerId={CONTAINER}, resource={FULL_SIZE}",
    "Non-AM container preempted, current appAttemptId=appattempt_1772442000000_0001_000001, "
    f"containerId={_ID}, resource=<memory:2048, vCores:1>",
)
def _preempted(non: str | None, container: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    return one(log_facts.CONTAINER_PREEMPTED, container, {"am": not non, **size(memory_mb, vcores, custom)})


@RULES.on(
    f"{LEAF_QUEUES} AMLauncher",
    rf"(?:Setting up container |movedContainer container=){CONTAINER_TEXT}(?!.*usedResources=<memory:-)",
    f"Setting up container Container: [ContainerId: {_ID}, Version: 0, NodeId: h1:8041, NodeHttpAddress: h1:8042, "
    "Resource: <memory:1024, vCores:1>, Priority: 0, ] for AM appattempt_1772442000000_0001_000001",
)
def _described(container: str, node: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    return one(log_facts.CONTAINER_DESCRIBED, container, {"node": node, **size(memory_mb, vcores, custom)})


@RULES.on(
    "AbstractLivelinessMonitor",
    rf"Expired:(?:<container=)?(?:{CONTAINER}|container_[^\s,]{{1,99}})(?:, increase=(true|false)>)? "
    rf"Timed out after (\d{{1,9}}) secs",
    f"Expired:<container={_ID}, increase=true> Timed out after 600 secs",
)
def _token_expired(container: str | None, increase: str | None, timeout_s: str) -> Drafts:
    """A paste may have its ids masked, and still shows an expiry."""
    return one(facts.TOKEN_EXPIRED, container, {"increase": increase == "true", "timeout_s": int(timeout_s)})


@RULES.on(
    SCHEDULERS,
    r"Resource (increase|decrease) requests : (.*)",
    f"Resource increase requests : [UpdateReq{{containerId={_ID}, containerVersion=0, targetExecType=null, "
    "targetCapability=<memory:3072, vCores:1>, updateType=INCREASE_RESOURCE, }]",
)
def _resize_requests(kind: Literal["increase", "decrease"], requests: str) -> Drafts:
    return [
        draft(facts.RESIZE_REQUESTED, container, {"kind": kind, **size(mb, vcores, custom), "version": int(v)})
        for container, v, mb, vcores, custom in _REQUEST.findall(requests)
    ] or None


RULES.plain(
    log_facts.RESIZE_ROLLED_BACK,
    SCHEDULERS,
    f"Roll back resource for container {CONTAINER}",
    f"Roll back resource for container {_ID}",
)
RULES.plain(
    log_facts.TEMPORARY_CONTAINER_DROPPED,
    "RMContainerImpl",
    f"Invalid event RELEASED on container {CONTAINER}",
    f"Invalid event RELEASED on container {_ID}",
)
