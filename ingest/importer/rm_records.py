"""Which records of a text are the RM's, and where its whole records begin and end."""

import re
from collections import Counter

from clew.ingest.files.chunks import Chunk
from clew.ingest.files.prefixes import STAMP
from clew.ingest.parser import RECORD_START, Records, daemon, records
from clew.ingest.parser.daemons import NODE_MANAGER, RESOURCE_MANAGER

TimedRecord = tuple[int, int, str, str, str]
"""A record that has a time."""

_YEAR_3000_MS = 32_503_680_000_000
_CUT_HEADER = re.compile(rf"{STAMP}.*|\d{{1,4}}|\d{{4}}-[\d\-:,. T]*|\d\d/[\d/: ]*", re.ASCII)


def timed_records(text: str) -> Records[int]:
    """A record with no time takes that of the one above. Any at the very top are the rest of a line that was cut."""
    found = records(without_cut_header(text))
    if _are_times(set(found.times)):
        return found  # type: ignore[return-value]
    timed: list[TimedRecord] = []
    for line, wall_ms, level, logger, message in found:
        if wall_ms is not None and _are_times({wall_ms}):
            timed.append((line, wall_ms, level, logger, message))
        elif timed:
            timed.append((line, timed[-1][1], level, logger, message))
    return Records.of(timed)


def _are_times(times: set[int | None]) -> bool:
    return all(ms is not None and 0 <= ms < _YEAR_3000_MS for ms in times)


def without_cut_header(text: str) -> str:
    """A last line that ends inside a header would otherwise pass for more of the record above."""
    start = text.rfind("\n") + 1
    return text[:start] if _CUT_HEADER.fullmatch(text, start) and not RECORD_START.match(text, start) else text


class DaemonFilter:
    """Follows one writer's chunks. A record that any daemon could have written is the last proven daemon's."""

    def __init__(self) -> None:
        self.current: str | None = None
        self.has_proof = False
        """Whether some record was one that only the RM writes."""
        self.others = Counter[str]()
        """How many records of each other daemon there were."""
        self.node_manager: list[TimedRecord] = []
        """Those of the last chunk that are a NodeManager's."""

    def own_records(self, chunk: Chunk) -> Records[int]:
        found = timed_records(chunk.text)
        named = {daemon(logger, "") for logger in set(found.loggers)} | {self.current}
        self.node_manager = []
        if "STARTUP_MSG" in chunk.text or named == {None}:
            named |= {daemon(record[3], record[4]) for record in found}
        self.has_proof |= RESOURCE_MANAGER in named
        if named <= {RESOURCE_MANAGER, None}:
            self.current = RESOURCE_MANAGER if RESOURCE_MANAGER in named else None
            return found
        proofs = [daemon(record[3], record[4]) for record in found]
        self.current = self.current or next(filter(None, proofs), None)
        own = []
        for record, proof in zip(found, proofs, strict=True):
            self.current = proof or self.current or RESOURCE_MANAGER
            if self.current == RESOURCE_MANAGER:
                own.append(record)
            else:
                self.others[self.current] += 1
                if self.current == NODE_MANAGER:
                    self.node_manager.append(record)
        return Records.of(own)
