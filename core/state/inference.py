"""What the fold remembers between the lines of a log, beyond the cluster itself."""

from msgspec import Struct

from clew.core.state.entities import Record, Size


class Change(Record):
    """A change of size that is under way. `size` is what an increase adds, or what a decrease leaves."""

    container: str
    grows: bool
    size: Size | None
    node: str | None
    request: int | None = None  # The request's event; a rollback has none.
    dropped: bool = False  # Its temporary container has been dropped, and only the audit line is still to come.
    before: Size | None = None  # The container's size until then, if it was still alive.
    alternatives: list[str] = []  # Other containers whose increase its temporary container could equally be.


class Resizing(Record):
    """One application's changes of size."""

    increases: dict[str, Change] = {}  # Waiting for room, by container.
    decreases: dict[str, Change] = {}  # Waiting for a temporary container, by container.
    carried: dict[str, Change] = {}  # By temporary container.
    ambiguous: dict[str, Size] = {}  # Alternatives of which some have grown, and the log does not say which.


class DumpedQueue(Record):
    path: str
    leaf: bool
    settings: dict[str, str]


_IN_CHECKPOINTS = {
    "untracked_nodes": "seeded_nodes",
    "untracked_queues": "seeded_queues",
    "differences": "suspects",
    "awaiting_size": "fresh",
}


class Inference(Struct, rename=_IN_CHECKPOINTS):
    totals_compared: int = 0
    totals_differing: int = 0
    untracked_nodes: dict[str, None] = {}  # Those whose `untracked` is not zero.
    untracked_queues: dict[str, None] = {}  # Those whose `untracked` is known.
    steady: dict[str, list[tuple[int, int]]] = {}  # As in `Opening`, but a span that is in `spared` begins at 0.
    spared: list[tuple[int, str]] = []  # A heap of nodes that are left out of `untracked_nodes` until a step.
    opened_ms: int = 0  # When the last stretch began, perhaps in the middle of an incident's lines.
    has_partitions: bool = False  # In mid-life, other lines or hindsight show some, whatever a total suggests.
    plain_totals_needed: int = 0  # How many totals must show no partitions before we believe that there are none.
    differences: dict[str, tuple[Size, int]] = {}  # By queue, a difference from the printed total, and since when.
    negative_queues: dict[str, None] = {}

    awaiting_size: str | None = None  # The container just granted, if the books wait for the line with its size.
    sizes_follow: bool = False  # Such a line followed the last grant.

    reservations: dict[str, list[str]] = {}  # By application: the live ones and the ambiguous ones, oldest first.
    unsized_reservation: str | None = None  # The newest, until a line shows its size.
    unchecked_reservation: str | None = None  # The last one measured, until a total agrees with the books.
    chosen: str | None = None  # The reservation that is being fulfilled.
    resizing: dict[str, Resizing] = {}

    leaving: dict[str, int] = {}  # Nodes whose containers the scheduler is about to kill, and since when.
    removed: dict[str, int] = {}  # Those that it has just removed, before the line that says why, and when.
    done_attempt: str | None = None  # The last that it dropped. The attempt's own last line may be yet to come.
    reported: tuple[str, Size] | None = None  # The container that is being recovered, and its size.

    priorities: dict[str, int] = {}  # Of the latest submissions, which the RM may yet refuse without a trace.
    queue_names: dict[str, str] = {}  # By application, a short name whose path is not known yet.
    moved_waiting: dict[str, str] = {}  # The queue of each one that is pending after a move, and may count as active.
    uncounted_queues: dict[str, None] = {}  # One of those was activated, and may have been in the last printed count.
    ancestors: list[str] = []  # The application that is being accepted, then its queue's ancestors.
    open_parents: list[str] = []  # In a dump of the queues, the path down to the one that is being described.
    dump: list[DumpedQueue] = []
    finished_dump: list[DumpedQueue] = []
    unbuilt: dict[str, DumpedQueue] = {}  # By name, those that were printed with no `Initialized queue` after them.
    dumped_properties: list[str] = []
    settings_were_given: bool = False  # The queues' are not from a dump alone, but from `--conf` or a poll.
    may_be_refreshed: bool = False  # A gap follows the last dump.
    unshown_settings: list[str] = []  # Properties that must be set, but whose values the dump does not show.

    allocations_reloaded: int | None = None  # The event at which a FairScheduler last read its file anew.
    least_version: tuple[int, ...] = (0,)  # What the wording of the queues' dump shows of the release.
    just_launched: bool = False
    has_standby: bool | None = None  # Whether the last process to start waited to be elected.
