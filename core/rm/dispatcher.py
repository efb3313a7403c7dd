"""One command and all that follows from it."""

from collections import deque
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

from clew.core.fold.apply import apply
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Attempt, Entity, Node
from clew.events.shapes import Data

Timed = tuple[int, str, str | None, Data]
"""An event's time, type, subject and data."""

Reply = dict[str, Any]
Arguments = ParamSpec("Arguments")

_STATE_FACTS: dict[type[Entity], str] = {App: "app.state", Attempt: "attempt.state", Node: "node.state"}


class Dispatcher:
    """The deciding code reads `cluster`, and changes it only by emitting a fact."""

    __slots__ = ("cluster", "events", "ms", "postponed")

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.ms = cluster.ms
        self.events: list[Timed] = []
        self.postponed: deque[Callable[[], None]] = deque()

    def emit(self, kind: str, subject: str | None, data: Data) -> None:
        cluster = self.cluster
        apply(cluster, cluster.step + 1, self.ms, kind, subject, data)
        self.events.append((self.ms, kind, subject, data))

    def move(self, entity: App | Attempt | Node, trigger: str, new: str, **details: object) -> None:
        """What has been forgotten, or has ended and comes back, is new to this RM."""
        old = "NEW" if trigger in ("START", "STARTED", "RECOVER") else entity.state or "NEW"
        self.emit(_STATE_FACTS[type(entity)], entity.id, {"old": old, "new": new, "trigger": trigger, **details})

    def later(
        self,
        step: Callable[Concatenate["Dispatcher", Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        """Hadoop's parts talk through one first-in, first-out queue, and the order in it shows in the results."""
        self.postponed.append(lambda: step(self, *args, **kwargs))
