"""What only the CapacityScheduler remembers.

Several of Hadoop's figures are caches that it refreshes only at certain moments, and its decisions depend on how
stale they are. So they are state here too, and not derived.
"""

from clew.core.state.entities import NOTHING, Record, Size


class LeafUser(Record):
    """A user of a leaf queue. Hadoop forgets this usage when a user's only application moves to its own queue."""

    used: dict[str, Size] = {}
    ratios: dict[str, float] = {}
    asking: bool = False
    active_apps: int = 0
    pending_apps: int = 0
    am_used: dict[str, Size] = {}


class PendingApp(Record):
    """What counts of an application while it waits to be activated."""

    user: str
    size: Size
    partition: str
    rank: tuple[bool, int, int, int]


class LeafQueue(Record):
    """A fair queue that puts a waiting application in order takes it for active as well; see `activation`."""

    active: list[str] = []  # Applications, by priority and then age.
    waiting: list[str] = []
    am_used: dict[str, Size] = {}
    departed_waiting: dict[str, PendingApp] = {}
    departed_active: dict[str, None] = {}
    unsorted: dict[str, None] = {}  # Those whose place in the fair order is out of date.
    current_limit: Size = NOTHING  # How large the queue could grow, when it last looked.

    users: dict[str, LeafUser] = {}
    active_users: dict[str, dict[str, None]] = {}  # By user, the applications that want more.
    active_used: dict[str, Size] = {}
    active_weight: float = 0.0
    ratios: dict[str, float] = {}  # A running sum in 32 bits, whose drift can move a user limit by a whole step.
    counted: dict[str, float] = {}  # `active_weight` as each user limit that is still valid saw it.
    waiting_users: int = 0  # Those with no active application, as of the last new user limit.
    kept_limits: dict[str, Size] = {}  # Of those in `counted`, as they were before a monitor changed its capacity.

    def app_counts(self) -> tuple[int, int]:
        """Active applications, and waiting ones."""
        return len(self.active) + len(self.departed_active), len(self.waiting) + len(self.departed_waiting)


class CapacityState(Record):
    leaves: dict[str, LeafQueue] = {}
    children: dict[str, list[str]] = {}  # Their order breaks ties.
    stopped: dict[str, None] = {}
    found_empty: dict[str, None] = {}  # Created queues, at the last check.
    held_back: dict[str, None] = {}  # Applications over a limit on parallel ones, oldest first.
    parallel_by_user: dict[str, int] = {}
    parallel_by_parent: dict[str, int] = {}  # Hadoop does not carry an application's count along when it moves.

    # By application, while the scheduler has an attempt of it.
    runnable: dict[str, None] = {}  # It counts against the limits on parallel applications.
    sorted_usage: dict[str, tuple[int, int]] = {}  # Memory held and asked for, as of its queue's last fair sort.
    headroom_queue: dict[str, str] = {}  # Where it was last considered.
    headroom_used: dict[str, dict[str, Size]] = {}  # What its user held there, if the user has since left that queue.
    moved: dict[str, None] = {}  # Its headroom may still come from an earlier queue.
