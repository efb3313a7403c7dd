"""The asks of a real RM's applications, as a poll or a DEBUG line gave them, and as grants use them up."""

from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, App, Ask, Container, Demand
from clew.core.state.ledger import add_pending
from clew.core.state.sizes import Size, packed, size_with
from clew.events.observations import AskPolled


def adopt(cluster: Cluster, app: App, said: list[AskPolled]) -> None:
    demands: dict[str, Demand] = {}
    for one in said:
        size = size_with(one["memory_mb"], one["vcores"], one.get("resources"))
        # Requests with ids of their own can share a priority, and differ in size.
        key = next(key for key in _keys(one) if _takes(demands.get(key), size))
        demand = demands.setdefault(key, Demand(one["priority"]))
        demand.asks.setdefault(one["place"], Ask(0, size, one.get("relax", True))).count += one["count"]
        if one["place"] == ANYWHERE:
            demand.partition = one.get("partition", "")
    replace(cluster, app, demands)


def replace(cluster: Cluster, app: App, demands: dict[str, Demand]) -> None:
    _clear(cluster, app)
    app.demands = demands
    for demand in demands.values():
        _book(cluster, app, demand, 1)
    cluster.known.apps_with_asks[app.id] = None


def _keys(ask: AskPolled) -> tuple[str, str]:
    parts = ask["priority"], ask["memory_mb"], ask["vcores"], *packed(ask.get("resources"))
    return str(ask["priority"]), "/".join(map(str, parts))


def _takes(demand: Demand | None, size: Size) -> bool:
    return demand is None or all(ask.size == size for ask in demand.asks.values())


def forget(cluster: Cluster, app: App) -> None:
    _clear(cluster, app)
    cluster.known.apps_with_asks.pop(app.id, None)
    for queue in cluster.lineage(app.queue):
        if queue.untracked_pending_mb is not None:
            queue.untracked_pending_mb = None
            cluster.touch_queue(queue.id)


def use_up(cluster: Cluster, app: App, container: Container) -> None:
    """A grant takes one from the first ask of its size. If there is none, the AM has asked for more since."""
    for demand in sorted(app.demands.values(), key=lambda demand: demand.priority):
        ask = demand.asks.get(ANYWHERE)
        if ask and ask.count > 0 and (ask.size[0], ask.size[2:]) == (container.memory_mb, container.custom):
            ask.count -= 1
            add_pending(cluster, app.id, demand.partition, ask.size, -1)
            return
    forget(cluster, app)


def _clear(cluster: Cluster, app: App) -> None:
    for demand in app.demands.values():
        _book(cluster, app, demand, -1)
    app.demands = {}


def _book(cluster: Cluster, app: App, demand: Demand, sign: int) -> None:
    if ask := demand.asks.get(ANYWHERE):
        add_pending(cluster, app.id, demand.partition, ask.size, sign * ask.count)
