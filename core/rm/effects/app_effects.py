"""What the events of a run do to applications, their attempts and their asks."""

from clew.core.fold.effects import decided
from clew.core.lifecycles import ATTEMPT
from clew.core.rm.settings import rm_config
from clew.core.rm.state import CompletedApp, RmApp
from clew.core.scheduler import resource_requests
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.state import SchedulerAttempt
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE, Ask, Demand
from clew.core.state.ledger import set_am
from clew.core.state.sizes import stated_size
from clew.events import commands, facts, rm_facts
from clew.events.fields import NoFields
from clew.events.ids import app_of_attempt, container_id


@decided.on(commands.APP_SUBMIT)
def take_id(cluster: Cluster, subject: str, data: commands.AppSubmit) -> None:
    """A client gets its id before it submits, so even a refused submission uses one up and takes over the name."""
    cluster.rm.last_app += 1
    cluster.rm.names.pop(data["app"], None)


@decided.on(rm_facts.APP_STORED)
def store_app(cluster: Cluster, subject: str, data: rm_facts.AppStored) -> None:
    app = cluster.apps[subject]
    size = app.am_size or (0, 0)
    rm_app = RmApp(app.name or "", size, app.partition, data.get("partition"), data["max_attempts"], app.priority or 0)
    cluster.rm.apps[subject] = rm_app
    cluster.rm.names[app.name or ""] = subject


@decided.on(rm_facts.LIFETIME_SET)
def limit_lifetime(cluster: Cluster, subject: str, data: rm_facts.LifetimeSet) -> None:
    cluster.rm.apps[subject].until_ms = cluster.rm.timers[commands.TIMER_LIFETIMES].watched[subject] = data["until_ms"]


@decided.on(facts.APP_PLACED)
def place(cluster: Cluster, subject: str, data: facts.AppPlaced) -> None:
    rm_app = cluster.rm.apps[subject]
    rm_app.accepted = True
    rm_app.admitted_priority = cluster.apps[subject].priority = rm_app.stored_priority


@decided.before(facts.APP_PRIORITIZED)
def prioritize(cluster: Cluster, subject: str, data: facts.AppPrioritized) -> None:
    """Hadoop compares the new priority with the admitted one, so it shows a change back to that, and ignores it."""
    rm_app = cluster.rm.apps[subject]
    if data["priority"] != rm_app.admitted_priority:
        rm_app.stored_priority = data["priority"]
        if attempt := cluster.rm.scheduler.attempts.get(subject):
            attempt.priority = data["priority"]


@decided.on(rm_facts.APP_REMOVED)
def remove_app(cluster: Cluster, subject: str, data: NoFields) -> None:
    rm, app = cluster.rm, cluster.apps[subject]
    rm_app = rm.apps.pop(subject)
    rm.timers[commands.TIMER_LIFETIMES].watched.pop(subject, None)
    scheduler_of(cluster).stop_asking(cluster, app)
    rm.completed_apps[subject] = CompletedApp(rm_app.name, rm_app.attempt, rm_app.am_container)
    if len(rm.completed_apps) > rm_config(cluster).max_completed_applications:
        oldest = next(iter(rm.completed_apps))
        name = rm.completed_apps.pop(oldest).name
        if rm.names.get(name) == oldest:
            del rm.names[name]


@decided.on(facts.ATTEMPT_STATE)
def change_attempt_state(cluster: Cluster, subject: str, data: facts.AttemptState) -> None:
    rm_app, timers, new = cluster.rm.apps[app_of_attempt(subject)], cluster.rm.timers, data["new"]
    if new == "SUBMITTED":
        rm_app.attempt, rm_app.am_container, rm_app.finished = subject, None, []
        rm_app.reachable, rm_app.registered = True, False
    elif new in ("LAUNCHED", "RUNNING"):
        timers[commands.TIMER_AMS].watched[subject] = cluster.ms
        rm_app.reachable = data["trigger"] != "RECOVER" or rm_config(cluster).work_preserving
    elif new == "FINISHING":
        timers[commands.TIMER_AMS].watched.pop(subject, None)
        timers[commands.TIMER_FINISHING].watched[subject] = cluster.ms
    elif new in ATTEMPT.final:
        rm_app.reachable = False
        timers[commands.TIMER_AMS].watched.pop(subject, None)
        timers[commands.TIMER_FINISHING].watched.pop(subject, None)


@decided.on(commands.AM_ALLOCATE)
def hear_am(cluster: Cluster, subject: str | None, data: commands.AmAllocate) -> None:
    """Even a call that is then refused shows that the AM is alive."""
    if rm_app := cluster.rm.apps.get(subject or ""):
        watched = cluster.rm.timers[commands.TIMER_AMS].watched
        if rm_app.attempt in watched:
            watched[rm_app.attempt or ""] = cluster.ms


@decided.on(rm_facts.AM_ACCEPTED)
def accept_am(cluster: Cluster, subject: str, data: NoFields) -> None:
    cluster.rm.apps[app_of_attempt(subject)].registered = True


@decided.on(facts.ATTEMPT_AM_CONTAINER)
def note_am_container(cluster: Cluster, subject: str, data: facts.AttemptAmContainer) -> None:
    app_id = app_of_attempt(subject)
    cluster.rm.apps[app_id].am_container = data["container"]
    cluster.rm.scheduler.attempts[app_id].awaits_am = False


@decided.on(rm_facts.ATTEMPT_FAILURE_JUDGED)
def blame(cluster: Cluster, subject: str, data: rm_facts.AttemptFailureJudged) -> None:
    rm_app = cluster.rm.apps[app_of_attempt(subject)]
    rm_app.failures += data["counts"]
    if "host" in data:
        rm_app.bad_hosts[data["host"]] = None


@decided.on(rm_facts.ATTEMPT_ADDED)
def add_attempt(cluster: Cluster, subject: str, data: rm_facts.AttemptAdded) -> None:
    app = cluster.apps[app_of_attempt(subject)]
    rm_app = cluster.rm.apps[app.id]
    set_am(cluster, app, rm_app.am_size, rm_app.am_partition)
    id_stem = container_id(subject, 0, cluster.epoch or 0).removesuffix("000000")
    awaits_am = not app.unmanaged and rm_app.am_container is None
    attempt = SchedulerAttempt(subject, id_stem, cluster.ms, "recovered" in data, awaits_am, rm_app.admitted_priority)
    cluster.rm.scheduler.attempts[app.id] = attempt


@decided.on(rm_facts.ATTEMPT_REMOVED)
def remove_attempt(cluster: Cluster, subject: str, data: NoFields) -> None:
    app = cluster.apps[app_of_attempt(subject)]
    resource_requests.clear(cluster, app, cluster.rm.scheduler.attempts.pop(app.id))


@decided.on(rm_facts.ASKS_CHANGED)
def change_asks(cluster: Cluster, subject: str, data: rm_facts.AsksChanged) -> None:
    app, container = cluster.apps[app_of_attempt(subject)], data.get("container")
    node = cluster.containers[container].node if container else None
    demands: dict[str, Demand] = {}
    for ask in data["asks"]:
        wanted = demands.setdefault(container or str(ask["priority"]), Demand(ask["priority"], container, node))
        wanted.asks[ask["location"]] = Ask(ask["count"], stated_size(ask), ask.get("relax", True))
        if ask["location"] == ANYWHERE:
            wanted.partition = ask.get("partition", "")
    for key, wanted in demands.items():
        resource_requests.replace(cluster, app, key, wanted)


@decided.on(rm_facts.BLACKLIST_CHANGED)
def change_blacklist(cluster: Cluster, subject: str, data: rm_facts.BlacklistChanged) -> None:
    app = cluster.apps[app_of_attempt(subject)]
    blacklist = app.am_blacklist if cluster.rm.scheduler.attempts[app.id].awaits_am else app.blacklist
    blacklist.update(dict.fromkeys(data["added"]))
    for place in data["removed"]:
        blacklist.pop(place, None)


@decided.on(rm_facts.AM_ANSWERED)
def answer_am(cluster: Cluster, subject: str, data: rm_facts.AmAnswered) -> None:
    app_id = app_of_attempt(subject)
    if "completed" in data:
        del cluster.rm.apps[app_id].finished[: data["completed"]]
    if "headroom_mb" not in data:
        return
    attempt = cluster.rm.scheduler.attempts[app_id]
    if attempt.warnings or attempt.increases or attempt.decreases:
        for temporary in attempt.increases:
            del attempt.newly_allocated[temporary]
        attempt.increases, attempt.decreases = {}, {}
        if not scheduler_of(cluster).REPEATS_WARNINGS:
            attempt.warnings = {}
