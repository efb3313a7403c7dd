"""Facts that restate what earlier events left behind. A store that is cut from an archive begins with them.

Times are epoch ms, and no event gives a sum: the books are added up again from the containers.
"""

from typing import Any, Literal, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.facts import Attribute
from clew.events.fields import AttemptId, ContainerId, Count, Long, Megabytes, Pair
from clew.events.states import (
    AppStateName,
    AttemptStateName,
    Cause,
    ContainerStateName,
    FinalStatus,
    NodeStateName,
    ResizeOutcome,
)
from clew.events.subjects import APP, ATTEMPT, CONTAINER, NO_SUBJECT, NODE, QUEUE_PATH


class ClusterRestated(TypedDict, total=False):
    started: Long
    version: str
    scheduler: str
    cluster_ms: Long
    epoch: Long
    printed_size: Pair
    settings: Required[dict[str, str]]
    partitions: Required[dict[str, bool]]
    labels: Required[dict[str, str]]
    attributes: Required[dict[str, list[Attribute]]]


CLUSTER_RESTATED = fact(
    "cluster.restated", ClusterRestated, NO_SUBJECT, "The RM, its settings, its partitions and its hosts' attributes."
)


class QueueRestated(TypedDict, total=False):
    leaf: Required[bool]
    books_known: Required[bool]
    unseen: Pair
    unseen_apps: Pair


QUEUE_RESTATED = fact(
    "queue.restated",
    QueueRestated,
    QUEUE_PATH,
    "`unseen` is the memory and vcores, and `unseen_apps` the applications, that predate the log.",
)


class NodeRestated(TypedDict, total=False):
    state: NodeStateName
    since: Long
    memory_mb: Megabytes
    vcores: Count
    rack: str
    http_port: Long
    partition: Required[str]
    report: str
    scheduled: Required[bool]
    books_known: Required[bool]
    unseen: Pair


NODE_RESTATED = fact(
    "node.restated", NodeRestated, NODE, "`unseen` is the memory and vcores of its containers that predate the log."
)


class MayHaveEnded(TypedDict, total=False):
    since: Long
    ended: Long
    diagnostics: str
    endings: list[int]  # The times from which it waits to leave the state for the tables.


class AppRestated(MayHaveEnded, total=False):
    state: AppStateName
    name: str
    type: str
    user: str
    queue: str
    asked_queue: str
    priority: Long
    partition: Required[str]
    unmanaged: bool
    am_mb: Megabytes
    am_vcores: Count
    attempt: AttemptId
    activation: str
    submitted: Long
    am_granted: Long
    final_status: FinalStatus
    killed_by: str
    books_known: Required[bool]


APP_RESTATED = fact(
    "app.restated", AppRestated, APP.worded("An application that is alive, or one that has only just ended")
)


class MayHaveExited(MayHaveEnded, total=False):
    started: Long
    exit_status: Long
    cause: Cause


class AttemptRestated(MayHaveExited, total=False):
    state: AttemptStateName
    am_container: ContainerId


ATTEMPT_RESTATED = fact(
    "attempt.restated", AttemptRestated, ATTEMPT.worded("An attempt that is alive, or one that has only just ended")
)


class ContainerRestated(MayHaveExited, total=False):
    state: ContainerStateName
    node: str
    memory_mb: Megabytes
    vcores: Count
    priority: Long
    partition: Required[str]
    version: Required[Long]
    node_holds: Required[bool]
    stands_in_for: ContainerId
    unbooked: Required[bool]
    doubtful: Required[bool]
    size_in_doubt: Pair


CONTAINER_RESTATED = fact(
    "container.restated",
    ContainerRestated,
    CONTAINER.worded("A container or a reservation that is alive, or one that has only just ended"),
)


class ResizeRestated(TypedDict, total=False):
    requested: Required[Long]
    kind: Required[Literal["increase", "decrease"]]
    old_mb: Megabytes
    new_mb: Required[Megabytes]
    old_vcores: Count
    new_vcores: Required[Count]
    version: Long
    outcome: ResizeOutcome
    token_deadline: Long
    reason: str


RESIZE_RESTATED = fact(
    "resize.restated", ResizeRestated, CONTAINER, "One of the requests to change its size, oldest first."
)


class ContextRestated(TypedDict):
    notes: dict[str, Any]
    unsized_departures: list[str]


CONTEXT_RESTATED = fact(
    "context.restated",
    ContextRestated,
    NO_SUBJECT,
    "What the last lines implied for the next ones. A release passes over any note that it cannot use.",
)
