"""Facts that only the built-in RM produces."""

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
    Size,
    SizeList,
)


class CommandRefused(TypedDict):
    op: str
    error: str
    message: str


class RmCrashed(TypedDict):
    stored: bool


class QueuesLoaded(TypedDict, total=False):
    refresh: bool


class QueuesRebalanced(TypedDict, total=False):
    under: Name


class QueueFunded(TypedDict):
    unfunded: list[str]


class QueuesFoundEmpty(TypedDict):
    queues: list[str]


class SchedulerSearched(TypedDict, total=False):
    reach: dict[str, SizeList]
    borrowing: bool
    sorted: list[str]
    considered: list[str]
    tallies: dict[str, dict[str, tuple[int, int, int]]]


COMMAND_REFUSED = fact("command.refused", str | None, CommandRefused)
"""The command's subject. Hadoop would throw the exception named by `error`."""
RM_CRASHED = fact("rm.crashed", None, RmCrashed)
"""No subject. The RM loses its memory. With `stored`, the next one finds the applications in the state store."""
QUEUES_LOADED = fact("queues.loaded", None, QueuesLoaded)
"""No subject. The scheduler builds its tree of queues from the settings, at a start or at a `refresh`."""
QUEUES_REBALANCED = fact("queues.rebalanced", None, QueuesRebalanced)
"""No subject. Each leaf, or each `under` one parent, works out again how far it could grow."""
QUEUES_RECONSIDERED = fact("queues.reconsidered", None, QueuesRebalanced)
"""No subject. After a rebalance, every active application gets a new user limit and headroom."""
QUEUE_FUNDED = fact("queue.funded", Name, QueueFunded)
"""A queue's path. It has the capacity of its managed parent's template, except in the partitions `unfunded`."""
QUEUE_LISTED = fact("queue.listed", Name, NoFields)
"""A queue's path. It was created from a template, and the settings now list it, so it stays."""
QUEUES_FOUND_EMPTY = fact("queues.found_empty", None, QueuesFoundEmpty)
"""No subject. The next check deletes each of these created queues, if it finds it empty too."""
SCHEDULER_SEARCHED = fact("scheduler.searched", Name, SchedulerSearched)
"""A node. What the search for its next container left behind.

`reach` is how far each leaf could grow, `sorted` lists the leaves put in fair order, and `considered` the
applications whose headroom now comes from their queue. `tallies` counts, by application and priority, the offers
missed, the borrowings declined and the reservations renewed.
"""


class NodeInstructed(TypedDict):
    action: Literal["SHUTDOWN", "RESYNC"]
    reason: str


class NodeAnswered(TypedDict, total=False):
    stop: list[str]
    resize: list[str]


class NodeBacklog(TypedDict):
    containers: list[ContainerId]


class UnexpectedContainerReported(TypedDict, total=False):
    node: Required[str]
    stop: bool


HOST_EXCLUDED = fact("host.excluded", Name, NoFields)
"""A host. Its nodes may no longer register."""
NODE_INSTRUCTED = fact("node.instructed", Name, NodeInstructed)
"""A node. Its NodeManager is told to shut down, or to register again."""
NODE_ANSWERED = fact("node.answered", Name, NodeAnswered)
"""A node. Its NodeManager is told to stop these containers, and to resize those."""
NODE_BACKLOG = fact("node.backlog", Name, NodeBacklog)
"""A node. These containers ended in reports that the RM ignored, and it has yet to miss them."""
UNEXPECTED_CONTAINER_REPORTED = fact("container.sighted", ContainerId, UnexpectedContainerReported)
"""A container. A node runs it, but it was not waiting to start; with `stop`, the RM does not know it."""


class AppStored(TypedDict, total=False):
    max_attempts: Required[Long]
    partition: str


class DepartedAppActivated(TypedDict):
    app: AppId


class LifetimeSet(TypedDict):
    until_ms: Long


class AppDetached(TypedDict):
    queue: str


class AppAttached(TypedDict):
    source: str


APP_STORED = fact("app.filed", AppId, AppStored)
"""An application. The RM stores its submission; `partition` is the default for its asks."""
LIFETIME_SET = fact("lifetime.set", AppId, LifetimeSet)
"""An application. Its queue has a default lifetime, so the RM kills it if it still runs after this time."""
APP_DEFERRED = fact("app.deferred", AppId, NoFields)
"""An application. Its user or one of its queues runs as many applications as `max-parallel-apps` allows."""
DEPARTED_APP_ACTIVATED = fact("ghost.activated", Name, DepartedAppActivated)
"""A queue's path. It activates an application that has left, but that Hadoop kept on its waiting list."""
APP_DETACHED = fact("app.detached", AppId, AppDetached)
"""An application. A move begins: its user is charged for its containers in this queue instead."""
APP_ATTACHED = fact("app.attached", AppId, AppAttached)
"""An application. A move ends: it no longer asks for containers in the queue that it came from."""
APP_REMOVED = fact("app.removed", AppId, NoFields)
"""An application. It has ended, and the scheduler lets go of it."""


class AttemptAdded(TypedDict, total=False):
    recovered: bool


class AttemptFailureJudged(TypedDict, total=False):
    counts: Required[bool]
    host: str


class AmAnswered(TypedDict, total=False):
    headroom_mb: Megabytes
    completed: Long


ATTEMPT_ADDED = fact("attempt.added", AttemptId, AttemptAdded)
"""An attempt. The scheduler takes it on."""
ATTEMPT_REMOVED = fact("attempt.removed", AttemptId, NoFields)
"""An attempt. The scheduler drops it, with its asks."""
ATTEMPT_FAILURE_JUDGED = fact("attempt.blamed", AttemptId, AttemptFailureJudged)
"""An attempt. Whether its failure uses up one of the attempts, and the host that the next AM should avoid."""
AM_ACCEPTED = fact("am.accepted", AttemptId, NoFields)
"""An attempt. Its AM is registered, and may ask for containers."""
AM_ANSWERED = fact("am.answered", AttemptId, AmAnswered)
"""An attempt. Its AM is told its headroom, the oldest `completed` endings, and all else that was waiting."""


class PlacedAsk(Size):
    priority: Count
    location: str
    count: Count
    relax: NotRequired[bool]
    partition: NotRequired[str]


class AsksChanged(TypedDict, total=False):
    asks: Required[list[PlacedAsk]]
    container: ContainerId


class AskServedLocally(TypedDict):
    key: str
    locations: list[str]


class BlacklistChanged(TypedDict):
    added: list[str]
    removed: list[str]


ASKS_CHANGED = fact("asks.changed", AttemptId, AsksChanged)
"""An attempt. These asks, in their rounded sizes, replace earlier ones. With `container` they are its increase."""
ASK_SERVED_LOCALLY = fact("ask.served_locally", ContainerId, AskServedLocally)
"""A container. It is about to be allocated, and uses up an ask at each of these locations as well as at `*`."""
BLACKLIST_CHANGED = fact("blacklist.changed", AttemptId, BlacklistChanged)
"""An attempt. It will avoid these hosts and racks, and no longer avoid those."""


class DecreaseQueued(Size, total=False):
    rollback: bool


class ResizeIssued(TypedDict):
    by: Literal["heartbeat", "token"]


class ResizeReported(Size):
    settled: bool


class PreemptionWarned(TypedDict, total=False):
    for_app: AppId


RELEASE_DEFERRED = fact("release.deferred", ContainerId, NoFields)
"""A container. Its AM gave it back before a restarted RM had heard of it."""
INCREASE_WITHDRAWN = fact("increase.withdrawn", ContainerId, NoFields)
"""A container. The ask for its increase is dropped, because another change of size replaces it."""
INCREASE_MERGED = fact("increase.merged", ContainerId, NoFields)
"""A temporary container. What it holds passes to the container whose increase it carries."""
DECREASE_QUEUED = fact("decrease.queued", ContainerId, DecreaseQueued)
"""A container. It will have this size once its AM is answered."""
RESIZE_ISSUED = fact("resize.issued", ContainerId, ResizeIssued)
"""A container. Its new size goes to its node in the next heartbeat, or else in a token that the AM must use."""
RESIZE_REPORTED = fact("resize.reported", ContainerId, ResizeReported)
"""A container. Its node vouches for this size, to which a rollback would return. If `settled`, none is due."""
PREEMPTION_WARNED = fact("preemption.warned", ContainerId, PreemptionWarned)
"""A container. It is chosen for preemption, and its AM will be told. The FairScheduler says for whom."""
