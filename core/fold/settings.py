"""Properties, and the queues that they define."""

from clew.core.fold.effects import shared
from clew.core.state.cluster import Cluster
from clew.events import facts
from clew.events.fields import NoFields
from clew.events.times import utc_text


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
    """Its removal has no effect: like anything else that has ended, it stays in its table."""
    cluster.queue(subject)
