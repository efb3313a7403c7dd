"""The FairScheduler's tree of queues: those of the allocation file, and those made for an application."""

from clew.core.config.fair.allocations import MAX_DEPTH, allows
from clew.core.scheduler.fair.context import queue_settings, settings_of
from clew.core.scheduler.fair.limits import lineage
from clew.core.scheduler.java_maps import hash_order, text_hash
from clew.core.scheduler.protocol import Emitter
from clew.core.state.cluster import ROOT, Cluster
from clew.events import facts


def create(dispatcher: Emitter, path: str) -> None:
    """With any parents that it lacks. Hadoop makes none below a leaf, nor one whose policy its parent's forbids."""
    for new in _missing(dispatcher.cluster, path):
        dispatcher.emit(facts.QUEUE_ADDED, new, {})


def _missing(cluster: Cluster, path: str) -> list[str]:
    """What must be made for this queue to exist, parents first. Empty also if that cannot be done."""
    queues = cluster.rm.scheduler.fair.queues
    names = path.split(".")
    if len(names) > MAX_DEPTH or not all(name and name == name.strip() for name in names):
        return []
    missing = [above for above in lineage(path) if above not in queues][::-1]
    for new in missing:
        parent = new.rpartition(".")[0]
        if parent in queues and queues[parent].leaf:
            return []
        if parent and not allows(queue_settings(cluster, parent).policy, queue_settings(cluster, new).policy):
            return []
    return missing


def follow_file(dispatcher: Emitter) -> None:
    """A queue that is to turn from a leaf into a parent, or back, does so once it is empty."""
    cluster, declared = dispatcher.cluster, settings_of(dispatcher.cluster).allocations.declared
    for path in _of_the_wrong_kind(cluster):
        _remove(dispatcher, path)
    for is_leaf in (True, False):
        for path in hash_order([path for path, leaf in declared.items() if leaf == is_leaf], text_hash):
            create(dispatcher, path)


def sweep(dispatcher: Emitter) -> None:
    for path in _undeclared(dispatcher.cluster):
        _remove(dispatcher, path)
    follow_file(dispatcher)


def needs_sweep(cluster: Cluster) -> bool:
    return bool(_undeclared(cluster) or _of_the_wrong_kind(cluster))


def _empty(cluster: Cluster) -> list[str]:
    in_use = {cluster.apps[app].queue or ROOT for app in cluster.rm.apps}
    busy = {above for path in in_use for above in lineage(path)}
    return [path for path in cluster.rm.scheduler.fair.queues if path not in busy]


def _undeclared(cluster: Cluster) -> list[str]:
    declared = settings_of(cluster).allocations.declared
    return [path for path in _empty(cluster) if path not in declared]


def _of_the_wrong_kind(cluster: Cluster) -> list[str]:
    declared, queues = settings_of(cluster).allocations.declared, cluster.rm.scheduler.fair.queues
    return [path for path in _empty(cluster) if declared.get(path, queues[path].leaf) != queues[path].leaf]


def _remove(dispatcher: Emitter, path: str) -> None:
    if queue := dispatcher.cluster.rm.scheduler.fair.queues.get(path):
        for child in list(queue.children):
            _remove(dispatcher, child)
        dispatcher.emit(facts.QUEUE_REMOVED, path, {})
