"""Facts that only a log produces."""

from typing import Literal, NotRequired, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.fields import AppId, AttemptId, Count, Long, Megabytes, Name, NoFields, OptionalSize, Size
from clew.events.states import FinalStatus
from clew.events.subjects import APP, ATTEMPT, CONTAINER, HOST, NO_SUBJECT, NODE, PARTITION, QUEUE, Subject

ProblemKind = Literal["rm-crash", "start-failed", "state-store", "error", "warning", "routine"]


class RmLaunched(TypedDict, total=False):
    version: str
    host: str


RM_LAUNCHED = fact(
    "rm.launched",
    RmLaunched,
    NO_SUBJECT,
    "A ResourceManager process printed its banner. It schedules nothing before `rm.started`.",
)
RM_ACTIVE = fact("rm.active", NoFields, NO_SUBJECT, "The ResourceManager finished going active.")
RM_STANDBY = fact(
    "rm.standby",
    NoFields,
    NO_SUBJECT,
    "A ResourceManager goes to standby, as it also does at an ordinary start or stop.",
)


class RmRecovering(TypedDict):
    apps: Count


RM_RECOVERING = fact(
    "rm.recovering", RmRecovering, NO_SUBJECT, "The ResourceManager reads this many applications from its state store."
)
RM_RECOVERED = fact("rm.recovered", NoFields, NO_SUBJECT, "The ResourceManager has read all of its state store.")


class RmServiceFailed(TypedDict):
    service: str
    state: str
    reason: NotRequired[str]


RM_SERVICE_FAILED = fact(
    "rm.service_failed",
    RmServiceFailed,
    NO_SUBJECT,
    "One of the RM's services failed in this state, and those that contain it will say the same.",
)


class RmSignalled(TypedDict):
    signal: str


RM_SIGNALLED = fact("rm.signalled", RmSignalled, NO_SUBJECT, "The process was told to stop.")


class RmStopped(TypedDict, total=False):
    host: str


RM_STOPPED = fact(
    "rm.stopped",
    RmStopped,
    NO_SUBJECT,
    "The process printed its farewell, as it does on any exit but a kill -9 or a halt.",
)


class RmPaused(TypedDict):
    duration_ms: Long


RM_PAUSED = fact("rm.paused", RmPaused, NO_SUBJECT, "The process stood still, usually to collect garbage.")


class RmBacklog(TypedDict, total=False):
    size: Required[Count]
    queue: str


RM_BACKLOG = fact(
    "rm.backlog",
    RmBacklog,
    NO_SUBJECT,
    "This many events wait in one of the RM's queues, which it prints at each multiple of 1,000.",
)


class RmProblem(TypedDict):
    kind: ProblemKind
    level: str
    logger: str
    message: str
    exception: NotRequired[str]
    root_cause: NotRequired[str]
    stack: NotRequired[str]


RM_PROBLEM = fact(
    "rm.problem",
    RmProblem,
    Subject("The first id in the message, if any", str | None),
    "A warning or an error; `routine` ones are harmless.",
)


class TriggerRefused(TypedDict, total=False):
    trigger: Required[str]
    state: str


TRIGGER_REFUSED = fact(
    "trigger.refused",
    TriggerRefused,
    Subject("A container, attempt, application or node, if the line names one", str | None),
    "Hadoop's machine had no such transition.",
)


class OperationDone(TypedDict, total=False):
    operation: Required[str]
    user: str
    address: str


OPERATION_DONE = fact(
    "operation.done",
    OperationDone,
    APP.optional().worded("The application, if there is one"),
    "The audit log records a request that succeeded.",
)


class OperationDenied(OperationDone, total=False):
    description: str
    reason: str


OPERATION_DENIED = fact(
    "operation.denied",
    OperationDenied,
    Subject("The container or application, if there is one", str | None),
    "The audit log records a request that failed.",
)


class QueueDescribed(TypedDict):
    leaf: bool
    settings: dict[str, str]


QUEUE_DESCRIBED = fact(
    "queue.described",
    QueueDescribed,
    QUEUE,
    "Its settings as printed, keyed by what follows the queue's path in a property.",
)
QUEUE_BUILT = fact("queue.built", NoFields, QUEUE, "It has been described, and so have all its children.")
QUEUES_APPLIED = fact("queues.applied", NoFields, NO_SUBJECT, "The queues that were last described take effect.")


class QueueObserved(TypedDict, total=False):
    used_mb: Required[Megabytes]
    used_vcores: Required[Count]
    cluster_mb: Megabytes
    cluster_vcores: Count
    partial: bool


QUEUE_OBSERVED = fact(
    "queue.observed",
    QueueObserved,
    QUEUE,
    "Its usage as printed; with `partial`, the cluster has partitions that this leaves out.",
)


class QueueCounted(TypedDict):
    active_apps: Count
    pending_apps: Count


QUEUE_COUNTED = fact(
    "queue.counted", QueueCounted, Subject("A leaf queue's name or path", Name), "Its applications as printed."
)
PARTITION_REMOVED = fact("partition.removed", NoFields, PARTITION, "Its nodes are back in the default partition.")


class NodeReported(TypedDict):
    report: str


NODE_REPORTED = fact("node.reported", NodeReported, NODE, "Its NodeManager says that it is unhealthy, and why.")
NODE_RECONNECTED = fact(
    "node.reconnected", NoFields, HOST, "Its NodeManager registered again while the RM still counted it."
)


class NodeTurnedAway(TypedDict):
    reason: str


NODE_TURNED_AWAY = fact(
    "node.turned_away",
    NodeTurnedAway,
    Subject("A node or a host", Name),
    "The RM told its NodeManager to register again or to shut down.",
)


class AppAdmitted(TypedDict):
    parent: str


APP_ADMITTED = fact(
    "app.admitted", AppAdmitted, APP, "One of the ancestors of its queue counted it; the nearest comes first."
)


class AppRejected(TypedDict, total=False):
    reason: Required[str]
    user: str
    queue: str


APP_REJECTED = fact("app.rejected", AppRejected, APP, "The scheduler or the RM would not take it.")


class AppHeldBack(TypedDict):
    reason: Literal["no-nodes", "max-parallel-apps", "am-limit", "user-am-limit"]


APP_HELD_BACK = fact("app.held_back", AppHeldBack, APP, "It may not run yet. Few releases name the AM limits here.")


class AppConcluded(TypedDict, total=False):
    state: Required[Literal["FINISHED", "FAILED", "KILLED"]]
    user: str
    diagnostics: str


APP_CONCLUDED = fact(
    "app.concluded", AppConcluded, APP, "The audit log records its end, and does so again whenever it is recovered."
)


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


APP_SUMMARIZED = fact(
    "app.summarized",
    AppSummarized,
    APP,
    "Its summary line, which is printed again whenever it is recovered. Times are true epoch times.",
)
ATTEMPT_DONE = fact("attempt.done", NoFields, ATTEMPT, "The scheduler dropped it, and kills what it still holds.")
ATTEMPT_LAUNCHING = fact("attempt.launching", NoFields, ATTEMPT, "The RM began to ask a node to start its AM.")
ATTEMPT_LAUNCHED = fact(
    "attempt.launched",
    NoFields,
    ATTEMPT,
    "The node agreed to start its AM. The attempt's state follows when the RM handles that event.",
)
ATTEMPT_REGISTERED = fact(
    "attempt.registered",
    NoFields,
    ATTEMPT,
    "Its AM registered. The attempt's state follows when the RM handles that event.",
)


class AttemptBlacklisted(TypedDict):
    added: list[str]
    removed: list[str]


ATTEMPT_BLACKLISTED = fact(
    "attempt.blacklisted",
    AttemptBlacklisted,
    NO_SUBJECT.worded("No subject, since the line names no attempt"),
    "An AM changed the list of hosts that it avoids.",
)


class AskRefused(TypedDict, total=False):
    reason: Required[str]
    memory_mb: Megabytes
    vcores: Count
    max_mb: Megabytes
    max_vcores: Count


ASK_REFUSED = fact(
    "ask.refused",
    AskRefused,
    Subject("An attempt, or an application if it is the AM's own size", AttemptId | AppId),
    "The RM refused an ask as invalid.",
)


class ContainerDescribed(OptionalSize):
    node: str


CONTAINER_DESCRIBED = fact(
    "container.described", ContainerDescribed, CONTAINER, "A line about something else shows its node or its size."
)
CONTAINER_REPORTED = fact(
    "container.reported", Size, CONTAINER, "Its node told a new RM about it, which may or may not take it back."
)


class ContainerAssigned(Size):
    node: str
    used_mb: Megabytes
    used_vcores: Count
    node_mb: Megabytes
    node_vcores: Count


CONTAINER_ASSIGNED = fact(
    "container.assigned",
    ContainerAssigned,
    CONTAINER,
    "Its node was charged for it, and printed its usage and its size.",
)
CONTAINER_UNASSIGNED = fact(
    "container.unassigned",
    ContainerAssigned,
    CONTAINER,
    "Its node was credited for it. Only releases before 2.9 print this.",
)
CONTAINER_ADJUSTED = fact(
    "container.adjusted",
    ContainerAssigned,
    CONTAINER,
    "It grew or shrank in place, as in release 2.8; its size here is the signed difference.",
)


class ContainerCharged(OptionalSize, total=False):
    user: str
    queue: str
    partition: str


CONTAINER_CHARGED = fact("container.charged", ContainerCharged, CONTAINER, "The audit log records its grant.")
CONTAINER_DISCHARGED = fact(
    "container.discharged",
    ContainerCharged,
    CONTAINER,
    "The audit log records its end, in the same words whatever the reason.",
)


class ContainerPreempted(OptionalSize, total=False):
    am: bool


CONTAINER_PREEMPTED = fact(
    "container.preempted", ContainerPreempted, CONTAINER, "The scheduler takes it for another queue."
)
TEMPORARY_CONTAINER_DROPPED = fact(
    "container.absorbed",
    NoFields,
    CONTAINER.worded("A stand-in container"),
    "The AM learnt of a change of size, and Hadoop dropped what carried it.",
)
RESERVATION_SIZED = fact("reservation.sized", Size, APP, "Its newest reservation has this size.")
RESERVATION_CHOSEN = fact(
    "reservation.chosen", NoFields, CONTAINER, "If it is a reservation, it is about to be fulfilled."
)


class ReservationEnded(TypedDict, total=False):
    node: Required[str]
    left_mb: Megabytes
    left_vcores: Count
    partition: str


RESERVATION_ENDED = fact(
    "reservation.ended",
    ReservationEnded,
    APP,
    "Its reservation on this node was fulfilled or dropped, and this much stays reserved.",
)
RESIZE_ROLLED_BACK = fact(
    "resize.rolled_back",
    NoFields,
    CONTAINER,
    "After an expiry it returns to its last confirmed size, when its AM next calls.",
)
