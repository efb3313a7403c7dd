"""Facts that restate what earlier events left behind. A store that is cut from an archive begins with them.

Each docstring starts with what the event's subject is. Times are epoch ms, and no event gives a sum: the books are
added up again from the containers.
"""

from typing import Any

from clew.events.facts import Attribute
from clew.events.model import Count, Fact, Megabytes

Pair = tuple[int, int]


class ClusterRestated(Fact, name="cluster.restated"):
    """No subject. The RM, its settings, its partitions and its hosts' attributes."""

    started: int | None = None
    version: str | None = None
    scheduler: str | None = None
    cluster_ms: int | None = None
    epoch: int | None = None
    printed_size: Pair | None = None
    settings: dict[str, str]
    partitions: dict[str, bool]
    labels: dict[str, str]
    attributes: dict[str, list[Attribute]]


class QueueRestated(Fact, name="queue.restated"):
    """A queue's path. `unseen` is the memory and vcores, and `unseen_apps` the applications, that predate the log."""

    leaf: bool
    books_known: bool
    unseen: Pair | None = None
    unseen_apps: Pair | None = None


class Restated(Fact):
    state: str | None = None
    since: int | None = None


class NodeRestated(Restated, name="node.restated"):
    """A node. `unseen` is the memory and vcores of its containers that predate the log."""

    memory_mb: Megabytes | None = None
    vcores: Count | None = None
    rack: str | None = None
    http_port: int | None = None
    partition: str
    report: str | None = None
    scheduled: bool
    books_known: bool
    unseen: Pair | None = None


class Mortal(Restated):
    ended: int | None = None
    diagnostics: str | None = None
    endings: list[int] | None = None  # The times from which it waits to leave the state for the tables.


class AppRestated(Mortal, name="app.restated"):
    """An application that is alive, or one that has only just ended."""

    name: str | None = None
    type: str | None = None
    user: str | None = None
    queue: str | None = None
    asked_queue: str | None = None
    priority: int | None = None
    partition: str
    unmanaged: bool | None = None
    am_mb: Megabytes | None = None
    am_vcores: Count | None = None
    attempt: str | None = None
    activation: str | None = None
    submitted: int | None = None
    am_granted: int | None = None
    final_status: str | None = None
    killed_by: str | None = None
    books_known: bool


class Started(Mortal):
    started: int | None = None
    exit_status: int | None = None
    cause: str | None = None


class AttemptRestated(Started, name="attempt.restated"):
    """An attempt that is alive, or one that has only just ended."""

    am_container: str | None = None


class ContainerRestated(Started, name="container.restated"):
    """A container or a reservation that is alive, or one that has only just ended."""

    node: str | None = None
    memory_mb: Megabytes | None = None
    vcores: Count | None = None
    priority: int | None = None
    partition: str
    version: int
    node_holds: bool
    stands_in_for: str | None = None
    unbooked: bool
    doubtful: bool
    size_in_doubt: Pair | None = None


class ResizeRestated(Fact, name="resize.restated"):
    """A container. One of the requests to change its size, oldest first."""

    requested: int
    kind: str
    old_mb: Megabytes | None = None
    new_mb: Megabytes
    old_vcores: Count | None = None
    new_vcores: Count
    version: int | None = None
    outcome: str | None = None
    token_deadline: int | None = None
    reason: str | None = None


class ContextRestated(Fact, name="context.restated"):
    """No subject. What the last lines implied for the next ones. A release passes over any note that it cannot use."""

    notes: dict[str, Any]
    unsized_departures: list[str]
