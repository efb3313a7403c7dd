"""Preemption that a FairScheduler planned. Before 2.9 it names no container, and many go back before any is killed."""

from clew.events import fair_facts
from clew.events.shapes import AnyEvent, is_a
from clew.explain.grouping import episodes, grouped
from clew.explain.report.finding import MILD, Finding
from clew.explain.report.window import Window
from clew.explain.why.fair.preemption import shortfall
from clew.explain.wording import count, listing

_ROUND_MS = 1000
_KILL_MS = 120_000


def findings(window: Window, others: list[Finding]) -> list[Finding]:
    """Where containers were killed, that finding tells of it."""
    if window.cluster.scheduler not in ("fair", None):
        return []
    lines = window.find(fair_facts.QUEUE_STARVED, fair_facts.PREEMPTION_PLANNED, from_ms=window.from_ms)
    kills = [(one.first.ms, one.until_ms or one.first.ms) for one in others if one.kind == "preemption"]
    return [
        _finding(window, episode)
        for episode in episodes(lines, lambda event: event.ms)
        if not any(episode[0].ms <= last and first <= episode[-1].ms + _KILL_MS for first, last in kills)
    ]


def _finding(window: Window, episode: list[AnyEvent]) -> Finding:
    starved = [event for event in episode if is_a(event, fair_facts.QUEUE_STARVED)]
    chosen = [event for event in episode if is_a(event, fair_facts.PREEMPTION_PLANNED)]
    worst = sorted(starved, key=lambda event: -max(event.data["fair_share_mb"], event.data["min_share_mb"]))
    causes = [f"{queue} {shortfall(events[0])}" for queue, events in grouped(worst, lambda one: one.subject).items()]
    marks = [_marked(queue, events) for queue, events in grouped(chosen, lambda event: event.data["queue"]).items()]
    outcome = f"the scheduler marked {listing(marks)} for preemption" if marks else "preemption found no container"
    summary = f"{listing(causes)}, so {outcome}" if causes else outcome.capitalize()[0] + outcome[1:]
    finding = Finding.of("preemption", episode, f"{summary} {window.span_of(episode)}.")
    finding.subject = starved[0].subject if starved else chosen[0].data["queue"]
    finding.count, finding.cited, finding.discount = 1, [*starved[:1], *chosen[:2]], MILD
    if marks:
        finding.details.append("The log shows none of them killed, so their AMs gave them back or they ended in time.")
    else:
        finding.details.append("No other queue was over its fair share, or none that allows preemption.")
    return finding


def _marked(queue: str, events: list[AnyEvent]) -> str:
    """A line without an id is repeated in every round, so only the lines of one round are sure to differ."""
    named = {event.subject for event in events if event.subject}
    first_round = sum(event.ms - events[0].ms < _ROUND_MS for event in events)
    at_least = "at least " * (not named and first_round < len(events))
    return f"{at_least}{count(len(named) or first_round, 'container')} of {queue}"
