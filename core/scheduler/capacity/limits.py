"""Each limit of the CapacityScheduler as a pure function of its numbers. `current_limits` finds the numbers."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

from clew.core.config.arithmetic import f32
from clew.core.config.capacity.model import QueueConfig
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.resource_calculator import every, greatest, least, minus, plus, times
from clew.core.state.entities import NOTHING, Size


class AmLimit(NamedTuple):
    """`limit` is `fraction` of `base`, rounded up to whole containers."""

    limit: Size
    base: Size
    fraction: float


class UserLimit(NamedTuple):
    """`limit` is the larger of `even_share` and `floor`, at most `ceiling`, rounded up and times the user's weight."""

    limit: Size
    even_share: Size
    floor: Size
    ceiling: Size


def child_limit(context: SchedulerContext, parent_limit: Size, parent_used: Size, child_used: Size) -> Size:
    """How large a queue could grow if its siblings kept what they hold."""
    return context.calculator.round_down(plus(minus(parent_limit, parent_used), child_used))


def queue_limit(context: SchedulerContext, path: str, partition: str, inherited: Size) -> Size:
    """The smaller of a queue's own maximum and what its parent leaves it."""
    return context.calculator.smaller(context.whole, context.maximum(path, partition), inherited)


def current_limit(context: SchedulerContext, path: str, inherited: Size) -> Size:
    """The limit that a leaf remembers, for its headroom and its AM limit. It is always cut to the default partition."""
    calculator = context.calculator
    return calculator.smaller(context.whole, calculator.round_down(context.maximum(path, "")), inherited)


def queue_is_open(context: SchedulerContext, held: Size, limit: Size, reserved: Size) -> bool:
    """A queue at its limit still gets a turn if giving up a reservation would bring it below."""
    compare, whole = context.calculator.compare, context.whole
    if compare(whole, held, limit) < 0:
        return True
    return context.config.continue_looking and compare(whole, minus(held, reserved), limit) < 0


def am_limit(context: SchedulerContext, queue: QueueConfig, partition: str, current_limit: Size) -> AmLimit:
    """What a queue's AMs may take. In the default partition it grows with what the queue could grow to."""
    calculator, rule, fraction = context.calculator, context.release.am_base, queue.am_percent_in(partition)
    base = _am_guarantee(context, queue, partition)
    if rule == "maximum":
        base = calculator.round_down(context.maximum(queue.path, partition))
    elif not partition and rule == "larger":
        base = calculator.larger(context.whole, current_limit, base)
    elif not partition and calculator.fits(base, current_limit):
        base = current_limit
    return AmLimit(calculator.scale_up(base, fraction), base, fraction)


def active_app_limits(context: SchedulerContext, queue: QueueConfig) -> tuple[int, int]:
    """Up to 2.6.0, how many applications may be active: in the queue, and of one user."""
    share = context.share(queue.path, "")
    masters = f32(context.calculator.ratio(context.whole, context.calculator.step) * queue.am_percent)
    of_queue, guaranteed = (
        max(ceil(f32(masters * part)), 1) for part in (share.absolute_max_capacity, share.absolute_capacity)
    )
    return of_queue, max(ceil(f32(f32(guaranteed * f32(queue.user_limit_percent / 100)) * queue.user_limit_factor)), 1)


def guarantee(context: SchedulerContext, path: str, partition: str) -> Size:
    """As the limits take it."""
    share = context.share(path, partition)
    if context.release.rounds_guarantee:
        return context.calculator.scale_up(context.total(partition), share.absolute_capacity)
    return share.guaranteed


def _am_guarantee(context: SchedulerContext, queue: QueueConfig, partition: str) -> Size:
    """The releases that leave a user's AM limit uncapped also leave this unrounded."""
    if context.release.caps_user_ams:
        return guarantee(context, queue.path, partition)
    return context.share(queue.path, partition).guaranteed


def user_am_limit(
    context: SchedulerContext, queue: QueueConfig, partition: str, user: str, users: int, ceiling: Size
) -> AmLimit:
    """What one user's AMs may take while `users` compete. It follows the guarantee, and is at most `ceiling`."""
    base, fraction = _am_guarantee(context, queue, partition), queue.am_percent_in(partition)
    if queue.user_limit_factor != -1 or not context.release.unlimited_users:
        portion = max(f32(queue.user_limit_percent / 100), f32(1 / max(users, 1)))
        portion = min(f32(portion * queue.user_weights.get(user, 1.0)), 1.0)
        fraction = f32(f32(fraction * portion) * queue.user_limit_factor)
    limit = context.calculator.scale_up(base, fraction)
    if context.release.caps_user_ams:
        limit = context.calculator.smaller(context.whole, limit, ceiling)
    return AmLimit(limit, base, fraction)


def am_is_admitted(context: SchedulerContext, am: Size, held: Size, limit: Size, queue_held: Size) -> bool:
    """A queue with no AM takes one of any size."""
    calculator = context.calculator
    if context.release.compares_ams:
        fits = calculator.compare(context.whole, plus(held, am), limit) <= 0
    else:
        fits = calculator.fits(plus(held, am), limit)
    return fits or not calculator.any_positive(queue_held)


def user_limit(
    context: SchedulerContext,
    queue: QueueConfig,
    partition: str,
    weight: float,
    active_weight: float,
    active_used: Size,
    usage_ratio: float,
    borrowing: bool = False,
    ask: Size | None = None,
) -> UserLimit:
    """What a user may hold and still get one more container.

    Active users are those who want more, and `usage_ratio` is the queue's part of the partition. An ask that is
    `borrowing` a non-exclusive partition has that whole partition as its ceiling.
    """
    calculator, total, share = context.calculator, context.total(partition), context.share(queue.path, partition)
    release = context.release
    step = ask if ask and release.counts_ask else calculator.step
    guaranteed = calculator.larger(total, guarantee(context, queue.path, partition), step)
    consumed = calculator.scale_up(total, usage_ratio)
    capacity = guaranteed if calculator.compare(total, consumed, guaranteed) < 0 else plus(consumed, step)
    even_share = _divided(capacity if release.divides_capacity else plus(active_used, step), active_weight)
    floor = _percent_of(capacity, queue.user_limit_percent)
    if borrowing:
        ceiling = total
    elif release.unlimited_users and (queue.user_limit_factor == -1 or share.guaranteed == NOTHING):
        ceiling = calculator.round_down(share.maximum)
    else:
        ceiling = times(guaranteed, queue.user_limit_factor)
    limit = calculator.round_up(calculator.smaller(total, calculator.larger(total, even_share, floor), ceiling))
    return UserLimit(limit if weight == 1 else calculator.scale_down(limit, weight), even_share, floor, ceiling)


def headroom(context: SchedulerContext, partition: str, user_room: Size, queue_room: Size, cluster_used: Size) -> Size:
    """What an AM is told that it could still get."""
    calculator, total = context.calculator, context.total(partition)
    room = calculator.round_down(greatest(least(user_room, queue_room), NOTHING))
    return calculator.smaller(total, minus(total, cluster_used), room)


def off_switch_delay(context: SchedulerContext, nodes: int, wanted: int, places: int) -> float:
    """How many offers an ask that names `places` hosts and racks must miss before it takes any node."""
    config = context.config
    if config.rack_locality_additional_delay > -1:
        return min(nodes, config.node_locality_delay + config.rack_locality_additional_delay)
    return min(nodes, f32(wanted * min(f32(places / nodes), 1.0)))


def rack_delay(context: SchedulerContext, nodes: int) -> int:
    """How many offers an ask must miss before it takes another node of its rack."""
    return min(nodes, context.config.node_locality_delay)


def reservation_quota(
    context: SchedulerContext, queue: QueueConfig, size: Size, wanted: int, held: int, renewals: int
) -> int:
    """How many reservations an ask may hold: one for each container, and more the longer that they go unfilled."""
    if not held:
        return wanted
    ratio, largest = context.calculator.ratio, queue.maximum_allocation
    bulk = min(ratio(size, largest), ratio(minus(largest, context.calculator.step), largest))
    return wanted + int(f32(f32(renewals / held) * f32(1 - bulk)))


# Containers come in few sizes, so these two keep meeting the same figures.


@lru_cache(maxsize=4096)
def _percent_of(size: Size, percent: float) -> Size:
    return every(lambda amount: (int(amount * percent) + 99) // 100, size)


@lru_cache(maxsize=4096)
def _divided(size: Size, weight: float) -> Size:
    return every(lambda amount: ceil(f32(f32(amount) / weight)), size) if weight else NOTHING
