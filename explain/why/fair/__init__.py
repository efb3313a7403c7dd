"""Waits under the FairScheduler.

A run knows every ask and limit. A log shows no ask, no limit, and from 2.9 not even a container's node, so a cause is
named only where what is known proves it. Otherwise the answer lists the suspects.
"""

from functools import partial

from clew.core.config.fair.catalogue import unmodelled
from clew.core.scheduler.fair.context import config_of
from clew.core.state.entities import App
from clew.events import fair_facts, rm_facts
from clew.explain.moment import Moment
from clew.explain.why import asks, sources
from clew.explain.why.answer import Answer
from clew.explain.why.asks import SCHEDULING_MS, Ask
from clew.explain.why.fair import sizes, suspects
from clew.explain.why.fair.node_fit import node_fit
from clew.explain.why.fair.queue_limits import am_limit, queue_maxima, running_limit
from clew.explain.why.fair.sizes import amount
from clew.explain.why.unknown_limits import UNKNOWN_ASKS
from clew.explain.wording import count

_ITS_TURN = "no limit is in the way, so it only needs its turn at a node's heartbeat"


def explain_wait(moment: Moment, app: App) -> Answer | None:
    if moment.cluster.scheduler != "fair":
        return None
    answer = running_limit(moment, app) or _without_am(moment, app)
    if answer.cause not in ("none", "unknown"):
        answer.cite(moment.last_change(moment.cluster.attempts.get(app.attempt or "") or app))
    return _with_caveats(moment, answer)


def explain_running(moment: Moment, app: App) -> Answer | None:
    if moment.cluster.scheduler != "fair":
        return None
    if held_back := running_limit(moment, app):  # An unmanaged or a recovered AM runs without the scheduler's leave.
        return _with_caveats(moment, held_back)
    wanted = asks.outstanding(moment, app)
    return _with_caveats(moment, _wanting(moment, wanted) if wanted else _with_unknown_asks(moment, app))


def _obstacles(moment: Moment, ask: Ask) -> list[Answer]:
    """Those that are certain, in the order in which the scheduler meets them."""
    found = [am_limit(moment, ask), *queue_maxima(moment, ask), node_fit(moment, ask)]
    return [answer for answer in found if answer]


def _binding(moment: Moment, ask: Ask) -> Answer | None:
    """If an admin edited the file during the wait, the first limit is the likeliest to have been lifted."""
    found = _obstacles(moment, ask)
    reload = moment.reader.event(moment.cluster.inference.allocations_reloaded or 0)
    if len(found) > 1 and found[0].cause == "am-limit" and reload and reload.ms > moment.waiting_since(ask.app):
        return found[1].unknown(f"Whether the edit lifted this other limit: {found[0].clause}.")
    for other in found[1:2]:
        found[0].inferred(f"Without that limit it would still wait: {other.clause}.")
        found[0].remedies[1:1] = other.remedies[:1]
        found[0].next += other.next
    return next(iter(found), None)


def _without_am(moment: Moment, app: App) -> Answer:
    ask = sizes.am_ask(moment, app)
    answer = _binding(moment, ask)
    if answer and (answer.cause == "am-limit" or suspects.knows_ams(moment, app)):
        if ask.exact and not (app.am_mb or moment.known.asks(app.id)):
            answer.hindsight(f"Its AM takes {amount(ask.size)}, as its grant shows later.")
        return answer
    largest = ask if ask.exact else sizes.largest_ask(moment, app)
    possible, doubts = _obstacles(moment, largest), suspects.unchecked(moment, largest)
    is_settled = moment.now - moment.waiting_since(app) >= SCHEDULING_MS
    if not possible and not doubts:
        if moment.known.asks(app.id) or not is_settled:
            return Answer("none", _ITS_TURN)
        answer = Answer("unknown", "no limit that the log and the allocation file show would stop it")
        return answer.unknown("Whether the nodes with room still send heartbeats, and whether that file is in force.")
    if len(possible) == 1 and not doubts and is_settled and not suspects.room_is_fresh(moment, app):
        blocked = sizes.smallest_blocked(moment, largest, partial(_obstacles, moment))
        return _obstacles(moment, blocked)[0].inferred(
            f"The log does not show its AM's size, but one below {blocked.size[0]} MB would have been granted."
        )
    answer = Answer("unknown", "the log does not show which limit holds it, if any")
    _suspect_by_size(moment, largest, answer, sources.status(app.id))
    return suspects.listed(moment, app, answer, doubts)


def _wanting(moment: Moment, wanted: list[Ask]) -> Answer:
    found = [(ask, _binding(moment, ask)) for ask in wanted]
    ask, answer = next((pair for pair in found if pair[1]), found[0])
    if answer is None and (doubts := suspects.unchecked(moment, ask)):
        answer = suspects.listed(moment, ask.app, Answer("unknown", "the events do not show what stops it"), doubts)
    answer = answer or Answer("none", _ITS_TURN)
    answer.clause = f"waits for {count(ask.number, 'more container')} of {amount(ask.size)}: {answer.clause}"
    return answer.cite(moment.latest(ask.app.attempt, rm_facts.ASKS_CHANGED))


def _with_unknown_asks(moment: Moment, app: App) -> Answer:
    """What stops the smallest ask stops any, and if the largest would be granted then all is well."""
    largest = sizes.largest_ask(moment, app)
    certain, possible = _binding(moment, sizes.smallest_ask(moment, app)), _obstacles(moment, largest)
    doubts = suspects.unchecked(moment, largest)
    reserved = suspects.own_reservations(moment, app)
    if certain and reserved:
        certain.clause = f"its reservation shows that it waits for more: {certain.clause}"
        return certain.cite(moment.last_change(reserved[-1]))
    if not possible and not doubts:
        answer = Answer("none", "the log shows nothing that holds it up")
        return answer.inferred(f"Asks are not logged, but one of up to {amount(largest.size)} would be granted.")
    answer = Answer("unknown", "the log cannot show whether it gets all that it asks for")
    if certain:
        answer.clause = f"the log cannot show whether it wants more, and any ask would wait: {certain.clause}"
        answer.holder_filter, answer.reasons = certain.holder_filter, certain.reasons
    _suspect_by_size(moment, largest, answer, sources.am_log(app.id))
    if reserved:
        answer.clause = "its reservation shows that it waits for room on a node"
    return suspects.listed(moment, app, answer if reserved else answer.unknown(UNKNOWN_ASKS), doubts)


def _suspect_by_size(moment: Moment, largest: Ask, answer: Answer, settled_by: str) -> None:
    """The limit that leaves least room is the likeliest."""

    def by(cause: str, ask: Ask) -> Answer | None:
        return next((one for one in _obstacles(moment, ask) if one.cause == cause), None)

    first = sizes.smallest_blocked(moment, largest, partial(_obstacles, moment))
    upper = {one.cause: ask for ask in (largest, first) for one in _obstacles(moment, ask)}
    blocked = {cause: sizes.smallest_blocked(moment, ask, partial(by, cause)) for cause, ask in upper.items()}
    for cause, ask in sorted(blocked.items(), key=lambda pair: pair[1].size):
        if would := by(cause, ask):
            answer.suspect(cause, would.clause, settled_by)


def _with_caveats(moment: Moment, answer: Answer) -> Answer:
    config = config_of(moment.cluster)
    if config is None:
        return answer
    for warning in moment.once("unmodelled", lambda: unmodelled(config, of_admission=moment.known.scheduler)):
        answer.unknown(f"{warning}.")
    if reload := moment.reader.event(moment.cluster.inference.allocations_reloaded or 0):
        when = moment.clock(reload.ms)
        answer.unknown(f"Whether the allocation file given is the one that the RM loaded at {when}.").cite(reload)
    elif later := moment.reader.find(fair_facts.ALLOCATIONS_LOADED, after_step=moment.cluster.step, limit=1):
        when = moment.clock(later[0].ms)
        answer.hindsight(f"The RM loads its allocation file again at {when}. This takes yours for the one before.")
    return answer
