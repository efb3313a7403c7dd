"""One application, attempt, container, node, host or queue at the moment, and its history."""

from bisect import bisect_right

from clew.core.projections import rows
from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster
from clew.core.state.ledger import HOLDING
from clew.events.shapes import Data
from clew.explain.why import explain
from clew.replay.history import Entry, entry_row, timeline
from clew.replay.moments import show, table_rows
from clew.replay.names import Thing
from clew.web.views.moment import live_rows, with_links, with_names
from clew.web.views.request import Visit

MOST_CONTAINERS = 100
HISTORY_PAGE = 40

_SETTINGS = "yarn.scheduler.capacity."


def thing(visit: Visit) -> Data:
    """`row` is None while it is not in the cluster."""
    found, cluster = visit.thing, visit.cluster
    about: Data = {"kind": found.kind, "id": found.id}
    if found.kind == "host":
        return about | _host(cluster, found.id)
    if found.kind == "queue":
        return about | _queue(cluster, found.id)
    why = explain(visit.reader, cluster, found, visit.position.ms)  # This also makes the tables show the moment.
    if (row := _row(visit, found)) is None:
        return about | {"row": None}
    about |= {"row": row, "why": why}
    if found.kind == "container":
        show(visit.reader, cluster, ["resizes"])
        return about | {"resizes": table_rows(visit.reader, "resizes", {"container = ?": [found.id]})}
    return about | _held(cluster, found)


def history(visit: Visit) -> Data:
    """A page of entries: by default the one that holds the moment."""
    reader = visit.reader
    page = visit.page(_entries(visit), HISTORY_PAGE, lambda entry: _step_of(visit, entry) > visit.cluster.step)

    def read() -> list[Data]:
        return with_links(reader, [entry_row(reader, one) | {"step": _step_of(visit, one)} for one in page["rows"]])

    return page | {"id": visit.thing.id, "rows": visit.remember(("history page", visit.thing, page["page"]), read)}


def step(visit: Visit) -> Data:
    """The WHEN that lies `by` events from the moment; with an id, only that thing's events count."""
    reader, now, by = visit.reader, visit.cluster.step, visit.asked.by
    if visit.asked.id:
        entries = _entries(visit)
        index = _entries_until(visit, now) - 1 + by if by > 0 else _entries_until(visit, now - 1) + by
        wanted = _step_of(visit, entries[min(max(index, 0), len(entries) - 1)]) if entries else now
        target = max(wanted, now) if by > 0 else min(wanted, now)
    else:
        target = min(max(now + by, 0), reader.last_step())
    return {"at": f"@{next(reader.events(target - 1, target)).seq if target else 0}"}


def _entries(visit: Visit) -> list[Entry]:
    return visit.remember(("history", visit.thing), lambda: timeline(visit.reader, visit.thing))


def _entries_until(visit: Visit, last_step: int) -> int:
    return bisect_right(_entries(visit), last_step, key=lambda entry: _step_of(visit, entry))


def _step_of(visit: Visit, entry: Entry) -> int:
    return visit.reader.step_of(entry.event.seq) or 0


def _row(visit: Visit, found: Thing) -> Data | None:
    cluster, table = visit.cluster, f"{found.kind}s"
    if found.kind == "node":
        node = cluster.nodes.get(found.id)
        return dict(zip(TABLES[table].columns, rows.node_row(cluster, node), strict=True)) if node else None
    shown = table_rows(visit.reader, table, {"id = ?": [found.id]})
    return next(iter(with_names(visit.reader, shown) if found.kind == "app" else shown), None)


def _held(cluster: Cluster, holder: Thing) -> Data:
    held = [
        one
        for one in cluster.containers.values()
        if getattr(one, holder.kind) == holder.id and one.stands_in_for is None
        if one.state in HOLDING or one.state == "RESERVED" or (one.node_holds and holder.kind == "node")
    ]
    columns = (*TABLES["containers"].columns, "user")
    listed = [(*rows.container_row(one), cluster.apps[one.app].user) for one in held[:MOST_CONTAINERS]]
    return {"containers": [dict(zip(columns, row, strict=True)) for row in listed], "containers_held": len(held)}


def _host(cluster: Cluster, host: str) -> Data:
    attributes = {key: attribute.value for key, attribute in cluster.attributes.get(host, {}).items()}
    return {"row": {"attributes": attributes}, "nodes": live_rows(cluster, "nodes", host=host)}


def _queue(cluster: Cluster, path: str) -> Data:
    subtree = [row for row in live_rows(cluster, "queues") if f"{row['id']}.".startswith(f"{path}.")]
    own, children = f"{_SETTINGS}{path}.", tuple(f"{_SETTINGS}{row['id']}." for row in subtree if row["parent"] == path)
    settings = [
        {"name": name.removeprefix(own), "value": value}
        for name, value in sorted(cluster.settings.items())
        if name.startswith(own) and not name.startswith(children)
    ]
    row = next((row for row in subtree if row["id"] == path), None)
    return {"row": row, "queues": subtree, "users": live_rows(cluster, "queue_users", queue=path), "settings": settings}
