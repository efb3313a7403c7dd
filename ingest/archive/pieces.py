"""What an executor does with a file's bytes: it hands them to the reader that `import` uses."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from clew.events.errors import ClewError
from clew.ingest.archive.layout import DAY_MS, day_of
from clew.ingest.files.inputs import Input
from clew.ingest.importer.batches import Batch
from clew.ingest.importer.breaks import JITTER_MS
from clew.ingest.importer.merge.alignment import OPEN_END
from clew.ingest.importer.node_managers import NodeManagerBatch
from clew.ingest.importer.reading import Closed, Opened, Task, read
from clew.ingest.importer.survey import Log, Skipped, survey
from clew.ingest.importer.zones import Offset, ZoneEvidence, offset_name, spelt
from clew.store.packing import pack
from clew.store.rows import encode_message, message_decoder

_OTHER_KINDS = ("empty", "a log of the", "not a ResourceManager log")
_PACKED_NAMES = (".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".tar")


class Piece(NamedTuple):
    """Whole records of a file. `is_log` is None where the piece itself has to tell."""

    name: str
    content: bytes
    first_line: int = 1
    last: bool = True
    is_log: bool | None = None


class Parsed(NamedTuple):
    """A batch for one of the days that it may touch. Its file's batches stay together and in order."""

    day: str
    order: tuple[bool, int, str, int, int]
    source: str
    batch: bytes


class PieceResult(NamedTuple):
    """What came of one piece."""

    name: str
    days: set[str]
    read: list[str]
    skipped: list[Skipped]
    unreadable: list[Skipped]
    warnings: list[str]
    witnessed_offsets_ms: Counter[int]
    """What its epoch times show, and how often."""
    stated_offsets_ms: list[int]


def _nothing_of(piece: Piece) -> PieceResult:
    return PieceResult(piece.name, set(), [], [], [], [], Counter(), [])


def proven_zone(results: Sequence[PieceResult]) -> str | None:
    """As in an import: that of the epoch times, else that which the timestamps carry."""
    evidence = ZoneEvidence()
    for result in results:
        evidence.add(Offset(0, 0), list(result.witnessed_offsets_ms.elements()))
    if len(offsets := evidence.offsets()) > 1:
        shown = " and ".join(map(spelt, sorted(offsets)))
        raise ClewError(
            f"the logs' epoch times show more than one offset, {shown}; give --tz and the zone of the RM's machine, "
            "such as Europe/Berlin"
        )
    return next(map(offset_name, [*offsets, *(ms for result in results for ms in result.stated_offsets_ms)]), None)


def parse(piece: Piece, zone: str, encoding: str) -> Iterator[Parsed | PieceResult]:
    """A file that turns out to be damaged gives no batches at all, so they wait on disk until its end."""
    result = _nothing_of(piece)
    with on_disk(piece.name, piece.content) as source, tempfile.TemporaryFile() as held:
        sizes: list[int] = []
        try:
            for parsed in _parsed(piece, _logs(piece, source, encoding, result), zone, encoding, result):
                sizes.append(held.write(encode_message(parsed)))
        except ClewError as error:
            reason = str(error).removeprefix(f"{piece.name}: ")
            result, sizes = _nothing_of(piece)._replace(unreadable=[Skipped(piece.name, reason)]), []
        held.seek(0)
        yield from map(message_decoder(Parsed), map(held.read, sizes))
    yield result


@contextmanager
def on_disk(name: str, content: bytes) -> Iterator[Input]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        yield Input(name, os.fsencode(file.name), len(content), named=True)


def _logs(piece: Piece, source: Input, encoding: str, result: PieceResult) -> list[Log]:
    if piece.is_log:
        return [Log(piece.name, source, (), False, (0, OPEN_END))]
    if piece.is_log is not None and piece.first_line > 1:
        return []
    logs, skipped = survey([source], encoding, lambda warning: _note(warning, result), only_rm=piece.is_log is not None)
    for one in skipped:
        is_rubbish = "is a log4j record" in one.reason and one.source == piece.name and _is_binary(piece)
        is_sound = one.reason.startswith(_OTHER_KINDS) and not is_rubbish
        (result.skipped if is_sound else result.unreadable).append(one)
    result.skipped.extend(Skipped(log.name, "saved replies, which only a store takes") for log in logs if log.saved)
    result.stated_offsets_ms.extend(log.stated_offset_ms for log in logs if log.stated_offset_ms is not None)
    return [log for log in logs if not log.saved]


def _is_binary(piece: Piece) -> bool:
    return piece.name.endswith(_PACKED_NAMES) or "\ufffd" in piece.content[:512].decode(errors="replace")[:-3]


def _note(warning: str, result: PieceResult) -> None:
    name, cut, rest = warning.partition(" was cut short")
    if cut:
        result.unreadable.append(Skipped(name, f"cut short{rest}"))
    else:
        result.warnings.append(warning)


def _parsed(piece: Piece, logs: list[Log], zone: str, encoding: str, result: PieceResult) -> Iterator[Parsed]:
    evidence = ZoneEvidence()
    source, floors, rank = "", dict[str, int](), None
    for number, message in enumerate(read(Task(logs, encoding, zone))):
        if isinstance(message, Opened):
            source, floors, rank = message.source, {}, None if piece.is_log is None else (False, 0)
            result.read.append(source)
        elif isinstance(message, Closed):
            for warning in message.warnings:
                _note(warning, result)
        elif isinstance(message, NodeManagerBatch):
            packed = pack(encode_message(message))
            for day in {day_of(row[0]) for row in message.rows}:
                result.days.add(day)
                yield Parsed(day, (True, OPEN_END, source, piece.first_line, number), source, packed)
        else:
            if not message.is_stated:
                evidence.add(message.offset, message.zone_errors_ms)
                result.witnessed_offsets_ms.update(message.offset.ms + error for error in message.zone_errors_ms)
            # As in an import, a file that begins in the repeated hour is placed after its neighbours.
            rank = rank or (bool(message.offset.repeat_ms), message.first_ms)
            packed = pack(encode_message(_in_its_file(message, piece, is_first=message.writer not in floors)))
            for day in _days(message, floors):
                result.days.add(day)
                yield Parsed(day, (*rank, source, piece.first_line, number), source, packed)
    if wrong := evidence.warning(zone, "archive into a new folder"):
        result.warnings.append(wrong)


def _in_its_file(batch: Batch, piece: Piece, is_first: bool) -> Batch:
    if above := piece.first_line - 1:
        batch.first_line += above
        batch.rows = batch.rows.replace(lines=[above + line for line in batch.rows.lines])
        batch.begins = batch.begins and not is_first
    batch.ends = batch.ends and piece.last
    return batch


def _days(batch: Batch, floors: dict[str, int]) -> list[str]:
    """Time stands while a clock that stepped back catches up, and may be an hour later where one is repeated."""
    floor_ms = 0 if batch.begins else floors.get(batch.writer, 0)
    floors[batch.writer] = max(floor_ms, batch.latest_ms)
    times = {max(ms, floor_ms) for ms in (batch.earliest_ms, batch.latest_ms, *batch.rows.ms)}
    margins = (-2 * JITTER_MS, 2 * JITTER_MS + batch.offset.repeat_ms)
    return [day_of(day * DAY_MS) for day in {(ms + margin) // DAY_MS for ms in times for margin in margins}]
