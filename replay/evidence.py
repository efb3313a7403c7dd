"""An event as people should see it: the record behind it, with its file and line."""

import re
from typing import Any, TypedDict

import msgspec

from clew.events.shapes import Event
from clew.events.text.times import utc_text
from clew.store.reader import Reader

MAX_LINES = 40

NEXT_RECORD = re.compile(r"(?:\d{4}-\d\d-\d\d|\d\d/\d\d/\d\d)[ T]\d\d:\d\d:\d\d|(?:INFO|WARN|ERROR|FATAL|DEBUG)\s")


class Evidence(TypedDict):
    seq: int
    time: str | None
    text: str  # The log's record, or for an event that has none, the event itself.
    source: str | None
    line: int | None


def evidence(reader: Reader, event: Event[Any]) -> Evidence:
    if reader.has_polls and event.type.endswith(".state"):  # One that only a poll saw stands for its observation.
        event = reader.event(event.seq) or event
    text, line = reader.text_of(event.seq), reader.line_of(event.seq)
    record = _record(reader, text.id, line - text.first_line) if text and line else ""
    return {
        "seq": event.seq,
        "time": utc_text(event.ms),
        "text": record or spell(event),
        "source": text.source if text else None,
        "line": line,
    }


def spell(event: Event[Any]) -> str:
    fields = [f"{name}={msgspec.json.encode(value).decode()}" for name, value in event.data.items()]
    return " ".join([event.type, *filter(None, [event.subject]), *fields])


def _record(reader: Reader, text_id: int, index: int) -> str:
    lines = reader.some_lines(text_id, index, MAX_LINES) if index >= 0 else []
    return "\n".join(lines[: record_length(lines, 0)]).rstrip()


def record_length(lines: list[str], index: int) -> int:
    """How many lines are shown of the record that begins there."""
    following = lines[index + 1 : index + MAX_LINES]
    return 1 + next((count for count, line in enumerate(following) if NEXT_RECORD.match(line)), len(following))
