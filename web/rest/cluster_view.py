"""The moment that a request is about, and which of its figures the events show."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from clew.core.scheduler.resource_calculator import plus
from clew.core.state.cluster import ROOT
from clew.core.state.entities import ANYWHERE, App, Queue, Size, Usage
from clew.core.state.ledger import total
from clew.events.ids import host_and_port
from clew.events.text.times import utc_text
from clew.explain.grouping import grouped
from clew.explain.moment import Moment
from clew.replay import moments
from clew.replay.when import Position
from clew.store.reader import END, Reader


class KnownUsage(NamedTuple):
    """What a queue, user, application or node holds, with None for what the events do not show."""

    allocated: Size | None = None
    reserved: Size | None = None
    pending: Size | None = None
    containers: int | None = None
    reservations: int | None = None
    ams: Size | None = None

    @property
    def used(self) -> Size | None:
        if self.allocated is None or self.reserved is None:
            return None
        return plus(self.allocated, self.reserved)


class ClusterView:
    """`now` is the time asked for, which can be later than the last event before it."""

    def __init__(self, reader: Reader, position: Position) -> None:
        self.cluster = moments.cluster_at(reader, position)
        self.moment = Moment(reader, self.cluster)
        self.now = self.cluster.ms if position.ms == END else position.ms
        self.known = self.cluster.known
        self.is_fair = self.cluster.scheduler == "fair"

    @cached_property
    def tables(self) -> Moment:
        """Sees the applications, attempts and containers of this moment, ended ones included."""
        moments.show(self.moment.reader, self.cluster, ["apps", "attempts", "containers"])
        return self.moment

    @cached_property
    def has_resized(self) -> bool:
        """A change of size throws Hadoop's counts of a queue's containers off, even below zero, so none is served."""
        settled = "SELECT 1 FROM main.resizes WHERE settled <= ? AND requested >= ?"
        since = utc_text(self.cluster.started or 0)
        return bool(self.cluster.resizes or self.moment.reader.value(settled, self.cluster.step, since))

    def container_count(self, usage: KnownUsage, with_reservations: bool = False) -> int | None:
        if usage.containers is None or self.has_resized:
            return None
        return usage.containers + (usage.reservations or 0) * with_reservations

    @cached_property
    def children(self) -> dict[str | None, list[Queue]]:
        return grouped(self.cluster.queues.values(), lambda queue: queue.parent)

    @property
    def root(self) -> Queue:
        return self.cluster.queues.get(ROOT) or Queue(ROOT, None, books_known=self.known.all_apps)

    def usage(self, usage: dict[str, Usage], books_known: bool, partition: str | None = None) -> KnownUsage:
        """In one partition, or in all."""
        own = total(usage.values()) if partition is None else usage.get(partition, Usage())
        if not books_known:
            return KnownUsage()
        return KnownUsage(
            None if own.unsized_containers else own.allocated,
            None if own.unsized_reservations else own.reserved,
            own.pending if self.known.all_asks else None,
            own.containers,
            own.reservations,
            None if own.unsized_ams else own.am,
        )

    def scheduled_apps(self) -> Iterator[App]:
        """Those whose current attempt the scheduler holds."""
        return (app for app in self.cluster.apps.values() if app.activation)

    def pending_containers(self, path: str) -> int | None:
        """In the default partition, to which Hadoop's metrics keep."""
        return self._pending_containers[path] if self.known.all_asks else None

    @cached_property
    def _pending_containers(self) -> Counter[str]:
        counts = Counter[str]()
        for app in self.cluster.apps.values():
            asks = [demand.asks.get(ANYWHERE) for demand in app.demands.values() if not demand.partition]
            for queue in self.cluster.lineage(app.queue):
                counts[queue.id] += sum(ask.count for ask in asks if ask)
        return counts

    def http_address(self, node_id: str | None) -> str | None:
        node = self.cluster.nodes.get(node_id or "")
        return f"{host_and_port(node.id)[0]}:{node.http_port}" if node and node.http_port is not None else None
