"""Observations: what the RM said that it held when it was asked.

A poll is `poll.began`, then whatever differs from the poll before, then `poll.ended`, all timed at its last reply.
A field that the reply lacks, or that an ACL hides, is left out. So is one that has not changed, if the
observation is `partial`.
"""

from typing import Any, Literal, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.facts import Attribute
from clew.events.fields import (
    AppId,
    ContainerId,
    Count,
    EpochMs,
    Long,
    Megabytes,
    Name,
    OptionalSize,
    Size,
    SizeList,
)
from clew.events.states import FinalStatus, NodeStateName

ListName = Literal["queues", "nodes", "apps"]
ClientState = Literal["NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"]

IMPLIED = ("weight", "maxAMShare")
"""FairScheduler settings that are worked out from rounded shares, so they waver, and cannot always be told."""
NOT_RECORDING = "the recorder was not running"


class PollBegan(TypedDict, total=False):
    took_ms: Required[Long]
    full: bool
    logged: bool
    every_ms: Long
    skew_ms: Long
    version: str
    scheduler: str
    cluster_ms: Long


class PollEnded(TypedDict, total=False):
    lists: Required[list[ListName]]
    gone: list[str]


class PollFailed(TypedDict, total=False):
    reason: Required[str]
    logged: bool


class SettingsPolled(TypedDict):
    settings: dict[str, str]


POLL_BEGAN = fact("poll.began", None, PollBegan)
"""No subject. What follows held at some instant in the last `took_ms`. With `full`, it builds on no earlier poll.
`logged` says that the store had the RM's log up to then, and `skew_ms` how far the RM's clock was ahead."""
POLL_ENDED = fact("poll.ended", None, PollEnded)
"""No subject. The RM has nothing beyond what was polled in these `lists`, and no longer lists the ids in `gone`."""
POLL_FAILED = fact("poll.failed", None, PollFailed)
"""No subject. From here to the next poll, the RM gave no answer or was not asked."""
SETTINGS_POLLED = fact("settings.polled", None, SettingsPolled)
"""No subject. The properties that the RM runs with, of those that clew reads."""


class UserPolled(TypedDict, total=False):
    name: Required[str]
    used: SizeList
    limit: SizeList


class QueuePolled(TypedDict, total=False):
    leaf: Required[bool]
    partial: bool
    settings: dict[str, str]
    used: SizeList
    maximum: SizeList
    pending_mb: Megabytes
    pending_containers: Count
    am_used: SizeList
    am_limit: SizeList
    active_apps: Count
    pending_apps: Count
    users: list[UserPolled]


class NodePolled(OptionalSize, total=False):
    state: Required[NodeStateName]
    partial: bool
    used: SizeList
    containers: Count
    rack: str
    http_port: Long
    partition: str
    attributes: list[Attribute]
    report: str


class AskPolled(Size, total=False):
    priority: Required[Long]
    place: Required[str]
    count: Required[Count]
    relax: bool
    partition: str


class AppPolled(TypedDict, total=False):
    state: Required[ClientState]
    partial: bool
    name: str
    type: str
    user: str
    queue: str
    priority: Long
    partition: str
    unmanaged: bool
    final_status: FinalStatus
    diagnostics: str
    submitted: EpochMs
    launched: EpochMs
    ended: EpochMs
    am: SizeList
    am_container: ContainerId
    am_node: str
    allocated: SizeList
    reserved: SizeList
    containers: Count
    asks: list[AskPolled]
    memory_seconds: Long
    vcore_seconds: Long


class ContainerPolled(Size, total=False):
    id: Required[ContainerId]
    node: Required[str]
    priority: Long
    started: EpochMs


class ContainersPolled(TypedDict):
    added: list[ContainerPolled]
    removed: list[ContainerId]
    full: bool


QUEUE_POLLED = fact("queue.polled", Name, QueuePolled)
"""A queue's path. A size lists memory, vcores and any custom resources.

`used` includes reservations, and limits are the default partition's.
"""
NODE_POLLED = fact("node.polled", Name, NodePolled)
"""A node. Its state, its size and what runs on it; `report` is its health report."""
APP_POLLED = fact("app.polled", AppId, AppPolled)
"""An application. Its state as clients see it, with its `asks` if they were read. Times are the RM's own."""
CONTAINERS_POLLED = fact("containers.polled", AppId, ContainersPolled)
"""An application. How the list of its live containers differs from the last one, or with `full`, the whole list."""


class HistoryPruned(TypedDict):
    events: Long
    digest: str


class PollsRestated(TypedDict):
    notes: dict[str, Any]


HISTORY_PRUNED = fact("history.pruned", None, HistoryPruned)
"""No subject. This many earlier events were dropped, from a store with this digest. A checkpoint follows."""
POLLS_RESTATED = fact("polls.restated", None, PollsRestated)
"""No subject. The end of a checkpoint: what the RM had last said, on which the next poll builds."""
