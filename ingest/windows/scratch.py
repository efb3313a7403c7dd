"""The step that logs and archives share: from a scratch store to the one that was asked for."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from clew.events.errors import ClewError
from clew.events.text.times import utc_text
from clew.ingest.importer.importing import Import
from clew.replay.hindsight.review import review
from clew.replay.opening import reading
from clew.replay.when import When, local_text, parse_time
from clew.replay.writing.cutting import Window
from clew.replay.writing.projector import SNAPSHOT_EVERY, Projector
from clew.store.reader import END, Reader

DAY_MS = 86_400_000


class Bounds(NamedTuple):
    from_ms: int
    to_ms: int
    warnings: list[str]


class MarksOnly(Projector):
    """For a scratch store whose window begins near its start. The cut needs hindsight, but no snapshot and no table."""

    def snapshot_if_due(self) -> None:
        self.cluster.outbox.clear()
        self.cluster.keeps_rows = False
        self.cluster.history_holds_for, self.snapshot_due = (), self.cluster.step + SNAPSHOT_EVERY

    def use_hindsight(self, log: Reader, to_step: int = END, unchanged_step: int = END) -> None:
        review(log, log, self.cluster, self.cluster.step)

    def finish(self) -> None:
        pass


@contextmanager
def scratch_path() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="clew-") as folder:
        yield Path(folder, "scratch.db")


def bounds(since: When, until: When, zone: str, extent: tuple[int, int], whole: str) -> Bounds:
    """Before there is a store to ask. `whole` is what has that extent, such as "archive"."""
    first_ms, last_ms = extent
    from_ms = first_ms if since in (None, "start") else parse_time(since or "", zone, extent)
    # A time of day for the end is the first one after the start.
    to_ms = last_ms if until in (None, "end") else parse_time(until or "", zone, (from_ms, from_ms + DAY_MS - 1))
    held = f"the {whole} holds {local_text(first_ms, zone)} to {local_text(last_ms, zone)} {zone}"
    if from_ms > last_ms or to_ms < first_ms:
        raise ClewError(f"the window is outside the {whole}: {held}")
    if from_ms > to_ms:
        raise ClewError(f"--from, {local_text(from_ms, zone)}, is after --to, {local_text(to_ms, zone)}; {held}")
    warnings = [f"part of the window is outside the {whole}: {held}"] * (from_ms < first_ms or to_ms > last_ms)
    return Bounds(max(from_ms, first_ms), min(to_ms, last_ms), warnings)


def cut(scratch: Path, started: Import, origin: str, asked: Bounds) -> None:
    """A checkpoint says what is alive, so it cannot follow another history. A window can only be made longer."""
    recorder, name = started.recorder, f"{origin} at {utc_text(asked.from_ms)} UTC"
    with reading(scratch) as reader:
        if not recorder.log.last_seq:
            copied = Window(reader, asked.from_ms, asked.to_ms).write(recorder, name)
        elif recorder.reader.value("SELECT source FROM texts WHERE id = 1") == name:
            copied = Window(reader, recorder.cluster.ms + 1, asked.to_ms).extend(recorder)
        else:
            raise ClewError(
                f"{recorder.reader.path} holds other events; a window needs a new store, or one with the same --from"
            )
    for part in copied:
        started.summary.count(*part)
