"""The settings in which the two sides of a what-if differ."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TypedDict

from clew.core.config.capacity.reading import read_config
from clew.core.config.fair.names import ALLOCATIONS, is_fair
from clew.core.config.fair.reading import read_fair_config
from clew.core.config.names_read import only_read
from clew.events.errors import ClewError

_MOST_TESTED = 200
_OF_A_QUEUE = (".schedulingPolicy", ".weight", ".maxAMShare", ".maxRunningApps", "Resources")


class Difference(TypedDict):
    """A value is None where the property is not set."""

    name: str
    baseline: str | None
    whatif: str | None


def differences(before: Mapping[str, str], after: Mapping[str, str], given: Mapping[str, str]) -> list[Difference]:
    """A file spells out defaults that a log leaves unsaid, so what has no effect is left out, unless it was `given`."""
    before, after = only_read(before), only_read(after)
    names = [name for name in sorted(before | after) if not _is_same(before.get(name), after.get(name))]
    if len(names) <= _MOST_TESTED and is_fair(before) == is_fair(after):
        names = [name for name in names if name in given or _has_effect(name, before, after)]
    return [{"name": name, "baseline": before.get(name), "whatif": after.get(name)} for name in names]


def _is_same(one: str | None, other: str | None) -> bool:
    with suppress(ValueError):
        return one == other or float(one or "") == float(other or "")
    return False


def _has_effect(name: str, before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """It must matter on both sides, or else it has only moved between the queues and the cluster's default."""
    with suppress(ClewError):
        sides = (before, after), (after, before)
        return all(_meaning(name, _with(name, one, other)) != _meaning(name, one) for one, other in sides)
    return True


def _meaning(name: str, settings: Mapping[str, str]) -> object:
    """Of an allocation file, only a queue's own elements are looked into."""
    if not is_fair(settings):
        return read_config(settings, check=False)
    path, allocations = name.removeprefix(ALLOCATIONS).rpartition(".")[0], read_fair_config(settings).allocations
    return (
        allocations.queue(path) if name.endswith(_OF_A_QUEUE) and path in allocations.declared else settings.get(name)
    )


def _with(name: str, settings: Mapping[str, str], source: Mapping[str, str]) -> dict[str, str]:
    others = {key: value for key, value in settings.items() if key != name}
    return others | {name: source[name]} if name in source else others
