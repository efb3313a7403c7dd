"""The sizes that resized containers had, and since when."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from clew.events import facts
from clew.events.shapes import Data
from clew.events.text.times import utc_ms
from clew.explain.grouping import grouped
from clew.replay.loop import replay
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.store.reader import END, Reader
from clew.store.search import AMONG, as_json

MOST_REPLAYED = 150_000
"""Events. Past that, a change counts from its request."""
_TOOK_EFFECT = ("applied", "confirmed", "expired", "rolled-back")


class SizeFrom(NamedTuple):
    ms: int
    memory_mb: int
    vcores: int


def sizes_over_time(reader: Reader, apps: Collection[str]) -> dict[str, list[SizeFrom]]:
    """No line of a log says when a change took effect. The fold works that out, so it is run again."""
    sql = f"""SELECT resizes.*, ended FROM resizes JOIN containers ON id = container
        WHERE app {AMONG} AND old_mb IS NOT NULL ORDER BY requested, seq"""
    requests = grouped(reader.rows(sql, as_json(apps)), lambda row: str(row["container"]))
    if not requests:
        return {}
    sizes = {key: [SizeFrom(0, rows[0]["old_mb"], rows[0]["old_vcores"] or 0)] for key, rows in requests.items()}
    first = reader.step_at(ms=min(utc_ms(rows[0]["requested"]) for rows in requests.values()) - 1)
    ends = [utc_ms(rows[0]["ended"]) if rows[0]["ended"] else END for rows in requests.values()]
    last = reader.step_at(ms=max(ends))
    if last - first > MOST_REPLAYED:
        return {key: own + sorted(_as_requested(reader, key, requests[key])) for key, own in sizes.items()}
    cluster = cluster_at(reader, Position(step=first))
    with reader.replaying(cluster):
        for _, ms, kind, *_ in replay(cluster, reader.encoded_events(first, last)):
            for key in sizes.keys() & cluster.containers.keys() if kind.startswith(("container.", "resize.")) else ():
                size = cluster.containers[key].size
                if size and size[:2] != sizes[key][-1][1:]:
                    sizes[key].append(SizeFrom(ms, size[0], size[1]))
    return sizes


def _as_requested(reader: Reader, container: str, requests: list[Data]) -> Iterator[SizeFrom]:
    for row in requests:
        if row["outcome"] in _TOOK_EFFECT:
            yield SizeFrom(requested_ms := utc_ms(row["requested"]), row["new_mb"], row["new_vcores"])
            if row["outcome"] == "rolled-back":
                for expiry in reader.find(facts.TOKEN_EXPIRED, about=container, from_ms=requested_ms, limit=1):
                    yield SizeFrom(expiry.ms, row["old_mb"], row["old_vcores"] or 0)
