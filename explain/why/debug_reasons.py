"""Why the CapacityScheduler passes an application over, in its own words. It prints those at DEBUG, at each offer."""

from itertools import pairwise

from clew.core.inference.debug import LONGEST_SILENCE_MS
from clew.core.inference.queues import queue_names
from clew.core.state.entities import App
from clew.events import debug_facts
from clew.events.ids import app_of_attempt, host_and_port
from clew.events.shapes import AnyEvent, Event, is_a
from clew.explain.moment import Moment
from clew.explain.why import sources
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import SCHEDULING_MS, Ask, outstanding
from clew.explain.wording import count, listing

# fmt: off
_AT_OFFERS = (
    debug_facts.NODE_OFFERED, debug_facts.NODE_HELD, debug_facts.USER_OVER_LIMIT, debug_facts.QUEUE_AT_LIMIT,
    debug_facts.ASK_OVER_HEADROOM, debug_facts.ASKS_LISTED, debug_facts.CALL_ANSWERED,
)
# fmt: on
_BETWEEN_CALLS_MS = 1_000
_CAPACITY = "yarn.scheduler.capacity"


def with_reasons(moment: Moment, app: App, computed: Answer) -> Answer:
    """What the scheduler says outranks what clew computes. Where they agree, the computed answer says more."""
    if moment.cluster.debug.heard is None or app.activation == "pending":
        return computed
    is_running = app.state == "RUNNING" or has_running_am(moment, app)
    recent = _offers(moment, max(moment.now - LONGEST_SILENCE_MS, _last_grant_ms(moment, app) + 1))
    if not (wanted := outstanding(moment, app, for_am=not is_running)):
        return _without_asks(moment, app, computed, recent, is_running)
    ask, is_open = wanted[0], computed.cause in ("none", "unknown")
    stated = _user_limit(moment, app, recent) or _queue_limit(moment, ask, recent)
    if stated and stated.cause == computed.cause:
        computed.reasons += stated.reasons
        return computed.cite(*stated.cited)
    answer = stated or (is_open and (_no_room(moment, ask, recent) or _passed_over(moment, app)))
    if not answer:
        return computed
    if is_running:
        answer.clause = f"waits for {count(ask.number, 'more container')} of {ask.size[0]} MB: {answer.clause}"
    return answer


def _without_asks(moment: Moment, app: App, computed: Answer, recent: list[AnyEvent], is_running: bool) -> Answer:
    """The asks of a user who is over the limit are never listed. But a queue is offered a node only if someone asks."""
    stated = None if moment.known.asks(app.id) else _user_limit(moment, app, recent)
    if stated is None or computed.cause not in ("none", "unknown"):
        return computed
    queue = moment.cluster.queues[app.queue or "root"]
    is_alone = queue.active_apps == 1 and (queue.books_known or queue.untracked_apps == (0, 0))
    if is_running and not is_alone:
        stated.cause, stated.clause = "unknown", f"the log cannot show whether it wants more, and {stated.clause}"
        return stated.suspect("user-limit", "its user is over the limit", sources.am_log(app.id))
    stated.clause = f"waits for more: {stated.clause}" if is_running else stated.clause
    return stated


def has_running_am(moment: Moment, app: App) -> bool:
    """The RM calls the scheduler for an attempt only as that changes state. Calls that go on are an AM's."""
    if moment.cluster.debug.heard is None or app.state not in (None, "RUNNING"):
        return False
    calls = [
        one.ms
        for one in _offers(moment, 0)
        if is_a(one, debug_facts.CALL_ANSWERED) and app_of_attempt(one.subject or "") == app.id
    ]
    return bool(calls) and calls[-1] - calls[0] >= _BETWEEN_CALLS_MS


def last_heartbeat(moment: Moment, node: str, lost_ms: int) -> AnyEvent | None:
    """It is the last only if those of other nodes were still logged after it."""
    beat = moment.latest(node, debug_facts.NODE_UPDATED, until_ms=lost_ms)
    if beat is None:
        return None
    step = moment.reader.step_of(beat.seq) or 0
    from_ms, to_ms = beat.ms + LONGEST_SILENCE_MS, beat.ms + 2 * LONGEST_SILENCE_MS
    at_the_end = moment.find(debug_facts.NODE_UPDATED, after_step=step, from_ms=lost_ms - LONGEST_SILENCE_MS, limit=1)
    soon_after = moment.find(debug_facts.NODE_UPDATED, after_step=step, from_ms=from_ms, to_ms=to_ms, limit=1)
    return beat if soon_after and at_the_end else None


def _offers(moment: Moment, from_ms: int) -> list[AnyEvent]:
    def fetch() -> list[AnyEvent]:
        return moment.find(*_AT_OFFERS, after_step=moment.reader.step_at(ms=moment.now - 2 * SCHEDULING_MS))

    return [event for event in moment.once("offers", fetch) if event.ms >= from_ms]


def _last_grant_ms(moment: Moment, app: App) -> int:
    def by_app() -> dict[str, int]:
        granted = sorted((one.started, one.app) for one in moment.cluster.containers.values() if one.started)
        return {key: ms for ms, key in granted}

    return moment.once("last grants", by_app).get(app.id, 0)


def _user_limit(moment: Moment, app: App, recent: list[AnyEvent]) -> Answer | None:
    """The line that repeats names no queue. The scheduler lists an application that gets past its user's limit."""
    lines = [one for one in recent if is_a(one, debug_facts.USER_OVER_LIMIT) and one.subject == app.user]
    if not lines or any(_is_offer_to(app, one) and one.ms >= lines[-1].ms for one in recent):
        return None
    last: Event[debug_facts.UserOverLimit] = lines[-1]
    queues = {one.queue for one in moment.cluster.apps.values() if one.user == app.user and one.ended is None}
    if "queue" in last.data:
        queues = {queue_names.path_of(moment.cluster, last.data["queue"])}
    if app.queue is None or queues != {app.queue}:
        return None
    figures = f"{last.data['used_mb']} MB in {app.queue}, over the user limit of {last.data['limit_mb']} MB"
    answer = Answer("user-limit", f"user {app.user} holds {figures}", where=f"{app.user} in {app.queue}")
    answer.holder_filter = HolderFilter(f"Applications of {app.user} in {app.queue}", app.queue, "", app.user)
    answer.seen(f"The scheduler printed the user's limit at {moment.clock(last.ms)}: {figures}.", last)
    return answer.remedy(f"Raise {_CAPACITY}.{app.queue}.user-limit-factor, or its minimum-user-limit-percent.")


def _is_offer_to(app: App, event: AnyEvent) -> bool:
    return event.subject == app.id and event.data.get("occasion") == "after-offer"


def _queue_limit(moment: Moment, ask: Ask, recent: list[AnyEvent]) -> Answer | None:
    """A queue's limit at an offer is its maximum, or less where its parent or the cluster has no more."""
    if sum(_free(recent).values()) < ask.size[0]:
        return None
    lineage = {queue.id for queue in moment.cluster.lineage(ask.app.queue)} - {"root"}
    for event in reversed(recent):
        if _is_offer_to(ask.app, event):
            break
        if is_a(event, debug_facts.QUEUE_AT_LIMIT):
            path, data = queue_names.path_of(moment.cluster, event.subject or ""), event.data
            if path in lineage and data["limit_mb"] < data["cluster_mb"]:
                return _at_maximum(
                    moment, path, f"{path} holds {data['used_mb']} MB of the {data['limit_mb']} MB that it may", event
                )
    of_the_scheduler = [one for one in recent if one.type != debug_facts.CALL_ANSWERED]
    offers = [(above, event) for above, event in pairwise(of_the_scheduler) if _is_offer_to(ask.app, event)]
    if offers and is_a(refusal := offers[-1][0], debug_facts.ASK_OVER_HEADROOM):
        name = ask.app.queue or "its queue"
        clause = f"{refusal.data['memory_mb']} MB more would take {name}, or a queue above it, over its maximum"
        return _at_maximum(moment, ask.app.queue, clause, refusal)
    return None


def _at_maximum(moment: Moment, path: str | None, clause: str, event: AnyEvent) -> Answer:
    answer = Answer("queue-max", clause, where=path)
    answer.holder_filter = HolderFilter(f"Applications in {path}", path, "") if path else None
    answer.seen(f"The scheduler passed it over for that at {moment.clock(event.ms)}, while nodes had room.", event)
    return answer.remedy(f"Raise {_CAPACITY}.{path or 'QUEUE'}.maximum-capacity, or that of a queue above it.")


def _free(recent: list[AnyEvent]) -> dict[str, int]:
    """By host, as of its last heartbeat."""
    return {one.subject or "": one.data["memory_mb"] for one in recent if is_a(one, debug_facts.NODE_OFFERED)}


def _no_room(moment: Moment, ask: Ask, recent: list[AnyEvent]) -> Answer | None:
    if not recent or moment.now - recent[0].ms < LONGEST_SILENCE_MS // 2:  # Not every node has had its turn.
        return None
    free = _free(recent)
    held = {host_and_port(one.subject or "")[0]: one for one in recent if is_a(one, debug_facts.NODE_HELD)}
    offers = [one for one in recent if is_a(one, debug_facts.NODE_OFFERED)]
    if not offers or max(free.values()) >= ask.size[0]:
        return None
    if held:
        clause = f"no node has room for it but, perhaps, {listing(held)}, which a reservation keeps"
        answer = Answer("unknown", clause, where="the nodes")
        return answer.seen("The scheduler skips those nodes.", *list(held.values())[:1])
    if (total_mb := sum(free.values())) < ask.size[0]:
        answer = Answer("cluster-full", f"the cluster is full, with {total_mb} MB free", where="the cluster")
        answer.holder_filter = HolderFilter("Applications in the cluster", "root", ask.partition)
    else:
        clause = f"no node has more than {max(free.values())} MB free, though {total_mb} MB is free in all"
        answer = Answer("no-fit", clause, where="the nodes").remedy("Ask for smaller containers.")
    return answer.seen(
        f"The scheduler printed what is free at the heartbeats of {count(len(free), 'host')}.", offers[-1]
    )


def _passed_over(moment: Moment, app: App) -> Answer | None:
    offers = [one for one in _offers(moment, _last_grant_ms(moment, app) + 1) if _is_offer_to(app, one)]
    if not offers or offers[-1].ms - offers[0].ms < SCHEDULING_MS:
        return None
    answer = Answer("unknown", "it takes none of the nodes that it is offered, and the scheduler names no limit")
    answer.seen(f"It was offered a node {count(len(offers), 'time')} since {moment.clock(offers[0].ms)}.", offers[-1])
    return answer.unknown("Whether it insists on certain hosts, or has blacklisted the rest. Its AM's log would tell.")
