"""The RM's first start, and a start after a crash."""

from clew.core.config import read_config
from clew.core.rm import admin, admission, apps, attempts
from clew.core.rm.attributes import FROM_NODE
from clew.core.rm.dispatcher import Dispatcher
from clew.core.rm.lookup import Refusal
from clew.core.scheduler.capacity.context import settings_of
from clew.core.scheduler.capacity.ordering import age
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App
from clew.events.errors import ClewError
from clew.events.shapes import Data

_FORGETFUL_STORES = ("MemoryRMStateStore", "NullRMStateStore")


def start(dispatcher: Dispatcher, data: Data) -> None:
    cluster = dispatcher.cluster
    admin.change_settings(dispatcher, cluster.rm.files)
    config = settings_of(cluster)
    epoch = cluster.rm.next_epoch if config.work_preserving and _stores_state(cluster.settings, config.recovery) else 0
    dispatcher.emit("rm.started", None, {"scheduler": "capacity", "cluster_ms": dispatcher.ms, "epoch": epoch})
    admin.load_queues(dispatcher)


def _stores_state(properties: dict[str, str], recovery: bool) -> bool:
    return recovery and not properties.get("yarn.resourcemanager.store.class", "").endswith(_FORGETFUL_STORES)


def restart(dispatcher: Dispatcher, data: Data) -> None:
    cluster = dispatcher.cluster
    try:
        recovery = read_config(cluster.rm.files).recovery and settings_of(cluster).recovery
    except ClewError as fault:
        raise Refusal("YarnRuntimeException", f"the RM could not start again: {fault}") from None
    states = {app_id: _attempt_state(cluster, app_id) for app_id in cluster.rm.jobs}
    dispatcher.emit("rm.crashed", None, {"stored": _stores_state(cluster.settings, recovery)})
    start(dispatcher, data)
    _forget_reported_attributes(dispatcher)
    for host in cluster.rm.excluded:
        _list_as_decommissioned(dispatcher, f"{host}:-1")
    if cluster.labels:  # Reading them back from their store counts as a change.
        dispatcher.later(admission.rebalance)
    for app_id in sorted(cluster.rm.jobs, key=age):
        _recover(dispatcher, cluster.apps[app_id], states[app_id])


def _attempt_state(cluster: Cluster, app_id: str) -> str | None:
    return cluster.attempts[cluster.rm.jobs[app_id].attempt or ""].state


def _forget_reported_attributes(dispatcher: Dispatcher) -> None:
    for host, held in list(dispatcher.cluster.attributes.items()):
        if any(item.prefix == FROM_NODE for item in held.values()):
            dispatcher.emit("attributes.changed", host, {"action": "replace", "attributes": [], "prefix": FROM_NODE})


def _list_as_decommissioned(dispatcher: Dispatcher, node_id: str) -> None:
    """A new RM shows each excluded host as a node with port -1."""
    if node_id not in dispatcher.cluster.nodes:
        dispatcher.emit("node.resized", node_id, {"memory_mb": 0, "vcores": 0})
        dispatcher.move(dispatcher.cluster.nodes[node_id], "DECOMMISSION", "DECOMMISSIONED")


def _recover(dispatcher: Dispatcher, app: App, attempt_state: str | None) -> None:
    """An attempt is stored once it has a container for its AM. One that had none starts again under its number."""
    cluster, config = dispatcher.cluster, settings_of(dispatcher.cluster)
    attempt = cluster.attempts[cluster.rm.jobs[app.id].attempt or ""]
    number, queue = attempts.number_of(attempt.id), config.queues.get(app.queue or "")
    if attempt_state == "FINISHING":
        dispatcher.move(attempt, "RECOVER", "FINISHED")
        dispatcher.move(app, "RECOVER", "FINISHED")
        attempts.remove_app(dispatcher, app)
        return
    if attempt_state == "SCHEDULED" and number == 1:
        dispatcher.move(app, "RECOVER", "SUBMITTED")
        apps.accept_or_reject(dispatcher, app, app.queue or "")
        return
    dispatcher.move(app, "RECOVER", "ACCEPTED")
    if attempt_state != "SCHEDULED":
        dispatcher.move(attempt, "RECOVER", "LAUNCHED")
    if queue is None or not queue.leaf:
        _kill_stray(dispatcher, app, attempt_state)
        return
    dispatcher.emit("app.placed", app.id, {"queue": queue.path})
    if attempt_state == "SCHEDULED":
        dispatcher.later(admission.activate, queue.path)  # The attempt before it is recovered too, and leaves at once.
        dispatcher.later(attempts.start, app, number)
    elif config.work_preserving:
        attempts.add(dispatcher, attempt, recovered=True)


def _kill_stray(dispatcher: Dispatcher, app: App, attempt_state: str | None) -> None:
    diagnostics = f"Application killed on recovery as its queue {app.queue} is gone, or is no longer a leaf queue."
    if attempt_state == "SCHEDULED":
        attempts.end_app(dispatcher, app, "ATTEMPT_KILLED", "KILLED", diagnostics)
    else:
        attempts.kill(dispatcher, app, diagnostics)
