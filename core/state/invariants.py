"""What holds in every state. Each check has a name, and says who breaks it and by how much."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.ledger import HOLDING, total
from clew.core.state.sizes import resources_in, unpacked

Invariant = Callable[[Cluster], Iterable[str]]

_SUMMED = ("allocated_mb", "allocated_vcores", "reserved_mb", "pending_mb", "am_mb")


def node_usage_is_its_containers(cluster: Cluster) -> Iterator[str]:
    held: Counter[str | None] = Counter()
    for container in cluster.containers.values():
        if (container.state in HOLDING or container.node_holds) and not container.unbooked:
            held[container.node] += container.memory_mb or 0
    return _compare("MB", {key: node.usage.allocated_mb for key, node in cluster.nodes.items()}, held)


def app_usage_is_its_containers(cluster: Cluster) -> Iterator[str]:
    for field, states in (("allocated_mb", HOLDING), ("reserved_mb", {"RESERVED"})):
        held: Counter[str | None] = Counter()
        for container in cluster.containers.values():
            if container.state in states and not container.unbooked:
                held[container.app] += container.memory_mb or 0
        held.update({key: getattr(app.untracked, field) for key, app in cluster.apps.items() if app.untracked})
        booked = {key: getattr(total(app.usage.values()), field) for key, app in cluster.apps.items()}
        yield from _compare(field, booked, held)


def queue_usage_is_its_apps_and_children(cluster: Cluster) -> Iterator[str]:
    queues = {path: total(queue.usage.values()) for path, queue in cluster.queues.items()}
    parts = [(app.queue or ROOT, total(app.usage.values())) for app in cluster.apps.values()]
    parts += [(queue.parent, queues[path]) for path, queue in cluster.queues.items() if queue.parent]
    for field in _SUMMED:
        held: Counter[str | None] = Counter()
        for path, usage in parts:
            held[path] += getattr(usage, field)
        yield from _compare(field, {path: getattr(usage, field) for path, usage in queues.items()}, held)


def custom_resources_are_their_containers(cluster: Cluster) -> Iterator[str]:
    held = defaultdict[str, Counter[str | None]](Counter)
    for container in cluster.containers.values():
        if (container.state in HOLDING or container.node_holds) and not container.unbooked:
            for name, amount in unpacked(container.custom).items():
                held[name][container.node] += amount
    booked = {key: resources_in(node.usage.allocated) for key, node in cluster.nodes.items()}
    for name in sorted(set(held).union(*booked.values())):
        yield from _compare(name, {key: amounts.get(name, 0) for key, amounts in booked.items()}, held[name])


def queue_counts_are_its_apps(cluster: Cluster) -> Iterator[str]:
    for activation in ("active", "pending"):
        held: Counter[str | None] = Counter(
            app.queue or ROOT for app in cluster.apps.values() if app.activation == activation
        )
        booked = {path: getattr(queue, f"{activation}_apps") for path, queue in cluster.queues.items()}
        yield from _compare(f"{activation} applications", booked, held)


def cluster_size_is_its_nodes(cluster: Cluster) -> Iterator[str]:
    held: Counter[str | None] = Counter()
    for node in cluster.nodes.values():
        held[f"partition {node.partition!r}"] += (node.memory_mb or 0) * node.scheduled
    return _compare("MB", {f"partition {name!r}": size[0] for name, size in cluster.totals.items()}, held)


def _compare(unit: str, booked: Mapping[str, int], held: Counter[str | None]) -> Iterator[str]:
    for key, figure in booked.items():
        if figure != held[key]:
            yield f"{key} has {figure} {unit} in the books, but its parts add up to {held[key]}"


INVARIANTS: tuple[Invariant, ...] = (
    node_usage_is_its_containers,
    app_usage_is_its_containers,
    queue_usage_is_its_apps_and_children,
    custom_resources_are_their_containers,
    queue_counts_are_its_apps,
    cluster_size_is_its_nodes,
)


def violations(cluster: Cluster, invariants: Iterable[Invariant] = INVARIANTS) -> list[str]:
    return [f"{check.__name__}: {offence}" for check in invariants for offence in check(cluster)]
