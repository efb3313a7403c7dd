"""Narrows settings to those that clew reads. A site file may hold credentials under any name, so no other is stored."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from clew.core.config.catalogue import is_read
from clew.core.config.properties import variables_in

Value = TypeVar("Value", bound=str | None)


def names_read(*settings: Mapping[str, str | None]) -> set[str]:
    """Those of the catalogue, and the `${variables}` in their values, at any depth."""
    found: set[str] = set()
    added = {name for some in settings for name in some if is_read(name)}
    while added:
        found |= added
        added = _variables(some.get(name) for some in settings for name in added.intersection(some)) - found
    return found


def only_read(given: Mapping[str, Value], *others: Mapping[str, str | None]) -> dict[str, Value]:
    """`others` are settings that hold beside the given ones, and may use them as variables."""
    names = names_read(given, *others)
    return {name: value for name, value in given.items() if name in names}


def _variables(values: Iterable[str | None]) -> set[str]:
    return {name for value in values if value for name in variables_in(value)}
