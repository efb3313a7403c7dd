"""`apps`, and one application with its `state` and `appattempts`."""

import re

from clew.core.config.arithmetic import add_up
from clew.core.scheduler.java_maps import text_hash
from clew.core.scheduler.usage import size_of
from clew.core.state.entities import App, Attempt, Container, Size
from clew.events.ids import app_id
from clew.explain.grouping import grouped
from clew.store.search import AMONG, as_json
from clew.web.rest.app_filters import Query, deselected, filtered
from clew.web.rest.app_records import ENDED, AppRecord, app_records, app_rows, ended_earlier
from clew.web.rest.capacity_scheduler import usage_percentages
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.hadoop_json import Json, NotFoundError, RemoteError, known, listed, resource, sized
from clew.web.rest.hash_order import map_order
from clew.web.rest.polled_seconds import polled_seconds

_USAGE = ("allocatedMB", "allocatedVCores", "reservedMB", "reservedVCores", "runningContainers")
_PREEMPTED = -102
_SHARES = ("queueUsagePercentage", "clusterUsagePercentage")


def apps_reply(view: ClusterView, query: Query) -> Json:
    rows = {row.id: row for row in app_rows(view)}
    records = filtered(view, query, app_records(view, [rows[key] for key in map_order(rows, _hash_code)]))
    return {"apps": listed("app", _apps(view, records, query))}


def app_reply(view: ClusterView, text: str, query: Query) -> Json:
    return {"app": _apps(view, [_find(view, text)], query)[0]}


def state_reply(view: ClusterView, text: str) -> Json:
    """Unlike the other replies, this one shows the RM's inner states, such as FINISHING."""
    return known(state=_find(view, text).row.state)


def attempts_reply(view: ClusterView, text: str) -> Json:
    record = _find(view, text)
    attempts = [_attempt(view, record, row) for row in record.attempts if row.state != "FORGOTTEN"]
    return {"appAttempts": listed("appAttempt", attempts)}


def _hash_code(app: str) -> int:
    _, started, number = app.split("_")
    return (6521 * 371237 + (int(started) ^ int(started) >> 32)) * 371237 + int(number)


def _find(view: ClusterView, text: str) -> AppRecord:
    if not text.startswith("application_"):
        rule = "The valid ApplicationId should start with prefix application"
        raise RemoteError(f"Invalid ApplicationId prefix: {text}. {rule}")
    if not (match := re.fullmatch(r"application_([0-9]{1,19})_([0-9]{1,10})", text)):
        raise RemoteError(f"Invalid ApplicationId: {text}")
    if not (rows := app_rows(view, app_id(int(match[1]), int(match[2])))):
        raise NotFoundError(f"app with id: {text} not found")
    return app_records(view, rows)[0]


def _apps(view: ClusterView, records: list[AppRecord], query: Query) -> list[Json]:
    unwanted = deselected(query)
    whole = [record.id for record in records if record.seen_from_start and not record.recovered]
    lost = view.tables.select(Container, f"app {AMONG} AND exit_status = {_PREEMPTED}", as_json(whole))
    preempted = {app: list[Container]() for app in whole} | grouped(lost, lambda container: container.app)
    consumed = _consumed(view, records, whole)
    replies = [
        _identity(view, record)
        | _progress(view, record)
        | _am(view, record)
        | _usage(view, record)
        | sized("memorySeconds", "vcoreSeconds", consumed.get(record.id))
        | _preemption(record, preempted.get(record.id))
        for record in records
    ]
    return [{name: value for name, value in reply.items() if name not in unwanted} for reply in replies]


def _identity(view: ClusterView, record: AppRecord) -> Json:
    row, asked = record.row, record.submission
    return known(
        id=record.id,
        user=row.user,
        name=row.name,
        queue=row.queue,
        applicationType=row.type,
        applicationTags="" if view.known.requests else None,
        priority=row.priority,
        clusterId=view.cluster.cluster_ms,
        unmanagedApplication=asked.get("unmanaged", False if view.known.requests else None),
        appNodeLabelExpression=asked.get("partition") or None,
    )


def _progress(view: ClusterView, record: AppRecord) -> Json:
    state, started, finished = record.state, record.started, record.finished
    tracking = "ApplicationMaster" if state == "RUNNING" else "History" if state in ENDED else "UNASSIGNED"
    return known(
        state=state,
        finalStatus=record.final_status,
        progress=100.0 if state == "FINISHED" else None,
        trackingUI=tracking if record.attempts and state else None,
        diagnostics=_diagnostics(view, record),
        startedTime=started,
        launchTime=record.summary.get("launch_ms", (record.launched or 0) if record.seen_from_start else None),
        finishedTime=finished,
        elapsedTime=(finished or view.now) - started if started and finished is not None else None,
    )


def _diagnostics(view: ClusterView, record: AppRecord) -> str | None:
    """Only Hadoop's own words are served, and the built-in RM words a failure more briefly."""
    text = record.row.diagnostics
    if not view.known.scheduler:
        said = view.cluster.polls.apps.get(record.id)
        said = said if said and said["state"] == record.state else None
        return text if record.state in ENDED else said.get("diagnostics", "") if said else None
    if record.state in ("RUNNING", "FINISHED") and not record.recovered and not ended_earlier(view, record.row):
        return text or ""
    return text if record.state == "KILLED" else None


def _am(view: ClusterView, record: AppRecord) -> Json:
    current = _attempt(view, record, record.attempts[-1]) if record.attempts else {}
    return known(
        masterNodeId=current.get("nodeId", "" if record.seen_from_start and not record.attempts else None),
        amHostHttpAddress=current.get("nodeHttpAddress") or None,
        amContainerLogs=current.get("logsLink") or None,
    )


def _usage(view: ClusterView, record: AppRecord) -> Json:
    """Hadoop gives -1 once the scheduler has let go of an application, and 0 for one that it never had."""
    app = view.cluster.apps.get(record.id)
    if record.row.state in ENDED:
        blank = -1 if record.attempts else 0 if record.seen_from_start else None
        return known(**dict.fromkeys(_USAGE, blank), **dict.fromkeys(_SHARES, 0.0))
    if app is None:
        return {}
    held = view.usage(app.usage, app.books_known)
    reply = known(
        **sized("allocatedMB", "allocatedVCores", held.allocated),
        **sized("reservedMB", "reservedVCores", held.reserved),
        runningContainers=held.containers,
        resourceRequests=_requests(app) if view.known.asks(app.id) else None,
    )
    return reply | usage_percentages(view, app, held.allocated) if held.allocated else reply


def _requests(app: App) -> list[Json] | None:
    demands = sorted(app.demands.values(), key=lambda demand: demand.priority)
    if any(demand.container for demand in demands):
        return None  # Hadoop lists an increase as three asks, which the built-in RM does not keep in that form.
    return [
        {
            "priority": demand.priority,
            "resourceName": location,
            "capability": resource(ask.size),
            "numContainers": ask.count,
            "relaxLocality": ask.relax,
            "nodeLabelExpression": demand.partition,
        }
        for demand in demands
        for location in map_order(demand.asks, text_hash)
        for ask in [demand.asks[location]]
    ] or None


def _consumed(view: ClusterView, records: list[AppRecord], whole: list[str]) -> dict[str, Size]:
    """Without polls, only for ended ones: until then Hadoop's figure depends on when it was last asked for."""
    ended = [record for record in records if record.row.state in ENDED]
    if view.known.scheduler:
        since_start = {record.id for record in ended if not ended_earlier(view, record.row)}
        return {} if view.has_resized else _resource_seconds(view, since_start.intersection(whole))
    polled = {one.id: seconds for one in records if (seconds := polled_seconds(view, one))}
    summaries = {one.id: one.summary for one in ended if {"memory_seconds", "vcore_seconds"} <= one.summary.keys()}
    return polled | {key: (summary["memory_seconds"], summary["vcore_seconds"]) for key, summary in summaries.items()}


def _resource_seconds(view: ClusterView, app_ids: set[str]) -> dict[str, Size]:
    """Hadoop rounds down for each container."""
    ms = "CAST(round((julianday(ended) - julianday(started)) * 86400000) AS INTEGER)"
    sql = f"""SELECT app, sum(memory_mb * {ms} / 1000) AS memory, sum(vcores * {ms} / 1000) AS vcores
        FROM containers WHERE app {AMONG} AND exit_status IS NOT NULL AND started IS NOT NULL GROUP BY app"""
    return {row["app"]: (row["memory"], row["vcores"]) for row in view.tables.reader.rows(sql, as_json(app_ids))}


def _preemption(record: AppRecord, lost: list[Container] | None) -> Json:
    if lost is None:
        return {}
    ams = {attempt.am_container for attempt in record.attempts}
    lost_ams = sum(row.id in ams for row in lost)
    size = None if any(None in (row.memory_mb, row.vcores) for row in lost) else add_up(list(map(size_of, lost)))
    counts = {"numAMContainerPreempted": lost_ams, "numNonAMContainerPreempted": len(lost) - lost_ams}
    return sized("preemptedResourceMB", "preemptedResourceVCores", size) | counts


def _attempt(view: ClusterView, record: AppRecord, row: Attempt) -> Json:
    over = row.state in (*ENDED, "FINISHING", "FINAL_SAVING")
    node = found.node if (found := view.tables.get(Container, row.am_container)) else None
    address, container, user = view.http_address(node), row.am_container, record.row.user
    link = f"http://{address}/node/containerlogs/{container}/{user}" if address and user else None
    am = known(containerId=container, nodeId=node, nodeHttpAddress=address, logsLink=link)
    if container is None and row.started:
        am = dict.fromkeys(("containerId", "nodeId", "nodeHttpAddress", "logsLink"), "")
    return known(
        id=int(row.id.rpartition("_")[2]),
        appAttemptId=row.id,
        appAttemptState=row.state,
        startTime=row.started,
        finishedTime=record.finish_times.get(row.id) if over else row.state and 0,
        **am,
    )
