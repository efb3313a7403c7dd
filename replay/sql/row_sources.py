"""What each table's live rows depend on, so that they can be made again a few at a time.

This has to follow `core/rows.py`. A test holds the two together after every event of the recordings.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from clew.core.projections import rows
from clew.core.projections.tables import TABLES
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.state.cluster import ROOT, Cluster, Row
from clew.events.ids import host_and_port

_USAGE = frozenset({"id", "parent", "used_mb", "used_vcores", "reserved_mb", "pending_mb", "settled"})
_NODE_USAGE = frozenset({"used_mb", "used_vcores", "reserved_mb"})
_SHARES = frozenset({"guaranteed_mb", "max_mb"})
_COUNTS = frozenset({"am_mb", "active_apps", "pending_apps"})
LIMITS = frozenset({"am_limit_mb", "limit_mb", "grantable_mb"})
USAGE_AND_SHARES = _USAGE | _SHARES
USAGE_COLUMNS = slice(TABLES["queues"].columns.index("used_mb"), TABLES["queues"].columns.index("pending_mb") + 1)

_peek = dict.get  # Unlike the method, it is not noted as a use.


class Recipe(NamedTuple):
    sources: tuple[str, ...]  # The cluster's dictionaries that the rows come from. The first has a key for each group.
    make: Callable[[str], list[Row] | None]  # A group's rows; None if they are known to be as before.
    circumstances: Callable[[], object] = tuple  # When this changes, any row may.
    groups: Callable[[set[str]], Iterable[str]] = list  # Those that a use of these keys may have changed.


def recipe_for(cluster: Cluster, name: str, columns: frozenset[str]) -> Recipe:
    own = partial(_rows_of_key, cluster, name, name)
    match name:
        case "containers" | "attempts":
            return Recipe((name,), _unless_equal(cluster, name, own))
        case "resizes" | "attributes" | "settings":
            return Recipe((name,), own)
        case "apps":
            return Recipe(("apps", "usage_cache"), own, _queue_books(cluster))
        case "nodes":
            sources = ("nodes", "attributes", "labels") if columns & {"attributes", "partition"} else ("nodes",)
            return Recipe(
                sources, own, partial(_node_books, cluster, bool(columns & _NODE_USAGE)), partial(_nodes_named, cluster)
            )
        case "queues" | "queue_users":
            return _queue_recipe(cluster, name, columns)
        case "node_usage":
            return Recipe(
                ("changed_nodes", "nodes"),
                partial(_rows_of_key, cluster, name, "changed_nodes"),
                lambda: ("time" in columns and cluster.ms, _node_books(cluster, True)),
            )
        case "queue_usage":
            books = _queue_books(cluster)
            return Recipe(
                ("changed_queues", "queues"),
                lambda _: rows.queue_samples(cluster),
                lambda: ("time" in columns and cluster.ms, books(), cluster.printed_size),
                lambda _: [ROOT],
            )
    return Recipe((), lambda _: [])


def _rows_of_key(cluster: Cluster, name: str, source: str, key: str) -> list[Row]:
    """The table's own definition of its rows, on a state that for a moment holds just this one thing."""
    whole = getattr(cluster, source)
    if key not in whole:
        return []
    setattr(cluster, source, {key: dict.__getitem__(whole, key)})
    try:
        return list(TABLES[name].live(cluster))
    finally:
        setattr(cluster, source, whole)


def _unless_equal(cluster: Cluster, name: str, make: Callable[[str], list[Row]]) -> Callable[[str], list[Row] | None]:
    """The fold often looks through all containers, and comparing one is far quicker than making its row."""
    copies: dict[str, object] = {}

    def make_if_changed(key: str) -> list[Row] | None:
        entity = _peek(getattr(cluster, name), key)
        if entity is None:
            copies.pop(key, None)
        elif entity == copies.get(key):
            return None
        else:
            copies[key] = entity.__copy__()
        return make(key)

    return make_if_changed


def _queue_maker(cluster: Cluster, name: str, columns: frozenset[str]) -> Callable[[str], list[Row]]:
    if name == "queues" and columns <= USAGE_AND_SHARES:
        return _usage_maker(cluster, bool(columns & _SHARES))
    limits = bool(columns & LIMITS)

    def make(path: str) -> list[Row]:
        queue = _peek(cluster.queues, path)
        if queue is None:
            return []
        if name == "queues":
            return [rows.queue_row(cluster, queue, limits)]
        return list(rows.queue_user_rows(cluster, queue, limits))

    return make


def _usage_maker(cluster: Cluster, with_shares: bool) -> Callable[[str], list[Row]]:
    """For the commonest question. A queue's other columns stay as they were while the shares do, or are not wanted."""
    frames: dict[str, tuple[object, Row, Row]] = {}

    def make(path: str) -> list[Row]:
        queue = _peek(cluster.queues, path)
        if queue is None:
            return []
        shares, frame = with_shares and shares_of(cluster), frames.get(path)
        if frame is None or frame[0] is not shares:
            row = rows.queue_row(cluster, queue, limits=False)
            frame = frames[path] = shares, row[: USAGE_COLUMNS.start], row[USAGE_COLUMNS.stop :]
        return [frame[1] + rows.queue_usage(cluster, queue) + frame[2]]

    return make


def _queue_recipe(cluster: Cluster, name: str, columns: frozenset[str]) -> Recipe:
    recipe = Recipe(("queues", "changed_queues"), _queue_maker(cluster, name, columns), groups=_lineages)
    looks = [_queue_books(cluster, with_shares=bool(columns & (_SHARES | LIMITS)))]
    if columns & LIMITS:
        looks += [partial(config_of, cluster), partial(_has_unsized, cluster)]
    if "am_limit_mb" in columns:  # It depends on what the other queues leave.
        recipe = recipe._replace(groups=lambda paths: {*paths, *cluster.queues} if paths else ())
    if columns & (_COUNTS | LIMITS) and cluster.source == "run":
        recipe = recipe._replace(sources=(*recipe.sources, "rm.scheduler.leaves"))
        looks.append(partial(_scheduler, cluster))
    return recipe._replace(circumstances=looks[0] if len(looks) == 1 else lambda: [look() for look in looks])


def _scheduler(cluster: Cluster) -> object:
    """A restart puts a plain dictionary of leaves in the place of the one that notes its uses."""
    scheduler = cluster.rm.scheduler
    return scheduler.unbalanced, type(scheduler.leaves) is not dict and id(scheduler.leaves)


def _queue_books(cluster: Cluster, with_shares: bool = False) -> Callable[[], object]:
    """What decides whether the figures of queues and applications are known."""

    def books() -> object:
        shares = with_shares and shares_of(cluster)
        return cluster.started, cluster.scheduler, rows.usage_conditions(cluster), shares

    return books


def _has_unsized(cluster: Cluster) -> bool:
    root = _peek(cluster.queues, ROOT)
    return bool(root and any(page.unsized_containers or page.unsized_reservations for page in root.usage.values()))


def _node_books(cluster: Cluster, with_usage: bool) -> object:
    homeless = with_usage and (not cluster.containers_without_node, not cluster.reservations_without_node)
    return cluster.started, cluster.printed_size is None, homeless


def _nodes_named(cluster: Cluster, keys: set[str]) -> list[str]:
    hosts = {key for key in keys if key not in cluster.nodes or key in cluster.attributes or ":" not in key}
    return [*keys, *(node for node in (cluster.nodes if hosts else ()) if host_and_port(node)[0] in hosts)]


def _lineages(paths: set[str]) -> Iterable[str]:
    return _lineage(*paths) if len(paths) == 1 else set().union(*map(_lineage, paths))


@lru_cache(maxsize=4096)
def _lineage(path: str) -> tuple[str, ...]:
    return (path,) if path == ROOT else (path, *_lineage(path.rpartition(".")[0] or ROOT))
