"""Asks that the RM refused as invalid. A log has its own event for them, and a run has a refused command."""

import re

from clew.core.state.entities import App
from clew.events.shapes import Event
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.wording import count, gist

_SIZES = re.compile(
    r"Requested resource=<memory:(\d+), vCores:(\d+).*?maximum allowed allocation=<memory:(\d+), vCores:(\d+)"
)


def is_invalid_ask(event: Event) -> bool:
    error = event.data.get("error", "")
    return event.type == "ask.refused" or (error.startswith("Invalid") and error.endswith("ResourceRequestException"))


def refusal(event: Event) -> Answer:
    reason = event.data.get("reason") or event.data["message"]
    figures = [event.data.get(name) for name in ("memory_mb", "vcores", "max_mb", "max_vcores")]
    if match := _SIZES.search(reason):
        figures = list(map(int, match.groups()))
    for asked, most, unit, name in ((*figures[::2], "MB", "mb"), (*figures[1::2], "vcores", "vcores")):
        if asked is not None and most is not None and asked > most:
            answer = Answer("invalid-ask", f"{asked} {unit} is more than the maximum allocation of {most} {unit}")
            answer.remedy(f"Ask for at most {most} {unit}.")
            return answer.remedy(
                f"Raise yarn.scheduler.maximum-allocation-{name} to {asked} and restart the RM. A queue's own "
                "maximum-allocation, and the size of the largest node, can lower that maximum."
            )
    return Answer("invalid-ask", gist(reason)).remedy("Correct the application's request.")


def standing_refusal(moment: Moment, app: App) -> Answer | None:
    """It stands until the attempt asks again successfully, which a log shows only as a new container."""
    events = moment.where("subject IN (?, ?) AND type IN ('ask.refused', 'command.refused')", app.id, app.attempt)
    attempt = moment.cluster.attempts.get(app.attempt or "")
    refused = [event for event in events if is_invalid_ask(event) and event.ms >= ((attempt and attempt.started) or 0)]
    if not refused or _has_recovered(moment, app, refused[-1].ms):
        return None
    answer = refusal(refused[-1])
    answer.clause = f"the RM refuses what it asks for: {answer.clause}"
    first, last = moment.clock(refused[0].ms), moment.clock(refused[-1].ms)
    span = f"at {last}" if first == last else f"from {first} to {last}"
    return answer.seen(
        f"The RM refused {count(len(refused), 'ask')} {span}, and has granted none since.", refused[0], refused[-1]
    )


def _has_recovered(moment: Moment, app: App, refused_ms: int) -> bool:
    if moment.is_run:
        asked = moment.latest(app.attempt, "asks.changed")
        return asked is not None and asked.ms > refused_ms
    grants = """subject IN (SELECT id FROM main.containers WHERE app = ?) AND type = 'container.state' AND ms > ?
        AND json_extract(data, '$.old') = 'NEW'"""
    return bool(moment.where(grants, app.id, refused_ms))
