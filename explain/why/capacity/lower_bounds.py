"""With the settings but not all that the cluster holds. What the log does show may already reach a limit."""

from clew.core.scheduler.capacity import current_limits
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.state.entities import App
from clew.explain.moment import Moment
from clew.explain.why import unknown_limits
from clew.explain.why.answer import Answer
from clew.explain.why.asks import Ask, outstanding, reserved_ask
from clew.explain.why.capacity.asks import amount, largest_ask
from clew.explain.why.capacity.queue_limits import queue_limits

_UNSEEN = "What was granted before the log begins. It can only add to these figures."


def explain_wait(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer:
    if ask.app.activation == "active" and (answer := _certain(moment, context, ask)):
        return answer
    largest = ask if ask.exact else largest_ask(moment, context, ask.app)
    blocking = queue_limits(moment, context, largest)
    return unknown_limits.explain_wait(moment, ask.app, blocking, _cleared(moment, context, largest, blocking))


def explain_running(moment: Moment, context: SchedulerContext, app: App) -> Answer:
    wanted = next(iter(outstanding(moment, app)), None) or reserved_ask(moment, app)
    if wanted and (answer := _certain(moment, context, wanted)):
        answer.clause = f"waits for {amount(context, wanted.size)} more: {answer.clause}"
        return answer
    smallest = Ask(app, context.calculator.step, app.partition, exact=False)
    largest = wanted or largest_ask(moment, context, app)
    cleared = _cleared(moment, context, largest, queue_limits(moment, context, largest))
    return unknown_limits.explain_running(moment, app, queue_limits(moment, context, smallest), cleared)


def _certain(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    if full := unknown_limits.full_cluster(moment, ask.app):
        return full
    answer = next(iter(queue_limits(moment, context, ask)), None)
    return answer.unknown(_UNSEEN) if answer and not moment.cluster.queues[ask.queue].books_known else answer


def _cleared(moment: Moment, context: SchedulerContext, ask: Ask, blocking: list[Answer]) -> set[str]:
    """A limit is ruled out if it is no lower than the cluster's size, or if all that counts against it is known."""
    cluster, cleared = moment.cluster, set()
    levels = current_limits.levels(cluster, ask.queue, ask.partition)
    if all(one.maximum == levels[0].maximum or cluster.queues[one.path].books_known for one in levels[1:]):
        cleared.add("queue-max")
    if cluster.queues[ask.queue].books_known and context.config.queues[ask.queue].user_limit_percent >= 100:
        cleared.add("user-limit")
    return cleared - {one.cause for one in blocking}
