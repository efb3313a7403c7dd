"""The limits of the allocation file that stop an ask.

What a log shows of a queue is a lower bound, so a limit that it already reaches is proved even in mid-life.
"""

from math import ceil

from msgspec.structs import replace

from clew.core.config.arithmetic import add_up, f32
from clew.core.config.fair.allocations import Allocations
from clew.core.config.fair.names import ALLOCATIONS, as_written
from clew.core.config.fair.resources import UNBOUNDED, Fractions
from clew.core.scheduler.fair import current_limits, limits
from clew.core.scheduler.fair.context import allocated, config_of, free_in, held_by_ams, is_before, whole_of
from clew.core.scheduler.resource_calculator import greatest, least, left, minus, plus, times, within
from clew.core.state.entities import App, Size
from clew.core.state.sizes import resources_in
from clew.events import rm_facts
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import Ask
from clew.explain.why.fair.sizes import amount, lacking, needs
from clew.explain.wording import count, listing


def _allocations(moment: Moment, app: App) -> Allocations | None:
    config = config_of(moment.cluster)
    return config.allocations if config and app.queue else None


def running(moment: Moment) -> current_limits.Running:
    return moment.once("running", lambda: current_limits.running(moment.cluster))


def fair_share(moment: Moment, path: str) -> Size | None:
    return moment.once(("fair share", path), lambda: current_limits.fair_share(moment.cluster, path))


def running_limit(moment: Moment, app: App) -> Answer | None:
    """In a log, more running than the limit allows shows that this is not the file in force."""
    cluster, allocations, user = moment.cluster, _allocations(moment, app), app.user or ""
    if allocations is None or app.id not in (counts := running(moment)).held_back:
        return None
    every = current_limits.running_limits(cluster, app.queue or "", user, counts)
    limit = next((one for one in every if one.is_reached), None)
    if limit is None or (limit.running > limit.limit and not moment.known.scheduler):
        return None
    whose = limit.path or f"user {user}"
    name = allocations.source(limit.path, "maxRunningApps") if limit.path else allocations.user_source(user)
    clause = f"{whose} already runs {count(limit.running, 'application')}, and its maxRunningApps is {limit.limit}"
    answer = Answer("parallel-limit", clause, where=limit.path or user)
    answer.holder_filter = HolderFilter(
        f"Applications of {whose}", limit.path or "root", "", None if limit.path else user
    )
    if not name.endswith("maxRunningApps"):
        answer.inferred(f"It sets none of its own, so {as_written(name)} holds for it.")
    waiting = moment.once(("held back", whose), lambda: _held_back_by(moment, limit.path, user))
    ahead = waiting[app.id]
    turn = f", and the {ahead:,} ahead of it have started" if ahead else ""
    deferred = moment.latest(app.id, rm_facts.APP_DEFERRED)
    answer.inferred(f"The scheduler offers it nothing until one of them ends{turn}.", deferred)
    own = f"{ALLOCATIONS}{limit.path or f'user.{user}'}.maxRunningApps"
    answer.setting(own, limit.running + len(waiting), f"which admits {_all(len(waiting))}")
    return answer.remedy(f"Wait for an application of {whose} to end.")


def _held_back_by(moment: Moment, path: str | None, user: str) -> dict[str, int]:
    """Each one's place in line."""
    apps = map(moment.cluster.apps.__getitem__, running(moment).held_back)
    own = (app for app in apps if (path in limits.lineage(app.queue or "") if path else app.user == user))
    return {app.id: place for place, app in enumerate(own)}


def _all(waiting: int) -> str:
    return "it" if waiting == 1 else f"all {waiting:,} that wait"


def am_limit(moment: Moment, ask: Ask) -> Answer | None:
    """Where the fair share is unknown, the queue's maximum is a bound on it."""
    cluster, allocations, path = moment.cluster, _allocations(moment, ask.app), ask.queue
    if allocations is None or ask.app.activation == "active" or ask.app.unmanaged:
        return None
    queue, held = allocations.queue(path), held_by_ams(cluster.queues[path].usage)
    share = fair_share(moment, path)
    base, free = (current_limits.max_share(cluster, path), UNBOUNDED) if share is None else (share, free_in(cluster))
    if base is None:
        return None
    limit = limits.am_limit(queue, base, free, whole_of(cluster))
    if limit and is_before(cluster, (2, 9)) and queue.policy != "drf":
        limit = limit[0], UNBOUNDED[1]
    if limit is None or within(plus(held, ask.size), limit):
        return None
    words, is_memory = lacking(plus(held, ask.size), limit), held[0] + ask.size[0] > limit[0]
    allowed = f"{'at most ' * (share is None)}{words(limit)} allowed"
    clause = f"the AMs in {path} hold {words(held)} of the {allowed}, and its own needs {needs(ask, words)}"
    answer = Answer(
        "am-limit", clause, where=path, holder_filter=HolderFilter(f"AMs in {path}", path, "", only_ams=True)
    )
    if share is None:
        of = f"the queue's fair share, which cannot exceed its maximum of {words(base)}"
    elif share[not is_memory]:
        of = f"the queue's fair share of {words(share)}"
    else:
        of = f"the {words(least(free, limits.max_share(queue, whole_of(cluster))))} that it could still get"
    answer.inferred(f"The limit is maxAMShare {queue.max_am_share:.4g} of {of}.")
    _explain_share(moment, path, answer)
    count_waiting, wanted = moment.once(("AMs wanted", path, ask.size), lambda: _ams_wanted(moment, ask))
    wanted = plus(held, wanted)
    shares = (replace(queue, max_am_share=f32(step / 20)) for step in range(1, 21))
    enough = (one for one in shares if within(wanted, limits.am_limit(one, base, free, whole_of(cluster)) or wanted))
    name = f"{ALLOCATIONS}{path}.maxAMShare"
    if ask.exact and (raised := next(enough, None)):
        answer.setting(name, f"{raised.max_am_share:.2g}", f"which has room for {_all(count_waiting)}")
    else:
        answer.setting(name, -1, "which lifts the limit")
    return answer.remedy(f"Wait for an application in {path} to end, or move this one to another queue.")


def _ams_wanted(moment: Moment, ask: Ask) -> tuple[int, Size]:
    """How many runnable applications wait for an AM in its queue, and for how much. An unseen AM is like this one."""
    apps = (app for app in moment.cluster.apps.values() if app.queue == ask.queue and app.activation == "pending")
    waiting = [app for app in apps if app.id not in running(moment).held_back] or [ask.app]
    return len(waiting), add_up([app.am_ask if app.am_mb else ask.size for app in waiting])


def _explain_share(moment: Moment, path: str, answer: Answer) -> None:
    parents = {above.rpartition(".")[0] for above in limits.lineage(path)}
    rivals = [
        other
        for other, apps in running(moment).by_queue.items()
        if apps and other.rpartition(".")[0] in parents and other not in limits.lineage(path)
    ]
    if rivals:
        answer.inferred(f"Its fair share is smaller while other queues run applications: {listing(sorted(rivals))}.")


def queue_maxima(moment: Moment, ask: Ask) -> list[Answer]:
    """Before 2.8 a queue was offered nodes until it had gone over its maximum."""
    cluster, allocations, found = moment.cluster, _allocations(moment, ask.app), []
    for path in limits.lineage(ask.queue) if allocations else ():
        maximum, used = current_limits.max_share(cluster, path), allocated(cluster.queues[path].usage)
        wanted = used if is_before(cluster, (2, 8)) else plus(used, ask.size)
        if allocations and maximum and not within(wanted, maximum):
            found.append(_at_maximum(moment, allocations, ask, path, used, maximum))
    return found


def _at_maximum(moment: Moment, allocations: Allocations, ask: Ask, path: str, used: Size, maximum: Size) -> Answer:
    cluster, words = moment.cluster, lacking(ask.size, minus(maximum, used))
    at_least = "" if cluster.queues[path].books_known else "at least "
    clause = f"{path} holds {at_least}{words(used)} of its maximum of {words(maximum)}"
    answer = Answer("queue-max", f"{clause}, with no room for {needs(ask, words)} more", where=path)
    answer.holder_filter = HolderFilter(f"Applications in {path}", path, "")
    name = allocations.source(path, "maxResources")
    of_cluster = isinstance(allocations.queue(path).maximum, Fractions)
    answer.inferred(
        f"The maximum is {as_written(name)}: {cluster.settings[name]}"
        f"{f' of the cluster, which has {amount(whole_of(cluster))}' * of_cluster}."
    )
    if moment.known.all_nodes and cluster.queues["root"].books_known:
        answer.inferred(f"The cluster has {amount(left(free_in(cluster), (0, 0)))} free.")
    if ask.exact:
        enough = greatest(plus(used, times(ask.size, ask.number)), maximum)
        memory_mb, vcores = enough[:2]
        parts = [f"memory-mb={ceil(memory_mb / 1024) * 1024}"] * (memory_mb < UNBOUNDED[0])
        parts += [f"vcores={vcores}"] * (vcores < UNBOUNDED[1])
        parts += [f"{kind}={most}" for kind, most in resources_in(enough).items() if most < UNBOUNDED[0]]
        answer.setting(name, ",".join(parts), "which makes room for it")
    else:
        answer.remedy(f"Raise {as_written(name)}.")
    return answer.remedy(f"Wait for work in {path} to end, or move the application to another queue.")
