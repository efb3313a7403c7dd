"""One thing's events, with those of what belongs to it, as a timeline."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE
from clew.events import commands, rm_facts
from clew.events.shapes import Data, Event
from clew.events.text.times import utc_text
from clew.replay.evidence import evidence
from clew.replay.histories.related_events import containers_of, events_of, subjects_of
from clew.replay.histories.sentences import as_sentence
from clew.replay.names import Thing
from clew.replay.wording import STATE_CHANGES, summarise
from clew.store.reader import Reader
from clew.store.search import AMONG, as_json

ROUTINE = {
    commands.NODE_HEARTBEAT: (),
    rm_facts.SCHEDULER_SEARCHED: (),
    commands.AM_ALLOCATE: ("ask", "release", "resize", "blacklist", "unblacklist", "note"),
    rm_facts.AM_ANSWERED: ("completed",),
}
"""Events that come every second or so, unless they have these fields. A run that led to nothing is one entry."""

_FINAL = {"application": APP.final, "appattempt": ATTEMPT.final, "container": CONTAINER.final}


@dataclass(slots=True)
class Entry:
    event: Event
    subject: str | None
    old_state: str | None = None
    new_state: str | None = None
    inferred: bool = False  # The event does not state this change, but implies it.
    lasted_ms: int | None = None  # How long the new state held; None if nothing follows a final one.
    ongoing: bool = False  # The state still held at the end of the log.
    routine: bool = False
    count: int = 1  # How many routine events this one stands for.
    last_ms: int | None = None  # The time of the last of them.
    findings: list[str] = field(default_factory=list)


def history(reader: Reader, thing: Thing, containers: bool = False, texts: bool = True) -> Data:
    rows = [entry_row(reader, entry, texts) for entry in timeline(reader, thing, containers)]
    left_out = 0 if containers else len(containers_of(reader, thing) - subjects_of(reader, thing))
    return {"id": thing.id, "kind": thing.kind, "containers_left_out": left_out, "events": rows}


def timeline(reader: Reader, thing: Thing, containers: bool = False, folded: bool = True) -> list[Entry]:
    subjects = subjects_of(reader, thing) | (containers_of(reader, thing) if containers else set())
    entries = [_entry(event) for event in events_of(reader, thing, subjects)]
    if implied := _implied(reader, subjects):
        entries = sorted(entries + implied, key=lambda entry: reader.step_of(entry.event.seq) or 0)
    _attach_findings(reader, entries, subjects)
    _time_states(entries, (reader.span() or (0, 0))[1], subjects)
    _mark_routine(entries)
    return _fold_routine(entries) if folded else entries


def entry_row(reader: Reader, entry: Entry, text: bool = True) -> Data:
    """Without `text` it need not unpack the log's record, which is most of the cost."""
    event = entry.event
    row = event_row(reader, event, text)
    if entry.inferred:
        row["summary"] = row["sentence"] = f"{entry.old_state or '?'} → {entry.new_state}, inferred"
    return row | {
        "subject": entry.subject,
        "old_state": entry.old_state,
        "new_state": entry.new_state,
        "lasted_ms": entry.lasted_ms,
        "ongoing": entry.ongoing,
        "count": entry.count,
        "until": utc_text(entry.last_ms),
        "findings": entry.findings,
    }


def event_row(reader: Reader, event: Event, text: bool = True) -> Data:
    """The columns of `events`, with a `summary` of the data, a `sentence`, and the `text` behind it."""
    row: Data = {"seq": event.seq, "time": utc_text(event.ms), "type": event.type, "subject": event.subject}
    row |= {"summary": summarise(event), "sentence": as_sentence(event), "data": {**event.data}, "cause": event.cause}
    if text:
        return {**row, **evidence(reader, event)}
    block = reader.text_of(event.seq)
    return row | {"source": block and block.source, "line": reader.line_of(event.seq)}


def _entry(event: Event) -> Entry:
    if event.type in STATE_CHANGES:
        return Entry(event, event.subject, event.data["old"], event.data["new"])
    return Entry(event, event.subject)


def _implied(reader: Reader, subjects: Collection[str]) -> list[Entry]:
    sql = f"SELECT seq, subject, old_state, new_state FROM main.inferred_transitions WHERE subject {AMONG}"
    rows = reader.connection.execute(sql, (as_json(subjects),)).fetchall()
    return [Entry(event, subject, old, new, True) for seq, subject, old, new in rows if (event := reader.event(seq))]


def _attach_findings(reader: Reader, entries: list[Entry], subjects: Collection[str]) -> None:
    by_seq = defaultdict(list)
    sql = f"SELECT seq, summary FROM main.findings WHERE subject {AMONG}"
    for seq, summary in reader.connection.execute(sql, (as_json(subjects),)):
        by_seq[seq].append(summary)
    for entry in entries:
        entry.findings = by_seq.pop(entry.event.seq, [])


def _time_states(entries: list[Entry], end_ms: int, subjects: Collection[str]) -> None:
    latest: dict[str, Entry] = {}
    for entry in entries:
        if entry.new_state and entry.subject and entry.subject in subjects:
            if earlier := latest.get(entry.subject):
                earlier.lasted_ms = max(entry.event.ms - earlier.event.ms, 0)
            latest[entry.subject] = entry
    for subject, entry in latest.items():
        if entry.new_state not in _FINAL.get(subject.partition("_")[0], NODE.final):
            entry.lasted_ms, entry.ongoing = end_ms - entry.event.ms, True


def _mark_routine(entries: list[Entry]) -> None:
    causes = set()
    for entry in reversed(entries):
        event = entry.event
        is_idle = event.type in ROUTINE and not any(event.data.get(name) for name in ROUTINE[event.type])
        entry.routine = is_idle and not entry.findings and event.seq not in causes
        if not entry.routine:
            causes.add(event.cause)


def _fold_routine(entries: list[Entry]) -> list[Entry]:
    kept: list[Entry] = []
    for entry in entries:
        if entry.routine and kept and kept[-1].routine:
            kept[-1].count, kept[-1].last_ms = kept[-1].count + 1, entry.event.ms
        else:
            kept.append(entry)
    return kept
