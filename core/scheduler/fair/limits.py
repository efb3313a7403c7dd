"""The FairScheduler's limits. Each is a pure function of its numbers, which the scheduler and `why` share."""

from collections.abc import Callable, Iterable, Iterator
from math import ceil
from typing import NamedTuple

from clew.core.config.arithmetic import f32
from clew.core.config.fair.allocations import Allocations, FairQueue
from clew.core.config.fair.resources import custom_in, size_in
from clew.core.scheduler.resource_calculator import each, greatest, least, left, minus
from clew.core.state.entities import Size
from clew.core.state.sizes import resources_in, size_with


class RunningLimit(NamedTuple):
    """A limit on running applications: of the queue at `path`, or without one, of the user."""

    path: str | None
    running: int
    limit: int

    @property
    def is_reached(self) -> bool:
        return self.running >= self.limit


def lineage(path: str) -> Iterator[str]:
    """A queue and its ancestors, ending in root."""
    while path:
        yield path
        path = path.rpartition(".")[0]


def running_limits(
    allocations: Allocations, path: str, user: str, of_user: int, in_queue: Callable[[str], int]
) -> Iterator[RunningLimit]:
    """Every `maxRunningApps` that an application must be under, in the order in which Hadoop checks them."""
    yield RunningLimit(None, of_user, allocations.user_max_running_apps(user))
    for above in lineage(path):
        yield RunningLimit(above, in_queue(above), allocations.queue(above).max_running_apps)


def max_share(queue: FairQueue, whole: Size, also: Iterable[str] = ()) -> Size:
    """`maxResources`, which is raised to `minResources`. Reservations do not count against it.

    It has the custom resources of the cluster, and those in `also`.
    """
    size = size_in(queue.maximum, whole)
    if len(whole) > 2 or also:
        totals = dict.fromkeys(also, 0) | resources_in(whole)
        size = size_with(size[0], size[1], custom_in(queue.custom_maximum, totals))
    return greatest(size, queue.minimum)


def am_limit(queue: FairQueue, fair_share: Size, free: Size, whole: Size) -> Size | None:
    """What a leaf's AMs may hold: `maxAMShare` of its fair share. Where that is 0, what is free stands in for it."""
    if queue.max_am_share is None:
        return None
    spare = least(free, max_share(queue, whole))
    fraction = queue.max_am_share
    return each(lambda share, instead: ceil((share or instead) * fraction), fair_share, spare)


def headroom(queue: FairQueue, fair_share: Size, used: Size, free: Size, whole: Size) -> Size:
    """What an AM is told that it could still get. It is no limit: a queue may go over its fair share."""
    available = least(free, minus(max_share(queue, whole), used))
    unused = left(fair_share, used)
    return least(available, unused if queue.policy == "drf" else (unused[0], available[1], *available[2:]))


def remainder(a: Size, b: Size) -> Size:
    """Hadoop stops only memory and vcores at 0. So a queue that holds more GPUs than its minimum counts as starved."""
    rest = minus(a, b)
    return max(rest[0], 0), max(rest[1], 0), *rest[2:]


def reservation_quota(nodes: int, reservable: float) -> int:
    """How many of these nodes one application may reserve."""
    return ceil(f32(nodes * reservable))
