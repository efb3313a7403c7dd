"""Which leaf queues order their applications fairly. No line says so, but a DEBUG log shows the order of the offers.

Of two applications, `fifo` offers a node first to the higher priority or the older, and `fair` to the one that holds
less. Each offer on which the two disagree is a vote. The order of an INFO log's grants is too weak a sign, since it
hides who else was asking.
"""

from collections import Counter

from clew.core.scheduler.java_maps import age
from clew.core.scheduler.registry import limits_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, App
from clew.core.state.ledger import total
from clew.events import debug_facts
from clew.simulate.workload.observers import Observers, on


class OfferOrder:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._offered: set[str] = set()
        self._votes = Counter[tuple[str, bool]]()
        self.observers: Observers = {
            **on(debug_facts.NODE_OFFERED, self.begin_offer),
            **on(debug_facts.ASKS_LISTED, self._listing),
        }

    def policy(self, queue: str) -> str | None:
        fair, fifo = self._votes[queue, True], self._votes[queue, False]
        return None if fair == fifo else "fair" if fair > fifo else "fifo"

    def begin_offer(self, subject: str, data: object) -> None:
        """After a grant the scheduler begins again, too."""
        self._offered.clear()

    def _listing(self, subject: str, data: debug_facts.AsksListed) -> None:
        app = self._cluster.apps.get(subject)
        if not data["occasion"].endswith("offer") or app is None or app.queue is None:
            return
        self._offered.add(app.id)
        for other in self._cluster.apps.values():
            if other.queue == app.queue and other.id not in self._offered and self._is_in_line(other, app):
                held_mb, others_mb = (total(one.usage.values()).allocated_mb for one in (app, other))
                if held_mb != others_mb and (held_mb < others_mb) != (_fifo_order(app) < _fifo_order(other)):
                    self._votes[app.queue, held_mb < others_mb] += 1

    def _is_in_line(self, other: App, app: App) -> bool:
        """Whether it would have been offered the node as well. One that a limit or a place rules out is not listed."""
        if other.activation != "active" or other.blacklist or other.am_blacklist:
            return False
        room = limits_of(self._cluster).room(self._cluster, other.queue or "", other.user or "", app.partition)
        asks = [demand.asks for demand in other.demands.values() if demand.partition == app.partition]
        plain = [places[ANYWHERE] for places in asks if list(places) == [ANYWHERE]]
        return any(ask.count > 0 for ask in plain) and (other.user == app.user or bool(room and room[0]))


def _fifo_order(app: App) -> tuple[int, tuple[int, int]]:
    return -(app.priority or 0), age(app.id)
