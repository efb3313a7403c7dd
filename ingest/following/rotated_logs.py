"""Imports the rotated files that hold what was written to a followed log while nobody read it."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from clew.ingest.files.inputs import printable
from clew.ingest.files.rotation import is_rotated_name, rotated_files
from clew.ingest.files.tails import Version
from clew.ingest.following.lost_lines import mark_lost_lines
from clew.ingest.importer.breaks import JITTER_MS
from clew.ingest.importer.importing import Import
from clew.ingest.importer.reading import reader_of
from clew.ingest.importer.survey import Log, survey
from clew.ingest.importer.zones import offset_at
from clew.replay.when import zone_named

MOST_ROTATED_FILES = 10_000


class RotatedLogs:
    def __init__(self, started: Import, is_open: Callable[[Version], bool]) -> None:
        self._started, self._is_open = started, is_open
        self.finished = deque[Version](maxlen=MOST_ROTATED_FILES)
        """The files that were read to their ends, under any name."""
        self._surveyed = deque[Version](maxlen=MOST_ROTATED_FILES)

    def resume(self, path: str, given: Sequence[Log]) -> None:
        """Goes on from where the store's log ends. `given` are the logs that are about to be imported anyway."""
        texts = [text for text in self._started.recorder.reader.texts() if text.last_ms is not None]
        own = [text for text in texts if _is_of(path, text.source)]
        since_ms = max((text.last_ms or 0 for text in own or texts), default=None)
        if since_ms is None or any(_is_of(path, log.name) and self._first_ms(log) <= since_ms for log in given):
            return
        if not self.finish(path, since_ms, is_cut_off=True) and own:
            reason = f"The file that was {printable(Path(path).name)} when following stopped is gone."
            mark_lost_lines(self._started.recorder, printable(path), since_ms, reason)

    def finish(self, path: str, since_ms: int, is_cut_off: bool) -> bool:
        """Imports those that begin after `since_ms`. Tells whether the rest of a file that was cut off was found."""
        started = self._started
        with rotated_files(path, self._is_new) as versions:
            self._surveyed.extend(versions.values())
            logs, _ = survey(versions, started.options.encoding, lambda _: None)
            earlier = [log for log in logs if not log.saved and self._first_ms(log) <= since_ms]
            rest = [max(earlier, key=self._first_ms)] if is_cut_off and earlier else []
            chosen = [log for log in logs if log in rest or self._first_ms(log, last_pass=True) >= since_ms - JITTER_MS]
            if chosen:
                started.keep_as_private_as([Path(log.input.name) for log in chosen])
                with reader_of(chosen) as read:
                    started.add_logs(chosen, read, from_ms=since_ms - JITTER_MS)
                self.finished.extend(versions[log.input] for log in chosen)
        return bool(rest) and started.summary.last_ms_of(rest[0].source) >= since_ms

    def _is_new(self, version: Version) -> bool:
        return not self._is_open(version) and version not in self._surveyed and version not in self.finished

    def _first_ms(self, log: Log, last_pass: bool = False) -> int:
        if log.stated_offset_ms is not None:
            return log.span[0]
        offset = offset_at(zone_named(self._started.zone.name), log.span[0])
        return log.span[0] - offset.ms + offset.repeat_ms * last_pass


def _is_of(path: str, source: str) -> bool:
    log, name = printable(Path(path).name), Path(source).name
    return name == log or is_rotated_name(name, log)
