"""What `why` says of an application in one stage, worked out once for all that are alike."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from clew.core.state.entities import App
from clew.events import log_facts, rm_facts
from clew.explain.moment import Moment
from clew.explain.why import doubts, waits
from clew.explain.why.answer import Answer
from clew.explain.why.asks import outstanding, reserved_ask
from clew.explain.why.fair.queue_limits import running
from clew.explain.why.holders import Holder, holders
from clew.explain.why.timeline.stages import Stretch

UNNAMED = "none", "unknown"
_REFUSALS = log_facts.ASK_REFUSED, rm_facts.COMMAND_REFUSED


class Told(NamedTuple):
    answer: Answer
    holders: Sequence[Holder] = ()


class Answers:
    """For moments up to `last`. `worked_out` counts those that could not be shared."""

    def __init__(self, last: Moment) -> None:
        self.worked_out = 0
        has_refusals = last.reader.has_any(*_REFUSALS)
        self._was_refused = cache(lambda *ids: has_refusals and bool(last.find(*_REFUSALS, about=ids, limit=1)))

    def at(self, moment: Moment, stretch: Stretch) -> Told:
        app, polls = moment.cluster.apps.get(stretch.app), moment.cluster.polls
        if polls.failed_ms is not None and not polls.logged:
            return Told(Answer("unknown", "no poll was answered"))
        if app is None or app.state == "FORGOTTEN" or (app.state is None and app.attempt is None):
            return Told(Answer("unknown", "the log shows no state for it"))
        is_running = stretch.stage == "running"
        likeness = self._running_like(moment, app) if is_running else _waiting_like(moment, app)
        first, told = moment.once((stretch.stage, likeness), lambda: (app.id, self._work_out(moment, app, is_running)))
        is_particular = is_running and first != app.id and told.answer.cause not in UNNAMED
        return self._work_out(moment, app, is_running) if is_particular else told

    def _work_out(self, moment: Moment, app: App, is_running: bool) -> Told:
        self.worked_out += 1
        explain = waits.explain_running if is_running else waits.explain_wait
        answer = doubts.unless_unseen(moment, explain(moment, app))
        whose = answer.holder_filter
        return Told(answer, moment.once(whose, lambda: holders(moment, whose)) if whose else ())

    def _running_like(self, moment: Moment, app: App) -> Hashable:
        """Those that ask for nothing are alike, and so are a user's whose asks are not known."""
        if outstanding(moment, app) or reserved_ask(moment, app) or self._was_refused(app.id, app.attempt or ""):
            return app.id
        return () if moment.known.asks(app.id) else (app.queue, app.user, app.partition)


def _waiting_like(moment: Moment, app: App) -> Hashable:
    """Thousands may be pending behind one limit. The FairScheduler's are alike only if their asks are known."""
    alike = app.queue, app.user, app.partition, app.am_mb, app.am_vcores, app.state
    if moment.cluster.scheduler != "fair":
        return alike if app.activation == "pending" else app.id
    asks = outstanding(moment, app, for_am=True)
    return (*alike, asks[0][1:], app.id in running(moment).held_back) if asks else app.id
