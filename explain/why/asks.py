"""What an application wants from the scheduler, as far as the events show it."""

from functools import reduce
from typing import NamedTuple

from clew.core.config.arithmetic import Size
from clew.core.scheduler.capacity.container_allocator import host_of, size_of
from clew.core.scheduler.capacity.context import Frame
from clew.core.scheduler.resource_calculator import greatest, least
from clew.core.scheduler.state import ANYWHERE, Demand
from clew.core.state.entities import App, Container, Node
from clew.explain.moment import Moment

PREFIX = "yarn.scheduler.capacity."


class Ask(NamedTuple):
    """Unless `exact`, the size is only one that we try. With `only`, no other node, host or rack will do."""

    app: App
    size: Size
    partition: str
    exact: bool = True
    number: int = 1
    avoided: frozenset[str] = frozenset()
    only: frozenset[str] | None = None
    grows: str | None = None  # The container of which it is an increase.

    @property
    def queue(self) -> str:
        return self.app.queue or "root"

    @property
    def user(self) -> str:
        return self.app.user or ""

    def takes(self, node: Node) -> bool:
        if not self.avoided and self.only is None:
            return True
        names = (node.id, host_of(node.id), node.rack)
        return self.avoided.isdisjoint(names) and (self.only is None or not self.only.isdisjoint(names))


def amount(frame: Frame, size: Size) -> str:
    """With vcores only where the scheduler counts them."""
    vcores = f" and {size[1]} vcore{'' if size[1] == 1 else 's'}" if frame.config.dominant else ""
    return f"{size[0]} MB{vcores}"


def needs(frame: Frame, ask: Ask) -> str:
    return amount(frame, ask.size) if ask.exact else f"at least {amount(frame, ask.size)}"


def partition_name(partition: str) -> str:
    return f"partition {partition}" if partition else "the default partition"


def property_name(queue: str, partition: str, name: str) -> str:
    return f"{PREFIX}{queue}.{f'accessible-node-labels.{partition}.' if partition else ''}{name}"


def outstanding(moment: Moment, app: App) -> list[Ask]:
    """Only a run knows them. They are in the order in which the scheduler serves them."""
    claim = moment.cluster.rm.scheduler.claims.get(app.id)
    if claim is None:
        return []
    avoided = frozenset(claim.master_blacklist if claim.awaits_master else claim.blacklist)
    return [
        Ask(app, ask.size, demand.partition, True, ask.count, avoided, _strict_places(demand), demand.container)
        for demand in map(claim.demands.__getitem__, claim.keys)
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


def master_ask(moment: Moment, frame: Frame, app: App) -> Ask:
    if app.am_mb:
        return Ask(app, (app.am_mb, app.am_vcores or 1), app.partition)
    return reserved_ask(moment, app) or Ask(app, frame.calculator.step, app.partition, exact=False)


def nodes_of(moment: Moment, partition: str) -> list[Node]:
    nodes = moment.cluster.nodes.values()
    return moment.once(
        ("nodes", partition), lambda: [one for one in nodes if one.scheduled and one.partition == partition]
    )


def largest_ask(moment: Moment, frame: Frame, app: App) -> Ask:
    """The RM refuses an ask above the maximum allocation, which it lowers to the size of the largest node."""
    sizes = moment.once(("sizes", app.partition), lambda: set(map(size_of, nodes_of(moment, app.partition))))
    mb, vcores = frame.config.queues[app.queue or "root"].maximum_allocation
    if sizes and moment.cluster.started is not None:
        mb, vcores = least((mb, vcores), reduce(greatest, sizes))
    return Ask(app, (mb, vcores if frame.config.dominant else 1), app.partition)
