"""What an import tells its user at the end."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import TypedDict

from clew.events.text.times import utc_text
from clew.ingest.importer.batches import Batch
from clew.ingest.importer.import_zone import ImportZone
from clew.ingest.importer.survey import Skipped
from clew.ingest.parser.daemons import NODE_MANAGER
from clew.replay import gaps
from clew.store.reader import Reader

_MOST_SHAPES = 1000
_MOST_WARNINGS = 100
_VARYING = re.compile(r"\S*\d\S*")
_WORDS_OF_A_SHAPE = 6
_MASKED_ID = re.compile(r"(?:application|appattempt|container)_[\w*#]*[xX*#]{3}")


@dataclass
class _File:
    first_ms: int
    last_ms: int
    records: int = 0
    new_events: int = 0


class _Example(TypedDict):
    logger: str
    example: str
    source: str
    line: int


class Summary:
    def __init__(self, reader: Reader, zone: ImportZone) -> None:
        self.skipped: list[Skipped] = []
        self._zone, self._events_before = zone, reader.live_event_count()
        self._files: dict[str, _File] = {}
        self._warnings: dict[str, None] = {}
        self._examples: dict[tuple[str, ...], _Example] = {}
        self._not_understood = Counter[tuple[str, ...]]()

    def warn(self, *texts: str) -> None:
        for text in texts:
            self._warnings[text if len(self._warnings) < _MOST_WARNINGS else "there were more warnings"] = None

    def skip_records(self, source: str, others: dict[str, int]) -> None:
        for name in [name for name in others if name != NODE_MANAGER]:
            self.skipped.append(Skipped(source, f"{others[name]:,} of its records, which are the {name}'s"))

    def count(self, source: str, span: tuple[int, int], records: int, new_events: int) -> None:
        file = self._files.setdefault(source, _File(*span))
        file.first_ms, file.last_ms = min(file.first_ms, span[0]), max(file.last_ms, span[1])
        file.records += records
        file.new_events += new_events

    def last_ms_of(self, source: str) -> int:
        return self._files[source].last_ms if source in self._files else 0

    def last_ms(self, source: str) -> int | None:
        return self._files[source].last_ms if source in self._files else None

    def add(self, source: str, batch: Batch, new_events: int) -> None:
        self.count(source, (batch.earliest_ms, batch.latest_ms), batch.records, new_events)
        for line, logger, message in batch.not_understood:
            shape: tuple[str, ...] = (logger, *_VARYING.sub("#", message).split()[:_WORDS_OF_A_SHAPE])
            if shape not in self._examples and len(self._examples) >= _MOST_SHAPES:
                shape = (logger,)
            self._examples.setdefault(shape, {"logger": logger, "example": message, "source": source, "line": line})
            self._not_understood[shape] += 1

    def as_json(self, reader: Reader) -> dict[str, object]:
        """Call it after a commit, when the tables are right."""
        first_ms, last_ms = reader.span() or (None, None)
        wrong_zone = self._zone.warning()
        nothing = self._why_nothing() if self._files and first_ms is None else None
        return {
            "new_events": reader.last_step() - self._events_before,
            "events": reader.last_step(),
            "first": utc_text(first_ms),
            "last": utc_text(last_ms),
            "zone": reader.zone,
            "read_as": {"zone": self._zone.name, "basis": self._zone.basis} if self._zone.is_used else None,
            "files": [
                {
                    "source": source,
                    "records": file.records,
                    "new_events": file.new_events,
                    "first": utc_text(file.first_ms),
                    "last": utc_text(file.last_ms),
                }
                for source, file in self._files.items()
            ],
            "found": {
                table: reader.value(f"SELECT count(*) FROM {table}")
                for table in ("apps", "containers", "nodes", "queues")
            },
            "skipped": [skipped._asdict() for skipped in self.skipped],
            "not_understood": [
                {"count": count, **self._examples[shape]} for shape, count in self._not_understood.most_common()
            ],
            "warnings": [*filter(None, [wrong_zone, nothing]), *gaps.notes(reader), *self._warnings],
        }

    def _why_nothing(self) -> str:
        for example in self._examples.values():
            if _MASKED_ID.search(example["example"]):
                return f"{example['source']}: line {example['line']}: the ids are masked, so no record gave an event"
        return (
            "no record tells of an application, a container, a node or a fault, so the store is empty; "
            "give the lines around them too, or the whole file"
        )
