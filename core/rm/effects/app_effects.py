"""What the events of a run do to applications, their attempts and their asks."""

from clew.core.fold import apps as shared
from clew.core.lifecycles import ATTEMPT
from clew.core.rm.state import Job, Past
from clew.core.scheduler import resource_requests
from clew.core.scheduler.capacity import activation, users
from clew.core.scheduler.capacity.context import settings_of
from clew.core.scheduler.state import ANYWHERE, Ask, Claim, Demand
from clew.core.state.cluster import ROOT, Cluster, Effect
from clew.core.state.ledger import set_master
from clew.events.ids import app_of_attempt, container_id
from clew.events.shapes import Data


def take_id(cluster: Cluster, subject: str, data: Data) -> None:
    """A client gets its id before it submits, so even a refused submission uses one up and takes over the name."""
    cluster.rm.last_app += 1
    cluster.rm.names.pop(data["app"], None)


def file(cluster: Cluster, subject: str, data: Data) -> None:
    app = cluster.apps[subject]
    size = app.am_mb or 0, app.am_vcores or 0
    job = Job(app.name or "", size, app.partition, data.get("partition"), data["max_attempts"], app.priority or 0)
    cluster.rm.jobs[subject] = job
    cluster.rm.names[app.name or ""] = subject


def place(cluster: Cluster, subject: str, data: Data) -> None:
    shared.place(cluster, subject, data)
    job = cluster.rm.jobs[subject]
    job.accepted = True
    job.admitted_priority = cluster.apps[subject].priority = job.stored_priority


def remove_app(cluster: Cluster, subject: str, data: Data) -> None:
    rm, app = cluster.rm, cluster.apps[subject]
    job = rm.jobs.pop(subject)
    if app.queue in rm.scheduler.leaves:
        users.stop_asking(cluster, app.queue or ROOT, app.user or "", subject)
    rm.past[subject] = Past(job.name, job.attempt, job.master)
    if len(rm.past) > settings_of(cluster).max_completed_applications:
        oldest = next(iter(rm.past))
        name = rm.past.pop(oldest).name
        if rm.names.get(name) == oldest:
            del rm.names[name]


def change_attempt_state(cluster: Cluster, subject: str, data: Data) -> None:
    shared.change_attempt_state(cluster, subject, data)
    job, timers, new = cluster.rm.jobs[app_of_attempt(subject)], cluster.rm.timers, data["new"]
    if new == "SUBMITTED":
        job.attempt, job.master, job.reachable, job.registered, job.finished = subject, None, True, False, []
    elif new in ("LAUNCHED", "RUNNING"):
        timers["timer.masters"].watched[subject] = cluster.ms
        job.reachable = data["trigger"] != "RECOVER" or settings_of(cluster).work_preserving
    elif new == "FINISHING":
        timers["timer.masters"].watched.pop(subject, None)
        timers["timer.finishing"].watched[subject] = cluster.ms
    elif new in ATTEMPT.final:
        job.reachable = False
        timers["timer.masters"].watched.pop(subject, None)
        timers["timer.finishing"].watched.pop(subject, None)


def hear_master(cluster: Cluster, subject: str | None, data: Data) -> None:
    """Even a call that is then refused shows that the AM is alive."""
    if job := cluster.rm.jobs.get(subject or ""):
        watched = cluster.rm.timers["timer.masters"].watched
        if job.attempt in watched:
            watched[job.attempt or ""] = cluster.ms


def accept_master(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.rm.jobs[app_of_attempt(subject)].registered = True


def name_master(cluster: Cluster, subject: str, data: Data) -> None:
    shared.name_master(cluster, subject, data)
    app_id = app_of_attempt(subject)
    cluster.rm.jobs[app_id].master = data["container"]
    cluster.rm.scheduler.claims[app_id].awaits_master = False


def blame(cluster: Cluster, subject: str, data: Data) -> None:
    job = cluster.rm.jobs[app_of_attempt(subject)]
    job.failures += data["counts"]
    if "host" in data:
        job.bad_hosts[data["host"]] = None


def add_attempt(cluster: Cluster, subject: str, data: Data) -> None:
    app = cluster.apps[app_of_attempt(subject)]
    job = cluster.rm.jobs[app.id]
    set_master(cluster, app, *job.am_size, job.am_partition)
    id_stem = container_id(subject, 0, cluster.epoch or 0).removesuffix("000000")
    awaits_master = not app.unmanaged and job.master is None
    claim = Claim(subject, id_stem, cluster.ms, "recovered" in data, awaits_master, job.admitted_priority)
    cluster.rm.scheduler.claims[app.id] = claim


def remove_attempt(cluster: Cluster, subject: str, data: Data) -> None:
    scheduler, app = cluster.rm.scheduler, cluster.apps[app_of_attempt(subject)]
    claim = scheduler.claims.pop(app.id)
    resource_requests.clear(cluster, app, claim)
    if claim.runs:
        activation.count_parallel(cluster, app, -1)
    for by_app in (scheduler.held_back, scheduler.moved, scheduler.leaves[app.queue or ROOT].unsorted):
        by_app.pop(app.id, None)


def change_asks(cluster: Cluster, subject: str, data: Data) -> None:
    app, container = cluster.apps[app_of_attempt(subject)], data.get("container")
    node = cluster.containers[container].node if container else None
    wishes: dict[str, Demand] = {}
    for ask in data["asks"]:
        wish = wishes.setdefault(container or str(ask["priority"]), Demand(ask["priority"], container, node))
        wish.asks[ask["location"]] = Ask(ask["count"], (ask["memory_mb"], ask["vcores"]), ask.get("relax", True))
        if ask["location"] == ANYWHERE:
            wish.partition = ask.get("partition", "")
    for key, wish in wishes.items():
        resource_requests.replace(cluster, app, key, wish)
    queue = settings_of(cluster).queues[app.queue or ROOT]
    if queue.size_based_weight and not container and not cluster.rm.scheduler.claims[app.id].awaits_master:
        cluster.rm.scheduler.leaves[queue.path].unsorted[app.id] = None


def change_blacklist(cluster: Cluster, subject: str, data: Data) -> None:
    claim = cluster.rm.scheduler.claims[app_of_attempt(subject)]
    blacklist = claim.master_blacklist if claim.awaits_master else claim.blacklist
    blacklist.update(dict.fromkeys(data["added"]))
    for place in data["removed"]:
        blacklist.pop(place, None)


def answer_master(cluster: Cluster, subject: str, data: Data) -> None:
    app_id = app_of_attempt(subject)
    if "completed" in data:
        del cluster.rm.jobs[app_id].finished[: data["completed"]]
    if "headroom_mb" not in data:
        return
    claim = cluster.rm.scheduler.claims[app_id]
    if claim.headroom_queue in cluster.rm.scheduler.leaves:
        for partition in claim.partitions or ("",):
            users.note_limit(cluster, claim.headroom_queue or ROOT, partition)
    if claim.warnings or claim.increases or claim.decreases:
        for stand_in in claim.increases:
            del claim.unclaimed[stand_in]
        claim.warnings, claim.increases, claim.decreases = {}, {}, {}


EFFECTS: dict[str, Effect] = {
    "app.submit": take_id,
    "app.filed": file,
    "app.placed": place,
    "app.removed": remove_app,
    "attempt.state": change_attempt_state,
    "attempt.master": name_master,
    "attempt.blamed": blame,
    "attempt.added": add_attempt,
    "attempt.removed": remove_attempt,
    "am.allocate": hear_master,
    "am.accepted": accept_master,
    "am.answered": answer_master,
    "asks.changed": change_asks,
    "blacklist.changed": change_blacklist,
}
