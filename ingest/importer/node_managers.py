"""NodeManagers' records, from a chunk to their places in the store.

They are merged by time alone, and need none of the care that an RM's get: nothing that the fold does with them depends
on their order within a millisecond, and each says something of its own, so a repeat is known by its content.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from datetime import tzinfo
from itertools import groupby
from operator import itemgetter
from zlib import crc32

import msgspec

from clew.events import nm_facts
from clew.events.ids import host_and_port
from clew.events.shapes import Data, LogRow
from clew.ingest.files.chunks import Chunk
from clew.ingest.files.cleaning import tidy
from clew.ingest.importer.rm_records import TimedRecord
from clew.ingest.importer.stored import Note
from clew.ingest.importer.zones import offset_at
from clew.ingest.parser.dispatch import parse_node_manager
from clew.replay.writing.recorder import Recorder
from clew.store.log import encode
from clew.store.packing import PackedText, pack_text
from clew.store.reader import decode_data
from clew.store.rows import Rows

_HOST_IN_NAME = re.compile(r"nodemanager-([\w.-]+?)\.(?:log|out)\b[^/]*$", re.ASCII | re.IGNORECASE)
_PROCESS_TREE = "Dump of the process-tree"
_OTHER_FILE_MS = 10_000
"""When time goes back by more than this, another node's log may have been joined on."""


class NodeManagerBatch(msgspec.Struct, tag=True):
    """Its text has only the records that gave events, on their own lines. Most of such a log is about files."""

    text: PackedText
    first_line: int
    rows: Rows
    records: int
    earliest_ms: int
    latest_ms: int
    progress: float = 0


class NodeManagerBatcher:
    """Takes one writer's chunks in order, and adds to each event who wrote it."""

    def __init__(self, zone: tzinfo, name: str) -> None:
        self._zone = zone
        named = _HOST_IN_NAME.search(name)
        self._by_name: Data = {"host": named[1]} if named else {}
        self._writer: Data = {}
        self._unnamed: list[Data] = []  # The data of this chunk's events since the process or the file began.
        self._last_wall_ms = 0
        self._in_second_pass = False

    def batch(self, chunk: Chunk, records: Sequence[TimedRecord]) -> NodeManagerBatch:
        lines = chunk.text.split("\n")
        kept, times = [""] * len(lines), []
        events: list[LogRow[Data]] = []
        self._unnamed = []
        for line, wall_ms, level, logger, message in records:
            times.append(self._utc_ms(wall_ms, message))
            for kind, subject, data in parse_node_manager(level, logger, tidy(message)) or ():
                events.append((times[-1], 0, kind, subject, self._signed(kind, data), None, chunk.first_line + line))
                # The dump has whole command lines, and those can hold passwords.
                end = line + message.partition(_PROCESS_TREE)[0].rstrip().count("\n") + 1
                kept[line:end] = lines[line:end]
        text = pack_text("\n".join(kept).rstrip("\n").encode(errors="replace"))
        return NodeManagerBatch(text, chunk.first_line, encode(events), len(records), min(times), max(times))

    def _utc_ms(self, wall_ms: int, message: str) -> int:
        offset = offset_at(self._zone, wall_ms)
        steps_back = wall_ms < self._last_wall_ms - _OTHER_FILE_MS
        self._in_second_pass = bool(offset.repeat_ms) and (self._in_second_pass or steps_back)
        if not self._writer or (steps_back and not self._in_second_pass):
            self._writer = {"log": f"{crc32(f'{wall_ms} {message}'.encode(errors='replace')):08x}", **self._by_name}
            self._unnamed = []
        self._last_wall_ms = wall_ms
        return wall_ms - offset.ms + offset.repeat_ms * self._in_second_pass

    def _signed(self, kind: str, data: Data) -> Data:
        """A process keeps its port, so a registration also names the writer of the records above it."""
        if kind == nm_facts.LAUNCHED:
            self._writer.pop("node", None)
            self._unnamed = []
        if "node" in data:
            self._writer |= {"host": host_and_port(data["node"])[0], "node": data["node"]}
            for earlier in self._unnamed:
                earlier |= self._writer
            self._unnamed = []
        elif "host" in data:
            self._writer["host"] = data["host"]
        signed = self._writer | data
        if "node" not in signed:
            self._unnamed.append(signed)
        return signed


class NodeManagerRows:
    """Collects the events of any number of files, on disk if need be, so that one pass puts them all in place."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._waiting: sqlite3.Connection | None = None
        self._sources: dict[int, tuple[str, tuple[int, int]]] = {}
        self._texts: set[tuple[int, str]] | None = None

    def add(self, source: str, batch: NodeManagerBatch) -> None:
        if self._texts is None:
            self._texts = self._recorder.reader.untimed_texts()
        if not batch.rows or (batch.first_line, batch.text.sha256) in self._texts:
            return
        self._texts.add((batch.first_line, batch.text.sha256))
        # With no times of its own, the text is passed over by all that merges the RM's records.
        note = Note(batch.earliest_ms, batch.latest_ms).as_text()
        text = self._recorder.add_text(source, batch.text, batch.first_line, None, None, note)
        self._sources[text] = source, (batch.earliest_ms, batch.latest_ms)
        if self._waiting is None:
            self._waiting = sqlite3.connect("")
            self._waiting.execute("CREATE TABLE rows (ms, early_ms, type, subject, data, cause, line, text)")
        self._waiting.executemany(f"INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, {text:d})", batch.rows)

    def place(self) -> list[tuple[str, tuple[int, int], int]]:
        """Returns each batch's file and times, and how many events it has added."""
        if self._waiting is None:
            return []
        added = Counter[int]()
        log, reader, walk = self._recorder.log, self._recorder.reader, None
        with closing(self._waiting) as waiting:
            rows = waiting.execute("SELECT * FROM rows WHERE ms > ? ORDER BY ms, text, rowid", (reader.pruned_ms,))
            for ms, at_once in groupby(rows, itemgetter(0)):
                walk = walk or log.walk_to(ms)
                stored = [row for seq in walk.to(ms) for row in reader.log_rows(seq, seq)]
                seen = {_content(row) for row in stored if row[2].startswith(nm_facts.PREFIX)}
                for text, group in groupby(at_once, itemgetter(7)):
                    contents = {_content(row): row[:7] for row in group}
                    if new := [row for content, row in contents.items() if content not in seen]:
                        self._recorder.place(new, text, walk.last)
                        walk.last = log.last_seq
                        added[text] += len(new)
                        seen.update(contents)
        sources, self._waiting, self._sources = self._sources, None, {}
        return [(source, span, added[text]) for text, (source, span) in sources.items()]


def _content(row: LogRow) -> tuple[object, ...]:
    """Two copies of a record can know more or less of who wrote it. Two nodes can say the same, but of no container."""
    kind, subject, text = row[2:5]
    data = decode_data(text)
    return kind, subject or data.get("host"), *(item for item in data.items() if item[0] not in ("log", "host", "node"))
