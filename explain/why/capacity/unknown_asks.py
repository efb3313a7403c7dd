"""Reasoning about asks that a log does not show.

Every limit that stops an ask stops any larger one. So what stops the smallest is certain, and if the largest would be
granted then all is well. Between the two, only a long wait tells anything.
"""

from bisect import bisect_left

from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.state.entities import App
from clew.events import log_facts
from clew.explain.moment import Moment
from clew.explain.why import custom_resources, sources
from clew.explain.why.answer import Answer
from clew.explain.why.asks import SCHEDULING_MS, Ask, reserved_ask, room_came_free, schedulable_ms
from clew.explain.why.capacity import lower_bounds
from clew.explain.why.capacity.asks import amount, largest_ask
from clew.explain.why.capacity.node_fit import nodes_that_fit, unplaced_reservations
from clew.explain.why.capacity.queue_limits import blocking_limits, first_blocking_limit, may_exceed_share
from clew.explain.why.suspects import ITS_TURN
from clew.explain.why.unknown_limits import UNKNOWN_ASKS, usage_is_known
from clew.explain.wording import count, listing

NOT_BLOCKED = "no limit is in the way, so it only needs its turn at a node's heartbeat"


def explain_wait(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer:
    """For an activated application whose AM has no container."""
    waited_ms = schedulable_ms(moment, ask.app)
    if answer := _certain(moment, context, ask):
        return answer
    if not usage_is_known(moment):
        return lower_bounds.explain_wait(moment, context, ask)
    if answer := _behind_reservation(moment, context, ask) or _over_share(moment, context, ask):
        return answer
    if not ask.exact and (blocked := _smallest_blocked(moment, context, ask)):
        return _by_elimination(moment, context, blocked, waited_ms)
    if waited_ms < SCHEDULING_MS or room_came_free(moment, ask.queue):
        return Answer("none", NOT_BLOCKED)
    answer = Answer("unknown", "it is activated, and the log shows no limit that would stop it")
    answer.suspect("no-fit", "the nodes with room may be silent, or blacklisted for its AM", sources.status(ask.app.id))
    answer.suspect("none", ITS_TURN, sources.LATER)
    return answer.unknown(
        "Whether the nodes with room still send heartbeats, or are blacklisted. A DEBUG log would tell."
    )


def explain_running(moment: Moment, context: SchedulerContext, app: App) -> Answer:
    wanted = reserved_ask(moment, app)
    if wanted and (shown := _certain(moment, context, wanted) or _behind_reservation(moment, context, wanted)):
        shown.clause = f"its reservation shows that it waits for {amount(context, wanted.size)}: {shown.clause}"
        return shown
    largest = largest_ask(moment, context, app)
    content = "none", "it may have all that it wants", sources.am_log(app.id)
    if blocked := _smallest_blocked(moment, context, largest):
        would, *others = blocking_limits(moment, context, blocked)
        which = "any ask" if blocked.size == context.calculator.step else f"an ask for {amount(context, blocked.size)}"
        answer = Answer("unknown", f"the log cannot show whether it wants more, and {which} would wait: {would.clause}")
        answer.holder_filter, answer.reasons = would.holder_filter, would.reasons
        answer.remedies = would.remedies[:1] * (blocked.size == context.calculator.step)
        if blocked.size[0] > _largest_held_mb(moment, app) or (blocked.size[2:] and not _holds_custom(app)):
            answer.suspect(*content)
        for limit in would, *others:
            answer.suspect(limit.cause, limit.clause, sources.am_log(app.id))
        answer.suspect(*content)
        for limit in blocking_limits(moment, context, largest):
            answer.suspect(limit.cause, limit.clause, sources.am_log(app.id))
        doubts = _over_share(moment, context, largest), _behind_reservation(moment, context, blocked)
        for possible in filter(None, doubts):
            answer.suspect(**possible.suspects[0])
        return answer.unknown(UNKNOWN_ASKS)
    if doubt := _behind_reservation(moment, context, largest) or _over_share(moment, context, largest):
        answer = Answer("unknown", f"the log cannot show whether it wants more, and {doubt.clause}").suspect(*content)
        answer.suspects += doubt.suspects
        return answer.unknown(UNKNOWN_ASKS)
    answer = Answer("none", "the log shows nothing that holds it up")
    most = amount(context, largest.size)
    return answer.inferred(f"Asks are not logged, but one of up to {most} would be granted, if any node will do.")


def _largest_held_mb(moment: Moment, app: App) -> int:
    return max((one.memory_mb or 0 for one in moment.cluster.containers.values() if one.app == app.id), default=0)


def _holds_custom(app: App) -> bool:
    return any(usage.allocated_custom for usage in app.usage.values())


def _certain(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    answer = first_blocking_limit(moment, context, ask)
    if answer and answer.cause != "user-limit" and (doubt := _over_share(moment, context, ask)):
        answer.unknown(f"Whether the user limit binds as well: {doubt.clause}.")
    return answer


def _behind_reservation(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    """A node holds one reservation, so more nodes with room than reservations leave one open."""
    others, nodes = unplaced_reservations(moment, ask), nodes_that_fit(moment, context, ask)
    if not nodes or len(nodes) > len(others):
        return None
    owners, where = listing(one.app for one in others), listing(node.id for node in nodes)
    clause = f"the room for {amount(context, ask.size)} on {where} may be reserved for {owners}"
    answer = Answer("unknown", clause, where=others[0].app)
    answer.suspect("reserved", f"{owners} may have reserved the only room", sources.activities(ask.app.id))
    events = [moment.last_change(one) for one in others[:3]]
    answer.seen(f"Other applications hold {count(len(others), 'reservation')}.", *events)
    answer.unknown("Which nodes they are on. The log names a reservation's node only when it ends.")
    fitting = {node.id for node in nodes}
    for app in dict.fromkeys(one.app for one in others[:10]):
        for ended in moment.hindsight(app, log_facts.RESERVATION_ENDED)[: sum(one.app == app for one in others)]:
            if ended.data["node"] in fitting:
                answer.hindsight(f"At {moment.clock(ended.ms)} {app} gave up a reservation on {ended.data['node']}.")
    return answer


def _over_share(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    if (limit := may_exceed_share(moment, context, ask)) is None:
        return None
    share = amount(context, limit)
    clause = f"user {ask.user} is over the {share} that is one user's share if all in {ask.queue} are asking"
    answer = Answer("unknown", clause, where=ask.queue)
    answer.suspect("user-limit", "other users of the queue may be asking too", sources.SCHEDULER_REPLY)
    return answer.unknown("Which users are asking. Their AMs' logs would tell.")


def _smallest_blocked(moment: Moment, context: SchedulerContext, ask: Ask) -> Ask | None:
    largest, (step_mb, step_vcores) = largest_ask(moment, context, ask.app), context.calculator.step[:2]
    if blocking_limits(moment, context, smallest := ask._replace(size=context.calculator.step)):
        return smallest
    if not blocking_limits(moment, context, largest):
        return None
    for unit in custom_resources.single_units(smallest, largest):
        if blocking_limits(moment, context, unit):
            return unit
    sizes = range(step_mb, largest.size[0] + 1, step_mb)
    index = bisect_left(
        sizes, True, key=lambda mb: bool(blocking_limits(moment, context, ask._replace(size=(mb, step_vcores))))
    )
    return ask._replace(size=(sizes[index], step_vcores)) if index < len(sizes) else largest


def _by_elimination(moment: Moment, context: SchedulerContext, blocked: Ask, waited_ms: int) -> Answer:
    """An AM that lacked only a node would have reserved one. And room that has just come free proves nothing."""
    would, size = blocking_limits(moment, context, blocked)[0], amount(context, blocked.size)
    under = would.where if would.where and would.cause == "queue-max" else "root"
    too_soon = waited_ms < SCHEDULING_MS or room_came_free(moment, under)
    if would.cause in ("queue-max", "cluster-full") and not too_soon and not unplaced_reservations(moment, blocked):
        return would.inferred(f"The log does not show its AM's size, but one below {size} would have been granted.")
    answer = Answer("unknown", f"it is activated, and an AM of {size} or more would wait because {would.clause}")
    answer.holder_filter, answer.reasons = would.holder_filter, would.reasons
    if others := unplaced_reservations(moment, blocked):
        reason = f"{listing(one.app for one in others)} may have reserved the nodes that have room"
        answer.suspect("reserved", reason, sources.activities(blocked.app.id))
    for limit in blocking_limits(moment, context, blocked):
        answer.suspect(limit.cause, limit.clause, sources.status(blocked.app.id))
    if too_soon:
        answer.suspect("none", ITS_TURN, sources.LATER)
    return answer.unknown("The size of its AM. The application's submission, or its grant later on, would tell.")
