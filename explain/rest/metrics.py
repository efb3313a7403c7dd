"""`info` and `metrics`. Hadoop's counters start again with each RM, and its sizes cover the default partition."""

from collections import Counter

from clew.core.config.arithmetic import NOTHING, add_up
from clew.core.entities import App
from clew.core.scheduler.calculator import left, plus
from clew.core.state import ROOT
from clew.events.shapes import Data
from clew.events.times import utc_text
from clew.explain.rest.nodes import present_nodes
from clew.explain.rest.scene import Scene
from clew.explain.rest.shapes import known, resource, sized
from clew.explain.rest.stories import ENDED, remembered_apps

_NODE_COUNTERS = {
    "activeNodes": "RUNNING",
    "unhealthyNodes": "UNHEALTHY",
    "decommissioningNodes": "DECOMMISSIONING",
    "decommissionedNodes": "DECOMMISSIONED",
    "lostNodes": "LOST",
    "rebootedNodes": "REBOOTED",
    "shutdownNodes": "SHUTDOWN",
}


def info_reply(scene: Scene) -> Data:
    cluster = scene.cluster
    return {
        "clusterInfo": known(
            id=cluster.cluster_ms,
            startedOn=cluster.cluster_ms,
            state="STARTED" if cluster.step else None,
            haState="ACTIVE" if scene.is_run and cluster.step else None,
            resourceManagerVersion=cluster.version,
            hadoopVersion=cluster.version,
        )
    }


def metrics_reply(scene: Scene) -> Data:
    return {"clusterMetrics": _app_counters(scene) | _sizes(scene) | _across_partitions(scene) | _node_counters(scene)}


def _app_counters(scene: Scene) -> Data:
    """Only what the scheduler accepted counts, so a rejected application is in none of them."""
    if not scene.saw_start:
        return {}
    accepted = {row["app"] for row in scene.tables.rows("SELECT DISTINCT app FROM attempts")}
    apps = [app for app in remembered_apps(scene) if app["id"] in accepted and not app["ended_earlier"]]
    endings = Counter(app["state"] for app in apps if app["state"] in ENDED)
    running = [_has_had_a_container(scene, app) for app in scene.scheduled_apps()]
    return {
        "appsSubmitted": len(apps),
        "appsCompleted": endings["FINISHED"],
        "appsPending": running.count(False),
        "appsRunning": running.count(True),
        "appsFailed": endings["FAILED"],
        "appsKilled": endings["KILLED"],
    }


def _has_had_a_container(scene: Scene, app: App) -> bool:
    """From this RM: a recovered application is pending until a node reports one."""
    if any(page.containers for page in app.usage.values()):
        return True
    earlier = "SELECT 1 FROM containers WHERE app = ? AND attempt = ? AND started >= ?"
    return bool(scene.tables.value(earlier, app.id, app.attempt, utc_text(scene.cluster.started)))


def _sizes(scene: Scene) -> Data:
    held = scene.held(scene.root.usage, scene.root.books_known, "")
    taken = held.allocated if scene.is_fair else held.used
    size = scene.cluster.totals.get("", NOTHING)
    free = None
    if scene.saw_start and taken:
        fits = scene.frame.calculator.compare(size, size, taken) > 0 if scene.frame else size[0] > taken[0]
        free = left(size, taken) if fits or scene.is_fair else NOTHING
    return known(
        **sized("allocatedMB", "allocatedVirtualCores", held.allocated),
        **sized("reservedMB", "reservedVirtualCores", held.reserved),
        **sized("pendingMB", "pendingVirtualCores", held.pending),
        **sized("availableMB", "availableVirtualCores", free),
        **sized("totalMB", "totalVirtualCores", plus(free, taken) if free and taken else None),
        containersAllocated=scene.container_count(held),
        containersReserved=held.reservations,
        containersPending=scene.pending_containers(ROOT),
    )


def _across_partitions(scene: Scene) -> Data:
    if scene.is_fair or not scene.saw_start:
        return {}
    held = scene.held(scene.root.usage, scene.root.books_known)
    return known(
        totalUsedResourcesAcrossPartition=resource(held.used),
        totalReservedResourcesAcrossPartition=resource(held.reserved),
        totalClusterResourcesAcrossPartition=resource(add_up(list(scene.cluster.totals.values()))),
        totalAllocatedContainersAcrossPartition=scene.container_count(held, with_reservations=True),
        crossPartitionMetricsAvailable=True,
    )


def _node_counters(scene: Scene) -> Data:
    if not scene.saw_start:
        return {}
    states = Counter(node.state for node in present_nodes(scene))
    counters = {name: states[state] for name, state in _NODE_COUNTERS.items()}
    return {"totalNodes": sum(counters.values()), **counters}
