"""Where the CapacityScheduler's limits differ between releases, as read from LeafQueue and UsersManager.

The sources read are 2.2.0, 2.6.0, 2.6.5, 2.7.7, 2.8.1, 2.10.2, 3.0.3, 3.1.4, 3.2.4, 3.3.6, 3.4.1 and 3.5.0.
"""

import re
from functools import cache
from typing import Literal, NamedTuple

from clew.core.state.cluster import Cluster

Version = tuple[int, ...]


class Release(NamedTuple):
    """The rules of the releases from `first` to `last`. The defaults are the latest's."""

    name: str
    first: Version
    last: Version
    am_base: Literal["count", "maximum", "larger", "current"] = "current"
    """The AM limit is a count of applications, or a part of the queue's maximum, or of its current limit: where that is
    `larger` than the guarantee as the calculator compares, or has room for the guarantee in every resource."""
    compares_ams: bool = False  # AMs are held against their limit by dominant share, not resource by resource.
    caps_user_ams: bool = True  # A user's AM limit is at most the queue's.
    rounds_guarantee: bool = False  # A guarantee is rounded up to whole containers before it is multiplied.
    counts_ask: bool = False  # The user limit allows for the ask at hand, not for the least allocation.
    divides_capacity: bool = False  # Users share the queue's capacity, not what the active ones hold.
    unlimited_users: bool = False  # A capacity of 0, or a user-limit-factor of -1, lets a user reach the maximum.


_2_8 = Release("2.8", (2, 8), (2, 9), "larger", compares_ams=True, rounds_guarantee=True, divides_capacity=True)
_2_7 = _2_8._replace(name="2.7", first=(2, 7), last=(2, 7), caps_user_ams=False, counts_ask=True)
LATEST = Release("3.4", (3, 4), (999,), unlimited_users=True)
RELEASES = (
    LATEST,
    Release("3.2", (3, 2), (3, 3)),
    Release("3.1", (3, 1), (3, 1), "larger"),
    Release("3.0", (3, 0), (3, 0), "larger", compares_ams=True, rounds_guarantee=True),
    Release("2.10", (2, 9), (2, 99), compares_ams=True, rounds_guarantee=True),
    _2_8,
    _2_7,
    _2_7._replace(name="2.6.5", first=(2, 6, 1), last=(2, 6), am_base="maximum"),
    _2_7._replace(name="2.6.0", first=(0,), last=(2, 6, 4), am_base="count"),
)
"""Newest first. A release that was not read, such as 2.9, has the rules of both its neighbours."""

_VERSION = re.compile(r"(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?(.?)", re.ASCII)


def releases_of(cluster: Cluster) -> tuple[Release, ...]:
    """Those whose rules may hold, newest first."""
    return (LATEST,) if cluster.known.scheduler else _matching(cluster.version, cluster.inference.least_version)


def between(first: Version, last: Version) -> tuple[Release, ...]:
    return tuple(one for one in RELEASES if one.first[: len(last)] <= last and first[: len(one.last)] <= one.last)


@cache
def _matching(version: str | None, least: Version) -> tuple[Release, ...]:
    found = _VERSION.match(version or "")
    if found is None:
        return between(least, LATEST.last)
    numbers = int(found[1]), int(found[2]), int(found[3] or 0)
    # A vendor's build, such as 2.6.0-cdh5.16.2, has fixes from later in its line.
    return between(numbers, numbers[:2] if found[4] else numbers) or RELEASES
