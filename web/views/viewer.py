"""The web page's data: a view's name and its parameters in, a status and JSON out."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

import msgspec

from clew.events.errors import ClewError
from clew.replay.opening import reading
from clew.web.views import cluster, details, findings, search, sql, state_spans, tables, timeline
from clew.web.views.caches import ClusterPool, ResultCache
from clew.web.views.request import NotFoundError, Parameters, ViewRequest

_VIEWS: dict[str, Callable[[ViewRequest], object]] = {
    "store": cluster.store,
    "moment": cluster.moment,
    "overview": cluster.overview,
    "findings": findings.findings,
    "timeline": timeline.timeline,
    "search": search.search,
    "details": details.details,
    "history": details.history,
    "step": details.step,
    "state_spans": state_spans.state_spans,
    "diff": tables.difference,
    "schema": tables.schema,
    "sql": sql.sql,
}
_NEVER_CACHED = {"sql"}  # A query may ask for the time, or for chance.


class Viewer:
    """Threads may share it. It keeps what was costly to work out for as long as the store's digest stays the same."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._clusters, self._results = ClusterPool(3), ResultCache(32)
        self._replies = {view: ResultCache(16) for view in _VIEWS.keys() - _NEVER_CACHED}

    def answer(self, view: str, parameters: Mapping[str, str]) -> tuple[int, bytes]:
        if view not in _VIEWS:
            return _refusal(404, f"there is no view {view!r}")
        try:
            checked = msgspec.convert(parameters, Parameters, strict=False)
        except msgspec.ValidationError as error:
            return _refusal(400, f"the address is wrong: {error}".replace("$.", ""))
        try:
            with (
                reading(self._path) as reader,
                closing(ViewRequest(reader, checked, self._clusters, self._results)) as request,
            ):
                return self._reply(view, request)
        except (ClewError, OSError) as error:  # The store's fault, which may pass: it is gone, damaged or locked.
            return _refusal(503, str(error))

    def _reply(self, view: str, request: ViewRequest) -> tuple[int, bytes]:
        def encode() -> bytes:
            return msgspec.json.encode(_VIEWS[view](request))

        try:
            if view in _NEVER_CACHED:
                return 200, encode()
            return 200, self._replies[view].get(request.digest, request.parameters, encode)
        except ClewError as error:
            return _refusal(404 if isinstance(error, NotFoundError) else 400, str(error))


def _refusal(status: int, message: str) -> tuple[int, bytes]:
    return status, msgspec.json.encode({"error": message})
