"""One command and all that follows from it."""

from collections import deque
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

from clew.core.fold.apply import apply
from clew.core.lifecycles import APP, ATTEMPT, NODE, Condition, Lifecycle
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Attempt, Entity, Node
from clew.events import facts
from clew.events.definition import D, DataOf, EventType
from clew.events.shapes import Timed
from clew.events.states import AppTrigger, AttemptTrigger, NodeTrigger

Reply = dict[str, Any]
Arguments = ParamSpec("Arguments")

_MACHINES: dict[type[Entity], tuple[Lifecycle, EventType[Any]]] = {
    App: (APP, facts.APP_STATE),
    Attempt: (ATTEMPT, facts.ATTEMPT_STATE),
    Node: (NODE, facts.NODE_STATE),
}


class Dispatcher:
    """The deciding code reads `cluster`, and changes it only by emitting a fact."""

    __slots__ = ("cluster", "events", "ms", "postponed")

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.ms = cluster.ms
        self.events: list[Timed] = []
        self.postponed: deque[Callable[[], None]] = deque()

    def emit(self, kind: EventType[D], subject: str | None, data: DataOf[D]) -> None:
        cluster = self.cluster
        fields: Any = data
        apply(cluster, cluster.step + 1, self.ms, kind, subject, fields)
        self.events.append((self.ms, kind, subject, fields))

    def fire(
        self,
        entity: App | Attempt | Node,
        trigger: AppTrigger | AttemptTrigger | NodeTrigger,
        *conditions: Condition,
        **details: str,
    ) -> None:
        """The lifecycle gives the next state. What was forgotten, or has ended and comes back, is new to this RM."""
        lifecycle, kind = _MACHINES[type(entity)]
        old = "NEW" if trigger in ("START", "STARTED", "RECOVER") else entity.state or "NEW"
        new = lifecycle.next_state(old, trigger, conditions)
        self.emit(kind, entity.id, {"old": old, "new": new, "trigger": trigger, **details})

    def later(
        self,
        step: Callable[Concatenate["Dispatcher", Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        """Hadoop's parts talk through one first-in, first-out queue, and the order in it shows in the results."""
        self.postponed.append(lambda: step(self, *args, **kwargs))
