"""From the names in a command to ids, and the refusal of a command."""

from clew.core.rm.state import CompletedApp, RmApp
from clew.core.scheduler.protocol import Refusal
from clew.core.state.cluster import Cluster
from clew.events.ids import CONTAINER_ID, app_id, attempt_id, container_id


def app_named(cluster: Cluster, name: str) -> tuple[str, RmApp | CompletedApp]:
    rm = cluster.rm
    app = rm.names.get(name)
    if app is None:
        raise Refusal("ApplicationNotFoundException", f"the RM knows no application named {name}")
    return app, rm.apps.get(app) or rm.completed_apps[app]


def attempt_named(cluster: Cluster, name: str) -> tuple[str, RmApp | CompletedApp, str]:
    """The application's id, what is known of it, and its current attempt."""
    app, record = app_named(cluster, name)
    if record.attempt is None:
        raise Refusal("ApplicationAttemptNotFoundException", f"{app} has no attempt")
    return app, record, record.attempt


def container_named(cluster: Cluster, name: str) -> str:
    """The id as Hadoop spells it. The container need not exist."""
    if name in cluster.containers:
        return name
    if parts := CONTAINER_ID.fullmatch(name):
        epoch, started, app, attempt, number = (int(part or 0) for part in parts.groups())
        return container_id(attempt_id(app_id(started, app), attempt), number, epoch)
    app_name, _, digits = name.rpartition("/")
    if not digits.isdecimal():
        raise Refusal("IllegalArgumentException", f"{name} is neither a container id nor NAME/N")
    return container_id(attempt_named(cluster, app_name)[2], int(digits), cluster.epoch or 0)
