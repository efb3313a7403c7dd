"""The figures for one screen about a moment."""

from clew.core.state.cluster import Cluster
from clew.events.shapes import Data
from clew.events.times import utc_text
from clew.replay.moments import show, table_rows
from clew.store.reader import Reader


def overview(reader: Reader, cluster: Cluster) -> Data:
    show(reader, cluster, ["containers", "apps", "nodes", "queues"])
    span, whole = reader.span(), cluster.known.all_nodes
    return {
        "span": span and [utc_text(ms) for ms in span],
        "started": utc_text(cluster.started),
        "version": cluster.version,
        "memory_mb": sum(memory_mb for memory_mb, _ in cluster.totals.values()) if whole else None,
        "vcores": sum(vcores for _, vcores in cluster.totals.values()) if whole else None,
        "counts": {
            table: dict(reader.connection.execute(f"SELECT state, count(*) FROM {table} GROUP BY 1 ORDER BY 2 DESC, 1"))
            for table in ("nodes", "apps", "containers")
        },
        "queues": table_rows(reader, "queues"),
        "waiting": [
            {"id": app.id, "user": app.user, "queue": app.queue, "waited_ms": cluster.ms - (app.since or cluster.ms)}
            for app in cluster.apps.values()
            if app.state == "ACCEPTED"
        ],
        "troubled_nodes": [
            {"id": node.id, "state": node.state, "since": utc_text(node.since), "report": node.report}
            for node in cluster.nodes.values()
            if node.state in ("UNHEALTHY", "LOST", "DECOMMISSIONING", "FORGOTTEN")
        ],
    }
