"""How much each queue should give back: its use, less what it would have if the partition were dealt out afresh."""

from dataclasses import dataclass, field
from functools import cmp_to_key, reduce
from math import ceil

from clew.core.config.arithmetic import NOTHING, Size, f32
from clew.core.scheduler.resource_calculator import (
    Calculator,
    DominantCalculator,
    greatest,
    least,
    left,
    minus,
    plus,
    times,
)

_NO_GUARANTEE = 2**31 - 1


@dataclass
class Claim:
    """One queue in one partition. `wanted` is `pending` less what is already reserved for it."""

    path: str
    used: Size
    guaranteed: Size
    maximum: Size
    absolute_capacity: float
    pending: Size
    wanted: Size
    protected: bool
    priority: int
    children: list["Claim"] = field(default_factory=list)
    untouchable: Size = NOTHING
    ideal: Size = NOTHING
    excess: Size = NOTHING


def settle_claims(root: Claim, total: Size, allowance: Size, calculator: Calculator) -> None:
    """Fills in `ideal` and `excess` throughout the tree. `calculator` must round to single megabytes."""
    _mark_untouchable(root, total, calculator)
    root.ideal = root.guaranteed
    parents = [root]
    while parents:
        parent = parents.pop()
        _Deal(parent.ideal, calculator).among(parent.children, allowance)
        parents += [child for child in parent.children if child.children]


def _mark_untouchable(claim: Claim, total: Size, calculator: Calculator) -> Size:
    """Returns how much of the use beyond the guarantee can be preempted. The rest is untouchable."""
    extra = calculator.larger(total, minus(claim.used, claim.guaranteed), NOTHING)
    if not claim.children:
        claim.untouchable = extra if claim.protected else NOTHING
        return NOTHING if claim.protected else extra
    below = reduce(plus, [_mark_untouchable(child, total, calculator) for child in claim.children])
    claim.untouchable = NOTHING if calculator.compare(total, below, extra) >= 0 else minus(extra, below)
    return calculator.smaller(total, below, extra)


class _Deal:
    """Deals out what one parent should have among its children."""

    def __init__(self, whole: Size, calculator: Calculator) -> None:
        self.whole = whole
        self.calculator = calculator

    def among(self, claims: list[Claim], allowance: Size) -> None:
        assured = [claim for claim in claims if self._over(claim.guaranteed, NOTHING)]
        rest = self._fill(assured, self.whole, evenly=False)
        if self._over(rest, NOTHING):
            self._fill([claim for claim in claims if not self._over(claim.guaranteed, NOTHING)], rest, evenly=True)
        needed = reduce(plus, [minus(c.used, c.ideal) for c in claims if self._over(c.used, c.ideal)], NOTHING)
        pace = self.calculator.divide(self.whole, allowance, needed) if self._over(needed, allowance) else 1.0
        for claim in claims:
            kept = self._larger(self._smaller(plus(claim.used, claim.pending), claim.guaranteed), claim.ideal)
            claim.excess = times(minus(claim.used, kept), pace) if self._over(claim.used, kept) else NOTHING

    def _fill(self, claims: list[Claim], free: Size, evenly: bool) -> Size:
        """Offers `free` to the neediest claims, round by round.

        Returns what was free after the first offer, not the last: that is all that Hadoop passes on to the queues
        without a guarantee, so it can promise them what it has already dealt out.
        """
        for claim in claims:
            over = self._over(claim.used, claim.guaranteed)
            claim.ideal = plus(least(claim.guaranteed, claim.used), claim.untouchable) if over else claim.used
            free = minus(free, claim.ideal)
        needy = [claim for claim in claims if self._over(plus(claim.used, claim.pending), claim.ideal)]
        passed_on = None
        while needy and self._over(free, NOTHING):
            needy.sort(key=cmp_to_key(self._compare_need))
            tied = sum(self._compare_need(needy[0], claim) == 0 for claim in needy)
            offers = self._offers(needy, tied, free, evenly)
            neediest, needy = needy[:tied], needy[tied:]
            for claim, offer in zip(neediest, offers, strict=True):
                if not self.calculator.any_positive(free):
                    break
                taken = self._take(claim, least(offer, free))
                claim.ideal = plus(claim.ideal, taken)
                if self._over(taken, NOTHING):
                    needy.append(claim)
                passed_on = passed_on or minus(free, taken)
                free = left(free, taken)
        return passed_on or free

    def _offers(self, needy: list[Claim], count: int, free: Size, evenly: bool) -> list[Size]:
        """For the first `count` claims, the part of `free` that matches their part of all the needy's guarantees."""
        memory, vcores = (_portions(needy, resource, evenly)[:count] for resource in (0, 1))
        if isinstance(self.calculator, DominantCalculator):
            return [(ceil(free[0] * mb), ceil(free[1] * cores)) for mb, cores in zip(memory, vcores, strict=True)]
        return [self.calculator.scale_up(free, portion) for portion in memory]

    def _take(self, claim: Claim, offer: Size) -> Size:
        lacking = minus(plus(claim.used, claim.wanted), claim.ideal)
        taken = least(left(claim.maximum, claim.ideal), self._smaller(offer, lacking))
        if not claim.children:
            # Nothing is preempted to lift a leaf above its guarantee.
            room = minus(self._larger(claim.used, claim.guaranteed), claim.ideal)
            taken = self._smaller(taken, self._larger(room, NOTHING))
        return least(greatest(taken, NOTHING), offer)

    def _compare_need(self, first: Claim, second: Claim) -> int:
        """Priority decides only between queues on the same side of their guarantees."""
        one, other = self._fullness(first), self._fullness(second)
        if first.priority != second.priority and (one < 1) == (other < 1):
            return second.priority - first.priority
        return (one > other) - (one < other)

    def _fullness(self, claim: Claim) -> float:
        if not self._over(claim.guaranteed, NOTHING):
            return _NO_GUARANTEE
        return self.calculator.divide(self.whole, claim.ideal, claim.guaranteed)

    def _over(self, size: Size, other: Size) -> bool:
        return self.calculator.compare(self.whole, size, other) > 0

    def _smaller(self, size: Size, other: Size) -> Size:
        return self.calculator.smaller(self.whole, size, other)

    def _larger(self, size: Size, other: Size) -> Size:
        return self.calculator.larger(self.whole, size, other)


def _portions(claims: list[Claim], resource: int, evenly: bool) -> list[float]:
    """By guarantee; by capacity where rounding left a queue no guarantee of this resource; else in equal parts."""
    guaranteed = sum(claim.guaranteed[resource] for claim in claims)
    capacity = reduce(lambda total, claim: f32(total + claim.absolute_capacity), claims, 0.0)
    if evenly or not guaranteed or not capacity:
        return [f32(1 / len(claims))] * len(claims)
    if any(claim.absolute_capacity and not claim.guaranteed[resource] for claim in claims):
        return [f32(claim.absolute_capacity / capacity) for claim in claims]
    return [f32(f32(claim.guaranteed[resource]) / f32(guaranteed)) for claim in claims]
