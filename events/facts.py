"""Facts that both sources produce. Each docstring starts with what the event's subject is."""

from typing import Literal

from clew.events.model import Count, Fact, Megabytes, Part

ResizeOutcome = Literal["pending", "granted", "applied", "confirmed", "expired", "rolled-back", "cancelled", "refused"]


class Attribute(Part):
    prefix: str
    name: str
    type: str = "STRING"
    value: str = ""


class StateChange(Fact):
    old: str
    new: str
    trigger: str | None = None


class RmStarted(Fact, name="rm.started"):
    """No subject. A ResourceManager begins to schedule, and whatever was alive is forgotten until it hears of it."""

    version: str | None = None
    scheduler: str | None = None
    cluster_ms: int | None = None
    epoch: int | None = None


class SettingsChanged(Fact, name="settings.changed"):
    """No subject. Hadoop properties take these values; null removes one."""

    changes: dict[str, str | None]
    user: str | None = None


class QueueAdded(Fact, name="queue.added"):
    """A queue's path. The queue exists."""


class QueueRemoved(Fact, name="queue.removed"):
    """A queue's path. The queue no longer exists."""


class PartitionAdded(Fact, name="partition.added"):
    """A partition's name. Nodes can now be put in it."""

    exclusive: bool = True


class NodeRegistered(Fact, name="node.registered"):
    """A node. Its NodeManager announced its size."""

    memory_mb: Megabytes | None = None
    vcores: Count | None = None
    rack: str | None = None
    http_port: int | None = None


class NodeState(StateChange, name="node.state"):
    """A node. It changed state; `report` is its health report."""

    report: str | None = None


class NodeAdded(Fact, name="node.added"):
    """A node. The scheduler counts it as part of the cluster."""


class NodeRemoved(Fact, name="node.removed"):
    """A node. The scheduler dropped it, with whatever it still held."""


class NodeResized(Fact, name="node.resized"):
    """A node, or in a log its host. Its capacity changed."""

    memory_mb: Megabytes
    vcores: Count
    old_mb: Megabytes | None = None


class NodePartitioned(Fact, name="node.partitioned"):
    """A node, or a host for all of its nodes. It is in this partition."""

    partition: str
    user: str | None = None


class AttributesChanged(Fact, name="attributes.changed"):
    """A host. `replace` replaces only the attributes with `prefix`, and `add` keeps a value that is already there."""

    action: Literal["add", "replace", "remove"]
    attributes: list[Attribute]
    prefix: str | None = None


class AppSubmitted(Fact, name="app.submitted"):
    """An application. What is known of it at submission."""

    user: str | None = None
    queue: str | None = None
    name: str | None = None
    type: str | None = None
    priority: int | None = None
    partition: str | None = None
    am_mb: Megabytes | None = None
    am_vcores: Count | None = None
    unmanaged: bool | None = None


class AppState(StateChange, name="app.state"):
    """An application. It changed state."""


class AppPlaced(Fact, name="app.placed"):
    """An application. The scheduler accepted it into this queue."""

    queue: str
    user: str | None = None


class AppMoved(Fact, name="app.moved"):
    """An application. It went to another queue with all that it holds; `by` is who asked."""

    queue: str
    by: str | None = None


class AppPrioritized(Fact, name="app.prioritized"):
    """An application. Its priority changed."""

    priority: int
    by: str | None = None


class AppEnqueued(Fact, name="app.enqueued"):
    """An application. Its attempt counts as pending in its queue."""


class AppActivated(Fact, name="app.activated"):
    """An application. It passed the AM limits, and its AM counts against them."""

    queue: str | None = None
    user: str | None = None


class AppDequeued(Fact, name="app.dequeued"):
    """An application. Its attempt no longer counts as pending or active."""


class AppKillRequested(Fact, name="app.kill_requested"):
    """An application. A user asked for its end."""

    by: str | None = None
    address: str | None = None


class AppOutcome(Fact, name="app.outcome"):
    """An application. Its final status, and the reason as the RM words it."""

    final_status: str | None = None
    diagnostics: str | None = None


class AttemptState(StateChange, name="attempt.state"):
    """An attempt. It changed state."""


class AttemptMaster(Fact, name="attempt.master"):
    """An attempt. Its AM runs in this container."""

    container: str


class AttemptOutcome(Fact, name="attempt.outcome"):
    """An attempt. How its AM ended; `cause` is one of the causes that `why` gives."""

    exit_status: int | None = None
    diagnostics: str | None = None
    cause: str | None = None


class ContainerFields(Fact):
    node: str | None = None
    memory_mb: Megabytes | None = None
    vcores: Count | None = None
    priority: int | None = None
    partition: str | None = None
    version: int | None = None
    stands_in_for: str | None = None


class ContainerState(StateChange, ContainerFields, name="container.state"):
    """A container. It changed state; with `node_holds`, its node stays charged until `container.freed`."""

    exit_status: int | None = None
    diagnostics: str | None = None
    cause: str | None = None
    node_holds: bool | None = None


class ContainerResized(ContainerFields, name="container.resized"):
    """A container. It has this size from now on."""


class ContainerFreed(Fact, name="container.freed"):
    """A container. Its node reported it complete, and got its memory back."""


class ResizeRequested(Fact, name="resize.requested"):
    """A container. Its AM asked for another size."""

    memory_mb: Megabytes
    vcores: Count
    kind: Literal["increase", "decrease"]
    version: int | None = None


class ResizeAdvanced(Fact, name="resize.advanced"):
    """A container. Its latest request, or the one with index `request`, reached this outcome."""

    outcome: ResizeOutcome
    request: int | None = None
    version: int | None = None
    token_deadline_ms: int | None = None
    reason: str | None = None


class TokenExpired(Fact, name="token.expired"):
    """A container, if named. Its node did not confirm its start, or with `increase` its new size, in time."""

    increase: bool = False
    timeout_s: int | None = None


class LivenessExpired(Fact, name="liveness.expired"):
    """A node or an attempt. It sent no heartbeat in time."""

    timeout_s: int | None = None
