"""What the RM complained of, and signs that it fell behind. The alarming lines that are harmless are set aside."""

from clew.events.ids import app_of_attempt
from clew.events.shapes import Data, Event
from clew.explain.report.finding import Finding
from clew.explain.report.restarts import problem_text, whole_record
from clew.explain.report.survey import Survey, episodes, grouped, shape
from clew.explain.wording import count, gist, period, sentence

LONG_PAUSE_MS = 10_000
LONG_LAG_MS = 5_000

_REASONS = {
    "maximum-am-resource-percent is insufficient": "the limit was waived, and the application started",
    "The specific max attempts": "the application takes the RM's default",
    "RELEASED on": "every successful change of a container's size prints it",
    "nterrupt": "threads say so when the RM stops",
    "isRunning is false": "the web server says so when the RM stops",
    "ApplicationNotFoundException": "a client asked about an application that this RM does not know",
    "queue without parent": "part of a rejection, which is a finding of its own",
    "Unknown queue": "part of a rejection, which is a finding of its own",
    "Couldn't find application": "the scheduler had already let go of it",
    "was running but not reported": "the RM takes such a container to have ended",
    "Unable to setup groups": "the user has no groups, which matters only to queue mappings",
    "used as a queue name": "the FairScheduler respells names that have a dot",
}
_HANDOVERS = {"attempt.launched": "LAUNCHED", "attempt.registered": "RUNNING"}


def findings(survey: Survey) -> list[Finding]:
    problems = grouped(survey.within("rm.problem"), lambda event: event.data["kind"])
    found = [_store_trouble(survey, one) for one in episodes(problems.get("state-store", []), lambda event: event.ms)]
    found += [_error(survey, group) for group in grouped(problems.get("error", []), _sameness).values()]
    return found + [_lag(survey, one) for one in episodes(_signs_of_lag(survey), lambda sign: sign[0].ms)]


def harmless(survey: Survey) -> list[Data]:
    routine = [event for event in survey.within("rm.problem") if event.data["kind"] == "routine"]
    rows = [_tally(group) | {"reason": _reason(group[0])} for group in grouped(routine, _sameness).values()]
    return sorted(rows, key=lambda row: (row["level"] == "WARN", -row["count"]))


def warnings(survey: Survey) -> list[Data]:
    """Those that clew does not know to be harmless. Hadoop warns of too much for each to be a finding."""
    others = [event for event in survey.within("rm.problem") if event.data["kind"] == "warning"]
    return sorted((_tally(group) for group in grouped(others, _sameness).values()), key=lambda row: -row["count"])


def _sameness(event: Event) -> tuple[str, str, str]:
    return event.data["logger"], shape(event.data["message"]), event.data.get("exception", "").partition(":")[0]


def _tally(group: list[Event]) -> Data:
    first = group[0]
    return {"count": len(group), "level": first.data["level"], "what": gist(first.data["message"]), "seq": first.seq}


def _reason(event: Event) -> str:
    known = (reason for mark, reason in _REASONS.items() if mark in event.data["message"])
    return next(known, "a remark about the set-up, which does not affect scheduling")


def _of_problems(survey: Survey, kind: str, group: list[Event], opening: str) -> Finding:
    first, last = group[0], group[-1]
    summary = sentence(f"{opening} {survey.span(first.ms, last.ms)}: {problem_text(first)}")
    return Finding(kind, first, first.subject, summary, last.ms, len(group), cited=[first], next=[whole_record(first)])


def _store_trouble(survey: Survey, group: list[Event]) -> Finding:
    return _of_problems(survey, "state-store", group, f"the RM's state store gave {count(len(group), 'error')}")


def _error(survey: Survey, group: list[Event]) -> Finding:
    return _of_problems(survey, "error", group, f"{group[0].data['logger']} logged {count(len(group), 'error')}")


def _signs_of_lag(survey: Survey) -> list[tuple[Event, int, str]]:
    """Each with a measure by which to find the worst of its type, and its description."""
    signs = [
        (
            event,
            event.data["size"],
            f"{event.data['size']:,} events waited in its {event.data.get('queue', 'main')} queue",
        )
        for event in survey.within("rm.backlog")
    ]
    for event in survey.within("rm.paused"):
        if (paused_ms := event.data["duration_ms"]) >= LONG_PAUSE_MS:
            signs.append((event, paused_ms, f"its process stood still for {period(paused_ms)}"))
    changes = {(event.subject, event.data["new"]): event for event in reversed(survey.every("attempt.state"))}
    for kind, state in _HANDOVERS.items():
        for told in survey.within(kind):
            if (taken := changes.get((told.subject, state))) and (lag_ms := taken.ms - told.ms) >= LONG_LAG_MS:
                deed = "launch" if state == "LAUNCHED" else "registration"
                signs.append((told, lag_ms, f"it took {period(lag_ms)} to act on the {deed} of {told.subject}"))
    return signs


def _lag(survey: Survey, signs: list[tuple[Event, int, str]]) -> Finding:
    worst = [max(alike, key=lambda sign: sign[1]) for alike in grouped(signs, lambda sign: sign[0].type).values()]
    first, last = signs[0][0], signs[-1][0]
    summary = f"The RM fell behind {survey.span(first.ms, last.ms)}: {'; '.join(sign[2] for sign in worst)}."
    finding = Finding(
        "event-lag", first, first.subject, summary, last.ms, len(signs), cited=[sign[0] for sign in worst]
    )
    finding.apps = [app_of_attempt(sign[0].subject) for sign in signs if sign[0].subject]
    finding.next.append(["state", *survey.at(worst[0][0].ms)])
    return finding
