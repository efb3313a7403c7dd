"""Times `clew tune` on the demo, and on ten minutes of the flood: `python benchmarks/tuning.py FLOOD_STORE`."""

import sys
import tempfile
from pathlib import Path

from measuring import clew

import clew as api

TEN_MINUTES = "--from", "09:05", "--to", "09:15"


def measure(flood: Path) -> list[tuple[str, float, float]]:
    """The work, its seconds and its target. No AM waits in the flood, so only an aim of 0 makes `tune` search it."""
    with tempfile.TemporaryDirectory() as folder:
        demo = clew("tune", api.demo(folder).path, "--queue", "reports", "--wait", 60).seconds
    return [
        ("`tune` on the demo", demo, 20),
        (
            "`tune` on ten minutes of the flood, an aim that is met",
            clew("tune", flood, *TEN_MINUTES, "--wait", 10).seconds,
            180,
        ),
        (
            "The same, an aim that nothing meets",
            clew("tune", flood, *TEN_MINUTES, "--wait", 0).seconds,
            180,
        ),
    ]


if __name__ == "__main__":
    for work, seconds, most in measure(Path(sys.argv[1])):
        print(f"{work}: {seconds:.1f} s; the target is {most} s")
