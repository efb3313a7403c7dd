"""How much each queue should give back: its use, less what it would have if the partition were dealt out afresh."""

from dataclasses import dataclass, field
from functools import cmp_to_key, reduce
from math import ceil

from clew.core.config.arithmetic import f32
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
from clew.core.state.entities import NOTHING, Size
from clew.core.state.sizes import by_resource, size_from

_NO_GUARANTEE = 2**31 - 1


@dataclass
class QueueTarget:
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
    children: list["QueueTarget"] = field(default_factory=list)
    untouchable: Size = NOTHING
    ideal: Size = NOTHING
    excess: Size = NOTHING


def find_targets(root: QueueTarget, total: Size, allowance: Size, calculator: Calculator) -> None:
    """Fills in `ideal` and `excess` throughout the tree. `calculator` must round to single megabytes."""
    _mark_untouchable(root, total, calculator)
    root.ideal = root.guaranteed
    parents = [root]
    while parents:
        parent = parents.pop()
        _IdealShares(parent.ideal, calculator).among(parent.children, allowance)
        parents += [child for child in parent.children if child.children]


def _mark_untouchable(queue: QueueTarget, total: Size, calculator: Calculator) -> Size:
    """Returns how much of the use beyond the guarantee can be preempted. The rest is untouchable."""
    extra = calculator.larger(total, minus(queue.used, queue.guaranteed), NOTHING)
    if not queue.children:
        queue.untouchable = extra if queue.protected else NOTHING
        return NOTHING if queue.protected else extra
    below = reduce(plus, [_mark_untouchable(child, total, calculator) for child in queue.children])
    queue.untouchable = NOTHING if calculator.compare(total, below, extra) >= 0 else minus(extra, below)
    return calculator.smaller(total, below, extra)


class _IdealShares:
    """Deals out what one parent should have among its children."""

    def __init__(self, whole: Size, calculator: Calculator) -> None:
        self.whole = whole
        self.calculator = calculator

    def among(self, queues: list[QueueTarget], allowance: Size) -> None:
        assured = [queue for queue in queues if self._over(queue.guaranteed, NOTHING)]
        rest = self._fill(assured, self.whole, evenly=False)
        if self._over(rest, NOTHING):
            self._fill([queue for queue in queues if not self._over(queue.guaranteed, NOTHING)], rest, evenly=True)
        needed = reduce(plus, [minus(c.used, c.ideal) for c in queues if self._over(c.used, c.ideal)], NOTHING)
        pace = self.calculator.divide(self.whole, allowance, needed) if self._over(needed, allowance) else 1.0
        for queue in queues:
            kept = self._larger(self._smaller(plus(queue.used, queue.pending), queue.guaranteed), queue.ideal)
            queue.excess = times(minus(queue.used, kept), pace) if self._over(queue.used, kept) else NOTHING

    def _fill(self, queues: list[QueueTarget], free: Size, evenly: bool) -> Size:
        """Offers `free` to the neediest queues, round by round.

        Returns what was free after the first offer, not the last: that is all that Hadoop passes on to the queues
        without a guarantee, so it can promise them what it has already dealt out.
        """
        for queue in queues:
            over = self._over(queue.used, queue.guaranteed)
            queue.ideal = plus(least(queue.guaranteed, queue.used), queue.untouchable) if over else queue.used
            free = minus(free, queue.ideal)
        needy = [queue for queue in queues if self._over(plus(queue.used, queue.pending), queue.ideal)]
        passed_on = None
        while needy and self._over(free, NOTHING):
            needy.sort(key=cmp_to_key(self._compare_need))
            tied = sum(self._compare_need(needy[0], queue) == 0 for queue in needy)
            offers = self._offers(needy, tied, free, evenly)
            neediest, needy = needy[:tied], needy[tied:]
            for queue, offer in zip(neediest, offers, strict=True):
                if not self.calculator.any_positive(free):
                    break
                taken = self._take(queue, least(offer, free))
                queue.ideal = plus(queue.ideal, taken)
                if self._over(taken, NOTHING):
                    needy.append(queue)
                passed_on = passed_on or minus(free, taken)
                free = left(free, taken)
        return passed_on or free

    def _offers(self, needy: list[QueueTarget], count: int, free: Size, evenly: bool) -> list[Size]:
        """For the first `count` queues, the part of `free` that matches their part of all the needy's guarantees."""
        amounts = by_resource(free, *(queue.guaranteed for queue in needy))
        portions = {name: _portions(needy, guarantees[1:], evenly) for name, guarantees in amounts.items()}
        if not isinstance(self.calculator, DominantCalculator):
            return [self.calculator.scale_up(free, portion) for portion in portions["memory-mb"][:count]]
        return [
            size_from({name: ceil(amounts[name][0] * portions[name][index]) for name in amounts})
            for index in range(count)
        ]

    def _take(self, queue: QueueTarget, offer: Size) -> Size:
        lacking = minus(plus(queue.used, queue.wanted), queue.ideal)
        taken = least(left(queue.maximum, queue.ideal), self._smaller(offer, lacking))
        if not queue.children:
            # Nothing is preempted to lift a leaf above its guarantee.
            room = minus(self._larger(queue.used, queue.guaranteed), queue.ideal)
            taken = self._smaller(taken, self._larger(room, NOTHING))
        return least(greatest(taken, NOTHING), offer)

    def _compare_need(self, first: QueueTarget, second: QueueTarget) -> int:
        """Priority decides only between queues on the same side of their guarantees."""
        one, other = self._fullness(first), self._fullness(second)
        if first.priority != second.priority and (one < 1) == (other < 1):
            return second.priority - first.priority
        return (one > other) - (one < other)

    def _fullness(self, queue: QueueTarget) -> float:
        if not self._over(queue.guaranteed, NOTHING):
            return _NO_GUARANTEE
        return self.calculator.divide(self.whole, queue.ideal, queue.guaranteed)

    def _over(self, size: Size, other: Size) -> bool:
        return self.calculator.compare(self.whole, size, other) > 0

    def _smaller(self, size: Size, other: Size) -> Size:
        return self.calculator.smaller(self.whole, size, other)

    def _larger(self, size: Size, other: Size) -> Size:
        return self.calculator.larger(self.whole, size, other)


def _portions(queues: list[QueueTarget], guarantees: tuple[int, ...], evenly: bool) -> list[float]:
    """By guarantee; by capacity where rounding left a queue no guarantee of this resource; else in equal parts."""
    guaranteed = sum(guarantees)
    capacity = reduce(lambda total, queue: f32(total + queue.absolute_capacity), queues, 0.0)
    if evenly or not guaranteed or not capacity:
        return [f32(1 / len(queues))] * len(queues)
    if any(queue.absolute_capacity and not own for queue, own in zip(queues, guarantees, strict=True)):
        return [f32(queue.absolute_capacity / capacity) for queue in queues]
    return [f32(f32(own) / f32(guaranteed)) for own in guarantees]
