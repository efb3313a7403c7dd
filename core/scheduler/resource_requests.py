"""An attempt's asks: how they are replaced, used up and given back, and what that does to the books."""

from bisect import insort

from clew.core.scheduler.capacity import users
from clew.core.scheduler.state import ANYWHERE, Ask, Claim, Demand
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App, Container
from clew.core.state.ledger import add_pending


def key_of(container: Container) -> str:
    return container.stands_in_for or str(container.priority)


def replace(cluster: Cluster, app: App, key: str, wish: Demand) -> None:
    """Takes the asks of `wish`. One for no containers at `*` drops those for hosts and racks too."""
    claim = cluster.rm.scheduler.claims[app.id]
    demand = claim.demands.setdefault(key, Demand(wish.priority, wish.container, wish.node))
    before, after = demand.asks.get(ANYWHERE), wish.asks.get(ANYWHERE)
    demand.asks.update(wish.asks)
    if after is None:
        return
    if before:
        _book(cluster, app, demand.partition, before, -before.count)
    demand.partition = wish.partition
    if wish.partition not in claim.partitions:
        claim.partitions.append(wish.partition)
    if after.count <= 0:
        del claim.demands[key]
        _retire(cluster, app, claim, key)
        return
    _book(cluster, app, demand.partition, after, after.count)
    if before is None:
        insort(claim.keys, key, key=lambda other: _turn(claim.demands[other]))
        users.start_asking(cluster, app.queue or ROOT, app.user or "", app.id)


def use_up(cluster: Cluster, app: App, claim: Claim, key: str, location: str) -> Ask:
    """Takes one from an ask, and returns it as an ask for that one."""
    demand = claim.demands[key]
    ask = demand.asks[location]
    ask.count -= 1
    if location == ANYWHERE:
        add_pending(cluster, app.id, demand.partition, -ask.size[0], -ask.size[1])
    if not ask.count:
        del demand.asks[location]
        if location == ANYWHERE:
            _retire(cluster, app, claim, key)
            if not demand.asks:
                del claim.demands[key]
    return Ask(1, ask.size, ask.relax)


def give_back(cluster: Cluster, app: App, container: Container, partition: str, asks: dict[str, Ask]) -> None:
    """A container that ends before its AM has heard of it is asked for again. A stand-in becomes an ordinary ask."""
    key = str(container.priority)
    if demand := cluster.rm.scheduler.claims[app.id].demands.get(key):
        for location, ask in asks.items():
            ask.count += demand.asks[location].count if location in demand.asks else 0
    replace(cluster, app, key, Demand(container.priority or 0, partition=partition, asks=asks))


def withdraw(cluster: Cluster, app: App, claim: Claim, key: str) -> None:
    use_up(cluster, app, claim, key, ANYWHERE)
    claim.demands.pop(key, None)


def clear(cluster: Cluster, app: App, claim: Claim) -> None:
    """The user goes on counting as asking, until the application ends or its next attempt is served."""
    for key in claim.keys:
        ask = claim.demands[key].asks[ANYWHERE]
        _book(cluster, app, claim.demands[key].partition, ask, -ask.count)


def _retire(cluster: Cluster, app: App, claim: Claim, key: str) -> None:
    if key in claim.keys:
        claim.keys.remove(key)
    if not claim.keys:
        users.stop_asking(cluster, app.queue or ROOT, app.user or "", app.id)


def _book(cluster: Cluster, app: App, partition: str, ask: Ask, count: int) -> None:
    add_pending(cluster, app.id, partition, ask.size[0] * count, ask.size[1] * count)


def _turn(demand: Demand) -> tuple[bool, int, int, str]:
    """New containers come before increases, and a low number is a high priority."""
    container = demand.container or ""
    return bool(container), demand.priority, len(container), container
