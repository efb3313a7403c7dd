"""What the scheduler takes as given until the settings or the cluster's size change."""

from copy import copy
from typing import TYPE_CHECKING

from clew.core.config.arithmetic import add_up
from clew.core.config.capacity.effective import NO_SHARE, Shares
from clew.core.config.capacity.model import CapacityConfig, Share
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.scheduler.capacity.releases import LATEST, Release
from clew.core.scheduler.resource_calculator import Calculator, DominantCalculator, MemoryCalculator
from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import NOTHING, Size
from clew.events.errors import ClewError

if TYPE_CHECKING:
    from clew.core.scheduler.capacity.limits import UserLimit


class SchedulerContext:
    """`whole` is the size of the cluster, all partitions together."""

    def __init__(self, config: CapacityConfig, shares: Shares, totals: dict[str, Size]) -> None:
        self.config = config
        self.shares = shares
        self.maxima = {key: share.maximum for key, share in shares.items()}
        self.totals = totals
        self.whole = add_up(totals.values())
        kind = DominantCalculator if config.dominant else MemoryCalculator
        self.calculator: Calculator = kind(config.rm.minimum_allocation)
        self.release = LATEST
        self.last_user_limits: dict[str, tuple[object, UserLimit]] = {}  # By queue, with the numbers behind it.
        self.assured_mb: dict[tuple[str, str, bool], int] = {}  # See `users.is_well_within_limit`.
        self.others: dict[Release, SchedulerContext] = {}  # Those that `under` has made.

    def under(self, release: Release) -> "SchedulerContext":
        """The same cluster by another release's rules."""
        if release is self.release:
            return self
        if release not in self.others:
            other = self.others[release] = copy(self)
            other.release, other.last_user_limits, other.assured_mb, other.others = release, {}, {}, {}
        return self.others[release]

    def share(self, path: str, partition: str) -> Share:
        return self.shares.get((path, partition), NO_SHARE)

    def maximum(self, path: str, partition: str) -> Size:
        return self.maxima.get((path, partition), NOTHING)

    def total(self, partition: str) -> Size:
        return self.totals.get(partition, NOTHING)


def settings_of(cluster: Cluster) -> CapacityConfig:
    config = config_of(cluster)
    if config is None:
        raise ClewError("the events do not show the CapacityScheduler's settings")
    return config


def context_of(cluster: Cluster) -> SchedulerContext:
    derived = cluster.derived
    context: SchedulerContext | None = derived.get("context")
    if context is None or context.shares is not derived.get("shares"):
        context = cluster.derived["context"] = SchedulerContext(
            settings_of(cluster), shares_of(cluster), sizes_of(cluster)
        )
    return context
