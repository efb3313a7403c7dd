"""Long waits, grouped by what `why` says of them, and reservations that stood for long."""

from typing import NamedTuple

from clew.core.state.entities import Attempt, Container
from clew.events import facts
from clew.events.durations import duration
from clew.events.shapes import AnyEvent
from clew.explain.grouping import episodes, grouped
from clew.explain.moment import Moment
from clew.explain.report.am_waits import Wait
from clew.explain.report.finding import MILD, Finding
from clew.explain.report.window import Window
from clew.explain.why import waits as why
from clew.explain.why.answer import Answer
from clew.explain.why.asks import SCHEDULING_MS
from clew.explain.why.holders import holders
from clew.explain.wording import count, listing, sentence
from clew.replay.moments import cluster_at
from clew.replay.when import Position

LONG_RESERVATION_MS = 300_000
MOST_REPLAYED = 150_000
"""How many events and containers may be gone through to explain waits. The longest waits come first."""
_FAILED_IN = {"am-expired": "registration", "launch-failed": "launch"}


class ExplainedWait(NamedTuple):
    wait: Wait
    answer: Answer
    moment: Moment


def findings(window: Window, waits: list[Wait], causes: list[Finding]) -> list[Finding]:
    """A wait for lack of nodes is added to the finding among `causes` that took them away.

    One for an AM that was never launched or never registered is told as that AM's failure.
    """
    long = [wait for wait in waits if wait.is_long]
    failed = {(one.id, _FAILED_IN[one.cause or ""]) for one in window.select(Attempt, f"cause IN {tuple(_FAILED_IN)}")}
    long = [wait for wait in long if (wait.start.subject, wait.stage) not in failed]
    explained, skipped = _explain_all(window, sorted(long, key=lambda wait: -wait.length_ms))
    found = []
    for group in grouped(explained, lambda one: (one.answer.cause, one.answer.where)).values():
        if not _add_to_outage(group, causes):
            found.append(_waited(window, group))
    if skipped:
        summary = f"{count(len({wait.app for wait in skipped}), 'more application')} waited long for an AM"
        finding = _finding("long-wait", skipped, f"{summary}, for up to {duration(skipped[0].length_ms)}.")
        finding.details.append("There were too many moments to look into each.")
        finding.next.append(["why", skipped[0].app, *window.at(_times_to_ask(window, skipped[0])[0])])
        found.append(finding)
    reported = {one.wait.app for one in explained} | {finding.subject for finding in found}
    return found + _reservations(window, reported)


def _times_to_ask(window: Window, wait: Wait) -> list[int]:
    """Late, when most has been seen, but before whatever ended the wait; failing that, halfway."""
    seen_ms = wait.end_ms - max(wait.start_ms, window.extent[0])
    return [wait.end_ms - (0 if wait.open else seen_ms // 10), wait.end_ms - seen_ms // 2]


def _explain_all(window: Window, waits: list[Wait]) -> tuple[list[ExplainedWait], list[Wait]]:
    reader, moments, spent = window.reader, list[Moment]([window]), 0
    explained, skipped = [], []
    for wait in waits:
        times = _times_to_ask(window, wait)
        shared = [moment for moment in moments if wait.start_ms + SCHEDULING_MS <= moment.now <= times[0]]
        best = _ask(shared[0], wait) if shared else None
        for ms in times:
            if spent < MOST_REPLAYED and (best is None or best.answer.cause in ("none", "unknown")):
                cluster = cluster_at(reader, Position(window.cluster.step, ms))
                moments.append(Moment(reader, cluster, ms))
                spent += cluster.step - reader.snapshot_step(cluster.step)
                spent += len(cluster.containers) + len(cluster.nodes) + len(cluster.apps)
                found = _ask(moments[-1], wait)
                best = found if best is None or (found and _rank(found) > _rank(best)) else best
        if best:
            explained.append(best)
        else:
            skipped.append(wait)
    return explained, skipped


def _rank(explained: ExplainedWait) -> int:
    return {"none": 0, "unknown": 1}.get(explained.answer.cause, 2)


def _ask(moment: Moment, wait: Wait) -> ExplainedWait | None:
    """Thousands may wait behind one limit, and those that are alike get the same answer."""
    app = moment.cluster.apps.get(wait.app)
    if app is None:
        return None
    alike = app.activation == "pending" and wait.stage == "container" and moment.cluster.scheduler != "fair"
    key = ("wait", app.queue, app.user, app.partition, app.am_mb, app.am_vcores) if alike else ("wait", app.id)
    return ExplainedWait(wait, moment.once(key, lambda: why.explain_wait(moment, app)), moment)


def _add_to_outage(group: list[ExplainedWait], causes: list[Finding]) -> bool:
    longest = group[0]
    outages = [one for one in causes if one.kind.startswith("node-") and one.first.ms <= longest.moment.now]
    if longest.answer.cause != "no-nodes" or not outages:
        return False
    outage = max(outages, key=lambda one: one.first.ms)
    if outage.first.ms < (longest.moment.cluster.started or 0):
        return False
    apps = {one.wait.app for one in group}
    waited = f"{count(len(apps), 'application')} waited up to {duration(longest.wait.length_ms)} for an AM"
    outage.details.append(f"That left the cluster with no node, and {waited}.")
    outage.apps += sorted(apps)
    outage.lost_ms += sum(one.wait.length_ms for one in group)
    return True


def _finding(kind: str, waits: list[Wait], summary: str) -> Finding:
    """The waits come longest first."""
    earliest = min(waits, key=lambda wait: wait.start_ms)
    first = earliest.start._replace(ms=earliest.start_ms)
    finding = Finding(kind, first, waits[0].app, summary, max(wait.end_ms for wait in waits), len(waits))
    finding.apps, finding.lost_ms = [wait.app for wait in waits], sum(wait.length_ms for wait in waits)
    finding.cited.append(waits[0].start)
    return finding


def _waited(window: Window, group: list[ExplainedWait]) -> Finding:
    (wait, answer, moment), apps = group[0], {one.wait.app for one in group}
    length, at = duration(wait.length_ms) + " or more" * wait.is_longer, moment.clock(moment.now)
    who = f"{wait.app} waited {length}" if len(apps) == 1 else f"{len(apps):,} applications waited up to {length}"
    cause = f" ({answer.cause})" if answer.cause not in ("none", "unknown") else ""
    opening = f"At {at}," if len(apps) == 1 else f"The longest wait, at {at}:"
    summary = sentence(f"{who} for an AM{cause}. {opening} {answer.clause}")
    finding = _finding("long-wait", [one.wait for one in group], summary)
    if proof := _proof_of_reservation(answer):
        finding.kind, finding.subject = "long-reservation", answer.where
        finding.summary = f"{who} for an AM, because the room that would do was reserved for {answer.where}."
        finding.details.append(proof)
    if still := sum(one.wait.open for one in group):
        finding.details.append(f"{'It was' if len(apps) == 1 else f'{still:,} were'} still waiting at the end.")
    finding.details += _wait_details(moment, answer) + answer.remedies[:1]
    queued = moment.latest(wait.app, facts.APP_ENQUEUED) if wait.stage == "container" else None
    finding.cited = [queued or wait.start, *answer.cited[:2]]
    finding.next += [["why", wait.app, *window.at(moment.now)], *(one for one in answer.next if one[0] == "whatif")]
    return finding


def _proof_of_reservation(answer: Answer) -> str | None:
    """Unlike `why`, a report may conclude from hindsight about a reservation's node."""
    later = (text for basis, text in answer.reasons if basis == "hindsight" and "gave up a reservation" in text)
    return next((text for _, text in answer.reasons) if answer.cause == "reserved" else later, None)


def _wait_details(moment: Moment, answer: Answer) -> list[str]:
    if answer.cause == "no-nodes":
        return [text for _, text in answer.reasons]
    if not answer.holder_filter or answer.holder_filter.only_ams or not (rows := holders(moment, answer.holder_filter)):
        return []
    return [f"{rows[0]['id']} of {rows[0]['user'] or 'an unknown user'} held the most, {rows[0]['memory_mb']} MB."]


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
        finding.next.append(["why", app, *window.at((event.ms + end_ms) // 2)])
        found.append(finding)
    return found
