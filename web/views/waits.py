"""The applications that wait at the moment: first those without an AM, then those that want more containers."""

from clew.core.state.entities import App
from clew.events.shapes import Data
from clew.explain.moment import Moment
from clew.explain.why import waiting
from clew.explain.why.waits import explain_running
from clew.web.views.request import ViewRequest

FEW_OF_EACH = 10
MOST_OF_EACH = 500


def waits(request: ViewRequest) -> Data:
    reader, cluster = request.reader, request.cluster
    each = MOST_OF_EACH if request.parameters.all else FEW_OF_EACH
    without_am = waiting(reader, cluster, each, request.position.ms)
    wanting = sorted(
        (app for app in cluster.apps.values() if app.state == "RUNNING" and _wanted_mb(app)), key=_wanted_mb
    )
    moment, rows, total = Moment(reader, cluster, request.position.ms), [], without_am["total"] + len(wanting)
    for app in reversed(wanting[-each:]):
        answer = explain_running(moment, app)
        if answer.cause == "none" and not moment.known.asks(app.id):
            total -= 1  # Nothing would hold an ask back, so its reservation has outlived the ask.
            continue
        row = {"id": app.id, "name": app.name, "user": app.user, "queue": app.queue, "wanted_mb": _wanted_mb(app)}
        rows.append(row | {"cause": answer.cause, "summary": answer.summary})
    return {"total": total, "rows": without_am["rows"] + rows}


def _wanted_mb(app: App) -> int:
    """A log shows no asks, but a reservation is the sign of one."""
    return sum(max(usage.pending_mb, usage.reserved_mb) for usage in app.usage.values())
