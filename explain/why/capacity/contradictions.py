"""Grants that clew's limits would have refused. The settings that it has are then not those in force."""

from clew.core.scheduler.capacity import current_limits, limits
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.resource_calculator import minus
from clew.core.scheduler.usage import am_used, reserved, size_of, used
from clew.core.state.entities import App, Container, Size, Usage
from clew.events import facts, log_facts
from clew.explain.grouping import grouped
from clew.explain.moment import Moment
from clew.explain.why.capacity.asks import amount

_LOWERING = (
    facts.NODE_REMOVED,
    facts.NODE_RESIZED,
    facts.NODE_PARTITIONED,
    facts.APP_MOVED,
    facts.SETTINGS_CHANGED,
    facts.RESIZE_REQUESTED,
    log_facts.QUEUES_APPLIED,
    log_facts.CONTAINER_REPORTED,
)
"""After one of these, what was granted within a limit may lie beyond it."""


def contradiction(moment: Moment, context: SchedulerContext, app: App) -> str | None:
    """A clause. Each limit is taken at the highest that it could have been."""
    if moment.known.scheduler or not app.queue or not app.user:
        return None
    key = "contradiction", context, app.queue, app.user, app.partition, app.activation
    check = _too_many_ams if app.activation == "pending" else _too_much_held
    return moment.once(key, lambda: check(moment, context, app.queue or "", app.user or "", app.partition))


def _too_many_ams(moment: Moment, context: SchedulerContext, path: str, user: str, partition: str) -> str | None:
    if context.release.am_base == "count":
        return None
    apps = moment.cluster.apps.values()
    active = [one.id for one in apps if (one.queue, one.partition, one.activation) == (path, partition, "active")]
    highest = limits.am_limit(context, context.config.queues[path], partition, context.share(path, "").maximum).limit
    held = am_used(moment.cluster.queues[path].usage, partition)
    if len(active) < 2 or context.calculator.compare(context.whole, held, highest) <= 0:
        return None
    activations = moment.events(active, facts.APP_ACTIVATED)
    if not activations or _lowered_since(moment, activations[-1].ms):
        return None
    return f"the AMs in {path} hold {amount(context, held)}, where they would allow {amount(context, highest)}"


def _too_much_held(moment: Moment, context: SchedulerContext, path: str, user: str, partition: str) -> str | None:
    """The last container may take a queue or a user past the limit, but none is granted from beyond it."""
    cluster, queue = moment.cluster, moment.cluster.queues[path]
    grants = [one for one in _held_in(moment, path) if one.partition == partition]
    own = [one for one in grants if cluster.apps[one.app].user == user]
    newest = max(own, key=lambda one: one.started or 0, default=None)
    of_user = current_limits.user_limit(
        cluster, path, user, partition, [user], context, size_of(newest) if newest else None
    )
    weight = max(1.0, context.config.queues[path].user_weights.get(user, 1.0))
    checks = (
        (path, queue.usage, grants, context.share(path, partition).maximum),
        (f"user {user}", queue.users[user].usage, own, context.calculator.scale_up(of_user.ceiling, weight)),
    )
    borrows = partition and not cluster.partitions.get(partition, False)
    for who, usage, containers, limit in () if borrows else checks:
        last = max(containers, key=lambda one: one.started or 0, default=None)
        if last is None or context.calculator.compare(context.whole, held := _before(usage, last), limit) <= 0:
            continue
        if not _lowered_since(moment, last.started or 0):
            return f"{who} held {amount(context, held)} and got more, where they would allow {amount(context, limit)}"
    return None


def _held_in(moment: Moment, path: str) -> list[Container]:
    cluster = moment.cluster
    live = (one for one in cluster.containers.values() if one.started and not one.ended and not one.unbooked)
    return moment.once("held by queue", lambda: grouped(live, lambda one: cluster.apps[one.app].queue)).get(path, [])


def _before(usage: dict[str, Usage], last: Container) -> Size:
    return minus(minus(used(usage, last.partition), reserved(usage, last.partition)), size_of(last))


def _lowered_since(moment: Moment, ms: int) -> bool:
    return bool(moment.find(*_LOWERING, from_ms=ms, limit=1))
