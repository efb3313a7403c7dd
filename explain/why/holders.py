"""Who holds what a waiting application lacks, and the events behind a limit."""

from typing import TypedDict

from clew.core.scheduler.usage import am_used, used
from clew.core.state.sizes import resources_in
from clew.events import facts, log_facts
from clew.events.shapes import AnyEvent
from clew.explain.moment import Moment
from clew.explain.why.answer import HolderFilter

MOST_HOLDERS = 10


class Holder(TypedDict):
    id: str
    user: str | None
    queue: str | None
    memory_mb: int
    resources: dict[str, int]


def holders(moment: Moment, holder_filter: HolderFilter) -> list[Holder]:
    size_in, name = am_used if holder_filter.only_ams else used, holder_filter.resource
    rows: list[Holder] = [
        {"id": app.id, "user": app.user, "queue": app.queue, "memory_mb": size[0], "resources": resources_in(size)}
        for app in moment.cluster.apps.values()
        if f"{app.queue or 'root'}.".startswith(f"{holder_filter.queue}.")
        and holder_filter.user in (None, app.user)
        and (size := size_in(app.usage, holder_filter.partition))[0]
        and (name is None or name in resources_in(size))
    ]
    return sorted(rows, key=lambda row: (-row["resources"].get(name or "", 0), -row["memory_mb"], row["id"]))[
        :MOST_HOLDERS
    ]


def limit_evidence(moment: Moment, holder_filter: HolderFilter) -> list[AnyEvent | None]:
    """The latest grant among the holders, and where the queue's settings were printed or given."""
    apps = {row["id"] for row in holders(moment, holder_filter)}
    own = {attempt.am_container for attempt in moment.cluster.attempts.values() if attempt.app in apps}
    held = [
        one
        for one in moment.cluster.containers.values()
        if one.app in apps and one.started and not one.ended and (one.id in own or not holder_filter.only_ams)
    ]
    newest = max(held, key=lambda one: one.started or 0, default=None)
    grant: AnyEvent | None = moment.latest(newest.id, log_facts.CONTAINER_ASSIGNED) if newest else None
    if newest and not grant:
        grant = moment.entered(newest.id, facts.CONTAINER_STATE, "ALLOCATED")
    if holder_filter.queue == "root":
        return [grant]
    if moment.known.all_settings:
        return [grant, moment.latest(None, facts.SETTINGS_CHANGED)]
    names = holder_filter.queue, holder_filter.queue.rpartition(".")[2]
    return [grant, *moment.events(names, log_facts.QUEUE_DESCRIBED)[-1:]]
