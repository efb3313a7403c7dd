"""The web page's data: a view's name and its parameters in, a status and JSON out."""

from collections.abc import Callable, Mapping
from contextlib import closing

import msgspec

from clew._base import StoreBase
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.web.views import details, findings, moment, search, state_spans, tables, timeline
from clew.web.views.caches import Memo, Playheads
from clew.web.views.request import NotFoundError, Question, Visit

_VIEWS: dict[str, Callable[[Visit], Data]] = {
    "store": moment.store,
    "moment": moment.moment,
    "overview": moment.overview,
    "findings": findings.findings,
    "timeline": timeline.timeline,
    "search": search.search,
    "thing": details.thing,
    "history": details.history,
    "step": details.step,
    "life": state_spans.life,
    "diff": tables.difference,
    "schema": tables.schema,
    "sql": tables.sql,
}
_NEVER_KEPT = {"sql"}  # A query may ask for the time, or for chance.


class Viewer:
    """Threads may share it. It keeps what was costly to work out for as long as the store's digest stays the same."""

    def __init__(self, store: StoreBase) -> None:
        self._store = store
        self._playheads, self._workings = Playheads(3), Memo(32)
        self._replies = {view: Memo(16) for view in _VIEWS.keys() - _NEVER_KEPT}

    def answer(self, view: str, parameters: Mapping[str, str]) -> tuple[int, bytes]:
        if view not in _VIEWS:
            return _refusal(404, f"there is no view {view!r}")
        try:
            asked = msgspec.convert(parameters, Question, strict=False)
        except msgspec.ValidationError as error:
            return _refusal(400, f"the address is wrong: {error}".replace("$.", ""))
        try:
            with (
                self._store._reading() as reader,
                closing(Visit(reader, asked, self._playheads, self._workings)) as visit,
            ):
                return self._reply(view, visit)
        except (ClewError, OSError) as error:  # The store's fault, which may pass: it is gone, damaged or locked.
            return _refusal(503, str(error))

    def _reply(self, view: str, visit: Visit) -> tuple[int, bytes]:
        def encode() -> bytes:
            return msgspec.json.encode(_VIEWS[view](visit))

        try:
            return 200, encode() if view in _NEVER_KEPT else self._replies[view].get(visit.digest, visit.asked, encode)
        except ClewError as error:
            return _refusal(404 if isinstance(error, NotFoundError) else 400, str(error))


def _refusal(status: int, message: str) -> tuple[int, bytes]:
    return status, msgspec.json.encode({"error": message})
