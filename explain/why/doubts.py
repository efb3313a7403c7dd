"""What overrules an answer about something live, and what is known of an id that stands only in an error."""

from clew.events import log_facts
from clew.events.shapes import AnyEvent
from clew.explain import failures
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.invalid_asks import is_invalid_ask, refusal
from clew.explain.why.outages import no_active_rm
from clew.explain.wording import count, sentence

_MOST_SHOWN = 3
_ERRORS = log_facts.ASK_REFUSED, log_facts.RM_PROBLEM, log_facts.TRIGGER_REFUSED, log_facts.OPERATION_DENIED


def unless_unseen(moment: Moment, answer: Answer) -> Answer:
    """For a thing that has not ended. Its last state says little once the RM, or its log, has stopped."""
    if gap := moment.known.gap:
        until = f" to {moment.clock(gap[1])}" if gap[1] else " on"
        lack = "The log has a gap" if moment.cluster.polls.failed_ms is None else "No poll was answered"
        summary = f"{lack} from {moment.clock(gap[0])}{until}, so nothing shows that moment."
        source = "The RM's log" if moment.known.polls else "The file"
        return Answer("unknown", summary=summary).unknown(f"All that happened then. {source} for that time would tell.")
    if down := no_active_rm(moment):
        down.summary = sentence(down.clause)
        return down
    return answer


def unless_failures(moment: Moment, answer: Answer, ids: list[str], since_ms: int, until_ms: int | None) -> Answer:
    """`none` is a claim, which is not made beside a failure that nobody has explained."""
    found = failures.unexplained(moment, ids, since_ms) if answer.cause in ("none", "unknown") else []
    cited = {event.seq for event in answer.cited}
    found = [one for one in found if one.seq not in cited and (one.subject or one.ms <= (until_ms or one.ms))]
    if not found:
        return answer
    link, answer.cause = "But the log has" if answer.cause == "none" else "The log also has", "unknown"
    answer.summary += f" {link} {count(len(found), 'failure')} that may bear on it."
    _show(moment, answer, found)
    answer.next.append(["report", "--all"])
    return answer.unknown("Whether that touched it. The report has each in full.")


def only_in_errors(moment: Moment, subject: str) -> Answer | None:
    """An application is also named by the ids of its attempts and containers."""
    numbers = subject.removeprefix("application").removeprefix("appattempt") + "_"
    errors = [event for event in moment.find(*_ERRORS) if numbers in f"{event.subject}_"]
    if not errors:
        return None
    if refused := [event for event in errors if is_invalid_ask(event)]:
        answer = refusal(refused[-1])
        answer.summary = sentence(f"the RM refused what it asked for: {answer.clause}")
        return answer.seen(f"That was at {moment.clock(refused[-1].ms)}. The log shows no state for it.", refused[-1])
    answer = Answer("unknown", summary=sentence(f"the log names it only in an error: {failures.describe(errors[-1])}"))
    _show(moment, answer, errors)
    answer.next.append(["report"])
    return answer.unknown("Its state, and what became of it. The rest of the RM's log would tell.")


def _show(moment: Moment, answer: Answer, events: list[AnyEvent]) -> None:
    distinct = {failures.describe(event): event for event in events[-100:]}
    for clause, event in list(distinct.items())[-_MOST_SHOWN:]:
        answer.seen(sentence(f"At {moment.clock(event.ms)}: {clause}"), event)
