"""The AM limits up to 2.6.0, which count applications whatever the size of their AMs."""

from clew.core.scheduler.capacity import limits
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.state.entities import App
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.capacity.activation import at_am_limit
from clew.explain.wording import count


def count_limit(moment: Moment, context: SchedulerContext, app: App) -> Answer:
    queue = moment.cluster.queues[app.queue or "root"]
    settings = context.config.queues[queue.id]
    of_queue, of_user = limits.active_app_limits(context, settings)
    active = queue.active_apps + (queue.untracked_apps or (0, 0))[0]
    if active >= of_queue:
        answer = at_am_limit(moment, app, "am-limit")
        answer.clause = f"{queue.id} has {count(active, 'active application')}, and may have {of_queue:,}"
    elif (own := queue.users[app.user or ""].active_apps) >= of_user:
        answer = at_am_limit(moment, app, "user-am-limit")
        answer.clause = f"{app.user} has {count(own, 'active application')} in {queue.id}, and may have {of_user:,}"
    else:
        return Answer("unknown").unknown("Which limit it is. Both have room by clew's figures.")
    return answer.inferred(
        f"In this release the limit is a count: maximum-am-resource-percent {settings.am_percent:.4g} of the "
        f"containers of {context.calculator.step[0]} MB that the queue could hold, whatever an AM's size."
    )
