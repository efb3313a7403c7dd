"""What later lines show of an earlier moment: the notes of a first fold, and the marks that they give a second.

A stretch is a part of the log that begins in mid-life, at the log's start or after a gap. It ends at the next gap or
restart. Whatever is `earlier` was there when its stretch began.
"""

from typing import Literal

from msgspec import Struct

from clew.core.state.entities import App, Attempt, Container, Node, Record, Size


class EarlierContainer(Record):
    state: str | None = None
    node: str | None = None
    size: Size | None = None
    resized: bool = False
    ended: int | None = None  # A step, like `freed`, at which its node is credited.
    freed: int | None = None


class EarlierAttempt(Record):
    state: str | None = None
    am_container: str | None = None
    first_grant: tuple[str, int] | None = None  # The container, and when.
    last_grant: tuple[str, int] | None = None
    done_ms: int | None = None


class EarlierApp(Record):
    state: str | None = None
    queue: str | None = None  # Its path, or else its name.
    user: str | None = None
    submitted: int | None = None
    am_size: Size | None = None
    unmanaged: bool = False
    first_queue: tuple[str, int] | None = None  # As the first line names it, and when.
    moved: bool = False
    stated: int | None = None  # The step of its first change of state.
    reserved: bool = False  # It had a reservation, whose size no line gives.
    resized: bool = False  # One of its containers changed size, and no line says which.
    served: bool = False  # It was given a container before `change`.
    change: tuple[int, Literal["enqueued", "activated", "dequeued"]] | None = None  # The first, and its step.


class EarlierNode(Record):
    state: str | None = None
    size: Size | None = None


class Readings(Record):
    """Printed totals of a node, from one step to another, that all exceed its books by the same amount."""

    first: int
    last: int
    beyond: Size


class Sightings(Struct):
    """The notes on one stretch."""

    begins: int = 0  # The step of its first event; 0 for the log's start.
    last_ms: int = 0
    containers: dict[str, EarlierContainer] = {}
    attempts: dict[str, EarlierAttempt] = {}
    apps: dict[str, EarlierApp] = {}
    nodes: dict[str, EarlierNode] = {}
    queues: dict[str, None] = {}  # Those named before any refresh.
    guarantees: dict[str, tuple[int, int]] = {}  # As first printed, before any refresh.
    renewed: dict[str, None] = {}  # Nodes and hosts that registered or changed size.
    readings: dict[str, list[Readings]] = {}
    root_total: tuple[int, Size] | None = None  # The first, by its step and by how much it exceeds the books.
    counts: dict[str, tuple[int, int, int]] = {}  # The same for each leaf's active and pending applications.
    app_counts: list[tuple[int, int]] = []  # The same for some counts of the scheduler's applications.
    cluster_size: Size | None = None
    partial_totals: int = 0  # How many of the last, in a row, show that there are other partitions.
    scheduler: str | None = None
    disturbed: int | None = None  # The first step at which usage changed by an amount that no line gives.
    refreshed: bool = False
    nodes_changed: bool = False
    has_moves: bool = False
    has_partitions: bool = False
    has_counts: bool = False
    has_totals: bool = False
    is_polled: bool = False  # It ends in a whole poll.
    settings: dict[str, str] = {}  # As polled, if no refresh came before.
    grants: int = 0
    submissions: int = 0


class Proof(Record):
    """A sign that lines are missing between `from_ms` and an event.

    - stated: the event says so.
    - skipped: the subject left a state, `old`, that it was not seen to enter.
    - recovered: it was recovered, and no restart was seen.
    - restored: it was recovered after a restart, and may not have been so when last seen.
    - unborn: it is younger than the log, which does not show its beginning.
    - hint: figures jump, as they can for other reasons too.
    """

    kind: Literal["stated", "skipped", "recovered", "restored", "unborn", "hint"]
    step: int
    seq: int
    subject: str | None
    from_ms: int
    to_ms: int
    old: str | None = None


class Lookahead(Struct):
    finished: list[Sightings] = []
    proofs: list[Proof] = []
    newest_app: tuple[str, int] | None = None  # The highest id that was submitted, and when.


class Opening(Struct):
    """What the cluster held when a stretch began."""

    containers: list[Container] = []
    attempts: list[Attempt] = []
    apps: list[App] = []
    nodes: list[Node] = []
    queues: list[str] = []
    guarantees: dict[str, tuple[int, int]] = {}
    untracked: Size | None = None  # Root's.
    untracked_apps: dict[str, tuple[int, int]] = {}
    steady: dict[str, list[tuple[int, int]]] = {}  # By node, steps between which its `untracked` does not change.
    cluster_size: Size | None = None
    scheduler: str | None = None
    settings: dict[str, str] = {}
    all_apps: bool = False
    has_partitions: bool = False
    all_on_nodes: int | None = None  # The step after which no node holds an earlier container that is not placed on it.


class Gap(Struct, frozen=True):
    """Missing lines, between two events. One that nothing follows yet has no end."""

    step: int
    before_seq: int
    from_ms: int
    end_step: int | None
    after_seq: int | None
    to_ms: int | None
    reason: str
    proof_seq: int
    subject: str | None


class Resumption(Struct):
    """What an opening from before a checkpoint still has to say after it, as in `Inference`."""

    steady: dict[str, list[tuple[int, int]]] = {}
    spared: list[tuple[int, str]] = []


class Mark(Struct, omit_defaults=True):
    """What the fold is told at one step. A stretch begins before the step's event, and a gap after it."""

    filtered: bool = False
    begins: bool = False
    opening: Opening | None = None  # None in the fold that is to find it.
    gap: Gap | None = None
    all_on_nodes: bool = False
    resumption: Resumption | None = None


class GivenMarks(Struct):
    """The marks of a window, from the longer log that it was cut from. Their steps and seqs are the window's."""

    marks: list[tuple[int, Mark]]
