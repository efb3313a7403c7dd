"""The cluster at one position in the log. Only `apply` changes it."""

from collections import defaultdict
from typing import Any

from msgspec import Struct, field

from clew.core.rm.state import RmState
from clew.core.state.debug import Debug
from clew.core.state.entities import App, Attempt, Attribute, Container, Node, Queue, Record, Resize, Size, Usage
from clew.core.state.hindsight import Lookahead, Sightings
from clew.core.state.inference import Inference
from clew.core.state.known import Known
from clew.core.state.node_managers import NodeManagers
from clew.core.state.polls import Polls
from clew.events.ids import app_of_attempt, host_and_port, owners_of_container
from clew.events.text.times import utc_text

Row = tuple[Any, ...]

ROOT = "root"
EVERY_QUEUE = ""


class Cluster(Struct, dict=True):
    known: Known = field(default_factory=Known)
    step: int = 0  # How many events have been applied.
    seq: int = 0
    ms: int = 0  # Never decreases.
    next_second_ms: int = 0

    containers: dict[str, Container] = {}
    attempts: dict[str, Attempt] = {}
    apps: dict[str, App] = {}
    nodes: dict[str, Node] = {}
    queues: dict[str, Queue] = {}
    resizes: dict[str, list[Resize]] = {}  # By container.
    attributes: dict[str, dict[str, Attribute]] = {}  # By host, then prefix/name.
    partitions: dict[str, bool] = {}  # Whether each is exclusive.
    labels: dict[str, str] = {}  # The partition of a node or a host.
    settings: dict[str, str] = {}
    totals: dict[str, Size] = {}  # Memory and vcores of the scheduled nodes, by partition.

    started: int | None = None  # When this RM started; unknown in a log that begins in mid-life.
    version: str | None = None
    scheduler: str | None = None
    cluster_ms: int | None = None
    epoch: int | None = None
    containers_without_node: int = 0  # Charged to a queue, but to no node that the events name.
    reservations_without_node: int = 0
    unplaced: Usage = field(default_factory=Usage)  # Charged to root, but to no leaf that the events name.
    unsized_departures: dict[str, None] = {}  # Unbooked containers that ended, and are still part of `untracked`.
    printed_size: Size | None = None  # In mid-life, the size of a cluster that has only one partition.

    ended: list[tuple[int, str, str]] = []  # When, table and id, for each thing that has yet to be evicted.
    changed_queues: dict[str, None] = {}  # Whose usage changed in this second.
    changed_nodes: dict[str, None] = {}

    node_managers: NodeManagers = field(default_factory=NodeManagers)
    debug: Debug = field(default_factory=Debug)
    # Notes for hindsight, which a fold takes until it is given hindsight itself. Sightings end at a restart.
    lookahead: Lookahead | None = field(default_factory=Lookahead)
    sightings: Sightings | None = field(default_factory=Sightings)
    polls: Polls = field(default_factory=Polls)
    inference: Inference = field(default_factory=Inference)
    rm: RmState = field(default_factory=RmState)  # Empty unless `known.scheduler`.

    def __post_init__(self) -> None:
        """What no snapshot holds."""
        self.effects: dict[str, Any] = {}  # The table that `apply` has picked.
        self.marks: dict[int, bytes] = {}  # What hindsight has to say at the steps to come, each an encoded `Mark`.
        self.outbox = defaultdict[str, list[Row]](list)  # Evicted rows by table, each ending in the step of that.
        self.keeps_rows = True  # False spares the making of most of those, for a reader that has them in the tables.
        self.usage_cache: dict[str, dict[str, list[Usage]]] = {}  # By application and partition: see `usages_of`.
        self.derived: dict[str, Any] = {}  # A cache of what follows from `settings` and `totals`.
        self.touched_queues: dict[str, None] = {}  # By this event; EVERY_QUEUE if it changes the queues or shares.
        self.history_holds_for: Row = ()  # Empty unless the history of usage is being recorded.
        # Python 3.11 keeps missing its attribute cache in a dictionary that shares its keys with the class.
        self.__dict__ = dict(vars(self).items())

    @property
    def is_only_polled(self) -> bool:
        """No log went on beside the last poll."""
        return self.known.polls and not self.polls.logged

    def touch_queue(self, path: str) -> None:
        self.changed_queues[path] = self.touched_queues[path] = None

    def forget_shares(self) -> None:
        self.derived.pop("shares", None)
        self.touched_queues[EVERY_QUEUE] = None

    def forget_created(self) -> None:
        """The queues that were created from templates have changed, and the settings have not."""
        self.derived.pop("config", None)
        self.forget_shares()

    def forget_derived(self) -> None:
        self.derived.clear()
        self.touched_queues[EVERY_QUEUE] = None

    def container(self, container_id: str) -> Container:
        """Like `attempt`, `app`, `node` and `queue`, this adopts an id that has not been seen."""
        container = self.containers.get(container_id)
        if container is None:
            app, attempt = owners_of_container(container_id)
            (self.attempts.get(attempt) or self.attempt(attempt)).containers += 1
            container = Container(container_id, app=app, attempt=attempt, queue=self.apps[app].queue)
            self.containers[container_id] = container
        return container

    def attempt(self, attempt_id: str) -> Attempt:
        attempt = self.attempts.get(attempt_id)
        if attempt is None:
            app = self.app(app_of_attempt(attempt_id))
            attempt = self.attempts[attempt_id] = Attempt(attempt_id, app=app.id)
            app.attempt = max(app.attempt or "", attempt_id)
        return attempt

    def app(self, app_id: str) -> App:
        app = self.apps.get(app_id)
        if app is None:
            app = self.apps[app_id] = App(app_id)
        return app

    def node(self, node_id: str) -> Node:
        node = self.nodes.get(node_id)
        if node is None:
            partition = self.labels.get(node_id, self.labels.get(host_and_port(node_id)[0], ""))
            node = self.nodes[node_id] = Node(node_id, partition=partition, books_known=self.known.all_containers)
        return node

    def queue(self, path: str) -> Queue:
        queue = self.queues.get(path)
        if queue is None:
            parent = None if path == ROOT else self.queue(path.rpartition(".")[0] or ROOT)
            if parent:
                parent.leaf = False
            is_new = self.started is not None or bool(self.known.all_apps and parent and parent.books_known)
            queue = Queue(
                path, parent.id if parent else None, bool(parent), books_known=is_new and not self.known.filtered
            )
            self.queues[path] = queue
            self.changed_queues[path] = self.touched_queues[EVERY_QUEUE] = None
        return queue

    def lineage(self, path: str | None) -> list[Queue]:
        """A queue and its ancestors, ending in root. What has no known queue is charged to root alone."""
        queues = [self.queue(path or ROOT)]
        while parent := queues[-1].parent:
            queues.append(self.queues[parent])
        return queues

    def record_finding(self, kind: str, subject: str | None, summary: str) -> None:
        self.outbox["findings"].append((self.seq, utc_text(self.ms), kind, subject, summary, self.step))


def _assign_directly(kind: type[Struct]) -> None:
    """msgspec hooks every assignment to a field, for the sake of the cycle collector, and the state has no cycles.

    Without the hook Python stores straight into the slot, which is three times as quick.
    """
    for hook in ("__setattr__", "__delattr__"):
        setattr(kind, hook, getattr(object, hook))
    for subclass in kind.__subclasses__():
        _assign_directly(subclass)


for _kind in (Cluster, Inference, Record):
    _assign_directly(_kind)
