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


class AppFilter:
    """An application is left out when the events do not show the value that a filter asks about."""

    def __init__(self, view: ClusterView, query: Query) -> None:
        self._view, self._user, self._name = view, first(query, "user"), first(query, "name")
        self._queues = _paths(view, first(query, "queue"))
        self._limit = _number(query, "limit", _LONGEST)
        if self._limit <= 0:
            raise RemoteError("limit value must be greater then 0")
        self._started = _period(query, "startedTime", "startedTime", "startTime")
        self._finished = _period(query, "finishedTime", "finishTime", "finishTime")
        self._types = {word.lower() for word in _words(query.get("applicationTypes", ()))}
        self._states = _states(query)
        self._final_status = first(query, "finalStatus")
        if self._final_status and self._final_status not in _FINAL_STATUSES:
            enum = "org.apache.hadoop.yarn.api.records.FinalApplicationStatus"
            raise IllegalArgumentError(f"No enum constant {enum}.{self._final_status}")
        self._tagged = bool(_words(query.get("applicationTags", ())))
        if self._tagged and not view.known.requests:
            raise RemoteError("applicationTags cannot be used: a ResourceManager's log does not show tags")

    def select(self, records: list[AppRecord]) -> list[AppRecord]:
        """Hadoop applies `limit` before `finalStatus`."""
        chosen = [record for record in records if self._passes(record)][: self._limit]
        return [record for record in chosen if not self._final_status or record.final_status == self._final_status]

    def _passes(self, record: AppRecord) -> bool:
        row = record.row
        return (
            not self._tagged
            and (not self._user or row["user"] == self._user)
            and (self._name is None or row["name"] == self._name)
            and (not self._types or (row["type"] or "").lower() in self._types)
            and (not self._states or record.state in self._states)
            and (self._queues is None or self._is_in_queue(record, self._queues))
            and _is_within(record.started, self._started)
            and _is_within(record.finished, self._finished)
        )

    def _is_in_queue(self, record: AppRecord, paths: set[str]) -> bool:
        """A parent queue has only the applications that the scheduler still holds."""
        app, queue = self._view.cluster.apps.get(record.id), record.row["queue"] or ""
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
