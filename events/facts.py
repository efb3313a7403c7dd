"""Facts that both a log and the built-in RM produce."""

from typing import Literal, NotRequired, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.fields import ContainerId, Count, Long, Megabytes, Name, NoFields, OptionalSize, Size
from clew.events.states import (
    AppStateName,
    AppTrigger,
    AttemptStateName,
    AttemptTrigger,
    Cause,
    ContainerStateName,
    ContainerTrigger,
    FinalStatus,
    NodeStateName,
    NodeTrigger,
    ResizeOutcome,
)
from clew.events.subjects import APP, ATTEMPT, CONTAINER, HOST, NO_SUBJECT, NODE, PARTITION, QUEUE_PATH, Subject


class Attribute(TypedDict, total=False):
    prefix: Required[str]
    name: Required[str]
    type: str
    value: str


class RmStarted(TypedDict, total=False):
    version: str
    scheduler: str
    cluster_ms: Long
    epoch: Long


RM_STARTED = fact(
    "rm.started",
    RmStarted,
    NO_SUBJECT,
    "A ResourceManager begins to schedule, and whatever was alive is forgotten until it hears of it.",
)


class SettingsChanged(TypedDict, total=False):
    changes: Required[dict[str, str | None]]
    user: str


SETTINGS_CHANGED = fact(
    "settings.changed", SettingsChanged, NO_SUBJECT, "Hadoop properties take these values; null removes one."
)
QUEUE_ADDED = fact("queue.added", NoFields, QUEUE_PATH, "The queue exists.")
QUEUE_REMOVED = fact("queue.removed", NoFields, QUEUE_PATH, "The queue no longer exists.")


class PartitionAdded(TypedDict, total=False):
    exclusive: bool


PARTITION_ADDED = fact("partition.added", PartitionAdded, PARTITION, "Nodes can now be put in it.")


class NodeRegistered(OptionalSize, total=False):
    rack: str
    http_port: Long


NODE_REGISTERED = fact("node.registered", NodeRegistered, NODE, "Its NodeManager announced its size.")


class NodeState(TypedDict, total=False):
    old: Required[NodeStateName]
    new: Required[NodeStateName]
    trigger: NodeTrigger
    report: str


NODE_STATE = fact("node.state", NodeState, NODE, "It changed state; `report` is its health report.")
NODE_ADDED = fact("node.added", NoFields, NODE, "The scheduler counts it as part of the cluster.")
NODE_REMOVED = fact("node.removed", NoFields, NODE, "The scheduler dropped it, with whatever it still held.")


class NodeResized(Size, total=False):
    old_mb: Megabytes


NODE_RESIZED = fact("node.resized", NodeResized, Subject("A node, or in a log its host", Name), "Its capacity changed.")


class NodePartitioned(TypedDict, total=False):
    partition: Required[str]
    user: str


NODE_PARTITIONED = fact(
    "node.partitioned",
    NodePartitioned,
    Subject("A node, or a host for all of its nodes", Name),
    "It is in this partition.",
)


class AttributesChanged(TypedDict):
    action: Literal["add", "replace", "remove"]
    attributes: list[Attribute]
    prefix: NotRequired[str]


ATTRIBUTES_CHANGED = fact(
    "attributes.changed",
    AttributesChanged,
    HOST,
    "`replace` replaces only the attributes with `prefix`, and `add` keeps a value that is already there.",
)


class AppSubmitted(TypedDict, total=False):
    user: str
    queue: str
    name: str
    type: str
    priority: Long
    partition: str
    am_mb: Megabytes
    am_vcores: Count
    unmanaged: bool


APP_SUBMITTED = fact("app.submitted", AppSubmitted, APP, "What is known of it at submission.")


class AppState(TypedDict):
    old: AppStateName
    new: AppStateName
    trigger: NotRequired[AppTrigger]


APP_STATE = fact("app.state", AppState, APP, "It changed state.")


class AppPlaced(TypedDict, total=False):
    queue: Required[str]
    user: str


APP_PLACED = fact("app.placed", AppPlaced, APP, "The scheduler accepted it into this queue.")


class AppMoved(TypedDict, total=False):
    queue: Required[str]
    by: str


APP_MOVED = fact("app.moved", AppMoved, APP, "It went to another queue with all that it holds; `by` is who asked.")


class AppPrioritized(TypedDict, total=False):
    priority: Required[Long]
    by: str


APP_PRIORITIZED = fact("app.prioritized", AppPrioritized, APP, "Its priority changed.")
APP_ENQUEUED = fact("app.enqueued", NoFields, APP, "Its attempt counts as pending in its queue.")


class AppActivated(TypedDict, total=False):
    queue: str
    user: str


APP_ACTIVATED = fact("app.activated", AppActivated, APP, "It passed the AM limits, and its AM counts against them.")
APP_DEQUEUED = fact("app.dequeued", NoFields, APP, "Its attempt no longer counts as pending or active.")


class AppKillRequested(TypedDict, total=False):
    by: str
    address: str


APP_KILL_REQUESTED = fact("app.kill_requested", AppKillRequested, APP, "A user asked for its end.")


class AppOutcome(TypedDict, total=False):
    final_status: FinalStatus
    diagnostics: str


APP_OUTCOME = fact("app.outcome", AppOutcome, APP, "Its final status, and the reason as the RM words it.")


class AttemptState(TypedDict):
    old: AttemptStateName
    new: AttemptStateName
    trigger: NotRequired[AttemptTrigger]


ATTEMPT_STATE = fact("attempt.state", AttemptState, ATTEMPT, "It changed state.")


class AttemptAmContainer(TypedDict):
    container: ContainerId


ATTEMPT_AM_CONTAINER = fact("attempt.master", AttemptAmContainer, ATTEMPT, "Its AM runs in this container.")


class AttemptOutcome(TypedDict, total=False):
    exit_status: Long
    diagnostics: str
    cause: Cause


ATTEMPT_OUTCOME = fact(
    "attempt.outcome", AttemptOutcome, ATTEMPT, "How its AM ended; `cause` is one of the causes that `why` gives."
)


class ContainerFields(TypedDict, total=False):
    node: str
    memory_mb: Megabytes
    vcores: Count
    priority: Long
    partition: str
    version: Long
    stands_in_for: ContainerId


class ContainerState(ContainerFields, total=False):
    old: Required[ContainerStateName]
    new: Required[ContainerStateName]
    trigger: ContainerTrigger
    exit_status: Long
    diagnostics: str
    cause: Cause
    node_holds: bool


CONTAINER_STATE = fact(
    "container.state",
    ContainerState,
    CONTAINER,
    "It changed state; with `node_holds`, its node stays charged until `container.freed`.",
)
CONTAINER_RESIZED = fact("container.resized", ContainerFields, CONTAINER, "It has this size from now on.")
CONTAINER_FREED = fact(
    "container.freed", NoFields, CONTAINER, "Its node reported it complete, and got its memory back."
)


class ResizeRequested(Size, total=False):
    kind: Required[Literal["increase", "decrease"]]
    version: Long


RESIZE_REQUESTED = fact("resize.requested", ResizeRequested, CONTAINER, "Its AM asked for another size.")


class ResizeAdvanced(TypedDict, total=False):
    outcome: Required[ResizeOutcome]
    request: Long
    version: Long
    token_deadline_ms: Long
    reason: str


RESIZE_ADVANCED = fact(
    "resize.advanced",
    ResizeAdvanced,
    CONTAINER,
    "Its latest request, or the one with index `request`, reached this outcome.",
)


class TokenExpired(TypedDict, total=False):
    increase: bool
    timeout_s: Long


TOKEN_EXPIRED = fact(
    "token.expired",
    TokenExpired,
    CONTAINER.optional().worded("A container, if named"),
    "Its node did not confirm its start, or with `increase` its new size, in time.",
)


class LivenessExpired(TypedDict, total=False):
    timeout_s: Long


LIVENESS_EXPIRED = fact(
    "liveness.expired", LivenessExpired, Subject("A node or an attempt", Name), "It sent no heartbeat in time."
)
