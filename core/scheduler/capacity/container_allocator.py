"""What one application makes of one node: a container, a reservation, or nothing."""

from typing import Literal

from clew.core.scheduler.capacity import limits
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.java_maps import hash_order, node_hash
from clew.core.scheduler.protocol import Locality
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.state import SchedulerAttempt
from clew.core.scheduler.usage import host_of, reserved, size_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import ANYWHERE, NOTHING, App, Demand, Node, Record, Size

Counters = dict[str, dict[str, list[int]]]
MISSED, DECLINED, RENEWED = range(3)


class Proposal(Record):
    """With `fits` a container, and without it a reservation. `instead_of` is a reservation to give up for it."""

    app: App
    key: str
    size: Size
    locality: Locality
    fits: bool
    instead_of: str | None = None


Pass = Literal["next ask", "next app", "next queue"]
"""Why an offer came to nothing, which decides who is asked next."""


class ContainerAllocator:
    """One node's free room. Offering it changes no state: the counters that it moves are collected in `counters`."""

    def __init__(self, cluster: Cluster, context: SchedulerContext, node: Node, borrowing: bool = False) -> None:
        self.cluster, self.context, self.node, self.borrowing = cluster, context, node, borrowing
        self.scheduler = cluster.rm.scheduler
        self.wanted_partition = "" if borrowing else node.partition
        self.free = minus(size_of(node), node.usage.allocated)
        self.counters: Counters = {}
        self.queue_room = NOTHING
        self.excess = NOTHING  # How far the user is over the limit, which a reservation must make up for.

    def to_app(self, app: App, attempt: SchedulerAttempt) -> Proposal | Pass:
        for key in attempt.keys:
            outcome = self._check(app, attempt, key) or self.to_demand(app, attempt, key, reserving=False)
            if outcome != "next ask":
                return outcome
        return "next app"

    def to_demand(self, app: App, attempt: SchedulerAttempt, key: str, reserving: bool) -> Proposal | Pass:
        """With `reserving`, the node is already reserved for this demand."""
        blacklist = app.am_blacklist if attempt.awaits_am else app.blacklist
        if blacklist and (host_of(self.node.id) in blacklist or self.node.rack in blacklist):
            return "next app"
        counts = self.counts(app, attempt, key)
        counts[MISSED] += 1
        outcome = self._by_locality(app, attempt, key, reserving)
        if reserving:
            return outcome
        if outcome == "next ask":
            counts[MISSED] -= 1
        elif isinstance(outcome, Proposal):
            if outcome.locality == "node" or (
                outcome.locality == "rack" and self.context.config.rack_locality_full_reset
            ):
                counts[MISSED] = 0
            if not self.node.partition:
                counts[DECLINED] = 0
        return outcome

    def counts(self, app: App, attempt: SchedulerAttempt, key: str) -> list[int]:
        counters = self.counters.setdefault(app.id, {})
        if key not in counters:
            counters[key] = list(attempt.counters.get(key, (0, 0, 0)))
        return counters[key]

    def _check(self, app: App, attempt: SchedulerAttempt, key: str) -> Pass | None:
        config, demand = self.context.config, app.demands[key]
        size = demand.asks[ANYWHERE].size
        if self.borrowing and attempt.awaits_am and not config.rm.am_on_non_exclusive:
            return "next app"
        if not config.continue_looking and not self._may_reserve(app, attempt, key, size):
            return "next ask"
        room = self.queue_room
        if attempt.reservations and config.continue_looking:
            room = plus(room, reserved(app.usage, self.node.partition))
        if not self.context.calculator.fits(size, room):
            return "next queue"
        declined = 0
        if config.rm.labels_enabled and not demand.partition:
            counts = self.counts(app, attempt, key)
            declined = counts[DECLINED] = counts[DECLINED] + 1
        if self.borrowing and declined < self.scheduler.nodes:
            return "next app"
        if demand.partition != self.wanted_partition or demand.node not in (None, self.node.id):
            return "next ask"
        return None

    def _by_locality(self, app: App, attempt: SchedulerAttempt, key: str, reserving: bool) -> Proposal | Pass:
        demand = app.demands[key]
        asks, missed = demand.asks, self.counters[app.id][key][MISSED]
        rack = asks.get(self.node.rack or "")
        if rack and rack.count > 0:
            host = asks.get(host_of(self.node.id))
            if host and host.count > 0 and (found := self._propose(app, attempt, key, host.size, "node", reserving)):
                return found
            if not rack.relax:
                return "next ask"
            overdue = missed > limits.rack_delay(self.context, self.scheduler.nodes)
            if overdue and (found := self._propose(app, attempt, key, rack.size, "rack", reserving)):
                return found
        if not asks[ANYWHERE].relax:
            return "next ask"
        if reserving or self._takes_any_node(demand, missed):
            return self._propose(app, attempt, key, asks[ANYWHERE].size, "any", reserving) or "next app"
        return "next app"

    def _takes_any_node(self, demand: Demand, missed: int) -> bool:
        places, wanted = len(demand.asks) - 1, demand.asks[ANYWHERE].count
        return not places or missed > limits.off_switch_delay(self.context, self.scheduler.nodes, wanted, places)

    def _propose(
        self, app: App, attempt: SchedulerAttempt, key: str, size: Size, locality: Locality, reserving: bool
    ) -> Proposal | None:
        calculator = self.context.calculator
        if not calculator.fits(size, size_of(self.node)):
            return None
        fits = calculator.has_room(self.free, size)
        if reserving:
            return Proposal(app, key, size, locality, fits)
        shortfall = calculator.larger(self.context.whole, minus(size, self.queue_room), self.excess)
        short = self.context.config.continue_looking and calculator.any_positive(shortfall)
        if not short and self._may_reserve(app, attempt, key, size):
            return Proposal(app, key, size, locality, fits)
        surplus = self._reservation_covering(attempt, key, shortfall if short else size) if fits else None
        return Proposal(app, key, size, locality, True, surplus) if surplus else None

    def _may_reserve(self, app: App, attempt: SchedulerAttempt, key: str, size: Size) -> bool:
        held = len(attempt.reservations.get(key, ()))
        if not held:
            return True
        wanted, renewals = app.demands[key].asks[ANYWHERE].count, attempt.counters.get(key, (0, 0, 0))[RENEWED]
        queue = self.context.config.queues[app.queue or ROOT]
        return held < limits.reservation_quota(self.context, queue, size, wanted, held, renewals)

    def _reservation_covering(self, attempt: SchedulerAttempt, key: str, size: Size) -> str | None:
        reservations = attempt.reservations.get(key, {})
        for node in hash_order(reservations, node_hash):
            if self.context.calculator.fits(size, size_of(self.cluster.containers[reservations[node]])):
                return reservations[node]
        return None
