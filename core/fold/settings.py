"""Properties, and the queues that they define."""

from clew.core.fold.effects import shared
from clew.core.state.cluster import Cluster
from clew.events import facts
from clew.events.fields import NoFields
from clew.events.text.times import utc_text


@shared.on(facts.SETTINGS_CHANGED)
def change_settings(cluster: Cluster, subject: None, data: facts.SettingsChanged) -> None:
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


@shared.on(facts.QUEUE_ADDED)
def add_queue(cluster: Cluster, subject: str, data: NoFields) -> None:
    cluster.queue(subject)


@shared.on(facts.QUEUE_CREATED)
def create_queue(cluster: Cluster, subject: str, data: facts.QueueCreated) -> None:
    queue = cluster.queue(subject)
    queue.created, queue.leaf = True, data["leaf"]
    fund_queue(cluster, subject, data.get("unfunded", []))


def fund_queue(cluster: Cluster, path: str, unfunded: list[str]) -> None:
    cluster.queues[path].unfunded = tuple(unfunded) or None
    cluster.forget_created()


@shared.on(facts.QUEUE_REMOVED)
def remove_queue(cluster: Cluster, subject: str, data: NoFields) -> None:
    """Like anything else that has ended, it stays in its table."""
    if (queue := cluster.queues.get(subject)) and queue.created:
        queue.created = queue.unfunded = None
        cluster.forget_created()
