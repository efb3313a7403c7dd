"""Looks into every file before the store is touched: which are RM logs, and in what order to read them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import tzinfo
from io import BufferedReader
from itertools import groupby, pairwise
from typing import NamedTuple, cast

from clew.events.errors import ClewError
from clew.ingest.files.chunks import Chunk, chunks
from clew.ingest.files.cleaning import tidy
from clew.ingest.files.inputs import Input
from clew.ingest.files.limits import MIB, UnreadableFileError
from clew.ingest.files.newest_first import runs_backwards
from clew.ingest.files.other_layouts import what_is_lacking
from clew.ingest.files.resuming import Place
from clew.ingest.files.seeking import Part
from clew.ingest.files.unpacking import Member, Route, Unpacking
from clew.ingest.importer.merge.alignment import OPEN_END
from clew.ingest.importer.rm_records import DaemonFilter, TimedRecord
from clew.ingest.importer.zones import Offset, ZoneCheck, offset_at
from clew.ingest.live.saved import Form, form_of
from clew.ingest.parser import Records, daemon, parse, records
from clew.ingest.parser.daemons import NODE_MANAGER, RESOURCE_MANAGER, WHAT_TO_GIVE, wrong_daemon

_RM_PACKAGE = re.compile(r"(?:INFO|WARN|ERROR|FATAL) +(?:org\.apache\.hadoop\.yarn\.server\.)?resourcemanager\.")
# The second is how a page began before it named its generator.
_OWN_PAGE = re.compile(rb'<meta name="generator" content="clew|<style>\s*:root \{ --ink: #1c2128;')
# Evidence in the terminal has a time and an event's number, such as `03:12:05.578  @41  rm.log:300`.
_OWN_TEXT = re.compile(rb"^[\d :.-]{8,24} +@\d+ +\S+:\d+ |^ +\S+:\d+ +@\d+ +\d\d[:\d]", re.MULTILINE)
_JSON_DOCUMENT = re.compile(rb'\s*(?:\[\s*)?\{\s*"')
_OPENING_RECORDS = 200
_PASSES_OVER_AN_ARCHIVE = 4
_SMALL_REREADING_BYTES = 64 * MIB


class Bookmark(NamedTuple):
    """All of a file up to `place.whole` is stored. The rest is what reading on needs to know of the part skipped."""

    place: Place
    zone: str
    parser: int
    first_ms: int
    first_wall_ms: int
    records: int


class Log(NamedTuple):
    """A plain file with the RM's or a NodeManager's records in it, and the way to it."""

    name: str
    input: Input
    route: Route
    packed: bool
    span: tuple[int, int]
    """Wall times. The end is known only for a short file."""
    saved: Form | None = None
    """Set if it is no log, but replies of the RM."""
    witnessed_offsets_ms: tuple[int, ...] = ()
    """What the epoch times near its start show."""
    stated_offset_ms: int | None = None
    """The offset that its timestamps carry. Its `span` is then in UTC."""
    is_newest_first: bool = False
    head_crc: int | None = None
    """What its bookmark is filed under. None if it is to leave none."""
    bookmark: Bookmark | None = None
    part: Part | None = None
    """Set if only this is to be read."""

    @property
    def source(self) -> str:
        """What its events cite."""
        return f"{self.name} (reversed)" if self.is_newest_first else self.name


class Skipped(NamedTuple):
    source: str
    reason: str


def survey(
    inputs: Iterable[Input], encoding: str, warn: Callable[[str], None], only_rm: bool = False
) -> tuple[list[Log], list[Skipped]]:
    """Raises ClewError for a named file that cannot be read, and for any file past a limit on archives."""
    logs: list[Log] = []
    skipped: list[Skipped] = []
    for source in inputs:
        try:
            _survey_one(source, encoding, warn, only_rm, logs, skipped)
        except UnreadableFileError as error:
            if source.named:
                raise
            skipped.append(Skipped(error.name, error.reason))
    return logs, skipped


def nothing_to_import(skipped: list[Skipped], warnings: list[str]) -> ClewError:
    if warnings and len(skipped) <= 1:
        return ClewError(f"{warnings[0].rpartition(';')[0]}, before any record of the RM")
    if not skipped:
        return ClewError("there is no file to import")
    if len(skipped) == 1:
        source, reason = skipped[0]
        return ClewError(f"{source}: {reason}" + f"; {WHAT_TO_GIVE}" * (reason == "empty"))
    examples = "; ".join(f"{source}: {reason.removesuffix(f'; {WHAT_TO_GIVE}')}" for source, reason in skipped[:3])
    return ClewError(f"none of the {len(skipped)} files is a ResourceManager log ({examples}); {WHAT_TO_GIVE}")


def in_reading_order(logs: list[Log], zone: tzinfo) -> list[Log]:
    """Oldest first. Any order gives the same state; this one is the quickest, and does not depend on names."""

    def rank(log: Log) -> tuple[object, ...]:
        # A file that begins in the repeated hour is easier to place once its neighbours are stored.
        first, last = log.span
        ends_inside = first <= last < first + offset_at(zone, first).repeat_ms and offset_at(zone, last).repeat_ms
        return bool(offset_at(zone, first).repeat_ms), bool(ends_inside), log.span, _rotation_rank(log.name)

    ordered = sorted(logs, key=rank)
    for source, group in groupby(sorted(ordered, key=lambda log: log.input.name), lambda log: log.input):
        members = list(group)
        passes = 1 + sum(later.route < earlier.route for earlier, later in pairwise(members))
        if passes > _PASSES_OVER_AN_ARCHIVE and passes * source.size > _SMALL_REREADING_BYTES:
            start = ordered.index(members[0])
            ordered[start:] = sorted(members, key=lambda log: log.route) + [
                log for log in ordered[start:] if log.input != source
            ]
    return ordered


def _rotation_rank(name: str) -> list[tuple[str, int]]:
    """For files that lie within one millisecond, nothing else is left to go by: log.2 is older than log.1."""
    if rotated := re.fullmatch(r"(.*\.(?:log|out))(?:\.(\d{1,4}))?(?:\.[a-z]\w{1,3})?", name, re.ASCII):
        return [*_natural(rotated[1]), ("", -int(rotated[2] or 0))]
    return _natural(name)


def _natural(name: str) -> list[tuple[str, int]]:
    return [(text, int(number or 0)) for text, number in re.findall(r"(\D*)(\d{0,18})", name, re.ASCII)]


def _survey_one(
    source: Input, encoding: str, warn: Callable[[str], None], only_rm: bool, logs: list[Log], skipped: list[Skipped]
) -> None:
    def skip(error: UnreadableFileError) -> None:
        skipped.append(Skipped(error.name, error.reason))

    with source.open() as file:
        unpacking = Unpacking(file, source.name, warn, skip)
        for member in unpacking.members():
            try:
                log = _examined(member, source, encoding, only_rm)
                unpacking.look_ahead(member)
                logs.append(log)
            except UnreadableFileError as error:
                if not member.route and not isinstance(error, _NoRmLogError):
                    raise
                skip(error)


class _NoRmLogError(UnreadableFileError):
    """The file is sound, but of another kind."""


def _examined(member: Member, source: Input, encoding: str, only_rm: bool) -> Log:
    head = cast(BufferedReader, member.stream).peek()
    if _OWN_PAGE.search(head, 0, 2000) or _OWN_TEXT.search(head, 0, 2000):
        raise _NoRmLogError(member.name, "not a ResourceManager log, but clew's own output")
    log = Log(member.name, source, member.route, member.packed, (0, 0), form_of(head, encoding))
    if log.saved:
        return log
    opening, last = _opening(member, encoding, only_rm, is_json=bool(_JSON_DOCUMENT.match(head)))
    times = [record[1] for record in opening]
    if is_newest_first := runs_backwards(times):
        opening.reverse()
    return log._replace(
        span=(opening[0][1], opening[-1][1] if last.last else OPEN_END),
        witnessed_offsets_ms=tuple(
            ZoneCheck().errors(Records.of(opening), Offset(0, 0)) if last.stated_offset_ms is None else ()
        ),
        stated_offset_ms=last.stated_offset_ms,
        is_newest_first=is_newest_first,
    )


def _opening(member: Member, encoding: str, only_rm: bool, is_json: bool) -> tuple[list[TimedRecord], Chunk]:
    """The first records that are of use, which in a file of several daemons can be far in, and their last chunk."""
    filters: dict[str, DaemonFilter] = {}
    reason = _NO_MESSAGES if is_json else "empty"
    found = chunks(member.stream, member.name, encoding, lambda _: None)
    for chunk in found:
        daemons = filters.setdefault(chunk.writer, DaemonFilter())
        own, last = list(daemons.own_records(chunk)), chunk
        if own and (daemons.has_proof or _speaks_as_the_rm(chunk)):
            while len(own) < _OPENING_RECORDS and not last.last and (more := next(found, None)):
                if more.writer == chunk.writer:
                    own, last = [*own, *daemons.own_records(more)], more
            return own, last
        if daemons.node_manager and not only_rm:
            return daemons.node_manager[:1], chunk._replace(last=False)
        if reason in ("empty", _NO_RECORDS, _NO_MESSAGES) and chunk.text.strip():
            reason = _why_not(chunk)
    if others := sum((daemons.others for daemons in filters.values()), Counter[str]()):
        reason = wrong_daemon(others.most_common(1)[0][0])
    raise _NoRmLogError(member.name, reason)


_NO_RECORDS = f"not a ResourceManager log: no line is a log4j record; {WHAT_TO_GIVE}"
_NO_MESSAGES = (
    "not a ResourceManager log: it is JSON, but no line is an object with a log's message; if it is a list of such "
    "objects, put one on each line, as `jq -c '.[]'` does"
)


def _speaks_as_the_rm(chunk: Chunk) -> bool:
    """A scrap may hold none of the loggers that only the RM has. Errors alone prove nothing: any program has those."""
    return bool(_RM_PACKAGE.search(chunk.text)) or any(
        level == "INFO" and parse(level, logger, tidy(message)) for _, _, level, logger, message in records(chunk.text)
    )


def _why_not(chunk: Chunk) -> str:
    if lacking := what_is_lacking(chunk.text):
        return f"line {chunk.first_line + lacking[0]}: {lacking[1]}"
    found = list(records(chunk.text))
    for line, wall_ms, _, logger, message in found:
        if wall_ms is None and daemon(logger, message) in (RESOURCE_MANAGER, NODE_MANAGER):
            return (
                f"line {chunk.first_line + line}: the records have no timestamps that can be read, so they cannot be "
                "placed in time; copy the lines with their timestamps"
            )
    return f"not a ResourceManager log: none of its records is the RM's; {WHAT_TO_GIVE}" if found else _NO_RECORDS
