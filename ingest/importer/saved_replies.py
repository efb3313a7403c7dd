"""The part of an import that is no log: replies of the RM that were saved to files."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from os import fsdecode
from pathlib import Path
from typing import IO

from clew.ingest.files.limits import UnreadableFileError
from clew.ingest.files.unpacking import Unpacking
from clew.ingest.importer.summary import Summary
from clew.ingest.importer.survey import Log, Skipped
from clew.ingest.live import saved
from clew.ingest.live.polls import Poll, Silence
from clew.ingest.live.storing import Series, is_covered
from clew.replay.when import zone_named
from clew.replay.writing.recorder import Recorder


def add_saved(recorder: Recorder, summary: Summary, files: list[Log], encoding: str) -> None:
    replies: list[saved.SavedReply] = []
    for file in files:
        try:
            with _opened(file, summary) as stream:
                if file.saved == "reply":
                    reply = saved.read_reply(stream, file.name, encoding)
                    replies.append(saved.SavedReply(file.name, reply, _ms(file)))
                elif file.saved == "capture":
                    _add(recorder, summary, saved.read_capture(stream, file.name, summary.warn))
                else:
                    zone = zone_named(recorder.reader.zone)
                    for poll in saved.read_client_output(stream, file.name, encoding, zone):
                        _add(recorder, summary, [poll])
        except UnreadableFileError as error:
            if file.input.named and not file.route:
                raise
            summary.skipped.append(Skipped(error.name, error.reason))
    for poll in saved.polls_of(replies):
        _add(recorder, summary, [poll])


@contextmanager
def _opened(file: Log, summary: Summary) -> Iterator[IO[bytes]]:
    with file.input.open() as opened:
        members = Unpacking(opened, file.input.name, summary.warn).members([file.route])
        with closing(members):
            yield next(members).stream


def _ms(file: Log) -> int:
    location = file.input.location
    return round(1000 * (Path(fsdecode(location)).stat().st_mtime if isinstance(location, bytes) else time.time()))


def _add(recorder: Recorder, summary: Summary, polls: Iterable[Poll | Silence]) -> None:
    series = Series()
    for poll in polls:
        ms = poll.answered_ms
        if is_covered(recorder, poll.source, ms):
            events = 0
        elif isinstance(poll, Poll):
            events = series.add(recorder, poll)
        else:
            events = series.fail(recorder, *poll)
        summary.count(poll.source, (ms, ms), 1, events)
