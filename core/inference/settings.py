"""Properties that a line or the user's `--conf` gives. They name the scheduler, and the paths of its queues."""

from clew.core.config.fair.names import WHOLE_FILE
from clew.core.fold.effects import inferred
from clew.core.inference.queues.queue_names import place_waiting
from clew.core.scheduler.registry import limits_of
from clew.core.state.cluster import Cluster
from clew.events import facts

_SCHEDULER_CLASS = "yarn.resourcemanager.scheduler.class"
_SCHEDULERS = {"CapacityScheduler": "capacity", "FairScheduler": "fair", "FifoScheduler": "fifo"}


@inferred.on(facts.SETTINGS_CHANGED)
def change_settings(cluster: Cluster, subject: None, data: facts.SettingsChanged) -> None:
    if any(name.endswith(".queues") for name in data["changes"]):
        cluster.inference.settings_were_given, cluster.inference.may_be_refreshed = True, False
    if name := data["changes"].get(_SCHEDULER_CLASS):
        cluster.scheduler = _SCHEDULERS.get(name.rpartition(".")[2], cluster.scheduler)
    if any(name.endswith((".queues", WHOLE_FILE)) for name in data["changes"]) and (
        paths := limits_of(cluster).queue_paths(cluster)
    ):
        for path in paths:
            cluster.queue(path)
        place_waiting(cluster)
