"""The table of effects: what each type of event does to the state.

A type has at most one `shared` effect, which holds whoever wrote the event. Around it go the steps of inference, for
events of a real RM, or those of the built-in RM, for events that it decided.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

from clew.core.state.cluster import Cluster

E = TypeVar("E")
Effect = Callable[[Cluster, Any, E], None]
"""Takes the event's subject and data. It must neither change nor keep the data."""

Register = Callable[[Effect[E]], Effect[E]]


class Steps:
    def __init__(self) -> None:
        self._before, self._instead, self._after = (defaultdict[str, list[Effect[Any]]](list) for _ in range(3))

    def on(self, event: type[E]) -> Register[E]:
        """Runs after the shared effect, if there is one."""
        return _adding_to(self._after[name_of(event)])

    def before(self, event: type[E]) -> Register[E]:
        return _adding_to(self._before[name_of(event)])

    def instead(self, event: type[E]) -> Register[E]:
        """For a line that says less than the shared effect needs. The step calls that once it knows enough."""
        return _adding_to(self._instead[name_of(event)])

    def around(self, base: "Steps") -> dict[str, Effect[Any]]:
        """One function for each stored name. A type with a single step pays for no further call."""
        table = {}
        for name in {*base._after, *self._before, *self._instead, *self._after}:
            middle = self._instead.get(name) or base._after.get(name, [])
            table[name] = reduce(_in_turn, [*self._before.get(name, []), *middle, *self._after.get(name, [])])
        return table


def name_of(event: Any) -> str:
    return event if isinstance(event, str) else str(event.stored_name)


def _adding_to(steps: list[Effect[Any]]) -> Register[Any]:
    def register(effect: Effect[Any]) -> Effect[Any]:
        steps.append(effect)
        return effect

    return register


def _in_turn(first: Effect[E], second: Effect[E]) -> Effect[E]:
    def both(cluster: Cluster, subject: str | None, data: E) -> None:
        first(cluster, subject, data)
        second(cluster, subject, data)

    return both


shared, inferred, decided = Steps(), Steps(), Steps()
