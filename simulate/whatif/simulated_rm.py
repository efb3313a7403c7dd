"""The built-in RM on a virtual clock, with a queue of the simulators' next actions."""

import heapq
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, TypeVarTuple

from clew.core.rm.dispatcher import Reply
from clew.core.rm.resource_manager import ResourceManager
from clew.core.state.cluster import Cluster
from clew.events.definition import D, DataOf, EventType
from clew.events.shapes import Timed, draft

Arguments = TypeVarTuple("Arguments")
Listener = Callable[[Sequence[Timed]], None]


class SimulatedRM:
    """No actor acts before `opening_ms`, so that until then what was already running can be put in place."""

    def __init__(self, cluster: Cluster, start_ms: int, opening_ms: int) -> None:
        self.cluster, self.now, self.opening_ms = cluster, start_ms, opening_ms
        self.listeners: list[Listener] = []
        self._manager = ResourceManager(cluster)
        self._pending: list[tuple[int, int, Callable[..., object], tuple[Any, ...]]] = []
        self._sequence = count()

    def at(self, ms: int, action: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
        heapq.heappush(self._pending, (max(ms, self.now, self.opening_ms), next(self._sequence), action, arguments))

    def send(self, kind: EventType[D], data: DataOf[D]) -> Reply:
        return self.execute((self.now, *draft(kind, None, data)))

    def execute(self, command: Timed) -> Reply:
        """Listeners may schedule actions, but send nothing themselves."""
        _, op, _, data = command
        reply, events = self._manager.execute(self.now, op, data)
        for listener in self.listeners:
            listener(events)
        return reply

    def idle(self, until_ms: int) -> None:
        """Lets the timers fire, and nothing else."""
        while timer := self._manager.due(until_ms):
            self.now = max(self.now, timer[0])
            self.execute(timer)
        self.now = until_ms

    def advance(self, until_ms: int) -> bool:
        """Lets the next timer fire or the next actor act, unless neither is due by then."""
        next_ms = min(self._pending[0][0], until_ms) if self._pending else until_ms
        if self.cluster.started is not None and (timer := self._manager.due(next_ms)):
            self.now = max(self.now, timer[0])
            self.execute(timer)
        elif self._pending and self._pending[0][0] <= until_ms:
            self.now, _, action, arguments = heapq.heappop(self._pending)
            action(*arguments)
        else:
            return False
        return True
