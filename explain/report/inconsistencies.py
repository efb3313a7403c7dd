"""Where the log and clew's model of it disagree, and the missing lines that can explain that."""

from itertools import pairwise
from typing import NamedTuple

from clew.events import facts
from clew.events.durations import duration
from clew.events.shapes import AnyEvent
from clew.explain.grouping import grouped, template
from clew.explain.report.finding import Finding
from clew.explain.report.window import Window
from clew.explain.wording import count, listing, sentence

SHORTEST_GAP_MS = 20_000
_LOOK_BACK = 2000
_MOST_GAPS = 10
_MOST_UNSTARTED = 500
_OUT_OF_STEP = "but was last seen"


class Inconsistency(NamedTuple):
    event: AnyEvent
    kind: str
    subject: str | None
    summary: str


def findings(window: Window) -> list[Finding]:
    reader, starts = window.reader, window.every(facts.RM_STARTED)
    rows = reader.rows("SELECT seq, kind, subject, summary FROM findings WHERE time >= ?", window.start)
    unexplained = [
        Inconsistency(event, row["kind"], row["subject"], row["summary"])
        for row in rows
        if (event := reader.event(row["seq"]))
    ]
    found = []
    for before, after, proofs in _gaps(window, unexplained):
        end_ms = next((start.ms for start in starts if start.ms > after.ms), window.now + 1)
        left = [one for one in unexplained if not (after.ms <= one.event.ms < end_ms and _follows_from_a_gap(one))]
        found.append(_gap(window, before, after, proofs, len(unexplained) - len(left)))
        unexplained = left
    groups = grouped(unexplained, _inconsistency_key)
    return found + [_inconsistency(window, group) for group in groups.values()]


def _inconsistency_key(one: Inconsistency) -> tuple[str, str]:
    return one.kind, "" if one.kind == "accounting-mismatch" else template(one.summary)


def _follows_from_a_gap(inconsistency: Inconsistency) -> bool:
    return inconsistency.kind == "accounting-mismatch" or _OUT_OF_STEP in inconsistency.summary


def _inconsistency(window: Window, group: list[Inconsistency]) -> Finding:
    first, last = group[0], group[-1]
    summary = sentence(f"At {window.clock(first.event.ms)}: {first.summary}")
    finding = Finding(first.kind, first.event, first.subject, summary, last.event.ms, len(group), cited=[first.event])
    if len(group) > 1:
        subjects = listing(one.subject for one in group if one.subject)
        until = window.clock(last.event.ms)
        finding.details.append(f"There are {len(group):,} like it, until {until}{', for ' * bool(subjects)}{subjects}.")
    if first.kind == "accounting-mismatch" and "less than nothing" not in first.summary:
        finding.details.append("Either the RM's books are wrong, or lines are missing from the log.")
    known = first.subject and first.kind == "illegal-transition"
    finding.next.append(["history", first.subject or ""] if known else ["state", "--at", f"@{first.event.seq}"])
    return finding


def _gaps(window: Window, unexplained: list[Inconsistency]) -> list[tuple[AnyEvent, AnyEvent, list[AnyEvent]]]:
    """An idle RM is silent too, so a silence counts only if things come out of it that never went in."""
    skipped = [one.event for one in unexplained if _OUT_OF_STEP in one.summary]
    proofs = _without_beginning(window) + (skipped if len({event.subject for event in skipped}) > 2 else [])
    gaps: list[tuple[AnyEvent, AnyEvent, list[AnyEvent]]] = []
    for proof in sorted((event for event in proofs if event.ms >= window.from_ms), key=lambda event: event.ms):
        if gaps and (proof.ms - gaps[-1][2][-1].ms < 30 * SHORTEST_GAP_MS or len(gaps) == _MOST_GAPS):
            gaps[-1][2].append(proof)
            continue
        step = window.reader.step_of(proof.seq) or 0
        silences = pairwise(window.reader.events(max(step - _LOOK_BACK, 0), step))
        began = _last_sign(window, proof)
        longest = max((pair for pair in silences if pair[0].ms >= began), key=lambda p: p[1].ms - p[0].ms, default=None)
        if longest and longest[1].ms - longest[0].ms >= SHORTEST_GAP_MS:
            gaps.append((*longest, [proof]))
    return gaps


def _last_sign(window: Window, proof: AnyEvent) -> int:
    """The gap lies after the last change of the same thing, and after the RM's start."""
    changes = [event.ms for event in window.find(proof.type, about=proof.subject, to_ms=proof.ms - 1)]
    return max([0, *changes, *(start.ms for start in window.every(facts.RM_STARTED) if start.ms <= proof.ms)])


def _without_beginning(window: Window) -> list[AnyEvent]:
    """The first changes of things whose beginning is missing, although the RM's start is not."""
    starts = window.every(facts.RM_STARTED)
    if not starts:
        return []
    firsts: dict[str, AnyEvent] = {subject: changes[0] for subject, changes in reversed(window.state_changes.items())}
    sql = "SELECT id FROM containers WHERE started IS NULL AND state IN ('RUNNING', 'COMPLETED') LIMIT ?"
    for row in window.reader.rows(sql, _MOST_UNSTARTED):
        firsts[row["id"]] = next(iter(window.events(row["id"], facts.CONTAINER_STATE)), starts[0])
    return [event for event in firsts.values() if event.data.get("old", "NEW") != "NEW" and event.ms > starts[0].ms]


def _gap(window: Window, before: AnyEvent, after: AnyEvent, proofs: list[AnyEvent], explained: int) -> Finding:
    silence = f"{duration(after.ms - before.ms)}, {window.span(before.ms, after.ms)}"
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
