"""The RM's warnings, errors and exceptions: which are harmless, which still stand, and what each says."""

from collections.abc import Collection

from clew.events import facts, log_facts
from clew.events.ids import app_of
from clew.events.shapes import AnyEvent, Event, is_a
from clew.events.text.harmless_lines import why_harmless
from clew.explain.diagnostics import Fault, gist, plain_fault
from clew.explain.grouping import EPISODE_MS
from clew.explain.moment import Moment
from clew.explain.wording import as_clause
from clew.store.search import Having

Problem = Event[log_facts.RmProblem]

_UNTIL_NEXT_START = ("rm-crash", "start-failed")
_NOT_ROUTINE = Having(log_facts.RM_PROBLEM, "kind", [*_UNTIL_NEXT_START, "state-store", "error", "warning"])
_ENDING = Having(facts.ATTEMPT_STATE, "new", ["FINAL_SAVING", "FINISHING", "FINISHED", "FAILED", "KILLED"])
_LATE_CALLS = (
    "doesn't exist in ApplicationMasterService cache",
    "doesn't exist in cache",
    "AppAttemptId doesnt exist in cache",
    "removed or non exist",
    "Trying to schedule for a finished app",
)
OF_CLIENTS = ("Server", "UserGroupInformation", "Dispatcher", "WebAppProxyServlet", "GenericExceptionHandler")
_REORDERING_MS = 2000
_NEARBY_STEPS = 20

# What some messages mean, where Hadoop's words do not say. The cause from the stack follows.
_MEANINGS = {
    "Error trying to assign container token": Fault("the RM cannot make a container's token, so it never starts"),
    "Error cleaning master": Fault("the RM could not ask a node to stop an AM whose attempt had ended"),
    "Unable to add the application to the delegation token renewer": Fault(
        "a submission failed",
        "For another cluster's tokens, list it in mapreduce.job.hdfs-servers.token-renewal.exclude.",
    ),
    " on recovery : Failed to renew": Fault("it stopped at the token of an application"),
    "Lost contact with Zookeeper": Fault(
        "the RM lost contact with ZooKeeper", "Check ZooKeeper's quorum, the network to it, and the RM's pauses."
    ),
    "Failed to reload fair scheduler config": Fault(
        "the allocation file was not reloaded, so the earlier one holds",
        "Correct the file. It is read again by itself.",
    ),
    **dict.fromkeys(_LATE_CALLS[:3], Fault("an AM called after the RM had dropped its attempt")),
}


def unexplained(moment: Moment, about: Collection[str], since_ms: int) -> list[AnyEvent]:
    """The failures that stand at the moment, oldest first. Beside one, all is not known to be well.

    One that names an id counts for that id and its application. One that names none counts for everything: a crash
    until the RM next starts, and any other for ten minutes, unless it concerns only one client's call.
    """
    kinds = _NOT_ROUTINE, log_facts.TRIGGER_REFUSED, facts.RM_STARTED
    standing: list[AnyEvent] = []
    for event in moment.once(("failures", since_ms), lambda: moment.find(*kinds, from_ms=since_ms)):
        if event.type == facts.RM_STARTED:
            standing = [one for one in standing if one.subject]
        elif _concerns(moment, event, about) and not (is_a(event, log_facts.RM_PROBLEM) and harmless(moment, event)):
            standing.append(event)
    return standing


def _concerns(moment: Moment, event: AnyEvent, about: Collection[str]) -> bool:
    if event.subject:
        return event.subject in about or app_of(event.subject) in about
    if event.data.get("kind") in _UNTIL_NEXT_START:
        return True
    return moment.now - event.ms <= EPISODE_MS and event.data.get("logger") not in OF_CLIENTS


def harmless(moment: Moment, event: Problem) -> str | None:
    """Why the record is harmless, if it is. Some are so only after what they speak of has ended."""
    data = event.data
    if data["kind"] == "routine":
        return why_harmless(f"{data['message']} {data.get('exception', '')}") or "Hadoop prints it in good health"
    if event.subject and is_late_call(event) and _had_ended(moment, event.subject, event.ms):
        return "an AM made one more call after its attempt had ended, as it does when it is killed"
    if data["message"].startswith("Can't handle this event") and _is_named_next(moment, event):
        return "the next record names what refused the event, and that is a finding of its own"
    return None


def is_late_call(event: Problem) -> bool:
    """It follows from the end of an attempt, and is never the cause of one."""
    return any(mark in f"{event.data['message']} {event.data.get('exception', '')}" for mark in _LATE_CALLS)


def _is_named_next(moment: Moment, event: Problem) -> bool:
    step = moment.reader.step_of(event.seq) or 0
    return bool(moment.reader.find(log_facts.TRIGGER_REFUSED, after_step=step, to_step=step + _NEARBY_STEPS, limit=1))


def _had_ended(moment: Moment, subject: str, ms: int) -> bool:
    endings = _ENDING, log_facts.ATTEMPT_DONE, facts.APP_KILL_REQUESTED, log_facts.APP_CONCLUDED
    about = [subject, app_of(subject) or ""]
    return bool(moment.reader.find(*endings, about=about, to_ms=ms + _REORDERING_MS, limit=1))


def describe(event: AnyEvent) -> str:
    """A clause for a problem, a refused trigger or a denied request."""
    if is_a(event, log_facts.TRIGGER_REFUSED):
        state = f" in state {event.data['state']}" if "state" in event.data else ""
        return f"the RM could not handle {event.data['trigger']} for {event.subject or 'an application'}{state}"
    if is_a(event, log_facts.OPERATION_DENIED):
        reason = gist(event.data.get("reason") or event.data.get("description")).clause
        return f"the RM refused a request ({event.data['operation']}){': ' * bool(reason)}{reason}"
    return fault_of(event).clause


def fault_of(event: Problem) -> Fault:
    """What the record was about, and then its cause."""
    message, cause = event.data["message"], cause_of(event)
    meaning = next((fault for mark, fault in _MEANINGS.items() if mark in message), None)
    if meaning and is_late_call(event):
        return meaning
    opening = meaning.clause if meaning else as_clause(message, 240)
    remedy = " ".join(filter(None, [cause.remedy, meaning and meaning.remedy])) or None
    if not meaning and plain_fault(message):
        context = f". The RM logged: {as_clause(message, 160)}" if "exception" in event.data else ""
        return Fault(cause.clause + context, remedy)
    is_new = cause.clause and (cause.clause.partition(": ")[2] or cause.clause)[:60] not in opening
    return Fault(f"{opening}: {cause.clause}" if is_new else opening, remedy)


def cause_of(event: Problem) -> Fault:
    """From the exceptions at both ends of its stack. Without any, the clause is empty."""
    data = event.data
    exceptions = "\nCaused by: ".join(filter(None, [data.get("exception"), data.get("root_cause")]))
    return plain_fault(f"{data['message']}\n{exceptions}\n{data.get('stack', '')}") or gist(exceptions)
