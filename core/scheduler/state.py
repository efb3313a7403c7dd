"""What the scheduler remembers beside the shared books.

Several of Hadoop's figures are caches that it refreshes only at certain moments, and its decisions depend on how
stale they are. So they are state here too, and not derived.
"""

from clew.core.config.arithmetic import NOTHING, Size
from clew.core.state.entities import Record

ANYWHERE = "*"


class Ask(Record):
    count: int
    size: Size
    relax: bool


class Demand(Record):
    """An attempt's asks at one priority, by location. The increase of a `container` is a demand of its own."""

    priority: int
    container: str | None = None
    node: str | None = None
    partition: str = ""
    asks: dict[str, Ask] = {}


class Claim(Record):
    """An application's current attempt, as the scheduler sees it. A key is a priority as text, or a container's id."""

    attempt: str
    id_stem: str  # A container's id is this and its number.
    started: int
    recovered: bool
    awaits_master: bool
    priority: int
    runs: bool = False  # It counts against the limits on parallel applications.
    demands: dict[str, Demand] = {}
    keys: list[str] = []  # The demands that still want something, in the order in which they are served.
    partitions: list[str] = []  # Every one that it has asked for.
    tallies: dict[str, tuple[int, int, int]] = {}  # By key: offers missed, borrowings declined, reservations renewed.
    blacklist: dict[str, None] = {}
    master_blacklist: dict[str, None] = {}

    last_container: int = 0
    containers: dict[str, str] = {}  # Each live one, with the partition that it was asked for.
    borrowed: dict[str, None] = {}  # Containers and reservations placed in a partition that they did not ask for.
    most_containers: int = 0
    reservations: dict[str, dict[str, str]] = {}  # By key, then node.
    unclaimed: dict[str, dict[str, Ask]] = {}  # Allocated but not collected, with the asks that each one used up.
    released_early: dict[str, None] = {}  # Given back before a restarted RM had heard of them.
    warnings: dict[str, None] = {}  # Of preemption, for the next reply.

    increases: dict[str, str] = {}  # Granted but not collected: each stand-in and its container.
    decreases: dict[str, tuple[Size, bool]] = {}  # The new size, and whether it is a rollback.
    confirmed: dict[str, Size] = {}  # For a resized container, the size that its node last confirmed.

    fair_used_mb: int = 0  # As of the last sort.
    fair_pending_mb: int = 0
    headroom_queue: str | None = None  # Where it was last considered.
    headroom_used: dict[str, Size] | None = None  # What its user held there, if the user has since left that queue.


class Member(Record):
    """A user of a leaf queue. Hadoop forgets this usage when a user's only application moves to its own queue."""

    used: dict[str, Size] = {}
    ratios: dict[str, float] = {}
    asking: bool = False
    active_apps: int = 0
    pending_apps: int = 0
    masters: dict[str, Size] = {}


class Seat(Record):
    """What counts of an application while it waits to be activated."""

    user: str
    size: Size
    partition: str
    rank: tuple[bool, int, int, int]


class Leaf(Record):
    """A fair queue that puts a waiting application in order takes it for active as well; see `seating`."""

    active: list[str] = []  # Applications, by priority and then age.
    waiting: list[str] = []
    masters: dict[str, Size] = {}
    waiting_ghosts: dict[str, Seat] = {}
    active_ghosts: dict[str, None] = {}
    unsorted: dict[str, None] = {}  # Those whose place in the fair order is out of date.
    reach: Size = NOTHING  # How large the queue could grow, when it last looked.

    members: dict[str, Member] = {}
    askers: dict[str, dict[str, None]] = {}  # By user, the applications that want more.
    askers_used: dict[str, Size] = {}
    askers_weight: float = 0.0
    ratios: dict[str, float] = {}  # A running sum in 32 bits, whose drift can move a user limit by a whole step.
    counted: dict[str, float] = {}  # `askers_weight` as each user limit that is still valid saw it.
    waiting_users: int = 0  # Those with no active application, as of the last new user limit.


class SchedulerState(Record):
    claims: dict[str, Claim] = {}  # By application.
    leaves: dict[str, Leaf] = {}
    children: dict[str, list[str]] = {}  # Their order breaks ties.
    stopped: dict[str, None] = {}
    held_back: dict[str, None] = {}  # Applications over a limit on parallel ones, oldest first.
    parallel_by_user: dict[str, int] = {}
    parallel_by_parent: dict[str, int] = {}  # Hadoop does not carry an application's count along when it moves.
    moved: dict[str, None] = {}  # Applications whose headroom may still come from an earlier queue.
    nodes: int = 0
    nodes_by_memory: dict[int, int] = {}  # How many have each amount, to find the largest.
    nodes_by_vcores: dict[int, int] = {}
    unbalanced: bool = False  # The cluster changed while no application was there to notice.
    paused_until: int = -1  # After a recovery, nodes get time to report their containers.
    warned: dict[str, int] = {}  # When each container was first chosen for preemption.
