"""Holds the clew command against recordings of the real ResourceManager. Exits 0 if all agree."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from comparison import DifferenceError, Recording, compare_cause, compare_import, compare_run, recordings

import clew


def command(*arguments: object) -> str:
    words = [sys.executable, "-m", "clew", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    if done.returncode:
        raise DifferenceError(f"clew {arguments[0]} exited {done.returncode}: {done.stderr.strip()[-300:]}")
    return done.stdout


def alone(source: Path, folder: Path) -> Path:
    """A copy with no truth beside it and no telling name."""
    return shutil.copyfile(source, folder / ("input" + "".join(source.suffixes[-2:])))


def check_run(recording: Recording, folder: Path, samples: int) -> str:
    lines = command("run", folder / "run.db", alone(recording.scenario, folder), "--json").splitlines()
    return compare_run(recording, [json.loads(line) for line in lines], clew.open(folder / "run.db"), samples)


def check_import(recording: Recording, folder: Path, samples: int) -> str:
    command("import", folder / "import.db", alone(recording.log, folder), "--tz", "UTC")
    return compare_import(recording, clew.open(folder / "import.db"), samples)


def check_why(recording: Recording, folder: Path, _samples: int) -> str:
    command("run", folder / "run.db", alone(recording.scenario, folder))
    command("import", folder / "import.db", alone(recording.log, folder), "--tz", "UTC")
    questions = json.loads(Path(f"{recording.stem}.why.json").read_text())
    for question in questions:
        for source in ("run", "import"):
            when = recording.moment(question["at"])
            answer = command("why", folder / f"{source}.db", question["id"], "--at", when, "--json")
            compare_cause(question, json.loads(answer), imported=source == "import")
    return f"{len(questions)} questions"


CHECKS = {"run": check_run, "import": check_import, "why": check_why}


def verdict(check: str, samples: int, recording: Recording) -> tuple[bool, str]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return True, CHECKS[check](recording, Path(folder), samples)
        except DifferenceError as difference:
            return False, str(difference)
        except Exception as crash:  # One recording's crash must not hide the others' results.
            return False, f"crashed: {crash!r}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("stems", nargs="+", type=Path, help="recordings, or folders of them")
    parser.add_argument("--samples", type=int, default=200, help="states compared in each; a large number means all")
    options = parser.parse_args()
    suffix = ".why.json" if options.check == "why" else ".truth.jsonl.gz"
    chosen = [recording for path in options.stems for recording in recordings(path, suffix)]
    agreed = 0
    with ProcessPoolExecutor() as pool:
        verdicts = pool.map(partial(verdict, options.check, options.samples), chosen)
        for recording, (agrees, detail) in zip(chosen, verdicts, strict=True):
            agreed += agrees
            print(f"{'ok  ' if agrees else 'DIFF'} {recording.stem.name}: {detail}", flush=True)
    print(f"{options.check}: {agreed} of {len(chosen)} recordings agree with Hadoop")
    return 0 if chosen and agreed == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
