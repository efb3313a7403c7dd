"""The causes that a FairScheduler's log can neither prove nor rule out, likeliest first."""

from itertools import accumulate

from clew.core.config.fair.allocations import UNLIMITED
from clew.core.config.fair.resources import UNBOUNDED
from clew.core.scheduler.fair import limits
from clew.core.scheduler.fair.context import allocated, config_of, free_in, held_by_ams, whole_of
from clew.core.scheduler.resource_calculator import minus
from clew.core.scheduler.usage import size_of
from clew.core.state.entities import App, Container
from clew.core.state.sizes import by_resource
from clew.explain.moment import Moment
from clew.explain.why import asks, sources
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import SCHEDULING_MS, Ask
from clew.explain.why.fair import sizes
from clew.explain.why.fair.queue_limits import fair_share

_FAR_MORE = 8
_OF_NODES = ["cluster-full", "no-fit"]
_REASONS = {
    "am-limit": "the AMs in {queue} may hold all that maxAMShare allows, by default half of its fair share",
    "parallel-limit": "{queue}, a queue above it or its user may run all that maxRunningApps allows",
    "queue-max": "{queue} or a queue above it may be at its maxResources",
    "cluster-full": "the cluster may be full",
    "no-fit": "what is free may be spread over the nodes, with too little on any one",
}
_THE_FILE = "fair-scheduler.xml and yarn-site.xml, if you import the log again with each as --conf"
_THE_START = f"{sources.EARLIER_FILES}; or {sources.SCHEDULER_REPLY}"


def own_reservations(moment: Moment, app: App) -> list[Container]:
    return [one for one in asks.reservations(moment) if one.app == app.id]


def room_is_fresh(moment: Moment, app: App) -> bool:
    """Whether a container in its queue has only just ended, so that a heartbeat may yet give it the room."""
    cluster = moment.cluster
    recent = (one for one in cluster.containers.values() if one.ended and moment.now - one.ended < SCHEDULING_MS)
    return any(cluster.apps[one.app].queue == app.queue for one in recent)


def unchecked(moment: Moment, ask: Ask) -> dict[str, str]:
    """Each cause that the events are too few to check for this ask, with what would settle it."""
    if moment.known.scheduler:
        return {}
    of_queues, of_nodes = _of_queues(moment, ask.app), _of_nodes(moment, ask)
    if own_reservations(moment, ask.app):
        return of_nodes
    return of_nodes | of_queues if asks.reservations(moment) else of_queues | of_nodes


def knows_ams(moment: Moment, app: App) -> bool:
    """Whether the AM limit, which the scheduler meets first, was checked against all AMs that the queue shows."""
    holders = (one for one in moment.cluster.apps.values() if one.queue == app.queue and any(allocated(one.usage)))
    return moment.once(
        ("AMs known", app.queue), lambda: all(one.activation == "active" and one.am_mb is not None for one in holders)
    )


def knows_totals(moment: Moment) -> bool:
    root = moment.cluster.queues["root"]
    return asks.has_every_node(moment) and (moment.known.all_apps or root.books_known) and _all_are_sized(moment)


def knows_nodes(moment: Moment) -> bool:
    """A reservation blocks its node whatever its size, which this log omits."""
    return knows_totals(moment) and not moment.cluster.containers_without_node


def _likeliest_first(moment: Moment, app: App) -> list[str]:
    """A queue's limits need others in it. And one that holds far more than its AMs has room for another by default."""
    usage = moment.cluster.queues[app.queue].usage if app.queue else {}
    used_mb, ams_mb = allocated(usage)[0], held_by_ams(usage)[0]
    running = moment.once("active", lambda: [one for one in moment.cluster.apps.values() if one.activation == "active"])
    is_older = [one for one in running if one.queue == app.queue and one.id < app.id]
    if app.queue and not is_older and any(one.user == app.user for one in running):
        return ["parallel-limit", "am-limit", "queue-max"]
    if used_mb > _FAR_MORE * ams_mb > 0:
        return ["queue-max", "parallel-limit", "am-limit"]
    return ["am-limit", "parallel-limit", "queue-max"]


def _of_queues(moment: Moment, app: App) -> dict[str, str]:
    config = config_of(moment.cluster)
    causes = ["queue-max"] if app.activation == "active" else _likeliest_first(moment, app)
    if config is None:
        return dict.fromkeys(causes, _THE_FILE)
    if app.queue is None:
        return dict.fromkeys(causes, sources.status(app.id))
    queues = [config.allocations.queue(path) for path in limits.lineage(app.queue)]
    most_apps = min(config.allocations.user_max_running_apps(app.user or ""), *(q.max_running_apps for q in queues))
    is_counted = moment.known.all_apps and _all_are_sized(moment)
    possible = {
        "am-limit": queues[0].max_am_share is not None and (not is_counted or fair_share(moment, app.queue) is None),
        "parallel-limit": most_apps < UNLIMITED and not moment.known.all_apps,
        "queue-max": not is_counted and any(queue.maximum != UNBOUNDED for queue in queues),
    }
    return {cause: _THE_START for cause in causes if possible[cause]}


def _all_are_sized(moment: Moment) -> bool:
    return not any(usage.unsized_containers for usage in moment.cluster.queues["root"].usage.values())


def _of_nodes(moment: Moment, ask: Ask) -> dict[str, str]:
    if not knows_totals(moment):
        return dict.fromkeys(_OF_NODES, _THE_START)
    return {} if knows_nodes(moment) or _some_node_has_room(moment, ask) else {"no-fit": sources.NODES}


def _some_node_has_room(moment: Moment, ask: Ask) -> bool:
    """To leave a node without the room, what is in use must fill it up to there, in some resource."""
    cluster, nodes = moment.cluster, sizes.nodes(moment)
    used = minus(whole_of(cluster), free_in(cluster))
    blocked = len(asks.reservations(moment))
    for name, (needed, in_use, *on_nodes) in by_resource(ask.size, used, *map(size_of, nodes)).items():
        if needed or name == "vcores":
            costs = sorted(max(0, amount - needed + 1) for amount in on_nodes)
            blocked += sum(spent <= in_use for spent in accumulate(costs))
    return blocked < len(nodes)


def listed(moment: Moment, app: App, answer: Answer, doubts: dict[str, str]) -> Answer:
    for cause, settled_by in doubts.items():
        answer.suspect(cause, _REASONS[cause].format(queue=app.queue or "its queue"), settled_by)
    if own := own_reservations(moment, app):
        answer.seen(
            "It holds a reservation, so it lacks room on a node and no limit stops it.", moment.last_change(own[-1])
        )
    answer.holder_filter = answer.holder_filter or HolderFilter("Applications that the log shows", "root", "")
    return answer
