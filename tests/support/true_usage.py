"""What users and queues held in a recording, summed from its truth."""

from collections import Counter
from functools import cache
from itertools import pairwise

from folding import truths
from stores import RECORDINGS

_HOLDING = ("ALLOCATED", "ACQUIRED", "RUNNING")


@cache
def _steps(name):
    steps, users = [], {}
    for ms, tables in truths(RECORDINGS / f"workloads/{name[:-2]}/{name}"):
        users |= {key[-4:]: row["user"] for key, row in tables["apps"].items() if row.get("user")}
        held = Counter()
        for key, row in tables["containers"].items():
            if row["state"] in _HOLDING:
                number = key.split("_")[-3]
                queue = next(app["queue"] for name, app in tables["apps"].items() if name.endswith(number))
                sizes = row["memory_mb"], row["vcores"], row.get("resources", {}).get("yarn.io/gpu", 0)
                for unit, amount in zip(("mb_seconds", "vcore_seconds", "gpu_seconds"), sizes, strict=True):
                    held[users[number], unit] += amount
                    held[queue, unit] += amount
        steps.append((ms, held, {path: row["used_mb"] for path, row in tables["queues"].items()}))
    return steps


def _stretches(name, from_ms, to_ms):
    for (ms, held, queues), (until_ms, *_) in pairwise([*_steps(name), (to_ms,)]):
        if (length_ms := min(until_ms, to_ms) - max(ms, from_ms)) > 0:
            yield length_ms, held, queues


def true_seconds(name, from_ms, to_ms):
    """By a user or a queue, and a unit."""
    total = Counter()
    for ms, held, _ in _stretches(name, from_ms, to_ms):
        total.update({key: amount * ms / 1000 for key, amount in held.items()})
    return total


def true_levels(name, queue, from_ms, to_ms):
    """For how many milliseconds the queue used each amount."""
    levels = Counter()
    for ms, _, queues in _stretches(name, from_ms, to_ms):
        levels[queues.get(queue, 0)] += ms
    return levels
