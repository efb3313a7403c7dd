"""Where clew and a recording of Hadoop differ. This needs no Java, and serves both check.py and the tests."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from recording import Tables, apply_changes, read_lines

REPLY_KEYS = (
    "app",
    "action",
    "stop",
    "resize",
    "allocated",
    "completed",
    "resized",
    "resize_errors",
    "preempt",
    "attributes",
    "headroom_mb",
)
# What an INFO log must yield. Any other cell may be null after an import, but not wrong.
IN_LOGS = {
    "containers": {"state", "node", "memory_mb", "vcores", "resources"},
    "attempts": {"state", "am_container"},
    "apps": {"state", "user", "queue", "allocated_mb", "reserved_mb", "final_status"},
    "nodes": {"state", "memory_mb", "vcores", "used_mb", "used_vcores", "partition", "attributes", "resources"},
    "queues": {"used_mb", "used_vcores", "used_resources", "active_apps", "pending_apps"},
}
MISSING = "no such row or column"
LIVE = {"ALLOCATED", "ACQUIRED", "RUNNING", "RESERVED"}


class DifferenceError(Exception):
    """clew does not agree with Hadoop."""


class Cell(NamedTuple):
    line: int
    table: str
    id: str
    column: str
    true: object
    clews: object
    true_row: dict

    def __str__(self) -> str:
        return f"{self.table} {self.id} {self.column} is {self.clews!r}, Hadoop's {self.true!r}"


class Recording:
    def __init__(self, stem: Path) -> None:
        self.stem = stem
        self.scenario = Path(f"{stem}.jsonl.gz")
        self.log = Path(f"{stem}.log.gz")

    @cached_property
    def commands(self) -> list[dict]:
        return read_lines(self.scenario)

    @cached_property
    def truth(self) -> list[dict]:
        return read_lines(Path(f"{self.stem}.truth.jsonl.gz"))

    @property
    def is_fair(self) -> bool:
        return "fair_allocations" in self.commands[0]

    def moment(self, at: float) -> str:
        start = datetime.fromisoformat(self.commands[0]["time"])
        return (start + timedelta(milliseconds=round(at * 1000))).isoformat(timespec="milliseconds")

    def log_shows(self, cell: Cell) -> bool:
        table, column, row = cell.table, cell.column, cell.true_row
        sizes_hidden = self.is_fair or "yarn.node-labels.enabled" in self.commands[0].get("conf", {})
        if column not in IN_LOGS[table] or row.get("state") in ("RESERVED", "UNRESERVED"):
            return False
        if self.is_fair and (table, column) in {("containers", "node"), ("nodes", "used_mb"), ("nodes", "used_vcores")}:
            return False
        if sizes_hidden and row.get("reserved_mb") and (table == "queues" or column == "reserved_mb"):
            return False
        if column == "active_apps":
            return not any(command["op"] == "app.move" for command in self.commands)
        if column == "final_status":
            return row["state"] in ("FINISHED", "FAILED", "KILLED")
        if (table, column) == ("containers", "memory_mb"):
            return not any("resize" in command for command in self.commands)
        return True


def recordings(path: Path, suffix: str = ".truth.jsonl.gz") -> list[Recording]:
    """The recording with this stem, or all under this folder."""
    if not path.is_dir():
        return [Recording(path)]
    return [Recording(Path(str(file).removesuffix(suffix))) for file in sorted(path.rglob("*" + suffix))]


def compare_run(recording: Recording, replies: list[dict], store, samples: int) -> str:
    """Raises DifferenceError for the first line at which a reply or a sampled state differs."""
    if len(replies) != len(recording.truth):
        raise DifferenceError(f"{len(replies)} replies to {len(recording.truth)} commands")
    wrong_cells = ((cell.line, str(cell)) for cell in _cells(recording, store, samples) if cell.true != cell.clews)
    firsts = [next(_wrong_replies(recording, replies), None), next(wrong_cells, None)]
    if found := min(filter(None, firsts), default=None):
        raise DifferenceError(f"line {found[0]} of {len(replies)}: {found[1]}")
    return f"{len(replies)} steps"


def compare_import(recording: Recording, store, samples: int) -> str:
    """Raises DifferenceError for each column that has a wrong cell, or lacks one that the log shows."""
    seen, wrong, first = Counter(), Counter(), {}
    for cell in _cells(recording, store, samples):
        name = f"{cell.table}.{cell.column}"
        if cell.clews == MISSING and _need_not_be_named(cell.true_row):
            continue
        seen[name] += 1
        if cell.true != cell.clews and (cell.clews is not None or recording.log_shows(cell)):
            wrong[name] += 1
            first.setdefault(name, f"line {cell.line}: {cell}")
    if wrong:
        raise DifferenceError(
            "; ".join(f"{name} off in {wrong[name]} of {seen[name]} ({first[name]})" for name in wrong)
        )
    return f"{seen.total()} cells"


def _need_not_be_named(queue: dict) -> bool:
    """The FairScheduler does not print its allocation file, so its log may never name an idle queue."""
    return "fair_share_mb" in queue and not any(map(queue.get, ("used_mb", "active_apps", "pending_apps")))


def compare_cause(question: dict, answer: dict, imported: bool) -> None:
    """An import may answer `unknown` where the log cannot prove the cause."""
    source, cause = "import" if imported else "run", answer.get("cause")
    excused = imported and not question["from_log"] and cause == "unknown"
    if cause != question["cause"] and not excused:
        raise DifferenceError(f"{source}: {question['id']} is {cause}, truly {question['cause']}")
    cited = any(item.get("line" if imported else "seq") for item in answer.get("evidence", []))
    if cause not in ("none", "unknown") and not cited:
        raise DifferenceError(f"{source}: {question['id']} cites no evidence")


def _wrong_replies(recording: Recording, replies: list[dict]) -> Iterator[tuple[int, str]]:
    for line, (step, reply) in enumerate(zip(recording.truth, replies, strict=True), 1):
        true = step["reply"]
        if ("error" in true) != ("error" in reply):
            yield line, f"reply {reply}, Hadoop's {true}"
        for key in REPLY_KEYS:
            if (true.get(key) or None) != (reply.get(key) or None):
                yield line, f"reply.{key} is {reply.get(key)}, Hadoop's {true.get(key)}"


def _cells(recording: Recording, store, samples: int) -> Iterator[Cell]:
    """Every cell, at evenly spaced steps and at the last."""
    commands, true = recording.commands, defaultdict(dict)
    forgotten: set[str] = set()
    stride = max(1, len(commands) // samples)
    answers: list[tuple[str, str]] = []
    for line, (command, step) in enumerate(zip(commands, recording.truth, strict=True), 1):
        if "reset" in step["changes"]:
            forgotten.update(key for rows in true.values() for key in rows)
        apply_changes(true, step["changes"])
        at = command.get("at", 0)
        if line == len(commands) or not (line % stride or commands[line]["at"] == at):
            tables = store.state(at=recording.moment(at)).as_dict()
            answers.append((recording.moment(at), json.dumps(tables, sort_keys=True)))
            yield from _cells_at(line, true, tables, forgotten)
    when, before = answers[len(answers) // 2]
    if json.dumps(store.state(at=when).as_dict(), sort_keys=True) != before:
        raise DifferenceError(f"the state at {when} is different on going back to it")


def _cells_at(line: int, true: Tables, tables: dict, forgotten: set[str]) -> Iterator[Cell]:
    for table in IN_LOGS:
        clews = {row["id"]: row for row in tables.get(table, [])}
        if len(clews) != len(tables.get(table, [])):
            raise DifferenceError(f"line {line}: {table} has an id twice")
        for key, row in true[table].items():
            for column, value in row.items():
                yield Cell(line, table, key, column, value, clews.get(key, {}).get(column, MISSING), row)
        for key in clews.keys() - true[table].keys():
            if table == "queues":
                yield Cell(line, table, key, "used_mb", 0, clews[key].get("used_mb"), {})
            elif key not in forgotten or clews[key].get("state") in LIVE:
                yield Cell(line, table, key, "state", MISSING, clews[key].get("state"), {})
