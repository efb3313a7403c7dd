"""Facts that only a log produces."""

from typing import Literal, NotRequired, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.fields import (
    AppId,
    AttemptId,
    ContainerId,
    Count,
    Long,
    Megabytes,
    Name,
    NoFields,
    OptionalSize,
    Pair,
    Resources,
    Size,
)
from clew.events.states import FinalStatus

AppEnd = Literal["FINISHED", "FAILED", "KILLED"]
ProblemKind = Literal["rm-crash", "start-failed", "state-store", "error", "warning", "routine"]


class RmLaunched(TypedDict, total=False):
    version: str
    host: str


class RmRecovering(TypedDict):
    apps: Count


class RmServiceFailed(TypedDict):
    service: str
    state: str
    reason: NotRequired[str]


class RmSignalled(TypedDict):
    signal: str


class RmStopped(TypedDict, total=False):
    host: str


class RmPaused(TypedDict):
    duration_ms: Long


class RmBacklog(TypedDict, total=False):
    size: Required[Count]
    queue: str


RM_LAUNCHED = fact("rm.launched", None, RmLaunched)
"""No subject. A ResourceManager process printed its banner. It schedules nothing before `rm.started`."""
RM_ACTIVE = fact("rm.active", None, NoFields)
"""No subject. The ResourceManager finished going active."""
RM_STANDBY = fact("rm.standby", None, NoFields)
"""No subject. A ResourceManager goes to standby, as it also does at an ordinary start or stop."""
RM_RECOVERING = fact("rm.recovering", None, RmRecovering)
"""No subject. The ResourceManager reads this many applications from its state store."""
RM_RECOVERED = fact("rm.recovered", None, NoFields)
"""No subject. The ResourceManager has read all of its state store."""
RM_SERVICE_FAILED = fact("rm.service_failed", None, RmServiceFailed)
"""No subject. One of the RM's services failed in this state, and those that contain it will say the same."""
RM_SIGNALLED = fact("rm.signalled", None, RmSignalled)
"""No subject. The process was told to stop."""
RM_STOPPED = fact("rm.stopped", None, RmStopped)
"""No subject. The process printed its farewell, as it does on any exit but a kill -9 or a halt."""
RM_PAUSED = fact("rm.paused", None, RmPaused)
"""No subject. The process stood still, usually to collect garbage."""
RM_BACKLOG = fact("rm.backlog", None, RmBacklog)
"""No subject. This many events wait in one of the RM's queues, which it prints at each multiple of 1,000."""


class RmProblem(TypedDict):
    kind: ProblemKind
    level: str
    logger: str
    message: str
    exception: NotRequired[str]
    root_cause: NotRequired[str]
    stack: NotRequired[str]


class TriggerRefused(TypedDict, total=False):
    trigger: Required[str]
    state: str


class OperationDone(TypedDict, total=False):
    operation: Required[str]
    user: str
    address: str


class OperationDenied(OperationDone, total=False):
    description: str
    reason: str


RM_PROBLEM = fact("rm.problem", str | None, RmProblem)
"""The first id in the message, if any. A warning or an error; `routine` ones are harmless."""
TRIGGER_REFUSED = fact("trigger.refused", str | None, TriggerRefused)
"""A container, attempt, application or node, if the line names one. Hadoop's machine had no such transition."""
OPERATION_DONE = fact("operation.done", AppId | None, OperationDone)
"""The application, if there is one. The audit log records a request that succeeded."""
OPERATION_DENIED = fact("operation.denied", ContainerId | AppId | None, OperationDenied)
"""The container or application, if there is one. The audit log records a request that failed."""


class QueueDescribed(TypedDict):
    leaf: bool
    settings: dict[str, str]


class QueueObserved(TypedDict, total=False):
    used_mb: Required[Megabytes]
    used_vcores: Required[Count]
    cluster_mb: Megabytes
    cluster_vcores: Count
    used_resources: Resources
    cluster_resources: Resources
    partial: bool
    guarantee: Pair


class ManagedLeafCreated(TypedDict):
    funded: bool


class MonitorStarted(TypedDict):
    policy: str


class QueueCounted(TypedDict):
    active_apps: Count
    pending_apps: Count
    user_active_apps: NotRequired[Count]


class NodeReported(TypedDict):
    report: str


class NodeTurnedAway(TypedDict):
    reason: str


QUEUE_DESCRIBED = fact("queue.described", Name, QueueDescribed)
"""A queue's name or path. Its settings as printed, keyed by what follows the queue's path in a property."""
QUEUE_BUILT = fact("queue.built", Name, NoFields)
"""A queue's name or path. It has been described, and so have all its children."""
MANAGED_LEAF_CREATED = fact("managed_leaf.created", Name, ManagedLeafCreated)
"""A queue's name. A managed parent created it, with the template's capacity if it is `funded`, and otherwise none."""
MONITOR_STARTED = fact("monitor.started", None, MonitorStarted)
"""No subject. The RM runs this policy, which funds or deletes the queues that it creates."""
QUEUES_APPLIED = fact("queues.applied", None, NoFields)
"""No subject. The queues that were last described take effect."""
QUEUE_OBSERVED = fact("queue.observed", Name, QueueObserved)
"""A queue's name or path. Its usage as printed; with `partial`, the cluster has partitions that this leaves out.
`guarantee` is what its ratios give: its guaranteed megabytes, and those of the cluster."""
QUEUE_COUNTED = fact("queue.counted", Name, QueueCounted)
"""A leaf queue's name or path. Its applications as printed, and when one is added, the active ones of its user."""
PARTITION_REMOVED = fact("partition.removed", str, NoFields)
"""A partition's name. Its nodes are back in the default partition."""
NODE_REPORTED = fact("node.reported", Name, NodeReported)
"""A node. Its NodeManager says that it is unhealthy, and why."""
NODE_RECONNECTED = fact("node.reconnected", Name, NoFields)
"""A host. Its NodeManager registered again while the RM still counted it."""
NODE_TURNED_AWAY = fact("node.turned_away", Name, NodeTurnedAway)
"""A node or a host. The RM told its NodeManager to register again or to shut down."""


class AppAdmitted(TypedDict):
    parent: str
    apps: NotRequired[Count]


class AppRejected(TypedDict, total=False):
    reason: Required[str]
    user: str
    queue: str


class AppHeldBack(TypedDict):
    reason: Literal["no-nodes", "max-parallel-apps", "am-limit", "user-am-limit"]


class ActivationRefused(TypedDict):
    reason: Literal["am-limit", "user-am-limit"]


class AppConcluded(TypedDict, total=False):
    state: Required[AppEnd]
    user: str
    diagnostics: str


class AppSummarized(AppConcluded, total=False):
    name: str
    type: str
    queue: str
    final_status: FinalStatus
    submit_ms: Long
    start_ms: Long
    launch_ms: Long
    finish_ms: Long
    memory_seconds: Long
    vcore_seconds: Long
    gpu_seconds: Long


APP_ADMITTED = fact("app.admitted", AppId, AppAdmitted)
"""An application. One of the ancestors of its queue counted it, and now has `apps`; the nearest comes first."""
APP_REJECTED = fact("app.rejected", AppId, AppRejected)
"""An application. The scheduler or the RM would not take it."""
APP_HELD_BACK = fact("app.held_back", AppId, AppHeldBack)
"""An application. It may not run yet. Few releases name the AM limits here."""
ACTIVATION_REFUSED = fact("activation.refused", None, ActivationRefused)
"""No subject, since 2.6 and 2.7 name no application here. A leaf queue left one pending."""
APP_CONCLUDED = fact("app.concluded", AppId, AppConcluded)
"""An application. The audit log records its end, and does so again whenever it is recovered."""
APP_SUMMARIZED = fact("app.summarized", AppId, AppSummarized)
"""An application. Its summary line, which is printed again whenever it is recovered. Times are true epoch times."""


class AttemptBlacklisted(TypedDict):
    added: list[str]
    removed: list[str]


class AskRefused(TypedDict, total=False):
    reason: Required[str]
    memory_mb: Megabytes
    vcores: Count
    max_mb: Megabytes
    max_vcores: Count


ATTEMPT_DONE = fact("attempt.done", AttemptId, NoFields)
"""An attempt. The scheduler dropped it, and kills what it still holds."""
ATTEMPT_LAUNCHING = fact("attempt.launching", AttemptId, NoFields)
"""An attempt. The RM began to ask a node to start its AM."""
ATTEMPT_LAUNCHED = fact("attempt.launched", AttemptId, NoFields)
"""An attempt. The node agreed to start its AM. The attempt's state follows when the RM handles that event."""
ATTEMPT_REGISTERED = fact("attempt.registered", AttemptId, NoFields)
"""An attempt. Its AM registered. The attempt's state follows when the RM handles that event."""
ATTEMPT_BLACKLISTED = fact("attempt.blacklisted", None, AttemptBlacklisted)
"""No subject, since the line names no attempt. An AM changed the list of hosts that it avoids."""
ASK_REFUSED = fact("ask.refused", AttemptId | AppId, AskRefused)
"""An attempt, or an application if it is the AM's own size. The RM refused an ask as invalid."""


class ContainerDescribed(OptionalSize):
    node: str


class ContainerAssigned(Size):
    node: str
    used_mb: Megabytes
    used_vcores: Count
    node_mb: Megabytes
    node_vcores: Count
    used_resources: NotRequired[Resources]
    node_resources: NotRequired[Resources]


class ContainerCharged(OptionalSize, total=False):
    user: str
    queue: str
    partition: str


class ContainerPreempted(OptionalSize, total=False):
    am: bool


CONTAINER_DESCRIBED = fact("container.described", ContainerId, ContainerDescribed)
"""A container. A line about something else shows its node or its size."""
CONTAINER_REPORTED = fact("container.reported", ContainerId, Size)
"""A container. Its node told a new RM about it, which may or may not take it back."""
CONTAINER_ASSIGNED = fact("container.assigned", ContainerId, ContainerAssigned)
"""A container. Its node was charged for it, and printed its usage and its size."""
CONTAINER_UNASSIGNED = fact("container.unassigned", ContainerId, ContainerAssigned)
"""A container. Its node was credited for it. Only releases before 2.9 print this."""
CONTAINER_ADJUSTED = fact("container.adjusted", ContainerId, ContainerAssigned)
"""A container. It grew or shrank in place, as in release 2.8; its size here is the signed difference."""
CONTAINER_CHARGED = fact("container.charged", ContainerId, ContainerCharged)
"""A container. The audit log records its grant."""
CONTAINER_DISCHARGED = fact("container.discharged", ContainerId, ContainerCharged)
"""A container. The audit log records its end, in the same words whatever the reason."""
CONTAINER_PREEMPTED = fact("container.preempted", ContainerId, ContainerPreempted)
"""A container. The scheduler takes it for another queue."""
TEMPORARY_CONTAINER_DROPPED = fact("container.absorbed", ContainerId, NoFields)
"""A temporary container. The AM learnt of a change of size, and Hadoop dropped what carried it."""


class ReservationEnded(TypedDict, total=False):
    node: Required[str]
    left_mb: Megabytes
    left_vcores: Count
    partition: str


RESERVATION_SIZED = fact("reservation.sized", AppId, Size)
"""An application. Its newest reservation has this size."""
RESERVATION_CHOSEN = fact("reservation.chosen", ContainerId, NoFields)
"""A container. If it is a reservation, it is about to be fulfilled."""
RESERVATION_ENDED = fact("reservation.ended", AppId, ReservationEnded)
"""An application. Its reservation on this node was fulfilled or dropped, and this much stays reserved."""
RESIZE_ROLLED_BACK = fact("resize.rolled_back", ContainerId, NoFields)
"""A container. After an expiry it returns to its last confirmed size, when its AM next calls."""
