"""The zone in which an import reads its logs' timestamps.

The store's own zone, fixed by its first import, is the one in which times are shown. The two can differ: a log that
proved +01:00 in winter proves +02:00 in summer.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from clew.events.errors import ClewError
from clew.ingest.files.chunks import Chunk
from clew.ingest.importer.batches import Batch
from clew.ingest.importer.rm_records import timed_records
from clew.ingest.importer.stored import StoredRecords
from clew.ingest.importer.survey import Log
from clew.ingest.importer.zones import Offset, ZoneCheck, ZoneEvidence, offset_at, offset_name, spelt
from clew.replay.when import zone_named
from clew.replay.writing.recorder import Recorder
from clew.store.reader import Text

Basis = Literal["given", "store", "epoch times", "timestamps", "assumed"]

_MACHINE_ZONE = Path("/etc/localtime")
_STORED_TEXTS_CONSULTED = 20
_TZ = "--tz and the zone of the RM's machine, such as Europe/Berlin"


class OtherOffsetError(ClewError):
    """The logs proved their offset only after some of them had been read with another."""

    def __init__(self, read_as: str, offset_ms: int) -> None:
        shown = spelt(offset_ms)
        advice = f"repeat with a new store, {_TZ}"
        super().__init__(f"the log was read as {read_as}, but its epoch times now show {shown}; {advice}")
        self.offset_ms = offset_ms


def shown_by(logs: Sequence[Log]) -> tuple[int, Basis] | None:
    """The offset that the logs' beginnings show, if they show one alone."""
    if len(offsets := _witnessed(logs)) == 1:
        return offsets[0], "epoch times"
    stated = [log.stated_offset_ms for log in logs if log.stated_offset_ms is not None]
    return (stated[0], "timestamps") if stated and not offsets else None


def _witnessed(logs: Sequence[Log]) -> list[int]:
    evidence = ZoneEvidence()
    evidence.add(Offset(0, 0), [offset for log in logs for offset in log.witnessed_offsets_ms])
    return evidence.offsets()


class ImportZone:
    def __init__(self, recorder: Recorder, given: str | None) -> None:
        self._reader, self._stored = recorder.reader, StoredRecords(recorder)
        self._earlier = self._log_texts()
        self._evidence = ZoneEvidence()
        self.name = given or self._reader.zone
        self.basis: Basis = "given" if given else "store" if self._earlier else "assumed"
        self._is_fixed = bool(given) or (bool(self._earlier) and not _is_an_offset(self.name))
        self._is_chosen = self.is_used = False
        if given and given != self._reader.zone and not all(map(self._fits, self._earlier)):
            raise ClewError(
                f"{self._reader.path} has the time zone {self._reader.zone}, and its logs would have other times in "
                f"{given}; leave out --tz, or use a new store"
            )

    def choose(self, logs: Sequence[Log], proven_ms: int | None = None) -> None:
        """Before any of them is read. `proven_ms` is what an earlier reading of them all has shown."""
        if self._is_fixed or self._is_chosen or self.is_used or not logs:
            return
        self._is_chosen = True
        self._take_the_nearest(min(log.span[0] for log in logs))
        if proven_ms is not None:
            self._adopt(proven_ms, "epoch times")
        elif (shown := shown_by(logs)) and (shown[1] == "epoch times" or not self._earlier):
            self._adopt(*shown)

    def choose_by(self, chunk: Chunk) -> None:
        """For a pipe, or a file that was empty at first."""
        if not self.is_used and self.basis != "epoch times" and chunk.stated_offset_ms is None:
            evidence, records = ZoneEvidence(), timed_records(chunk.text)
            if records and not self._is_fixed:
                self._take_the_nearest(records[0][1])
            evidence.add(Offset(0, 0), ZoneCheck().errors(records, Offset(0, 0)))
            for offset_ms in evidence.offsets()[:1]:
                self._adopt(offset_ms, "epoch times")

    @property
    def bare_offset_ms(self) -> int | None:
        """The offset, if that is all that is known of the zone. Daylight saving may then change it."""
        return None if self._is_fixed or not _is_an_offset(self.name) else offset_at(zone_named(self.name), 0).ms

    def _take_the_nearest(self, ms: int) -> None:
        if self._earlier:
            nearest = min(reversed(self._earlier), key=lambda text: abs((text.last_ms or 0) - ms))
            self.name = offset_name(self._stored.note(nearest).offset_ms)

    def _adopt(self, offset_ms: int, basis: Basis) -> None:
        if self._is_fixed or self.is_used:
            return
        if self._earlier and offset_name(offset_ms) != self.name:
            stored = self._evidence_of_the_store()
            if stored.is_contradicted():  # That zone was insisted on, and one store's times must agree.
                self._is_fixed = True
                return
            if not stored.offsets():
                raise ClewError(
                    f"this log's epoch times show {spelt(offset_ms)}, but those in {self._reader.path} showed no zone "
                    f"and were read as {self.name}; import them all into a new store"
                )
        self.name, self.basis = offset_name(offset_ms), basis

    def prefer_the_machines(self, wall_ms: int) -> None:
        """For a log that is being written here. If its offset is this machine's, so is its daylight saving."""
        name = str(_MACHINE_ZONE.resolve()).partition("/zoneinfo/")[2]
        with suppress(ClewError):
            offsets = {offset_at(zone_named(zone), wall_ms).ms for zone in (name, self.name)}
            if self.basis == "epoch times" and len(offsets) == 1 and not name.endswith("UTC"):
                self.name = name

    def see(self, batch: Batch) -> None:
        self.is_used = True
        if batch.is_stated:
            return
        self._evidence.add(batch.offset, batch.zone_errors_ms, batch.lead_of_ids_ms)
        if any(batch.zone_errors_ms) and self._evidence.is_contradicted(witnesses=3):
            self.check()

    def check(self) -> None:
        """Raises an error unless the epoch times bear the zone out, or it was given."""
        if self._is_fixed or not self._evidence.is_contradicted():
            self.basis = "epoch times" if self.basis == "assumed" and self._evidence.offsets() else self.basis
            return
        offsets = self._evidence.offsets()
        if len(offsets) == 1 and self.basis != "epoch times":
            raise OtherOffsetError(self.name, offsets[0])
        read_as = [offset_at(zone_named(self.name), 0).ms] if len(offsets) == 1 else []
        shown = " and ".join(map(spelt, sorted({*offsets, *read_as})))
        raise ClewError(f"the log's epoch times show more than one offset, {shown}; give {_TZ}")

    def warning(self) -> str | None:
        return self._evidence.warning(self.name, "import into a new store")

    def _log_texts(self) -> list[Text]:
        return [text for text in self._reader.texts() if text.last_ms is not None and self._stored.note(text).is_of_log]

    def _fits(self, text: Text) -> bool:
        note = self._stored.note(text)
        offset = offset_at(zone_named(self.name), (text.first_ms or 0) + note.offset_ms)
        return note.is_stated or note.offset_ms in (offset.ms, offset.ms - offset.repeat_ms)

    def _evidence_of_the_store(self) -> ZoneEvidence:
        evidence, half = ZoneEvidence(), _STORED_TEXTS_CONSULTED // 2
        for text in {*self._earlier[:half], *self._earlier[-half:]}:
            note = self._stored.note(text)
            offset = Offset(note.offset_ms, 0)
            errors = [0] if note.is_stated else ZoneCheck().errors(timed_records(self._reader.body(text.id)), offset)
            evidence.add(offset, errors)
        return evidence


def _is_an_offset(zone: str) -> bool:
    return zone == "UTC" or zone.startswith(("+", "-"))
