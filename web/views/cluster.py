"""The store, the chosen moment, and the cluster as it then was."""

from collections import Counter
from collections.abc import Iterable

from clew.core.projections.tables import TABLES
from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import Cluster
from clew.core.state.ledger import HOLDING, total
from clew.core.state.sizes import resources_in
from clew.events.shapes import Data
from clew.replay.histories.history import event_row
from clew.replay.moments import show
from clew.replay.sql.filters import APP_FAILED
from clew.store.derived import snapshots
from clew.store.reader import END
from clew.web.monitoring import health_of
from clew.web.views.links import with_links, with_names
from clew.web.views.request import ViewRequest
from clew.web.views.waits import waits

_APPS_BY_STATE = f"""SELECT CASE WHEN {APP_FAILED} THEN 'FAILED' ELSE coalesce(state, '') END, count(*)
    FROM apps GROUP BY 1"""
_HOLDERS = """SELECT id, name, user, queue, allocated_mb FROM apps WHERE state = 'RUNNING'
    ORDER BY allocated_mb DESC, id LIMIT 6"""


def store(request: ViewRequest) -> Data:
    reader = request.reader
    return {
        "name": reader.path.name,
        "digest": request.digest,
        "source": reader.source,
        "zone": reader.zone,
        "span": reader.span(),
        "events": reader.last_step(),
    }


def fresh_store(request: ViewRequest) -> Data:
    """`recording` is None unless a recorder wrote the end of the log."""
    if not request.reader.has_polls:
        return store(request) | {"recording": None}
    cluster = request.cached("end", lambda: snapshots.load(request.reader, END))
    recording = health_of(cluster)._asdict() | {"failed_ms": cluster.polls.failed_ms}
    return store(request) | {"recording": recording if cluster.polls.every_ms else None}


def moment(request: ViewRequest) -> Data:
    """`ms` is the time that was asked for, kept within the log, and `event` is the last one up to it."""
    reader, cluster, position = request.reader, request.cluster, request.position
    first, last = reader.span() or (None, None)
    asked_ms = cluster.ms if position.ms == END else position.ms
    event = reader.event(cluster.seq) if cluster.step else None
    return {
        "ms": None if first is None or last is None else min(max(asked_ms, first), last),
        "store": store(request),
        "step": cluster.step,
        "note": position.note,
        "event": event and with_links(reader, [event_row(reader, event)])[0],
    }


def overview(request: ViewRequest) -> Data:
    """Nodes are lists under `node_columns`, since there may be tens of thousands."""
    reader, cluster = request.reader, request.cluster
    show(reader, cluster, ["apps"])
    apps = dict(reader.connection.execute(_APPS_BY_STATE))
    containers = Counter(one.state for one in cluster.containers.values() if one.stands_in_for is None)
    holding = max(sum(containers[state] for state in HOLDING), polled_containers(cluster, cluster.apps))
    waiting = waits(request)
    sizes = sizes_of(cluster)
    return {
        "started": cluster.started,
        "version": cluster.version,
        "known": {
            "all_apps": cluster.known.all_apps,
            "all_nodes": cluster.known.all_nodes or cluster.known.all_scheduled_nodes,
            "all_asks": cluster.known.all_asks,
        },
        "memory_mb": sum(size[0] for size in sizes.values()) if sizes else None,
        "vcores": sum(size[1] for size in sizes.values()) if sizes else None,
        "resources": sum((Counter(resources_in(size)) for size in sizes.values()), Counter[str]()),
        "apps": apps,
        "containers": {"holding": holding, "reserved": containers["RESERVED"]},
        "queues": live_rows(cluster, "queues"),
        "node_columns": TABLES["nodes"].columns,
        "nodes": list(TABLES["nodes"].live(cluster)),
        "holders": with_names(reader, reader.rows(_HOLDERS)),
        "waiting": waiting | {"rows": with_names(reader, waiting["rows"])},
    }


def polled_containers(cluster: Cluster, ids: Iterable[str]) -> int:
    """Of those that are applications. Polls count containers that they do not list."""
    apps = filter(None, map(cluster.apps.get, ids if cluster.known.polls else ()))
    return sum(total(app.usage.values()).containers for app in apps)


def live_rows(cluster: Cluster, name: str, **wanted: str) -> list[Data]:
    """The rows of a table that are in the state, and have the wanted values."""
    table = TABLES[name]
    rows = (dict(zip(table.columns, row, strict=True)) for row in table.live(cluster))
    return [row for row in rows if wanted.items() <= row.items()]
