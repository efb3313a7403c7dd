"""The moment that a request is about, and which of its figures the events show."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from clew.core.config.arithmetic import Size
from clew.core.lifecycles import ATTEMPT
from clew.core.scheduler.capacity.context import Frame, frame_of
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.scheduler.state import ANYWHERE
from clew.core.state.cluster import ROOT
from clew.core.state.entities import App, Queue, Usage
from clew.core.state.ledger import total
from clew.events.ids import host_and_port
from clew.events.times import utc_text
from clew.replay import moments
from clew.replay.when import Position
from clew.store.reader import END, Reader


class Held(NamedTuple):
    """A page of the books, with None for what the events do not show."""

    allocated: Size | None = None
    reserved: Size | None = None
    pending: Size | None = None
    containers: int | None = None
    reservations: int | None = None
    masters: Size | None = None

    @property
    def used(self) -> Size | None:
        if self.allocated is None or self.reserved is None:
            return None
        return self.allocated[0] + self.reserved[0], self.allocated[1] + self.reserved[1]


class ClusterView:
    """`now` is the time asked for, which can be later than the last event before it."""

    def __init__(self, reader: Reader, position: Position) -> None:
        self.reader = reader
        self.cluster = moments.cluster_at(reader, position)
        self.now = self.cluster.ms if position.ms == END else position.ms
        self.is_run = self.cluster.source == "run"
        self.is_fair = "fair" in (self.cluster.scheduler or "").lower()
        self.saw_start = self.cluster.started is not None
        self.config = None if self.is_fair else config_of(self.cluster)

    @cached_property
    def frame(self) -> Frame | None:
        """None unless both the queues' settings and the cluster's size are known."""
        return frame_of(self.cluster) if self.config and shares_of(self.cluster) else None

    @cached_property
    def tables(self) -> Reader:
        """Sees the applications, attempts and containers of this moment, ended ones included."""
        moments.show(self.reader, self.cluster, ["apps", "attempts", "containers"])
        return self.reader

    @cached_property
    def has_resized(self) -> bool:
        """A change of size throws Hadoop's counts of a queue's containers off, even below zero, so none is served."""
        settled = "SELECT 1 FROM main.resizes WHERE settled <= ? AND requested >= ?"
        since = utc_text(self.cluster.started or 0)
        return bool(self.cluster.resizes or self.reader.value(settled, self.cluster.step, since))

    def container_count(self, held: Held, with_reservations: bool = False) -> int | None:
        if held.containers is None or self.has_resized:
            return None
        return held.containers + (held.reservations or 0) * with_reservations

    @property
    def root(self) -> Queue:
        return self.cluster.queues.get(ROOT) or Queue(ROOT, None, books_known=self.saw_start)

    def held(self, usage: dict[str, Usage], books_known: bool, partition: str | None = None) -> Held:
        """In one partition, or in all."""
        page = total(usage.values()) if partition is None else usage.get(partition, Usage())
        if not books_known:
            return Held()
        return Held(
            None if page.unsized_containers else (page.allocated_mb, page.allocated_vcores),
            None if page.unsized_reservations else (page.reserved_mb, page.reserved_vcores),
            (page.pending_mb, page.pending_vcores) if self.is_run else None,
            page.containers,
            page.reservations,
            None if page.unsized_ams else (page.am_mb, page.am_vcores),
        )

    def scheduled_apps(self) -> Iterator[App]:
        """Those whose current attempt the scheduler holds."""
        if not self.is_fair:
            return (app for app in self.cluster.apps.values() if app.activation)
        live = {attempt.app for attempt in self.cluster.attempts.values() if attempt.state not in ATTEMPT.final}
        return (self.cluster.apps[key] for key in live)

    def pending_containers(self, path: str) -> int | None:
        """In the default partition, to which Hadoop's metrics keep."""
        return self._pending_containers[path] if self.is_run else None

    @cached_property
    def _pending_containers(self) -> Counter[str]:
        counts = Counter[str]()
        for app, claim in self.cluster.rm.scheduler.claims.items():
            asks = [demand.asks.get(ANYWHERE) for demand in claim.demands.values() if not demand.partition]
            for queue in self.cluster.lineage(self.cluster.apps[app].queue):
                counts[queue.id] += sum(ask.count for ask in asks if ask)
        return counts

    def http_address(self, node_id: str | None) -> str | None:
        node = self.cluster.nodes.get(node_id or "")
        return f"{host_and_port(node.id)[0]}:{node.http_port}" if node and node.http_port is not None else None
