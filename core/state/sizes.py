"""Sizes with custom resources such as `yarn.io/gpu`, and the fields in which events state them.

A size is megabytes and vcores, followed by the name and the amount of each other resource that is not 0, in order of
name: `(4096, 1, "yarn.io/gpu", 2)`. So equal sizes compare and hash alike, and most clusters have only pairs.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, cast

from clew.events import fields

Custom = tuple[int | str, ...]
if TYPE_CHECKING:
    Size = tuple[int, int, *Custom]
else:  # msgspec reads no tuple with a fixed start and an open end.
    Size = Custom


def packed(resources: Mapping[str, int] | None) -> Custom:
    """What follows the megabytes and the vcores of a size."""
    return tuple(part for entry in sorted(resources.items()) if entry[1] for part in entry) if resources else ()


def unpacked(custom: Custom) -> dict[str, int]:
    return cast("dict[str, int]", dict(zip(custom[::2], custom[1::2], strict=True)))


def combined(operation: Callable[[int, int], int], a: Custom, b: Custom) -> Custom:
    first, second = unpacked(a), unpacked(b)
    return packed({name: operation(first.get(name, 0), second.get(name, 0)) for name in first | second})


def mapped(operation: Callable[[int], int], custom: Custom) -> Custom:
    return packed({name: operation(amount) for name, amount in unpacked(custom).items()})


def added(a: Custom, b: Custom, count: int = 1) -> Custom:
    """`a`, and `count` of `b`."""
    return combined(lambda one, other: one + count * other, a, b) if b else a


def resources_in(size: Size) -> dict[str, int]:
    """The custom ones."""
    return unpacked(size[2:])


def by_resource(*sizes: Size) -> dict[str, tuple[int, ...]]:
    """For each resource that any of the sizes has, by Hadoop's name for it, the amount in each."""
    custom = [resources_in(size) for size in sizes]
    names = sorted({name for resources in custom for name in resources})
    usual = {"memory-mb": tuple(size[0] for size in sizes), "vcores": tuple(size[1] for size in sizes)}
    return usual | {name: tuple(resources.get(name, 0) for resources in custom) for name in names}


def size_with(memory_mb: int, vcores: int, resources: Mapping[str, int] | None) -> Size:
    return (memory_mb, vcores, *packed(resources)) if resources else (memory_mb, vcores)


def size_from(amounts: Mapping[str, int]) -> Size:
    """From amounts by Hadoop's names."""
    custom = {name: amount for name, amount in amounts.items() if name not in ("memory-mb", "vcores")}
    return size_with(amounts.get("memory-mb", 0), amounts.get("vcores", 0), custom)


def stated_size(data: fields.Size) -> Size:
    return size_with(data["memory_mb"], data["vcores"], data.get("resources"))


def size_fields(size: Size, **before: object) -> Any:
    """The data of an event: the fields in `before`, and then those of a `fields.Size`. mypy cannot join the two."""
    before["memory_mb"], before["vcores"] = size[0], size[1]
    if len(size) > 2:
        before["resources"] = resources_in(size)
    return before


def stored_size(size: Size) -> fields.SizeList:
    return (size[0], size[1]) if len(size) == 2 else (size[0], size[1], resources_in(size))


def listed_size(stored: fields.SizeList) -> Size:
    return size_with(stored[0], stored[1], stored[2] if len(stored) == 3 else None)


def hadoop_text(size: Size) -> str:
    custom = "".join(f", {name}: {amount}" for name, amount in resources_in(size).items())
    return f"<memory:{size[0]}, vCores:{size[1]}{custom}>"
