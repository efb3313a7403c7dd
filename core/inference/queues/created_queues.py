"""Queues that the CapacityScheduler creates for an application. Their dumps give their templates.

Such a queue is printed like any other, but no `Initialized queue` follows, and no parent lists it. That the monitor has
moved capacity between a managed parent's leaves is not logged, so its policy is followed here, without its delay.
"""

from clew.core.config.capacity.queues import FLEXIBLE, MANAGED
from clew.core.config.capacity.templates import LEAF_TEMPLATE, MANAGED_TEMPLATE, PARENT_TEMPLATE, TEMPLATE_ONLY
from clew.core.config.properties import CS, PREEMPTION, RM
from clew.core.fold import settings as shared
from clew.core.fold.effects import inferred
from clew.core.scheduler.capacity import entitlements
from clew.core.scheduler.capacity.current_shares import config_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.inference import DumpedQueue
from clew.events import facts, log_facts
from clew.events.fields import NoFields

_ENABLE, _POLICIES = RM + "scheduler.monitor.enable", RM + "scheduler.monitor.policies"
_PREEMPTING = "org.apache.hadoop.yarn.server.resourcemanager.monitor.capacity.ProportionalCapacityPreemptionPolicy"
_INHERITED = ("state", "disable_preemption", "maximum-allocation-mb", "maximum-allocation-vcores")


def adopt(cluster: Cluster, afresh: bool = False) -> None:
    """Takes the leaves that have been printed outside the tree. A refresh, which is `afresh`, prints them all."""
    printed, cluster.inference.unbuilt = cluster.inference.unbuilt, {}
    leaves = [(path, one) for one in printed.values() if one.leaf and (path := _created_path(cluster, one.path))]
    for path, leaf in leaves:
        parent, chain = path, []
        while not _is_listed(cluster, parent):
            chain.append(parent)
            parent = parent.rpartition(".")[0]
        is_flexible = leaf.settings.get("capacity", "").endswith("w")
        _set(
            cluster,
            {f"{CS}{parent}.{FLEXIBLE}enabled": "true", f"{CS}{parent}.{MANAGED}enabled": None}
            if is_flexible
            else {f"{CS}{parent}.{MANAGED}enabled": "true"},
        )
        for above in reversed(chain[1:]):
            if described := printed.get(above) or printed.get(above.rpartition(".")[2]):
                _take_settings(cluster, above, described, PARENT_TEMPLATE)
            shared.create_queue(cluster, above, {"leaf": False})
        _take_settings(cluster, path, leaf, LEAF_TEMPLATE if is_flexible else MANAGED_TEMPLATE)
        if not cluster.queue(path).created:
            shared.create_queue(cluster, path, {"leaf": True})
    if afresh and leaves:
        _fund(cluster, afresh=True)


def creation_flags(cluster: Cluster, parent: DumpedQueue, has_children: bool) -> dict[str, str]:
    """No dump says that a parent creates queues. One with no children must, and its first leaf will tell how."""
    managed, flexible = (f"{CS}{parent.path}.{kind}enabled" for kind in (MANAGED, FLEXIBLE))
    known = {name: "true" for name in (managed, flexible) if cluster.settings.get(name, "").lower() == "true"}
    if known or has_children:
        return known
    return {flexible if parent.settings.get("capacity", "").endswith("w") else managed: "true"}


def _created_path(cluster: Cluster, name: str) -> str | None:
    """None for a queue of the tree, or if the tree is not known. Before 3.3 a leaf is printed by its last name."""
    if f"{CS}root.queues" not in cluster.settings or not (cluster.started or cluster.inference.dumped_properties):
        return None
    if not name.startswith("root."):
        parents = entitlements.managed_parents(cluster)
        is_listed = any(path.endswith(f".{name}") and _is_listed(cluster, path) for path in cluster.queues)
        name = f"{parents[0].path}.{name}" if len(parents) == 1 and not is_listed else ROOT
    return name if all(name.split(".")) and name.count(".") < 100 and not _is_listed(cluster, name) else None


def _is_listed(cluster: Cluster, path: str) -> bool:
    parent, _, name = path.rpartition(".")
    return not parent or name in cluster.settings.get(f"{CS}{parent}.queues", "").replace(",", " ").split()


def _take_settings(cluster: Cluster, path: str, queue: DumpedQueue, template: str) -> None:
    """The first queue to show a value gives the template's. A flexible one that differs has a property of its own."""
    changes: dict[str, str | None] = {}
    for key, value in queue.settings.items():
        name = f"{CS}{path.rpartition('.')[0]}.{template}{key}"
        is_clusters = (
            template == MANAGED_TEMPLATE
            and cluster.settings.get(name, value) == cluster.settings.get(CS + key) == value
        )
        if key.startswith(CS) or key in _INHERITED or is_clusters:
            continue
        differs = name in cluster.inference.dumped_properties and cluster.settings.get(name) != value
        is_own = differs and key not in TEMPLATE_ONLY and template != MANAGED_TEMPLATE
        changes[f"{CS}{path}.{key}" if is_own else name] = value
    _set(cluster, changes)


def _set(cluster: Cluster, changes: dict[str, str | None]) -> None:
    dumped = cluster.inference.dumped_properties
    dumped += [name for name, value in changes.items() if value and name not in dumped]
    if any(cluster.settings.get(name) != value for name, value in changes.items()):
        shared.change_settings(cluster, None, {"changes": changes})


@inferred.on(log_facts.MANAGED_LEAF_CREATED)
def note_creation(cluster: Cluster, name: str, data: log_facts.ManagedLeafCreated) -> None:
    """Its dump has the template's capacity, even if it got none."""
    path = _created_path(cluster, name)
    adopt(cluster)
    if path in cluster.queues and cluster.queue(path).created:
        shared.fund_queue(cluster, path, [] if data["funded"] else [""])


@inferred.on(facts.APP_ENQUEUED)
@inferred.on(facts.APP_DEQUEUED)
def follow_monitor(cluster: Cluster, subject: str, data: NoFields) -> None:
    if "QueueManagement" in cluster.settings.get(_POLICIES, ""):
        config = config_of(cluster)
        if config and config.funding_interval_ms:
            _fund(cluster)


def _fund(cluster: Cluster, afresh: bool = False) -> None:
    for path, unfunded in entitlements.changes(cluster, afresh).items():
        shared.fund_queue(cluster, path, unfunded)


@inferred.on(log_facts.MONITOR_STARTED)
def note_monitor(cluster: Cluster, subject: None, data: log_facts.MonitorStarted) -> None:
    """Where no policy is named, a monitor that is on is the one for preemption."""
    is_on = cluster.settings.get(_ENABLE) == "true"
    _add_policy(cluster, cluster.settings.get(_POLICIES, _PREEMPTING if is_on else ""), data["policy"])


@inferred.on(facts.SETTINGS_CHANGED)
def note_preemption(cluster: Cluster, subject: None, data: facts.SettingsChanged) -> None:
    """The monitor for preemption prints its settings, perhaps after another monitor has started."""
    changes = data["changes"]
    is_printed = _ENABLE in changes and all(name == _ENABLE or name.startswith(PREEMPTION) for name in changes)
    if is_printed and len(changes) > 1 and changes[_ENABLE] == "true" and _POLICIES in cluster.settings:
        _add_policy(cluster, cluster.settings[_POLICIES], _PREEMPTING)


def _add_policy(cluster: Cluster, policies: str, policy: str) -> None:
    if policy not in policies:
        shared.change_settings(
            cluster, None, {"changes": {_ENABLE: "true", _POLICIES: f"{policies},{policy}".lstrip(",")}}
        )
