"""Marks where a followed log has lost lines, and takes the mark back when a file with those lines is imported."""

from clew.events.gap_facts import LOG_GAP
from clew.events.shapes import draft
from clew.ingest.importer.stored import Note, StoredRecords
from clew.replay.writing.recorder import Recorder
from clew.store.log import encode
from clew.store.packing import pack_text


def mark_lost_lines(recorder: Recorder, source: str, after_ms: int, reason: str) -> None:
    """The mark has a text of its own, by which later records find their places around it."""
    stored = StoredRecords(recorder)
    if all(stored.note(text).is_of_log for text in recorder.reader.texts(after_ms, after_ms)):
        after = recorder.log.last_before(after_ms + 1)
        note = Note(after_ms, after_ms, is_of_log=False).as_text()
        text = recorder.add_text(source, pack_text(reason), 1, after_ms, after_ms, note)
        recorder.append(encode([(after_ms, 0, *draft(LOG_GAP, None, {"reason": reason}), None, 1)]), text, after)


def withdraw_filled_marks(recorder: Recorder) -> None:
    """A file that began before a mark and goes on after it is the one that was lost."""
    stored = StoredRecords(recorder)
    notes = {text: stored.note(text) for text in recorder.reader.texts()}
    for mark, ms in [(text, note.first_ms) for text, note in notes.items() if not note.is_of_log]:
        is_filled = any(text.id > mark.id and note.first_ms <= ms < (text.last_ms or 0) for text, note in notes.items())
        if is_filled and (seqs := [one.seq for one in recorder.log.events_between(ms, ms) if one.text == mark.id]):
            recorder.withdraw(seqs)
