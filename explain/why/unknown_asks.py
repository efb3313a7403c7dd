"""Reasoning about asks that a log does not show.

Every limit that stops an ask stops any larger one. So what stops the smallest is certain, and if the largest would be
granted then all is well. Between the two, only a long wait tells anything.
"""

from bisect import bisect_left

from clew.core.scheduler.capacity.context import Frame
from clew.core.state.entities import App
from clew.explain.moment import Moment
from clew.explain.why import asks
from clew.explain.why.answer import Answer
from clew.explain.why.asks import Ask, amount
from clew.explain.why.incomplete_logs import books_are_whole, missing
from clew.explain.why.obstacles import binding, may_exceed_share, obstacles
from clew.explain.why.placement import unplaced_rivals, with_room
from clew.explain.wording import count, listing

SETTLED_MS = 10_000
"""Ten heartbeats of every node: whatever could be granted has been."""

_ASKS_UNSEEN = "Whether it wants more. Asks are not logged; its AM's log, or the RM's REST API at the time, would tell."


def master(moment: Moment, frame: Frame, ask: Ask, waited_ms: int) -> Answer:
    """For an activated application whose AM has no container."""
    if answer := _certain(moment, frame, ask):
        return answer
    if not books_are_whole(moment):
        return Answer("unknown", "the log does not show all that the cluster holds").unknown(missing(moment, ask.app))
    if answer := _behind_reservation(moment, frame, ask) or _over_share(moment, frame, ask):
        return answer
    if not ask.exact and (blocked := _smallest_blocked(moment, frame, ask)):
        return _by_elimination(moment, frame, blocked, waited_ms)
    if waited_ms < SETTLED_MS:
        return Answer("none", "no limit is in the way, so it only needs its turn at a node's heartbeat")
    answer = Answer("unknown", "it is activated, and the log shows no limit that would stop it")
    return answer.unknown(
        "Whether the nodes with room still send heartbeats, or are blacklisted. A DEBUG log would tell."
    )


def running(moment: Moment, frame: Frame | None, app: App) -> Answer:
    if frame is None or not books_are_whole(moment):
        answer = Answer("unknown", "the log cannot show whether it gets all that it asks for")
        return answer.unknown(_ASKS_UNSEEN).unknown(missing(moment, app))
    wanted = asks.reserved_ask(moment, app)
    if wanted and (shown := _certain(moment, frame, wanted) or _behind_reservation(moment, frame, wanted)):
        shown.clause = f"its reservation shows that it waits for {amount(frame, wanted.size)}: {shown.clause}"
        return shown
    largest = asks.largest_ask(moment, frame, app)
    if blocked := _smallest_blocked(moment, frame, largest):
        would = obstacles(moment, frame, blocked)[0]
        which = "any ask" if blocked.size == frame.calculator.step else f"an ask for {amount(frame, blocked.size)}"
        answer = Answer("unknown", f"the log cannot show whether it wants more, and {which} would wait: {would.clause}")
        answer.holding, answer.reasons = would.holding, would.reasons
        return answer.unknown(_ASKS_UNSEEN)
    if doubt := _behind_reservation(moment, frame, largest) or _over_share(moment, frame, largest):
        return Answer("unknown", f"the log cannot show whether it wants more, and {doubt.clause}").unknown(_ASKS_UNSEEN)
    answer = Answer("none", "the log shows no fault")
    most = amount(frame, largest.size)
    return answer.inferred(f"Asks are not logged, but one of up to {most} would be granted, if any node will do.")


def _certain(moment: Moment, frame: Frame, ask: Ask) -> Answer | None:
    answer = binding(moment, frame, ask)
    if answer and answer.cause != "user-limit" and (doubt := _over_share(moment, frame, ask)):
        answer.unknown(f"Whether the user limit binds as well: {doubt.clause}.")
    return answer


def _behind_reservation(moment: Moment, frame: Frame, ask: Ask) -> Answer | None:
    """A node holds one reservation, so more nodes with room than reservations leave one open."""
    rivals, nodes = unplaced_rivals(moment, ask), with_room(moment, frame, ask)
    if not nodes or len(nodes) > len(rivals):
        return None
    owners = listing(one.app for one in rivals)
    clause = (
        f"the room for {amount(frame, ask.size)} on {listing(node.id for node in nodes)} may be reserved for {owners}"
    )
    answer = Answer("unknown", clause, where=rivals[0].app)
    events = [moment.reader.event(one.state_seq or 0) for one in rivals[:3]]
    answer.seen(f"Other applications hold {count(len(rivals), 'reservation')}.", *events)
    answer.unknown("Which nodes they are on. The log names a reservation's node only when it ends.")
    roomy = {node.id for node in nodes}
    for app in dict.fromkeys(one.app for one in rivals[:10]):
        for ended in moment.hindsight(app, "reservation.ended")[: sum(one.app == app for one in rivals)]:
            if ended.data["node"] in roomy:
                answer.hindsight(f"At {moment.clock(ended.ms)} {app} gave up a reservation on {ended.data['node']}.")
    return answer


def _over_share(moment: Moment, frame: Frame, ask: Ask) -> Answer | None:
    if (limit := may_exceed_share(moment, frame, ask)) is None:
        return None
    clause = (
        f"user {ask.user} is over the {amount(frame, limit)} that is one user's share if all in {ask.queue} are asking"
    )
    return Answer("unknown", clause, where=ask.queue).unknown("Which users are asking. Their AMs' logs would tell.")


def _smallest_blocked(moment: Moment, frame: Frame, ask: Ask) -> Ask | None:
    largest, (step_mb, step_vcores) = asks.largest_ask(moment, frame, ask.app), frame.calculator.step
    if not obstacles(moment, frame, largest):
        return None
    sizes = range(step_mb, largest.size[0] + 1, step_mb)
    index = bisect_left(
        sizes, True, key=lambda mb: bool(obstacles(moment, frame, ask._replace(size=(mb, step_vcores))))
    )
    return ask._replace(size=(sizes[index], step_vcores)) if index < len(sizes) else largest


def _by_elimination(moment: Moment, frame: Frame, blocked: Ask, waited_ms: int) -> Answer:
    """An AM that lacked only a node would have reserved one. And room that has just come free proves nothing."""
    would, size = obstacles(moment, frame, blocked)[0], amount(frame, blocked.size)
    within = f"{would.where}." if would.cause == "queue-max" else ""
    stirred = waited_ms < SETTLED_MS or any(
        one.ended
        and moment.now - one.ended < SETTLED_MS
        and f"{moment.cluster.apps[one.app].queue}.".startswith(within)
        for one in moment.cluster.containers.values()
    )
    if would.cause in ("queue-max", "cluster-full") and not stirred and not unplaced_rivals(moment, blocked):
        return would.inferred(f"The log does not show its AM's size, but one below {size} would have been granted.")
    answer = Answer("unknown", f"it is activated, and an AM of {size} or more would wait because {would.clause}")
    answer.holding, answer.reasons = would.holding, would.reasons
    return answer.unknown("The size of its AM. The application's submission, or its grant later on, would tell.")
