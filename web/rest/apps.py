"""`apps`, and one application with its `state` and `appattempts`."""

import re

from clew.core.config.arithmetic import NOTHING, Size, add_up
from clew.core.scheduler.java_maps import text_hash
from clew.events.ids import app_id
from clew.events.shapes import Data
from clew.events.times import utc_ms
from clew.web.rest.app_filters import AppFilter, Query, deselected
from clew.web.rest.app_records import ENDED, Story, containers_of, remembered_apps, seconds_held, stories_of
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.ordering import map_order
from clew.web.rest.shapes import NotFoundError, RemoteError, known, listed, percent, resource, sized

_USAGE = ("allocatedMB", "allocatedVCores", "reservedMB", "reservedVCores", "runningContainers")
_SHARES = ("queueUsagePercentage", "clusterUsagePercentage")
_PREEMPTED = -102


def apps_reply(view: ClusterView, query: Query) -> Data:
    wanted = AppFilter(view, query)
    rows = {row["id"]: row for row in remembered_apps(view)}
    stories = wanted.select(stories_of(view, [rows[key] for key in map_order(rows, _hash_code)]))
    return {"apps": listed("app", _apps(view, stories, query))}


def app_reply(view: ClusterView, text: str, query: Query) -> Data:
    return {"app": _apps(view, [_find(view, text)], query)[0]}


def state_reply(view: ClusterView, text: str) -> Data:
    """Unlike the other replies, this one shows the RM's inner states, such as FINISHING."""
    return known(state=_find(view, text).row["state"])


def attempts_reply(view: ClusterView, text: str) -> Data:
    story = _find(view, text)
    attempts = [_attempt(view, story, row) for row in story.attempts if row["state"] != "FORGOTTEN"]
    return {"appAttempts": listed("appAttempt", attempts)}


def _hash_code(app: str) -> int:
    _, started, number = app.split("_")
    return (6521 * 371237 + (int(started) ^ int(started) >> 32)) * 371237 + int(number)


def _find(view: ClusterView, text: str) -> Story:
    if not text.startswith("application_"):
        rule = "The valid ApplicationId should start with prefix application"
        raise RemoteError(f"Invalid ApplicationId prefix: {text}. {rule}")
    if not (match := re.fullmatch(r"application_([0-9]{1,19})_([0-9]{1,10})", text)):
        raise RemoteError(f"Invalid ApplicationId: {text}")
    if not (rows := remembered_apps(view, app_id(int(match[1]), int(match[2])))):
        raise NotFoundError(f"app with id: {text} not found")
    return stories_of(view, rows)[0]


def _apps(view: ClusterView, stories: list[Story], query: Query) -> list[Data]:
    unwanted = deselected(query)
    whole = [story.id for story in stories if story.seen_from_start and not story.recovered]
    preempted = containers_of(view, whole, f"exit_status = {_PREEMPTED}")
    losses = {key: preempted[key] for key in whole}
    consumed = _consumed(view, stories, whole)
    replies = [
        _identity(view, story)
        | _progress(view, story)
        | _master(view, story)
        | _usage(view, story)
        | sized("memorySeconds", "vcoreSeconds", consumed.get(story.id))
        | _preemption(story, losses.get(story.id))
        for story in stories
    ]
    return [{name: value for name, value in reply.items() if name not in unwanted} for reply in replies]


def _identity(view: ClusterView, story: Story) -> Data:
    row, asked = story.row, story.told
    return known(
        id=story.id,
        user=row["user"],
        name=row["name"],
        queue=row["queue"],
        applicationType=row["type"],
        applicationTags="" if view.is_run else None,
        priority=row["priority"],
        clusterId=view.cluster.cluster_ms,
        unmanagedApplication=asked.get("unmanaged", False if view.is_run else None),
        appNodeLabelExpression=asked.get("partition") or None,
    )


def _progress(view: ClusterView, story: Story) -> Data:
    started, finished = story.started, story.finished
    tracking = "ApplicationMaster" if story.state == "RUNNING" else "History" if story.state in ENDED else "UNASSIGNED"
    return known(
        state=story.state,
        finalStatus=story.final_status,
        progress=100.0 if story.state == "FINISHED" else None,
        trackingUI=tracking if story.attempts and story.state else None,
        diagnostics=_diagnostics(view, story),
        startedTime=started,
        launchTime=story.told.get("launch_ms", (story.launched or 0) if story.seen_from_start else None),
        finishedTime=finished,
        elapsedTime=(finished or view.now) - started if started and finished is not None else None,
    )


def _diagnostics(view: ClusterView, story: Story) -> str | None:
    """Only Hadoop's own words are served, and the built-in RM words a failure more briefly."""
    text: str | None = story.row["diagnostics"]
    if not view.is_run:
        return text if story.state in ENDED else None
    if story.state in ("RUNNING", "FINISHED") and not story.recovered and not story.row["ended_earlier"]:
        return text or ""
    return text if story.state == "KILLED" else None


def _master(view: ClusterView, story: Story) -> Data:
    current = _attempt(view, story, story.attempts[-1]) if story.attempts else {}
    return known(
        masterNodeId=current.get("nodeId", "" if story.seen_from_start and not story.attempts else None),
        amHostHttpAddress=current.get("nodeHttpAddress") or None,
        amContainerLogs=current.get("logsLink") or None,
    )


def _usage(view: ClusterView, story: Story) -> Data:
    """Hadoop gives -1 once the scheduler has let go of an application, and 0 for one that it never had."""
    app = view.cluster.apps.get(story.id)
    if story.row["state"] in ENDED:
        blank = -1 if story.attempts else 0 if story.seen_from_start else None
        return known(**dict.fromkeys(_USAGE, blank), **dict.fromkeys(_SHARES, 0.0))
    if app is None:
        return {}
    held = view.held(app.usage, app.books_known)
    reply = known(
        **sized("allocatedMB", "allocatedVCores", held.allocated),
        **sized("reservedMB", "reservedVCores", held.reserved),
        runningContainers=held.containers,
        resourceRequests=_requests(view, story.id) if view.is_run else None,
    )
    if (frame := view.frame) and held.allocated and app.queue and all(frame.total(app.partition)):
        guarantee = frame.share(app.queue, app.partition).guaranteed
        of_queue = frame.calculator.divide(frame.total(app.partition), held.allocated, guarantee)
        of_cluster = frame.calculator.divide(frame.whole, held.allocated, frame.whole)
        if guarantee == NOTHING or all(guarantee):
            reply["queueUsagePercentage"] = 0.0 if guarantee == NOTHING else percent(of_queue)
        reply["clusterUsagePercentage"] = percent(of_cluster)
    return reply


def _requests(view: ClusterView, app: str) -> list[Data] | None:
    claim = view.cluster.rm.scheduler.claims.get(app)
    demands = sorted(claim.demands.values(), key=lambda demand: demand.priority) if claim else []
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


def _consumed(view: ClusterView, stories: list[Story], whole: list[str]) -> dict[str, Size]:
    """Only for those that have ended: until then Hadoop's figure depends on when it was last asked for."""
    ended = [story for story in stories if story.row["state"] in ENDED]
    if view.is_run:
        since_start = {story.id for story in ended if not story.row["ended_earlier"]}
        return {} if view.has_resized else seconds_held(view, sorted(since_start.intersection(whole)))
    summaries = {story.id: story.told for story in ended if {"memory_seconds", "vcore_seconds"} <= story.told.keys()}
    return {key: (told["memory_seconds"], told["vcore_seconds"]) for key, told in summaries.items()}


def _preemption(story: Story, lost: list[Data] | None) -> Data:
    if lost is None:
        return {}
    masters = {attempt["am_container"] for attempt in story.attempts}
    lost_masters = sum(row["id"] in masters for row in lost)
    sizes = [(row["memory_mb"], row["vcores"]) for row in lost]
    size = None if any(None in size for size in sizes) else add_up(sizes)
    counts = {"numAMContainerPreempted": lost_masters, "numNonAMContainerPreempted": len(lost) - lost_masters}
    return sized("preemptedResourceMB", "preemptedResourceVCores", size) | counts


def _attempt(view: ClusterView, story: Story, row: Data) -> Data:
    over = row["state"] in (*ENDED, "FINISHING", "FINAL_SAVING")
    address, container, user = view.http_address(row["node"]), row["am_container"], story.row["user"]
    link = f"http://{address}/node/containerlogs/{container}/{user}" if address and user else None
    master = known(containerId=container, nodeId=row["node"], nodeHttpAddress=address, logsLink=link)
    if container is None and row["started"]:
        master = dict.fromkeys(("containerId", "nodeId", "nodeHttpAddress", "logsLink"), "")
    return known(
        id=int(row["id"].rpartition("_")[2]),
        appAttemptId=row["id"],
        appAttemptState=row["state"],
        startTime=row["started"] and utc_ms(row["started"]),
        finishedTime=story.finishes.get(row["id"]) if over else row["state"] and 0,
        **master,
    )
