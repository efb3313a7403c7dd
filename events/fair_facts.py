"""The FairScheduler's timers, and the facts that only it produces, in a run or in a log."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from clew.events.definition import command, fact
from clew.events.fields import AppId, AttemptId, Count, Megabytes, Name, NoFields

TIMER_UPDATE = command("timer.update", None, NoFields)
"""No subject. The FairScheduler takes note of what is asked for, divides the shares, and looks for starvation."""
TIMER_QUEUES = command("timer.queues", None, NoFields)
"""No subject. The FairScheduler removes the empty queues that its allocation file does not declare."""
TIMER_KILLS = command("timer.kills", None, NoFields)
"""No subject. The FairScheduler kills the oldest batch of containers that it chose for preemption."""


class Starvation(TypedDict):
    fair_share_mb: Megabytes
    min_share_mb: Megabytes


class PreemptionLapsed(TypedDict):
    attempt: AttemptId


class LocalityDelayed(TypedDict):
    key: str
    level: Literal["node", "rack", "any"]
    missed: Count


class AppQueueNamed(TypedDict):
    queue: Name
    apps: NotRequired[Count]  # In the whole scheduler, with this one.


class PreemptionPlanned(TypedDict):
    queue: Name
    memory_mb: NotRequired[Megabytes]


APP_MADE_RUNNABLE = fact("app.made_runnable", AppId, NoFields)
"""An application. No `maxRunningApps` holds it back any longer."""
APP_STARVED = fact("app.starved", AppId, Starvation)
"""An application. It has lacked this much of its shares for too long, so containers are sought for it."""
PREEMPTION_LAPSED = fact("preemption.lapsed", Name, PreemptionLapsed)
"""A node. What was preempted there is no longer kept for this attempt, which has ended or is not starved."""
LOCALITY_DELAYED = fact("locality.delayed", AppId, LocalityDelayed)
"""An application. How far its asks under `key` may now stray, and how many offers they have had at that level."""
APP_QUEUE_NAMED = fact("app.queue_named", AppId, AppQueueNamed)
"""An application. A real FairScheduler accepts it. Before 2.9 it prints the queue asked for, not the one given."""
QUEUE_STARVED = fact("queue.starved", Name, Starvation)
"""A queue's path. Before 2.9, it has lacked this much of its shares for too long."""
PREEMPTION_PLANNED = fact("preemption.planned", str | None, PreemptionPlanned)
"""A container, or before 2.9 no subject. A real FairScheduler has chosen it for preemption from this queue."""
ALLOCATIONS_LOADED = fact("allocations.loaded", None, NoFields)
"""No subject. A real FairScheduler reads its allocation file, which it does not print."""
