"""Settings from `--conf`. They are one event, with no text, which is kept first in replay order."""

from clew.events.errors import ClewError
from clew.events.facts import SETTINGS_CHANGED
from clew.events.shapes import draft, is_a
from clew.replay.writing.recorder import Recorder
from clew.store.log import encode


def put_first(recorder: Recorder, given: dict[str, str], coming_ms: int | None = None) -> None:
    """Adds to the settings that are stored, and dates them at the log's start.

    `coming_ms` is the time of an event that is about to be appended.
    """
    reader = recorder.reader
    last = reader.last_without_text()
    stored = last if last and is_a(last, SETTINGS_CHANGED) else None
    changes = (stored.data["changes"] if stored else {}) | given
    if not changes:
        return
    from clew.core.config.names_read import only_read

    if not (changes := only_read(changes)):
        return
    firsts = [seq for run in recorder.log.runs()[:2] for seq in range(run.seq, run.seq + min(run.length, 2))]
    times = [event.ms for event in map(reader.event, firsts) if event and not (stored and event.seq == stored.seq)]
    start_ms = min([*times, *filter(None, [coming_ms])], default=None)
    if start_ms is None:
        if not stored:
            raise ClewError("--conf needs a log with events for the settings to hold for; import both together")
        start_ms = stored.ms
    if stored and (stored.seq, stored.ms, stored.data["changes"]) == (firsts[0], start_ms, changes):
        return
    if stored:
        recorder.withdraw([stored.seq])
    settings = draft(SETTINGS_CHANGED, None, {"changes": dict(sorted(changes.items()))})
    recorder.append(encode([(start_ms, 0, *settings, None, None)]), None, after=0)
