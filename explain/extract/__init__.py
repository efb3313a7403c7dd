"""Cuts a window into a store of its own, which with stand-ins for its names can be given to anyone."""

from pathlib import Path
from typing import TypedDict

from clew.events.errors import ClewError
from clew.events.text.times import utc_text
from clew.replay.opening import reading
from clew.replay.when import When
from clew.replay.windows import read_window
from clew.replay.writing.cutting import Window
from clew.replay.writing.recorder import recording
from clew.replay.writing.worker_projector import projector_for
from clew.store.connection import create_blank, files_of


class Extract(TypedDict):
    """What `clew extract --json` prints. Times are in UTC."""

    store: str
    first: str | None
    last: str | None
    zone: str
    events: int
    digest: str
    redacted: bool
    stand_ins: dict[str, str]  # The name behind each. They are in no file.
    note: str | None


def extract(path: Path, out: Path, start: When = None, end: When = None, redact: bool = False) -> Extract:
    """On any error `out` is not left behind."""
    with reading(path) as reader:
        span = read_window(reader, start, end)
        if out.is_symlink() or not create_blank(out, [path]):
            raise ClewError(f"{out} exists, and extract never overwrites; name a new file")
        try:
            to_ms = span.to_ms if end is not None else max(span.to_ms, reader.last_text_ms())
            with projector_for(reader.step_at(ms=to_ms) - reader.step_at(ms=span.from_ms)) as projector:
                window, redaction = Window(reader, span.from_ms, to_ms), None
                if redact:
                    from clew.explain.extract.redaction import Redaction

                    redaction = Redaction(reader, window)
                with recording(out, reader.source, reader.zone, [path], at_once=True, projector=projector) as recorder:
                    window.write(recorder, rewriting=redaction)
                    if redact or reader.is_redacted:
                        recorder.reader.connection.execute("INSERT INTO meta VALUES ('redacted', '1')")
        except BaseException:
            for file in files_of(out):
                file.unlink(missing_ok=True)
            raise
    with reading(out) as reader:
        return Extract(
            store=str(out),
            first=utc_text(span.from_ms),
            last=utc_text(to_ms),
            zone=reader.zone,
            events=reader.last_seq(),
            digest=reader.digest(),
            redacted=reader.is_redacted,
            stand_ins=redaction.names.used() if redaction else {},
            note=span.note,
        )
