"""The parameters of `apps`, checked in Hadoop's order and refused in its words."""

import re
from collections.abc import Iterable, Mapping

from clew.core.scheduler.registry import limits_of
from clew.web.rest.app_records import AppRecord
from clew.web.rest.cluster_view import ClusterView
from clew.web.rest.hadoop_json import IllegalArgumentError, RemoteError

Query = Mapping[str, list[str]]

_STATES = ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED")
_FINAL_STATUSES = ("UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED")
_OPTIONAL = ("resourceRequests", "timeouts", "appNodeLabelExpression", "amNodeLabelExpression", "resourceInfo")
_LONGEST = 2**63 - 1


def first(query: Query, name: str) -> str | None:
    return next(iter(query.get(name, ())), None)


def deselected(query: Query) -> set[str]:
    names = _words(query.get("deSelects", ()))
    for name in names:
        if name not in _OPTIONAL:
            raise RemoteError(f"Invalid deSelects string {name} specified. It should be one of {_spell(_OPTIONAL)}")
    return set(names)


def filtered(view: ClusterView, query: Query, records: list[AppRecord]) -> list[AppRecord]:
    """An application is left out when the events do not show the value that a filter asks about."""
    user, name, queues = first(query, "user"), first(query, "name"), _paths(view, first(query, "queue"))
    if (limit := _number(query, "limit", _LONGEST)) <= 0:
        raise RemoteError("limit value must be greater then 0")
    started = _period(query, "startedTime", "startedTime", "startTime")
    finished = _period(query, "finishedTime", "finishTime", "finishTime")
    types = {word.lower() for word in _words(query.get("applicationTypes", ()))}
    states, final_status = _states(query), first(query, "finalStatus")
    if final_status and final_status not in _FINAL_STATUSES:
        enum = "org.apache.hadoop.yarn.api.records.FinalApplicationStatus"
        raise IllegalArgumentError(f"No enum constant {enum}.{final_status}")
    if _words(query.get("applicationTags", ())):
        if not view.known.requests:
            raise RemoteError("applicationTags cannot be used: clew does not keep applications' tags")
        return []
    chosen = [
        record
        for record in records
        if (not user or record.row.user == user)
        and (name is None or record.row.name == name)
        and (not types or (record.row.type or "").lower() in types)
        and (not states or record.state in states)
        and (queues is None or _is_in_queue(view, record, queues))
        and _is_within(record.started, started)
        and _is_within(record.finished, finished)
    ]
    # Hadoop applies `limit` before `finalStatus`.
    return [record for record in chosen[:limit] if not final_status or record.final_status == final_status]


def _is_in_queue(view: ClusterView, record: AppRecord, paths: set[str]) -> bool:
    """A parent queue has only the applications that the scheduler still holds."""
    app, queue = view.cluster.apps.get(record.id), record.row.queue or ""
    return queue in paths or bool(app and app.activation and queue.startswith(tuple(f"{path}." for path in paths)))


def _paths(view: ClusterView, name: str | None) -> set[str] | None:
    if not name:
        return None
    paths = {path for path in view.cluster.queues if name in (path, path.rpartition(".")[2], path.partition(".")[2])}
    if (limits := limits_of(view.cluster)).queue_paths(view.cluster):
        queue = limits.find_queue(view.cluster, name)
        if queue is None and name not in paths:
            raise RemoteError(f"Unknown queue: {name}")
        return {queue.path if queue else name}
    return paths | {name}


def _states(query: Query) -> set[str]:
    words = _words([*query.get("states", ()), first(query, "state") or ""])
    for word in words:
        if word.upper() not in _STATES:
            raise RemoteError(f"Invalid application-state {word} specified. It should be one of {_spell(_STATES)}")
    return {word.upper() for word in words}


def _period(query: Query, parameter: str, name: str, begin_name: str) -> tuple[int, int]:
    begin, end = _number(query, f"{parameter}Begin", 0), _number(query, f"{parameter}End", _LONGEST)
    for value, side in ((begin, "Begin"), (end, "End")):
        if value < 0:
            raise RemoteError(f"{name}{side} must be greater than 0")
    if begin > end:
        raise RemoteError(f"{name}End must be greater than {begin_name}Begin")
    return begin, end


def _is_within(ms: int | None, period: tuple[int, int]) -> bool:
    return period == (0, _LONGEST) if ms is None else period[0] <= ms <= period[1]


def _number(query: Query, name: str, default: int) -> int:
    text = first(query, name)
    if not text:
        return default
    if not re.fullmatch(r"[+-]?[0-9]{1,19}", text) or abs(int(text)) > _LONGEST:
        raise RemoteError(f"{name} value must be a number!")
    return int(text)


def _words(values: Iterable[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",") if word.strip()]


def _spell(names: Iterable[str]) -> str:
    return f"[{', '.join(names)}]"
