"""Folds the text of a log without a store, and holds the result against a recording's truth."""

import gzip
import json
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from clew.core.fold.apply import apply
from clew.core.projections.tables import JSON_COLUMNS, TABLES
from clew.core.state.cluster import Cluster
from clew.ingest.importer.importing import Options, import_logs
from clew.ingest.parser import parse, records
from clew.replay.opening import reading
from clew.store.derived import marks
from clew.store.derived.projections import inherit

STATE_TABLES = ("containers", "attempts", "apps", "nodes", "queues")


def events_of(text):
    return [
        (ms, *draft) for _, ms, level, logger, message in records(text) for draft in parse(level, logger, message) or ()
    ]


class Fold:
    def __init__(self, events):
        self.cluster, self.events, self.done = Cluster(), events, 0

    def to(self, until_ms=float("inf")):
        while self.done < len(self.events) and self.events[self.done][0] <= until_ms:
            self.done += 1
            apply(self.cluster, self.done, *self.events[self.done - 1])
        return self

    def rows(self, name):
        table = TABLES[name]
        found = [row[:-1] for row in self.cluster.outbox[name]] + list(table.live(self.cluster))
        return [dict(zip(table.columns, row, strict=True)) for row in found]

    def by_id(self, name):
        table, merged = TABLES[name], {}
        for row in [row[:-1] for row in self.cluster.outbox[name]] + list(table.live(self.cluster)):
            merged[row[0]] = inherit(row, merged[row[0]]) if row[0] in merged else row
        return {key: dict(zip(table.columns, row, strict=True)) for key, row in merged.items()}


def fold_store(path):
    """The fold of a store's events, with its hindsight."""
    with reading(path) as reader:
        folded = Fold([(event.ms, event.type, event.subject, event.data) for event in reader.events()])
        folded.cluster.marks = marks.load(reader)
    return folded


def imported(folder, *texts):
    """The store of these files."""
    for number, text in enumerate(texts):
        (folder / f"rm.log.{number}").write_text(text)
    import_logs(folder / "rm.db", [folder / f"rm.log.{number}" for number in range(len(texts))], Options(zone="UTC"))
    return folder / "rm.db"


def part(text, start, end=1.0):
    """From one share of a log's lines to another. Like rotation, it cuts between records."""
    lines = text.splitlines(keepends=True)
    starts = [number for number, line in enumerate(lines) if line.startswith("20")] + [len(lines)]
    return "".join(lines[starts[int(start * (len(starts) - 1))] : starts[int(end * (len(starts) - 1))]])


def fold(text):
    return Fold(events_of(text)).to()


def read_gzip(path):
    return gzip.decompress(Path(path).read_bytes()).decode()


def truths(stem):
    """The time and the true tables after each command that is the last of its millisecond."""
    commands = [json.loads(line) for line in read_gzip(f"{stem}.jsonl.gz").splitlines()]
    steps = read_gzip(f"{stem}.truth.jsonl.gz").splitlines()
    start_ms = round(datetime.fromisoformat(commands[0]["time"]).timestamp() * 1000)
    times = [start_ms + round(command.get("at", 0) * 1000) for command in commands]
    tables = defaultdict(dict)
    for ms, later, step in zip(times, [*times[1:], None], steps, strict=True):
        changes = json.loads(step)["changes"]
        if changes.pop("reset", None) is not None:
            tables.clear()
        for name, rows in changes.items():
            for key, cells in rows.items():
                if cells is None or cells.get("removed"):
                    tables[name].pop(key, None)
                else:
                    tables[name].setdefault(key, {}).update(cells)
        if ms != later:
            yield ms, tables


def wrong_cells(folded, truth):
    """Cells that we claim to know, and that differ."""
    for name in STATE_TABLES:
        for key, row in folded.by_id(name).items():
            for column, value in truth[name].get(key, {}).items():
                ours = json.loads(row[column]) if column in JSON_COLUMNS and row[column] else row.get(column)
                if ours is not None and ours != value:
                    yield name, column, key, ours, value


def known_cells(folded, truth):
    """Whether we have a value, for each cell in which the RM has one."""
    for name in STATE_TABLES:
        ours = folded.by_id(name)
        for key, row in truth[name].items():
            yield from (ours.get(key, {}).get(column) is not None for column in row if row[column] is not None)
