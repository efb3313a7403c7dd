"""Which limit of the CapacityScheduler holds an application back."""

from clew.core.scheduler.capacity.context import SchedulerContext, context_of
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.scheduler.usage import sizes_of
from clew.core.state.entities import App
from clew.events import log_facts, rm_facts
from clew.events.shapes import is_a
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.asks import Ask, outstanding
from clew.explain.why.capacity import unknown_asks
from clew.explain.why.capacity.am_limits import AmLimits, either_am_limit
from clew.explain.why.capacity.asks import am_ask, amount
from clew.explain.why.capacity.node_fit import open_nodes
from clew.explain.why.capacity.queue_limits import first_blocking_limit, queue_limits
from clew.explain.why.no_nodes import no_nodes
from clew.explain.why.unknown_limits import full_as_printed, missing, usage_is_known
from clew.explain.wording import count


def explain_wait(moment: Moment, app: App) -> Answer | None:
    """For an application whose AM has no container."""
    if answer := _parallel_limit(moment, app):
        return answer
    context = _context_for(moment, app)
    if context is None:
        return _by_lower_bounds(moment, app) or _not_activated(moment, app)
    if app.activation == "pending":
        return AmLimits(moment, context, am_ask(moment, context, app)).explain()
    if app.activation is None:
        return Answer("none", "the scheduler has yet to take its attempt")
    if not (moment.known.asks(app.id) and usage_is_known(moment)):
        return unknown_asks.explain_wait(moment, context, am_ask(moment, context, app))
    if not (wanted := outstanding(moment, app, for_am=True)):
        return Answer("none", "its attempt is about to move on")
    return first_blocking_limit(moment, context, wanted[0]) or _not_blocked(moment, context, wanted[0])


def explain_running(moment: Moment, app: App) -> Answer | None:
    """For an application that wants more containers, or may."""
    context = _context_for(moment, app)
    if context is None or not usage_is_known(moment):
        return None
    if not (wanted := outstanding(moment, app)):
        return unknown_asks.explain_running(moment, context, app)
    found = [(ask, no_nodes(moment, ask.partition) or first_blocking_limit(moment, context, ask)) for ask in wanted]
    ask, answer = next((pair for pair in found if pair[1]), found[0])
    answer = answer or _not_blocked(moment, context, ask)
    what = f"{ask.grows} to grow by" if ask.grows else f"{count(ask.number, 'more container')} of"
    answer.clause = f"waits for {what} {amount(context, ask.size)}: {answer.clause}"
    return answer.cite(moment.latest(app.attempt, rm_facts.ASKS_CHANGED))


def _context_for(moment: Moment, app: App) -> SchedulerContext | None:
    """None unless the events show all that the limits are made of."""
    cluster = moment.cluster
    config, queue = config_of(cluster), cluster.queues.get(app.queue or "")
    if config and queue and queue.id in config.queues and queue.books_known and app.user in queue.users:
        return context_of(cluster) if shares_of(cluster) else None
    return None


def _parallel_limit(moment: Moment, app: App) -> Answer | None:
    """Such an application is not even pending in its queue."""
    event = None if app.activation else moment.latest_of(app.id, rm_facts.APP_DEFERRED, log_facts.APP_HELD_BACK)
    if event is None or (is_a(event, log_facts.APP_HELD_BACK) and event.data["reason"] != "max-parallel-apps"):
        return None
    clause = f"{app.queue}, a queue above it or user {app.user} already runs all that max-parallel-apps allows"
    answer = Answer("parallel-limit", clause, where=app.queue)
    answer.seen("The scheduler set it aside as not runnable.", event)
    return answer.remedy("Wait for another application to end, or raise max-parallel-apps.")


def _by_lower_bounds(moment: Moment, app: App) -> Answer | None:
    """With the settings and a printed size, what a log shows from mid-life on may already reach a limit."""
    cluster = moment.cluster
    config, queue = config_of(cluster), cluster.queues.get(app.queue or "")
    if cluster.started is not None or not (config and queue and cluster.printed_size) or app.partition:
        return None
    context = context_of(cluster)
    if queue.id not in config.queues or app.user not in queue.users or context.totals != sizes_of(cluster):
        return None
    ask = am_ask(moment, context, app)
    if app.activation == "pending":
        every_am_is_seen = queue.untracked_apps is not None and not queue.untracked_apps[0]
        return AmLimits(moment, context, ask).explain() if every_am_is_seen else None
    answer = full_as_printed(moment) or next(iter(queue_limits(moment, context, ask)), None)
    return answer and answer.unknown("What was granted before the log begins. It can only add to these figures.")


def _not_activated(moment: Moment, app: App) -> Answer | None:
    """Without the limits' numbers, only the RM's own line tells which of them it is."""
    if app.activation != "pending":
        return None
    named = moment.latest(app.id, log_facts.APP_HELD_BACK)
    if named is None or (reason := named.data["reason"]) == "max-parallel-apps":
        return either_am_limit(app.queue or "its queue").unknown(missing(moment, app))
    clauses = {
        "no-nodes": "the cluster had no nodes when it came, and it has not been activated since",
        "am-limit": f"its AM would take {app.queue} over its AM limit",
        "user-am-limit": f"its AM would take user {app.user} over the AM limit in {app.queue}",
    }
    return Answer(reason, clauses[reason], where=app.queue).seen("The RM said so.", named)


def _not_blocked(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer:
    if (resumes := moment.cluster.rm.scheduler.paused_until) > moment.now:
        return Answer("none", f"the RM has just recovered, and schedules nothing before {moment.clock(resumes)}")
    nodes = open_nodes(moment, context, ask)
    answer = Answer("none", unknown_asks.NOT_BLOCKED)
    return answer.inferred(f"There is room on {count(len(nodes), 'node')}, such as {nodes[0].id}.")
