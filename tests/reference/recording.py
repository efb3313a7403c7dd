"""A recording is three files: the commands, what the real ResourceManager made of each, and its log.

python recording.py SCENARIO STEM    writes STEM.jsonl.gz, STEM.truth.jsonl.gz and STEM.log.gz
"""

import argparse
import copy
import gzip
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml
from hadoop import LAYOUTS, ResourceManager

Tables = dict[str, dict[str, dict]]


def read_lines(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def write_gzip(path: str, data: bytes) -> None:
    Path(path).write_bytes(gzip.compress(data, mtime=0))


def write_lines(path: str, rows: list[dict]) -> None:
    write_gzip(path, "".join(json.dumps(row, separators=(",", ":"), sort_keys=True) + "\n" for row in rows).encode())


def apply_changes(state: Tables, changes: Tables) -> None:
    if "reset" in changes:
        state.clear()
    for table, rows in changes.items():
        for key, row in rows.items():
            state[table].setdefault(key, {}).update(row)
            if row.get("removed"):
                del state[table][key]


class Recorder:
    """Sends commands, keeps `state` equal to the ResourceManager's, and remembers every step."""

    def __init__(self, rm: ResourceManager) -> None:
        self.rm = rm
        self.state: Tables = defaultdict(dict)
        self.commands: list[dict] = []
        self.truth: list[dict] = []
        self.at = 0.0

    def send(self, op: str, **fields: object) -> dict:
        """A command without `at` comes one second after the one before it."""
        command = {"op": op, **fields}
        if op != "start":
            self.at = command["at"] = round(fields.get("at", self.at + 1), 3)
        reply = self.rm.send({key: value for key, value in command.items() if key != "note"})
        changes = self.rm.send({"op": "truth"})
        apply_changes(self.state, changes)
        self.commands.append(command)
        self.truth.append({"reply": copy.deepcopy(reply), "changes": changes})
        return reply


@contextmanager
def record(stem: str | Path, layout: str = "stock") -> Iterator[Recorder]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "rm.log")
        with ResourceManager(log, layout) as rm:
            recorder = Recorder(rm)
            yield recorder
        Path(stem).parent.mkdir(parents=True, exist_ok=True)
        write_lines(f"{stem}.jsonl.gz", recorder.commands)
        write_lines(f"{stem}.truth.jsonl.gz", recorder.truth)
        write_gzip(f"{stem}.log.gz", log.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description="Records what Hadoop makes of a scenario, and prints each reply.")
    parser.add_argument("scenario", type=Path, help="JSON Lines, or YAML whose time is in quotes")
    parser.add_argument("stem")
    parser.add_argument("--layout", choices=LAYOUTS, default="stock")
    options = parser.parse_args()
    is_yaml = options.scenario.suffix in (".yaml", ".yml")
    commands = yaml.safe_load(options.scenario.read_text()) if is_yaml else read_lines(options.scenario)
    with record(options.stem, options.layout) as recorder:
        for command in commands:
            print(command["op"], json.dumps(recorder.send(**command)))


if __name__ == "__main__":
    main()
