"""Long waits, grouped by their main cause, and reservations that stood for long."""

from collections.abc import Sequence
from typing import NamedTuple

from clew.core.state.entities import Attempt, Container
from clew.events import facts
from clew.events.shapes import AnyEvent
from clew.events.text.durations import duration
from clew.explain.grouping import episodes, grouped
from clew.explain.report.am_waits import Wait
from clew.explain.report.finding import MILD, Finding
from clew.explain.report.window import Window
from clew.explain.why.answer import Answer
from clew.explain.why.timeline import causes
from clew.explain.why.timeline.answers import UNNAMED
from clew.explain.why.timeline.causes import Span
from clew.explain.why.timeline.sampling import Sample
from clew.explain.wording import count, listing, sentence

LONG_RESERVATION_MS = 300_000
_FAILED_IN = {"am-expired": "registration", "launch-failed": "launch"}
_TRIALS = "whatif", "tune"
_WORTH_NAMING_MS, _WORTH_NAMING_SHARE = 3_000, 0.03


class ExplainedWait(NamedTuple):
    wait: Wait
    start: AnyEvent
    spans: list[Span]


def long_ones(window: Window, waits: Sequence[Wait]) -> list[Wait]:
    """Longest first. One for an AM that was never launched or never registered is told as that AM's failure."""
    failed = {(one.id, _FAILED_IN[one.cause or ""]) for one in window.select(Attempt, f"cause IN {tuple(_FAILED_IN)}")}
    begun = [(wait, event) for wait in waits if wait.is_long and (event := wait.parts[0].event)]
    long = [wait for wait, event in begun if (event.subject, wait.stage) not in failed]
    return sorted(long, key=lambda wait: -wait.length_ms)


def findings(window: Window, long: Sequence[Wait], spans: Sequence[Span], others: list[Finding]) -> list[Finding]:
    """A wait for lack of nodes is added to the finding among the others that took them away."""
    by_stretch = grouped(spans, lambda span: id(span.stretch))
    waits = [
        ExplainedWait(wait, event, [span for part in wait.parts for span in by_stretch[id(part)]])
        for wait in long
        if (event := wait.parts[0].event)
    ]
    explained = [one for one in waits if any(span.samples for span in one.spans)]
    found = []
    for (cause, _), group in grouped(explained, lambda one: main_cause(one.spans)).items():
        blamed = [span for one in group for span in one.spans if span.cause == cause]
        sample = causes.at_its_worst(blamed, group[0].wait.app)[1]
        if sample and not _add_to_outage(window, group, sample, others):
            found.append(_waited(window, group, sample))
    if skipped := [one for one in waits if not any(span.samples for span in one.spans)]:
        found.append(_unexplained(window, skipped))
    reported = {one.wait.app for one in explained} | {finding.subject for finding in found}
    return found + _reservations(window, reported)


def main_cause(spans: Sequence[Span]) -> tuple[str, str | None]:
    """With where it binds. Of those that were looked into, it held for longest."""
    examined = {span.cause for span in spans if span.samples}
    asked = [span for span in spans if span.samples or span.cause in examined - {"unknown"}] or spans
    cause = next(iter(causes.totals(asked)))
    typical = causes.telling([span for span in asked if span.cause == cause]).typical
    return cause, typical.answer.where if typical else None


def with_causes(own: Sequence[Span], group: Sequence[object]) -> str:
    """To follow the length of the longest wait in a group."""
    named = _worth_naming(own)
    if len(named) == 1:
        return "".join(f" ({cause})" for cause in named if cause not in UNNAMED)
    parts = listing((f"{duration(ms)} {cause}" for cause, ms in named.items()), len(named))
    return f": {parts}" if len(group) == 1 else f" (in the longest, {parts})"


def add_causes(window: Window, finding: Finding, app: str, sample: Sample, spans: Sequence[Span]) -> None:
    """Who held the room and the remedy for the main cause, and a word on each of the others."""
    answer, whose = sample.answer, sample.answer.holder_filter
    finding.causes = causes.totals(spans)
    for key, own in grouped((span for span in spans if span.cause == answer.cause), lambda span: span.app).items():
        if typical := causes.telling(own).typical:
            finding.moments[key] = sample.asked_ms if key == app else typical.asked_ms
    if answer.cause == "no-nodes":
        finding.details += [text for _, text in answer.reasons]
    elif sample.holders and whose and not whose.only_ams:
        most = sample.holders[0]
        holder = f"{most['id']} itself" if most["id"] == app else f"{most['id']} of {most['user'] or 'an unknown user'}"
        finding.details.append(f"{holder} held the most, {most['memory_mb']} MB.")
    finding.details += answer.remedies[:1]
    finding.next += [["why", app, *window.at(sample.asked_ms)], *(one for one in answer.next if one[0] in _TRIALS)]
    for cause in (cause for cause in _worth_naming(spans) if cause not in (answer.cause, *UNNAMED)):
        span, other = causes.at_its_worst([span for span in spans if span.cause == cause])
        if other:
            of = "" if span.app == app else f" of {span.app}"
            clause = "it " * other.answer.clause.startswith("waits ") + other.answer.clause
            finding.details.append(sentence(f"At {window.clock(other.asked_ms)} the cause{of} was {cause}: {clause}"))
            finding.details += other.answer.remedies[:1]
            finding.next.append(["why", span.app, *window.at(other.asked_ms)])


def _worth_naming(spans: Sequence[Span]) -> dict[str, int]:
    totals = causes.totals(spans)
    least_ms = min(max(_WORTH_NAMING_MS, _WORTH_NAMING_SHARE * sum(totals.values())), max(totals.values()))
    return {cause: ms for cause, ms in totals.items() if ms >= least_ms}


def _add_to_outage(window: Window, group: list[ExplainedWait], sample: Sample, others: list[Finding]) -> bool:
    outages = [one for one in others if one.kind.startswith("node-") and one.first.ms <= sample.asked_ms]
    if sample.answer.cause != "no-nodes" or not outages:
        return False
    outage = max(outages, key=lambda one: one.first.ms)
    if any(outage.first.ms < start.ms <= sample.asked_ms for start in window.every(facts.RM_STARTED)):
        return False
    apps = {one.wait.app for one in group}
    waited = f"{count(len(apps), 'application')} waited up to {duration(group[0].wait.length_ms)} for an AM"
    outage.details.append(f"That left the cluster with no node, and {waited}.")
    outage.apps += sorted(apps)
    outage.moments |= _while_waiting(window, group)
    outage.lost_ms += sum(one.wait.length_ms for one in group)
    return True


def _while_waiting(window: Window, group: Sequence[ExplainedWait]) -> dict[str, int]:
    """Or, for a wait that was over by then, when the store first shows it."""
    return {wait.app: max((wait.start_ms + wait.end_ms) // 2, window.seen_ms(start)) for wait, start, _ in group}


def _finding(group: Sequence[ExplainedWait], summary: str) -> Finding:
    """The waits come longest first."""
    earliest, waits = min(group, key=lambda one: one.wait.start_ms), [one.wait for one in group]
    first = earliest.start._replace(ms=earliest.wait.start_ms)
    finding = Finding("long-wait", first, waits[0].app, summary, max(wait.end_ms for wait in waits), len(waits))
    finding.apps, finding.lost_ms = [wait.app for wait in waits], sum(wait.length_ms for wait in waits)
    finding.cited.append(group[0].start)
    return finding


def _unexplained(window: Window, group: Sequence[ExplainedWait]) -> Finding:
    wait, apps = group[0].wait, {one.wait.app for one in group}
    who = f"{wait.app} waited" if len(apps) == 1 else f"{len(apps):,} applications waited up to"
    finding = _finding(group, f"{who} {duration(wait.length_ms)} for an AM, for a cause that is not known.")
    finding.causes = {"unknown": finding.lost_ms}
    finding.moments = _while_waiting(window, group)
    if any(span.is_unexamined for one in group for span in one.spans):
        finding.details.append("There were too many moments to look into each. A shorter span would tell.")
    else:
        finding.details.append("That was before the log begins, so it does not show why.")
    finding.next.append(["why", wait.app])
    return finding


def _waited(window: Window, group: list[ExplainedWait], sample: Sample) -> Finding:
    (wait, start, spans), answer, apps = group[0], sample.answer, {one.wait.app for one in group}
    length, at = duration(wait.length_ms) + " or more" * wait.parts[0].is_longer, window.clock(sample.asked_ms)
    who = f"{wait.app} waited {length}" if len(apps) == 1 else f"{len(apps):,} applications waited up to {length}"
    opening = f"At {at}," if len(apps) == 1 else f"The longest wait, at {at}:"
    finding = _finding(group, sentence(f"{who} for an AM{with_causes(spans, list(apps))}. {opening} {answer.clause}"))
    if answer.cause == "unknown" and (suspects := [one for one in answer.suspects if one["cause"] != "none"]):
        finding.summary += f" The likeliest is {suspects[0]['cause']}."
        if not answer.remedies:
            finding.details.append(f"If so, {suspects[0]['reason']}. This would tell: {suspects[0]['settled_by']}.")
    if proof := _proof_of_reservation(answer):
        finding.kind, finding.subject = "long-reservation", answer.where
        finding.summary = f"{who} for an AM, because the room that would do was reserved for {answer.where}."
        finding.details.append(proof)
        finding.moments[answer.where or wait.app] = sample.asked_ms
    if still := sum(one.wait.is_open for one in group):
        finding.details.append(f"{'It was' if len(apps) == 1 else f'{still:,} were'} still waiting at the end.")
    add_causes(window, finding, wait.app, sample, [span for one in group for span in one.spans])
    queued = window.latest(wait.app, facts.APP_ENQUEUED, sample.asked_ms) if wait.stage == "container" else None
    finding.cited = [queued or start, *answer.cited[:2]]
    return finding


def _proof_of_reservation(answer: Answer) -> str | None:
    """Unlike `why`, a report may conclude from hindsight about a reservation's node."""
    later = (text for basis, text in answer.reasons if basis == "hindsight" and "gave up a reservation" in text)
    return next((text for _, text in answer.reasons) if answer.cause == "reserved" else later, None)


def _reservations(window: Window, reported: set[str | None]) -> list[Finding]:
    """Those of an application whose wait is already reported are left out."""
    made = {event.subject: event for event in reversed(window.every(facts.CONTAINER_STATE))}
    old: list[tuple[AnyEvent, int, str]] = []
    for event in made.values():
        if (row := window.get(Container, event.subject)) and row.app not in reported:
            end_ms = row.started or row.ended or (window.now if row.state == "RESERVED" else event.ms)
            if end_ms - event.ms >= LONG_RESERVATION_MS and end_ms >= window.from_ms:
                old.append((event, end_ms, row.app))
    found = []
    for episode in episodes(old, lambda one: one[0].ms):
        event, end_ms, app = max(episode, key=lambda one: one[1] - one[0].ms)
        apps = [one[2] for one in episode]
        summary = (
            f"{listing(apps, 1)} held {count(len(episode), 'reservation')} for up to {duration(end_ms - event.ms)}, "
            f"from {window.clock(episode[0][0].ms)}. A reserved node takes no other container."
        )
        finding = Finding("long-reservation", episode[0][0], app, summary, max(one[1] for one in episode), len(episode))
        finding.apps, finding.cited, finding.discount = apps, [event], MILD
        finding.moments = {key: (made.ms + until_ms) // 2 for made, until_ms, key in [*episode, (event, end_ms, app)]}
        finding.next.append(["why", app, *window.at((event.ms + end_ms) // 2)])
        found.append(finding)
    return found
