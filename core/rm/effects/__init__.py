"""What the events of a run do beyond the plain fold: here starts, settings and timers, and the rest beside this file.

Replay applies these without deciding anything, so they import none of the deciding code.
"""

from functools import partial

from clew.core.fold import restarts
from clew.core.rm.effects import app_effects, container_effects, node_effects
from clew.core.rm.state import RmState, Timer
from clew.core.scheduler.capacity import activation, queue_effects, users
from clew.core.scheduler.capacity.context import settings_of
from clew.core.scheduler.state import SchedulerState
from clew.core.state.cluster import Cluster, Effect
from clew.events.shapes import Data

STATE = RmState
PREEMPTION = "timer.preemption"


def write_files(cluster: Cluster, subject: None, data: Data) -> None:
    """An admin edits the files before asking for a refresh, so the edits stay even if the RM refuses them."""
    files = cluster.rm.files | data.get("conf", {})
    cluster.rm.files = {name: value for name, value in files.items() if value is not None}


def note_refusal(cluster: Cluster, subject: str | None, data: Data) -> None:
    """Hadoop undoes a refused refresh by loading the old settings again."""
    if data["op"] == "queues.refresh":
        queue_effects.shuffle_children(cluster.rm.scheduler, settings_of(cluster))


def crash(cluster: Cluster, subject: None, data: Data) -> None:
    rm = cluster.rm
    for container in cluster.containers.values():
        if container.state == "ACQUIRED":
            launch = container_effects.launch_of(rm.scheduler.claims[container.app], container)
            rm.jobs[container.app].unstarted[container.id] = launch
    for job in rm.jobs.values():
        job.accepted = job.reachable = job.registered = False
        job.bad_hosts, job.ran_on, job.finished = {}, {}, []
    if not data["stored"]:
        rm.jobs, rm.past, rm.names = {}, {}, {}
    rm.scheduler = SchedulerState()
    rm.attribute_hosts = {key: hosts for key, hosts in rm.attribute_hosts.items() if key.startswith("rm.")}


def start(cluster: Cluster, subject: None, data: Data) -> None:
    restarts.start(cluster, subject, data)
    rm, config = cluster.rm, settings_of(cluster)
    rm.started_seq, rm.last_app = cluster.seq, 0
    if config.recovery and config.work_preserving:
        rm.next_epoch = data["epoch"] + 1
        if rm.jobs or rm.past:
            rm.scheduler.paused_until = cluster.ms + config.recovery_wait_ms
    expiries = config.token_expiry_ms, config.am_expiry_ms, config.am_expiry_ms, config.node_expiry_ms
    names = "timer.tokens", "timer.masters", "timer.finishing", "timer.nodes"
    rm.timers = {name: Timer(max(1, ms // 3), cluster.ms) for name, ms in zip(names, expiries, strict=True)}


def load_queues(cluster: Cluster, subject: None, data: Data) -> None:
    queue_effects.load(cluster)
    timers, preemption = cluster.rm.timers, settings_of(cluster).preemption
    if preemption.enabled:
        timers.setdefault(PREEMPTION, Timer(preemption.interval_ms, cluster.ms))
    elif timers.pop(PREEMPTION, None):
        cluster.rm.scheduler.warned.clear()


def tick(name: str, cluster: Cluster, subject: None, data: Data) -> None:
    cluster.rm.timers[name].last = cluster.ms


def begin_preemption_round(cluster: Cluster, subject: None, data: Data) -> None:
    """A round sorts each leaf and reads its user limit. A warning lapses in the round after twice the wait."""
    scheduler, timer, config = cluster.rm.scheduler, cluster.rm.timers[PREEMPTION], settings_of(cluster)
    timer.last = cluster.ms
    oldest = cluster.ms - timer.period - 2 * config.preemption.wait_before_kill_ms
    scheduler.warned = {container: ms for container, ms in scheduler.warned.items() if ms >= oldest}
    for path, leaf in scheduler.leaves.items():
        if not config.queues[path].preemption_disabled:
            activation.sort(cluster, leaf)
        for partition in ("", *cluster.partitions) if leaf.active else ():
            users.note_limit(cluster, path, partition)


EFFECTS: dict[str, Effect] = {
    **app_effects.EFFECTS,
    **container_effects.EFFECTS,
    **node_effects.EFFECTS,
    **queue_effects.EFFECTS,
    **{f"timer.{name}": partial(tick, f"timer.{name}") for name in ("tokens", "masters", "finishing", "nodes")},
    PREEMPTION: begin_preemption_round,
    "start": write_files,
    "queues.refresh": write_files,
    "command.refused": note_refusal,
    "rm.crashed": crash,
    "rm.started": start,
    "queues.loaded": load_queues,
}
