"""The built-in RM's timers, and the facts that only it produces. Each docstring starts with the event's subject."""

from typing import Literal

from clew.events.model import Command, Count, Fact, Megabytes, Part


class TokenCheck(Command, name="timer.tokens"):
    """No subject. The RM looks for containers and increases that their node has not confirmed in time."""


class MasterCheck(Command, name="timer.masters"):
    """No subject. The RM looks for AMs that have fallen silent."""


class FinishingCheck(Command, name="timer.finishing"):
    """No subject. The RM looks for AMs that have reported an outcome but not exited."""


class NodeCheck(Command, name="timer.nodes"):
    """No subject. The RM looks for nodes that have fallen silent."""


class PreemptionRound(Command, name="timer.preemption"):
    """No subject. The RM looks for containers to take from queues over their guarantee."""


class CommandRefused(Fact, name="command.refused"):
    """The command's subject. Hadoop would throw the exception named by `error`."""

    op: str
    error: str
    message: str


class RmCrashed(Fact, name="rm.crashed"):
    """No subject. The RM loses its memory. With `stored`, the next one finds the applications in the state store."""

    stored: bool


class QueuesLoaded(Fact, name="queues.loaded"):
    """No subject. The scheduler builds its tree of queues from the settings, at a start or at a `refresh`."""

    refresh: bool = False


class QueuesRebalanced(Fact, name="queues.rebalanced"):
    """No subject. Each leaf works out again how far it could grow, since the cluster or the settings changed."""


class QueuesReconsidered(Fact, name="queues.reconsidered"):
    """No subject. After a rebalance, every active application gets a new user limit and headroom."""


class SchedulerSearched(Fact, name="scheduler.searched"):
    """A node. What the search for its next container left behind.

    `reach` is how far each leaf could grow, `sorted` lists the leaves put in fair order, and `considered` the
    applications whose headroom now comes from their queue. `tallies` counts, by application and priority, the offers
    missed, the borrowings declined and the reservations renewed.
    """

    reach: dict[str, tuple[Megabytes, int]] | None = None
    borrowing: bool = False
    sorted: list[str] | None = None
    considered: list[str] | None = None
    tallies: dict[str, dict[str, tuple[int, int, int]]] | None = None


class HostExcluded(Fact, name="host.excluded"):
    """A host. Its nodes may no longer register."""


class NodeInstructed(Fact, name="node.instructed"):
    """A node. Its NodeManager is told to shut down, or to register again."""

    action: Literal["SHUTDOWN", "RESYNC"]
    reason: str


class NodeAnswered(Fact, name="node.answered"):
    """A node. Its NodeManager is told to stop these containers, and to resize those."""

    stop: list[str] | None = None
    resize: list[str] | None = None


class NodeBacklog(Fact, name="node.backlog"):
    """A node. These containers ended in reports that the RM ignored, and it has yet to miss them."""

    containers: list[str]


class ContainerSighted(Fact, name="container.sighted"):
    """A container. A node runs it, but it was not waiting to start; with `stop`, the RM does not know it."""

    node: str
    stop: bool = False


class AppFiled(Fact, name="app.filed"):
    """An application. The RM stores its submission; `partition` is the default for its asks."""

    max_attempts: int
    partition: str | None = None


class AppDeferred(Fact, name="app.deferred"):
    """An application. Its user or one of its queues runs as many applications as `max-parallel-apps` allows."""


class GhostActivated(Fact, name="ghost.activated"):
    """A queue's path. It activates an application that has left, but that Hadoop kept on its waiting list."""

    app: str


class AppDetached(Fact, name="app.detached"):
    """An application. A move begins: its user is charged for its containers in this queue instead."""

    queue: str


class AppAttached(Fact, name="app.attached"):
    """An application. A move ends: it no longer asks for containers in the queue that it came from."""

    source: str


class AppRemoved(Fact, name="app.removed"):
    """An application. It has ended, and the scheduler lets go of it."""


class AttemptAdded(Fact, name="attempt.added"):
    """An attempt. The scheduler takes it on."""

    recovered: bool = False


class AttemptRemoved(Fact, name="attempt.removed"):
    """An attempt. The scheduler drops it, with its asks."""


class AttemptBlamed(Fact, name="attempt.blamed"):
    """An attempt. Whether its failure uses up one of the attempts, and the host that the next AM should avoid."""

    counts: bool
    host: str | None = None


class MasterAccepted(Fact, name="am.accepted"):
    """An attempt. Its AM is registered, and may ask for containers."""


class MasterAnswered(Fact, name="am.answered"):
    """An attempt. Its AM is told its headroom, the oldest `completed` endings, and all else that was waiting."""

    headroom_mb: Megabytes | None = None
    completed: int = 0


class PlacedAsk(Part):
    priority: Count
    location: str
    count: Count
    memory_mb: Megabytes
    vcores: Count
    relax: bool = True
    partition: str = ""


class AsksChanged(Fact, name="asks.changed"):
    """An attempt. These asks, in their rounded sizes, replace earlier ones. With `container` they are its increase."""

    asks: list[PlacedAsk]
    container: str | None = None


class AskServedLocally(Fact, name="ask.served_locally"):
    """A container. It is about to be allocated, and uses up an ask at each of these locations as well as at `*`."""

    key: str
    locations: list[str]


class BlacklistChanged(Fact, name="blacklist.changed"):
    """An attempt. It will avoid these hosts and racks, and no longer avoid those."""

    added: list[str]
    removed: list[str]


class ReleaseDeferred(Fact, name="release.deferred"):
    """A container. Its AM gave it back before a restarted RM had heard of it."""


class IncreaseWithdrawn(Fact, name="increase.withdrawn"):
    """A container. The ask for its increase is dropped, because another change of size replaces it."""


class IncreaseMerged(Fact, name="increase.merged"):
    """A stand-in. What it holds passes to the container that it stands in for."""


class DecreaseQueued(Fact, name="decrease.queued"):
    """A container. It will have this size once its AM is answered."""

    memory_mb: Megabytes
    vcores: Count
    rollback: bool = False


class ResizeIssued(Fact, name="resize.issued"):
    """A container. Its new size goes to its node in the next heartbeat, or else in a token that the AM must use."""

    by: Literal["heartbeat", "token"]


class ResizeReported(Fact, name="resize.reported"):
    """A container. Its node vouches for this size, to which a rollback would return. If `settled`, none is due."""

    memory_mb: Megabytes
    vcores: Count
    settled: bool


class PreemptionWarned(Fact, name="preemption.warned"):
    """A container. It is chosen for preemption, and its AM will be told."""
