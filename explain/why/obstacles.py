"""What keeps a container from an active application, in the order in which the scheduler meets it."""

from itertools import pairwise
from math import ceil

from msgspec.structs import replace

from clew.core.config.arithmetic import NOTHING, Size, add_up
from clew.core.scheduler.capacity import current_limits, limits
from clew.core.scheduler.capacity.context import Frame, reserved, used
from clew.core.scheduler.resource_calculator import left, minus, plus
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer, Holding
from clew.explain.why.asks import PREFIX, Ask, amount, needs, nodes_of, partition_name, property_name
from clew.explain.why.placement import free_on, placement


def binding(moment: Moment, frame: Frame, ask: Ask) -> Answer | None:
    """The first obstacle, with a word on those that would still be there without it."""
    found = obstacles(moment, frame, ask)
    for other in found[1:]:
        found[0].inferred(f"Also in the way ({other.cause}): {other.clause}.")
    return found[0] if found else None


def obstacles(moment: Moment, frame: Frame, ask: Ask) -> list[Answer]:
    """Each of them would stop the ask alone. In a log, only those that do so whoever else is asking."""
    full = _cluster_full(moment, frame, ask)
    return list(
        filter(None, [full, *queue_limits(moment, frame, ask), None if full else placement(moment, frame, ask)])
    )


def queue_limits(moment: Moment, frame: Frame, ask: Ask) -> list[Answer]:
    """The obstacles that can be told without the nodes."""
    found = list(filter(None, [*_queue_maxima(moment, frame, ask), _user_limit(moment, frame, ask)]))
    if moment.cluster.started is not None:
        for answer in found:
            answer.inferred(f"The cluster has {amount(frame, _free(moment, ask.partition))} free.")
    return found


def may_exceed_share(moment: Moment, frame: Frame, ask: Ask) -> Size | None:
    """The limit that the user is over if all the queue's users are asking, which a log does not show."""
    limit = current_limits.user_limit(moment.cluster, ask.queue, ask.user, ask.partition).limit
    return limit if frame.calculator.compare(frame.whole, _held_by_user(moment, frame, ask), limit) > 0 else None


def _free(moment: Moment, partition: str) -> Size:
    """A node gets a killed container's memory back later than the queues do, so both are asked."""
    usage = moment.cluster.queues["root"].usage
    allocated = minus(used(usage, partition), reserved(usage, partition))
    by_nodes = moment.once(("free", partition), lambda: add_up([free_on(one) for one in nodes_of(moment, partition)]))
    return min(left(moment.cluster.totals.get(partition, NOTHING), allocated), by_nodes)


def _tradable(frame: Frame, ask: Ask) -> Size:
    """An application at a limit may give up its own reservations for a container elsewhere."""
    return reserved(ask.app.usage, ask.partition) if frame.config.continue_looking else NOTHING


def _cluster_full(moment: Moment, frame: Frame, ask: Ask) -> Answer | None:
    free, total = _free(moment, ask.partition), frame.total(ask.partition)
    if frame.calculator.has_room(free, ask.size):
        return None
    place = partition_name(ask.partition) if len(frame.totals) > 1 else "the cluster"
    clause = f"{place} is full, with {amount(frame, free)} free of {amount(frame, total)}"
    answer = Answer("cluster-full", clause, where=place)
    answer.holding = Holding(f"Applications in {place}", "root", ask.partition)
    held = used(moment.cluster.queues[ask.queue].usage, ask.partition)
    guaranteed = frame.share(ask.queue, ask.partition).guaranteed
    owed = frame.calculator.fits(plus(held, ask.size), guaranteed)
    standing = f"{ask.queue} holds {amount(frame, held)} and is guaranteed {amount(frame, guaranteed)}"
    if not owed:
        answer.inferred(f"{standing}, so preemption would not help it.")
    elif frame.config.preemption.enabled:
        answer.inferred(f"{standing}. Preemption is on, and takes the difference back from queues that allow it.")
    else:
        answer.inferred(f"{standing}, but preemption is off, so nothing takes that back from the other queues.")
        answer.setting("yarn.resourcemanager.scheduler.monitor.enable", "true", "which turns preemption on")
    return answer.remedy("Add nodes, or end one of the applications that hold the most.")


def _queue_maxima(moment: Moment, frame: Frame, ask: Ask) -> list[Answer]:
    """A queue whose maximum is its parent's has no limit of its own."""
    levels, spare, found = current_limits.levels(moment.cluster, ask.queue, ask.partition), _tradable(frame, ask), []
    for parent, level in pairwise(levels):
        is_open = limits.queue_is_open(frame, level.used, level.maximum, spare)
        has_room = frame.calculator.fits(plus(minus(level.used, spare), ask.size), level.maximum)
        if level.maximum != parent.maximum and not (is_open and has_room):
            found.append(_at_maximum(moment, frame, ask, level, parent))
    return found


def _at_maximum(
    moment: Moment, frame: Frame, ask: Ask, level: current_limits.Level, parent: current_limits.Level
) -> Answer:
    path, maximum = level.path, amount(frame, level.maximum)
    clause = f"{path} holds {amount(frame, level.used)} of its maximum of {maximum}"
    answer = Answer("queue-max", f"{clause}, with no room for {needs(frame, ask)} more", where=path)
    answer.holding = Holding(f"Applications in {path}", path, ask.partition)
    name, wanted = property_name(path, ask.partition, "maximum-capacity"), plus(level.used, _all_of(ask))
    written = moment.cluster.settings.get(name, "")
    if written.startswith("["):
        answer.inferred(f"The maximum is maximum-capacity {written}.")
        answer.remedy(f"Raise {name} to at least {amount(frame, wanted)}.")
    elif parent.maximum[0]:
        percent = 100 * frame.share(path, ask.partition).max_capacity
        of = f"the {amount(frame, parent.maximum)} that {parent.path} may hold"
        answer.inferred(f"The maximum is maximum-capacity {percent:.4g}% of {of}: {maximum}.")
        enough = min(100, 5 * ceil(20 * frame.calculator.ratio(wanted, parent.maximum)))
        answer.setting(name, max(enough, min(100, int(percent) // 5 * 5 + 5)), "which makes room for it")
    return answer.remedy(f"Wait for work in {path} to end, or move the application to another queue.")


def _all_of(ask: Ask) -> Size:
    return ask.size[0] * ask.number, ask.size[1] * ask.number


def _held_by_user(moment: Moment, frame: Frame, ask: Ask) -> Size:
    user = moment.cluster.queues[ask.queue].users[ask.user]
    return minus(used(user.usage, ask.partition), _tradable(frame, ask))


def _user_limit(moment: Moment, frame: Frame, ask: Ask) -> Answer | None:
    """A user's limit is highest when nobody else asks."""
    figure = current_limits.user_limit(
        moment.cluster, ask.queue, ask.user, ask.partition, None if moment.is_run else [ask.user]
    )
    held, settings = _held_by_user(moment, frame, ask), frame.config.queues[ask.queue]
    if frame.calculator.compare(frame.whole, held, figure.limit) <= 0:
        return None
    limit = amount(frame, figure.limit)
    clause = f"user {ask.user} holds {amount(frame, held)} in {ask.queue}, over the limit of {limit} for one user"
    answer = Answer("user-limit", clause, where=f"{ask.user} in {ask.queue}")
    answer.holding = Holding(f"Applications of {ask.user} in {ask.queue}", ask.queue, ask.partition, ask.user)
    weight = f", times the user's weight of {w:.4g}" if (w := settings.user_weights.get(ask.user, 1)) != 1 else ""
    shared = frame.calculator.larger(frame.whole, figure.even_share, figure.floor)
    if frame.calculator.compare(frame.whole, figure.ceiling, shared) <= 0:
        guaranteed = amount(frame, frame.share(ask.queue, ask.partition).guaranteed)
        factor = f"user-limit-factor {settings.user_limit_factor:.4g}"
        answer.inferred(f"The limit is the guarantee of {guaranteed} times {factor}, rounded up{weight}: {limit}.")
        _raise_factor(answer, frame, ask, held)
    else:
        answer.inferred(
            f"Several users are asking, so the limit is the larger of an even share, {amount(frame, figure.even_share)}"
            f", and minimum-user-limit-percent {settings.user_limit_percent:.4g} of the queue, "
            f"{amount(frame, figure.floor)}, rounded up{weight}: {limit}."
        )
        answer.setting(f"{PREFIX}{ask.queue}.minimum-user-limit-percent", 100, "which ends the sharing among users")
    return answer.remedy(f"Wait for other work of {ask.user} there to end, or move the application to another queue.")


def _raise_factor(answer: Answer, frame: Frame, ask: Ask, held: Size) -> None:
    settings, wanted = frame.config.queues[ask.queue], plus(held, _all_of(ask))
    weight = settings.user_weights.get(ask.user, 1.0)
    for factor in range(int(settings.user_limit_factor) + 1, 101):
        changed = replace(settings, user_limit_factor=factor)
        limit = limits.user_limit(frame, changed, ask.partition, weight, weight, frame.whole, 1.0).limit
        if frame.calculator.fits(wanted, limit) or frame.calculator.fits(frame.total(ask.partition), limit):
            effect = f"which lets one user reach {amount(frame, limit)}"
            answer.setting(f"{PREFIX}{ask.queue}.user-limit-factor", factor, effect)
            return
