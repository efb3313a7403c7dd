"""Runs the installed `clew` beside a cluster, as its user would."""

import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

CLEW = [sys.executable, "-m", "clew"]


def clew(*arguments: object) -> Any:
    done = subprocess.run([*CLEW, *map(str, arguments), "--json"], capture_output=True, text=True, cwd="/", check=False)
    if done.returncode:
        sys.exit(f"clew {arguments[0]} exited with {done.returncode}: {done.stderr}{done.stdout}")
    return json.loads(done.stdout)


def count(store: Path, condition: str) -> int:
    try:
        with closing(sqlite3.connect(f"{store.as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(f"SELECT count(*) FROM events WHERE {condition}").fetchone()[0]
    except sqlite3.OperationalError:  # It has not been made yet.
        return 0


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"FAILED: {what} is {found!r}, not {wanted!r}")
    print(f"ok: {what} is {found!r}", flush=True)


@contextmanager
def recording(store: Path, *arguments: object) -> Iterator[None]:
    with subprocess.Popen([*CLEW, "record", str(store), *map(str, arguments), "--every", "1"], cwd="/") as recorder:
        try:
            yield
        finally:
            recorder.terminate()
    expect("the recorder's exit status", recorder.returncode, 0)
