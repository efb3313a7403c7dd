"""Asks that the RM refused as invalid. A log has its own event for them, and a run has a refused command."""

import re

from clew.core.state.entities import App
from clew.events import facts, log_facts, rm_facts
from clew.events.shapes import AnyEvent, is_a
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.wording import as_clause, count
from clew.store.search import Having

_SIZES = re.compile(
    r"Requested resource=<memory:(\d+), vCores:(\d+).*?maximum allowed allocation=<memory:(\d+), vCores:(\d+)"
)
_CUSTOM = re.compile(
    r"type=\[([^\]]{1,255})\], Requested resource=<([^>]{1,999})>, maximum allowed allocation=<([^>]{1,999})>"
)


def is_invalid_ask(event: AnyEvent) -> bool:
    if is_a(event, rm_facts.COMMAND_REFUSED):
        return event.data["error"].startswith("Invalid") and event.data["error"].endswith("ResourceRequestException")
    return event.type == log_facts.ASK_REFUSED


def refusal(event: AnyEvent) -> Answer:
    """For an event that `is_invalid_ask`."""
    reason, sizes = "", list[int | None]([None] * 4)
    if is_a(event, rm_facts.COMMAND_REFUSED):
        reason = event.data["message"]
    elif is_a(event, log_facts.ASK_REFUSED):
        data = event.data
        reason = data["reason"]
        sizes = [data.get("memory_mb"), data.get("vcores"), data.get("max_mb"), data.get("max_vcores")]
    if match := _SIZES.search(reason):
        sizes = list(map(int, match.groups()))
    mb, vcores, max_mb, max_vcores = sizes
    for asked, most, unit, name in ((mb, max_mb, "MB", "mb"), (vcores, max_vcores, "vcores", "vcores")):
        if asked is not None and most is not None and asked > most:
            answer = Answer("invalid-ask", f"{asked} {unit} is more than the maximum allocation of {most} {unit}")
            answer.remedy(f"Ask for at most {most} {unit}.")
            return answer.remedy(
                f"Raise yarn.scheduler.maximum-allocation-{name} to {asked} and restart the RM. A queue's own "
                "maximum-allocation, and the size of the largest node, can lower that maximum."
            )
    return _too_much_custom(reason) or Answer("invalid-ask", as_clause(reason)).remedy(
        "Correct the application's request."
    )


def _too_much_custom(reason: str) -> Answer | None:
    """A size leaves out a resource that is 0, as the maximum is when no node has any."""
    if not (match := _CUSTOM.search(reason)):
        return None
    name = match[1]
    amounts = (re.search(rf", {re.escape(name)}: (\d{{1,19}})", size) for size in match.group(2, 3))
    asked, most = (int(amount[1]) if amount else 0 for amount in amounts)
    if asked <= most:
        return None
    answer = Answer("invalid-ask", f"{asked} {name} is more than the maximum allocation of {most}")
    answer.remedy(f"Ask for at most {most} {name}." if most else f"Check that a running NodeManager reports {name}.")
    return answer.remedy(
        f"Raise yarn.resource-types.{name}.maximum-allocation to {asked} and restart the RM. A queue's own "
        "maximum-allocation, and the node that has most of it, can lower that maximum."
    )


def current_refusal(moment: Moment, app: App) -> Answer | None:
    """It stands until the attempt asks again successfully, which a log shows only as a new container."""
    events = moment.find(log_facts.ASK_REFUSED, rm_facts.COMMAND_REFUSED, about=[app.id, app.attempt or ""])
    attempt = moment.cluster.attempts.get(app.attempt or "")
    refused = [event for event in events if is_invalid_ask(event) and event.ms >= ((attempt and attempt.started) or 0)]
    if not refused or _has_recovered(moment, app, refused[-1].ms):
        return None
    answer = refusal(refused[-1])
    answer.clause = f"the RM refuses what it asks for: {answer.clause}"
    asks = f"{count(len(refused), 'ask')} {moment.span(refused[0].ms, refused[-1].ms)}"
    return answer.seen(f"The RM refused {asks}, and has granted none since.", refused[0], refused[-1])


def _has_recovered(moment: Moment, app: App, refused_ms: int) -> bool:
    if moment.known.asks(app.id):
        asked = moment.latest(app.attempt, rm_facts.ASKS_CHANGED)
        return asked is not None and asked.ms > refused_ms
    containers = [row["id"] for row in moment.reader.rows("SELECT id FROM main.containers WHERE app = ?", app.id)]
    return bool(moment.find(Having(facts.CONTAINER_STATE, "old", ["NEW"]), about=containers, from_ms=refused_ms + 1))
