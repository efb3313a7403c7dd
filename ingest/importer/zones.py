"""From the wall time that a log prints to UTC, and what the log's epoch times show of its zone."""

import re
from collections import Counter
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from clew.ingest.parser import Records

QUARTER_MS = 15 * 60_000
"""Every zone's offset, and every moment at which one changes, is a multiple of this."""

_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_WIDEST_ERROR_MS = 26 * 3_600_000
_HOUR_MS = 3_600_000
_RECOVERY_MS = 10 * 60_000
_FINISH_TIME = re.compile(r",finishTime=(\d{13})\b", re.ASCII)
_LAUNCH_TIME = re.compile(r"update the launch time for .*launchTime: (\d{13})\b", re.ASCII)
_NEW_APPLICATION = re.compile(r"application_(\d{13})_(\d{1,10}) State change from NEW to NEW_SAVING", re.ASCII)
_ANY_ID = re.compile(r"(?:application|appattempt|container(?:_e\d+)?)_(\d{13})_\d", re.ASCII)
_LOGGERS_WITH_EPOCH_TIMES = {"RMAppManager$ApplicationSummary", "ResourceManager", "RMAppImpl"}


class Offset(NamedTuple):
    """How far a wall time is ahead of UTC. In the hour that comes twice, the second time is `repeat_ms` later."""

    ms: int
    repeat_ms: int


def offset_at(zone: tzinfo, wall_ms: int) -> Offset:
    return _offset_in(zone, wall_ms // QUARTER_MS)


@lru_cache(maxsize=4096)
def _offset_in(zone: tzinfo, quarter: int) -> Offset:
    wall = _EPOCH + quarter * QUARTER_MS * _MILLISECOND
    first, second = ((zone.utcoffset(wall.replace(fold=fold)) or timedelta()) // _MILLISECOND for fold in (0, 1))
    return Offset(first, max(0, first - second))


def offset_name(offset_ms: int) -> str:
    """As `--tz` takes it."""
    hours, minutes = divmod(abs(offset_ms) // 60_000, 60)
    return f"{'-' if offset_ms < 0 else '+'}{hours:02}:{minutes:02}" if offset_ms else "UTC"


def spelt(offset_ms: int) -> str:
    return "UTC" + offset_name(offset_ms).removeprefix("UTC")


class ZoneCheck:
    """Reads the epoch times in summaries and ids, which hold whatever the zone."""

    def __init__(self, activated_ms: int | None = None) -> None:
        self.activated_ms = activated_ms

    def errors(self, records: Records[int], offset: Offset) -> list[int]:
        """For each record that can tell, by how much its time as we read it is ahead of the truth."""
        found = []
        telling = compress(range(len(records)), map(_LOGGERS_WITH_EPOCH_TIMES.__contains__, records.loggers))
        for _, wall_ms, _, logger, message in map(records.__getitem__, telling):
            ms = wall_ms - offset.ms
            if logger == "ResourceManager":
                if message.startswith("Transitioning to active state"):
                    self.activated_ms = ms
            elif logger != "RMAppImpl":
                # An RM that recovers prints the summaries of applications that ended long before.
                is_recovering = self.activated_ms is not None and ms < self.activated_ms + _RECOVERY_MS
                if not is_recovering and (finished := _FINISH_TIME.search(message)):
                    found.append(_whole_quarters(ms - int(finished[1])))
            elif launched := _LAUNCH_TIME.match(message):
                found.append(_whole_quarters(ms - int(launched[1])))
            elif self.activated_ms is not None and (new := _NEW_APPLICATION.match(message)):
                found.append(_whole_quarters(self.activated_ms - int(new[1])))
                self.activated_ms = None
        return [error for error in found if error is not None and -12 * _HOUR_MS <= offset.ms + error <= 14 * _HOUR_MS]


def lead_of_ids_ms(text: str, last_ms: int) -> int:
    """By how much an id in the text was made after the text was written. Only a wrong zone makes this positive."""
    found = _ANY_ID.search(text, 0, 2**15)
    return int(found[1]) - last_ms if found else 0


def _whole_quarters(difference_ms: int) -> int | None:
    """A summary can also be printed long after the end, at recovery. Then the difference is no round figure."""
    rounded = round(difference_ms / QUARTER_MS) * QUARTER_MS
    return rounded if abs(difference_ms - rounded) < 15_000 else None


class ZoneEvidence:
    """Adds up what `ZoneCheck` and `lead_of_ids_ms` have found."""

    def __init__(self) -> None:
        self._witnesses = Counter[int]()  # By the offset that they point to.
        self._disagreeing = Counter[int]()
        self._lead_ms = 0

    def add(self, offset: Offset, errors_ms: list[int], lead_ms: int = 0) -> None:
        self._witnesses.update(offset.ms + error for error in errors_ms)
        self._disagreeing.update(offset.ms + error for error in errors_ms if error)
        self._lead_ms = max(self._lead_ms, lead_ms)

    def offsets(self) -> list[int]:
        """The commonest first. A stray one can be chance, unless it is an hour off, as daylight saving makes it."""
        counts = self._witnesses.most_common()
        return [
            offset
            for offset, count in counts
            if abs(offset - counts[0][0]) in (0, _HOUR_MS) or count >= min(counts[0][1], max(3, counts[0][1] // 20))
        ]

    def is_contradicted(self, witnesses: int = 1) -> bool:
        return any(self._disagreeing[offset] >= witnesses for offset in self.offsets())

    def warning(self, zone_name: str, again: str) -> str | None:
        advice = f"{again} with --tz and the zone of the RM's machine"
        if self.is_contradicted():
            shown = " and ".join(map(spelt, self.offsets()))
            return f"the time zone is wrong: read as {zone_name}, but the log's epoch times show {shown}; {advice}"
        if not self._witnesses and 60_000 < self._lead_ms <= _WIDEST_ERROR_MS:
            early = f"{self._lead_ms // 60_000} minutes before the RM made them"
            return f"the time zone is wrong: read as {zone_name}, the log names ids {early}; {advice}"
        return None
