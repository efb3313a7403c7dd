"""Facts that restate what earlier events left behind. A window of a longer log begins with them.

Times are epoch ms, and no event gives a sum: the books are added up again from the containers.
"""

from typing import Any, Literal, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.facts import Attribute
from clew.events.fields import (
    AppId,
    AttemptId,
    ContainerId,
    Count,
    EpochMs,
    Long,
    Megabytes,
    Name,
    Pair,
    Resources,
    SizeList,
)
from clew.events.states import (
    AppStateName,
    AttemptStateName,
    Cause,
    ContainerStateName,
    FinalStatus,
    NodeStateName,
    ResizeOutcome,
)


class ClusterRestated(TypedDict, total=False):
    started: EpochMs
    version: str
    scheduler: str
    cluster_ms: Long
    epoch: Long
    printed_size: SizeList
    settings: Required[dict[str, str]]
    partitions: Required[dict[str, bool]]
    labels: Required[dict[str, str]]
    attributes: Required[dict[str, list[Attribute]]]


class QueueRestated(TypedDict, total=False):
    leaf: Required[bool]
    books_known: Required[bool]
    unseen: SizeList
    unseen_apps: Pair
    untracked_pending_mb: Megabytes
    created: bool
    unfunded: list[str]
    printed_guarantee: Pair


class NodeRestated(TypedDict, total=False):
    state: NodeStateName
    since: EpochMs
    memory_mb: Megabytes
    vcores: Count
    resources: Resources
    rack: str
    http_port: Long
    partition: Required[str]
    report: str
    scheduled: Required[bool]
    books_known: Required[bool]
    unseen: SizeList


CLUSTER_RESTATED = fact("cluster.restated", None, ClusterRestated)
"""No subject. The RM, its settings, its partitions and its hosts' attributes."""
QUEUE_RESTATED = fact("queue.restated", Name, QueueRestated)
"""A queue's path. `unseen` is the memory and vcores, and `unseen_apps` the applications, that predate the log."""
NODE_RESTATED = fact("node.restated", Name, NodeRestated)
"""A node. `unseen` is the memory and vcores of its containers that predate the log."""


class MayHaveEnded(TypedDict, total=False):
    since: EpochMs
    ended: EpochMs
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
    am_resources: Resources
    attempt: AttemptId
    activation: str
    submitted: EpochMs
    am_granted: EpochMs
    final_status: FinalStatus
    killed_by: str
    from_birth: bool
    books_known: Required[bool]


class MayHaveExited(MayHaveEnded, total=False):
    started: EpochMs
    exit_status: Long
    cause: Cause


class AttemptRestated(MayHaveExited, total=False):
    state: AttemptStateName
    am_container: ContainerId


class ContainerRestated(MayHaveExited, total=False):
    state: ContainerStateName
    node: str
    memory_mb: Megabytes
    vcores: Count
    resources: Resources
    priority: Long
    partition: Required[str]
    version: Required[Long]
    node_holds: Required[bool]
    stands_in_for: str  # Empty if it is not known for which.
    unbooked: Required[bool]
    is_untracked: bool
    queue: str
    doubtful: Required[bool]
    size_in_doubt: SizeList


class ResizeRestated(TypedDict, total=False):
    requested: Required[EpochMs]
    kind: Required[Literal["increase", "decrease"]]
    old_mb: Megabytes
    new_mb: Required[Megabytes]
    old_vcores: Count
    new_vcores: Required[Count]
    version: Long
    outcome: ResizeOutcome
    token_deadline: EpochMs
    reason: str


class ContextRestated(TypedDict):
    notes: dict[str, Any]
    unsized_departures: list[str]


APP_RESTATED = fact("app.restated", AppId, AppRestated)
"""An application that is alive, or one that has only just ended."""
ATTEMPT_RESTATED = fact("attempt.restated", AttemptId, AttemptRestated)
"""An attempt that is alive, or one that has only just ended."""
CONTAINER_RESTATED = fact("container.restated", ContainerId, ContainerRestated)
"""A container or a reservation that is alive, or one that has only just ended."""
RESIZE_RESTATED = fact("resize.restated", ContainerId, ResizeRestated)
"""A container. One of the requests to change its size, oldest first."""
CONTEXT_RESTATED = fact("context.restated", None, ContextRestated)
"""No subject. What the last lines implied for the next ones. A release passes over any note that it cannot use."""


class DetailsRestated(TypedDict):
    notes: dict[str, Any]


class AppNamed(TypedDict, total=False):
    name: Required[str]
    type: str


class WindowEnded(TypedDict):
    notes: dict[str, Any]


DETAILS_RESTATED = fact("details.restated", None, DetailsRestated)
"""No subject. What is known and what is not, the asks, and what DEBUG lines, NodeManagers or the built-in RM left."""
APP_NAMED = fact("app.named", AppId, AppNamed)
"""An application. It outlives the window, and its summary line, which came later, gave it this name."""
WINDOW_ENDED = fact("window.ended", None, WindowEnded)
"""No subject. The last event of a window, with what hindsight found in the longer log. That holds until it grows."""
