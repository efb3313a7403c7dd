"""All that the rest of clew knows of a scheduler. A module implements these protocols; `registry` finds it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, Protocol

from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Container, Node, Queue, Record, Size
from clew.events.definition import D, DataOf, EventType

Locality = Literal["node", "rack", "any"]


class Refusal(Exception):
    """Hadoop would throw the exception named `error`. Raise this before the first fact."""

    def __init__(self, error: str, message: str) -> None:
        super().__init__(message)
        self.error, self.message = error, message


class Allocate(Record):
    """A container on this node for the asks under `key`. It fulfils `reservation`, if there is one."""

    app: App
    key: str
    size: Size
    locality: Locality
    reservation: str | None = None


class Reserve(Record):
    app: App
    key: str
    size: Size


class Unreserve(Record):
    container: str


class Preempt(Record):
    container: str


class Emitter(Protocol):
    """A scheduler reads the cluster, and changes it only by emitting a fact."""

    cluster: Cluster
    ms: int

    def emit(self, kind: EventType[D], subject: str | None, data: DataOf[D]) -> None: ...


class QueueSettings(Protocol):
    @property
    def path(self) -> str: ...
    @property
    def leaf(self) -> bool: ...
    @property
    def maximum_allocation(self) -> Size: ...
    @property
    def default_label(self) -> str | None: ...
    def can_access(self, partition: str) -> bool: ...


class Limits(Protocol):
    """A scheduler's queues and limits in any cluster, run or observed. None means that the events do not show it."""

    def queue_paths(self, cluster: Cluster) -> Collection[str]:
        """Parents come first. Empty if the settings are unknown."""

    def find_queue(self, cluster: Cluster, name: str) -> QueueSettings | None:
        """By its full path, or by a shorter name that the scheduler accepts."""

    def counts_vcores(self, cluster: Cluster) -> bool: ...
    def share(self, cluster: Cluster, path: str, partition: str) -> tuple[Size, Size] | None:
        """The queue's guarantee and its maximum."""

    def room(self, cluster: Cluster, path: str, user: str, partition: str) -> Size | None:
        """The largest container that the limits would let this user have now."""

    def app_counts(self, cluster: Cluster, queue: Queue) -> tuple[int, int, int] | None:
        """`am_mb`, `active_apps` and `pending_apps`, where the scheduler keeps its own count."""

    def am_limit_mb(self, cluster: Cluster, queue: Queue) -> int | None: ...
    def fair_share_mb(self, cluster: Cluster, queue: Queue) -> int | None: ...
    def user_limits_mb(self, cluster: Cluster, queue: Queue, names: Iterable[str]) -> dict[str, int | None]: ...
    def grantable_mb(self, cluster: Cluster, queue: Queue) -> dict[str, int] | None: ...


class Scheduler(Protocol):
    """What the built-in RM needs. It carries out each decision that is yielded before it asks for the next.

    A scheduler keeps its own state and timers through effects, which it registers as it loads.
    """

    HAS_PARTITIONS: bool
    HAS_PRIORITIES: bool
    REPEATS_WARNINGS: bool  # An AM hears of a coming preemption in every reply, and not only in the next.

    def check_settings(self, properties: Mapping[str, str]) -> object:
        """Raises ClewError, naming the property, if Hadoop would not start."""

    def refreshed_settings(self, cluster: Cluster, files: Mapping[str, str]) -> dict[str, str]:
        """The properties that would hold after a refresh. Raises ClewError if Hadoop would refuse it."""

    def load_queues(self, dispatcher: Emitter, refresh: bool) -> None: ...
    def nodes_changed(self, dispatcher: Emitter) -> None: ...
    def place(self, cluster: Cluster, user: str, queue: str, app_name: str) -> str | None:
        """The queue that the placement rules choose, if they do. Raises Refusal if they reject the application."""

    def queue_acls(self, cluster: Cluster, name: str) -> list[tuple[str, str]]:
        """Who may submit and who administers, for the queue and each above it. Empty if it could not exist."""

    def lifetime_s(self, cluster: Cluster, path: str) -> int:
        """Of an application that is submitted to this queue. Zero or less is no limit."""

    def accept(self, dispatcher: Emitter, app: App, asked: str, by_rule: bool) -> str | None:
        """Why the application is rejected. Otherwise its queue exists by now."""

    def restore_queue(self, dispatcher: Emitter, path: str) -> None:
        """Creates again, if it can, the queue that was created for an application that is being recovered."""

    def add_attempt(self, dispatcher: Emitter, app: App, attempt: str, recovered: bool) -> None: ...
    def remove_attempt(self, dispatcher: Emitter, app: App, attempt: str) -> None: ...
    def review_queue(self, dispatcher: Emitter, path: str) -> None:
        """Lets in the waiting applications that now fit."""

    def move(self, dispatcher: Emitter, app: App, queue: str, by: str) -> None: ...
    def check_ask(self, cluster: Cluster, app: App, size: Size) -> None:
        """Raises Refusal for an ask that its queue can never meet."""

    def normalize(self, cluster: Cluster, size: Size, largest: Size) -> Size:
        """The size of the container that an ask gets."""

    def headroom(self, cluster: Cluster, app_id: str) -> tuple[Size, bool]:
        """What the AM is told, and whether working that out must be recorded because it changes the state."""

    def schedule(self, dispatcher: Emitter, node: Node) -> Iterable[Allocate | Reserve | Unreserve]: ...
    def has_work(self, cluster: Cluster, timer: str) -> bool: ...
    def on_timer(self, dispatcher: Emitter, timer: str) -> Iterable[Unreserve | Preempt]: ...

    # The RM's effects call these, so they may change the scheduler's state.
    def start_asking(self, cluster: Cluster, app: App) -> None: ...
    def stop_asking(self, cluster: Cluster, app: App) -> None: ...
    def charge(self, cluster: Cluster, app: App, partition: str, change: Size, reorders: bool = True) -> None: ...
    def note_container(self, cluster: Cluster, container: Container, is_recovered: bool) -> None: ...
    def move_am(self, cluster: Cluster, app: App, old_partition: str) -> None: ...
