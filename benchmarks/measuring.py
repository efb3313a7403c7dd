"""Times whole processes, and watches their memory."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

CLEW = str(Path(sys.executable).with_name("clew"))


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    """The highest sum of resident memory over the process and its children, sampled every 20 ms."""


def cost(command, env=None, expect=0):
    with tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors, env=env
        )
        with watching(process.pid) as peak:
            status = process.wait()
            seconds = time.perf_counter() - began
        if status != expect:
            errors.seek(0)
            raise SystemExit(f"{command} exited {status}: {errors.read().decode()[-2000:]}")
    return Cost(seconds, max(peak))


@contextlib.contextmanager
def watching(pid):
    process = psutil.Process(pid)
    samples, done = [0.0], threading.Event()

    def sample():
        family = [process]
        while not done.wait(0.02):
            with contextlib.suppress(psutil.Error):
                if len(samples) % 10 == 0:  # Listing children reads every process, so it is done less often.
                    family = [process, *process.children(recursive=True)]
                samples.append(0.0)
                samples[-1] = sum(member.memory_info().rss for member in family) / 2**20

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def typical(costs):
    """The median time, and the highest peak."""
    costs = list(costs)
    return Cost(statistics.median(one.seconds for one in costs), max(one.peak_mb for one in costs))


def clew(*arguments, repeat=1, expect=0):
    return typical(cost([CLEW, *arguments], expect=expect) for _ in range(repeat))


def remove_store(path):
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    return path
