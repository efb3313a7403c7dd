"""What the FairScheduler remembers. It decides on the demands and shares of its last update, so they are state."""

from typing import Literal

from clew.core.state.entities import NOTHING, Record, Size


class QueueState(Record):
    leaf: bool
    at_min_share_ms: int  # When it was last seen to have its minimum, or all that it wanted.
    children: list[str] = []
    runnable: dict[str, None] = {}  # A leaf's applications that no maxRunningApps holds back.
    running: int = 0  # How many of those are in it or below it.
    demand: Size = NOTHING
    share: Size = NOTHING


class AppState(Record):
    at_fair_share_ms: int
    next_check_ms: int = 0
    demand: Size = NOTHING
    share: Size = NOTHING
    fair_share_starvation: Size = NOTHING
    min_share_starvation: Size = NOTHING
    locality: dict[str, tuple[Literal["node", "rack", "any"], int]] = {}  # By key: the level, and offers at it.


class NodeState(Record):
    most_containers: int = 0  # The size of Hadoop's map decides the order of the victims.
    preempted_for: dict[str, Size] = {}  # By attempt, what it has first claim to.


class Kill(Record):
    """The containers that one search for one application chose."""

    due_ms: int
    app: str
    containers: list[str] = []


class FairState(Record):
    queues: dict[str, QueueState] = {}  # Oldest first.
    apps: dict[str, AppState] = {}  # Those with an attempt in the scheduler.
    held_back: dict[str, None] = {}  # By a maxRunningApps, oldest first.
    running_by_user: dict[str, int] = {}
    nodes: dict[str, NodeState] = {}
    most_nodes: int = 0
    stale: bool = True  # Applications or settings have changed since the last update.
    starved: list[str] = []  # As of the last update, in the order in which they are served.
    kills: list[Kill] = []
    killing: list[str] = []  # The batch whose time has come.
