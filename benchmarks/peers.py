"""lnav and Hadoop's own ResourceManager, on the same work as clew."""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path

from measuring import Cost, cost, watching

REFERENCE = Path(__file__).parents[1] / "tests" / "reference"
sys.path.append(str(REFERENCE))

from hadoop import ResourceManager  # noqa: E402

LNAV_QUERY = ";select count(*) from all_logs where log_body like '%NEW to ALLOCATED%'"


def lnav(log):
    with tempfile.TemporaryDirectory() as home:
        return cost(["lnav", "-n", "-c", LNAV_QUERY, log], env={"PATH": os.environ["PATH"], "HOME": home})


def hadoop(scenario, log=None):
    """Commands stream in without waiting for replies, so that no round trip counts against Hadoop."""
    with scenario.open() as lines:
        commands = sum(1 for _ in lines)
    with ResourceManager(log, long_run=True) as rm, watching(rm.process.pid) as peak:
        began = time.perf_counter()
        feeder = threading.Thread(target=_feed, args=(scenario, rm.process.stdin))
        feeder.start()
        answered = sum(bool(rm.process.stdout.readline()) for _ in range(commands))
        seconds = time.perf_counter() - began
        feeder.join()
    if answered != commands:
        raise SystemExit(f"Hadoop answered {answered} of {commands} commands")
    return Cost(seconds, max(peak))


def _feed(scenario, stdin):
    with scenario.open() as lines:
        stdin.writelines(lines)
    stdin.flush()
