"""The size of what an application waits for, or the bounds on it where a log does not show it."""

from bisect import bisect_left
from collections.abc import Callable
from functools import reduce

from clew.core.config.properties import Properties
from clew.core.config.resource_manager import read_rm_config
from clew.core.scheduler.fair.context import config_of, whole_of
from clew.core.scheduler.fair.current_limits import max_container
from clew.core.scheduler.resource_calculator import greatest, least
from clew.core.scheduler.usage import size_of
from clew.core.state.entities import App, Node, Size
from clew.core.state.sizes import resources_in
from clew.events import facts, log_facts
from clew.explain.moment import Moment
from clew.explain.why import asks, custom_resources
from clew.explain.why.asks import Ask
from clew.explain.wording import count, size_words

_MAXIMUM = "yarn.scheduler.maximum-allocation-mb"


def amount(size: Size) -> str:
    return size_words(size)


def lacking(size: Size, room: Size) -> Callable[[Size], str]:
    """Words any size in the one resource of which `room` has too little for `size`."""
    if size[0] > room[0]:
        return lambda other: f"{other[0]} MB"
    short = [name for name, needed in resources_in(size).items() if needed > resources_in(room).get(name, 0)]
    if short and size[1] <= room[1]:
        return lambda other: f"{resources_in(other).get(short[0], 0)} {short[0]}"
    return lambda other: count(other[1], "vcore")


def needs(ask: Ask, words: Callable[[Size], str]) -> str:
    """A log's smallest ask is only a bound."""
    if ask.exact:
        return words(ask.size)
    return f"at least {words(ask.size)}" if ask.size[0] > 1 else "anything"


def nodes(moment: Moment) -> list[Node]:
    return moment.once("scheduled nodes", lambda: [one for one in moment.cluster.nodes.values() if one.scheduled])


def _has_site_settings(moment: Moment) -> bool:
    """A log prints the scheduler's class and no other property, so any other comes from yarn-site.xml."""
    names = (name for name in moment.cluster.settings if not name.endswith("scheduler.class"))
    return moment.known.all_settings or any(name.startswith("yarn.") for name in names)


def smallest_ask(moment: Moment, app: App) -> Ask:
    config = config_of(moment.cluster)
    size = greatest(config.minimum_allocation, (1, 0)) if config and _has_site_settings(moment) else (1, 1)
    return Ask(app, size, app.partition, exact=False)


def largest_ask(moment: Moment, app: App) -> Ask:
    """The RM refuses an ask above the maximum allocation, or above its largest node.

    Where yarn-site.xml is unknown, the default stands, raised to the largest container that the log shows.
    """
    config, cluster = config_of(moment.cluster), moment.cluster
    size = read_rm_config(config.values if config else Properties({})).maximum_allocation
    if not moment.known.all_settings and _MAXIMUM not in cluster.settings:
        size = moment.once(
            "largest container", lambda: reduce(greatest, map(size_of, cluster.containers.values()), size)
        )
    if asks.has_every_node(moment) and nodes(moment):
        on_nodes = moment.once("largest node", lambda: reduce(greatest, map(size_of, nodes(moment))))
        size = least(size if config and config.resource_types else (size[0], size[1], *on_nodes[2:]), on_nodes)
    if config and app.queue:
        size = least(size, max_container(config, app.queue, whole_of(cluster)))
    return Ask(app, size, app.partition, exact=False)


def am_ask(moment: Moment, app: App) -> Ask:
    if wanted := asks.outstanding(moment, app, for_am=True):
        return wanted[0]
    size = app.am_ask if app.am_mb else _granted_later(moment, app)
    return Ask(app, size, app.partition) if size else smallest_ask(moment, app)


def _granted_later(moment: Moment, app: App) -> Size | None:
    for named in moment.hindsight(app.attempt or "", facts.ATTEMPT_AM_CONTAINER)[:1]:
        lines = log_facts.CONTAINER_CHARGED, log_facts.CONTAINER_ASSIGNED, log_facts.CONTAINER_DESCRIBED
        for event in moment.reader.find(*lines, about=named.data["container"]):
            if "memory_mb" in event.data:
                return event.data["memory_mb"], event.data.get("vcores", 1)
    return None


def smallest_blocked(moment: Moment, largest: Ask, is_blocked: Callable[[Ask], object]) -> Ask:
    """Given that the largest is blocked."""
    (least_mb, vcores), config = smallest_ask(moment, largest.app).size[:2], config_of(moment.cluster)
    smallest = largest._replace(size=(least_mb, vcores))
    if (unit := next(filter(is_blocked, custom_resources.single_units(smallest, largest)), None)) and not is_blocked(
        smallest
    ):
        return unit
    step = config.increment[0] if config and _has_site_settings(moment) else 1
    tried = range(least_mb, largest.size[0] + 1, step)
    index = bisect_left(tried, True, key=lambda mb: bool(is_blocked(largest._replace(size=(mb, vcores)))))
    return largest._replace(size=(tried[index], vcores)) if index < len(tried) else largest
