"""The figures for one screen about a moment."""

from clew.core.config.arithmetic import add_up
from clew.core.scheduler.usage import sizes_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App
from clew.core.state.sizes import resources_in
from clew.events.shapes import Data
from clew.events.text.times import utc_text
from clew.replay.moments import show, table_rows
from clew.store.reader import Reader


def overview(reader: Reader, cluster: Cluster) -> Data:
    show(reader, cluster, ["containers", "apps", "nodes", "queues"])
    span, sizes = reader.span(), sizes_of(cluster).values()
    return {
        "span": span and [utc_text(ms) for ms in span],
        "polled": utc_text(cluster.polls.answered_ms or None),
        "started": utc_text(cluster.started),
        "version": cluster.version,
        "memory_mb": sum(size[0] for size in sizes) if sizes else None,
        "vcores": sum(size[1] for size in sizes) if sizes else None,
        "resources": resources_in(add_up(sizes)) if sizes else None,
        "counts": {
            table: dict(reader.connection.execute(f"SELECT state, count(*) FROM {table} GROUP BY 1 ORDER BY 2 DESC, 1"))
            for table in ("nodes", "apps", "containers")
        },
        "queues": table_rows(reader, "queues"),
        "waiting": [
            {"id": app.id, "user": app.user, "queue": app.queue, "waited_ms": _waited_ms(cluster, app, span)}
            for app in cluster.apps.values()
            if app.state == "ACCEPTED"
        ],
        "troubled_nodes": [
            {"id": node.id, "state": node.state, "since": utc_text(node.since), "report": node.report}
            for node in cluster.nodes.values()
            if node.state in ("UNHEALTHY", "LOST", "DECOMMISSIONING", "FORGOTTEN")
        ],
    }


def _waited_ms(cluster: Cluster, app: App, span: tuple[int, int] | None) -> int:
    """One that is older than the log has waited since its submission, or at least since the log began."""
    is_first = app.attempt is None or app.attempt.endswith("_000001")
    return cluster.ms - (app.since or (is_first and app.submitted) or (span[0] if span else cluster.ms))
