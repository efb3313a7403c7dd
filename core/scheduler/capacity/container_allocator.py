"""What one application makes of one node: a container, a reservation, or nothing."""

from typing import Literal

from clew.core.config import QueueConfig
from clew.core.config.arithmetic import NOTHING, Size
from clew.core.scheduler.capacity import limits
from clew.core.scheduler.capacity.context import Frame, reserved
from clew.core.scheduler.java_maps import hash_order, node_hash
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.state import ANYWHERE, Claim, Demand
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Container, Node, Record

Locality = Literal["node", "rack", "any"]
Tallies = dict[str, dict[str, list[int]]]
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


def size_of(thing: Container | Node) -> Size:
    return thing.memory_mb or 0, thing.vcores or 0


def host_of(node_id: str) -> str:
    return node_id.rpartition(":")[0]


class Offer:
    """One node's free room. Offering it changes no state: the counters that it moves are collected in `tallies`."""

    def __init__(self, cluster: Cluster, frame: Frame, node: Node, borrowing: bool = False) -> None:
        self.cluster, self.frame, self.node, self.borrowing = cluster, frame, node, borrowing
        self.scheduler = cluster.rm.scheduler
        self.wanted_partition = "" if borrowing else node.partition
        self.free = (node.memory_mb or 0) - node.usage.allocated_mb, (node.vcores or 0) - node.usage.allocated_vcores
        self.tallies: Tallies = {}
        self.queue_room = NOTHING
        self.excess = NOTHING  # How far the user is over the limit, which a reservation must make up for.

    def to_app(self, app: App, claim: Claim, queue: QueueConfig) -> Proposal | Pass:
        for key in claim.keys:
            outcome = self._check(app, claim, queue, key) or self.to_demand(app, claim, queue, key, reserving=False)
            if outcome != "next ask":
                return outcome
        return "next app"

    def to_demand(self, app: App, claim: Claim, queue: QueueConfig, key: str, reserving: bool) -> Proposal | Pass:
        """With `reserving`, the node is already reserved for this demand."""
        blacklist = claim.master_blacklist if claim.awaits_master else claim.blacklist
        if blacklist and (host_of(self.node.id) in blacklist or self.node.rack in blacklist):
            return "next app"
        tally = self.tally(app, claim, key)
        tally[MISSED] += 1
        outcome = self._by_locality(app, claim, queue, key, reserving)
        if reserving:
            return outcome
        if outcome == "next ask":
            tally[MISSED] -= 1
        elif isinstance(outcome, Proposal):
            if outcome.locality == "node" or (
                outcome.locality == "rack" and self.frame.config.rack_locality_full_reset
            ):
                tally[MISSED] = 0
            if not self.node.partition:
                tally[DECLINED] = 0
        return outcome

    def tally(self, app: App, claim: Claim, key: str) -> list[int]:
        tallies = self.tallies.setdefault(app.id, {})
        if key not in tallies:
            tallies[key] = list(claim.tallies.get(key, (0, 0, 0)))
        return tallies[key]

    def _check(self, app: App, claim: Claim, queue: QueueConfig, key: str) -> Pass | None:
        config, demand = self.frame.config, claim.demands[key]
        size = demand.asks[ANYWHERE].size
        if self.borrowing and claim.awaits_master and not config.am_on_non_exclusive:
            return "next app"
        if not config.continue_looking and not self._may_reserve(claim, queue, key, size):
            return "next ask"
        room = self.queue_room
        if claim.reservations and config.continue_looking:
            room = plus(room, reserved(app.usage, self.node.partition))
        if not self.frame.calculator.fits(size, room):
            return "next queue"
        declined = 0
        if config.labels_enabled and not demand.partition:
            tally = self.tally(app, claim, key)
            declined = tally[DECLINED] = tally[DECLINED] + 1
        if self.borrowing and declined < self.scheduler.nodes:
            return "next app"
        if demand.partition != self.wanted_partition or demand.node not in (None, self.node.id):
            return "next ask"
        return None

    def _by_locality(self, app: App, claim: Claim, queue: QueueConfig, key: str, reserving: bool) -> Proposal | Pass:
        demand = claim.demands[key]
        asks, missed = demand.asks, self.tallies[app.id][key][MISSED]
        rack = asks.get(self.node.rack or "")
        if rack and rack.count > 0:
            host = asks.get(host_of(self.node.id))
            if (
                host
                and host.count > 0
                and (found := self._propose(app, claim, queue, key, host.size, "node", reserving))
            ):
                return found
            if not rack.relax:
                return "next ask"
            overdue = missed > limits.rack_delay(self.frame, self.scheduler.nodes)
            if overdue and (found := self._propose(app, claim, queue, key, rack.size, "rack", reserving)):
                return found
        if not asks[ANYWHERE].relax:
            return "next ask"
        if reserving or self._takes_any_node(demand, missed):
            return self._propose(app, claim, queue, key, asks[ANYWHERE].size, "any", reserving) or "next app"
        return "next app"

    def _takes_any_node(self, demand: Demand, missed: int) -> bool:
        places, wanted = len(demand.asks) - 1, demand.asks[ANYWHERE].count
        return not places or missed > limits.off_switch_delay(self.frame, self.scheduler.nodes, wanted, places)

    def _propose(
        self, app: App, claim: Claim, queue: QueueConfig, key: str, size: Size, locality: Locality, reserving: bool
    ) -> Proposal | None:
        calculator = self.frame.calculator
        if not calculator.fits(size, size_of(self.node)):
            return None
        fits = calculator.has_room(self.free, size)
        if reserving:
            return Proposal(app, key, size, locality, fits)
        shortfall = calculator.larger(self.frame.whole, minus(size, self.queue_room), self.excess)
        short = self.frame.config.continue_looking and calculator.any_positive(shortfall)
        if not short and self._may_reserve(claim, queue, key, size):
            return Proposal(app, key, size, locality, fits)
        surplus = self._reservation_covering(claim, key, shortfall if short else size) if fits else None
        return Proposal(app, key, size, locality, True, surplus) if surplus else None

    def _may_reserve(self, claim: Claim, queue: QueueConfig, key: str, size: Size) -> bool:
        held = len(claim.reservations.get(key, ()))
        if not held:
            return True
        wanted, renewals = claim.demands[key].asks[ANYWHERE].count, claim.tallies.get(key, (0, 0, 0))[RENEWED]
        return held < limits.reservation_quota(self.frame, queue, size, wanted, held, renewals)

    def _reservation_covering(self, claim: Claim, key: str, size: Size) -> str | None:
        reservations = claim.reservations.get(key, {})
        for node in hash_order(reservations, node_hash):
            if self.frame.calculator.fits(size, size_of(self.cluster.containers[reservations[node]])):
                return reservations[node]
        return None
