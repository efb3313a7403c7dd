"""Which scheduler a cluster has. Each is loaded on first use, so a command that reads no limit starts sooner."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from clew.core.config.fair.names import is_fair
from clew.core.fold.effects import Effect, decided
from clew.core.scheduler.protocol import Limits, Scheduler
from clew.core.state.cluster import Cluster
from clew.events.definition import D, EventType


@cache
def schedulers() -> Mapping[str | None, Scheduler]:
    """By the name in `rm.started`."""
    from clew.core.scheduler.capacity import scheduler as capacity
    from clew.core.scheduler.fair import scheduler as fair

    return {"capacity": capacity, "fair": fair}


def scheduler_name(properties: Mapping[str, str]) -> str:
    """The one that the built-in RM runs. `unmodelled` warns of settings that name a third."""
    return "fair" if is_fair(properties) else "capacity"


def scheduler_of(cluster: Cluster) -> Scheduler:
    return schedulers()[cluster.scheduler]


def limits_of(cluster: Cluster) -> Limits:
    """Under a third scheduler, the CapacityScheduler's settings are unknown, and so is each limit."""
    if cluster.scheduler == "fair":
        from clew.core.scheduler.fair import current_limits as fair

        return fair
    from clew.core.scheduler.capacity import current_limits

    return current_limits


class SchedulerEffects(NamedTuple):
    """Registers a scheduler's effects for the facts that other schedulers emit too."""

    name: str

    def on(self, kind: EventType[D]) -> Callable[[Effect[D]], None]:
        def register(effect: Effect[D]) -> None:
            @decided.on(kind)
            def if_in_use(cluster: Cluster, subject: str | None, data: D) -> None:
                if cluster.scheduler == self.name:
                    effect(cluster, subject, data)

        return register
