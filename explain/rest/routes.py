"""Which reply belongs to which path."""

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.explain.rest import apps, metrics, nodes, scheduler
from clew.explain.rest.app_filters import Query, first
from clew.explain.rest.scene import Scene
from clew.explain.rest.shapes import NotFoundError, RemoteError
from clew.replay.when import When, resolve
from clew.store.reader import Reader

_SERVED = "info, metrics, scheduler, apps, apps/ID, apps/ID/state, apps/ID/appattempts, nodes and nodes/ID"


def answer(reader: Reader, path: str, query: Query, at: When) -> tuple[int, Data]:
    """The status and body for a path under /ws/v1/cluster."""
    try:
        position = resolve(reader, at)
    except ClewError as unreadable:
        return RemoteError.status, RemoteError(unreadable).body()
    try:
        return 200, _reply(Scene(reader, position), path.strip("/"), query)
    except RemoteError as refusal:
        return refusal.status, refusal.body()


def _reply(scene: Scene, path: str, query: Query) -> Data:
    match path.split("/"):
        case ["" | "info"]:
            return metrics.info_reply(scene)
        case ["metrics"]:
            return metrics.metrics_reply(scene)
        case ["scheduler"]:
            return scheduler.scheduler_reply(scene)
        case ["apps"]:
            return apps.apps_reply(scene, query)
        case ["apps", app]:
            return apps.app_reply(scene, app, query)
        case ["apps", app, "state"]:
            return apps.state_reply(scene, app)
        case ["apps", app, "appattempts"]:
            return apps.attempts_reply(scene, app)
        case ["nodes"]:
            return nodes.nodes_reply(scene, first(query, "states"))
        case ["nodes", node]:
            return nodes.node_reply(scene, node)
    raise NotFoundError(f"clew does not serve {path}; it serves {_SERVED}")
