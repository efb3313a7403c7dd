"""Preemption between queues: which containers one round of Hadoop's proportional policy picks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from clew.core.config import NO_SHARE, Config, QueueConfig, Shares
from clew.core.config.arithmetic import NOTHING, Size
from clew.core.scheduler.capacity.preemption_targets import Claim, settle_claims
from clew.core.scheduler.java_maps import container_order, hash_order, text_hash
from clew.core.scheduler.resource_calculator import (
    DominantCalculator,
    MemoryCalculator,
    greatest,
    left,
    minus,
    plus,
    times,
)
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Container, Usage


class Holding(NamedTuple):
    """What one application has. `borrowed` are those of `live` that lie in a partition that they did not ask for."""

    live: Sequence[Container]
    reserved: Sequence[Container] = ()
    borrowed: Sequence[Container] = ()
    am: str | None = None


class Victims(NamedTuple):
    """`chosen` get a warning, and die if they are still chosen when it runs out. `unreserved` go at once."""

    chosen: list[str]
    unreserved: list[str]


Grantable = Callable[[str, str, bool], Size]
"""For a leaf and a partition, the pending size that user limits allow; if told to, less what is reserved."""

Holdings = Callable[[str], Iterable[Holding]]
"""A leaf's active applications, the one that it would serve last coming first."""


def victims(cluster: Cluster, config: Config, shares: Shares, grantable: Grantable, holdings: Holdings) -> Victims:
    selection = _Selection(cluster, config)
    owed: dict[str, dict[str, Size]] = {}
    for partition in ["", *cluster.partitions]:
        root = _claim(cluster, config, shares, grantable, config.queues["root"], partition)
        for path, size in selection.debts(root, cluster.totals.get(partition, NOTHING)):
            owed.setdefault(path, {})[partition] = size
    for path in _leaves(config, config.queues["root"]) if owed else ():
        if path in owed:
            am_share = times(shares[path, ""].guaranteed, config.queues[path].am_percent)
            selection.collect(owed[path], list(holdings(path)), am_share)
    return Victims(list(selection.chosen), selection.unreserved)


def _leaves(config: Config, queue: QueueConfig) -> list[str]:
    """In Hadoop's order, which decides who pays when the round's allowance runs out."""
    below = [leaf for child in queue.children for leaf in _leaves(config, config.queues[child])]
    return [queue.path] if queue.leaf else hash_order(below, text_hash)


def _claim(
    cluster: Cluster, config: Config, shares: Shares, grantable: Grantable, queue: QueueConfig, partition: str
) -> Claim:
    children = [_claim(cluster, config, shares, grantable, config.queues[path], partition) for path in queue.children]
    share, total = shares.get((queue.path, partition), NO_SHARE), cluster.totals.get(partition, NOTHING)
    usage = cluster.queues[queue.path].usage.get(partition) or Usage()
    if queue.leaf:
        pending, wanted = grantable(queue.path, partition, False), grantable(queue.path, partition, True)
    else:
        pending = reduce(plus, [child.pending for child in children], NOTHING)
        wanted = reduce(plus, [child.wanted for child in children], NOTHING)
    exclusive = cluster.partitions.get(partition, True)
    by_priority = queue.parent and config.queues[queue.parent].ordering_policy == "priority-utilization"
    return Claim(
        path=queue.path,
        used=(usage.allocated_mb + usage.reserved_mb, usage.allocated_vcores + usage.reserved_vcores),
        guaranteed=share.guaranteed,
        maximum=share.maximum if share.maximum != NOTHING or exclusive else total,
        absolute_capacity=share.absolute_capacity,
        pending=pending,
        wanted=wanted,
        protected=queue.preemption_disabled,
        priority=queue.priority if by_priority else 0,
        children=children,
    )


def _leaf_claims(claim: Claim) -> Iterator[Claim]:
    for child in claim.children:
        yield from _leaf_claims(child) if child.children else [child]


def _size(container: Container) -> Size:
    return container.memory_mb or 0, container.vcores or 0


def _newest_first(containers: Sequence[Container]) -> list[Container]:
    by_id = {container.id: container for container in containers}
    return [by_id[key] for key in reversed(container_order(by_id))]


class _Selection:
    """One round. Its allowance is a part of the whole cluster, shared by all queues and partitions."""

    def __init__(self, cluster: Cluster, config: Config) -> None:
        self.nodes = cluster.nodes
        self.settings = config.preemption
        self.calculator = (DominantCalculator if config.dominant else MemoryCalculator)((1, 1))
        self.conservative = self.settings.conservative_drf and config.dominant
        self.whole = reduce(plus, cluster.totals.values(), NOTHING)
        self.allowance = times(self.whole, self.settings.total_per_round)
        self.chosen: dict[str, None] = {}
        self.unreserved: list[str] = []

    def debts(self, root: Claim, total: Size) -> Iterator[tuple[str, Size]]:
        """Only a part of a leaf's excess is taken in one round, since the rest may end by itself."""
        tolerated = 1.0 + self.settings.ignored_over_capacity
        debtors = [
            claim
            for claim in _leaf_claims(root)
            if not claim.protected and self._over(claim.used, times(claim.guaranteed, tolerated))
        ]
        if debtors:
            settle_claims(root, total, self.allowance, self.calculator)
        for claim in debtors:
            debt = self.calculator.scale_up(claim.excess, self.settings.natural_termination_factor)
            if self._over(debt, NOTHING):
                yield claim.path, debt

    def collect(self, owed: dict[str, Size], holdings: list[Holding], am_share: Size) -> None:
        """Borrowed containers go first, then each application's reservations and newest work, and AMs last."""
        for container in _newest_first([c for holding in holdings for c in holding.borrowed]):
            self._choose(container, owed)
        masters = [master for holding in holdings for master in self._collect_from(holding, owed)]
        am_used = reduce(plus, map(_size, masters), NOTHING)
        for master in masters:
            if self._over(am_used, am_share) and self._choose(master, owed):
                am_used = minus(am_used, _size(master))

    def _collect_from(self, holding: Holding, owed: dict[str, Size]) -> Iterator[Container]:
        """Yields the AM, which is spared for now."""
        for reservation in holding.reserved:
            if owed:
                self._choose(reservation, owed)
                self.unreserved.append(reservation.id)
        for container in sorted(_newest_first(holding.live), key=lambda c: -(c.priority or 0)) if owed else ():
            if container.id != holding.am:
                self._choose(container, owed)
            elif container.id not in self.chosen:
                yield container

    def _choose(self, container: Container, owed: dict[str, Size]) -> bool:
        partition, size = self.nodes[container.node or ""].partition, _size(container)
        debt = owed.get(partition)
        if debt is None or container.id in self.chosen or not self.calculator.fits(size, self.allowance):
            return False
        if min(debt) <= 0 if self.conservative else not self._over(greatest(debt, NOTHING), left(debt, size)):
            return False
        self.chosen[container.id] = None
        self.allowance = minus(self.allowance, size)
        owed[partition] = minus(debt, size)
        if not self._over(owed[partition], NOTHING):
            del owed[partition]
        return True

    def _over(self, size: Size, other: Size) -> bool:
        return self.calculator.compare(self.whole, size, other) > 0
