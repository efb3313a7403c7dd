"""The sizes of asks under the CapacityScheduler, and how its sizes and properties are written."""

from functools import reduce

from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.resource_calculator import greatest, least
from clew.core.scheduler.usage import size_of
from clew.core.state.entities import App, Size
from clew.explain.moment import Moment
from clew.explain.why.asks import Ask, nodes_of, reserved_ask

PREFIX = "yarn.scheduler.capacity."


def am_ask(moment: Moment, context: SchedulerContext, app: App) -> Ask:
    if app.am_mb:
        return Ask(app, (app.am_mb, app.am_vcores or 1), app.partition)
    return reserved_ask(moment, app) or Ask(app, context.calculator.step, app.partition, exact=False)


def largest_ask(moment: Moment, context: SchedulerContext, app: App) -> Ask:
    """The RM refuses an ask above the maximum allocation, which it lowers to the size of the largest node."""
    sizes = moment.once(("sizes", app.partition), lambda: set(map(size_of, nodes_of(moment, app.partition))))
    mb, vcores = context.config.queues[app.queue or "root"].maximum_allocation
    if sizes and moment.known.all_nodes:
        mb, vcores = least((mb, vcores), reduce(greatest, sizes))
    return Ask(app, (mb, vcores if context.config.dominant else 1), app.partition)


def amount(context: SchedulerContext, size: Size) -> str:
    """With vcores only where the scheduler counts them."""
    vcores = f" and {size[1]} vcore{'' if size[1] == 1 else 's'}" if context.config.dominant else ""
    return f"{size[0]} MB{vcores}"


def needs(context: SchedulerContext, ask: Ask) -> str:
    return amount(context, ask.size) if ask.exact else f"at least {amount(context, ask.size)}"


def property_name(queue: str, partition: str, name: str) -> str:
    return f"{PREFIX}{queue}.{f'accessible-node-labels.{partition}.' if partition else ''}{name}"
