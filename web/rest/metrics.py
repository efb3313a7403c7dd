"""`info` and `metrics`. Hadoop's counters start again with each RM, and its sizes cover the default partition."""

from collections import Counter

from clew.core.config.arithmetic import NOTHING, add_up
from clew.core.scheduler.resource_calculator import left, plus
from clew.core.state.cluster import ROOT
from clew.core.state.entities import App
from clew.events.shapes import Data
from clew.events.times import utc_text
from clew.web.rest.app_records import ENDED, remembered_apps
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.nodes import present_nodes
from clew.web.rest.shapes import known, resource, sized

_NODE_COUNTERS = {
    "activeNodes": "RUNNING",
    "unhealthyNodes": "UNHEALTHY",
    "decommissioningNodes": "DECOMMISSIONING",
    "decommissionedNodes": "DECOMMISSIONED",
    "lostNodes": "LOST",
    "rebootedNodes": "REBOOTED",
    "shutdownNodes": "SHUTDOWN",
}


def info_reply(view: ClusterView) -> Data:
    cluster = view.cluster
    return {
        "clusterInfo": known(
            id=cluster.cluster_ms,
            startedOn=cluster.cluster_ms,
            state="STARTED" if cluster.step else None,
            haState="ACTIVE" if view.is_run and cluster.step else None,
            resourceManagerVersion=cluster.version,
            hadoopVersion=cluster.version,
        )
    }


def metrics_reply(view: ClusterView) -> Data:
    return {"clusterMetrics": _app_counters(view) | _sizes(view) | _across_partitions(view) | _node_counters(view)}


def _app_counters(view: ClusterView) -> Data:
    """Only what the scheduler accepted counts, so a rejected application is in none of them."""
    if not view.saw_start:
        return {}
    accepted = {row["app"] for row in view.tables.rows("SELECT DISTINCT app FROM attempts")}
    apps = [app for app in remembered_apps(view) if app["id"] in accepted and not app["ended_earlier"]]
    endings = Counter(app["state"] for app in apps if app["state"] in ENDED)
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
    if any(page.containers for page in app.usage.values()):
        return True
    earlier = "SELECT 1 FROM containers WHERE app = ? AND attempt = ? AND started >= ?"
    return bool(view.tables.value(earlier, app.id, app.attempt, utc_text(view.cluster.started)))


def _sizes(view: ClusterView) -> Data:
    held = view.held(view.root.usage, view.root.books_known, "")
    taken = held.allocated if view.is_fair else held.used
    size = view.cluster.totals.get("", NOTHING)
    free = None
    if view.saw_start and taken:
        fits = view.frame.calculator.compare(size, size, taken) > 0 if view.frame else size[0] > taken[0]
        free = left(size, taken) if fits or view.is_fair else NOTHING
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


def _across_partitions(view: ClusterView) -> Data:
    if view.is_fair or not view.saw_start:
        return {}
    held = view.held(view.root.usage, view.root.books_known)
    return known(
        totalUsedResourcesAcrossPartition=resource(held.used),
        totalReservedResourcesAcrossPartition=resource(held.reserved),
        totalClusterResourcesAcrossPartition=resource(add_up(list(view.cluster.totals.values()))),
        totalAllocatedContainersAcrossPartition=view.container_count(held, with_reservations=True),
        crossPartitionMetricsAvailable=True,
    )


def _node_counters(view: ClusterView) -> Data:
    if not view.saw_start:
        return {}
    states = Counter(node.state for node in present_nodes(view))
    counters = {name: states[state] for name, state in _NODE_COUNTERS.items()}
    return {"totalNodes": sum(counters.values()), **counters}
