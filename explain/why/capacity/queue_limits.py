"""What keeps a container from an active application, in the order in which the scheduler meets it."""

from itertools import pairwise
from math import ceil

from msgspec.structs import replace

from clew.core.config.arithmetic import add_up
from clew.core.scheduler.capacity import current_limits, limits
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.capacity.current_limits import Level
from clew.core.scheduler.resource_calculator import least, left, minus, plus, times
from clew.core.scheduler.usage import reserved, used
from clew.core.state.entities import NOTHING, Size
from clew.explain.moment import Moment
from clew.explain.why import custom_resources
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import Ask, has_every_node, nodes_of, partition_name
from clew.explain.why.capacity.asks import amount, largest_ask, needs, property_name
from clew.explain.why.capacity.node_fit import free_on, node_limit
from clew.explain.why.free_resources import fullness


def first_blocking_limit(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    """The first limit, with a word on those that would still be there without it."""
    found = blocking_limits(moment, context, ask)
    for other in found[1:]:
        found[0].inferred(f"Also in the way ({other.cause}): {other.clause}.")
    return found[0] if found else None


def blocking_limits(moment: Moment, context: SchedulerContext, ask: Ask) -> list[Answer]:
    """Each of them would stop the ask alone. Unless all asks are known, only those that do so whoever else asks."""
    full = _cluster_full(moment, context, ask)
    on_nodes = None if full else node_limit(moment, context, ask)
    return list(filter(None, [full, *queue_limits(moment, context, ask), on_nodes]))


def queue_limits(moment: Moment, context: SchedulerContext, ask: Ask) -> list[Answer]:
    """The limits that can be told without the nodes."""
    found = list(filter(None, [*_queue_maxima(moment, context, ask), _user_limit(moment, context, ask)]))
    if has_every_node(moment) and moment.cluster.queues["root"].books_known:
        for answer in found:
            answer.inferred(f"The cluster has {amount(context, _free(moment, ask.partition))} free.")
    return found


def may_exceed_share(moment: Moment, context: SchedulerContext, ask: Ask) -> Size | None:
    """The limit that the user is over if all the queue's users are asking, which an INFO log does not show."""
    limit = current_limits.user_limit(moment.cluster, ask.queue, ask.user, ask.partition, None, context).limit
    return limit if context.calculator.compare(context.whole, _held_by_user(moment, context, ask), limit) > 0 else None


def _free(moment: Moment, partition: str) -> Size:
    """A node gets a killed container's memory back later than the queues do, so both are asked."""
    usage = moment.cluster.queues["root"].usage
    allocated = minus(used(usage, partition), reserved(usage, partition))
    by_nodes = moment.once(("free", partition), lambda: add_up([free_on(one) for one in nodes_of(moment, partition)]))
    by_queues = left(moment.cluster.totals.get(partition, NOTHING), allocated)
    memory_mb, vcores = min(by_queues[:2], by_nodes[:2])
    return memory_mb, vcores, *least(by_queues, by_nodes)[2:]


def _own_reservations(context: SchedulerContext, ask: Ask) -> Size:
    """An application at a limit may give up its own reservations for a container elsewhere."""
    return reserved(ask.app.usage, ask.partition) if context.config.continue_looking else NOTHING


def _cluster_full(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    free, total = _free(moment, ask.partition), context.total(ask.partition)
    if context.calculator.has_room(free, ask.size):
        return None
    place = partition_name(ask.partition) if len(context.totals) > 1 else "the cluster"
    if answer := custom_resources.used_up(ask, free, total, place):
        return answer
    clause = f"{place} {fullness(free[0], total[0])}, with {amount(context, free)} free of {amount(context, total)}"
    answer = Answer("cluster-full", clause, where=place)
    answer.holder_filter = HolderFilter(f"Applications in {place}", "root", ask.partition)
    held = used(moment.cluster.queues[ask.queue].usage, ask.partition)
    guaranteed = context.share(ask.queue, ask.partition).guaranteed
    owed = context.calculator.fits(plus(held, ask.size), guaranteed)
    usage = f"{ask.queue} holds {amount(context, held)} and is guaranteed {amount(context, guaranteed)}"
    if not owed:
        answer.inferred(f"{usage}, so preemption would not help it.")
    elif context.config.preemption.enabled:
        answer.inferred(f"{usage}. Preemption is on, and takes the difference back from queues that allow it.")
    else:
        answer.inferred(f"{usage}, but preemption is off, so nothing takes that back from the other queues.")
        answer.setting("yarn.resourcemanager.scheduler.monitor.enable", "true", "which turns preemption on")
    return answer.remedy("Add nodes, or end one of the applications that hold the most.")


def _queue_maxima(moment: Moment, context: SchedulerContext, ask: Ask) -> list[Answer]:
    """A queue whose maximum is its parent's has no limit of its own."""
    spare, found = _own_reservations(context, ask), []
    for parent, level in pairwise(current_limits.levels(moment.cluster, ask.queue, ask.partition)):
        is_open = limits.queue_is_open(context, level.used, level.maximum, spare)
        fits = context.calculator.fits(plus(minus(level.used, spare), ask.size), level.maximum)
        if level.maximum != parent.maximum and not (is_open and fits):
            found.append(_at_maximum(moment, context, ask, level, parent))
    return found


def _at_maximum(moment: Moment, context: SchedulerContext, ask: Ask, level: Level, parent: Level) -> Answer:
    path, maximum = level.path, amount(context, level.maximum)
    clause = f"{path} holds {amount(context, level.used)} of its maximum of {maximum}"
    answer = Answer("queue-max", f"{clause}, with no room for {needs(context, ask)} more", where=path)
    answer.holder_filter = HolderFilter(f"Applications in {path}", path, ask.partition)
    name, wanted = (
        property_name(context.config, path, ask.partition, "maximum-capacity"),
        plus(level.used, _all_of(ask)),
    )
    written = moment.cluster.settings.get(name, "")
    if written.startswith("["):
        answer.inferred(f"The maximum is maximum-capacity {written}.")
        answer.remedy(f"Raise {name} to at least {amount(context, wanted)}.")
    elif parent.maximum[0]:
        percent = 100 * context.share(path, ask.partition).max_capacity
        of = f"the {amount(context, parent.maximum)} that {parent.path} may hold"
        answer.inferred(f"The maximum is maximum-capacity {percent:.4g}% of {of}: {maximum}.")
        enough = min(100, 5 * ceil(20 * context.calculator.ratio(wanted, parent.maximum)))
        answer.setting(name, max(enough, min(100, int(percent) // 5 * 5 + 5)), "which makes room for it")
    return answer.remedy(f"Wait for work in {path} to end, or move the application to another queue.")


def _all_of(ask: Ask) -> Size:
    return times(ask.size, ask.number)


def _held_by_user(moment: Moment, context: SchedulerContext, ask: Ask) -> Size:
    user = moment.cluster.queues[ask.queue].users[ask.user]
    return minus(used(user.usage, ask.partition), _own_reservations(context, ask))


def _user_limit(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    """A user's limit is highest when nobody else asks."""
    asking = None if moment.known.all_asks else [ask.user]
    size = ask.size if ask.exact else largest_ask(moment, context, ask.app).size
    allowed = current_limits.user_limit(moment.cluster, ask.queue, ask.user, ask.partition, asking, context, size)
    held, settings = _held_by_user(moment, context, ask), context.config.queues[ask.queue]
    if context.calculator.compare(context.whole, held, allowed.limit) <= 0:
        return None
    limit = amount(context, allowed.limit)
    clause = f"user {ask.user} holds {amount(context, held)} in {ask.queue}, over the limit of {limit} for one user"
    answer = Answer("user-limit", clause, where=f"{ask.user} in {ask.queue}")
    answer.holder_filter = HolderFilter(f"Applications of {answer.where}", ask.queue, ask.partition, ask.user)
    weight = f", times the user's weight of {w:.4g}" if (w := settings.user_weights.get(ask.user, 1)) != 1 else ""
    shared = context.calculator.larger(context.whole, allowed.even_share, allowed.floor)
    if context.calculator.compare(context.whole, allowed.ceiling, shared) <= 0:
        guaranteed = amount(context, limits.guarantee(context, ask.queue, ask.partition))
        factor = f"user-limit-factor {settings.user_limit_factor:.4g}"
        if context.share(ask.queue, ask.partition).guaranteed_mb or context.release.unlimited_users:
            answer.inferred(f"The limit is the guarantee of {guaranteed} times {factor}, rounded up{weight}: {limit}.")
            _raise_factor(answer, context, ask, held)
        else:
            answer.inferred(f"Before 3.4, a queue with a capacity of 0 allows a user one container times {factor}.")
            answer.remedy(f"Give it a capacity: {property_name(context.config, ask.queue, ask.partition, 'capacity')}.")
    else:
        answer.inferred(
            f"Several users are asking, so the limit is the larger of an even share, "
            f"{amount(context, allowed.even_share)}, and minimum-user-limit-percent "
            f"{settings.user_limit_percent:.4g} of the queue, {amount(context, allowed.floor)}, "
            f"rounded up{weight}: {limit}."
        )
        answer.setting(
            property_name(context.config, ask.queue, "", "minimum-user-limit-percent"),
            100,
            "which ends the sharing among users",
        )
    return answer.remedy(f"Wait for other work of {ask.user} there to end, or move the application to another queue.")


def _raise_factor(answer: Answer, context: SchedulerContext, ask: Ask, held: Size) -> None:
    settings, wanted = context.config.queues[ask.queue], plus(held, _all_of(ask))
    weight = settings.user_weights.get(ask.user, 1.0)
    for factor in range(int(settings.user_limit_factor) + 1, 101):
        changed = replace(settings, user_limit_factor=factor)
        limit = limits.user_limit(context, changed, ask.partition, weight, weight, context.whole, 1.0).limit
        if context.calculator.fits(wanted, limit) or context.calculator.fits(context.total(ask.partition), limit):
            effect = f"which lets one user reach {amount(context, limit)}"
            answer.setting(property_name(context.config, ask.queue, "", "user-limit-factor"), factor, effect)
            return
