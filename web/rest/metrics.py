"""`info` and `metrics`. Hadoop's counters start again with each RM, and its sizes cover the default partition."""

from collections import Counter

from clew.core.config.arithmetic import add_up
from clew.core.scheduler.resource_calculator import left, plus
from clew.core.state.cluster import ROOT
from clew.core.state.entities import NOTHING, App
from clew.events.text.times import utc_text
from clew.web.rest.app_records import ENDED, app_rows, ended_earlier
from clew.web.rest.capacity_scheduler import is_full
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.hadoop_json import Json, known, resource, sized
from clew.web.rest.nodes import present_nodes

_NODE_COUNTERS = {
    "activeNodes": "RUNNING",
    "unhealthyNodes": "UNHEALTHY",
    "decommissioningNodes": "DECOMMISSIONING",
    "decommissionedNodes": "DECOMMISSIONED",
    "lostNodes": "LOST",
    "rebootedNodes": "REBOOTED",
    "shutdownNodes": "SHUTDOWN",
}


def info_reply(view: ClusterView) -> Json:
    cluster = view.cluster
    return {
        "clusterInfo": known(
            id=cluster.cluster_ms,
            startedOn=cluster.cluster_ms,
            state="STARTED" if cluster.step else None,
            haState="ACTIVE" if view.known.scheduler else None,
            resourceManagerVersion=cluster.version,
            hadoopVersion=cluster.version,
        )
    }


def metrics_reply(view: ClusterView) -> Json:
    return {"clusterMetrics": _app_counters(view) | _sizes(view) | _across_partitions(view) | _node_counters(view)}


def _app_counters(view: ClusterView) -> Json:
    """Only what the scheduler accepted counts, so a rejected application is in none of them."""
    if not view.known.all_apps or (view.cluster.started is None and not view.known.polls):
        return {}
    accepted = {row["app"] for row in view.tables.reader.rows("SELECT DISTINCT app FROM attempts")}
    apps = [app for app in app_rows(view) if app.id in accepted and not ended_earlier(view, app)]
    endings = Counter(app.state for app in apps if app.state in ENDED)
    running = [_has_had_a_container(view, app) for app in view.scheduled_apps()]
    return {
        "appsSubmitted": len(apps),
        "appsCompleted": endings["FINISHED"],
        "appsPending": running.count(False),
        "appsRunning": running.count(True),
        "appsFailed": endings["FAILED"],
        "appsKilled": endings["KILLED"],
    }


def _has_had_a_container(view: ClusterView, app: App) -> bool:
    """From this RM: a recovered application is pending until a node reports one."""
    if any(usage.containers for usage in app.usage.values()):
        return True
    earlier = "SELECT 1 FROM containers WHERE app = ? AND attempt = ? AND started >= ?"
    return bool(view.tables.reader.value(earlier, app.id, app.attempt, utc_text(view.cluster.started)))


def _sizes(view: ClusterView) -> Json:
    held = view.usage(view.root.usage, view.root.books_known, "")
    taken = held.allocated if view.is_fair else held.used
    size = view.cluster.totals.get("", NOTHING)
    free = None
    if view.known.all_nodes and taken:
        free = left(size, taken) if view.is_fair or not is_full(view, size, taken) else NOTHING
    return known(
        **sized("allocatedMB", "allocatedVirtualCores", held.allocated),
        **sized("reservedMB", "reservedVirtualCores", held.reserved),
        **sized("pendingMB", "pendingVirtualCores", held.pending),
        **sized("availableMB", "availableVirtualCores", free),
        **sized("totalMB", "totalVirtualCores", plus(free, taken) if free and taken else None),
        containersAllocated=view.container_count(held),
        containersReserved=held.reservations,
        containersPending=view.pending_containers(ROOT),
    )


def _across_partitions(view: ClusterView) -> Json:
    if view.is_fair or not view.known.all_nodes:
        return {}
    held = view.usage(view.root.usage, view.root.books_known)
    return known(
        totalUsedResourcesAcrossPartition=resource(held.used),
        totalReservedResourcesAcrossPartition=resource(held.reserved),
        totalClusterResourcesAcrossPartition=resource(add_up(list(view.cluster.totals.values()))),
        totalAllocatedContainersAcrossPartition=view.container_count(held, with_reservations=True),
        crossPartitionMetricsAvailable=True,
    )


def _node_counters(view: ClusterView) -> Json:
    if not view.known.all_nodes:
        return {}
    states = Counter(node.state for node in present_nodes(view))
    counters = {name: states[state] for name, state in _NODE_COUNTERS.items()}
    return {"totalNodes": sum(counters.values()), **counters}
