"""The fair, fifo and drf policies: who is offered a node first, and how a share is divided."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

from clew.core.config.fair.allocations import Policy
from clew.core.config.fair.resources import UNBOUNDED
from clew.core.state.entities import NOTHING, Size
from clew.core.state.sizes import by_resource, resources_in, size_with

_BISECTIONS = 25


class Schedulable(NamedTuple):
    """A queue or an application, as its parent's policy sees it. `demand` is what it held and wanted at the update."""

    name: str
    used: Size
    demand: Size
    weight: float = 1.0
    minimum: Size = NOTHING
    maximum: Size = UNBOUNDED
    started: int = 0


Rank = tuple[float | str, ...]


def in_order(policy: Policy, rivals: list[Schedulable], whole: Size) -> list[str]:
    """The names, beginning with the one that is offered a node first."""
    if len(rivals) > 1:
        rank = _RANKS[policy]
        rivals = sorted(rivals, key=lambda rival: (*rank(rival, whole), rival.started, rival.name))
    return [rival.name for rival in rivals]


def _fair_rank(rival: Schedulable, whole: Size) -> Rank:
    """Those below their minimum come first, and then the one with least memory for its weight."""
    used, owed = rival.used[0], min(rival.minimum[0], rival.demand[0])
    weighed = used / rival.weight if rival.weight > 0 else used
    return not rival.demand[0], used >= owed, used / owed if used < owed else 0, rival.weight <= 0, weighed


def _drf_rank(rival: Schedulable, whole: Size) -> Rank:
    """The same, by the resource of which it holds the largest part of the cluster, and then by the next."""
    amounts = by_resource(rival.used, whole, rival.minimum).values()
    parts = sorted(((_over(used, total), used, least) for used, total, least in amounts), key=lambda part: -part[0])
    if parts[0][1] < parts[0][2]:
        return False, *(_over(used, least) for _, used, least in parts)
    return True, *(_over(part, rival.weight) for part, _, _ in parts)


def _over(a: float, b: float) -> float:
    return a / b if b else inf if a else 0.0


_RANKS: dict[Policy, Callable[[Schedulable, Size], Rank]] = {
    "fair": _fair_rank,
    "drf": _drf_rank,
    "fifo": lambda rival, whole: (),
}


def is_below(policy: Policy, used: Size, share: Size, whole: Size) -> bool:
    """Under drf, by the dominant resource of each. Under the other policies, by memory."""
    if policy != "drf" or not all(whole):
        return used[0] < share[0]
    parts = [(one / total, other / total) for one, other, total in by_resource(used, share, whole).values() if total]
    return max(0, *(one for one, _ in parts)) < max(0, *(other for _, other in parts))


def divide(policy: Policy, share: Size, rivals: Sequence[Schedulable]) -> list[Size]:
    """Each one's fair share. Only drf divides more than memory, and fifo gives everything to the oldest."""
    if policy == "fifo":
        oldest = min(rivals, key=lambda rival: rival.started, default=None)
        return [share if rival is oldest else NOTHING for rival in rivals]
    memory = _divide(share[0], tuple((rival.weight, rival.minimum[0], rival.maximum[0]) for rival in rivals))
    if policy == "fair":
        return [(mb, 0) for mb in memory]
    vcores = _divide(share[1], tuple((rival.weight, rival.minimum[1], rival.maximum[1]) for rival in rivals))
    custom = {name: _divide(total, _claims(rivals, name)) for name, total in resources_in(share).items()}
    return [
        size_with(memory[index], vcores[index], {name: shares[index] for name, shares in custom.items()})
        for index in range(len(rivals))
    ]


def _claims(rivals: Sequence[Schedulable], name: str) -> tuple[tuple[float, int, int], ...]:
    return tuple(
        (
            rival.weight,
            resources_in(rival.minimum).get(name, 0),
            UNBOUNDED[0] if rival.maximum == UNBOUNDED else resources_in(rival.maximum).get(name, 0),
        )
        for rival in rivals
    )


@lru_cache(maxsize=4096)
def _divide(total: int, claims: tuple[tuple[float, int, int], ...]) -> tuple[int, ...]:
    """Finds the amount for each unit of weight at which the shares, each within its bounds, add up to the total.

    The search is Hadoop's bisection, since where it stops decides the last megabyte.
    """
    fixed = sum(least for weight, least, most in claims if weight <= 0 < most)
    flexible = Counter(claim for claim in claims if claim[0] > 0 and claim[2] > 0)
    goal = min(max(total - fixed, 0), sum(most * count for (_, _, most), count in flexible.items()))

    def share(claim: tuple[float, int, int], rate: float) -> int:
        weight, least, most = claim
        return int(min(max(weight * rate, least), most))

    def taken(rate: float) -> int:
        return sum(share(claim, rate) * count for claim, count in flexible.items())

    low, high = 0.0, 1.0
    while taken(high) < goal:
        high *= 2
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        planned = taken(middle)
        low, high = (middle, high) if planned < goal else (low, middle)
        if planned == goal:
            break
    return tuple(share(claim, high) for claim in claims)
