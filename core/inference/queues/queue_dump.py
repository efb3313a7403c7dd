"""The queues that the CapacityScheduler prints at a start or a refresh, as the properties that would give them.

Parents are printed before their children and by name alone, so the tree is read from the order of the lines. A refresh
prints the new queues before it checks them, so they take effect only at a later line.
"""

from collections import defaultdict

from clew.core.fold import settings as shared
from clew.core.fold.effects import inferred
from clew.core.inference.hindsight import sightings
from clew.core.inference.queues import created_queues
from clew.core.inference.queues.queue_names import path_of, place_waiting
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.inference import DumpedQueue
from clew.events import facts, log_facts
from clew.events.fields import NoFields

Properties = dict[str, str | None]
Children = dict[str, list[DumpedQueue]]

_PREFIX = "yarn.scheduler.capacity."
_LABELS = "accessible-node-labels"
_DEFAULTS = {
    "maximum-capacity": "100",
    "state": "RUNNING",
    "priority": "0",
    "default-application-priority": "0",
    "max-parallel-apps": "2147483647",
    "disable_preemption": "false",
}
# Every leaf prints these, though they are usually set once. If all agree, they go back to where people change them.
_SET_ONCE = {
    "maximum-am-resource-percent": _PREFIX + "maximum-am-resource-percent",
    "maximum-allocation-mb": "yarn.scheduler.maximum-allocation-mb",
    "maximum-allocation-vcores": "yarn.scheduler.maximum-allocation-vcores",
}


@inferred.on(log_facts.QUEUE_DESCRIBED)
def describe(cluster: Cluster, name: str, data: log_facts.QueueDescribed) -> None:
    inference = cluster.inference
    if "max-parallel-apps" in data["settings"]:
        inference.least_version = 3, 2
    inference.unbuilt[name] = DumpedQueue(name, data["leaf"], dict(data["settings"]))
    if name == ROOT:
        inference.unbuilt.clear()
        inference.open_parents, inference.dump, path = [], [], ROOT
    elif inference.open_parents:
        path = name if name.startswith("root.") else f"{inference.open_parents[-1]}.{name}"
    else:
        return
    if path_of(cluster, path) is None:
        return
    inference.dump.append(DumpedQueue(path, data["leaf"], dict(data["settings"])))
    if not data["leaf"]:
        inference.open_parents.append(path)


@inferred.on(log_facts.QUEUE_BUILT)
def close(cluster: Cluster, name: str, data: NoFields) -> None:
    inference = cluster.inference
    inference.unbuilt.pop(name, None)
    inference.unbuilt.pop(name.rpartition(".")[2], None)
    if not inference.open_parents:
        return
    parent, last = inference.open_parents[-1], inference.dump[-1]
    if parent == name or (parent.endswith(f".{name}") and not (last.leaf and last.path == f"{parent}.{name}")):
        inference.open_parents.pop()
    if not inference.open_parents:
        inference.finished_dump, inference.dump = inference.dump, []


@inferred.on(log_facts.QUEUES_APPLIED)
def take_effect(cluster: Cluster, subject: None, data: NoFields) -> None:
    dump, cluster.inference.finished_dump = cluster.inference.finished_dump, []
    if dump:
        _take_tree(cluster, dump)
    created_queues.adopt(cluster, afresh=True)


@inferred.before(facts.APP_ENQUEUED)
def adopt_created(cluster: Cluster, subject: str, data: NoFields) -> None:
    if cluster.inference.unbuilt:
        created_queues.adopt(cluster)


def _take_tree(cluster: Cluster, dump: list[DumpedQueue]) -> None:
    inference = cluster.inference
    sightings.before_refresh(cluster)
    inference.may_be_refreshed = False
    for known in cluster.queues.values():
        known.printed_guarantee = None
    children: Children = defaultdict(list)
    for queue in dump[1:]:
        children[queue.path.rpartition(".")[0]].append(queue)
    inference.unshown_settings = _fill_in_parents(dump, children)
    changes = _properties(dump, children)
    for parent in dump:
        if not parent.leaf:
            changes |= created_queues.creation_flags(cluster, parent, bool(children[parent.path]))
    changes |= _hoisted([queue for queue in dump if queue.leaf], cluster.settings, inference.dumped_properties)
    shared.change_settings(cluster, None, {"changes": dict.fromkeys(inference.dumped_properties) | changes})
    inference.dumped_properties = [name for name, value in changes.items() if value and name.startswith(_PREFIX)]
    for queue in dump:  # One that is gone keeps its row, like an application that has ended.
        known = cluster.queue(queue.path)
        known.leaf = queue.leaf
        if not queue.leaf:  # Only a leaf counts applications, and this may have been one.
            known.untracked_apps = None
    place_waiting(cluster)
    cluster.scheduler = "capacity"


def _properties(dump: list[DumpedQueue], children: Children) -> Properties:
    properties: Properties = {}
    for queue in dump:
        for key, value in queue.settings.items():
            name = key if key.startswith(_PREFIX) else f"{_PREFIX}{queue.path}.{key}"
            properties[name] = None if _DEFAULTS.get(key) == value else value
        for child in children[queue.path]:
            if child.leaf and child.settings.get(_LABELS) == queue.settings.get(_LABELS):
                child.settings.pop(_LABELS, None)
        if not queue.leaf:
            properties[f"{_PREFIX}{queue.path}.queues"] = ",".join(_name(child) for child in children[queue.path])
    properties[f"{_PREFIX}root.capacity"] = None
    return properties


def _hoisted(leaves: list[DumpedQueue], before: dict[str, str], dumped: list[str]) -> Properties:
    """A value stays where it was, with the leaves or above them, so that a refresh shows only what it changed."""
    properties: Properties = {}
    for key in (*_SET_ONCE, "disable_preemption"):
        own = {f"{_PREFIX}{leaf.path}.{key}": leaf.settings.get(key) for leaf in leaves}
        values, name = set(own.values()), _SET_ONCE.get(key)
        if None in values or (name and not own.keys().isdisjoint(dumped) and name not in before):
            continue
        if name and name.startswith(_PREFIX) and before.get(name) in values:
            properties |= {path: None for path, value in own.items() if value == before[name] and path not in before}
            properties[name] = before[name]
            continue
        if len(values) != 1:
            continue
        value = values.pop()
        if name is not None and not name.startswith(_PREFIX) and before.get(name, value) != value:
            continue
        # Preemption is printed as disabled in every queue when the monitor is off.
        properties |= dict.fromkeys(own) | ({name: value} if name else {})
    return properties


def _fill_in_parents(dump: list[DumpedQueue], children: Children) -> list[str]:
    """A parent prints only its percentage or weight of the default partition. Gives what stays unknown."""
    unshown = []
    for parent in dump:
        below = children[parent.path]
        is_absolute = any(child.settings.get("capacity") != "0" or not child.leaf for child in below)
        if parent.path != ROOT and parent.settings.get("capacity") == "0" and is_absolute:
            del parent.settings["capacity"]
            parent.settings.pop("maximum-capacity", None)
            unshown.append(f"{_PREFIX}{parent.path}.capacity")
        for key in sorted({key for child in below for key in _labelled_shares(child, children)}):
            if parent.path == ROOT:
                parent.settings[key] = "100"
            unknown = [one for one in below if key not in one.settings and key in _labelled_shares(one, children)]
            known = [one.settings[key] for one in below if key in one.settings]
            if len(unknown) == 1 and all(share.replace(".", "", 1).isdecimal() for share in known):
                unknown[0].settings[key] = f"{100 - sum(map(float, known)):.7g}"
            else:
                unshown += [f"{_PREFIX}{one.path}.{key}" for one in unknown]
    return unshown


def _labelled_shares(queue: DumpedQueue, children: Children) -> set[str]:
    """The keys of the shares of other partitions that this queue has, or a queue below it."""
    keys = {key for key in queue.settings if key.startswith(f"{_LABELS}.") and key.endswith(".capacity")}
    return keys.union(*(_labelled_shares(child, children) for child in children[queue.path]))


def _name(queue: DumpedQueue) -> str:
    return queue.path.rpartition(".")[2]
