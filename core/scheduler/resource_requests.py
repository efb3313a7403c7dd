"""An attempt's asks: how they are replaced, used up and given back, and what that does to the books."""

from bisect import insort

from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.state import SchedulerAttempt
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, App, Ask, Container, Demand
from clew.core.state.ledger import add_pending


def replace(cluster: Cluster, app: App, key: str, wanted: Demand) -> None:
    """Takes the asks of `wanted`. One for no containers at `*` drops those for hosts and racks too."""
    attempt = cluster.rm.scheduler.attempts[app.id]
    demand = app.demands.setdefault(key, Demand(wanted.priority, wanted.container, wanted.node))
    before, after = demand.asks.get(ANYWHERE), wanted.asks.get(ANYWHERE)
    demand.asks.update(wanted.asks)
    if after is None:
        return
    if before:
        _book(cluster, app, demand.partition, before, -before.count)
    demand.partition = wanted.partition
    if wanted.partition not in attempt.partitions:
        attempt.partitions.append(wanted.partition)
    if after.count <= 0:
        del app.demands[key]
        _retire(cluster, app, attempt, key)
        return
    _book(cluster, app, demand.partition, after, after.count)
    if before is None:
        insort(attempt.keys, key, key=lambda other: serving_order(app.demands[other]))
        scheduler_of(cluster).start_asking(cluster, app)


def use_up(cluster: Cluster, app: App, attempt: SchedulerAttempt, key: str, location: str) -> Ask:
    """Takes one from an ask, and returns it as an ask for that one."""
    demand = app.demands[key]
    ask = demand.asks[location]
    ask.count -= 1
    if location == ANYWHERE:
        add_pending(cluster, app.id, demand.partition, ask.size, -1)
    if not ask.count:
        del demand.asks[location]
        if location == ANYWHERE:
            _retire(cluster, app, attempt, key)
            if not demand.asks:
                del app.demands[key]
    return Ask(1, ask.size, ask.relax)


def give_back(cluster: Cluster, app: App, container: Container, partition: str, asks: dict[str, Ask]) -> None:
    """A container that ends before its AM has heard of it is asked for again; a temporary one, as an ordinary ask."""
    key = str(container.priority)
    if demand := app.demands.get(key):
        for location, ask in asks.items():
            ask.count += demand.asks[location].count if location in demand.asks else 0
    replace(cluster, app, key, Demand(container.priority or 0, partition=partition, asks=asks))


def withdraw(cluster: Cluster, app: App, attempt: SchedulerAttempt, key: str) -> None:
    use_up(cluster, app, attempt, key, ANYWHERE)
    app.demands.pop(key, None)


def clear(cluster: Cluster, app: App, attempt: SchedulerAttempt) -> None:
    """The user goes on counting as asking, until the application ends or its next attempt is served."""
    for key in attempt.keys:
        ask = app.demands[key].asks[ANYWHERE]
        _book(cluster, app, app.demands[key].partition, ask, -ask.count)
    app.demands, app.blacklist, app.am_blacklist = {}, {}, {}


def _retire(cluster: Cluster, app: App, attempt: SchedulerAttempt, key: str) -> None:
    if key in attempt.keys:
        attempt.keys.remove(key)
    if not attempt.keys:
        scheduler_of(cluster).stop_asking(cluster, app)


def _book(cluster: Cluster, app: App, partition: str, ask: Ask, count: int) -> None:
    add_pending(cluster, app.id, partition, ask.size, count)


def serving_order(demand: Demand) -> tuple[bool, int, int, str]:
    """New containers come before increases, and a low number is a high priority."""
    container = demand.container or ""
    return bool(container), demand.priority, len(container), container
