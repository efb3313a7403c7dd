"""What the built-in RM can be told, by a scenario or by its own timers. A stored name is an `op` in a scenario.

The log keeps only the fields that were given. For the others the RM takes a DEFAULT from here, or else nothing, zero
or false; only `relax` and `exclusive` are true unless given.
"""

from typing import Annotated, Literal, Required

from typing_extensions import TypedDict

from clew.events.definition import command
from clew.events.fields import (
    AppId,
    Constraints,
    ContainerId,
    Count,
    Megabytes,
    Name,
    NoFields,
    OptionalSize,
    Resources,
)
from clew.events.states import FinalStatus

DEFAULT_MEMORY_MB = 1024
DEFAULT_VCORES = 1
DEFAULT_RACK = "/default-rack"
DEFAULT_QUEUE = "default"
DEFAULT_APP_TYPE = "YARN"
DEFAULT_USER = "yarn"
DEFAULT_ASK_PRIORITY = 1
DEFAULT_ASK_LOCATION = "*"
DEFAULT_FINAL_STATUS: FinalStatus = "SUCCEEDED"
DEFAULT_KILL_DIAGNOSTICS = "Killed"

NODE_PATTERN = r"^[^\s:/]+:[0-9]{1,9}$"
CONTAINER_PATTERN = r"^([^/]+/[0-9]{1,12}|container_(e[0-9]{1,6}_)?[0-9]{1,18}(_[0-9]{1,9}){2}_[0-9]{1,12})$"

NodeId = Annotated[str, Constraints(pattern=NODE_PATTERN)]
ContainerName = Annotated[str, Constraints(pattern=CONTAINER_PATTERN)]
"""A full container id, or NAME/N for container N of the named application's current attempt."""


class Completion(TypedDict, total=False):
    container: Required[ContainerName]
    exit_status: Count
    diagnostics: str


class Increase(OptionalSize):
    container: ContainerName


class Ask(OptionalSize, total=False):
    count: Required[Count]
    priority: Count
    location: Name
    relax: bool
    partition: str


class ResizeRequest(OptionalSize, total=False):
    """Without `type` and `version`, the container's present size and version decide them."""

    container: Required[ContainerName]
    type: Literal["increase", "decrease"]
    version: Count


class Noted(TypedDict, total=False):
    note: str


class NodeCommand(Noted):
    node: NodeId


class AppCommand(Noted):
    app: Name


class AttributesCommand(Noted):
    host: Name
    attributes: dict[str, str]


class Start(Noted, total=False):
    conf: dict[str, str]


START = command("start", None, Start)
"""No subject. The RM starts with these properties from yarn-site.xml and capacity-scheduler.xml."""
WAIT = command("wait", None, Noted)
"""No subject. Time passes."""
RM_RESTART = command("rm.restart", None, Noted)
"""No subject. The RM crashes and starts again. It recovers if its settings enable recovery."""


class NodeRegister(NodeCommand, total=False):
    memory_mb: Megabytes
    vcores: Count
    resources: Resources
    rack: Name
    keep_containers: bool


class NodeHeartbeat(NodeCommand, total=False):
    started: list[ContainerName]
    completed: list[Completion]
    increased: list[Increase]
    unhealthy: str
    attributes: dict[str, str]


class NodeResize(NodeCommand, total=False):
    memory_mb: Megabytes
    vcores: Count
    resources: Resources


class NodeDecommission(NodeCommand, total=False):
    graceful: bool


class NodePartition(NodeCommand):
    partition: str


NODE_REGISTER = command("node.register", Name, NodeRegister)
"""A node. Its NodeManager registers; with `keep_containers` it reports those that still run."""
NODE_HEARTBEAT = command("node.heartbeat", Name, NodeHeartbeat)
"""A node. It reports what changed, and the scheduler fills it. `attributes` holds all of the node's own."""
NODE_UNREGISTER = command("node.unregister", Name, NodeCommand)
"""A node. Its NodeManager shuts down."""
NODE_RESIZE = command("node.resize", Name, NodeResize)
"""A node. An admin gives it another size."""
NODE_DECOMMISSION = command("node.decommission", Name, NodeDecommission)
"""A node. An admin excludes its host; if `graceful`, once its work is done."""
NODE_PARTITION = command("node.partition", Name, NodePartition)
"""A node. An admin moves it to a partition; the empty name is the default one."""


class AppSubmit(AppCommand, total=False):
    user: Required[Name]
    queue: str
    memory_mb: Megabytes
    vcores: Count
    resources: Resources
    priority: Count
    partition: str
    max_attempts: Count
    unmanaged: bool
    type: str


class AppKill(AppCommand, total=False):
    user: Name


class AppMove(AppCommand, total=False):
    user: Name
    queue: Required[str]


class AppPriority(AppCommand, total=False):
    user: Name
    priority: Required[Count]


APP_SUBMIT = command("app.submit", AppId | None, AppSubmit)
"""An application. A user submits it under the name `app`; the size is its AM's."""
APP_KILL = command("app.kill", AppId | None, AppKill)
"""An application. A user kills it."""
APP_MOVE = command("app.move", AppId | None, AppMove)
"""An application. A user moves it to another queue."""
APP_PRIORITY = command("app.priority", AppId | None, AppPriority)
"""An application. A user changes its priority."""


class AmLaunch(AppCommand, total=False):
    error: str


class AmFinish(AppCommand, total=False):
    status: FinalStatus
    diagnostics: str


class AmAllocate(AppCommand, total=False):
    ask: list[Ask]
    release: list[ContainerName]
    resize: list[ResizeRequest]
    blacklist: list[str]
    unblacklist: list[str]


AM_LAUNCH = command("am.launch", AppId | None, AmLaunch)
"""An application. The RM launches its current attempt's AM, or fails to with `error`."""
AM_REGISTER = command("am.register", AppId | None, AppCommand)
"""An application. Its AM registers."""
AM_FINISH = command("am.finish", AppId | None, AmFinish)
"""An application. Its AM reports the outcome."""
AM_ALLOCATE = command("am.allocate", AppId | None, AmAllocate)
"""An application. Its AM asks, releases and resizes, and collects what has happened since its last call."""


class ContainerKill(Noted, total=False):
    container: Required[ContainerName]
    diagnostics: str


class QueuesRefresh(Noted, total=False):
    conf: dict[str, str | None]


class PartitionsAdd(Noted, total=False):
    partition: Required[str]
    exclusive: bool


CONTAINER_KILL = command("container.kill", ContainerId | None, ContainerKill)
"""A container. The RM kills it."""
QUEUES_REFRESH = command("queues.refresh", None, QueuesRefresh)
"""No subject. An admin changes these properties, where null removes one, and refreshes the queues."""
PARTITIONS_ADD = command("partitions.add", str, PartitionsAdd)
"""A partition's name. An admin adds it to the cluster."""
ATTRIBUTES_ADD = command("attributes.add", Name, AttributesCommand)
"""A host. An admin adds attributes to it. A name without a prefix gets `rm.yarn.io`."""
ATTRIBUTES_REPLACE = command("attributes.replace", Name, AttributesCommand)
"""A host. An admin replaces all of its `rm.yarn.io` attributes."""
ATTRIBUTES_REMOVE = command("attributes.remove", Name, AttributesCommand)
"""A host. An admin removes attributes from it."""
ATTRIBUTES_LIST = command("attributes.list", None, Noted)
"""No subject. A client asks for every attribute key in the cluster, with its type."""
TIMER_TOKENS = command("timer.tokens", None, NoFields)
"""No subject. The RM looks for containers and increases that their node has not confirmed in time."""
TIMER_AMS = command("timer.masters", None, NoFields)
"""No subject. The RM looks for AMs that have fallen silent."""
TIMER_FINISHING = command("timer.finishing", None, NoFields)
"""No subject. The RM looks for AMs that have reported an outcome but not exited."""
TIMER_NODES = command("timer.nodes", None, NoFields)
"""No subject. The RM looks for nodes that have fallen silent."""
TIMER_PREEMPTION = command("timer.preemption", None, NoFields)
"""No subject. The RM looks for containers to take from queues over their guarantee."""
TIMER_LIFETIMES = command("timer.lifetimes", None, NoFields)
"""No subject. The RM looks for applications that have outlived their lifetime."""
TIMER_QUEUE_FUNDING = command("timer.queue_funding", None, NoFields)
"""No subject. A managed parent passes the capacity of its empty leaves to those that have none."""
TIMER_QUEUE_DELETION = command("timer.queue_deletion", None, NoFields)
"""No subject. The RM looks for flexibly created queues that are empty."""
