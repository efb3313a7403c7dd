"""The table of effects: what each type of event does to the state.

A type has at most one `shared` effect, which holds whoever wrote the event. Around it go the steps of inference, for
events of a real RM, or those of the built-in RM, for events that it decided. From a store's first poll on, the steps
for what was `observed` go around those of inference, as the `detailed` ones do once a DEBUG line or a NodeManager's
has come.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal, TypeVar

from clew.core.state.cluster import Cluster
from clew.events.definition import EventType

D = TypeVar("D")
Effect = Callable[[Cluster, Any, D], None]
"""Takes the event's subject and data. It must neither change nor keep the data."""

Register = Callable[[Effect[D]], Effect[D]]
Phase = Literal["before", "instead", "on"]


class Steps:
    """Decorators that register a step for a type of event."""

    def __init__(self) -> None:
        self.steps = defaultdict[tuple[Phase, str], list[Effect[Any]]](list)

    def on(self, kind: EventType[D]) -> Register[D]:
        """Runs after the shared effect, if there is one."""
        return partial(_add, self.steps["on", kind])

    def before(self, kind: EventType[D]) -> Register[D]:
        return partial(_add, self.steps["before", kind])

    def instead(self, kind: EventType[D]) -> Register[D]:
        """For a line that says less than the shared effect needs. The step completes it, and then makes the change."""
        return partial(_add, self.steps["instead", kind])

    def outside(self, inner: dict[str, Effect[Any]]) -> dict[str, Effect[Any]]:
        base = Steps()
        base.steps.update({("on", kind): [effect] for kind, effect in inner.items()})
        return self.around(base)

    def around(self, base: "Steps") -> dict[str, Effect[Any]]:
        """One function for each stored name. A type with a single step pays for no further call."""
        table = {}
        for kind in {kind for (_, kind), steps in [*base.steps.items(), *self.steps.items()] if steps}:
            middle = self.steps["instead", kind] or base.steps["on", kind]
            table[kind] = reduce(_in_turn, self.steps["before", kind] + middle + self.steps["on", kind])
        return table


def _add(steps: list[Effect[D]], effect: Effect[D]) -> Effect[D]:
    steps.append(effect)
    return effect


def _in_turn(first: Effect[D], second: Effect[D]) -> Effect[D]:
    def both(cluster: Cluster, subject: str | None, data: D) -> None:
        first(cluster, subject, data)
        second(cluster, subject, data)

    return both


def use_details(cluster: Cluster) -> None:
    """From the next event on, the `detailed` steps apply. A plain INFO log pays nothing for them."""
    if not cluster.known.details:
        cluster.known.details, cluster.effects = True, {}


shared, inferred, decided, observed, detailed = Steps(), Steps(), Steps(), Steps(), Steps()
