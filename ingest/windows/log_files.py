"""A window of log files. Of large plain ones only the window and a little around it is read.

What is read is then a log that begins in mid-life, so what it does not show is unknown, and never guessed.
"""

from bisect import bisect_left, bisect_right
from pathlib import Path
from typing import cast

from clew.events.errors import ClewError
from clew.ingest.files import seeking
from clew.ingest.files.inputs import opened_inputs
from clew.ingest.files.limits import MIB
from clew.ingest.importer.import_zone import shown_by
from clew.ingest.importer.importing import Options, Paths, add_to_store, checked_settings, is_part_of, opened
from clew.ingest.importer.survey import Log, nothing_to_import, survey
from clew.ingest.importer.zones import offset_at, offset_name
from clew.ingest.windows.scratch import Bounds, MarksOnly, bounds, cut, scratch_path
from clew.replay import gaps
from clew.replay.opening import reading
from clew.replay.when import When, local_text, zone_named
from clew.replay.writing.worker_projector import projector_for

READ_WHOLE_BYTES = 32 * MIB
"""Logs up to this size take a few seconds, and all that came before the window is then known."""

_PROBES_BEFORE, _PROBES_AFTER = 1, 8
"""Hindsight learns from what follows. What precedes is read only for the lines of an incident that is under way."""
_DISORDER_MS = 1000
_HOUR_MS = 3_600_000


def import_window(store: Path, paths: Paths, options: Options, since: When, until: When) -> dict[str, object]:
    settings, warnings = checked_settings(options), list[str]()
    with opened_inputs(paths) as inputs:
        sources = [source for source in inputs if not is_part_of(store, source.name)]
        logs, skipped = survey(sources, options.encoding, warnings.append)
        if not logs:
            raise nothing_to_import(skipped, warnings)
        probed, zone = _probed(logs), options.zone or offset_name((shown_by(logs) or (0,))[0])
        with scratch_path() as scratch:
            asked, parts = _parts(logs, probed, zone, since, until) if probed else (None, logs)
            of_scratch = options._replace(projector=MarksOnly) if probed else options
            read = add_to_store(scratch, parts, of_scratch, settings, skipped, warnings)
            if probed and read.zone.name != zone:  # The part proved another zone, so it was the wrong part.
                return import_window(store, paths, options._replace(zone=read.zone.name), since, until)
            with reading(scratch) as reader:
                found, extent, zone = read.summary.as_json(reader), reader.span(), reader.zone
                of_gaps = gaps.notes(reader)
                if extent is None:
                    raise ClewError("no record there tells of an application, a container, a node or a fault")
                asked = asked or bounds(since, until, zone, (extent[0], max(extent[1], reader.last_text_ms())), "log")
                events = reader.period(asked.from_ms, asked.to_ms).events
            notes = [*asked.warnings, *(note for note in cast(list[str], found["warnings"]) if note not in of_gaps)]
            if any(log.part and log.part.start for log in parts) or len(parts) < len(logs):
                notes.append(
                    f"the log was read only from {local_text(extent[0], zone)[:19]} {zone}, so the settings and what "
                    "was idle all through the window are unknown; --conf gives settings, and `clew extract` on a "
                    "whole import knows everything"
                )
            with projector_for(events) as projector:
                of_store = options._replace(zone=zone, projector=projector)
                with opened(store, of_store, {}, (), notes, logs, at_once=True) as started:
                    cut(scratch, started, "the logs", asked)
    with reading(store) as reader:
        return started.summary.as_json(reader) | {key: found[key] for key in ("read_as", "skipped", "not_understood")}


def _probed(logs: list[Log]) -> list[list[seeking.Probe]] | None:
    """None if they are to be read whole. One that cannot be skipped through would leave a hole among the others."""
    if sum(log.input.size for log in logs) <= READ_WHOLE_BYTES:
        return None
    found = []
    for log in logs:
        if log.packed or log.route or log.saved or log.is_newest_first or log.stated_offset_ms is not None:
            return None
        with log.input.open() as file:
            if (some := seeking.probes(file, log.input.size)) is None:
                return None
        found.append(some)
    return found


def _parts(
    logs: list[Log], probed: list[list[seeking.Probe]], zone: str, since: When, until: When
) -> tuple[Bounds, list[Log]]:
    """Every file is cut at the same two times, so that none has a hole where another goes on."""
    times, clock = sorted(probe.wall_ms for some in probed for probe in some), zone_named(zone)
    extent = times[0] - offset_at(clock, times[0]).ms, times[-1] - offset_at(clock, times[-1]).ms
    asked = bounds(since, until, zone, extent, "log")
    from_ms, to_ms = min(_wall_times(asked.from_ms, zone)), max(_wall_times(asked.to_ms, zone))
    from_ms = times[max(bisect_left(times, from_ms - _DISORDER_MS) - _PROBES_BEFORE, 0)]
    to_ms = times[min(bisect_right(times, to_ms + _DISORDER_MS) + _PROBES_AFTER, len(times) - 1)]
    parts = []
    for log, some in zip(logs, probed, strict=True):
        with log.input.open() as file:
            if part := seeking.part_between(file, log.input.size, some, from_ms, to_ms):
                parts.append(log._replace(part=part))
    return asked, parts


def _wall_times(ms: int, zone: str) -> list[int]:
    """Near a change of daylight saving, on both sides of it."""
    clock = zone_named(zone)
    about = ms + offset_at(clock, ms).ms
    return [ms + offset_at(clock, about + hours * _HOUR_MS).ms for hours in (-2, 0, 2)]
