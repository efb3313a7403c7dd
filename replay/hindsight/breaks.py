"""Decides what the signs of missing lines mean: a filter such as grep, or gaps, and where those are.

An idle RM is silent too, so a silence is a gap only if things come out of it that never went in.
"""

from collections.abc import Iterator
from heapq import nlargest
from itertools import pairwise
from typing import NamedTuple

from clew.core.lifecycles import APP
from clew.core.state.cluster import Cluster
from clew.core.state.hindsight import Gap, Proof, Sightings
from clew.events import facts, log_facts
from clew.events.gap_facts import LOG_GAP
from clew.events.ids import owners_of_container
from clew.store.derived import marks
from clew.store.reader import END, EncodedEvent, Reader
from clew.store.search import Having

LINES_OF_THE_RM = frozenset(
    kind for module in (facts, log_facts) for name, kind in vars(module).items() if name.isupper() and "." in str(kind)
) - {facts.SETTINGS_CHANGED}
"""The types that show that the RM's log goes on. Settings can come from a file, and other events from other sources."""

_NO_NEWS_OF_THE_RM = ("nm.", "poll.began", "poll.failed", LOG_GAP)
_STATE_CHANGES: dict[str, str] = {
    "container": facts.CONTAINER_STATE,
    "appattempt": facts.ATTEMPT_STATE,
    "application": facts.APP_STATE,
}
_BEGINNINGS = (log_facts.CONTAINER_ASSIGNED, log_facts.CONTAINER_CHARGED, facts.APP_SUBMITTED)

_BRIEF = ("NEW_SAVING", "SUBMITTED", "ALLOCATED_SAVING", "FINAL_SAVING", "KILLING")

_LONG_SILENCE_MS, _HINTED_SILENCE_MS, _SHORT_SILENCE_MS = 20_000, 10_000, 2_000
_MANY_SUBJECTS = 3
_LOOK_BACK, _LOOK_BACK_FROM_HINT = 50_000, 200
_SILENCES_TRIED = 20
_SUBMISSION_MS = 5_000
"""By how much the time of a submission, as its summary gives it, may differ from that of its first line."""
_GRANTS_WITHOUT_TOTALS = 3


class _Silence(NamedTuple):
    step: int
    before: EncodedEvent
    end_step: int
    after: EncodedEvent

    @property
    def length_ms(self) -> int:
        return self.after[1] - self.before[1]


def first_step(reader: Reader) -> int | None:
    """That of the RM's first line."""
    return next((step for step, event in enumerate(reader.encoded_events(), 1) if event[2] in LINES_OF_THE_RM), None)


def is_filtered(reader: Reader, cluster: Cluster, first: Sightings | None) -> bool:
    """A gap drops every line of a time, and a filter every line of a kind."""
    proofs = cluster.lookahead.proofs if cluster.lookahead else []
    if (recovered := next((one for one in proofs if one.kind == "recovered"), None)) and not _spans_files(
        reader, recovered
    ):
        return True
    if first and first.has_counts and not first.has_totals and first.grants >= _GRANTS_WITHOUT_TOTALS:
        return first.submissions + len(first.apps) == 1  # The totals that follow each grant name no application.
    skipped = {(_state_change(proof.subject or ""), proof.old or ""): proof for proof in proofs if proof.old}
    return any(
        not reader.find(Having(kind, "new", [state]), to_step=cluster.step, limit=1) and not _spans_files(reader, proof)
        for (kind, state), proof in skipped.items()
    )


def _spans_files(reader: Reader, proof: Proof) -> bool:
    return any(_is_between_files(reader, one) for one in _silences(reader, proof, proof.from_ms, _LOOK_BACK))


def _state_change(subject: str) -> str:
    return facts.NODE_STATE if ":" in subject else _STATE_CHANGES.get(subject.partition("_")[0], facts.NODE_STATE)


def find_gaps(reader: Reader, cluster: Cluster, first_ms: int) -> list[Gap]:
    noted = cluster.lookahead.proofs if cluster.lookahead else []
    gaps: list[Gap] = []
    for proof in noted:
        if proof.kind == "stated" and not (gaps and proof.step < (gaps[-1].end_step or END)):
            gaps.append(_stated_gap(reader, proof, cluster.step))
    checked = (_checked(reader, proof, first_ms) for proof in noted if proof.kind != "stated")
    waiting = sorted(
        [*filter(None, checked), *_cut_short(reader, cluster.step)],
        key=lambda proof: (proof.kind == "hint", proof.step),
    )
    while waiting := [proof for proof in waiting if not any(_explains(gap, proof) for gap in gaps)]:
        first = waiting[0]
        together = [one for one in waiting if one is first or (one.kind != "hint" and one.from_ms < first.to_ms)]
        if gap := _gap_behind(reader, together) or _gap_behind(reader, [first]):
            gaps.append(gap)
        waiting = waiting[1:] if gap else [one for one in waiting if not any(one is other for other in together)]
    return sorted(set(gaps), key=lambda gap: gap.step)


def _stated_gap(reader: Reader, proof: Proof, last_step: int) -> Gap:
    later = enumerate(reader.encoded_events(proof.step, last_step), proof.step + 1)
    end = next(((step, *event[:2]) for step, event in later if not event[2].startswith(_NO_NEWS_OF_THE_RM)), None)
    end_step, after_seq, to_ms = end or (None, None, None)
    event = reader.event(proof.seq)
    reason = event.data["reason"] if event else ""
    return Gap(proof.step, proof.seq, proof.from_ms, end_step, after_seq, to_ms, reason, proof.seq, None)


def _checked(reader: Reader, proof: Proof, first_ms: int) -> Proof | None:
    """A beginning is missing only if the subject has no line of it at all. The gap lies before its first line."""
    if proof.kind == "restored":
        return _checked_recovery(reader, proof)
    if proof.kind != "unborn":
        return proof
    is_submission = proof.from_ms == proof.to_ms
    if proof.from_ms < first_ms + _SUBMISSION_MS * is_submission:  # A poll can date an attempt before the log.
        return None
    earlier = reader.find(about=proof.subject, to_step=proof.step, limit=50)
    lines = [event for event in earlier if event.type in LINES_OF_THE_RM]
    if not lines or any(event.type in _BEGINNINGS or event.data.get("old") == "NEW" for event in lines):
        return None
    to_ms = min(lines[0].ms, proof.to_ms)
    if is_submission and (following := reader.find(*LINES_OF_THE_RM, from_ms=to_ms, to_step=proof.step, limit=1)):
        lines = following
    return Proof("unborn", reader.step_of(lines[0].seq) or 0, proof.seq, proof.subject, proof.from_ms, to_ms)


def _checked_recovery(reader: Reader, proof: Proof) -> Proof | None:
    """A new RM finds a container that was never granted, or the end of an application that never ended."""
    subject, start = proof.subject or "", reader.latest(facts.RM_STARTED, about="", to_step=proof.step)
    if start is None:
        return None
    step = reader.step_of(start.seq) or 0
    if subject.startswith("container_"):
        sign = reader.latest(
            Having(facts.APP_STATE, "new", ["NEW_SAVING"]), about=owners_of_container(subject)[0], to_step=step
        )
        sign = None if reader.find(about=subject, to_step=step, limit=1) else sign
    else:
        sign = reader.latest(Having(facts.APP_STATE, "old", APP.stated), about=subject, to_step=step)
        sign = sign if sign and sign.data["new"] in ("ACCEPTED", "RUNNING") else None
    return sign and Proof("hint", step, proof.seq, subject, sign.ms, start.ms)


def _cut_short(reader: Reader, last_step: int) -> Iterator[Proof]:
    """A file ends while something is in a state that lasts milliseconds, and no later file takes it out of that."""
    for seq in marks.first_seqs_of_files(reader):
        step = reader.step_of(seq) or END
        if step > last_step:
            continue
        *before, after = reader.events(max(0, step - _LOOK_BACK_FROM_HINT), step)
        changes = {event.subject: event for event in before if event.type in (facts.APP_STATE, facts.ATTEMPT_STATE)}
        for subject, event in changes.items():
            if event.data["new"] in _BRIEF and not reader.find(
                Having(event.type, "old", [event.data["new"]]), about=subject, after_step=step - 1, to_step=last_step
            ):
                is_restart = after.type in (log_facts.RM_LAUNCHED, log_facts.RM_STANDBY, facts.RM_STARTED)
                if before[-1].ms - event.ms < _SHORT_SILENCE_MS and not is_restart:
                    yield Proof("hint", step, event.seq, subject, event.ms, after.ms)


def _explains(gap: Gap, proof: Proof) -> bool:
    return gap.step < proof.step and proof.from_ms <= (gap.to_ms or END)


def _gap_behind(reader: Reader, proofs: list[Proof]) -> Gap | None:
    """One between two files is the likeliest, and needs the least proof. Otherwise it is the longest silence."""
    first = proofs[0]
    is_hint = first.kind == "hint"
    from_ms = max(proof.from_ms for proof in proofs)
    silences = _silences(reader, first, from_ms, _LOOK_BACK_FROM_HINT if is_hint and not from_ms else _LOOK_BACK)
    subjects = len({proof.subject for proof in proofs})
    is_certain = subjects >= _MANY_SUBJECTS
    shortest_ms = _HINTED_SILENCE_MS if is_hint else _SHORT_SILENCE_MS
    found = next((one for one in silences if _is_between_files(reader, one, shortest_ms)), None)
    if found is None and silences and not is_hint and (is_certain or any(one.kind == "unborn" for one in proofs)):
        found = silences[0] if is_certain or silences[0].length_ms >= _LONG_SILENCE_MS else None
    if found is None:
        return None
    if is_hint:
        reason = "One file ends there and another begins, and the second does not go on from the first."
    else:
        others = ", and on other ids too," if subjects > 1 else ""
        reason = f"Later lines on {first.subject}{others} refer to changes that no line shows."
    (before_seq, from_ms), (after_seq, to_ms) = found.before[:2], found.after[:2]
    return Gap(found.step, before_seq, from_ms, found.end_step, after_seq, to_ms, reason, first.seq, first.subject)


def _silences(reader: Reader, proof: Proof, from_ms: int, look_back: int) -> list[_Silence]:
    """The longest that can hold what the proof lacks, longest first."""
    start = max(0, proof.step - look_back, reader.step_at(proof.step, from_ms - 1) - _LOOK_BACK_FROM_HINT)
    events = enumerate(reader.encoded_events(start, proof.step), start + 1)
    lines = ((step, event) for step, event in events if event[2] in LINES_OF_THE_RM)
    silences = (
        _Silence(*one, *other)
        for one, other in pairwise(lines)
        if other[1][1] - one[1][1] >= _SHORT_SILENCE_MS and other[1][1] > from_ms
    )
    return nlargest(_SILENCES_TRIED, silences, key=lambda one: one.length_ms)


def _is_between_files(reader: Reader, silence: _Silence, shortest_ms: int = _SHORT_SILENCE_MS) -> bool:
    before, after = reader.text_of(silence.before[0]), reader.text_of(silence.after[0])
    if before is None or after is None or after.first_line != 1:
        return False
    return (after.first_ms or 0) - (before.last_ms or END) >= shortest_ms
