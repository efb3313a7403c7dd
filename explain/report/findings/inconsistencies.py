"""Where the log and clew's model of it disagree, and where lines are missing."""

from typing import NamedTuple

from clew.events.shapes import AnyEvent
from clew.explain.grouping import grouped, template
from clew.explain.report.finding import Finding
from clew.explain.report.window import Window
from clew.explain.wording import listing, sentence
from clew.replay.gaps import Gap


class Inconsistency(NamedTuple):
    event: AnyEvent
    kind: str
    subject: str | None
    summary: str


def findings(window: Window) -> list[Finding]:
    reader = window.reader
    rows = reader.rows("SELECT seq, kind, subject, summary FROM findings WHERE time >= ?", window.start)
    unexplained = [
        Inconsistency(event, row["kind"], row["subject"], row["summary"])
        for row in rows
        if (event := reader.event(row["seq"]))
    ]
    groups = grouped(unexplained, _inconsistency_key)
    gaps = [gap for gap in window.gaps if gap.to_ms is None or gap.to_ms >= window.from_ms]
    return [
        *(one for gap in gaps for one in _gap(window, gap)),
        *(_inconsistency(window, one) for one in groups.values()),
    ]


def _inconsistency_key(one: Inconsistency) -> tuple[str, str]:
    return one.kind, "" if one.kind == "accounting-mismatch" else template(one.summary)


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


def _gap(window: Window, gap: Gap) -> list[Finding]:
    before, proof = window.reader.event(gap.before_seq), window.reader.event(gap.proof_seq)
    if before is None:
        return []
    span = f"from {window.clock(gap.from_ms)} on" if gap.to_ms is None else window.span(gap.from_ms, gap.to_ms)
    finding = Finding("log-gap", before, gap.subject, f"Lines are missing {span}. {gap.reason}", gap.to_ms)
    finding.cited = [before, proof] if proof else [before]
    finding.details.append("What happened then is unknown. Import the file that covers that time, if there is one.")
    finding.next += [["history", gap.subject]] if gap.subject else []
    return [finding]
