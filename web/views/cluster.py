"""The store, the chosen moment, and the cluster as it then was."""

from collections import Counter
from collections.abc import Mapping, Sequence

from clew.core.projections.tables import TABLES
from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import Cluster
from clew.core.state.ledger import HOLDING
from clew.events.shapes import Data
from clew.replay.history import event_row
from clew.replay.moments import show
from clew.store.reader import END, Reader
from clew.web.views.request import ViewRequest
from clew.web.views.waits import waits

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
    apps = dict(reader.connection.execute("SELECT coalesce(state, ''), count(*) FROM apps GROUP BY 1"))
    containers = Counter(one.state for one in cluster.containers.values() if one.stands_in_for is None)
    waiting = waits(request)
    sizes = sizes_of(cluster)
    return {
        "started": cluster.started,
        "version": cluster.version,
        "known": {"all_apps": cluster.known.all_apps, "all_asks": cluster.known.all_asks},
        "memory_mb": sum(memory_mb for memory_mb, _ in sizes.values()) if sizes else None,
        "vcores": sum(vcores for _, vcores in sizes.values()) if sizes else None,
        "apps": apps,
        "containers": {"holding": sum(containers[state] for state in HOLDING), "reserved": containers["RESERVED"]},
        "queues": live_rows(cluster, "queues"),
        "node_columns": TABLES["nodes"].columns,
        "nodes": list(TABLES["nodes"].live(cluster)),
        "holders": with_names(reader, reader.rows(_HOLDERS)),
        "waiting": waiting | {"rows": with_names(reader, waiting["rows"])},
    }


def live_rows(cluster: Cluster, name: str, **wanted: str) -> list[Data]:
    """The rows of a table that are in the state, and have the wanted values."""
    table = TABLES[name]
    rows = (dict(zip(table.columns, row, strict=True)) for row in table.live(cluster))
    return [row for row in rows if wanted.items() <= row.items()]


def with_names(reader: Reader, apps: list[Data]) -> list[Data]:
    """A log names an application only when it ends, but the name was the same all along."""
    sql = "SELECT name, type FROM main.apps WHERE id = ?"
    return [app | named for app in apps for named in reader.rows(sql, app["id"]) or [{}]]


def with_links(reader: Reader, rows: Sequence[Mapping[str, object]]) -> list[Data]:
    """Adds `is_thing`: whether the row's subject has a page. A partition has none, nor a name that the RM refused."""
    tables = ("apps", "attempts", "containers", "nodes", "queues")
    sql = " UNION ALL ".join(f"SELECT 1 FROM main.{table} WHERE id = ?1" for table in tables)
    return [{**row, "is_thing": bool(reader.value(sql, row["subject"]))} for row in rows]
