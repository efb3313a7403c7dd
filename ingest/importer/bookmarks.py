"""Remembers how far files have been imported, so that one that has grown costs only its new part.

A file is known by its content, whatever it is called now. Without a bookmark all of it is parsed and found to be
stored, so a file gets one only if it is simple: the RM's alone, in one piece, and clear of a repeated hour.
"""

import codecs
from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

from clew.ingest.files.resuming import Place, Prefix, goes_on_from
from clew.ingest.importer.batches import Batch
from clew.ingest.importer.breaks import JITTER_MS
from clew.ingest.importer.survey import Bookmark, Log
from clew.ingest.parser.dispatch import fingerprint
from clew.replay.opening import reading
from clew.store import derived
from clew.store.reader import Reader

_HEAD_BYTES = 4096


def marked(store: Path, logs: list[Log], encoding: str) -> list[Log]:
    """Makes these logs leave a bookmark, and gives each the one that it has."""
    if codecs.lookup(encoding).name != "utf-8":
        return logs
    logs = [log._replace(head_crc=_head_crc(log)) for log in logs]
    if not store.exists() or all(log.head_crc is None for log in logs):
        return logs
    with reading(store) as reader:
        return [log._replace(bookmark=_fitting(reader, log)) for log in logs]


def _head_crc(log: Log) -> int | None:
    if log.packed or log.route or log.saved or log.is_newest_first:
        return None
    with log.input.open() as file:
        return crc32(file.read(_HEAD_BYTES))


def _fitting(reader: Reader, log: Log) -> Bookmark | None:
    if (bookmark := _stored(reader, log)) is None:
        return None
    with log.input.open() as file:
        return bookmark if goes_on_from(file, Prefix(), bookmark.place.whole) else None


def _stored(reader: Reader, log: Log) -> Bookmark | None:
    with suppress(msgspec.DecodeError, TypeError):
        if log.head_crc is not None and (body := derived.bookmark(reader.connection, log.head_crc)):
            bookmark = msgspec.json.decode(body, type=Bookmark)
            return bookmark if bookmark.parser == fingerprint() else None  # Another may find more in the same text.
    return None


def checked(reader: Reader, log: Log, zone: str) -> Log:
    """Under the write lock, and once the zone is chosen."""
    holds = log.bookmark and log.bookmark.zone == zone and log.bookmark == _stored(reader, log)
    return log if holds else log._replace(bookmark=None)


class Watched:
    """Sees the batches of one file as they are stored."""

    def __init__(self, log: Log, zone: str) -> None:
        self._log, self._zone = log, zone
        earlier = log.bookmark
        self._is_simple = log.head_crc is not None
        self._first_ms = earlier.first_ms if earlier else None
        self._first_wall_ms = earlier.first_wall_ms if earlier else 0
        self._latest_ms = 0
        self._records = earlier.records if earlier else 0
        self._records_above: dict[int, int] = {}  # By the first line of each batch with which a reading can begin.

    def see(self, batch: object) -> None:
        if not isinstance(batch, Batch) or batch.writer or batch.offset.repeat_ms or batch.is_stated:
            self._is_simple = False
            return
        if self._first_ms is None:
            self._first_ms, self._first_wall_ms = batch.first_ms, batch.first_ms + batch.offset.ms
        elif batch.begins:
            self._is_simple = False
        if batch.earliest_ms >= self._latest_ms - JITTER_MS:  # Otherwise its events wait for a clock that stepped back.
            self._records_above[batch.first_line] = self._records
        self._latest_ms = max(batch.latest_ms, self._latest_ms)
        self._records += batch.records

    def leave_bookmark(self, reader: Reader, place: Place) -> None:
        if not self._is_simple or self._first_ms is None or self._log.head_crc is None:
            return
        if (records := self._records_above.get(place.first_new_line)) is not None:
            bookmark = Bookmark(place, self._zone, fingerprint(), self._first_ms, self._first_wall_ms, records)
            derived.write_bookmark(reader.connection, self._log.head_crc, msgspec.json.encode(bookmark).decode())
