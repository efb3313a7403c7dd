"""Shares with legacy queue mode off, where siblings may mix absolute resources, percentages and weights.

Each resource is divided on its own. Absolute amounts are served first, percentages divide what they leave, and
weights divide the rest. The order of the multiplications is Hadoop's, since it shows in the rounding.
"""

import math
from collections.abc import Iterator

from clew.core.config.arithmetic import f32
from clew.core.config.capacity.model import QueueCapacities, Share, Unit
from clew.core.state.entities import Size

_PRECEDENCE: tuple[Unit, ...] = ("absolute", "percent", "weight")
_MEMORY, _VCORES = 0, 1


def divide_by_vectors(parent: Share, children: dict[str, QueueCapacities], total: Size) -> dict[str, tuple[Size, Size]]:
    """The guarantee and the maximum of each child that has a capacity."""
    memory = {path: amounts for path, *amounts in _divide(_MEMORY, parent, children, total, set())}
    starved = {path for path, (guaranteed, _) in memory.items() if not guaranteed}
    return {
        path: ((memory[path][0], guaranteed), (memory[path][1], maximum))
        for path, guaranteed, maximum in _divide(_VCORES, parent, children, total, starved)
    }


def _divide(
    resource: int, parent: Share, children: dict[str, QueueCapacities], total: Size, starved: set[str]
) -> Iterator[tuple[str, int, int]]:
    available, cluster = parent.guaranteed[resource], total[resource]
    entries = {path: child.vector[resource] for path, child in children.items() if child.vector}
    left = available
    for unit in _PRECEDENCE:
        amounts = {path: amount for path, (amount, written_in) in entries.items() if written_in == unit}
        pool, asked = left, sum(amounts.values())
        for path, amount in amounts.items():
            maximum = _maximum(children[path], resource, parent.maximum[resource], cluster)
            wanted = 0 if path in starved else _guarantee(unit, amount, asked, pool, available, cluster)
            guaranteed = min(wanted, maximum, left)
            left -= guaranteed
            yield path, guaranteed, maximum


def _guarantee(unit: Unit, amount: float, asked: float, pool: int, available: int, cluster: int) -> int:
    if not (amount and available and cluster):
        return 0
    if unit == "absolute":
        return math.floor((f32(f32(available) / f32(asked)) if available < asked else 1.0) * amount)
    fraction = available / cluster * (pool / available)
    if unit == "percent":
        return math.floor(cluster * (fraction * amount / 100))
    return pool if amount == asked else math.floor(cluster * (fraction * (amount / asked)) + 0.5)


def _maximum(child: QueueCapacities, resource: int, ceiling: int, cluster: int) -> int:
    amount, unit = child.max_vector[resource] if child.max_vector else (0.0, "absolute")
    if unit == "percent" and cluster:
        amount = cluster * (ceiling / cluster * amount / 100)
    return min(math.floor(amount), ceiling) or ceiling
