"""Facts that both a log and the built-in RM produce."""

from typing import Literal, NotRequired, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.fields import (
    AppId,
    AttemptId,
    ContainerId,
    Count,
    EpochMs,
    Long,
    Megabytes,
    Name,
    NoFields,
    OptionalSize,
    Resources,
    Size,
)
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


class SettingsChanged(TypedDict, total=False):
    changes: Required[dict[str, str | None]]
    user: str


class QueueCreated(TypedDict):
    leaf: bool
    unfunded: NotRequired[list[str]]


class PartitionAdded(TypedDict, total=False):
    exclusive: bool


RM_STARTED = fact("rm.started", None, RmStarted)
"""No subject. A ResourceManager begins to schedule, and whatever was alive is forgotten until it hears of it."""
SETTINGS_CHANGED = fact("settings.changed", None, SettingsChanged)
"""No subject. Hadoop properties take these values; null removes one."""
QUEUE_ADDED = fact("queue.added", Name, NoFields)
"""A queue's path. The queue exists."""
QUEUE_CREATED = fact("queue.created", Name, QueueCreated)
"""A queue's path. It is made from a template. A managed parent has no capacity for it in the partitions `unfunded`."""
QUEUE_REMOVED = fact("queue.removed", Name, NoFields)
"""A queue's path. The queue no longer exists."""
PARTITION_ADDED = fact("partition.added", str, PartitionAdded)
"""A partition's name. Nodes can now be put in it."""


class NodeRegistered(OptionalSize, total=False):
    rack: str
    http_port: Long


class NodeState(TypedDict, total=False):
    old: Required[NodeStateName]
    new: Required[NodeStateName]
    trigger: NodeTrigger
    report: str


class NodeResized(Size, total=False):
    old_mb: Megabytes


class NodePartitioned(TypedDict, total=False):
    partition: Required[str]
    user: str


class AttributesChanged(TypedDict):
    action: Literal["add", "replace", "remove"]
    attributes: list[Attribute]
    prefix: NotRequired[str]


NODE_REGISTERED = fact("node.registered", Name, NodeRegistered)
"""A node. Its NodeManager announced its size."""
NODE_STATE = fact("node.state", Name, NodeState)
"""A node. It changed state; `report` is its health report."""
NODE_ADDED = fact("node.added", Name, NoFields)
"""A node. The scheduler counts it as part of the cluster."""
NODE_REMOVED = fact("node.removed", Name, NoFields)
"""A node. The scheduler dropped it, with whatever it still held."""
NODE_RESIZED = fact("node.resized", Name, NodeResized)
"""A node, or in a log its host. Its capacity changed."""
NODE_PARTITIONED = fact("node.partitioned", Name, NodePartitioned)
"""A node, or a host for all of its nodes. It is in this partition."""
ATTRIBUTES_CHANGED = fact("attributes.changed", Name, AttributesChanged)
"""A host. `replace` replaces only the attributes with `prefix`, and `add` keeps a value that is already there."""


class AppSubmitted(TypedDict, total=False):
    user: str
    queue: str
    name: str
    type: str
    priority: Long
    partition: str
    am_mb: Megabytes
    am_vcores: Count
    am_resources: Resources
    unmanaged: bool


class AppState(TypedDict):
    old: AppStateName
    new: AppStateName
    trigger: NotRequired[AppTrigger]


class AppPlaced(TypedDict, total=False):
    queue: Required[str]
    user: str


class AppMoved(TypedDict, total=False):
    queue: Required[str]
    by: str


class AppPrioritized(TypedDict, total=False):
    priority: Required[Long]
    by: str


class AppActivated(TypedDict, total=False):
    queue: str
    user: str


class AppKillRequested(TypedDict, total=False):
    by: str
    address: str


class AppOutcome(TypedDict, total=False):
    final_status: FinalStatus
    diagnostics: str


APP_SUBMITTED = fact("app.submitted", AppId, AppSubmitted)
"""An application. What is known of it at submission."""
APP_STATE = fact("app.state", AppId, AppState)
"""An application. It changed state."""
APP_PLACED = fact("app.placed", AppId, AppPlaced)
"""An application. The scheduler accepted it into this queue."""
APP_MOVED = fact("app.moved", AppId, AppMoved)
"""An application. It went to another queue with all that it holds; `by` is who asked."""
APP_PRIORITIZED = fact("app.prioritized", AppId, AppPrioritized)
"""An application. Its priority changed."""
APP_ENQUEUED = fact("app.enqueued", AppId, NoFields)
"""An application. Its attempt counts as pending in its queue."""
APP_ACTIVATED = fact("app.activated", AppId, AppActivated)
"""An application. It passed the AM limits, and its AM counts against them."""
APP_DEQUEUED = fact("app.dequeued", AppId, NoFields)
"""An application. Its attempt no longer counts as pending or active."""
APP_KILL_REQUESTED = fact("app.kill_requested", AppId, AppKillRequested)
"""An application. A user asked for its end."""
APP_OUTCOME = fact("app.outcome", AppId, AppOutcome)
"""An application. Its final status, and the reason as the RM words it."""


class AttemptState(TypedDict):
    old: AttemptStateName
    new: AttemptStateName
    trigger: NotRequired[AttemptTrigger]


class AttemptAmContainer(TypedDict):
    container: ContainerId


class AttemptOutcome(TypedDict, total=False):
    exit_status: Long
    diagnostics: str
    cause: Cause


ATTEMPT_STATE = fact("attempt.state", AttemptId, AttemptState)
"""An attempt. It changed state."""
ATTEMPT_AM_CONTAINER = fact("attempt.master", AttemptId, AttemptAmContainer)
"""An attempt. Its AM runs in this container."""
ATTEMPT_OUTCOME = fact("attempt.outcome", AttemptId, AttemptOutcome)
"""An attempt. How its AM ended; `cause` is one of the causes that `why` gives."""


class ContainerFields(TypedDict, total=False):
    node: str
    memory_mb: Megabytes
    vcores: Count
    resources: Resources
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


CONTAINER_STATE = fact("container.state", ContainerId, ContainerState)
"""A container. It changed state; with `node_holds`, its node stays charged until `container.freed`."""
CONTAINER_RESIZED = fact("container.resized", ContainerId, ContainerFields)
"""A container. It has this size from now on."""
CONTAINER_FREED = fact("container.freed", ContainerId, NoFields)
"""A container. Its node reported it complete, and got its memory back."""


class ResizeRequested(Size, total=False):
    kind: Required[Literal["increase", "decrease"]]
    version: Long


class ResizeAdvanced(TypedDict, total=False):
    outcome: Required[ResizeOutcome]
    request: Long
    version: Long
    token_deadline_ms: EpochMs
    reason: str


class TokenExpired(TypedDict, total=False):
    increase: bool
    timeout_s: Long


class LivenessExpired(TypedDict, total=False):
    timeout_s: Long


RESIZE_REQUESTED = fact("resize.requested", ContainerId, ResizeRequested)
"""A container. Its AM asked for another size."""
RESIZE_ADVANCED = fact("resize.advanced", ContainerId, ResizeAdvanced)
"""A container. Its latest request, or the one with index `request`, reached this outcome."""
TOKEN_EXPIRED = fact("token.expired", ContainerId | None, TokenExpired)
"""A container, if named. Its node did not confirm its start, or with `increase` its new size, in time."""
LIVENESS_EXPIRED = fact("liveness.expired", Name, LivenessExpired)
"""A node or an attempt. It sent no heartbeat in time."""
