"""Properties, and the queues that they define."""

from clew.core.fold.effects import inferred, shared
from clew.core.state.cluster import EVERY_QUEUE, Cluster
from clew.events.shapes import Data
from clew.events.times import utc_text


@shared.on("settings.changed")
def change_settings(cluster: Cluster, subject: None, data: Data) -> None:
    for name, value in data["changes"].items():
        old = cluster.settings.get(name)
        if value == old:
            continue
        cluster.outbox["setting_changes"].append((cluster.seq, utc_text(cluster.ms), name, old, value, cluster.step))
        if value is None:
            del cluster.settings[name]
        else:
            cluster.settings[name] = value
    cluster.forget_derived()


@shared.on("queue.added")
def add_queue(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.queue(subject)


@inferred.on("queue.removed")
def remove_queue(cluster: Cluster, subject: str, data: Data) -> None:
    queue = cluster.queues.get(subject)
    if queue is None or queue.parent is None:
        return
    for path in [path for path in cluster.queues if f"{path}.".startswith(f"{subject}.")]:
        del cluster.queues[path]
        cluster.changed_queues.pop(path, None)
    cluster.queues[queue.parent].leaf = all(other.parent != queue.parent for other in cluster.queues.values())
    cluster.usage_cache.clear()
    cluster.touched_queues[EVERY_QUEUE] = None
