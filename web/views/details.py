"""One application, attempt, container, node, host or queue at the moment, and its history."""

from bisect import bisect_right

from clew.core.projections import rows
from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster
from clew.core.state.ledger import HOLDING
from clew.events.shapes import Data
from clew.explain.why import explain
from clew.replay.histories.history import Entry, entry_row, timeline
from clew.replay.moments import show, table_rows
from clew.replay.names import Thing
from clew.web.views.cluster import live_rows, polled_containers
from clew.web.views.links import fails, is_seen_to_begin, with_links, with_names
from clew.web.views.request import ViewRequest

MOST_CONTAINERS = 100
HISTORY_PAGE = 40

_SETTINGS = "yarn.scheduler.capacity."


def details(request: ViewRequest) -> Data:
    """`row` is None until the log shows it. `comes_later` says that it is then known not to be in the cluster."""
    found, cluster = request.entity, request.cluster
    about: Data = {"kind": found.kind, "id": found.id}
    if found.kind == "host":
        return about | _host(cluster, found.id)
    if found.kind == "queue":
        return about | _queue(cluster, found.id)
    # This also makes the tables show the moment.
    why = explain(request.reader, cluster, found, request.position.ms)
    if (row := _row(request, found)) is None:
        return about | {"row": None, "comes_later": is_seen_to_begin(request.reader, found.id), "why": why}
    about |= {"row": row, "why": why, "fails": fails(request.reader, found.kind, found.id)}
    if found.kind == "container":
        show(request.reader, cluster, ["resizes"])
        return about | {"resizes": table_rows(request.reader, "resizes", {"container = ?": [found.id]})}
    return about | _held(cluster, found)


def history(request: ViewRequest) -> Data:
    """A page of entries: by default the one that holds the moment. `next_step` is where the next page begins."""
    reader, entries = request.reader, _entries(request)
    page = request.page(entries, HISTORY_PAGE, lambda entry: _step_of(request, entry) > request.cluster.step)

    def read() -> list[Data]:
        return with_links(reader, [entry_row(reader, one) | {"step": _step_of(request, one)} for one in page.rows])

    following = entries[(page.page + 1) * HISTORY_PAGE :][:1]
    return page._asdict() | {
        "id": request.entity.id,
        "next_step": _step_of(request, following[0]) if following else None,
        "rows": request.cached(("history page", request.entity, request.parameters.all, page.page), read),
    }


def step(request: ViewRequest) -> Data:
    """The WHEN that lies `by` events from the moment; with an id, only that thing's events count."""
    reader, now, by = request.reader, request.cluster.step, request.parameters.by
    if request.parameters.id:
        entries = _entries(request)
        index = _entries_until(request, now) - 1 + by if by > 0 else _entries_until(request, now - 1) + by
        wanted = _step_of(request, entries[min(max(index, 0), len(entries) - 1)]) if entries else now
        target = max(wanted, now) if by > 0 else min(wanted, now)
    else:
        target = min(max(now + by, 0), reader.last_step())
    return {"at": f"@{next(reader.events(target - 1, target)).seq if target else 0}"}


def _entries(request: ViewRequest) -> list[Entry]:
    """With its containers' if they were asked for, or if it has none of its own, as a node of a rotated log may not."""
    reader, thing, with_containers = request.reader, request.entity, request.parameters.all

    def read() -> list[Entry]:
        own = [] if with_containers else timeline(reader, thing)
        return own or timeline(reader, thing, containers=True)

    return request.cached(("history", thing, with_containers), read)


def _entries_until(request: ViewRequest, last_step: int) -> int:
    return bisect_right(_entries(request), last_step, key=lambda entry: _step_of(request, entry))


def _step_of(request: ViewRequest, entry: Entry) -> int:
    return request.reader.step_of(entry.event.seq) or 0


def _row(request: ViewRequest, found: Thing) -> Data | None:
    cluster, table = request.cluster, f"{found.kind}s"
    if found.kind == "node":
        node = cluster.nodes.get(found.id)
        return dict(zip(TABLES[table].columns, rows.node_row(cluster, node), strict=True)) if node else None
    shown = table_rows(request.reader, table, {"id = ?": [found.id]})
    return next(iter(with_names(request.reader, shown) if found.kind == "app" else shown), None)


def _held(cluster: Cluster, holder: Thing) -> Data:
    held = [
        one
        for one in cluster.containers.values()
        if getattr(one, holder.kind) == holder.id and one.stands_in_for is None
        if one.state in HOLDING or one.state == "RESERVED" or (one.node_holds and holder.kind == "node")
    ]
    columns = (*TABLES["containers"].columns, "user")
    listed = [(*rows.container_row(one), cluster.apps[one.app].user) for one in held[:MOST_CONTAINERS]]
    shown = [dict(zip(columns, row, strict=True)) for row in listed]
    return {"containers": shown, "containers_held": max(len(held), polled_containers(cluster, [holder.id]))}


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
    users = live_rows(cluster, "queue_users", queue=path)
    return {
        "row": row,
        "comes_later": cluster.known.all_settings,
        "queues": subtree,
        "users": users,
        "settings": settings,
    }
