"""Why an application or an attempt ended."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from clew.core.state.entities import App, Attempt, Container
from clew.events import facts, log_facts, rm_facts
from clew.events.shapes import Event
from clew.explain.diagnostics import Fault, gist, peer, plain_fault
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.endings import containers, nodes
from clew.explain.wording import count, sentence

ENDINGS = ("FINAL_SAVING", "KILLING", "FINISHING", "FINISHED", "FAILED", "KILLED")
OUTCOMES = (facts.APP_OUTCOME, log_facts.APP_CONCLUDED, log_facts.APP_SUMMARIZED)
NOT_ITS_FAULT = (*nodes.CAUSES.values(), "preempted")
GIVING_UP = ("*Failing the application*", "*pplication application_* failed *due to *")
"""How the diagnostics of an application that the RM gave up on look, as GLOB patterns. Either end may be cut off."""

_CAUSES_BY_TRIGGER = {"LAUNCH_FAILED": "launch-failed", "EXPIRE": "am-expired"}
_EXIT_CODE = re.compile(r"exited with +exitCode: (-?\d{1,9})")
_QUOTED_EXIT_CODE = re.compile(r"Container exited with a non-zero exit code (-?\d{1,9})")
_KILLER = re.compile(r"killed by user ([^\s.]\S*?)\.?(?:\s|$)")
_REJECTION_PREAMBLE = re.compile(r"\A(?:[\w.]+AccessControlException: |(Application \S+ submitted by user \S+?)(?=\1))")
_LAST_ATTEMPT = re.compile(r"appattempt_\d+_\d+_\d{6,9}")
_NO_STATUS = -1000
_MOST_ATTEMPTS = 3

# The reasons for which a submission is rejected, and what helps.
_REJECTIONS = {
    r"unknown queue|[Qq]ueue \S+ does ?n.t exist|without parent|ambiguous|empty queue name": (
        "Submit it to a queue that exists: `mapred queue -list` shows them."
    ),
    r"non-leaf queue|is not a leaf queue": "Submit it to one of that queue's leaves.",
    r"is STOPPED": "Set the queue's state to RUNNING and run yarn rmadmin -refreshQueues, or use another queue.",
    r"already has \d+ applications": (
        "Wait for applications to end, or raise maximum-applications. A queue's part of it follows its capacity."
    ),
    r"cannot submit applications to queue|does not have permission to submit": (
        "Add the user to the queue's submit ACL, or use another queue."
    ),
    r"rejected by queue placement policy|Failed to place application": "Check the rules that map users to queues.",
    r"Failed to renew token": "Check that the RM can reach the token's service, and is the token's renewer.",
}


@dataclass
class Ending(Answer):
    """`reason` is the clause without the time or the count of attempts, and `brief` is that without a quotation.

    Those with the same `cause`, `exit_status` and pattern of `reason` ended alike.
    """

    reason: str = ""
    brief: str = ""
    exit_status: int | None = None
    node: str | None = None


def _ending(cause: str, opening: str, fault: Fault) -> Ending:
    """The opening says what happened, and the fault says why."""
    ending = Ending(
        cause, f"{opening}: {fault.clause}" if fault.clause else opening, reason=fault.clause, brief=opening
    )
    return ending.remedy(fault.remedy) if fault.remedy else ending


def explain_app_end(moment: Moment, app: App) -> Ending:
    """The clause leaves out its subject."""
    changes = moment.events(app.id, facts.APP_STATE)
    first = next((event for event in changes if event.data["new"] in ENDINGS), None)
    at = f" at {moment.clock(app.ended or first.ms)}" if first and first.data.get("trigger") != "RECOVER" else ""
    attempts = moment.select(Attempt, "app = ? ORDER BY id", app.id)
    triggers = {event.data.get("trigger") for event in changes}
    if app.state == "FORGOTTEN":
        answer = Ending("unknown", "was alive when the RM restarted, and the new RM has not recovered it")
        answer.cite(moment.latest(None, facts.RM_STARTED))
        answer.unknown("What became of it. Without recovery, it is simply gone.")
    elif app.state in ("KILLED", "KILLING") or ("KILL" in triggers and app.state == "FINAL_SAVING"):
        answer = _killed(moment, app, at)
    elif _was_rejected(app, changes, attempts):
        answer = _ending("rejected", f"was rejected{at}", rejection(app.diagnostics))
        answer.seen("It never had an attempt.", moment.latest(app.id, log_facts.APP_REJECTED))
    elif has_failed(app):
        answer = _failed(moment, app, attempts, at)
    elif app.state == "FINAL_SAVING":
        answer = Ending("unknown", f"began to end{at}, and the RM is storing the outcome")
        answer.unknown("The outcome, which the next lines have.")
    else:
        answer = _finished(moment, app, at)
    answer.summary = sentence(f"it {answer.clause}")
    return answer.cite(first, moment.latest_of(app.id, *OUTCOMES))


def has_failed(app: App) -> bool:
    """The RM gives up on an application some lines before its state says so."""
    is_given_up = any(fnmatchcase(app.diagnostics or "", pattern) for pattern in GIVING_UP)
    is_rejected = app.state is None and _rejection_remedy(app.diagnostics) is not None
    return app.state == "FAILED" or is_rejected or (is_given_up and app.state != "FINISHED")


def explain_attempt_end(moment: Moment, attempt: Attempt, app: App | None = None) -> Ending:
    """For an attempt that failed. A log has the diagnostics of the last one only with its application."""
    event = moment.entered(attempt.id, facts.ATTEMPT_STATE, "FINAL_SAVING")
    event = event or moment.entered(attempt.id, facts.ATTEMPT_STATE, "FAILED")
    app = app or moment.get(App, attempt.app)
    diagnostics = attempt.diagnostics or (app and _about_attempt(moment, app, attempt)) or ""
    cause, am = _failure_cause(attempt, event, diagnostics), moment.get(Container, attempt.am_container)
    node = (am and am.node) or (peer(diagnostics) if cause == "launch-failed" else None)
    on = f" on {node}" if node else ""
    if cause == "launch-failed":
        answer = _ending(cause, f"the RM could not launch its AM{on}", gist(diagnostics))
        if not answer.remedies:
            answer.remedy(f"Read the log of the NodeManager{on}, and check that the RM can reach it.")
    elif cause == "am-expired":
        answer = _expired(moment, attempt, node, on)
    elif am and (am.cause in NOT_ITS_FAULT or (am.state in ("EXPIRED", "KILLED") and am.cause != "app-finished")):
        lost = containers.explain_end(moment, am)
        answer = Ending("am-failed", f"its AM's container {lost.clause}", next=lost.next).because(lost)
    elif diagnostics or attempt.exit_status is not None or attempt.cause or (am and am.ended):
        answer = _exited(attempt, diagnostics or (am and am.diagnostics) or "", on)
    else:
        answer = Ending("unknown", "the log does not show why").unknown("The reason, which the lines before have.")
    answer.reason, answer.brief, answer.node = answer.clause, answer.brief or answer.clause, node
    answer.summary = sentence(f"it failed at {moment.clock(attempt.ended or moment.now)}: {answer.clause}")
    return answer.cite(event, moment.latest(attempt.id, facts.ATTEMPT_OUTCOME))


def _about_attempt(moment: Moment, app: App, attempt: Attempt) -> str | None:
    """A failed application's diagnostics are those of the attempt that they name, or else of its last."""
    if not has_failed(app) or not app.diagnostics:
        return None
    if named := _LAST_ATTEMPT.search(app.diagnostics):
        return app.diagnostics if named[0] == attempt.id else None
    has_later = moment.reader.value("SELECT 1 FROM attempts WHERE app = ? AND id > ?", app.id, attempt.id)
    return None if has_later else app.diagnostics


def _failure_cause(attempt: Attempt, event: Event[facts.AttemptState] | None, diagnostics: str) -> str:
    if attempt.cause in ("launch-failed", "am-expired"):
        return attempt.cause
    if event and event.data.get("trigger") in _CAUSES_BY_TRIGGER:
        return _CAUSES_BY_TRIGGER[event.data["trigger"]]
    return _cause_in(diagnostics)


def _cause_in(diagnostics: str) -> str:
    """Before 2.8 a change of state names no trigger, and only the diagnostics tell."""
    if "Error launching appattempt" in diagnostics:
        return "launch-failed"
    return "am-expired" if re.search(r"ApplicationMaster for attempt \S+ timed out", diagnostics) else "am-failed"


def rejection(diagnostics: str | None) -> Fault:
    fault = gist(_REJECTION_PREAMBLE.sub("", diagnostics or ""))
    return fault._replace(remedy=fault.remedy or _rejection_remedy(diagnostics))


def _rejection_remedy(diagnostics: str | None) -> str | None:
    return next((remedy for words, remedy in _REJECTIONS.items() if re.search(words, diagnostics or "")), None)


def _was_rejected(app: App, changes: list[Event[facts.AppState]], attempts: list[Attempt]) -> bool:
    ending = next((event.data for event in changes if event.data["new"] in ("FINAL_SAVING", "FAILED")), None)
    if attempts or _LAST_ATTEMPT.search(app.diagnostics or "") or app.state not in ("FAILED", "FINAL_SAVING", None):
        return False
    if ending is None or ending["old"] == "FINAL_SAVING":
        return _rejection_remedy(app.diagnostics) is not None
    return ending["old"] in ("NEW", "NEW_SAVING", "SUBMITTED") and ending.get("trigger") != "RECOVER"


def _killed(moment: Moment, app: App, at: str) -> Ending:
    request = moment.latest(app.id, facts.APP_KILL_REQUESTED)
    named = _KILLER.search(app.diagnostics or "")
    by = app.killed_by or (request and request.data.get("by")) or (named and named[1])
    if not by:
        answer = _ending("killed", f"was killed{at}", gist(app.diagnostics))
        if "exceeded the lifetime" in answer.reason:
            return answer.remedy("Raise its lifetime with yarn application -updateLifetime, or its queue's default.")
        if "on recovery" in answer.reason:
            return answer.remedy("Let a queue drain before it is removed or given children.")
        return answer.unknown("Who killed it. The RM's audit log would tell, unless the RM did so itself.")
    whose = "its own user" if by == app.user else f"not its owner, {app.user}" if app.user else "a user"
    address = f", from {request.data['address']}" if request and "address" in request.data else ""
    return Ending("killed", f"was killed by {by}{at}").seen(f"The request came from {by} ({whose}){address}.", request)


def _failed(moment: Moment, app: App, attempts: list[Attempt], at: str) -> Ending:
    named = _LAST_ATTEMPT.search(app.diagnostics or "")
    if named and all(attempt.id < named[0] for attempt in attempts):
        attempts = [*attempts, Attempt(id=named[0], app=app.id)]  # Only the diagnostics show it.
    if not attempts:
        answer = _ending("unknown", f"failed{at}", gist(app.diagnostics))
        return answer.unknown("Its attempts, which ended before this log begins. The earlier files would show them.")
    last = explain_attempt_end(moment, attempts[-1], app)
    tries = count(int(attempts[-1].id.rpartition("_")[2]), "attempt")
    answer = Ending(last.cause, f"failed{at}, after {tries}: {last.clause}", next=last.next, reason=last.clause)
    answer.exit_status, answer.node = last.exit_status, last.node
    for attempt in attempts[-_MOST_ATTEMPTS:]:
        one = last if attempt is attempts[-1] else explain_attempt_end(moment, attempt, app)
        answer.seen(f"Attempt {int(attempt.id.rpartition('_')[2])}: {one.brief}.", *one.cited[-2:-1])
    return answer.because(last)


def _expired(moment: Moment, attempt: Attempt, node: str | None, on: str) -> Ending:
    expiry = moment.latest(attempt.id, facts.LIVENESS_EXPIRED)
    silence = f"{expiry.data['timeout_s']} s" if expiry and "timeout_s" in expiry.data else "so long that it timed out"
    answer = Ending("am-expired", f"its AM{on} did not call the RM for {silence}").cite(expiry)
    if call := moment.known.heartbeats and moment.latest_of(attempt.id, rm_facts.AM_ANSWERED, rm_facts.AM_ACCEPTED):
        answer.seen(f"Its last call came at {moment.clock(call.ms)}.", call)
    losses = [one for one in moment.events(node or (), facts.NODE_STATE) if one.data["new"] == "LOST"]
    if expiry and (loss := next((one for one in losses if nodes.explains_expiry(one, expiry.ms)), None)):
        answer.clause += ", and neither did that node"
        return answer.inferred("The AM fell silent with its node.").because(nodes.explain_outage(moment, loss))
    answer.unknown("Why it fell silent. The AM's log would tell; a long pause to collect garbage is common.")
    return answer.read_am_log(attempt.app)


def _exited(attempt: Attempt, diagnostics: str, on: str) -> Ending:
    printed = _EXIT_CODE.search(diagnostics)
    status = int(printed[1]) if printed and attempt.exit_status is None else attempt.exit_status
    if status is None or status == _NO_STATUS:
        opening = f"its AM{on} {'never started' if status else 'ended with an unknown exit status'}"
        answer = _ending("am-failed", opening, gist(diagnostics))
    else:
        fault, unregistered = containers.exit_fault(status, diagnostics), " without unregistering," * (status == 0)
        answer = Ending("am-failed", f"its AM{on} ended{unregistered} with {fault.clause}")
        answer.brief = f"its AM{on} ended{unregistered} with {containers.exit_text(status)}"
        answer.remedies += filter(None, [fault.remedy])
    answer.exit_status = status
    return answer.read_am_log(attempt.app)


def _reported(diagnostics: str | None) -> Fault:
    """An AM that lived to report a failure quotes the ends of other containers, not of its own."""
    if fault := plain_fault(diagnostics):
        return fault._replace(clause=re.sub(r"^the container\b", "one of its containers", fault.clause))
    clause, exited = gist(diagnostics).clause, _QUOTED_EXIT_CODE.search(diagnostics or "")
    return Fault("; ".join(filter(None, [clause, exited and f"a container ended with exit status {exited[1]}"])))


def _finished(moment: Moment, app: App, at: str) -> Ending:
    """The AM gives its final status as it unregisters, and the RM prints it only once the AM has exited."""
    later = [] if app.final_status else moment.hindsight(app.id, log_facts.APP_SUMMARIZED)
    status = app.final_status or (later[0].data.get("final_status") if later else None)
    if status == "FAILED":
        answer = _ending("reported-failure", f"ended{at}, and its AM reported failure", _reported(app.diagnostics))
        answer.seen("Its state is FINISHED, since the AM ended in good order. Only the final status says FAILED.")
        return answer.remedy(f"Read its logs: yarn logs -applicationId {app.id}")
    if status == "KILLED":
        answer = _ending("killed", f"ended{at}, and its AM reported that it was killed", gist(app.diagnostics))
        return answer.unknown("Who killed it. The request went to the AM, so its log would tell.")
    if status is None:
        answer = Ending("unknown", f"ended in good order{at}, but the log does not show whether it succeeded")
        return answer.unknown(
            "Its final status, which only the RM's summary line has. That may be in a file of its own."
        )
    return Ending("none", f"finished{at}, with the final status {status}")
