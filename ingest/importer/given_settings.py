"""Settings from `--conf`. They are one event, with no text, which is kept first in replay order."""

from clew.events.errors import ClewError
from clew.events.shapes import Event
from clew.replay.recorder import Recorder
from clew.store.log import encode


def put_first(recorder: Recorder, given: dict[str, str], coming_ms: int | None = None) -> None:
    """Adds to the settings that are stored, and dates them at the log's start.

    `coming_ms` is the time of an event that is about to be appended.
    """
    reader = recorder.reader
    stored = _stored(recorder)
    changes = (stored.data["changes"] if stored else {}) | given
    if not changes:
        return
    firsts = [seq for run in recorder.log.runs()[:2] for seq in range(run.seq, run.seq + min(run.length, 2))]
    times = [event.ms for event in map(reader.event, firsts) if event and event != stored]
    start_ms = min([*times, *filter(None, [coming_ms])], default=None)
    if start_ms is None:
        if not stored:
            raise ClewError("--conf needs a log with events for the settings to hold for; import both together")
        start_ms = stored.ms
    if stored and (stored.seq, stored.ms, stored.data["changes"]) == (firsts[0], start_ms, changes):
        return
    if stored:
        recorder.withdraw([stored.seq])
    data = {"changes": dict(sorted(changes.items()))}
    recorder.append(encode([(start_ms, 0, "settings.changed", None, data, None, None)]), None, after=0)


def _stored(recorder: Recorder) -> Event | None:
    seq = recorder.reader.value("SELECT max(first_seq) FROM placements WHERE text IS NULL")
    event = recorder.reader.event(seq) if seq else None
    return event if event and event.type == "settings.changed" else None
