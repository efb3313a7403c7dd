"""Why the FairScheduler preempted a container."""

from clew.core.scheduler.fair import current_limits
from clew.core.scheduler.fair.context import allocated
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App
from clew.events import fair_facts, rm_facts
from clew.events.shapes import AnyEvent
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.wording import listing

_EPISODE_MS = 120_000


def add_fair_shares(before: Moment, app_id: str, container: str, answer: Answer) -> str | None:
    """`before` is the moment just before the kill. Gives a clause on what the container's queue held then."""
    cluster, usage = before.cluster, None
    path = cluster.apps[app_id].queue if app_id in cluster.apps else None
    if path and (share := current_limits.fair_share(cluster, path)):
        answer.where = path
        held_mb = allocated(cluster.queues[path].usage)[0]
        usage = f"{path} held {held_mb} MB against a fair share of {share[0]} MB"
        if held_mb <= share[0]:
            answer.inferred(f"{usage}, but each of its applications is safe only up to its own part of that share.")
            usage = _own_usage(cluster, cluster.apps[app_id])
    if chosen := before.latest(container, fair_facts.PREEMPTION_PLANNED):
        answer.seen(f"It was chosen at {before.clock(chosen.ms)}.", chosen)
    warning = before.latest(container, rm_facts.PREEMPTION_WARNED)
    if warning and (starved := before.latest(warning.data["for_app"], fair_facts.APP_STARVED, warning.ms)):
        gainer = cluster.apps.get(starved.subject or "")
        whose = f" in {gainer.queue}" if gainer else ""
        answer.seen(f"It was taken for {starved.subject}{whose}, which {shortfall(starved)}.", starved)
    recent = before.find(fair_facts.QUEUE_STARVED, from_ms=before.now - _EPISODE_MS)
    for event in list({event.subject: event for event in recent}.values())[:3]:
        answer.seen(f"{event.subject} {shortfall(event)} at {before.clock(event.ms)}.", event)
    answer.remedy(
        f"Raise the weight or the minResources of {path or 'its queue'}, or set its allowPreemptionFrom to false."
    )
    return usage


def _own_usage(cluster: Cluster, app: App) -> str | None:
    """Only a run knows an application's share."""
    noted = cluster.rm.scheduler.fair.apps.get(app.id)
    if noted is None:
        return None
    return f"its application held {allocated(app.usage)[0]} MB against a fair share of {noted.share[0]} MB"


def shortfall(event: AnyEvent) -> str:
    shares = {"fair share": event.data["fair_share_mb"], "minResources": event.data["min_share_mb"]}
    return "was " + (listing(f"{mb} MB short of its {name}" for name, mb in shares.items() if mb) or "short of vcores")
