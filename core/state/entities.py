"""The things in a cluster. They refer to each other by id, so a snapshot is one encoding. Times are epoch ms."""

from msgspec import Struct, field

from clew.core.state.sizes import Custom, added
from clew.core.state.sizes import Size as Size

NOTHING: Size = (0, 0)
ANYWHERE = "*"


class Record(Struct, array_like=True, gc=False):
    """Holds no reference cycles, and is stored without field names. A field's `name` is the one in checkpoints."""


class Usage(Record):
    """Allocated and reserved are kept apart; a queue's `used_mb` column is their sum."""

    allocated_mb: int = 0
    allocated_vcores: int = 0
    containers: int = 0
    reserved_mb: int = 0
    reserved_vcores: int = 0
    reservations: int = 0
    pending_mb: int = 0
    pending_vcores: int = 0
    am_mb: int = 0
    am_vcores: int = 0
    # How many of the things counted above have a size that the events do not show.
    unsized_containers: int = 0
    unsized_reservations: int = 0
    unsized_ams: int = 0
    allocated_custom: Custom = ()
    reserved_custom: Custom = ()
    pending_custom: Custom = ()
    am_custom: Custom = ()

    @property
    def allocated(self) -> Size:
        return self.allocated_mb, self.allocated_vcores, *self.allocated_custom

    @property
    def reserved(self) -> Size:
        return self.reserved_mb, self.reserved_vcores, *self.reserved_custom

    @property
    def used(self) -> Size:
        """Allocated or reserved."""
        memory_mb, vcores = self.allocated_mb + self.reserved_mb, self.allocated_vcores + self.reserved_vcores
        if self.allocated_custom or self.reserved_custom:
            return memory_mb, vcores, *added(self.allocated_custom, self.reserved_custom)
        return memory_mb, vcores

    @property
    def pending(self) -> Size:
        return self.pending_mb, self.pending_vcores, *self.pending_custom

    @property
    def am(self) -> Size:
        return self.am_mb, self.am_vcores, *self.am_custom


class Entity(Record):
    id: str
    state: str | None = None
    since: int | None = None
    state_seq: int | None = None


class SizedEntity(Entity):
    memory_mb: int | None = None
    vcores: int | None = None
    custom: Custom = field(default=(), name="resources")

    @property
    def size(self) -> Size | None:
        """None if the events do not show it."""
        return None if self.memory_mb is None else (self.memory_mb, self.vcores or 0, *self.custom)

    def set_size(self, size: Size | None) -> None:
        """The caller keeps the books."""
        self.memory_mb, self.vcores, self.custom = (size[0], size[1], size[2:]) if size else (None, None, ())


class Container(SizedEntity):
    app: str = ""
    attempt: str = ""
    node: str | None = None
    priority: int | None = None
    partition: str = ""
    version: int = 0
    started: int | None = None
    ended: int | None = None
    exit_status: int | None = None
    cause: str | None = None
    diagnostics: str | None = None
    node_holds: bool = False  # It has ended, but its NodeManager has not said so yet.
    stands_in_for: str | None = None  # A temporary container, which carries that one's change of size and has no row.
    pinned: bool = False  # Stays in the state after it has ended.
    unbooked: bool = False  # The log does not show its grant, so it is in the tables but not in the books.
    is_untracked: bool = False  # It is older than the log, and part of the `untracked` of a node that no line names.
    ambiguous: bool = field(default=False, name="doubtful")  # The log does not say which of several reservations ended.
    possible_increase: Size | None = field(default=None, name="size_in_doubt")  # The log may mean it for another.
    queue: str | None = None  # Its application's, until it ends.


class Resize(Record):
    seq: int
    container: str
    requested: int
    kind: str
    old_mb: int | None
    new_mb: int
    old_vcores: int | None
    new_vcores: int
    version: int | None = None
    outcome: str | None = "pending"
    token_deadline: int | None = None
    reason: str | None = None


class Attempt(Entity):
    app: str = ""
    am_container: str | None = None
    containers: int = 0  # How many of its containers are still in the state.
    started: int | None = None
    ended: int | None = None
    exit_status: int | None = None
    cause: str | None = None
    diagnostics: str | None = None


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


class App(Entity):
    name: str | None = None
    type: str | None = None
    user: str | None = None
    queue: str | None = None
    asked_queue: str | None = None  # As submitted; shown until the scheduler has placed it.
    priority: int | None = None
    partition: str = ""
    unmanaged: bool | None = None
    am_mb: int | None = None
    am_vcores: int | None = None
    am_custom: Custom = field(default=(), name="am_resources")
    attempt: str | None = None
    activation: str | None = None  # "pending" or "active" while its attempt is in the queue.
    submitted: int | None = None
    am_granted: int | None = None
    ended: int | None = None
    final_status: str | None = None
    diagnostics: str | None = None
    killed_by: str | None = None
    usage: dict[str, Usage] = {}  # By partition.
    from_birth: bool = False  # The events show its submission, and have had no gap since.
    books_known: bool = False  # Every container that it holds has been seen.
    untracked: Usage | None = None  # The part of `usage` that a poll stated, and that no known container explains.
    # Of its current attempt. They mean something only while `Known.asks` says so.
    demands: dict[str, Demand] = {}  # By priority as text, or by the id of the container that is to grow.
    blacklist: dict[str, None] = {}  # Hosts and racks that its AM has ruled out.
    am_blacklist: dict[str, None] = {}  # Those that the RM has ruled out for its AM.

    @property
    def am_size(self) -> Size | None:
        return None if self.am_mb is None else (self.am_mb, self.am_vcores or 0, *self.am_custom)

    @property
    def am_ask(self) -> Size:
        """For an AM whose memory is known. It has at least one vcore, whatever was logged."""
        return self.am_mb or 0, self.am_vcores or 1, *self.am_custom


class Node(SizedEntity):
    rack: str | None = None
    http_port: int | None = None
    partition: str = ""
    report: str | None = None
    scheduled: bool = False  # The scheduler counts it as part of the cluster.
    usage: Usage = field(default_factory=Usage)
    containers: dict[str, None] = {}  # Those charged to it, oldest first.
    reservation: str | None = None
    books_known: bool = False
    untracked: Size | None = field(default=None, name="unseen")  # By how much the RM's last total exceeds `usage`.


class QueueUser(Record):
    usage: dict[str, Usage] = {}
    active_apps: int = 0
    pending_apps: int = 0
    stated_limit: dict[str, Size] = {}  # As for a queue.


class Queue(Record):
    id: str
    parent: str | None
    leaf: bool = True
    usage: dict[str, Usage] = {}
    users: dict[str, QueueUser] = {}
    active_apps: int = 0
    pending_apps: int = 0
    books_known: bool = False
    untracked: Size | None = field(default=None, name="unseen")  # As for a node.
    untracked_apps: tuple[int, int] | None = field(default=None, name="unseen_apps")  # The same: active and pending.
    untracked_pending_mb: int | None = None  # By how much a poll showed its asks to exceed those that are known.
    printed_guarantee: tuple[int, int] | None = None  # From the ratios of a total: its megabytes, and the cluster's.
    stated_am_limit: dict[str, Size] = {}  # By partition, while the RM's word holds. It outranks a computed limit.
    created: bool | None = None  # The CapacityScheduler has created it from a template, and not deleted it.
    unfunded: tuple[str, ...] | None = None  # The partitions in which its managed parent has no capacity for it.


class Attribute(Record):
    prefix: str
    name: str
    type: str
    value: str
