"""The two ways in which the CapacityScheduler compares and rounds sizes."""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, inf, isfinite, nan

from clew.core.config.arithmetic import f32, truncate
from clew.core.state.entities import NOTHING, Size
from clew.core.state.sizes import added, by_resource, combined, mapped, resources_in

_EXACT = 2**24
"""A 32-bit float holds every integer up to this."""


def plus(a: Size, b: Size) -> Size:
    if len(a) == 2 == len(b):
        return a[0] + b[0], a[1] + b[1]
    return a[0] + b[0], a[1] + b[1], *added(a[2:], b[2:])


def minus(a: Size, b: Size) -> Size:
    if len(a) == 2 == len(b):
        return a[0] - b[0], a[1] - b[1]
    return a[0] - b[0], a[1] - b[1], *added(a[2:], b[2:], -1)


def left(a: Size, b: Size) -> Size:
    """What is left of `a` after `b`, and never less than nothing."""
    if len(a) == 2 == len(b):
        return max(a[0] - b[0], 0), max(a[1] - b[1], 0)
    return greatest(minus(a, b), NOTHING)


def least(a: Size, b: Size) -> Size:
    if len(a) == 2 == len(b):
        return min(a[0], b[0]), min(a[1], b[1])
    return each(min, a, b)


def greatest(a: Size, b: Size) -> Size:
    if len(a) == 2 == len(b):
        return max(a[0], b[0]), max(a[1], b[1])
    return each(max, a, b)


def times(size: Size, factor: float) -> Size:
    if len(size) == 2:
        return int(size[0] * factor), int(size[1] * factor)
    return every(lambda amount: int(amount * factor), size)


def within(a: Size, b: Size) -> bool:
    """Whether `a` fits in `b` by every resource, whatever the calculator."""
    if len(a) == 2 == len(b):
        return a[0] <= b[0] and a[1] <= b[1]
    return all(one <= other for one, other in by_resource(a, b).values())


def each(operation: Callable[[int, int], int], a: Size, b: Size) -> Size:
    return operation(a[0], b[0]), operation(a[1], b[1]), *combined(operation, a[2:], b[2:])


def every(operation: Callable[[int], int], size: Size) -> Size:
    if len(size) == 2:
        return operation(size[0]), operation(size[1])
    return operation(size[0]), operation(size[1]), *mapped(operation, size[2:])


def _up(value: int, step: int) -> int:
    """A custom resource has no step unless a minimum is set for it."""
    return -(-value // step) * step if step else value


def _down(value: int, step: int) -> int:
    if not step:
        return value
    return value // step * step if value >= 0 else -(-value // step * step)


def _quotient(a: float, b: float) -> float:
    """A float division that, like Java's, survives a zero divisor."""
    return f32(a / b) if b else inf * a if a else nan


@lru_cache(maxsize=4096)
def _ratio(a: int, b: int) -> float:
    return _quotient(a if a <= _EXACT else f32(a), b if b <= _EXACT else f32(b)) if a else 0.0


class MemoryCalculator:
    """Hadoop's default: only memory counts, and whatever it rounds has one vcore. `step` is the least allocation."""

    def __init__(self, step: Size) -> None:
        self.step = step

    def compare(self, whole: Size, a: Size, b: Size) -> float:
        """Positive if `a` is the larger part of `whole`, negative if `b` is."""
        return a[0] - b[0]

    def smaller(self, whole: Size, a: Size, b: Size) -> Size:
        return a if a[0] <= b[0] else b

    def larger(self, whole: Size, a: Size, b: Size) -> Size:
        return a if a[0] >= b[0] else b

    def fits(self, size: Size, room: Size) -> bool:
        return size[0] <= room[0]

    def any_positive(self, size: Size) -> bool:
        return size[0] > 0

    def has_room(self, room: Size, size: Size) -> bool:
        """Like `fits`, but blind to a resource of which `size` needs none."""
        return size[0] <= room[0]

    def ratio(self, a: Size, b: Size) -> float:
        return _ratio(a[0], b[0])

    def divide(self, whole: Size, a: Size, b: Size) -> float:
        """The share that `a` has of `whole`, over the share that `b` has."""
        return _ratio(a[0], b[0])

    def round_up(self, size: Size) -> Size:
        mb = size[0] + -size[0] % self.step[0]
        return mb, 1 if mb > 0 else 0

    def round_down(self, size: Size) -> Size:
        mb = size[0] - size[0] % self.step[0] if size[0] >= 0 else _down(size[0], self.step[0])
        return mb, 1 if mb > 0 else 0

    def scale_up(self, size: Size, factor: float) -> Size:
        return self.round_up((truncate(size[0] * factor + 0.5), 0))

    def scale_down(self, size: Size, factor: float) -> Size:
        return self.round_down(times(size, factor))

    def normalize(self, size: Size, maximum: Size) -> Size:
        """The size of the container that an ask for `size` gets."""
        return min(self.round_up(greatest(size, self.step))[0], maximum[0]), 1


class DominantCalculator(MemoryCalculator):
    """Sizes compare by whichever resource is the larger share of the whole, and then by the next."""

    def compare(self, whole: Size, a: Size, b: Size) -> float:
        if whole == NOTHING:
            return (not within(a, b)) - (not within(b, a))
        first, second = _shares(a, whole), _shares(b, whole)
        return (first > second) - (first < second)

    def smaller(self, whole: Size, a: Size, b: Size) -> Size:
        return a if self.compare(whole, a, b) <= 0 else b

    def larger(self, whole: Size, a: Size, b: Size) -> Size:
        return a if self.compare(whole, a, b) >= 0 else b

    def fits(self, size: Size, room: Size) -> bool:
        return within(size, room)

    def any_positive(self, size: Size) -> bool:
        return size[0] > 0 or size[1] > 0 or any(amount > 0 for amount in resources_in(size).values())

    def has_room(self, room: Size, size: Size) -> bool:
        if len(size) > 2:
            return all(not needed or needed <= free for needed, free in by_resource(size, room).values())
        return (not size[0] or size[0] <= room[0]) and (not size[1] or size[1] <= room[1])

    def ratio(self, a: Size, b: Size) -> float:
        if len(a) > 2:
            return max(0.0, *(_ratio(part, whole) for part, whole in by_resource(a, b).values()))
        return max(0.0, _ratio(a[0], b[0]), _ratio(a[1], b[1]))

    def divide(self, whole: Size, a: Size, b: Size) -> float:
        return _quotient(_dominant_share(a, whole), _dominant_share(b, whole))

    def round_up(self, size: Size) -> Size:
        if len(size) > 2:
            return each(_up, size, self.step)
        return _up(size[0], self.step[0]), _up(size[1], self.step[1])

    def round_down(self, size: Size) -> Size:
        if len(size) > 2:
            return each(_down, size, self.step)
        return _down(size[0], self.step[0]), _down(size[1], self.step[1])

    def scale_up(self, size: Size, factor: float) -> Size:
        return self.round_up(every(lambda amount: _ceiling(amount * factor), size))

    def normalize(self, size: Size, maximum: Size) -> Size:
        return least(self.round_up(greatest(size, self.step)), maximum)


Calculator = MemoryCalculator
"""Either calculator."""


def _ceiling(value: float) -> int:
    """Of the nearest 32-bit float, which an absurd setting can make infinite."""
    rounded = f32(value)
    return ceil(rounded) if isfinite(rounded) else truncate(rounded)


def _shares(size: Size, whole: Size) -> tuple[float, ...]:
    """The largest first."""
    if len(whole) > 2:
        return tuple(sorted((part / total for part, total in by_resource(size, whole).values() if total), reverse=True))
    memory = size[0] / whole[0] if whole[0] else inf
    vcores = size[1] / whole[1] if whole[1] else inf
    return (vcores, memory) if vcores > memory else (memory, vcores)


def _dominant_share(size: Size, whole: Size) -> float:
    if len(whole) > 2:
        return max(0.0, *_shares(size, whole))
    return max(0.0, size[0] / whole[0] if whole[0] else 0.0, size[1] / whole[1] if whole[1] else 0.0)
