"""Long waits, grouped by what `why` says of them, and reservations that stood for long."""

from typing import NamedTuple

from clew.events.shapes import Event
from clew.events.times import utc_ms
from clew.explain.moment import Moment
from clew.explain.report.finding import MILD, Finding
from clew.explain.report.survey import Survey, episodes, grouped
from clew.explain.report.waiting import Wait
from clew.explain.why import waits as why
from clew.explain.why.answer import Answer
from clew.explain.why.holders import holders
from clew.explain.why.unknown_asks import SETTLED_MS
from clew.explain.wording import count, listing, period, sentence
from clew.replay.moments import advance

LONG_RESERVATION_MS = 300_000
REPLAY_BUDGET = 150_000
"""How many events and containers may be gone through to explain waits. The longest waits come first."""


class Examined(NamedTuple):
    wait: Wait
    answer: Answer
    moment: Moment


def findings(survey: Survey, waits: list[Wait], causes: list[Finding]) -> list[Finding]:
    """A wait for lack of nodes is added to the finding among `causes` that took them away.

    One that goes into a gap in the log and never comes out has most likely ended there. One for an AM that never
    registered is told as that AM's failure.
    """
    gaps = [one.first.ms for one in causes if one.kind == "log-gap"]
    long = [wait for wait in waits if wait.is_long and not (wait.open and any(ms >= wait.start.ms for ms in gaps))]
    expired = {row["id"] for row in survey.moment.reader.rows("SELECT id FROM attempts WHERE cause = 'am-expired'")}
    long = [wait for wait in long if wait.stage != "registration" or wait.start.subject not in expired]
    examined, skipped = _examine(survey, sorted(long, key=lambda wait: -wait.length_ms))
    found = []
    for group in grouped(examined, lambda one: (one.answer.cause, one.answer.where)).values():
        if not _add_to_outage(group, causes):
            found.append(_waited(survey, group))
    if skipped:
        summary = f"{count(len({wait.app for wait in skipped}), 'more application')} waited long for an AM"
        finding = _finding("long-wait", skipped, f"{summary}, for up to {period(skipped[0].length_ms)}.")
        finding.details.append("There were too many moments to look into each.")
        finding.next.append(["why", skipped[0].app, *survey.at(_moments(skipped[0])[0])])
        found.append(finding)
    told = {one.wait.app for one in examined} | {finding.subject for finding in found}
    return found + _reservations(survey, told)


def _moments(wait: Wait) -> list[int]:
    """Late, when most has been seen, but before whatever ended the wait; failing that, halfway."""
    return [wait.end_ms - (0 if wait.open else wait.length_ms // 10), wait.end_ms - wait.length_ms // 2]


def _examine(survey: Survey, waits: list[Wait]) -> tuple[list[Examined], list[Wait]]:
    reader, scenes, spent = survey.moment.reader, [survey.moment], 0
    examined, skipped = [], []
    for wait in waits:
        shared = [moment for moment in scenes if wait.start.ms + SETTLED_MS <= moment.now <= _moments(wait)[0]]
        best = _ask(shared[0], wait) if shared else None
        for ms in _moments(wait):
            if spent < REPLAY_BUDGET and (best is None or best.answer.cause in ("none", "unknown")):
                cluster = reader.snapshot(survey.moment.cluster.step, ms)
                spent -= cluster.step
                scenes.append(Moment(reader, advance(reader, cluster, survey.moment.cluster.step, ms), ms))
                spent += cluster.step + len(cluster.containers) + len(cluster.nodes) + len(cluster.apps)
                found = _ask(scenes[-1], wait)
                best = found if best is None or (found and _rank(found) > _rank(best)) else best
        if best:
            examined.append(best)
        else:
            skipped.append(wait)
    return examined, skipped


def _rank(examined: Examined) -> int:
    return {"none": 0, "unknown": 1}.get(examined.answer.cause, 2)


def _ask(moment: Moment, wait: Wait) -> Examined | None:
    """Thousands may wait behind one limit, and those that are alike get the same answer."""
    app = moment.cluster.apps.get(wait.app)
    if app is None:
        return None
    alike = app.activation == "pending" and wait.stage == "container"
    key = ("wait", app.queue, app.user, app.partition, app.am_mb, app.am_vcores) if alike else ("wait", app.id)
    return Examined(wait, moment.once(key, lambda: why.explain_wait(moment, app)), moment)


def _add_to_outage(group: list[Examined], causes: list[Finding]) -> bool:
    longest = group[0]
    outages = [one for one in causes if one.kind.startswith("node-") and one.first.ms <= longest.moment.now]
    if longest.answer.cause != "no-nodes" or not outages:
        return False
    outage = max(outages, key=lambda one: one.first.ms)
    if outage.first.ms < (longest.moment.cluster.started or 0):
        return False
    apps = {one.wait.app for one in group}
    waited = f"{count(len(apps), 'application')} waited up to {period(longest.wait.length_ms)} for an AM"
    outage.details.append(f"That left the cluster with no node, and {waited}.")
    outage.apps += sorted(apps)
    outage.lost_ms += sum(one.wait.length_ms for one in group)
    return True


def _finding(kind: str, waits: list[Wait], summary: str) -> Finding:
    """The waits come longest first."""
    first = min((wait.start for wait in waits), key=lambda event: event.ms)
    finding = Finding(kind, first, waits[0].app, summary, max(wait.end_ms for wait in waits), len(waits))
    finding.apps, finding.lost_ms = [wait.app for wait in waits], sum(wait.length_ms for wait in waits)
    finding.cited.append(waits[0].start)
    return finding


def _waited(survey: Survey, group: list[Examined]) -> Finding:
    (wait, answer, moment), apps = group[0], {one.wait.app for one in group}
    length, at = period(wait.length_ms), moment.clock(moment.now)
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
    finding.details += _circumstances(moment, answer) + answer.remedies[:1]
    queued = moment.latest(wait.app, "app.enqueued") if wait.stage == "container" else None
    finding.cited = [queued or wait.start, *answer.cited[:2]]
    finding.next += [["why", wait.app, *survey.at(moment.now)], *(one for one in answer.next if one[0] == "whatif")]
    return finding


def _proof_of_reservation(answer: Answer) -> str | None:
    """Unlike `why`, a report may conclude from hindsight, which a wait has only for a reservation's node."""
    return next((text for basis, text in answer.reasons if basis == "hindsight" or answer.cause == "reserved"), None)


def _circumstances(moment: Moment, answer: Answer) -> list[str]:
    if answer.cause == "no-nodes":
        return [text for _, text in answer.reasons]
    largest = holders(moment, answer.holding)[:1] if answer.holding and not answer.holding.masters else []
    return [
        f"{top['id']} of {top['user'] or 'an unknown user'} held the most, {top['memory_mb']} MB." for top in largest
    ]


def _reservations(survey: Survey, told: set[str | None]) -> list[Finding]:
    """Those of an application whose wait is already a finding are part of that story."""
    made = {event.subject: event for event in reversed(survey.every("container.state"))}
    old: list[tuple[Event, int, str]] = []
    for event in made.values():
        if (row := survey.moment.row("containers", event.subject)) and row["app"] not in told:
            ended = row["started"] or row["ended"]
            end_ms = utc_ms(ended) if ended else survey.moment.now if row["state"] == "RESERVED" else event.ms
            if end_ms - event.ms >= LONG_RESERVATION_MS and end_ms >= survey.from_ms:
                old.append((event, end_ms, row["app"]))
    found = []
    for episode in episodes(old, lambda one: one[0].ms):
        event, end_ms, app = max(episode, key=lambda one: one[1] - one[0].ms)
        apps = [one[2] for one in episode]
        summary = (
            f"{listing(apps, 1)} held {count(len(episode), 'reservation')} for up to {period(end_ms - event.ms)}, "
            f"from {survey.moment.clock(episode[0][0].ms)}. A reserved node takes no other container."
        )
        finding = Finding("long-reservation", episode[0][0], app, summary, max(one[1] for one in episode), len(episode))
        finding.apps, finding.cited, finding.gravity = apps, [event], MILD
        finding.next.append(["why", app, *survey.at((event.ms + end_ms) // 2)])
        found.append(finding)
    return found
