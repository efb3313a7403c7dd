"""What an application wants from the scheduler, as far as the events show it."""

from typing import NamedTuple

from clew.core.scheduler.resource_requests import serving_order
from clew.core.scheduler.usage import host_of, size_of
from clew.core.state.entities import ANYWHERE, App, Container, Demand, Node, Size
from clew.events import debug_facts, facts, log_facts
from clew.explain.moment import Moment

SCHEDULING_MS = 10_000
"""Ten heartbeats of every node: whatever could be granted has been."""


class Ask(NamedTuple):
    """Unless `exact`, the size is only one that we try. With `only`, no other node, host or rack will do."""

    app: App
    size: Size
    partition: str
    exact: bool = True
    number: int = 1
    blacklist: frozenset[str] = frozenset()
    only: frozenset[str] | None = None
    grows: str | None = None  # The container of which it is an increase.

    @property
    def queue(self) -> str:
        return self.app.queue or "root"

    @property
    def user(self) -> str:
        return self.app.user or ""

    def takes(self, node: Node) -> bool:
        if not self.blacklist and self.only is None:
            return True
        names = (node.id, host_of(node.id), node.rack)
        return self.blacklist.isdisjoint(names) and (self.only is None or not self.only.isdisjoint(names))


def partition_name(partition: str) -> str:
    return f"partition {partition}" if partition else "the default partition"


def has_asks(moment: Moment) -> bool:
    """Whether the events up to the moment show any application's asks, as a run, polls and DEBUG lines do."""

    def search() -> bool:
        return moment.known.details and moment.latest(None, debug_facts.ASK_LISTED) is not None

    return moment.known.all_asks or moment.known.polls or moment.once("has asks", search)


def outstanding(moment: Moment, app: App, for_am: bool = False) -> list[Ask]:
    """In the order in which a scheduler serves them. There are none unless its asks are known."""
    demands = sorted(app.demands.values(), key=serving_order) if moment.known.asks(app.id) else []
    blacklist = frozenset(app.am_blacklist if for_am else app.blacklist)
    return [
        Ask(app, ask.size, demand.partition, True, ask.count, blacklist, _strict_places(demand), demand.container)
        for demand in demands
        if (ask := demand.asks.get(ANYWHERE)) and ask.count > 0
    ]


def _strict_places(demand: Demand) -> frozenset[str] | None:
    if demand.node:
        return frozenset([demand.node])
    if demand.asks[ANYWHERE].relax:
        return None
    return frozenset(place for place, ask in demand.asks.items() if ask.count > 0 and ask.relax)


def reservations(moment: Moment) -> list[Container]:
    containers = moment.cluster.containers.values()
    return moment.once("reservations", lambda: [one for one in containers if one.state == "RESERVED"])


def reserved_ask(moment: Moment, app: App) -> Ask | None:
    """A reservation is the one trace that an ask leaves in a log."""
    own = [one for one in reservations(moment) if one.app == app.id and one.memory_mb]
    return Ask(app, size_of(own[-1]), own[-1].partition or app.partition) if own else None


def schedulable_ms(moment: Moment, app: App) -> int:
    """For how long its AM could have been granted: since its activation, or the last change of the settings."""
    activated = moment.latest(app.id, facts.APP_ACTIVATED)
    refreshed = moment.once("refreshed", lambda: moment.latest_of(None, log_facts.QUEUES_APPLIED))
    return moment.now - max([moment.waiting_since(app), *(event.ms for event in (activated, refreshed) if event)])


def room_came_free(moment: Moment, under: str = "root") -> bool:
    """Whether a container in this queue has only just ended, so that a heartbeat may yet pass its room on."""
    cluster = moment.cluster
    recent = (one for one in cluster.containers.values() if one.ended and moment.now - one.ended < SCHEDULING_MS)
    return any(f"{cluster.apps[one.app].queue or 'root'}.".startswith(f"{under}.") for one in recent)


def has_every_node(moment: Moment) -> bool:
    """Whether the state has each node that the scheduler counts."""
    return moment.known.all_nodes or moment.known.all_scheduled_nodes


def usable_nodes(moment: Moment, partition: str) -> list[Node]:
    """With those whose state the log does not show."""
    nodes = moment.cluster.nodes.values()
    return [one for one in nodes if one.state in (None, "RUNNING") and one.partition == partition]


def nodes_of(moment: Moment, partition: str) -> list[Node]:
    nodes = moment.cluster.nodes.values()
    return moment.once(
        ("nodes", partition), lambda: [one for one in nodes if one.scheduled and one.partition == partition]
    )
