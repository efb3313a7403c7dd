"""A leaf that has no capacity, because its managed parent has given all of its own to other leaves."""

from math import floor

from clew.core.scheduler.capacity.current_shares import config_of
from clew.core.state.entities import App
from clew.events import facts, log_facts, rm_facts
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.capacity.asks import property_name
from clew.explain.wording import listing


def add_lack_of_capacity(moment: Moment, app: App, answer: Answer | None) -> Answer | None:
    queues, config = moment.cluster.queues, config_of(moment.cluster)
    queue = queues.get(app.queue or "")
    if not (answer and config and queue) or queue.id not in config.queues:
        return answer
    if answer.cause == "none" or app.partition not in (queue.unfunded or ()):
        return answer
    siblings = [queues[path] for path in config.queues[queue.parent or "root"].children]
    funded = listing(one.id for one in siblings if app.partition not in (one.unfunded or ()))
    refreshed = "" if config.funding_interval_ms else " and the queues are refreshed"
    answer.inferred(
        f"{queue.id} has a capacity of 0, and not its template's: {queue.parent} has given what it has to "
        f"{funded or 'other leaves'}. It gets some when one of those runs empty{refreshed}.",
        moment.latest_of(queue.id, facts.QUEUE_CREATED, rm_facts.QUEUE_FUNDED, log_facts.MANAGED_LEAF_CREATED),
    )
    busy = sum(bool(one.active_apps + one.pending_apps) for one in siblings)
    name = property_name(config, queue.id, app.partition, "capacity")
    if 0 < busy <= 100 and not moment.cluster.settings.get(name, "").startswith("["):
        answer.setting(name, floor(100 / busy), f"which gives a capacity to all {busy} leaves that have applications")
    return answer
