"""What was there when a period began. A rotated log lacks the settings, and the sizes of some nodes and containers."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from clew.core.config.fair.names import ALLOCATIONS, WHOLE_FILE
from clew.core.config.names_read import only_read
from clew.core.config.properties import CS
from clew.core.scheduler.resource_calculator import minus
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, Container, Size
from clew.core.state.ledger import HOLDING, count_node
from clew.events.facts import SETTINGS_CHANGED
from clew.store.reader import Reader

_SMALLEST: Size = (1024, 1)
_LARGEST_GUESS_MB = 8192
"""Hadoop's default for the maximum allocation."""
_FIRST_SIGHTINGS = """
    SELECT name, new FROM main.setting_changes
    WHERE old IS NULL AND name NOT GLOB ? AND name NOT GLOB ? AND name NOT GLOB '*.maximum-am-resource-percent'
    ORDER BY time DESC
"""


class Opening(NamedTuple):
    held: dict[str, tuple[Size, str]]  # By container, oldest first.
    guessed: int  # How many of them have a size or a node that the events do not show.
    missing_mb: int  # What the RM's totals have beyond them.


def give_settings(cluster: Cluster, reader: Reader, held: Mapping[str, str]) -> None:
    """Without its limits a queue would seem to have had room, and whoever starved in it not to have asked.

    What a log in mid-life prints later of the RM's own settings is taken to have held before.
    """
    if reader.source == "run":
        return
    stored = [name for event in reader.find(SETTINGS_CHANGED, to_step=1) for name in event.data["changes"]]
    is_mid_life = cluster.step and cluster.started is None
    lacking = {WHOLE_FILE, *[CS + "root.queues"] * bool(is_mid_life)} - {*cluster.settings, *stored}
    later = reader.rows(_FIRST_SIGHTINGS, f"{CS}root.*", f"{ALLOCATIONS}*") if is_mid_life else []
    given = only_read(held) if lacking & held.keys() else {}
    cluster.settings = {row["name"]: row["new"] for row in later} | given | cluster.settings
    cluster.forget_derived()


def size_nodes(cluster: Cluster, reader: Reader) -> int:
    """A node has the size that the store shows for it later, or else the most common. Gives how many are guesses."""
    unsized = [node for node in cluster.nodes.values() if node.scheduled and not node.memory_mb]
    rows = reader.rows("SELECT id, memory_mb, vcores FROM main.nodes WHERE memory_mb") if unsized else []
    sizes = {row["id"]: (row["memory_mb"], row["vcores"] or 1) for row in rows}
    for usual, _ in Counter(sizes.values()).most_common(1):
        for node in unsized:
            count_node(cluster, node, -1)
            node.set_size(sizes.get(node.id, usual))
            count_node(cluster, node, 1)
        cluster.known.all_scheduled_nodes |= cluster.printed_size is None  # They are all that a simulation will have.
    return sum(node.id not in sizes for node in unsized)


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
