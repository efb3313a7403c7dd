"""Why an application or an attempt ended."""

import re

from clew.core.state.entities import App, Attempt, Container
from clew.events import facts, log_facts, rm_facts
from clew.events.shapes import Event
from clew.explain.moment import Moment
from clew.explain.why import containers, nodes
from clew.explain.why.answer import Answer
from clew.explain.wording import as_clause, count, sentence

ENDINGS = ("FINAL_SAVING", "KILLING", "FINISHING", "FINISHED", "FAILED", "KILLED")
OUTCOMES = (facts.APP_OUTCOME, log_facts.APP_CONCLUDED, log_facts.APP_SUMMARIZED)
NOT_ITS_FAULT = (*nodes.CAUSES.values(), "preempted")
GIVING_UP = "Failing the application"

_CAUSES_BY_TRIGGER = {"LAUNCH_FAILED": "launch-failed", "EXPIRE": "am-expired"}
_AFTER_PREAMBLE = re.compile(r"Diagnostics: *(?:\[[\d: .-]+\])?(.*?)(?:For more detailed output|Failing th|\Z)", re.S)
_AFTER_EXIT_CODE = re.compile(r"exitCode: -?\d+ due to: (.*?)(?:Failing th|\Z)", re.S)
_EXIT_CODE = re.compile(r"exited with +exitCode: (-?\d{1,9})")
_KILLER = re.compile(r"killed by user ([^\s.]\S*?)\.?(?:\s|$)")
_REJECTION_PREAMBLE = re.compile(r"\A(?:[\w.]+AccessControlException: |(Application \S+ submitted by user \S+?)(?=\1))")
_MOST_ATTEMPTS = 3


def explain_app_end(moment: Moment, app: App) -> Answer:
    """The clause leaves out its subject."""
    changes = moment.events(app.id, facts.APP_STATE)
    first = next((event for event in changes if event.data["new"] in ENDINGS), None)
    at = f" at {moment.clock(app.ended or first.ms)}" if first and first.data.get("trigger") != "RECOVER" else ""
    attempts = moment.select(Attempt, "app = ? ORDER BY id", app.id)
    triggers = {event.data.get("trigger") for event in changes}
    if app.state == "FORGOTTEN":
        answer = Answer("unknown", "was alive when the RM restarted, and the new RM has not recovered it")
        answer.cite(moment.latest(None, facts.RM_STARTED))
        answer.unknown("What became of it. Without recovery, it is simply gone.")
    elif app.state in ("KILLED", "KILLING") or ("KILL" in triggers and app.state == "FINAL_SAVING"):
        answer = _killed(moment, app, at)
    elif _was_rejected(app, changes, attempts):
        reason = _REJECTION_PREAMBLE.sub("", app.diagnostics or "")
        answer = Answer("rejected", f"was rejected{at}{_because(reason)}")
        answer.seen("It never had an attempt.", moment.latest(app.id, log_facts.APP_REJECTED))
    elif has_failed(app):
        answer = _failed(moment, app, attempts, at)
    elif app.state == "FINAL_SAVING":
        answer = Answer("unknown", f"began to end{at}, and the RM is storing the outcome")
        answer.unknown("The outcome, which the next lines have.")
    else:
        answer = _finished(moment, app, at)
    answer.summary = sentence(f"it {answer.clause}")
    return answer.cite(first, moment.latest_of(app.id, *OUTCOMES))


def has_failed(app: App) -> bool:
    """The RM gives up on an application some lines before its state says so."""
    given_up = app.state != "FINISHED" and GIVING_UP in (app.diagnostics or "")
    return app.state == "FAILED" or given_up


def explain_attempt_end(moment: Moment, attempt: Attempt, app: App | None) -> Answer:
    """For an attempt that failed. `app` is given for its last one, since a log has the diagnostics only there."""
    event = moment.entered(attempt.id, facts.ATTEMPT_STATE, "FINAL_SAVING")
    event = event or moment.entered(attempt.id, facts.ATTEMPT_STATE, "FAILED")
    diagnostics = attempt.diagnostics or (app and app.diagnostics) or ""
    cause, am = _failure_cause(attempt, event, diagnostics), moment.get(Container, attempt.am_container)
    on = f" on {am.node}" if am and am.node else ""
    if cause == "launch-failed":
        reason = diagnostics.partition("Got exception: ")[2] or diagnostics
        answer = Answer(cause, f"the RM could not launch its AM{on}{_because(reason.partition('Failing the')[0])}")
        answer.remedy(f"Check the NodeManager{on}, and that the RM can reach it.")
    elif cause == "am-expired":
        answer = _expired(moment, attempt, am.node if am else None, on)
    elif am and (am.cause in NOT_ITS_FAULT or (am.state in ("EXPIRED", "KILLED") and am.cause != "app-finished")):
        answer = containers.explain_end(moment, am)
        answer.clause = f"its AM's container {answer.clause}"
        answer.cause, answer.victims = "am-failed", []
    elif diagnostics or attempt.exit_status is not None or attempt.cause or (am and am.ended):
        answer = _exited(attempt, diagnostics, on)
    else:
        answer = Answer("unknown", "the log does not show why").unknown("The reason, which the lines before have.")
    answer.summary = sentence(f"it failed at {moment.clock(attempt.ended or moment.now)}: {answer.clause}")
    return answer.cite(event, moment.latest(attempt.id, facts.ATTEMPT_OUTCOME))


def _failure_cause(attempt: Attempt, event: Event[facts.AttemptState] | None, diagnostics: str) -> str:
    if attempt.cause in ("launch-failed", "am-expired"):
        return attempt.cause
    if event and event.data.get("trigger") in _CAUSES_BY_TRIGGER:
        return _CAUSES_BY_TRIGGER[event.data["trigger"]]
    return _cause_in(diagnostics)


def _cause_in(diagnostics: str) -> str:
    """Before 2.8 a change of state names no trigger, and only the diagnostics tell."""
    if "due to Error launching" in diagnostics:
        return "launch-failed"
    return "am-expired" if re.search(r"ApplicationMaster for attempt \S+ timed out", diagnostics) else "am-failed"


def _because(diagnostics: str | None) -> str:
    return f": {as_clause(diagnostics)}" if diagnostics and diagnostics.strip() else ""


def _was_rejected(app: App, changes: list[Event[facts.AppState]], attempts: list[Attempt]) -> bool:
    ending = next((event.data for event in changes if event.data["new"] in ("FINAL_SAVING", "FAILED")), None)
    if attempts or ending is None or app.state not in ("FAILED", "FINAL_SAVING"):
        return False
    return ending["old"] in ("NEW", "NEW_SAVING", "SUBMITTED") and ending.get("trigger") != "RECOVER"


def _killed(moment: Moment, app: App, at: str) -> Answer:
    request = moment.latest(app.id, facts.APP_KILL_REQUESTED)
    named = _KILLER.search(app.diagnostics or "")
    by = app.killed_by or (request and request.data.get("by")) or (named and named[1])
    if not by:
        answer = Answer("killed", f"was killed{at}{_because(app.diagnostics)}")
        return answer.unknown("Who killed it. The RM's audit log would tell, unless the RM did so itself.")
    whose = "its own user" if by == app.user else f"not its owner, {app.user}" if app.user else "a user"
    address = f", from {request.data['address']}" if request and "address" in request.data else ""
    return Answer("killed", f"was killed by {by}{at}").seen(f"The request came from {by} ({whose}){address}.", request)


def _failed(moment: Moment, app: App, attempts: list[Attempt], at: str) -> Answer:
    if not attempts:
        cause = _cause_in(app.diagnostics) if app.diagnostics and GIVING_UP in app.diagnostics else "unknown"
        answer = Answer(cause, f"failed{at}{_because(app.diagnostics)}")
        return answer.unknown("Its attempts, which ended before this log begins. The earlier files would show them.")
    last = explain_attempt_end(moment, attempts[-1], app)
    tries = count(int(attempts[-1].id.rpartition("_")[2]), "attempt")
    answer = Answer(last.cause, f"failed{at}, after {tries}: {last.clause}", next=last.next)
    for attempt in attempts[-_MOST_ATTEMPTS:]:
        one = last if attempt is attempts[-1] else explain_attempt_end(moment, attempt, None)
        clause = one.clause.partition(": ")[0]
        answer.seen(f"Attempt {int(attempt.id.rpartition('_')[2])}: {clause}.", *one.cited[-2:-1])
    return answer.because(last)


def _expired(moment: Moment, attempt: Attempt, node: str | None, on: str) -> Answer:
    expiry = moment.latest(attempt.id, facts.LIVENESS_EXPIRED)
    silence = f"{expiry.data['timeout_s']} s" if expiry and "timeout_s" in expiry.data else "too long"
    answer = Answer("am-expired", f"its AM{on} did not call the RM for {silence}").cite(expiry)
    if call := moment.known.heartbeats and moment.latest_of(attempt.id, rm_facts.AM_ANSWERED, rm_facts.AM_ACCEPTED):
        answer.seen(f"Its last call came at {moment.clock(call.ms)}.", call)
    losses = [one for one in moment.events(node or (), facts.NODE_STATE) if one.data["new"] == "LOST"]
    if expiry and (loss := next((one for one in losses if nodes.explains_expiry(one, expiry.ms)), None)):
        answer.clause += ", and neither did that node"
        return answer.inferred("The AM fell silent with its node.").because(nodes.explain_outage(moment, loss))
    answer.unknown("Why it fell silent. The AM's log would tell; a long pause to collect garbage is common.")
    return answer.read_am_log(attempt.app)


def _exited(attempt: Attempt, diagnostics: str, on: str) -> Answer:
    printed = _EXIT_CODE.search(diagnostics)
    status = int(printed[1]) if printed and attempt.exit_status is None else attempt.exit_status
    words = _AFTER_PREAMBLE.search(diagnostics) or _AFTER_EXIT_CODE.search(diagnostics)
    ending = "no exit status" if status is None or status == -1000 else containers.exit_text(status)
    ending += ", but without unregistering" * (status == 0)
    answer = Answer("am-failed", f"its AM{on} ended with {ending}")
    if words and words[1].strip(" .\n"):
        answer.seen(sentence(f"its node reported: {as_clause(words[1], 500)}"))
        if status not in containers.EXIT_STATUSES:
            answer.clause += f": {as_clause(words[1], 120)}"
    if status in (-103, -104):
        answer.remedy("Give the AM a larger container.")
    return answer.read_am_log(attempt.app)


def _finished(moment: Moment, app: App, at: str) -> Answer:
    """The AM gives its final status as it unregisters, and the RM prints it only once the AM has exited."""
    later = [] if app.final_status else moment.hindsight(app.id, log_facts.APP_SUMMARIZED)
    status = app.final_status or (later[0].data.get("final_status") if later else None)
    if status == "FAILED":
        answer = Answer("reported-failure", f"ended{at}, and its AM reported failure{_because(app.diagnostics)}")
        answer.seen("Its state is FINISHED, since the AM ended in good order. Only the final status says FAILED.")
        return answer.remedy(f"Read its logs: yarn logs -applicationId {app.id}")
    if status == "KILLED":
        answer = Answer("killed", f"ended{at}, and its AM reported that it was killed{_because(app.diagnostics)}")
        return answer.unknown("Who killed it. The request went to the AM, so its log would tell.")
    if status is None:
        answer = Answer("unknown", f"ended in good order{at}, but the log does not show whether it succeeded")
        return answer.unknown(
            "Its final status, which only the RM's summary line has. That may be in a file of its own."
        )
    return Answer("none", f"finished{at}, with the final status {status}")
