"""The lists' filters, as SQL."""

from collections.abc import Sequence
from typing import TypedDict

from clew.core.lifecycles import APP, CONTAINER, NODE
from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay.moments import show, table_rows
from clew.replay.sql.sorting import sorted_rows
from clew.store.reader import Reader
from clew.store.search import AMONG, as_json


class Filters(TypedDict, total=False):
    state: str | Sequence[str] | None
    queue: str | None
    user: str | None
    node: str | None
    app: str | None
    live: bool
    sort: str | None


APP_FAILED = "(state = 'FAILED' OR state = 'FINISHED' AND final_status = 'FAILED')"
"""What "failed" means for an application, everywhere. One whose AM reports a failure ends as FINISHED."""

_LIFECYCLES = {"containers": CONTAINER, "apps": APP, "nodes": NODE}
_HOLDS = "state IN ('ALLOCATED', 'ACQUIRED', 'RUNNING', 'RESERVED')"
_APPS = {"queue": f"queue {AMONG}", "user": f"user {AMONG}"}
_CONTAINERS = {name: f"app IN (SELECT id FROM apps WHERE {condition})" for name, condition in _APPS.items()} | {
    "node": f"node {AMONG}",
    "app": f"app {AMONG}",
}
_CONDITIONS = {
    "containers": _CONTAINERS,
    "apps": _APPS | {"app": f"id {AMONG}", "node": f"id IN (SELECT app FROM containers WHERE node {AMONG})"},
    "nodes": {
        name: f"id IN (SELECT node FROM containers WHERE {_HOLDS} AND {condition})"
        for name, condition in _CONTAINERS.items()
    }
    | {"node": f"id {AMONG}"},
    "queues": {"queue": f"id {AMONG}", "user": f"id IN (SELECT queue FROM queue_users WHERE user {AMONG})"},
    "attributes": {"node": f"host {AMONG}"},
}


def filtered_rows(reader: Reader, cluster: Cluster, table: str, filters: Filters) -> list[Data]:
    conditions: dict[str, Sequence[object]] = {}
    for name, wanted in filters.items():
        if name != "sort" and (wanted or wanted == ""):
            condition, values = _condition(reader, table, name, wanted)
            conditions[condition] = [as_json(values)]
    others = {name for name in TABLES if f"FROM {name} " in " ".join(conditions)}
    show(reader, cluster, sorted({table} | others))
    return sorted_rows(table_rows(reader, table, conditions), TABLES[table].columns, filters.get("sort"))


def _condition(reader: Reader, table: str, name: str, wanted: object) -> tuple[str, list[str]]:
    if name == "live" and table in _LIFECYCLES:
        return f"state IS NULL OR state NOT {AMONG}", sorted(_LIFECYCLES[table].final)
    if name == "state" and table in _LIFECYCLES:
        states = _states(table, wanted)
        return f"state {AMONG}" + f" OR {APP_FAILED}" * (table == "apps" and "FAILED" in states), states
    if name not in _CONDITIONS[table]:
        raise ClewError(f"{table} cannot be filtered by {name}")
    text = str(wanted).strip().encode(errors="replace").decode()
    values = {"queue": _queues, "node": _nodes, "app": _apps, "user": _users}[name](reader, text)
    if not values:
        raise ClewError(f"the log has no {'application' if name == 'app' else name} {text!r}")
    return _CONDITIONS[table][name], values


def _states(table: str, wanted: object) -> list[str]:
    given = ",".join(wanted) if isinstance(wanted, Sequence) and not isinstance(wanted, str) else str(wanted)
    states, known = [state.strip().upper() for state in given.split(",")], _LIFECYCLES[table].states
    for state in states:
        if state not in known:
            raise ClewError(f"{table} have no state {state!r}; they have {', '.join(known)}")
    return states


def _column(reader: Reader, sql: str, *parameters: object) -> list[str]:
    return [value for (value,) in reader.connection.execute(sql, parameters) if value is not None]


def _queues(reader: Reader, name: str) -> list[str]:
    """A path or the end of one, with everything below it."""
    paths = _column(reader, "SELECT id FROM main.queues UNION SELECT queue FROM main.apps")
    return [path for path in paths if f".{name}." in f".{path}."] or _column(
        reader, "SELECT queue FROM main.queue_usage WHERE queue = ? LIMIT 1", name
    )


def _nodes(reader: Reader, name: str) -> list[str]:
    """An id, a host, or a host without its domain. The hosts are given too."""
    sql = "SELECT id, host FROM main.nodes UNION SELECT host, host FROM main.attributes"
    return [
        spelling
        for node, host in reader.connection.execute(sql)
        if name in (node, host, host.partition(".")[0])
        for spelling in (node, host)
    ]


def _apps(reader: Reader, name: str) -> list[str]:
    """All that have the name, or else the one that any spelling of an id means."""
    from clew.replay.names import identify

    if named := _column(reader, "SELECT id FROM main.apps WHERE name = ?", name):
        return named
    thing = identify(reader, name)
    return [thing.id] if thing.kind == "app" else []


def _users(reader: Reader, name: str) -> list[str]:
    return _column(reader, "SELECT user FROM main.apps WHERE user = ? LIMIT 1", name)
