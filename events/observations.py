"""Facts that only a log produces. Each docstring starts with what the event's subject is."""

from typing import Literal

from clew.events.model import Count, Fact, Megabytes

ProblemKind = Literal["rm-crash", "start-failed", "state-store", "error", "warning", "routine"]


class RmLaunched(Fact, name="rm.launched"):
    """No subject. A ResourceManager process printed its banner. It schedules nothing before `rm.started`."""

    version: str | None = None
    host: str | None = None


class RmActive(Fact, name="rm.active"):
    """No subject. The ResourceManager finished going active."""


class RmStandby(Fact, name="rm.standby"):
    """No subject. A ResourceManager goes to standby, as it also does at an ordinary start or stop."""


class RmRecovering(Fact, name="rm.recovering"):
    """No subject. The ResourceManager reads this many applications from its state store."""

    apps: Count


class RmRecovered(Fact, name="rm.recovered"):
    """No subject. The ResourceManager has read all of its state store."""


class RmServiceFailed(Fact, name="rm.service_failed"):
    """No subject. One of the RM's services failed in this state, and those that contain it will say the same."""

    service: str
    state: str
    reason: str | None = None


class RmSignalled(Fact, name="rm.signalled"):
    """No subject. The process was told to stop."""

    signal: str


class RmStopped(Fact, name="rm.stopped"):
    """No subject. The process printed its farewell, as it does on any exit but a kill -9 or a halt."""

    host: str | None = None


class RmPaused(Fact, name="rm.paused"):
    """No subject. The process stood still, usually to collect garbage."""

    duration_ms: int


class RmBacklog(Fact, name="rm.backlog"):
    """No subject. This many events wait in one of the RM's queues, which it prints at each multiple of 1,000."""

    size: Count
    queue: str | None = None


class RmProblem(Fact, name="rm.problem"):
    """The first id in the message, if any. A warning or an error; `routine` ones are harmless."""

    kind: ProblemKind
    level: str
    logger: str
    message: str
    exception: str | None = None
    root_cause: str | None = None
    stack: str | None = None


class TriggerRefused(Fact, name="trigger.refused"):
    """A container, attempt, application or node, if the line names one. Hadoop's machine had no such transition."""

    trigger: str
    state: str | None = None


class OperationDone(Fact, name="operation.done"):
    """The application, if there is one. The audit log records a request that succeeded."""

    operation: str
    user: str | None = None
    address: str | None = None


class OperationDenied(OperationDone, name="operation.denied"):
    """The container or application, if there is one. The audit log records a request that failed."""

    description: str | None = None
    reason: str | None = None


class QueueDescribed(Fact, name="queue.described"):
    """A queue's name or path. Its settings as printed, keyed by what follows the queue's path in a property."""

    leaf: bool
    settings: dict[str, str]


class QueueBuilt(Fact, name="queue.built"):
    """A queue's name or path. It has been described, and so have all its children."""


class QueuesApplied(Fact, name="queues.applied"):
    """No subject. The queues that were last described take effect."""


class QueueObserved(Fact, name="queue.observed"):
    """A queue's name or path. Its usage as printed; with `partial`, the cluster has partitions that this leaves out."""

    used_mb: Megabytes
    used_vcores: Count
    cluster_mb: Megabytes | None = None
    cluster_vcores: Count | None = None
    partial: bool | None = None


class QueueCounted(Fact, name="queue.counted"):
    """A leaf queue's name or path. Its applications as printed."""

    active_apps: Count
    pending_apps: Count


class PartitionRemoved(Fact, name="partition.removed"):
    """A partition's name. Its nodes are back in the default partition."""


class NodeReported(Fact, name="node.reported"):
    """A node. Its NodeManager says that it is unhealthy, and why."""

    report: str


class NodeReconnected(Fact, name="node.reconnected"):
    """A host. Its NodeManager registered again while the RM still counted it."""


class NodeTurnedAway(Fact, name="node.turned_away"):
    """A node or a host. The RM told its NodeManager to register again or to shut down."""

    reason: str


class AppAdmitted(Fact, name="app.admitted"):
    """An application. One of the ancestors of its queue counted it; the nearest comes first."""

    parent: str


class AppRejected(Fact, name="app.rejected"):
    """An application. The scheduler or the RM would not take it."""

    reason: str
    user: str | None = None
    queue: str | None = None


class AppHeldBack(Fact, name="app.held_back"):
    """An application. It may not run yet. Few releases name the AM limits here."""

    reason: Literal["no-nodes", "max-parallel-apps", "am-limit", "user-am-limit"]


class AppConcluded(Fact, name="app.concluded"):
    """An application. The audit log records its end, and does so again whenever it is recovered."""

    state: str
    user: str | None = None
    diagnostics: str | None = None


class AppSummarized(AppConcluded, name="app.summarized"):
    """An application. Its summary line, which is printed again whenever it is recovered. Times are true epoch times."""

    name: str | None = None
    type: str | None = None
    queue: str | None = None
    final_status: str | None = None
    submit_ms: int | None = None
    start_ms: int | None = None
    launch_ms: int | None = None
    finish_ms: int | None = None
    memory_seconds: int | None = None
    vcore_seconds: int | None = None


class AttemptDone(Fact, name="attempt.done"):
    """An attempt. The scheduler dropped it, and kills what it still holds."""


class AttemptLaunching(Fact, name="attempt.launching"):
    """An attempt. The RM began to ask a node to start its AM."""


class AttemptLaunched(Fact, name="attempt.launched"):
    """An attempt. The node agreed to start its AM. The attempt's state follows when the RM handles that event."""


class AttemptRegistered(Fact, name="attempt.registered"):
    """An attempt. Its AM registered. The attempt's state follows when the RM handles that event."""


class AttemptBlacklisted(Fact, name="attempt.blacklisted"):
    """No subject, since the line names no attempt. An AM changed the list of hosts that it avoids."""

    added: list[str]
    removed: list[str]


class AskRefused(Fact, name="ask.refused"):
    """An attempt, or an application if it is the AM's own size. The RM refused an ask as invalid."""

    reason: str
    memory_mb: Megabytes | None = None
    vcores: Count | None = None
    max_mb: Megabytes | None = None
    max_vcores: Count | None = None


class Sized(Fact):
    memory_mb: Megabytes | None = None
    vcores: Count | None = None


class ContainerDescribed(Sized, name="container.described"):
    """A container. A line about something else shows its node or its size."""

    node: str | None = None


class ContainerReported(Sized, name="container.reported"):
    """A container. Its node told a new RM about it, which may or may not take it back."""


class ContainerAssigned(ContainerDescribed, name="container.assigned"):
    """A container. Its node was charged for it, and printed its usage and its size."""

    used_mb: Megabytes
    used_vcores: Count
    node_mb: Megabytes
    node_vcores: Count


class ContainerUnassigned(ContainerAssigned, name="container.unassigned"):
    """A container. Its node was credited for it. Only releases before 2.9 print this."""


class ContainerAdjusted(ContainerAssigned, name="container.adjusted"):
    """A container. It grew or shrank in place, as in release 2.8; its size here is the signed difference."""


class ContainerCharged(Sized, name="container.charged"):
    """A container. The audit log records its grant."""

    user: str | None = None
    queue: str | None = None
    partition: str | None = None


class ContainerDischarged(ContainerCharged, name="container.discharged"):
    """A container. The audit log records its end, in the same words whatever the reason."""


class ContainerPreempted(Sized, name="container.preempted"):
    """A container. The scheduler takes it for another queue."""

    am: bool | None = None


class ContainerAbsorbed(Fact, name="container.absorbed"):
    """A stand-in container. The AM learnt of a change of size, and Hadoop dropped what carried it."""


class ReservationSized(Sized, name="reservation.sized"):
    """An application. Its newest reservation has this size."""


class ReservationChosen(Fact, name="reservation.chosen"):
    """A container. If it is a reservation, it is about to be fulfilled."""


class ReservationEnded(Fact, name="reservation.ended"):
    """An application. Its reservation on this node was fulfilled or dropped, and this much stays reserved."""

    node: str
    left_mb: Megabytes | None = None
    left_vcores: Count | None = None
    partition: str | None = None


class ResizeRolledBack(Fact, name="resize.rolled_back"):
    """A container. After an expiry it returns to its last confirmed size, when its AM next calls."""
