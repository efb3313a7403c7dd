"""Settings as values. Every float is already rounded to the 32 bits that Hadoop keeps, unless it says otherwise."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from clew.core.config.resource_manager import RmConfig
from clew.core.state.entities import Size
from clew.core.state.sizes import Custom

Unit = Literal["absolute", "percent", "weight"]
Vector = dict[str, tuple[float, Unit]]
"""An amount of each resource, in its own unit. That under `*` holds for any resource that is not named."""


class QueueCapacities(Struct, frozen=True):
    """What is written for one queue in one partition. Capacities are fractions of the parent's."""

    capacity: float
    max_capacity: float
    weight: float | None
    absolute: bool
    min_size: Size
    max_size: Size
    vector: Vector | None
    max_vector: Vector | None
    am_percent: float


class Creation(Struct, frozen=True):
    """The limits of a parent that creates queues."""

    max_queues: int
    max_depth: int
    fails_when_full: bool


class QueueConfig(Struct, frozen=True):
    """One queue, with all that it inherits. `labels` is `{"*"}` for a queue that may use every partition."""

    path: str
    name: str
    parent: str | None
    children: tuple[str, ...]
    leaf: bool
    creates_children: Literal["legacy", "flexible"] | None
    creation: Creation | None
    removable: bool  # Once it is empty, if it was created flexibly.
    capacities: dict[str, QueueCapacities]
    allow_zero_sum: bool
    labels: frozenset[str]
    default_label: str | None
    state: str
    configured_state: str | None
    priority: int
    ordering_policy: str
    size_based_weight: bool
    maximum_allocation: Size
    am_percent: float
    user_limit_percent: float
    user_limit_factor: float
    user_weights: dict[str, float]
    configured_max_applications: int | None
    max_parallel_apps: int
    default_priority: int
    max_lifetime_s: int
    default_lifetime_s: int
    preemption_disabled: bool
    submit_acl: str
    admin_acl: str

    def can_access(self, partition: str) -> bool:
        return not partition or partition in self.labels or "*" in self.labels

    def am_percent_in(self, partition: str) -> float:
        """Hadoop has no AM share for a partition in which nothing is configured for the queue."""
        configured = self.capacities.get(partition)
        return configured.am_percent if configured else 0.0

    def with_am_percent(self, partition: str, percent: float) -> "QueueConfig":
        changed = replace(self.capacities[partition], am_percent=percent)
        return replace(self, capacities=self.capacities | {partition: changed})


class Preemption(Struct, frozen=True):
    """The settings of preemption between queues. The two factors at the end are 64-bit floats."""

    enabled: bool
    observe_only: bool
    interval_ms: int
    wait_before_kill_ms: int
    conservative_drf: bool
    total_per_round: float
    ignored_over_capacity: float
    natural_termination_factor: float


class Rule(Struct, frozen=True):
    """One queue mapping. `matches` is None for a rule that takes everyone."""

    source: str
    kind: Literal["user", "group", "application"]
    matches: str | None
    action: Literal["place", "reject", "set-default"]
    target: str
    create: bool
    fallback: Literal["skip", "reject", "placeDefault"]


class CapacityConfig(Struct, frozen=True):
    """`queues` lists parents before their children."""

    rm: RmConfig
    queues: dict[str, QueueConfig]
    paths_by_name: dict[str, tuple[str, ...]]
    partitions: tuple[str, ...]
    legacy_mode: bool
    dominant: bool
    max_applications: int
    global_queue_max_applications: int
    user_max_parallel_apps: dict[str, int]
    default_user_max_parallel_apps: int
    node_locality_delay: int
    rack_locality_additional_delay: int
    rack_locality_full_reset: bool
    multiple_assignments: bool
    max_assignments: int
    max_offswitch_assignments: int
    continue_looking: bool
    preemption: Preemption
    funding_interval_ms: int | None  # Of the monitors of created queues, if they run.
    deletion_interval_ms: int | None
    rules: tuple[Rule, ...]
    rules_override: bool
    groups: dict[str, tuple[str, ...]]
    templates: dict[str, str] = {}

    def find(self, name: str) -> QueueConfig | None:
        """The queue with this full path, or the only one with this short name."""
        paths = self.paths_by_name.get(name, ())
        return self.queues.get(name) or (self.queues[paths[0]] if len(paths) == 1 else None)

    def is_managed(self, queue: QueueConfig) -> bool:
        """Whether it is a leaf that a managed parent has created."""
        return queue.path in self.templates and self.queues[queue.parent or ""].creates_children == "legacy"

    def configured_as(self, path: str) -> str:
        """What the names of a queue's properties begin with: its path, or its template if it was created from one."""
        return self.templates.get(path, path)

    def is_ambiguous(self, name: str) -> bool:
        return len(self.paths_by_name.get(name, ())) > 1


class Share(NamedTuple):
    """What a queue has in one partition of a given size. The absolute capacities are fractions of that partition."""

    guaranteed_mb: int = 0
    guaranteed_vcores: int = 0
    max_mb: int = 0
    max_vcores: int = 0
    capacity: float = 0.0
    absolute_capacity: float = 0.0
    max_capacity: float = 0.0
    absolute_max_capacity: float = 0.0
    guaranteed_custom: Custom = ()
    max_custom: Custom = ()

    @property
    def guaranteed(self) -> Size:
        return self.guaranteed_mb, self.guaranteed_vcores, *self.guaranteed_custom

    @property
    def maximum(self) -> Size:
        return self.max_mb, self.max_vcores, *self.max_custom
