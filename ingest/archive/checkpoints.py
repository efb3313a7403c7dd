"""Folds archived events in memory, and restates the result as events."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from clew.core.inference.checkpoints import restate
from clew.core.state.cluster import Cluster
from clew.events.shapes import LogRow
from clew.events.times import utc_ms
from clew.ingest.archive.blocks import Block, in_replay_order
from clew.replay.loop import numbered, replay_all
from clew.store.log import encode

SCHEMA = "step long, type string, subject string, data string"

Restated = tuple[int, str, str | None, str]


def fold(cluster: Cluster, rows: Iterable[LogRow]) -> None:
    replay_all(cluster, numbered(rows, cluster.step + 1))
    cluster.outbox.clear()


def resume(day: str, checkpoint: Iterable[Restated]) -> Cluster:
    cluster = Cluster()
    fold(cluster, ((utc_ms(day), 0, kind, subject, data, None, None) for _, kind, subject, data in checkpoint))
    return cluster


def restated(cluster: Cluster, ms: int) -> list[LogRow]:
    """Events at this time which, in an empty store, give what the cluster holds."""
    return encode([(ms, 0, *draft, None, None) for draft in restate(cluster)])


def of_each_day(given: Iterable[tuple[str, Restated | Block]]) -> Iterator[tuple[str, *Restated]]:
    """Takes the first day's checkpoint and then every day's blocks, in order. Gives each day's checkpoint."""
    cluster = None
    for (day, is_block), group in groupby(given, lambda pair: (pair[0], isinstance(pair[1], Block))):
        items = (item for _, item in group)
        if not is_block:
            cluster = resume(day, (item for item in items if not isinstance(item, Block)))
            continue
        cluster = cluster or Cluster()
        yield from ((day, step, *row[2:5]) for step, row in enumerate(restated(cluster, utc_ms(day)), 1))
        for _, rows in in_replay_order(item for item in items if isinstance(item, Block)):
            fold(cluster, rows)
