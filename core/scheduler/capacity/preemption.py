"""Preemption between queues: which containers one round of Hadoop's proportional policy picks."""

from collections.abc import Collection, Iterable, Iterator

from clew.core.config.arithmetic import add_up
from clew.core.config.capacity.model import CapacityConfig, QueueConfig
from clew.core.scheduler.capacity import current_limits
from clew.core.scheduler.capacity.context import SchedulerContext, context_of, settings_of
from clew.core.scheduler.capacity.ordering import fair_order
from clew.core.scheduler.capacity.preemption_targets import QueueTarget, find_targets
from clew.core.scheduler.java_maps import (
    attempt_hash,
    container_hash,
    container_order,
    hash_order,
    node_hash,
    text_hash,
)
from clew.core.scheduler.protocol import Emitter, Preempt, Unreserve
from clew.core.scheduler.resource_calculator import DominantCalculator, MemoryCalculator, greatest, left, minus, times
from clew.core.scheduler.usage import size_of, used
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, Container, Size
from clew.core.state.ledger import HOLDING
from clew.core.state.sizes import by_resource
from clew.events import rm_facts
from clew.events.ids import owners_of_container


def preempt(dispatcher: Emitter, timer: str) -> Iterator[Unreserve | Preempt]:
    """Reservations go at once. A container gets a warning, and dies if it is still chosen when that runs out."""
    cluster, config = dispatcher.cluster, settings_of(dispatcher.cluster)
    if config.preemption.observe_only:
        return
    selection, warned = _select(cluster, context_of(cluster)), cluster.rm.scheduler.warned
    yield from map(Unreserve, selection.unreserved)
    for container_id in _in_hadoops_order(selection.chosen):
        if cluster.containers[container_id].state in HOLDING:
            if container_id not in warned:
                dispatcher.emit(rm_facts.PREEMPTION_WARNED, container_id, {})
            elif warned[container_id] + config.preemption.wait_before_kill_ms <= dispatcher.ms:
                yield Preempt(container_id)


def _in_hadoops_order(chosen: Iterable[str]) -> Iterator[str]:
    by_attempt: dict[str, list[str]] = {}
    for container_id in chosen:
        by_attempt.setdefault(owners_of_container(container_id)[1], []).append(container_id)
    for attempt in hash_order(by_attempt, attempt_hash):
        yield from hash_order(by_attempt[attempt], container_hash)


def _select(cluster: Cluster, context: SchedulerContext) -> "_Selection":
    config, selection = context.config, _Selection(cluster, context)
    owed: dict[str, dict[str, Size]] = {}
    for partition in ["", *cluster.partitions]:
        root = _target(cluster, context, config.queues[ROOT], partition)
        for path, size in selection.debts(root, context.total(partition)):
            owed.setdefault(path, {})[partition] = size
    for path in _leaves(config, config.queues[ROOT]) if owed else ():
        if path in owed:
            queue, leaf = config.queues[path], cluster.rm.scheduler.capacity.leaves[path]
            order = fair_order(cluster, queue) if queue.ordering_policy == "fair" else leaf.active
            selection.collect(owed[path], order[::-1], times(context.share(path, "").guaranteed, queue.am_percent))
    return selection


def _leaves(config: CapacityConfig, queue: QueueConfig) -> list[str]:
    """In Hadoop's order, which decides who pays when the round's allowance runs out."""
    below = [leaf for child in queue.children for leaf in _leaves(config, config.queues[child])]
    return [queue.path] if queue.leaf else hash_order(below, text_hash)


def _target(cluster: Cluster, context: SchedulerContext, queue: QueueConfig, partition: str) -> QueueTarget:
    config = context.config
    children = [_target(cluster, context, config.queues[path], partition) for path in queue.children]
    share, total = context.share(queue.path, partition), context.total(partition)
    if queue.leaf:
        pending = add_up(current_limits.grantable(cluster, queue.path, partition).values())
        wanted = add_up(current_limits.grantable(cluster, queue.path, partition, deduct_reserved=True).values())
    else:
        pending = add_up([child.pending for child in children])
        wanted = add_up([child.wanted for child in children])
    exclusive = cluster.partitions.get(partition, True)
    by_priority = queue.parent and config.queues[queue.parent].ordering_policy == "priority-utilization"
    return QueueTarget(
        path=queue.path,
        used=used(cluster.queues[queue.path].usage, partition),
        guaranteed=share.guaranteed,
        maximum=share.maximum if share.maximum != NOTHING or exclusive else total,
        absolute_capacity=share.absolute_capacity,
        pending=pending,
        wanted=wanted,
        protected=queue.preemption_disabled,
        priority=queue.priority if by_priority else 0,
        children=children,
    )


def _leaf_targets(queue: QueueTarget) -> Iterator[QueueTarget]:
    for child in queue.children:
        yield from _leaf_targets(child) if child.children else [child]


class _Selection:
    """One round. Its allowance is a part of the whole cluster, shared by all queues and partitions."""

    def __init__(self, cluster: Cluster, context: SchedulerContext) -> None:
        config = context.config
        self.cluster, self.whole = cluster, context.whole
        self.settings = config.preemption
        self.calculator = (DominantCalculator if config.dominant else MemoryCalculator)((1, 1))
        self.conservative = self.settings.conservative_drf and config.dominant
        self.allowance = times(self.whole, self.settings.total_per_round)
        self.chosen: dict[str, None] = {}
        self.unreserved: list[str] = []

    def debts(self, root: QueueTarget, total: Size) -> Iterator[tuple[str, Size]]:
        """Only a part of a leaf's excess is taken in one round, since the rest may end by itself."""
        tolerated = 1.0 + self.settings.ignored_over_capacity
        debtors = [
            queue
            for queue in _leaf_targets(root)
            if not queue.protected and self._over(queue.used, times(queue.guaranteed, tolerated))
        ]
        if debtors:
            find_targets(root, total, self.allowance, self.calculator)
        for queue in debtors:
            debt = self.calculator.scale_up(queue.excess, self.settings.natural_termination_factor)
            if self._over(debt, NOTHING):
                yield queue.path, debt

    def collect(self, owed: dict[str, Size], apps: list[str], am_share: Size) -> None:
        """Borrowed containers go first, then each application's reservations and newest work, and AMs last."""
        attempts = self.cluster.rm.scheduler.attempts
        for container in self._newest_first([key for app in apps for key in attempts[app].borrowed]):
            self._choose(container, owed)
        ams = [am_container for app in apps for am_container in self._collect_from(app, owed)]
        am_used = add_up([size_of(am_container) for am_container in ams])
        for am_container in ams:
            if self._over(am_used, am_share) and self._choose(am_container, owed):
                am_used = minus(am_used, size_of(am_container))

    def _collect_from(self, app: str, owed: dict[str, Size]) -> Iterator[Container]:
        """Yields the AM, which is spared for now."""
        attempt = self.cluster.rm.scheduler.attempts[app]
        for by_node in attempt.reservations.values():
            for node in hash_order(by_node, node_hash):
                if owed:
                    self._choose(self.cluster.containers[by_node[node]], owed)
                    self.unreserved.append(by_node[node])
        for container in (
            sorted(self._newest_first(attempt.containers), key=lambda c: -(c.priority or 0)) if owed else ()
        ):
            if container.id != self.cluster.rm.apps[app].am_container:
                self._choose(container, owed)
            elif container.id not in self.chosen:
                yield container

    def _newest_first(self, containers: Collection[str]) -> list[Container]:
        return [self.cluster.containers[key] for key in reversed(container_order(containers))]

    def _choose(self, container: Container, owed: dict[str, Size]) -> bool:
        partition, size = self.cluster.nodes[container.node or ""].partition, size_of(container)
        debt = owed.get(partition)
        if debt is None or container.id in self.chosen or not self.calculator.fits(size, self.allowance):
            return False
        if self.conservative:
            if any(amount <= 0 for amount, _ in by_resource(debt, self.whole).values()):
                return False
        elif not self._over(greatest(debt, NOTHING), left(debt, size)):
            return False
        self.chosen[container.id] = None
        self.allowance = minus(self.allowance, size)
        owed[partition] = minus(debt, size)
        if not self._over(owed[partition], NOTHING):
            del owed[partition]
        return True

    def _over(self, size: Size, other: Size) -> bool:
        return self.calculator.compare(self.whole, size, other) > 0
