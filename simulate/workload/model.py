"""A workload as plans that react: an AM's every move follows something that happened to it, and not the clock."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, cast

from clew.core.state.entities import Size
from clew.core.state.known import Known
from clew.events.commands import AppSubmit
from clew.events.definition import D, DataOf, EventType
from clew.events.rm_facts import BlacklistChanged
from clew.events.shapes import Timed, draft
from clew.events.states import FinalStatus
from clew.simulate.workload.heartbeats import Heartbeats

TAKEN_AWAY = frozenset({"preempted", "node-lost", "node-unhealthy", "node-decommissioned"})
"""The causes of a container's end that depend on the cluster, and so may not recur."""


class RelativeTime(NamedTuple):
    """A delay after an AM has had a `number` of its containers granted or done. 0 is its registration."""

    after: Literal["granted", "done"]
    number: int
    delay_ms: int


class TaskKind(NamedTuple):
    """What an ask says of a container. `places` are hosts, racks and `*`, each with its `relax`."""

    priority: int
    size: Size
    partition: str
    places: tuple[tuple[str, bool], ...]


@dataclass(slots=True, eq=False)
class Task:
    """Work for one container. Without a length it runs for as long as its application does."""

    kind: TaskKind
    length_ms: int | None = None
    released: bool = False  # Its AM gives it back; otherwise its node reports its end.
    starts: bool = True
    exit_ms: int | None = None  # When one that was given back is gone from its node.
    awaited: bool = False  # Whether its end counts towards the `done` of a RelativeTime.
    retry_ms: int | None = None  # How soon its AM asks again if the cluster takes it away; None for never.
    retry: "Task | None" = None  # What it then asks for, if that is on record.
    resizes: list[tuple[int, Size]] = field(default_factory=list)  # How long after its start, and to what.
    held_on: str | None = None  # Its node, if it runs when the workload begins.
    slack_ms: int = 0  # How much later it may have been asked for, where that time is inferred.


class Ending(NamedTuple):
    """An AM reports `status`, or without one exits with `exit_status`, once `done` of its containers have ended."""

    when: RelativeTime
    done: int
    status: FinalStatus | None
    exit_status: int
    exit_delay_ms: int


@dataclass
class Plan:
    """One attempt. Its AM is never launched, or never registers, where a delay is None."""

    calls: Heartbeats  # Counted from its registration.
    launch_delay_ms: int | None = None
    launch_fails: bool = False
    register_delay_ms: int | None = None
    silence_ms: int | None = None  # How long after its grant an AM that never registered was given up.
    asks: list[tuple[RelativeTime, list[Task]]] = field(default_factory=list)
    withdrawals: list[tuple[RelativeTime, Task]] = field(default_factory=list)
    blacklists: list[tuple[RelativeTime, BlacklistChanged]] = field(default_factory=list)
    ending: Ending | None = None
    hunger: tuple[RelativeTime, Task] | None = None  # What it may have gone on asking for, unseen and in vain.


class Running(NamedTuple):
    """An attempt that has its AM when the workload begins. An unmanaged AM has no node."""

    plan: Plan
    am_node: str | None
    is_registered: bool


@dataclass
class Job:
    """An application. `commands` are what people did to it, each at its own time."""

    id: str
    submitted_ms: int
    submission: AppSubmit
    plans: list[Plan]
    commands: list[Timed]
    ends: bool
    queue: str | None = None  # The one that it ended up in.
    running: Running | None = None
    first_try: Plan | None = None  # In place of the first plan, for the first attempt alone.
    copy_of: str | None = None  # It stands for growth.


@dataclass
class Workload:
    start_ms: int
    end_ms: int
    settings: list[tuple[int, dict[str, str]]]  # As they stood from each time on.
    commands: list[Timed]  # About nodes and partitions.
    heartbeats: dict[str, Heartbeats]
    heartbeat_ms: int
    jobs: list[Job]
    known: Known  # What the store showed; the rest was inferred.
    earlier: dict[str, int | None]  # The jobs from before the start: since when each waits, or None if it had an AM.
    asks_observed: bool  # Polls or DEBUG lines showed some.
    has_bursts: bool = False  # A real CapacityScheduler gave nodes several containers at once.
    unknown_orderings: tuple[str, ...] = ()  # The leaf queues whose ordering-policy nothing shows.

    def began_earlier(self, job: Job) -> bool:
        """Whether it was under way when the events begin, in a state that they do not show."""
        return job.submitted_ms <= self.start_ms and not self.known.requests and job.id not in self.earlier

    def containers(self) -> int:
        """How many are asked for, as a measure of what a simulation costs."""
        return sum(1 + sum(len(tasks) for plan in job.plans for _, tasks in plan.asks) for job in self.jobs)

    def hungry_jobs(self) -> list[Job]:
        """Those that may have wanted more than they got."""
        return [job for job in self.jobs if any(plan.hunger for plan in job.plans)]


def command(ms: int, kind: EventType[D], data: DataOf[D]) -> Timed:
    """The RM gives it its subject when it is sent."""
    return ms, *draft(kind, None, data)


def of_type(kind: EventType[D], commands: Iterable[Timed]) -> list[tuple[int, D]]:
    """Their times and data."""
    return [(ms, cast(D, data)) for ms, op, _, data in commands if op == kind]
