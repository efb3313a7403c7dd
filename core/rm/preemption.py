"""A round of preemption: the policy chooses, and the RM warns and later kills."""

from collections.abc import Iterator
from functools import partial

from clew.core.config.arithmetic import Size, add_up
from clew.core.rm import attempts, containers
from clew.core.rm.dispatcher import Dispatcher
from clew.core.scheduler.capacity import current_limits
from clew.core.scheduler.capacity.context import frame_of, settings_of
from clew.core.scheduler.capacity.ordering import fair_order
from clew.core.scheduler.capacity.preemption import Holding, victims
from clew.core.scheduler.java_maps import attempt_hash, container_hash, hash_order, node_hash
from clew.core.state.cluster import Cluster
from clew.events.ids import owners_of_container
from clew.events.shapes import Data


def preempt(dispatcher: Dispatcher, data: Data) -> None:
    cluster, frame = dispatcher.cluster, frame_of(dispatcher.cluster)
    settings, warned = frame.config.preemption, cluster.rm.scheduler.warned
    round_ = victims(cluster, frame.config, frame.shares, partial(_grantable, cluster), partial(_holdings, cluster))
    if settings.observe_only:
        return
    for reservation in round_.unreserved:
        containers.unreserve(dispatcher, reservation)
    for container_id in _in_hadoops_order(round_.chosen):
        if container := containers.live(cluster, container_id):
            if container_id not in warned:
                dispatcher.emit("preemption.warned", container_id, {})
            elif warned[container_id] + settings.wait_before_kill_ms <= dispatcher.ms:
                attempts.end_container(dispatcher, container, containers.PREEMPTION)


def _in_hadoops_order(chosen: list[str]) -> list[str]:
    by_attempt: dict[str, list[str]] = {}
    for container_id in chosen:
        by_attempt.setdefault(owners_of_container(container_id)[1], []).append(container_id)
    return [
        container_id
        for attempt in hash_order(by_attempt, attempt_hash)
        for container_id in hash_order(by_attempt[attempt], container_hash)
    ]


def _grantable(cluster: Cluster, path: str, partition: str, deduct_reserved: bool) -> Size:
    return add_up(list(current_limits.grantable(cluster, path, partition, deduct_reserved).values()))


def _holdings(cluster: Cluster, path: str) -> Iterator[Holding]:
    scheduler, queue = cluster.rm.scheduler, settings_of(cluster).queues[path]
    order = fair_order(cluster, queue) if queue.ordering_policy == "fair" else scheduler.leaves[path].active
    for app_id in reversed(order):
        claim = scheduler.claims[app_id]
        live = [cluster.containers[container_id] for container_id in claim.containers]
        reserved = [
            cluster.containers[by_node[node]]
            for by_node in claim.reservations.values()
            for node in hash_order(by_node, node_hash)
        ]
        borrowed = [cluster.containers[container_id] for container_id in claim.borrowed]
        yield Holding(live, reserved, borrowed, cluster.rm.jobs[app_id].master)
