"""What each table's live rows depend on, so that they can be made again a few at a time.

This has to follow `core/projections/rows.py`. A test holds the two together after every event of the recordings.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

from msgspec.structs import astuple

from clew.core.projections import rows
from clew.core.projections.tables import TABLES
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.state.cluster import ROOT, Cluster, Row
from clew.events.ids import host_and_port
from clew.replay.changes.change_set import entities

_USAGE = frozenset({"id", "parent", "used_mb", "used_vcores", "reserved_mb", "pending_mb", "settled"})
_NODE_USAGE = frozenset({"used_mb", "used_vcores", "reserved_mb", "used_resources"})
_SHARES = frozenset({"guaranteed_mb", "max_mb"})
_COUNTS = frozenset({"am_mb", "active_apps", "pending_apps"})
LIMITS = frozenset({"am_limit_mb", "fair_share_mb", "limit_mb", "grantable_mb"})
USAGE_AND_SHARES = _USAGE | _SHARES
USAGE_COLUMNS = slice(TABLES["queues"].columns.index("used_mb"), TABLES["queues"].columns.index("pending_mb") + 1)

_peek = dict.get  # Unlike the method, it is not tracked as a use.


class RowSource(NamedTuple):
    paths: tuple[str, ...]  # The cluster's dictionaries that the rows come from. The first has a key for each group.
    make: Callable[[str], list[Row] | None]  # A group's rows; None if they are known to be as before.
    conditions: Callable[[], object] = tuple  # When this changes, any row may.
    groups: Callable[[set[str]], Iterable[str]] = list  # Those that a use of these keys may have changed.

    def keys(self, cluster: Cluster) -> set[str]:
        return {key for path in self.paths[:1] for key in entities(cluster, path)}


def source_of(cluster: Cluster, name: str, columns: frozenset[str]) -> RowSource:
    own = partial(_rows_of_key, cluster, name, name)
    match name:
        case "containers" | "attempts":
            return RowSource((name,), _unless_equal(cluster, name, own))
        case "resizes" | "attributes" | "settings":
            return RowSource((name,), own)
        case "apps":
            return RowSource(("apps", "usage_cache"), own, _queue_conditions(cluster))
        case "nodes":
            paths = ("nodes", "attributes", "labels") if columns & {"attributes", "partition"} else ("nodes",)
            return RowSource(
                paths,
                own,
                partial(_node_conditions, cluster, bool(columns & _NODE_USAGE)),
                partial(_nodes_named, cluster),
            )
        case "queues" | "queue_users":
            return _queue_source(cluster, name, columns)
        case "node_usage":
            return RowSource(
                ("changed_nodes", "nodes"),
                partial(_rows_of_key, cluster, name, "changed_nodes"),
                lambda: ("time" in columns and cluster.ms, _node_conditions(cluster, True)),
            )
        case "queue_usage":
            known = _queue_conditions(cluster)
            return RowSource(
                ("changed_queues", "queues"),
                lambda _: rows.queue_samples(cluster),
                lambda: ("time" in columns and cluster.ms, known(), cluster.printed_size),
                lambda _: [ROOT],
            )
    return RowSource((), lambda _: [])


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
    """The fold often parts through all containers, and comparing one is far quicker than making its row."""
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
    fixed: dict[str, tuple[object, Row, Row]] = {}

    def make(path: str) -> list[Row]:
        queue = _peek(cluster.queues, path)
        if queue is None:
            return []
        shares, rest = with_shares and _shares(cluster), fixed.get(path)
        if rest is None or rest[0] is not shares:
            row = rows.queue_row(cluster, queue, limits=False)
            rest = fixed[path] = shares, row[: USAGE_COLUMNS.start], row[USAGE_COLUMNS.stop :]
        return [rest[1] + rows.queue_usage(cluster, queue) + rest[2]]

    return make


def _queue_source(cluster: Cluster, name: str, columns: frozenset[str]) -> RowSource:
    source = RowSource(("queues", "changed_queues"), _queue_maker(cluster, name, columns), groups=_lineages)
    parts = [_queue_conditions(cluster, with_shares=bool(columns & (_SHARES | LIMITS)))]
    if columns & LIMITS:
        parts += [partial(config_of, cluster), partial(_has_unsized, cluster)]
        parts.append(lambda: cluster.scheduler == "fair" and cluster.step)  # Its limits move with time alone.
    if columns & {"am_limit_mb", "fair_share_mb"}:  # They depend on what the other queues leave.
        source = source._replace(groups=lambda paths: {*paths, *cluster.queues} if paths else ())
    if columns & (_COUNTS | LIMITS):
        source = source._replace(paths=(*source.paths, "rm.scheduler.capacity.leaves"))
        parts.append(partial(_scheduler, cluster))
    return source._replace(conditions=parts[0] if len(parts) == 1 else lambda: [part() for part in parts])


def _scheduler(cluster: Cluster) -> object:
    """A restart puts a plain dictionary of leaves in the place of the one that is tracked."""
    scheduler = cluster.rm.scheduler
    return scheduler.cluster_changed, type(scheduler.capacity.leaves) is not dict and id(scheduler.capacity.leaves)


def _queue_conditions(cluster: Cluster, with_shares: bool = False) -> Callable[[], object]:
    """What decides whether the figures of queues and applications are known."""
    return lambda: (
        (cluster.started, cluster.scheduler, astuple(cluster.known)),
        rows.usage_conditions(cluster),
        with_shares and _shares(cluster),
    )


def _shares(cluster: Cluster) -> object:
    """The queues' guarantees and maxima, or what they follow from."""
    if cluster.scheduler != "fair":
        return shares_of(cluster)
    from clew.core.scheduler.fair import context

    return context.config_of(cluster), context.whole_of(cluster), cluster.inference.allocations_reloaded


def _has_unsized(cluster: Cluster) -> bool:
    root = _peek(cluster.queues, ROOT)
    return bool(root and any(usage.unsized_containers or usage.unsized_reservations for usage in root.usage.values()))


def _node_conditions(cluster: Cluster, with_usage: bool) -> object:
    all_placed = with_usage and (not cluster.containers_without_node, not cluster.reservations_without_node)
    return cluster.started, cluster.known.all_nodes, cluster.printed_size is None, all_placed


def _nodes_named(cluster: Cluster, keys: set[str]) -> list[str]:
    hosts = {key for key in keys if key not in cluster.nodes or key in cluster.attributes or ":" not in key}
    return [*keys, *(node for node in (cluster.nodes if hosts else ()) if host_and_port(node)[0] in hosts)]


def _lineages(paths: set[str]) -> Iterable[str]:
    return _lineage(*paths) if len(paths) == 1 else set().union(*map(_lineage, paths))


@lru_cache(maxsize=4096)
def _lineage(path: str) -> tuple[str, ...]:
    return (path,) if path == ROOT else (path, *_lineage(path.rpartition(".")[0] or ROOT))
