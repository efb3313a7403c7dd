"""Shares with legacy queue mode off, where siblings may mix absolute resources, percentages and weights.

Each resource is divided on its own. Absolute amounts are served first, percentages divide what they leave, and
weights divide the rest. The order of the multiplications is Hadoop's, since it shows in the rounding.
"""

import math
from collections.abc import Iterator

from clew.core.config.arithmetic import f32
from clew.core.config.capacity.model import QueueCapacities, Share, Unit, Vector
from clew.core.state.entities import Size
from clew.core.state.sizes import by_resource, size_from

_PRECEDENCE: tuple[Unit, ...] = ("absolute", "percent", "weight")


def divide_by_vectors(parent: Share, children: dict[str, QueueCapacities], total: Size) -> dict[str, tuple[Size, Size]]:
    """The guarantee and the maximum of each child that has a capacity."""
    guarantees: dict[str, dict[str, int]] = {}
    maxima: dict[str, dict[str, int]] = {}
    for resource, amounts in by_resource(parent.guaranteed, parent.maximum, total).items():
        starved = {path for path, own in guarantees.items() if not own["memory-mb"]}
        for path, guaranteed, maximum in _divide(resource, amounts, children, starved):
            guarantees.setdefault(path, {})[resource], maxima.setdefault(path, {})[resource] = guaranteed, maximum
    return {path: (size_from(guarantees[path]), size_from(maxima[path])) for path in guarantees}


def _entry(vector: Vector | None, resource: str) -> tuple[float, Unit]:
    return (vector.get(resource) or vector.get("*") if vector else None) or (0.0, "absolute")


def _divide(
    resource: str, of_parent: tuple[int, ...], children: dict[str, QueueCapacities], starved: set[str]
) -> Iterator[tuple[str, int, int]]:
    available, ceiling, cluster = of_parent
    entries = {path: _entry(child.vector, resource) for path, child in children.items() if child.vector}
    left = available
    for unit in _PRECEDENCE:
        amounts = {path: amount for path, (amount, written_in) in entries.items() if written_in == unit}
        pool, asked = left, sum(amounts.values())
        for path, amount in amounts.items():
            maximum = _maximum(children[path], resource, ceiling, cluster)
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


def _maximum(child: QueueCapacities, resource: str, ceiling: int, cluster: int) -> int:
    amount, unit = _entry(child.max_vector, resource)
    if unit == "percent" and cluster:
        amount = cluster * (ceiling / cluster * amount / 100)
    return min(math.floor(amount), ceiling) or ceiling
