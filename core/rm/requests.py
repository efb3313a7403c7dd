"""Checks what clients and AMs ask for, and rounds it to the containers that they would get."""

from clew.core.rm.container_statuses import size_in
from clew.core.rm.settings import rm_config
from clew.core.scheduler.protocol import QueueSettings, Refusal
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.resource_calculator import least
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, Size
from clew.core.state.sizes import by_resource, hadoop_text, size_fields
from clew.events import commands, rm_facts
from clew.events.fields import OptionalSize


def largest_container(cluster: Cluster, queue: QueueSettings | None = None) -> Size:
    """Once the nodes have had time to register, nothing may be larger than the largest of them."""
    config, scheduler = rm_config(cluster), cluster.rm.scheduler
    largest = config.maximum_allocation
    if scheduler.nodes and cluster.ms - (cluster.started or 0) > config.recovery_wait_ms:
        largest = least(largest, scheduler.largest_node)
    return least(largest, queue.maximum_allocation) if queue and queue.leaf else largest


def known_size(cluster: Cluster, data: OptionalSize) -> Size:
    """Hadoop's client refuses a resource that it was not set up with."""
    for name in data.get("resources", ()):
        if name not in rm_config(cluster).resource_types:
            raise Refusal("ResourceNotFoundException", f"{name} is not among yarn.resource-types")
    return size_in(data)


def check_size(size: Size, largest: Size) -> None:
    for resource, (amount, most) in by_resource(size, largest).items():
        if not 0 <= amount <= most:
            fault = "less than 0!" if amount < 0 else "greater than maximum allowed allocation."
            raise Refusal(
                "InvalidResourceRequestException",
                f"Invalid resource request! Cannot allocate containers as requested resource is {fault} "
                f"Requested resource type=[{resource}], Requested resource={hadoop_text(size)}, "
                f"maximum allowed allocation={hadoop_text(largest)}",
            )


def checked_partition(
    cluster: Cluster, queue: QueueSettings | None, given: str | None, location: str = ANYWHERE
) -> str:
    """The partition that an ask is for. Only one at `*` can name it, or take its queue's default."""
    if given and not rm_config(cluster).labels_enabled:
        raise _bad_label("node label not enabled but request contains label expression")
    partition = (queue.default_label if given is None and queue and location == ANYWHERE else given) or ""
    partition = partition.strip()
    if not partition:
        return ""
    if location != ANYWHERE:
        raise _bad_label(f"an ask for {location} cannot name a partition")
    if "&&" in partition:
        raise _bad_label(f"{partition} names more than one partition")
    if queue and not queue.can_access(partition):
        raise _bad_label(f"queue={queue.path} doesn't have permission to access the partition {partition}")
    if queue and partition not in cluster.partitions:
        raise _bad_label(f"the cluster has no partition {partition}")
    return partition


def _bad_label(reason: str) -> Refusal:
    return Refusal("InvalidLabelResourceRequestException", f"Invalid resource request, {reason}")


def checked_asks(
    cluster: Cluster, queue: QueueSettings | None, default_partition: str | None, asks: list[commands.Ask]
) -> list[rm_facts.PlacedAsk]:
    placed = []
    for ask in asks:
        location = ask.get("location", ANYWHERE)
        given = ask.get("partition", default_partition if location == ANYWHERE else None)
        check_size(known_size(cluster, ask), largest_container(cluster, queue))
        partition = checked_partition(cluster, queue, given, location)
        size = scheduler_of(cluster).normalize(cluster, known_size(cluster, ask), largest_container(cluster))
        placed.append(
            placed_ask(
                ask.get("priority", commands.DEFAULT_ASK_PRIORITY),
                location,
                ask["count"],
                size,
                ask.get("relax", True),
                partition,
            )
        )
    return placed


def placed_ask(priority: int, location: str, count: int, size: Size, relax: bool, partition: str) -> rm_facts.PlacedAsk:
    ask: rm_facts.PlacedAsk = size_fields(size, priority=priority, location=location, count=count)
    if not relax:
        ask["relax"] = False
    if partition:
        ask["partition"] = partition
    return ask
