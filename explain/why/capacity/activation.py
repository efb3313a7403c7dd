"""Why an application is not activated, as far as that can be told without the AM limits' figures."""

from clew.core.scheduler.capacity.current_shares import config_of
from clew.core.state.entities import App
from clew.events import facts, log_facts, rm_facts
from clew.events.shapes import AnyEvent, is_a
from clew.explain.moment import Moment
from clew.explain.why import sources
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import partition_name
from clew.explain.why.capacity.asks import property_name

_TOO_LOW = "maximum-am-resource-percent is insufficient to start a single application in queue, "
_ONE_PASS_MS = 50
"""The lines of one pass over a queue's pending applications follow each other at once."""


def parallel_limit(moment: Moment, app: App) -> Answer | None:
    """Such an application is not even pending in its queue."""
    event = None if app.activation else moment.latest_of(app.id, rm_facts.APP_DEFERRED, log_facts.APP_HELD_BACK)
    if event is None or (is_a(event, log_facts.APP_HELD_BACK) and event.data["reason"] != "max-parallel-apps"):
        return None
    clause = f"{app.queue}, a queue above it or user {app.user} already runs all that max-parallel-apps allows"
    answer = Answer("parallel-limit", clause, where=app.queue)
    answer.seen("The scheduler set it aside as not runnable.", event)
    return answer.remedy("Wait for another application to end, or raise max-parallel-apps.")


def verdict(moment: Moment, app: App) -> Answer | None:
    """What the RM itself said when it last tried to activate the application."""
    event: AnyEvent | None = moment.latest(app.id, log_facts.APP_HELD_BACK) or _unnamed_refusal(moment, app)
    if event is None or event.ms < (moment.cluster.started or 0):
        return None
    reason = event.data["reason"]
    if reason == "no-nodes" and not moment.known.all_nodes and not _node_came(moment, event):
        answer = Answer(reason, "the cluster had no nodes when it came, and none has joined since", where="the cluster")
        return answer.seen("The RM said so.", event).remedy(f"See what became of the nodes: {sources.NODES}")
    if reason not in ("am-limit", "user-am-limit"):
        return None
    return at_am_limit(moment, app, reason).seen(f"The RM said so at {moment.clock(event.ms)}.", event)


def by_reasoning(moment: Moment, app: App) -> Answer:
    """Nothing but the two AM limits keeps an application pending."""
    if answer := _behind_oversized_am(moment, app):
        return answer
    if _active_apps_of_user(moment, app) != 0:
        return either_am_limit(moment, app)
    answer = at_am_limit(moment, app, "am-limit")
    answer.inferred(f"Only an AM limit keeps an application pending, and {app.user} has no other AM there.")
    return answer.unknown(
        "The limit's figures. An AM that alone is over one user's limit would wait too, and the same setting mends "
        f"that. This would tell: {sources.status(app.id)}."
    )


def either_am_limit(moment: Moment, app: App) -> Answer:
    queue, settled_by = app.queue or "its queue", sources.status(app.id)
    clause = f"it is not activated, so the AM limit of {queue} or that of its user there holds it back"
    answer = Answer("unknown", clause, where=queue, holder_filter=_ams_in_queue(app))
    if overtaken := _overtaken(moment, app):
        reason = f"{overtaken.subject} of another user came later, and was activated at {moment.clock(overtaken.ms)}"
        answer.suspect("user-am-limit", reason, settled_by).cite(overtaken)
    answer.suspect("am-limit", f"the AMs in {queue} may hold all that it allows, which is checked first", settled_by)
    answer.suspect("user-am-limit", f"{app.user or 'its user'} may hold all that one user's AMs may", settled_by)
    return answer.remedy(f"Raise {_am_percent(moment, app)}, which raises both limits.")


def at_am_limit(moment: Moment, app: App, cause: str) -> Answer:
    queue = app.queue or "its queue"
    place = f"{queue} in {partition_name(app.partition)}" if app.partition else queue
    if cause == "am-limit":
        answer = Answer(cause, f"its AM would take {place} over its AM limit", where=queue)
        answer.remedy(f"Raise {_am_percent(moment, app)}.")
    else:
        clause = f"its AM would take user {app.user} over one user's AM limit in {place}"
        answer = Answer(cause, clause, where=f"{app.user} in {queue}")
        answer.remedy(f"Raise {_am_percent(moment, app)}, or the queue's user-limit-factor.")
    answer.holder_filter = _ams_in_queue(app)
    return answer.remedy("Wait for an application in the queue to end, or move this one to another queue.")


def _am_percent(moment: Moment, app: App) -> str:
    name = "maximum-am-resource-percent"
    return (
        property_name(config_of(moment.cluster), app.queue, app.partition, name) if app.queue else f"the queue's {name}"
    )


def _ams_in_queue(app: App) -> HolderFilter | None:
    return HolderFilter(f"AMs in {app.queue}", app.queue, app.partition, only_ams=True) if app.queue else None


def _node_came(moment: Moment, since: AnyEvent) -> bool:
    return bool(moment.find(facts.NODE_ADDED, log_facts.CONTAINER_ASSIGNED, from_ms=since.ms, limit=1))


def _unnamed_refusal(moment: Moment, app: App) -> AnyEvent | None:
    """2.6 and 2.7 refuse a queue's pending applications in order, just before the line that adds the newest."""
    queued = moment.latest(app.id, facts.APP_ENQUEUED)
    if queued is None:
        return None
    before = moment.find(log_facts.ACTIVATION_REFUSED, about="", from_ms=queued.ms - _ONE_PASS_MS, to_ms=queued.ms)
    own = [one for one in before if one.seq < queued.seq]
    since = moment.find(log_facts.ACTIVATION_REFUSED, about="", after_seq=queued.seq)
    # A later pass cannot be told from another queue's, so the verdict stands only while some line repeats it.
    is_current = own and (not since or any(one.data == own[-1].data for one in since))
    return own[-1] if is_current else None


def _active_in_queue(moment: Moment, app: App) -> list[App]:
    apps = moment.cluster.apps.values()
    return moment.once(
        ("active", app.queue), lambda: [one for one in apps if (one.queue, one.activation) == (app.queue, "active")]
    )


def _behind_oversized_am(moment: Moment, app: App) -> Answer | None:
    """A queue takes its first AM even over the limit, and warns. While that one runs, no other fits."""
    oldest = min(_active_in_queue(moment, app), key=lambda one: one.id, default=None)
    activated = moment.latest(oldest.id, facts.APP_ACTIVATED) if oldest and oldest.partition == app.partition else None
    if activated is None:
        return None
    since_ms = activated.ms - _ONE_PASS_MS
    warnings = moment.find(log_facts.RM_PROBLEM, about="", naming=_TOO_LOW, from_ms=since_ms, to_ms=activated.ms)
    raised = facts.NODE_ADDED, facts.NODE_RESIZED, log_facts.QUEUES_APPLIED, facts.APP_ACTIVATED
    if not warnings or moment.find(*raised, from_ms=warnings[-1].ms, to_ms=activated.ms, limit=1) != [activated]:
        return None
    if moment.find(*raised[:-1], from_ms=activated.ms + 1, limit=1):
        return None
    said = f"The RM said that the AM of {activated.subject} alone was over the queue's maximum-am-resource-percent"
    return at_am_limit(moment, app, "am-limit").seen(f"{said}, and that AM is still there.", warnings[-1], activated)


def _active_apps_of_user(moment: Moment, app: App) -> int | None:
    """At least this many, and None if the log shows none but may lack some."""
    queue = moment.cluster.queues.get(app.queue or "")
    if queue is None or app.user is None:
        return None
    shown = sum(one.user == app.user for one in _active_in_queue(moment, app))
    if shown or (queue.books_known and not moment.known.filtered):
        return shown
    queued = moment.latest(app.id, facts.APP_ENQUEUED)
    counts = moment.find(log_facts.QUEUE_COUNTED, after_seq=queued.seq, limit=1) if queued else []
    if counts and counts[0].data.get("user_active_apps") == 0:
        return 0
    is_complete = queue.untracked_apps is not None and not queue.untracked_apps[0]
    return 0 if is_complete and all(one.user for one in _active_in_queue(moment, app)) else None


def _overtaken(moment: Moment, app: App) -> AnyEvent | None:
    """The queue had room for another user's AM while this one waited."""
    later = [one.id for one in _active_in_queue(moment, app) if one.id > app.id and one.user != app.user]
    found = moment.find(facts.APP_ACTIVATED, about=later, from_ms=moment.waiting_since(app), limit=1) if later else []
    return found[0] if found else None
