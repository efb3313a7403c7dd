"""The RM's first start, and a start after a crash."""

from clew.core.config.properties import Properties
from clew.core.config.resource_manager import read_rm_config
from clew.core.rm import admin, apps, attempts, nodes
from clew.core.rm.attributes import FROM_NODE
from clew.core.rm.dispatcher import Dispatcher
from clew.core.rm.settings import rm_config
from clew.core.scheduler.java_maps import age
from clew.core.scheduler.protocol import Refusal
from clew.core.scheduler.registry import limits_of, scheduler_name, scheduler_of, schedulers
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App
from clew.events import commands, facts, rm_facts
from clew.events.errors import ClewError

_FORGETFUL_STORES = ("MemoryRMStateStore", "NullRMStateStore")


def start(dispatcher: Dispatcher, data: commands.Noted) -> None:
    cluster = dispatcher.cluster
    admin.change_settings(dispatcher, cluster.rm.files)
    config = rm_config(cluster)
    epoch = cluster.rm.next_epoch if config.work_preserving and _stores_state(cluster.settings, config.recovery) else 0
    scheduler = scheduler_name(cluster.settings)
    dispatcher.emit(facts.RM_STARTED, None, {"scheduler": scheduler, "cluster_ms": dispatcher.ms, "epoch": epoch})
    scheduler_of(cluster).load_queues(dispatcher, refresh=False)


def check_settings(properties: dict[str, str]) -> None:
    """Raises ClewError, naming the property, if Hadoop would not start."""
    schedulers()[scheduler_name(properties)].check_settings(properties)


def _stores_state(properties: dict[str, str], recovery: bool) -> bool:
    return recovery and not properties.get("yarn.resourcemanager.store.class", "").endswith(_FORGETFUL_STORES)


def restart(dispatcher: Dispatcher, data: commands.Noted) -> None:
    cluster = dispatcher.cluster
    try:
        check_settings(cluster.rm.files)
    except ClewError as fault:
        raise Refusal("YarnRuntimeException", f"the RM could not start again: {fault}") from None
    recovery = read_rm_config(Properties(cluster.rm.files)).recovery and rm_config(cluster).recovery
    states = {app_id: _attempt_state(cluster, app_id) for app_id in cluster.rm.apps}
    dispatcher.emit(rm_facts.RM_CRASHED, None, {"stored": _stores_state(cluster.settings, recovery)})
    start(dispatcher, data)
    _forget_reported_attributes(dispatcher)
    for host in cluster.rm.excluded:
        _list_as_decommissioned(dispatcher, f"{host}:-1")
    if cluster.labels:  # Reading them back from their store counts as a change.
        dispatcher.later(nodes.tell_scheduler)
    for app_id in sorted(cluster.rm.apps, key=age):
        _recover(dispatcher, cluster.apps[app_id], states[app_id])


def _attempt_state(cluster: Cluster, app_id: str) -> str | None:
    return cluster.attempts[cluster.rm.apps[app_id].attempt or ""].state


def _forget_reported_attributes(dispatcher: Dispatcher) -> None:
    for host, held in list(dispatcher.cluster.attributes.items()):
        if any(item.prefix == FROM_NODE for item in held.values()):
            dispatcher.emit(
                facts.ATTRIBUTES_CHANGED, host, {"action": "replace", "attributes": [], "prefix": FROM_NODE}
            )


def _list_as_decommissioned(dispatcher: Dispatcher, node_id: str) -> None:
    """A new RM shows each excluded host as a node with port -1."""
    if node_id not in dispatcher.cluster.nodes:
        dispatcher.emit(facts.NODE_RESIZED, node_id, {"memory_mb": 0, "vcores": 0})
        dispatcher.fire(dispatcher.cluster.nodes[node_id], "DECOMMISSION")


def _recover(dispatcher: Dispatcher, app: App, attempt_state: str | None) -> None:
    """An attempt is stored once it has a container for its AM. One that had none starts again under its number."""
    cluster, config = dispatcher.cluster, rm_config(dispatcher.cluster)
    attempt = cluster.attempts[cluster.rm.apps[app.id].attempt or ""]
    if attempt_state != "FINISHING":
        scheduler_of(cluster).restore_queue(dispatcher, app.queue or ROOT)
    number, queue = attempts.number_of(attempt.id), limits_of(cluster).find_queue(cluster, app.queue or "")
    if attempt_state == "FINISHING":
        dispatcher.fire(attempt, "RECOVER", "finished")
        dispatcher.fire(app, "RECOVER", "finished")
        attempts.remove_app(dispatcher, app)
        return
    if attempt_state == "SCHEDULED" and number == 1:
        dispatcher.fire(app, "RECOVER", "no_attempt")
        apps.accept_or_reject(dispatcher, app, app.queue or "")
        return
    dispatcher.fire(app, "RECOVER")
    if attempt_state != "SCHEDULED":
        dispatcher.fire(attempt, "RECOVER")
    if queue is None or not queue.leaf:
        _kill_stray(dispatcher, app, attempt_state)
        return
    dispatcher.emit(facts.APP_PLACED, app.id, {"queue": queue.path})
    if attempt_state == "SCHEDULED":
        # The attempt before it is recovered too, and leaves at once.
        dispatcher.later(scheduler_of(cluster).review_queue, queue.path)
        dispatcher.later(attempts.start, app, number)
    elif config.work_preserving:
        attempts.add(dispatcher, attempt, recovered=True)


def _kill_stray(dispatcher: Dispatcher, app: App, attempt_state: str | None) -> None:
    diagnostics = f"Application killed on recovery as its queue {app.queue} is gone, or is no longer a leaf queue."
    if attempt_state == "SCHEDULED":
        attempts.end_app(dispatcher, app, "ATTEMPT_KILLED", diagnostics)
    else:
        attempts.kill(dispatcher, app, diagnostics)
