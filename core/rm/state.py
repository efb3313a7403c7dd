"""What the built-in RM remembers beside the shared state, and what its clients, AMs and NodeManagers remember."""

from msgspec import field

from clew.core.scheduler.state import SchedulerState, Timer
from clew.core.state.entities import Record, Size


class ContainerToken(Record):
    """What a container's token tells its NodeManager, which hands it back to a restarted RM."""

    size: Size
    priority: int
    partition: str


class RmApp(Record):
    """An application that has not ended. The fields from `attempt` on are about its current attempt."""

    name: str
    am_size: Size
    am_partition: str
    partition: str | None  # The default for its asks.
    max_attempts: int
    stored_priority: int  # What it will have after a restart.
    admitted_priority: int = 0  # What each new attempt starts with, whatever has been set since.
    accepted: bool = False
    until_ms: int | None = None  # The end of its lifetime.
    failures: int = 0  # Those that count towards `max_attempts`.
    bad_hosts: dict[str, None] = {}  # Where its AM has failed.
    ran_on: dict[str, int] = {}  # The step at which each node first reported one of its containers.
    unstarted: dict[str, ContainerToken] = {}  # Containers that the RM has dropped but an AM could still start.

    attempt: str | None = None
    am_container: str | None = None
    reachable: bool = False  # Its AM may register.
    registered: bool = False
    finished: list[tuple[str, int]] = []  # Containers and exit statuses for the next reply.


class CompletedApp(Record):
    """An application that has ended, and that commands can still name."""

    name: str
    attempt: str | None
    am_container: str | None


class NodeManager(Record):
    """One NodeManager, and the messages between it and the RM."""

    running: dict[str, ContainerToken] = {}
    newly_launched: dict[str, None] = {}  # Running, but the RM has yet to take note.
    missed_completions: list[str] = []  # Their end was in a report that the RM ignored.
    out_of_step: bool = False  # It numbers its heartbeats anew after a registration that the RM refused.
    stop: dict[str, None] = {}
    resize: dict[str, Size] = {}


class RmState(Record):
    scheduler: SchedulerState = field(default_factory=SchedulerState)
    apps: dict[str, RmApp] = {}
    completed_apps: dict[str, CompletedApp] = {}
    names: dict[str, str] = {}
    last_app: int = 0
    node_managers: dict[str, NodeManager] = {}
    timers: dict[str, Timer] = {}
    started_seq: int = 0
    next_epoch: int = 0
    files: dict[str, str] = {}  # The properties on disk, which a refresh or a restart reads.
    excluded: dict[str, None] = {}  # Hosts.
    attribute_hosts: dict[str, dict[str, None]] = {}  # The cluster's list of keys.
