"""The sizes of asks under the CapacityScheduler, and how its sizes and properties are written."""

from functools import reduce

from clew.core.config.capacity.model import CapacityConfig
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.resource_calculator import greatest, least
from clew.core.scheduler.usage import size_of
from clew.core.state.entities import NOTHING, App, Size
from clew.explain.moment import Moment
from clew.explain.why.asks import Ask, nodes_of, reserved_ask
from clew.explain.wording import size_words

PREFIX = "yarn.scheduler.capacity."


def am_ask(moment: Moment, context: SchedulerContext, app: App) -> Ask:
    if app.am_mb:
        return Ask(app, app.am_ask, app.partition)
    return reserved_ask(moment, app) or Ask(app, context.calculator.step, app.partition, exact=False)


def largest_ask(moment: Moment, context: SchedulerContext, app: App) -> Ask:
    """The RM refuses an ask above the maximum allocation, which it lowers to the size of the largest node."""
    sizes = moment.once(("sizes", app.partition), lambda: set(map(size_of, nodes_of(moment, app.partition))))
    size, on_nodes = context.config.queues[app.queue or "root"].maximum_allocation, reduce(greatest, sizes, NOTHING)
    if not context.config.rm.resource_types:  # The settings that name them may be missing.
        size = size[0], size[1], *on_nodes[2:]
    size = least(size, on_nodes if sizes and moment.known.all_nodes else (size[0], size[1], *on_nodes[2:]))
    return Ask(app, size if context.config.dominant else (size[0], 1), app.partition)


def amount(context: SchedulerContext, size: Size) -> str:
    """With vcores only where the scheduler counts them."""
    return size_words(size, context.config.dominant)


def needs(context: SchedulerContext, ask: Ask) -> str:
    return amount(context, ask.size) if ask.exact else f"at least {amount(context, ask.size)}"


def property_name(config: CapacityConfig | None, queue: str, partition: str, name: str) -> str:
    """For a queue that was created on demand, that of its template."""
    path = config.configured_as(queue) if config else queue
    return f"{PREFIX}{path}.{f'accessible-node-labels.{partition}.' if partition else ''}{name}"
