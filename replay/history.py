"""One thing's events, with those of what belongs to it, as a timeline."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

import msgspec

from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE
from clew.events.ids import host_and_port, owners_of_container
from clew.events.shapes import Data, Event
from clew.events.times import utc_text
from clew.replay.evidence import evidence
from clew.replay.names import Thing
from clew.replay.wording import STATE_CHANGES, summarise
from clew.store.reader import Reader

ROUTINE = frozenset({"node.heartbeat", "am.allocate"})
"""Events that come every second or so. A run of them that led to nothing in the timeline is one entry."""

_FINAL = {"application": APP.final, "appattempt": ATTEMPT.final, "container": CONTAINER.final}
_AMONG = "IN (SELECT value FROM json_each(?))"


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
    return {"id": thing.id, "kind": thing.kind, "events": rows}


def timeline(reader: Reader, thing: Thing, containers: bool = False, folded: bool = True) -> list[Entry]:
    subjects = _subjects(reader, thing, containers)
    entries = [_entry(event) for event in _events(reader, thing, subjects)]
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
        row["summary"] = f"{entry.old_state or '?'} → {entry.new_state}, inferred"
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
    """The columns of `events`, with a `summary` of the data, and the `text` behind it."""
    row = {"seq": event.seq, "time": utc_text(event.ms), "type": event.type, "subject": event.subject}
    row |= {"summary": summarise(event), "data": event.data, "cause": event.cause}
    if text:
        return row | evidence(reader, event)
    return row | reader.rows("SELECT source, line FROM main.events WHERE seq = ?", event.seq)[0]


def _subjects(reader: Reader, thing: Thing, containers: bool) -> set[str]:
    def column(sql: str) -> set[str]:
        return {value for (value,) in reader.connection.execute(sql, (thing.id,)) if value}

    found = {thing.id}
    if thing.kind in ("app", "attempt"):
        owner = "app" if thing.kind == "app" else "id"
        found |= column(f"SELECT id FROM main.attempts WHERE {owner} = ?")
        found |= column(f"SELECT am_container FROM main.attempts WHERE {owner} = ?")
        held = f"SELECT id FROM main.containers WHERE {thing.kind} = ?"
    elif thing.kind in ("node", "host"):
        nodes = f"SELECT id FROM main.nodes WHERE {'id' if thing.kind == 'node' else 'host'} = ?"
        found |= column(nodes) | {host_and_port(thing.id)[0]}
        held = f"SELECT id FROM main.containers WHERE node IN ({nodes})"
    elif thing.kind == "queue":
        apps = "SELECT id FROM main.apps WHERE instr(queue || '.', ? || '.') = 1"
        held = f"SELECT id FROM main.containers WHERE app IN ({apps})"
    else:
        return found
    return found | column(held) if containers else found


def _events(reader: Reader, thing: Thing, subjects: Collection[str]) -> list[Event]:
    if thing.kind == "queue":
        return _queue_events(reader, thing.id, subjects)
    if thing.kind == "container":
        naming = "subject = ? AND json_extract(data, '$.container') = ?"
        return reader.events_where(f"subject = ? OR {naming}", thing.id, owners_of_container(thing.id)[1], thing.id)
    return reader.events_where(f"subject {_AMONG}", _json(subjects))


def _queue_events(reader: Reader, path: str, subjects: Collection[str]) -> list[Event]:
    """Its own, the changes of its settings, restarts, and the coming and going of its applications."""
    events = reader.events_where(
        f"subject {_AMONG} OR type IN ('rm.started', 'settings.changed', 'app.placed', 'app.moved') "
        f"OR type = 'app.state' AND json_extract(data, '$.new') {_AMONG}",
        *(_json(subjects), _json(APP.final)),
    )
    paths = [path for (path,) in reader.connection.execute("SELECT id FROM main.queues")]
    inside = {one for one in [path, *paths] if f"{one}.".startswith(f"{path}.")}
    names = inside | {one.rpartition(".")[2] for one in inside}  # Old logs name a leaf without its path.
    present: set[str | None] = set()
    kept = []
    for event in events:
        if event.type == "settings.changed":
            if own := _own_settings(event.data["changes"], path, paths):
                kept.append(event._replace(data=event.data | {"changes": own}))
        elif event.type in ("app.placed", "app.moved") and event.data["queue"] in names:
            present.add(event.subject)
            kept.append(event)
        elif event.subject in present or event.subject in subjects or event.type == "rm.started":
            present.discard(event.subject)
            kept.append(event)
    return kept


def _own_settings(changes: Data, path: str, paths: Collection[str]) -> Data:
    prefix = "yarn.scheduler.capacity."
    children = tuple(f"{prefix}{other}." for other in paths if other.rpartition(".")[0] == path)
    own = f"{prefix}{path}."
    return {name: value for name, value in changes.items() if name.startswith(own) and not name.startswith(children)}


def _entry(event: Event) -> Entry:
    if event.type in STATE_CHANGES:
        return Entry(event, event.subject, event.data["old"], event.data["new"])
    return Entry(event, event.subject)


def _implied(reader: Reader, subjects: Collection[str]) -> list[Entry]:
    sql = f"SELECT seq, subject, old_state, new_state FROM main.inferred_transitions WHERE subject {_AMONG}"
    rows = reader.connection.execute(sql, (_json(subjects),)).fetchall()
    return [Entry(event, subject, old, new, True) for seq, subject, old, new in rows if (event := reader.event(seq))]


def _attach_findings(reader: Reader, entries: list[Entry], subjects: Collection[str]) -> None:
    by_seq = defaultdict(list)
    sql = f"SELECT seq, summary FROM main.findings WHERE subject {_AMONG}"
    for seq, summary in reader.connection.execute(sql, (_json(subjects),)):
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
    causes = {entry.event.cause for entry in entries}
    for entry in entries:
        event = entry.event
        asks = event.type == "am.allocate" and any(value for name, value in event.data.items() if name != "app")
        entry.routine = event.type in ROUTINE and not (asks or entry.findings or event.seq in causes)


def _fold_routine(entries: list[Entry]) -> list[Entry]:
    kept: list[Entry] = []
    running: dict[tuple[str, str | None], Entry] = {}
    for entry in entries:
        if not entry.routine:
            running.clear()
            kept.append(entry)
        elif first := running.get((entry.event.type, entry.subject)):
            first.count, first.last_ms = first.count + 1, entry.event.ms
        else:
            running[entry.event.type, entry.subject] = entry
            kept.append(entry)
    return kept


def _json(values: Collection[str]) -> str:
    return msgspec.json.encode(list(values)).decode()
