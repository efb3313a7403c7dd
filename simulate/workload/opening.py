"""The size and the node of each container that ran when a period began. A rotated log shows these only for some."""

from collections import Counter, defaultdict
from typing import NamedTuple

from clew.core.scheduler.resource_calculator import minus
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, Container, Size
from clew.core.state.ledger import HOLDING

_SMALLEST: Size = (1024, 1)
_LARGEST_GUESS_MB = 8192
"""Hadoop's default for the maximum allocation."""


class Opening(NamedTuple):
    held: dict[str, tuple[Size, str]]  # By container, oldest first.
    guessed: int  # How many of them have a size or a node that the events do not show.
    missing_mb: int  # What the RM's totals have beyond them.


def opening_of(cluster: Cluster) -> Opening:
    running = [
        one
        for _, one in sorted(cluster.containers.items())
        if one.state in HOLDING and one.ended is None and not one.stands_in_for
    ]
    untracked = cluster.queues[ROOT].untracked if ROOT in cluster.queues else None
    sizes = _sizes(cluster, running, untracked)
    nodes = {key: node for key, node in cluster.nodes.items() if node.scheduled and node.memory_mb}
    free = {key: size_of(node) for key, node in nodes.items()}
    unexplained = {key: (node.untracked or NOTHING)[0] for key, node in nodes.items()}
    places = {one.id: one.node for one in running if one.node}
    for key, node in places.items():
        if node in free:
            free[node] = minus(free[node], sizes[key])
    unplaced = sorted((one.id for one in running if not one.node), key=lambda key: -sizes[key][0])
    for key in unplaced:
        roomy = (node for node, room in free.items() if room[0] >= sizes[key][0])
        node = places[key] = max(roomy, key=lambda node: (unexplained[node], free[node]), default="")
        if node:
            free[node], unexplained[node] = minus(free[node], sizes[key]), unexplained[node] - sizes[key][0]
    unsized = [one.id for one in running if one.size is None]
    assumed_mb = sum(sizes[key][0] for key in unsized)
    held = {one.id: (sizes[one.id], places[one.id]) for one in running}
    return Opening(held, len({*unplaced, *unsized}), max(0, (untracked or NOTHING)[0] - assumed_mb))


def _sizes(cluster: Cluster, running: list[Container], untracked: Size | None) -> dict[str, Size]:
    """One without a size is like the others of its application, or else has its part of what no container explains."""
    sizes: dict[str, Size] = {one.id: (one.memory_mb, one.vcores or 1, *one.custom) for one in running if one.memory_mb}
    ams = {attempt.am_container for attempt in cluster.attempts.values()}
    by_app = defaultdict[str, Counter[Size]](Counter)
    for one in running:
        if one.id in sizes and one.id not in ams:
            by_app[one.app][sizes[one.id]] += 1
    left_mb, unlike = (untracked or NOTHING)[0], []
    for one in running:
        app = cluster.apps[one.app]
        if one.id in sizes:
            continue
        if one.id in ams:
            sizes[one.id] = app.am_ask if app.am_mb else _SMALLEST
        elif by_app[one.app]:
            sizes[one.id] = by_app[one.app].most_common(1)[0][0]
        else:
            unlike.append(one.id)
            continue
        left_mb -= sizes[one.id][0]
    for place, key in enumerate(unlike):
        share_mb = min(left_mb // (len(unlike) - place), _LARGEST_GUESS_MB) // _SMALLEST[0] * _SMALLEST[0]
        sizes[key] = max(_SMALLEST[0], share_mb), 1
        left_mb -= sizes[key][0]
    return sizes
