"""Facts that only the built-in RM produces."""

from typing import Annotated, Literal, NotRequired, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.fields import OR_LIST, AppId, ContainerId, Count, Long, Megabytes, NoFields, Pair, Size
from clew.events.subjects import APP, ATTEMPT, CONTAINER, HOST, NO_SUBJECT, NODE, QUEUE_PATH, Subject


class CommandRefused(TypedDict):
    op: str
    error: str
    message: str


COMMAND_REFUSED = fact(
    "command.refused",
    CommandRefused,
    Subject("The command's subject", str | None),
    "Hadoop would throw the exception named by `error`.",
)


class RmCrashed(TypedDict):
    stored: bool


RM_CRASHED = fact(
    "rm.crashed",
    RmCrashed,
    NO_SUBJECT,
    "The RM loses its memory. With `stored`, the next one finds the applications in the state store.",
)


class QueuesLoaded(TypedDict, total=False):
    refresh: bool


QUEUES_LOADED = fact(
    "queues.loaded",
    QueuesLoaded,
    NO_SUBJECT,
    "The scheduler builds its tree of queues from the settings, at a start or at a `refresh`.",
)
QUEUES_REBALANCED = fact(
    "queues.rebalanced",
    NoFields,
    NO_SUBJECT,
    "Each leaf works out again how far it could grow, since the cluster or the settings changed.",
)
QUEUES_RECONSIDERED = fact(
    "queues.reconsidered",
    NoFields,
    NO_SUBJECT,
    "After a rebalance, every active application gets a new user limit and headroom.",
)


class SchedulerSearched(TypedDict, total=False):
    reach: dict[str, Pair]
    borrowing: bool
    sorted: list[str]
    considered: list[str]
    tallies: dict[str, dict[str, Annotated[tuple[int, int, int], OR_LIST]]]


SCHEDULER_SEARCHED = fact(
    "scheduler.searched",
    SchedulerSearched,
    NODE,
    "What the search for its next container left behind. `reach` is how far each leaf could grow, `sorted` lists "
    "the leaves put in fair order, and `considered` the applications whose headroom now comes from their queue. "
    "`tallies` counts, by application and priority, the offers missed, the borrowings declined and the reservations"
    " renewed.",
)
HOST_EXCLUDED = fact("host.excluded", NoFields, HOST, "Its nodes may no longer register.")


class NodeInstructed(TypedDict):
    action: Literal["SHUTDOWN", "RESYNC"]
    reason: str


NODE_INSTRUCTED = fact(
    "node.instructed", NodeInstructed, NODE, "Its NodeManager is told to shut down, or to register again."
)


class NodeAnswered(TypedDict, total=False):
    stop: list[str]
    resize: list[str]


NODE_ANSWERED = fact(
    "node.answered", NodeAnswered, NODE, "Its NodeManager is told to stop these containers, and to resize those."
)


class NodeBacklog(TypedDict):
    containers: list[ContainerId]


NODE_BACKLOG = fact(
    "node.backlog",
    NodeBacklog,
    NODE,
    "These containers ended in reports that the RM ignored, and it has yet to miss them.",
)


class UnexpectedContainerReported(TypedDict, total=False):
    node: Required[str]
    stop: bool


UNEXPECTED_CONTAINER_REPORTED = fact(
    "container.sighted",
    UnexpectedContainerReported,
    CONTAINER,
    "A node runs it, but it was not waiting to start; with `stop`, the RM does not know it.",
)


class AppStored(TypedDict, total=False):
    max_attempts: Required[Long]
    partition: str


APP_STORED = fact("app.filed", AppStored, APP, "The RM stores its submission; `partition` is the default for its asks.")
APP_DEFERRED = fact(
    "app.deferred",
    NoFields,
    APP,
    "Its user or one of its queues runs as many applications as `max-parallel-apps` allows.",
)


class DepartedAppActivated(TypedDict):
    app: AppId


DEPARTED_APP_ACTIVATED = fact(
    "ghost.activated",
    DepartedAppActivated,
    QUEUE_PATH,
    "It activates an application that has left, but that Hadoop kept on its waiting list.",
)


class AppDetached(TypedDict):
    queue: str


APP_DETACHED = fact(
    "app.detached", AppDetached, APP, "A move begins: its user is charged for its containers in this queue instead."
)


class AppAttached(TypedDict):
    source: str


APP_ATTACHED = fact(
    "app.attached", AppAttached, APP, "A move ends: it no longer asks for containers in the queue that it came from."
)
APP_REMOVED = fact("app.removed", NoFields, APP, "It has ended, and the scheduler lets go of it.")


class AttemptAdded(TypedDict, total=False):
    recovered: bool


ATTEMPT_ADDED = fact("attempt.added", AttemptAdded, ATTEMPT, "The scheduler takes it on.")
ATTEMPT_REMOVED = fact("attempt.removed", NoFields, ATTEMPT, "The scheduler drops it, with its asks.")


class AttemptFailureJudged(TypedDict, total=False):
    counts: Required[bool]
    host: str


ATTEMPT_FAILURE_JUDGED = fact(
    "attempt.blamed",
    AttemptFailureJudged,
    ATTEMPT,
    "Whether its failure uses up one of the attempts, and the host that the next AM should avoid.",
)
AM_ACCEPTED = fact("am.accepted", NoFields, ATTEMPT, "Its AM is registered, and may ask for containers.")


class AmAnswered(TypedDict, total=False):
    headroom_mb: Megabytes
    completed: Long


AM_ANSWERED = fact(
    "am.answered",
    AmAnswered,
    ATTEMPT,
    "Its AM is told its headroom, the oldest `completed` endings, and all else that was waiting.",
)


class PlacedAsk(TypedDict):
    priority: Count
    location: str
    count: Count
    memory_mb: Megabytes
    vcores: Count
    relax: NotRequired[bool]
    partition: NotRequired[str]


class AsksChanged(TypedDict, total=False):
    asks: Required[list[PlacedAsk]]
    container: ContainerId


ASKS_CHANGED = fact(
    "asks.changed",
    AsksChanged,
    ATTEMPT,
    "These asks, in their rounded sizes, replace earlier ones. With `container` they are its increase.",
)


class AskServedLocally(TypedDict):
    key: str
    locations: list[str]


ASK_SERVED_LOCALLY = fact(
    "ask.served_locally",
    AskServedLocally,
    CONTAINER,
    "It is about to be allocated, and uses up an ask at each of these locations as well as at `*`.",
)


class BlacklistChanged(TypedDict):
    added: list[str]
    removed: list[str]


BLACKLIST_CHANGED = fact(
    "blacklist.changed", BlacklistChanged, ATTEMPT, "It will avoid these hosts and racks, and no longer avoid those."
)
RELEASE_DEFERRED = fact(
    "release.deferred", NoFields, CONTAINER, "Its AM gave it back before a restarted RM had heard of it."
)
INCREASE_WITHDRAWN = fact(
    "increase.withdrawn",
    NoFields,
    CONTAINER,
    "The ask for its increase is dropped, because another change of size replaces it.",
)
INCREASE_MERGED = fact(
    "increase.merged",
    NoFields,
    CONTAINER.worded("A stand-in"),
    "What it holds passes to the container that it stands in for.",
)


class DecreaseQueued(Size, total=False):
    rollback: bool


DECREASE_QUEUED = fact("decrease.queued", DecreaseQueued, CONTAINER, "It will have this size once its AM is answered.")


class ResizeIssued(TypedDict):
    by: Literal["heartbeat", "token"]


RESIZE_ISSUED = fact(
    "resize.issued",
    ResizeIssued,
    CONTAINER,
    "Its new size goes to its node in the next heartbeat, or else in a token that the AM must use.",
)


class ResizeReported(Size):
    settled: bool


RESIZE_REPORTED = fact(
    "resize.reported",
    ResizeReported,
    CONTAINER,
    "Its node vouches for this size, to which a rollback would return. If `settled`, none is due.",
)
PREEMPTION_WARNED = fact(
    "preemption.warned", NoFields, CONTAINER, "It is chosen for preemption, and its AM will be told."
)
