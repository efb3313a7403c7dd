"""What the events of a run do beyond the plain fold: here starts, settings and timers, and the rest beside this file.

Replay applies these without deciding anything, so they import none of the deciding code.
"""

from functools import partial

from clew.core.config.fair.names import overlaid
from clew.core.fold.effects import decided
from clew.core.rm.effects import app_effects, container_effects, node_effects  # noqa: F401
from clew.core.rm.settings import rm_config
from clew.core.scheduler.registry import schedulers
from clew.core.scheduler.state import SchedulerState, Timer
from clew.core.state.cluster import Cluster
from clew.events import commands, facts, rm_facts
from clew.events.fields import NoFields

_TIMERS = commands.TIMER_TOKENS, commands.TIMER_AMS, commands.TIMER_FINISHING, commands.TIMER_NODES

schedulers()  # Each registers its own effects.


@decided.on(commands.START)
def note_files(cluster: Cluster, subject: None, data: commands.Start) -> None:
    cluster.rm.files = dict(data.get("conf", {}))


@decided.on(commands.QUEUES_REFRESH)
def write_files(cluster: Cluster, subject: None, data: commands.QueuesRefresh) -> None:
    """An admin edits the files before asking for a refresh, so the edits stay even if the RM refuses them."""
    files = overlaid(cluster.rm.files, data.get("conf", {}))
    cluster.rm.files = {name: value for name, value in files.items() if value is not None}


@decided.on(rm_facts.RM_CRASHED)
def crash(cluster: Cluster, subject: None, data: rm_facts.RmCrashed) -> None:
    rm = cluster.rm
    for container in cluster.containers.values():
        if container.state == "ACQUIRED":
            launch = container_effects.token_of(rm.scheduler.attempts[container.app], container)
            rm.apps[container.app].unstarted[container.id] = launch
    for rm_app in rm.apps.values():
        rm_app.accepted = rm_app.reachable = rm_app.registered = False
        rm_app.bad_hosts, rm_app.ran_on, rm_app.finished = {}, {}, []
    if not data["stored"]:
        rm.apps, rm.completed_apps, rm.names = {}, {}, {}
    for app in cluster.apps.values():
        app.demands, app.blacklist, app.am_blacklist = {}, {}, {}
    rm.scheduler = SchedulerState()
    rm.attribute_hosts = {key: hosts for key, hosts in rm.attribute_hosts.items() if key.startswith("rm.")}


@decided.on(facts.RM_STARTED)
def start(cluster: Cluster, subject: None, data: facts.RmStarted) -> None:
    rm, config = cluster.rm, rm_config(cluster)
    rm.started_seq, rm.last_app = cluster.seq, 0
    if config.recovery and config.work_preserving:
        rm.next_epoch = data["epoch"] + 1
        if rm.apps or rm.completed_apps:
            rm.scheduler.paused_until = cluster.ms + config.recovery_wait_ms
    expiries = config.token_expiry_ms, config.am_expiry_ms, config.am_expiry_ms, config.node_expiry_ms
    rm.timers = {name: Timer(max(1, ms // 3), cluster.ms) for name, ms in zip(_TIMERS, expiries, strict=True)}
    limited = {app_id: rm_app.until_ms for app_id, rm_app in rm.apps.items() if rm_app.until_ms is not None}
    rm.timers[commands.TIMER_LIFETIMES] = Timer(config.lifetime_check_ms, cluster.ms, limited)


def tick(name: str, cluster: Cluster, subject: None, data: NoFields) -> None:
    cluster.rm.timers[name].last = cluster.ms


for _timer in (*_TIMERS, commands.TIMER_LIFETIMES):
    decided.on(_timer)(partial(tick, _timer))
