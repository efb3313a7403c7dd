"""Builds the queues from the settings, at a start and at a refresh."""

from collections.abc import Mapping

from clew.core.config.capacity.reading import in_force, read_config
from clew.core.config.capacity.templates import with_created
from clew.core.config.capacity.validation import check_refresh
from clew.core.scheduler.capacity import admission, auto_queues
from clew.core.scheduler.capacity.context import settings_of
from clew.core.scheduler.capacity.current_shares import created_queues, listed_config
from clew.core.scheduler.protocol import Emitter
from clew.core.state.cluster import Cluster
from clew.events import facts, rm_facts
from clew.events.errors import ClewError


def refreshed_settings(cluster: Cluster, files: Mapping[str, str]) -> dict[str, str]:
    properties = in_force(cluster.settings, files)
    config = read_config(properties)
    check_refresh(listed_config(cluster) or config, config, _states(cluster), properties)
    config = with_created(config, properties, created_queues(cluster))
    # Hadoop lets such a refresh through if it also stops the queue, and then never schedules what was in it.
    for app in map(cluster.apps.__getitem__, cluster.rm.apps):
        queue = config.queues.get(app.queue or "")
        if queue is None or not queue.leaf:
            raise ClewError(f"{app.queue} still has {app.id}")
    return properties


def _states(cluster: Cluster) -> dict[str, str]:
    busy = {queue.id for app_id in cluster.rm.apps for queue in cluster.lineage(cluster.apps[app_id].queue)}
    stopped = {path: "DRAINING" if path in busy else "STOPPED" for path in cluster.rm.scheduler.capacity.stopped}
    return dict.fromkeys(cluster.queues, "RUNNING") | stopped


def load_queues(dispatcher: Emitter, refresh: bool) -> None:
    cluster, config = dispatcher.cluster, settings_of(dispatcher.cluster)
    running = cluster.rm.scheduler.capacity.children.keys() | cluster.rm.scheduler.capacity.leaves.keys()
    for path in sorted(running - config.queues.keys()):
        dispatcher.emit(facts.QUEUE_REMOVED, path, {})
    for path in filter((listed_config(cluster) or config).queues.__contains__, created_queues(cluster)):
        dispatcher.emit(rm_facts.QUEUE_LISTED, path, {})
    for path in config.queues:
        if path not in running and (refresh or path not in cluster.queues):
            dispatcher.emit(facts.QUEUE_ADDED, path, {})
    dispatcher.emit(rm_facts.QUEUES_LOADED, None, {"refresh": True} if refresh else {})
    if refresh:
        auto_queues.fund(dispatcher, afresh=True)
        admission.rebalance(dispatcher)
        admission.admit_held_back(dispatcher)
