"""What the built-in RM remembers beside the shared state, and what its clients, AMs and NodeManagers remember."""

from msgspec import field

from clew.core.config.arithmetic import Size
from clew.core.scheduler.state import SchedulerState
from clew.core.state.entities import Record


class Launch(Record):
    """What a container's token tells its NodeManager, which hands it back to a restarted RM."""

    size: Size
    priority: int
    partition: str


class Job(Record):
    """An application that has not ended. The fields from `attempt` on are about its current attempt."""

    name: str
    am_size: Size
    am_partition: str
    partition: str | None  # The default for its asks.
    max_attempts: int
    stored_priority: int  # What it will have after a restart.
    admitted_priority: int = 0  # What each new attempt starts with, whatever has been set since.
    accepted: bool = False
    failures: int = 0  # Those that count towards `max_attempts`.
    bad_hosts: dict[str, None] = {}  # Where its AM has failed.
    ran_on: dict[str, int] = {}  # The step at which each node first reported one of its containers.
    unstarted: dict[str, Launch] = {}  # Containers that the RM has dropped but an AM could still start.

    attempt: str | None = None
    master: str | None = None
    reachable: bool = False  # Its AM may register.
    registered: bool = False
    finished: list[tuple[str, int]] = []  # Containers and exit statuses for the next reply.


class Past(Record):
    """An application that has ended, and that commands can still name."""

    name: str
    attempt: str | None
    master: str | None


class Link(Record):
    """One NodeManager, and the messages between it and the RM."""

    running: dict[str, Launch] = {}
    unseen: dict[str, None] = {}  # Running, but the RM has yet to take note.
    vanished: list[str] = []  # Their end was in a report that the RM ignored.
    out_of_step: bool = False  # It numbers its heartbeats anew after a registration that the RM refused.
    stop: dict[str, None] = {}
    resize: dict[str, Size] = {}


class Timer(Record):
    """Fires every `period` ms after `last`. `watched` has the time at which each thing was last heard of."""

    period: int
    last: int
    watched: dict[str, int] = {}


class RmState(Record):
    scheduler: SchedulerState = field(default_factory=SchedulerState)
    jobs: dict[str, Job] = {}
    past: dict[str, Past] = {}
    names: dict[str, str] = {}
    last_app: int = 0
    links: dict[str, Link] = {}
    timers: dict[str, Timer] = {}
    started_seq: int = 0
    next_epoch: int = 0
    files: dict[str, str] = {}  # The properties on disk, which a refresh or a restart reads.
    excluded: dict[str, None] = {}  # Hosts.
    attribute_hosts: dict[str, dict[str, None]] = {}  # The cluster's list of keys.
