"""Which reply belongs to which path."""

from clew.core.config.properties import Properties
from clew.core.config.resource_manager import custom_types
from clew.core.scheduler.java_maps import hash_order, text_hash
from clew.core.state.sizes import resources_in
from clew.events.errors import ClewError
from clew.replay.when import When, resolve
from clew.store.reader import Reader
from clew.web.rest import apps, capacity_scheduler, fair_scheduler, metrics, nodes
from clew.web.rest.app_filters import Query, first
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.hadoop_json import Json, NotFoundError, RemoteError, list_custom_types

_SERVED = "info, metrics, scheduler, apps, apps/ID, apps/ID/state, apps/ID/appattempts, nodes and nodes/ID"


def answer(reader: Reader, path: str, query: Query, at: When) -> tuple[int, Json]:
    """The status and body for a path under /ws/v1/cluster."""
    try:
        position = resolve(reader, at)
    except ClewError as unreadable:
        return RemoteError.status, RemoteError(unreadable).body()
    view = ClusterView(reader, position)
    try:
        reply = _reply(view, path.strip("/"), query)
    except RemoteError as refusal:
        return refusal.status, refusal.body()
    on_nodes = (name for size in view.cluster.totals.values() for name in resources_in(size))
    if names := dict.fromkeys([*custom_types(Properties(view.cluster.settings)), *on_nodes]):
        list_custom_types(reply, hash_order(names, text_hash))
    return 200, reply


def _reply(view: ClusterView, path: str, query: Query) -> Json:
    match path.split("/"):
        case ["" | "info"]:
            return metrics.info_reply(view)
        case ["metrics"]:
            return metrics.metrics_reply(view)
        case ["scheduler"]:
            scheduler = fair_scheduler if view.is_fair else capacity_scheduler
            return {"scheduler": {"schedulerInfo": scheduler.scheduler_info(view)}}
        case ["apps"]:
            return apps.apps_reply(view, query)
        case ["apps", app]:
            return apps.app_reply(view, app, query)
        case ["apps", app, "state"]:
            return apps.state_reply(view, app)
        case ["apps", app, "appattempts"]:
            return apps.attempts_reply(view, app)
        case ["nodes"]:
            return nodes.nodes_reply(view, first(query, "states"))
        case ["nodes", node]:
            return nodes.node_reply(view, node)
    raise NotFoundError(f"clew does not serve {path}; it serves {_SERVED}")
