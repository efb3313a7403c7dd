"""What the FairScheduler does with a node that has just sent a heartbeat."""

from collections.abc import Collection, Iterator
from functools import reduce

from clew.core.config.arithmetic import exceeds, scale
from clew.core.scheduler.fair import limits, policies, update
from clew.core.scheduler.fair.context import (
    allocated,
    app_as_rival,
    asked_for,
    free_in,
    held_by_ams,
    queue_as_rival,
    settings_of,
    whole_of,
)
from clew.core.scheduler.protocol import Allocate, Emitter, Locality, Reserve, Unreserve
from clew.core.scheduler.resource_calculator import least, left, minus, plus, within
from clew.core.scheduler.state import key_of
from clew.core.scheduler.usage import host_of, size_of
from clew.core.state.cluster import ROOT
from clew.core.state.entities import ANYWHERE, NOTHING, App, Ask, Container, Demand, Node, Size
from clew.events import facts, fair_facts
from clew.events.ids import app_of_attempt

_NO_ASK = Ask(0, NOTHING, True)
_LEVELS: tuple[Locality, ...] = ("node", "rack", "any")

Decision = Allocate | Reserve | Unreserve


def schedule(dispatcher: Emitter, node: Node) -> Iterator[Decision]:
    cluster = dispatcher.cluster
    claimed = node.reservation or cluster.rm.scheduler.fair.nodes[node.id].preempted_for
    if not claimed and asked_for(cluster.queues[ROOT].usage) == NOTHING:
        return
    for decision in _Offer(dispatcher, node).decisions():
        yield decision
        if isinstance(decision, Allocate) and decision.app.activation == "pending":
            dispatcher.emit(facts.APP_ACTIVATED, decision.app.id, {})


class _Offer:
    def __init__(self, dispatcher: Emitter, node: Node) -> None:
        self.dispatcher, self.cluster, self.node = dispatcher, dispatcher.cluster, node
        self.scheduler, self.state = self.cluster.rm.scheduler, self.cluster.rm.scheduler.fair
        self.config, self.whole = settings_of(self.cluster), whole_of(self.cluster)
        self.cluster_free = free_in(self.cluster)  # Hadoop does not refresh this within a heartbeat.

    def decisions(self) -> Iterator[Decision]:
        """First come those for whom containers were preempted here, then the node's reservation, then the queues."""
        yield from self._to_starved()
        if reservation := self.cluster.containers.get(self.node.reservation or ""):
            app, key = self.cluster.apps[reservation.app], key_of(reservation)
            if self._suits(app.demands.get(key), self._room(app)) and not self._is_over_am_limit(app):
                yield from self._to_reservation(app, key, reservation)
                return
            yield Unreserve(reservation.id)
        if self.config.locality_thresholds or self._is_of_any_use():
            yield from self._to_queues()

    @property
    def free(self) -> Size:
        return minus(size_of(self.node), self.node.usage.allocated)

    def _to_starved(self) -> Iterator[Decision]:
        claims = self.state.nodes[self.node.id].preempted_for
        for attempt in [attempt for attempt in claims if not self._is_still_starved(attempt)]:
            self.dispatcher.emit(fair_facts.PREEMPTION_LAPSED, self.node.id, {"attempt": attempt})
        for attempt, owed in list(claims.items()):
            app = self.cluster.apps[app_of_attempt(attempt)]
            while owed != NOTHING and isinstance(grant := self._to_app(app, self._room(app)), Allocate):
                yield grant
                owed = left(owed, grant.size)

    def _is_still_starved(self, attempt: str) -> bool:
        app = self.cluster.apps.get(app_of_attempt(attempt))
        if app is None or app.id not in self.state.apps or self.scheduler.attempts[app.id].id != attempt:
            return False
        return self._is_starved(app) and update.starvation(self.cluster, app.id) != NOTHING

    def _to_reservation(self, app: App, key: str, reservation: Container) -> Iterator[Decision]:
        if within(size_of(reservation), self.free) and (found := self._by_locality(app, key)):
            grant = self._grant(app, key, *found)
            if isinstance(grant, Allocate):
                yield Allocate(app, key, grant.size, grant.locality, reservation.id)

    def _is_of_any_use(self) -> bool:
        """Whether some ask fits here or could reserve. In a full cluster that spares sorting the queues."""
        apps, (free_mb, free_vcores) = self.cluster.apps, self.free[:2]
        for path, queue in self.state.queues.items():
            policy = self.config.allocations.queue(path).policy
            for app in map(apps.__getitem__, queue.runnable):
                for demand in app.demands.values():
                    for ask in demand.asks.values():
                        if ask.size[0] <= free_mb and ask.size[1] <= free_vcores:
                            return True
                if app.demands and update.is_starved(self.state.apps[app.id], app, policy, self.whole):
                    return True
        return False

    def _is_starved(self, app: App) -> bool:
        policy = self.config.allocations.queue(app.queue or ROOT).policy
        return update.is_starved(self.state.apps[app.id], app, policy, self.whole)

    def _to_queues(self) -> Iterator[Decision]:
        """With `assignmultiple`, it goes on until more than half of what was free is given, or for `max.assign`."""
        config, half, given, count = self.config, scale(self.free, 0.5), NOTHING, 0
        while self.node.reservation is None and (grant := self._to_queue(ROOT, self._room_in(ROOT))):
            yield grant
            given, count = plus(given, grant.size), count + 1
            goes_on = within(given, half) if config.dynamic_max_assign else not 0 < config.max_assign <= count
            if not (config.assign_multiple and goes_on):
                return

    def _to_queue(self, path: str, room: Size) -> Allocate | Reserve | None:
        cluster, queue, noted = self.cluster, self.config.allocations.queue(path), self.state.queues[path]
        room = least(room, self._room_in(path))
        if not within(NOTHING, room):
            return None
        if noted.leaf:
            # An application is passed over until an update has seen that it wants something.
            rivals = [app_as_rival(cluster, app) for app in noted.runnable if self.scheduler.attempts[app].keys]
            order = policies.in_order(queue.policy, [one for one in rivals if one.demand != one.used], self.whole)
            apps = (cluster.apps[app] for app in order)
            grants = (self._to_app(app, room) for app in apps if not self._is_blacklisted(app))
        else:
            asking = [child for child in noted.children if asked_for(cluster.queues[child].usage) != NOTHING]
            rivals = [queue_as_rival(cluster, child, self.whole) for child in asking]
            grants = (self._to_queue(child, room) for child in policies.in_order(queue.policy, rivals, self.whole))
        return next(filter(None, grants), None)

    def _room_in(self, path: str) -> Size:
        maximum = limits.max_share(self.config.allocations.queue(path), self.whole)
        return minus(maximum, allocated(self.cluster.queues[path].usage))

    def _room(self, app: App) -> Size:
        return reduce(least, map(self._room_in, limits.lineage(app.queue or ROOT)))

    def _is_blacklisted(self, app: App) -> bool:
        blacklist = app.am_blacklist if self.scheduler.attempts[app.id].awaits_am else app.blacklist
        return host_of(self.node.id) in blacklist or self.node.rack in blacklist

    def _is_over_am_limit(self, app: App) -> bool:
        keys, path = self.scheduler.attempts[app.id].keys, app.queue or ROOT
        if app.activation == "active" or app.unmanaged or not keys:
            return False
        queue, share = self.config.allocations.queue(path), self.state.queues[path].share
        limit = limits.am_limit(queue, share, self.cluster_free, self.whole)
        wanted = plus(held_by_ams(self.cluster.queues[path].usage), app.demands[keys[0]].asks[ANYWHERE].size)
        return limit is not None and not within(wanted, limit)

    def _to_app(self, app: App, room: Size) -> Allocate | Reserve | None:
        """The first ask that would take this node decides, even if it can neither fit nor reserve."""
        if self._is_over_am_limit(app):
            return None
        for key in self.scheduler.attempts[app.id].keys:
            if self._suits(app.demands[key], room) and (found := self._by_locality(app, key)):
                return self._grant(app, key, *found)
        return None

    def _asks(self, demand: Demand) -> tuple[Ask, Ask, Ask]:
        host, rack = (demand.asks.get(place, _NO_ASK) for place in (host_of(self.node.id), self.node.rack or ""))
        return host, rack, demand.asks.get(ANYWHERE, _NO_ASK)

    def _suits(self, demand: Demand | None, room: Size) -> bool:
        if demand is None or demand.node not in (None, self.node.id):
            return False
        host, rack, anywhere = self._asks(demand)
        is_wanted = anywhere.count > 0 and (rack.relax or host.count > 0 if rack.count > 0 else anywhere.relax)
        return is_wanted and within(anywhere.size, least(room, size_of(self.node)))

    def _by_locality(self, app: App, key: str) -> tuple[Size, Locality] | None:
        host, rack, anywhere = self._asks(app.demands[key])
        allowed = self._count_offer(app, key)
        if rack.count > 0 and host.count > 0:
            return host.size, "node"
        if rack.relax and rack.count > 0 and allowed != "node":
            return rack.size, "rack"
        if rack.relax and anywhere.relax and (allowed == "any" or len(app.demands[key].asks) == 1):
            return anywhere.size, "any"
        return None

    def _count_offer(self, app: App, key: str) -> Locality:
        """How far an ask may stray from its hosts. It goes a level further after enough offers at each."""
        if self.config.locality_thresholds is None:
            return "any"
        before = self.state.apps[app.id].locality.get(key)
        level, missed = (before[0], before[1] + 1) if before else ("node", 1)
        place = _LEVELS.index(level)
        if before and level != "any" and missed > self.scheduler.nodes * self.config.locality_thresholds[place]:
            level, missed = _LEVELS[place + 1], 0
        self.dispatcher.emit(fair_facts.LOCALITY_DELAYED, app.id, {"key": key, "level": level, "missed": missed})
        return level

    def _grant(self, app: App, key: str, size: Size, locality: Locality) -> Allocate | Reserve | None:
        if not within(size, self.free):
            return Reserve(app, key, size) if self._may_reserve(app, size, locality) else None
        level, missed = self.state.apps[app.id].locality.get(key, (locality, 0))
        if _LEVELS.index(locality) < _LEVELS.index(level):
            self.dispatcher.emit(fair_facts.LOCALITY_DELAYED, app.id, {"key": key, "level": locality, "missed": missed})
        return Allocate(app, key, size, locality)

    def _may_reserve(self, app: App, size: Size, locality: Locality) -> bool:
        """Only a starved application does, for a large container, and on few nodes."""
        cluster, attempt, config = self.cluster, self.scheduler.attempts[app.id], self.config
        dominant = config.allocations.queue(app.queue or ROOT).policy == "drf"
        if self.node.reservation or attempt.id in self.state.nodes[self.node.id].preempted_for:
            return False
        if exceeds(config.reservation_threshold, size, self.whole, dominant) or not self._is_starved(app):
            return False
        reserved = [node for by_node in attempt.reservations.values() for node in by_node]
        nodes: Collection[str] = self.state.nodes
        if locality == "rack":
            reserved, nodes = (
                [one for one in ids if cluster.nodes[one].rack == self.node.rack] for ids in (reserved, nodes)
            )
        quota = limits.reservation_quota(len(nodes), config.reservable_nodes)
        return locality == "node" or len(set(map(host_of, reserved))) < quota
