"""What a monitoring system reads: whether the recorder keeps up, and who waits for what."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from clew.core.state.cluster import Cluster
from clew.events.shapes import Data
from clew.explain.why import waiting
from clew.replay.opening import reading
from clew.store.derived import snapshots
from clew.store.reader import END

MISSED_POLLS = 3
LEAST_PATIENCE_S = 30
MOST_EXPLAINED = 2000


class Health(NamedTuple):
    lag_s: float | None
    problem: str | None


def health(store: Path) -> tuple[int, Data]:
    """A status and a body. A store that no recorder writes to is healthy if it can be read."""
    with reading(store) as reader:
        lag_s, problem = health_of(snapshots.load(reader, END))
    return 503 if problem else 200, {"ok": problem is None, "lag_seconds": lag_s, "problem": problem}


def health_of(cluster: Cluster) -> Health:
    polls = cluster.polls
    lag_s = round(max(0.0, time.time() - (polls.answered_ms - polls.skew_ms) / 1000), 3) if polls.answered_ms else None
    if polls.every_ms and lag_s and lag_s > max(LEAST_PATIENCE_S, MISSED_POLLS * polls.every_ms / 1000):
        return Health(lag_s, polls.failure or f"the last poll was {lag_s:.0f} s ago")
    return Health(lag_s, polls.failure)


def metrics(store: Path) -> bytes:
    return generate_latest(_Store(store))


class _Store(Collector):
    def __init__(self, path: Path) -> None:
        self._path = path

    def collect(self) -> Iterator[Metric]:
        with reading(self._path) as reader:
            cluster = snapshots.load(reader, END)
            lag_s, problem = health_of(cluster)
            waits = [] if problem else waiting(reader, cluster, MOST_EXPLAINED)["rows"]
        yield GaugeMetricFamily("clew_up", "Whether the RM answers, and the recorder keeps up.", int(problem is None))
        if lag_s is not None:
            yield GaugeMetricFamily("clew_recorder_lag_seconds", "The time since the last poll was answered.", lag_s)
        yield GaugeMetricFamily("clew_store_events", "The events in the store.", cluster.step)
        yield GaugeMetricFamily("clew_store_bytes", "The size of the store's file.", self._path.stat().st_size)
        counts, longest = Counter[tuple[str, str]](), defaultdict[tuple[str, str], float](float)
        for row in waits:
            key = row["queue"] or "", row["cause"]
            counts[key] += 1
            longest[key] = max(longest[key], (row["waited_ms"] or 0) / 1000)
        for name, about, values in (
            ("clew_waiting_applications", "Applications that wait for an AM.", counts),
            ("clew_longest_wait_seconds", "How long the first of those has waited.", longest),
        ):
            family = GaugeMetricFamily(name, about, labels=["queue", "cause"])
            for key, value in sorted(values.items()):
                family.add_metric(key, value)
            yield family
