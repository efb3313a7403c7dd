"""Takes a question about an application, attempt, container or node to the module that answers it."""

from clew.core.state.entities import App, Attempt, Container
from clew.core.state.ledger import HOLDING
from clew.events import facts, log_facts
from clew.events.errors import ClewError
from clew.events.text.durations import duration
from clew.explain.moment import Moment
from clew.explain.why import debug_reasons, doubts, observed, waits
from clew.explain.why.answer import NO_STATE, Answer
from clew.explain.why.endings import app_endings, containers, nodes
from clew.explain.wording import count, listing
from clew.replay.gaps import gaps
from clew.replay.names import Thing

_INACTIVE = (None, *app_endings.ENDINGS, "FORGOTTEN")
_OVER = ("FINISHED", "FAILED", "KILLED")


def resolved(moment: Moment, thing: Thing) -> Thing:
    """A host stands for the node that it had last."""
    if thing.kind != "host":
        return thing
    known = [row["id"] for row in moment.reader.rows("SELECT id FROM main.nodes WHERE host = ?", thing.id)]
    if not known and moment.reader.find(about=thing.id, limit=1):
        return Thing("node", thing.id)
    if not known:
        raise ClewError(f"no node has registered from the host {thing.id}")
    present = [moment.cluster.nodes[key] for key in known if key in moment.cluster.nodes]
    last = max(present, key=lambda node: (node.scheduled, node.since or 0), default=None)
    return Thing("node", last.id if last else known[0])


def answer_for(moment: Moment, thing: Thing) -> Answer:
    answer = _by_kind(moment, thing)
    if answer.cause not in ("none", "unknown") or thing.kind == "node":
        return answer
    row = moment.get(Attempt, thing.id) or moment.get(Container, thing.id)
    app = moment.get(App, row.app if row else thing.id)
    if app is None:
        return answer
    ids = [thing.id if thing.kind == "container" else app.id]
    return doubts.unless_failures(moment, answer, ids, (row.started if row else app.submitted) or 0, (row or app).ended)


def _by_kind(moment: Moment, thing: Thing) -> Answer:
    if thing.kind == "node" and thing.id in moment.cluster.nodes:
        return observed.date(moment, "node", thing.id, _node(moment, thing.id))
    if thing.kind == "node" and (refused := nodes.explain_stateless(moment, thing.id)):
        return refused
    if thing.kind == "app":
        earlier = _ended_before_the_store(moment, thing.id)
        return earlier or observed.date(moment, "app", thing.id, _application(moment, thing.id))
    if thing.kind == "attempt" and (attempt := moment.get(Attempt, thing.id)):
        return _attempt(moment, attempt)
    if thing.kind == "container" and (container := moment.get(Container, thing.id)):
        return observed.date(moment, "container", thing.id, _container(moment, container))
    return _not_yet(moment, thing.id)


def _node(moment: Moment, node: str) -> Answer:
    answer = nodes.explain_node(moment, node)
    if answer.cause == "none" or (moment.known.gap and moment.cluster.nodes[node].state is None):
        answer = doubts.unless_unseen(moment, answer)
    return doubts.unless_failures(moment, answer, [node], moment.cluster.nodes[node].since or 0, None)


def _not_yet(moment: Moment, subject: str) -> Answer:
    if named := doubts.only_in_errors(moment, subject):
        return named
    answer = Answer("unknown", summary="The log has not shown it by then.")
    if first := moment.reader.find(about=subject, limit=1):
        answer.hindsight(f"It first appears at {moment.clock(first[0].ms)}.")
    return answer


def _ended_before_the_store(moment: Moment, app_id: str) -> Answer | None:
    """A checkpoint leaves out what had ended, but an RM that restarts later tells of it again."""
    if moment.get(App, app_id) or (begins_ms := moment.reader.pruned_ms) < 0:
        return None
    row, told = moment.in_the_end(App, app_id), moment.reader.find(about=app_id, limit=1)
    if row is None or not told or row.state not in _OVER:
        return None
    if row.ended is None:  # A log does not say when. With no line missing, it would show an end in the store.
        is_whole = moment.known.all_apps and not any(gap.from_ms < told[0].ms for gap in gaps(moment.reader))
        if not is_whole or told[0].type not in app_endings.OUTCOMES:
            return None
    elif row.ended > begins_ms:
        return None
    answer = app_endings.explain_app_end(moment, row)
    answer.hindsight(f"It ended before this store begins. The RM told of it again at {moment.clock(told[0].ms)}.")
    return answer


def _application(moment: Moment, app_id: str) -> Answer:
    row, app = moment.get(App, app_id), moment.cluster.apps.get(app_id)
    if row is None:
        return _not_yet(moment, app_id)
    if row.state in (*app_endings.ENDINGS, "FORGOTTEN") or app_endings.has_failed(row) or app is None:
        return app_endings.explain_app_end(moment, row)
    attempt = moment.cluster.attempts.get(app.attempt or "")
    if app.state is None and debug_reasons.has_running_am(moment, app):
        answer = waits.explain_running(moment, app)
    elif app.state is None and (attempt is None or attempt.state in _INACTIVE):
        answer = doubts.only_in_errors(moment, app_id) or Answer("unknown", summary=NO_STATE)
    elif app.state == "RUNNING" or (attempt and attempt.state == "RUNNING"):
        answer = waits.explain_running(moment, app)
    else:
        answer = waits.explain_wait(moment, app)
        _cite_wait(moment, app_id, app.attempt, answer)
        _add_outcome(moment, app_id, answer)
    if answer.cause != "invalid-ask" or app.state:
        answer = doubts.unless_unseen(moment, answer)
    _add_losses(moment, app_id, answer)
    return answer


def _cite_wait(moment: Moment, app: str, attempt: str | None, answer: Answer) -> None:
    queued = moment.latest(app, facts.APP_ENQUEUED)
    if answer.cause in ("am-limit", "user-am-limit") and queued:
        joined = f"It joined its queue at {moment.clock(queued.ms)}, and has not been activated."
        answer.reasons.insert(0, ("seen", joined))
    activated, changed = moment.latest(app, facts.APP_ACTIVATED), moment.latest(app, facts.APP_STATE)
    answer.cite(activated or queued or changed)
    if answer.cause == "partition-empty":
        answer.cite(moment.latest(app, facts.APP_SUBMITTED))
    answer.cite(moment.latest(attempt, facts.ATTEMPT_STATE))


def _add_outcome(moment: Moment, app: str, answer: Answer) -> None:
    for event in moment.hindsight(app, facts.APP_STATE):
        state, after = event.data["new"], f"{moment.clock(event.ms)}, {duration(event.ms - moment.now)} later"
        if state in ("RUNNING", "FAILED", "KILLED"):
            answer.hindsight(f"{'Its AM registered' if state == 'RUNNING' else f'It was {state}'} at {after}.")
            return


def _add_losses(moment: Moment, app: str, answer: Answer) -> None:
    """What an application has got over is no cause, but it is often what the question is about."""
    failed = moment.select(Attempt, "app = ? AND state = 'FAILED' ORDER BY id", app)
    if failed:
        last = app_endings.explain_attempt_end(moment, failed[-1], None)
        answer.seen(
            f"It has lost {count(len(failed), 'attempt')}. In the latest, {last.clause.rstrip('.')}.", *last.cited[-2:]
        )
        answer.next.append(["why", failed[-1].id])
    harmful = "'node-lost', 'node-unhealthy', 'node-decommissioned', 'preempted', 'token-expired', 'killed', 'failed'"
    if lost := moment.select(Container, f"app = ? AND cause IN ({harmful}) ORDER BY ended", app):
        answer.seen(f"It has lost {count(len(lost), 'container')}: {listing(row.cause or '' for row in lost)}.")
        answer.next.append(["why", lost[-1].id])


def _attempt(moment: Moment, row: Attempt) -> Answer:
    is_last = not moment.reader.value("SELECT 1 FROM attempts WHERE app = ? AND id > ?", row.app, row.id)
    failing = row.state == "FINAL_SAVING" and row.cause not in (None, "killed", "reported-failure")
    if row.state == "FAILED" or failing:
        app = moment.get(App, row.app) if is_last else None
        return app_endings.explain_attempt_end(moment, row, app if app and app.state == "FAILED" else None)
    if is_last:
        return _application(moment, row.app)
    state = row.state or "in no state"
    answer = Answer("unknown", summary=f"It was last seen {state}, and a later attempt replaced it.")
    return answer.unknown("How it ended. A restart of the RM, or lines that are missing, would explain that.")


def _container(moment: Moment, row: Container) -> Answer:
    if row.state is None:
        named = observed.explain_unlisted(moment, row) or doubts.only_in_errors(moment, row.id)
        answer = Answer("unknown", summary=NO_STATE)
        return named or (doubts.unless_unseen(moment, answer) if moment.known.gap else answer)
    if row.state == "RESERVED":
        answer = _application(moment, row.app)
        answer.summary = f"It is a reservation of {row.app}. {answer.summary}"
        return answer
    if row.state in HOLDING:
        return doubts.unless_unseen(moment, containers.explain_live(moment, row))
    answer = containers.explain_end(moment, row)
    if answer.cause == "app-finished" and (attempt := moment.get(Attempt, row.attempt)):
        ending = _attempt(moment, attempt)
        answer.seen(f"{attempt.id} is {attempt.state}. {ending.summary}", *ending.cited[:1])
        answer.cite(moment.latest(attempt.id, log_facts.ATTEMPT_DONE))
        answer.next.append(["why", row.app])
    return answer
