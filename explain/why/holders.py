"""Who holds what a waiting application lacks, and the events behind a limit."""

from clew.core.scheduler.capacity.context import masters, used
from clew.events.shapes import Data, Event
from clew.explain.moment import Moment
from clew.explain.why.answer import Holding

MOST_HOLDERS = 10


def holders(moment: Moment, holding: Holding) -> list[Data]:
    figure = masters if holding.masters else used
    rows: list[Data] = [
        {"id": app.id, "user": app.user, "queue": app.queue, "memory_mb": memory_mb}
        for app in moment.cluster.apps.values()
        if f"{app.queue or 'root'}.".startswith(f"{holding.queue}.")
        and holding.user in (None, app.user)
        and (memory_mb := figure(app.usage, holding.partition)[0])
    ]
    return sorted(rows, key=lambda row: (-row["memory_mb"], row["id"]))[:MOST_HOLDERS]


def sources(moment: Moment, holding: Holding) -> list[Event | None]:
    """The latest grant among the holders, and where the queue's settings were printed or given."""
    apps = {row["id"] for row in holders(moment, holding)}
    own = {attempt.am_container for attempt in moment.cluster.attempts.values() if attempt.app in apps}
    held = [
        one
        for one in moment.cluster.containers.values()
        if one.app in apps and one.started and not one.ended and (one.id in own or not holding.masters)
    ]
    newest = max(held, key=lambda one: one.started or 0, default=None)
    grant = None
    if newest:
        grant = moment.latest(newest.id, "container.assigned") or moment.entered(newest.id, "container", "ALLOCATED")
    if holding.queue == "root":
        return [grant]
    if moment.is_run:
        return [grant, moment.latest(None, "settings.changed")]
    names = holding.queue, holding.queue.rpartition(".")[2]
    return [grant, *moment.where("subject IN (?, ?) AND type = 'queue.described'", *names)[-1:]]
