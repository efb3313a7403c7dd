"""Where the log and clew's model of it disagree, and the missing lines that can explain that."""

from itertools import pairwise
from typing import NamedTuple

from clew.events.shapes import Event
from clew.explain.report.finding import Finding
from clew.explain.report.survey import Survey, grouped, shape
from clew.explain.wording import count, listing, period, sentence

SHORTEST_GAP_MS = 20_000
_LOOK_BACK = 2000
_MOST_GAPS = 10
_MOST_ORPHANS = 500
_OUT_OF_STEP = "but was last seen"


class Surprise(NamedTuple):
    event: Event
    kind: str
    subject: str | None
    summary: str


def findings(survey: Survey) -> list[Finding]:
    reader = survey.moment.reader
    rows = survey.rows("SELECT seq, kind, subject, summary FROM findings WHERE time >= ?1")
    surprises = [
        Surprise(event, row["kind"], row["subject"], row["summary"])
        for row in rows
        if (event := reader.event(row["seq"]))
    ]
    found = []
    for before, after, proofs in _gaps(survey, surprises):
        end_ms = next((start.ms for start in survey.every("rm.started") if start.ms > after.ms), survey.moment.now + 1)
        explained = [one for one in surprises if after.ms <= one.event.ms < end_ms and _follows_from_a_gap(one)]
        surprises = [one for one in surprises if not (after.ms <= one.event.ms < end_ms and _follows_from_a_gap(one))]
        found.append(_gap(survey, before, after, proofs, len(explained)))
    groups = grouped(surprises, lambda one: (one.kind, "" if one.kind == "accounting-mismatch" else shape(one.summary)))
    return found + [_surprised(survey, group) for group in groups.values()]


def _follows_from_a_gap(surprise: Surprise) -> bool:
    return surprise.kind == "accounting-mismatch" or _OUT_OF_STEP in surprise.summary


def _surprised(survey: Survey, group: list[Surprise]) -> Finding:
    first, last = group[0], group[-1]
    summary = sentence(f"At {survey.moment.clock(first.event.ms)}: {first.summary}")
    finding = Finding(first.kind, first.event, first.subject, summary, last.event.ms, len(group), cited=[first.event])
    if len(group) > 1:
        subjects = listing(one.subject for one in group if one.subject)
        until = survey.moment.clock(last.event.ms)
        finding.details.append(f"There are {len(group):,} like it, until {until}{', for ' * bool(subjects)}{subjects}.")
    if first.kind == "accounting-mismatch" and "less than nothing" not in first.summary:
        finding.details.append("Either the RM's books are wrong, or lines are missing from the log.")
    known = first.subject and first.kind == "illegal-transition"
    finding.next.append(["history", first.subject or ""] if known else ["state", "--at", f"@{first.event.seq}"])
    return finding


def _gaps(survey: Survey, surprises: list[Surprise]) -> list[tuple[Event, Event, list[Event]]]:
    """An idle RM is silent too, so a silence counts only if things come out of it that never went in."""
    skipped = [one.event for one in surprises if _OUT_OF_STEP in one.summary]
    proofs = _orphans(survey) + (skipped if len({event.subject for event in skipped}) > 2 else [])
    gaps: list[tuple[Event, Event, list[Event]]] = []
    for proof in sorted((event for event in proofs if event.ms >= survey.from_ms), key=lambda event: event.ms):
        if gaps and (proof.ms - gaps[-1][2][-1].ms < 30 * SHORTEST_GAP_MS or len(gaps) == _MOST_GAPS):
            gaps[-1][2].append(proof)
            continue
        step = survey.moment.reader.step_of(proof.seq) or 0
        silences = pairwise(survey.moment.reader.events(max(step - _LOOK_BACK, 0), step))
        began = _last_sign(survey, proof)
        longest = max((pair for pair in silences if pair[0].ms >= began), key=lambda p: p[1].ms - p[0].ms, default=None)
        if longest and longest[1].ms - longest[0].ms >= SHORTEST_GAP_MS:
            gaps.append((*longest, [proof]))
    return gaps


def _last_sign(survey: Survey, proof: Event) -> int:
    """The gap lies after the last change of the same thing, and after the RM's start."""
    changes = [event.ms for event in survey.moment.events(proof.subject or "", proof.type) if event.ms < proof.ms]
    return max([0, *changes, *(start.ms for start in survey.every("rm.started") if start.ms <= proof.ms)])


def _orphans(survey: Survey) -> list[Event]:
    """The first changes of things whose beginning is missing, although the RM's start is not."""
    starts = survey.every("rm.started")
    if not starts:
        return []
    firsts = {event.subject: event for event in reversed(survey.every("app.state") + survey.every("attempt.state"))}
    sql = f"SELECT id FROM containers WHERE started IS NULL AND state IN ('RUNNING', 'COMPLETED') LIMIT {_MOST_ORPHANS}"
    for row in survey.moment.reader.rows(sql):
        firsts[row["id"]] = next(iter(survey.moment.events(row["id"], "container.state")), starts[0])
    return [event for event in firsts.values() if event.data.get("old", "NEW") != "NEW" and event.ms > starts[0].ms]


def _gap(survey: Survey, before: Event, after: Event, proofs: list[Event], explained: int) -> Finding:
    silence = f"{period(after.ms - before.ms)}, {survey.span(before.ms, after.ms)}"
    things = count(len({event.subject for event in proofs}), "thing")
    summary = f"Lines are missing, most likely in a silence of {silence}. After it, {things} turned up in mid-life."
    finding = Finding("log-gap", before, proofs[0].subject, summary, after.ms, cited=[before, proofs[0]])
    if explained:
        finding.details.append(
            f"That explains {count(explained, 'later difference')} between the RM's figures and clew's."
        )
    finding.details.append("Import the file that covers that time, if there is one.")
    finding.next.append(["history", proofs[0].subject or ""])
    return finding
