"""Times the debugger's moves and `bisect` on one store: `python benchmarks/travel.py STORE`."""

import random
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

import clew

JUMPS = 20
STEPS = 400
NEVER = "SELECT * FROM queues WHERE id = 'root.team3' AND used_mb > 1e15"


def measure(store: Path) -> dict[str, float]:
    """Seconds. Each move includes all that a stop shows, and `bisect` is a whole process that finds no match."""
    opened = clew.open(store)
    snapshots = [row["step"] for row in opened.sql("SELECT step FROM snapshots ORDER BY step")]
    cursor, chance = opened.debug(), random.Random(1)
    cursor.step()
    # The farthest from a snapshot is the event before the next one.
    targets = [max(step - 1, 1) for step in chance.choices(snapshots, k=JUMPS)]
    jumps = [_seconds(partial(cursor.goto, target)) for target in targets]
    # Both walks cross a snapshot, behind which a step back finds nothing ready in the store.
    cursor.goto(max(snapshots[len(snapshots) // 3] - STEPS // 2, 1))
    forwards = [_seconds(cursor.step) for _ in range(STEPS)]
    cursor = opened.debug(f"@{min(snapshots[len(snapshots) // 2] + STEPS * 3 // 4, snapshots[-1])}")
    backwards = [_seconds(partial(cursor.step, -1)) for _ in range(STEPS)]
    return {
        "step_forwards": statistics.median(forwards),
        "step_forwards_worst": max(forwards),
        "step_back": statistics.median(backwards),
        "step_back_worst": max(backwards),
        "jump": statistics.median(jumps),
        "jump_worst": max(jumps),
        "bisect": _seconds(partial(_bisect, store)),
    }


def _bisect(store: Path) -> None:
    done = subprocess.run([sys.executable, "-m", "clew", "bisect", store, NEVER], capture_output=True, text=True)
    if "returns no row" not in done.stderr:
        raise RuntimeError(f"bisect did not search the whole log: {done.stderr}")


def _seconds(work: Callable[[], object]) -> float:
    began = perf_counter()
    work()
    return perf_counter() - began


if __name__ == "__main__":
    for name, seconds in measure(Path(sys.argv[1])).items():
        print(f"{name:20} {seconds * 1000:9.1f} ms")
