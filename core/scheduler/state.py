"""What any scheduler remembers beside the shared books."""

from msgspec import field

from clew.core.scheduler.capacity.state import CapacityState
from clew.core.scheduler.fair.state import FairState
from clew.core.state.entities import NOTHING, Ask, Container, Record, Size


class SchedulerAttempt(Record):
    """An application's current attempt, as the scheduler sees it. A key is a priority as text, or a container's id."""

    id: str
    id_stem: str  # A container's id is this and its number.
    started: int
    recovered: bool
    awaits_am: bool
    priority: int
    keys: list[str] = []  # The demands that still want something, in the order in which they are served.
    partitions: list[str] = []  # Every one that it has asked for.
    counters: dict[str, tuple[int, int, int]] = {}  # By key: offers missed, borrowings declined, reservations renewed.

    last_container: int = 0
    containers: dict[str, str] = {}  # Each live one, with the partition that it was asked for.
    borrowed: dict[str, None] = {}  # Containers and reservations placed in a partition that they did not ask for.
    most_containers: int = 0
    reservations: dict[str, dict[str, str]] = {}  # By key, then node.
    newly_allocated: dict[str, dict[str, Ask]] = {}  # Allocated but not collected, with the asks that each one used up.
    released_early: dict[str, None] = {}  # Given back before a restarted RM had heard of them.
    warnings: dict[str, None] = {}  # Of preemption, for the next reply.

    increases: dict[str, str] = {}  # Granted but not collected: each temporary container and its container.
    decreases: dict[str, tuple[Size, bool]] = {}  # The new size, and whether it is a rollback.
    confirmed: dict[str, Size] = {}  # For a resized container, the size that its node last confirmed.


class Timer(Record):
    """Fires every `period` ms after `last`. `watched` has the time at which each thing was last heard of."""

    period: int
    last: int
    watched: dict[str, int] = {}
    punctual: bool = False  # Work that a command makes in the millisecond of a tick must wait for the next tick.


class SchedulerState(Record):
    attempts: dict[str, SchedulerAttempt] = {}  # By application.
    timers: dict[str, Timer] = {}  # The scheduler's own, by the type of the command that each sends.
    nodes: int = 0
    nodes_by_amount: dict[str, dict[int, int]] = {}  # By resource, how many have each amount, to find the largest.
    largest_node: Size = NOTHING  # The most that any has of each resource.
    cluster_changed: bool = False  # Nodes or settings have changed, and the scheduler has yet to take note.
    paused_until: int = -1  # After a recovery, nodes get time to report their containers.
    warned: dict[str, int] = {}  # When each container was first chosen for preemption.
    capacity: CapacityState = field(default_factory=CapacityState)
    fair: FairState = field(default_factory=FairState)


def key_of(container: Container) -> str:
    return container.stands_in_for or str(container.priority)
