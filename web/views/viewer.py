"""The web page's data: a view's name and its parameters in, a status and JSON or CSV out."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from clew.events.errors import ClewError
from clew.replay.opening import reading
from clew.web.views import cluster, details, findings, periods, search, sql, state_spans, tables, timeline
from clew.web.views.caches import Caches, ResultCache
from clew.web.views.request import NotFoundError, Parameters, ViewRequest
from clew.web.views.trials import Trials

_VIEWS: dict[str, Callable[[ViewRequest], object]] = {
    "store": cluster.fresh_store,
    "moment": cluster.moment,
    "overview": cluster.overview,
    "findings": findings.findings,
    "timeline": timeline.timeline,
    "search": search.search,
    "details": details.details,
    "history": details.history,
    "step": details.step,
    "state_spans": state_spans.state_spans,
    "life": periods.life,
    "queue_waiting": periods.queue_waiting,
    "capacity": periods.capacity,
    "capacity.csv": periods.capacity_csv,
    "bill": periods.bill,
    "bill.csv": periods.bill_csv,
    "diff": tables.difference,
    "schema": tables.schema,
    "sql": sql.sql,
}
_NEVER_CACHED = {"store", "trial", "sql"}  # A recording ages, and a query may ask for the time, or for chance.


class Viewer:
    """Threads may share it. It keeps what was costly to work out for as long as the store's digest stays the same."""

    def __init__(self, path: Path, conf: Sequence[Path] = ()) -> None:
        self._path = path
        self._caches = Caches()
        self._views = _VIEWS | {"trial": Trials(conf).progress}
        self._replies = {view: ResultCache(16) for view in _VIEWS.keys() - _NEVER_CACHED}

    def answer(self, view: str, parameters: Mapping[str, str]) -> tuple[int, bytes]:
        if view not in self._views:
            return _refusal(404, f"there is no view {view!r}")
        try:
            checked = msgspec.convert(parameters, Parameters, strict=False)
        except msgspec.ValidationError as error:
            return _refusal(400, f"the address is wrong: {error}".replace("$.", ""))
        try:
            with (
                reading(self._path) as reader,
                closing(ViewRequest(reader, checked, self._caches)) as request,
            ):
                return self._reply(view, request)
        except (ClewError, OSError) as error:  # The store's fault, which may pass: it is gone, damaged or locked.
            return _refusal(503, str(error))

    def _reply(self, view: str, request: ViewRequest) -> tuple[int, bytes]:
        def encode() -> bytes:
            answer = self._views[view](request)
            return answer if isinstance(answer, bytes) else msgspec.json.encode(answer)

        try:
            if view in _NEVER_CACHED:
                return 200, encode()
            return 200, self._replies[view].get(request.digest, request.parameters, encode)
        except ClewError as error:
            return _refusal(404 if isinstance(error, NotFoundError) else 400, str(error))


def _refusal(status: int, message: str) -> tuple[int, bytes]:
    return status, msgspec.json.encode({"error": message})
