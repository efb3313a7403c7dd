"""What the scheduler takes as given until the settings or the cluster's size change."""

from clew.core.config import NO_SHARE, Config, Share, Shares
from clew.core.config.arithmetic import NOTHING, Size, add_up
from clew.core.scheduler.capacity.current_shares import config_of, shares_of, sizes_of
from clew.core.scheduler.resource_calculator import Calculator, DominantCalculator, MemoryCalculator
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Usage
from clew.events.errors import ClewError


class Frame:
    """`whole` is the size of the cluster, all partitions together."""

    def __init__(self, config: Config, shares: Shares, totals: dict[str, Size]) -> None:
        self.config = config
        self.shares = shares
        self.totals = totals
        self.whole = add_up(list(totals.values()))
        kind = DominantCalculator if config.dominant else MemoryCalculator
        self.calculator: Calculator = kind(config.minimum_allocation)
        self.least_user_limits: dict[tuple[str, str], float] = {}

    def share(self, path: str, partition: str) -> Share:
        return self.shares.get((path, partition), NO_SHARE)

    def total(self, partition: str) -> Size:
        return self.totals.get(partition, NOTHING)


def settings_of(cluster: Cluster) -> Config:
    config = config_of(cluster)
    if config is None:
        raise ClewError("the events do not show the CapacityScheduler's settings")
    return config


def frame_of(cluster: Cluster) -> Frame:
    derived = cluster.derived
    frame: Frame | None = derived.get("frame")
    if frame is None or frame.shares is not derived.get("shares"):
        frame = cluster.derived["frame"] = Frame(settings_of(cluster), shares_of(cluster), sizes_of(cluster))
    return frame


def used(usage: dict[str, Usage], partition: str) -> Size:
    """What counts against a queue's limits: its containers and its reservations."""
    page = usage.get(partition)
    return (page.allocated_mb + page.reserved_mb, page.allocated_vcores + page.reserved_vcores) if page else NOTHING


def reserved(usage: dict[str, Usage], partition: str) -> Size:
    page = usage.get(partition)
    return (page.reserved_mb, page.reserved_vcores) if page else NOTHING


def pending(usage: dict[str, Usage], partition: str) -> Size:
    page = usage.get(partition)
    return (page.pending_mb, page.pending_vcores) if page else NOTHING


def masters(usage: dict[str, Usage], partition: str) -> Size:
    """What the AMs of active applications take, whether or not they have a container yet."""
    page = usage.get(partition)
    return (page.am_mb, page.am_vcores) if page else NOTHING
