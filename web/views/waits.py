"""The applications that wait at the moment: first those without an AM, then those that want more containers."""

from clew.core.state.entities import App
from clew.events.shapes import Data
from clew.explain.moment import Moment
from clew.explain.why import waiting
from clew.explain.why.waits import explain_running
from clew.web.views.request import ViewRequest

MOST_OF_EACH = 10


def waits(request: ViewRequest) -> Data:
    reader, cluster = request.reader, request.cluster
    without_am = waiting(reader, cluster, MOST_OF_EACH, request.position.ms)
    wanting = sorted(
        (app for app in cluster.apps.values() if app.state == "RUNNING" and _wanted_mb(app)), key=_wanted_mb
    )
    moment, rows = Moment(reader, cluster, request.position.ms), []
    for app in reversed(wanting[-MOST_OF_EACH:]):
        answer = explain_running(moment, app)
        row = {"id": app.id, "name": app.name, "user": app.user, "queue": app.queue, "wanted_mb": _wanted_mb(app)}
        rows.append(row | {"cause": answer.cause, "summary": answer.summary})
    return {"total": without_am["total"] + len(wanting), "rows": without_am["rows"] + rows}


def _wanted_mb(app: App) -> int:
    """A log shows no asks, but a reservation proves one."""
    return sum(max(usage.pending_mb, usage.reserved_mb) for usage in app.usage.values())
