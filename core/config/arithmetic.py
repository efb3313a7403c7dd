"""Java's arithmetic on sizes. Capacities are 32-bit floats in Hadoop, and their rounding decides whole megabytes."""

import math
import struct
from collections.abc import Collection

from clew.core.state.entities import NOTHING, Size
from clew.core.state.sizes import Custom, added, by_resource, mapped

_pack, _unpack = struct.Struct("f").pack, struct.Struct("f").unpack


def f32(value: float) -> float:
    """The nearest 32-bit float."""
    try:
        nearest: float = _unpack(_pack(value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
    return nearest


def truncate(value: float, bits: int = 64) -> int:
    """Java's cast to an integer: towards zero, saturating, and 0 for NaN."""
    limit = 1 << (bits - 1)
    if -limit < value < limit:
        return int(value)
    return 0 if math.isnan(value) else limit - 1 if value > 0 else -limit


def scale(size: Size, factor: float) -> Size:
    custom = mapped(lambda amount: truncate(amount * factor), size[2:]) if len(size) > 2 else ()
    return truncate(size[0] * factor), truncate(size[1] * factor), *custom


def add_up(sizes: Collection[Size]) -> Size:
    memory_mb = vcores = 0
    custom: Custom = ()
    for size in sizes:
        memory_mb, vcores = memory_mb + size[0], vcores + size[1]
        if len(size) > 2:
            custom = added(custom, size[2:])
    return memory_mb, vcores, *custom


def exceeds(left: Size, right: Size, total: Size, dominant: bool) -> bool:
    """Whether the resource calculator holds `left` to be the larger in a partition of size `total`."""
    if not dominant:
        return left[0] > right[0]
    if total == NOTHING:
        return left != right and all(one >= other for one, other in by_resource(left, right).values())
    return _fractions(left, total) > _fractions(right, total)


def proportion(part: Size, whole: Size, total: Size, dominant: bool) -> float:
    """`part` over `whole` as the resource calculator divides them, and 0 where `whole` is nothing."""
    if not dominant:
        return f32(f32(part[0]) / f32(whole[0])) if whole[0] else 0.0
    below = max(_fractions(whole, total), default=0.0)
    return f32(max(_fractions(part, total)) / below) if below else 0.0


def _fractions(size: Size, total: Size) -> list[float]:
    return sorted((amount / whole for amount, whole in by_resource(size, total).values() if whole), reverse=True)
