"""Which limit of the CapacityScheduler holds an application back.

What the RM said comes first. Limits are computed in each way that the log leaves possible, and count only if all
give the same cause and no grant contradicts them.
"""

from collections.abc import Callable

from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.scheduler.capacity.releases import LATEST
from clew.core.scheduler.usage import sizes_of
from clew.core.state.entities import App
from clew.events import rm_facts
from clew.explain.moment import Moment
from clew.explain.why import sources, unknown_limits
from clew.explain.why.answer import Answer
from clew.explain.why.asks import Ask, has_every_node, outstanding
from clew.explain.why.capacity import activation, lower_bounds, unknown_asks
from clew.explain.why.capacity.am_count import count_limit
from clew.explain.why.capacity.am_limits import AmLimits
from clew.explain.why.capacity.asks import am_ask, amount
from clew.explain.why.capacity.contradictions import contradiction
from clew.explain.why.capacity.managed_leaves import add_lack_of_capacity
from clew.explain.why.capacity.node_fit import open_nodes
from clew.explain.why.capacity.possibilities import possible_contexts, possible_releases
from clew.explain.why.capacity.queue_limits import first_blocking_limit
from clew.explain.why.no_nodes import no_nodes
from clew.explain.why.unknown_limits import missing, usage_is_known
from clew.explain.wording import count

Explainer = Callable[[Moment, SchedulerContext, App], Answer]

_INEXACT = "The exact figures, which depend on what the RM prints only as it starts."


def explain_wait(moment: Moment, app: App) -> Answer | None:
    """For an application whose AM has no container."""
    if answer := activation.parallel_limit(moment, app):
        return answer
    if app.activation == "pending":
        return add_lack_of_capacity(moment, app, _not_activated(moment, app))
    return add_lack_of_capacity(moment, app, _computed(moment, app, _activated, unknown_limits.explain_wait))


def explain_running(moment: Moment, app: App) -> Answer | None:
    """For an application that wants more containers, or may."""
    return add_lack_of_capacity(moment, app, _computed(moment, app, _running, unknown_limits.explain_running))


def _not_activated(moment: Moment, app: App) -> Answer:
    said = activation.verdict(moment, app)
    computed = _computed(moment, app, _pending, lambda *_: Answer("unknown"))
    if said:
        return said if not computed or computed.cause != said.cause else computed.seen(said.reasons[0][1], *said.cited)
    if computed and computed.cause != "unknown":
        return computed
    answer = activation.by_reasoning(moment, app)
    if computed:
        answer.reasons += computed.reasons
    elif answer.cause == "unknown":
        answer.unknown(missing(moment, app))
    return answer


def _pending(moment: Moment, context: SchedulerContext, app: App) -> Answer:
    if context.release.am_base == "count":
        return count_limit(moment, context, app)
    return AmLimits(moment, context, am_ask(moment, context, app)).explain()


def _activated(moment: Moment, context: SchedulerContext, app: App) -> Answer:
    if not _sees_everything(moment, app):
        return lower_bounds.explain_wait(moment, context, am_ask(moment, context, app))
    if app.activation is None and moment.known.all_apps and not moment.known.filtered:
        return Answer("none", "the scheduler has yet to take its attempt")
    if not (moment.known.asks(app.id) and usage_is_known(moment)):
        return unknown_asks.explain_wait(moment, context, am_ask(moment, context, app))
    if not (wanted := outstanding(moment, app, for_am=True)):
        return Answer("none", "its attempt is about to move on")
    return first_blocking_limit(moment, context, wanted[0]) or _not_blocked(moment, context, wanted[0])


def _running(moment: Moment, context: SchedulerContext, app: App) -> Answer:
    if not (_sees_everything(moment, app) and usage_is_known(moment)):
        return lower_bounds.explain_running(moment, context, app)
    if not (wanted := outstanding(moment, app)):
        return unknown_asks.explain_running(moment, context, app)
    found = [(ask, no_nodes(moment, ask.partition) or first_blocking_limit(moment, context, ask)) for ask in wanted]
    ask, answer = next((pair for pair in found if pair[1]), found[0])
    answer = answer or _not_blocked(moment, context, ask)
    what = f"{ask.grows} to grow by" if ask.grows else f"{count(ask.number, 'more container')} of"
    answer.clause = f"waits for {what} {amount(context, ask.size)}: {answer.clause}"
    return answer.cite(moment.latest(app.attempt, rm_facts.ASKS_CHANGED))


def _computed(
    moment: Moment, app: App, explain: Explainer, without_limits: Callable[[Moment, App], Answer]
) -> Answer | None:
    """None unless the events show the queue's settings and its partition's size."""
    if not _has_limits(moment, app):
        return None
    contexts = possible_contexts(moment)
    doubts = [contradiction(moment, context, app) for context in contexts]
    answers = [explain(moment, context, app) for context, doubt in zip(contexts, doubts, strict=True) if not doubt]
    if not answers:
        doubt = f"Its queue's limits. The settings that clew has are not those in force: {doubts[0]}."
        return without_limits(moment, app).unknown(f"{doubt} This would tell: {sources.SCHEDULER_REPLY}.")
    likeliest = answers[0]
    if all(other.cause == likeliest.cause for other in answers):
        is_exact = all(other.clause == likeliest.clause for other in answers)
        return likeliest if is_exact else likeliest.unknown(_INEXACT)
    answer = Answer("unknown", "the cause depends on the RM's start-up lines, which the log lacks", where=app.queue)
    answer.holder_filter = likeliest.holder_filter
    for other in answers:
        if other.cause != "unknown":
            answer.suspect(other.cause, other.clause, sources.START)
    for suspect in (suspect for other in answers for suspect in other.suspects):
        answer.suspect(**suspect)
    return answer.unknown("The release, the least allocation or the resource calculator.")


def _has_limits(moment: Moment, app: App) -> bool:
    cluster = moment.cluster
    config, queue = config_of(cluster), cluster.queues.get(app.queue or "")
    if not (config and queue and queue.id in config.queues and app.user in queue.users and shares_of(cluster)):
        return False
    if app.partition not in sizes_of(cluster):
        return False
    # Before 3.4 the RM prints no partition's shares, so there a missing one is unknown and not 0.
    is_printed = possible_releases(moment) == (LATEST,)
    return app.partition in config.partitions or is_printed or sources.has_settings_file(moment)


def _sees_everything(moment: Moment, app: App) -> bool:
    queues = moment.cluster.queues
    return has_every_node(moment) and queues[app.queue or "root"].books_known and queues["root"].books_known


def _not_blocked(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer:
    if (resumes := moment.cluster.rm.scheduler.paused_until) > moment.now:
        return Answer("none", f"the RM has just recovered, and schedules nothing before {moment.clock(resumes)}")
    nodes = open_nodes(moment, context, ask)
    answer = Answer("none", unknown_asks.NOT_BLOCKED)
    return answer.inferred(f"There is room on {count(len(nodes), 'node')}, such as {nodes[0].id}.")
