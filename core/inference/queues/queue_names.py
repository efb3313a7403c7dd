"""A queue has two spellings. The tables use its path, so a short name waits until some line gives that."""

from collections.abc import Iterable

from clew.core.inference import earlier_containers
from clew.core.inference.hindsight import sightings
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App
from clew.core.state.ledger import reassign

DEEPEST = 100
"""A longer path is taken for damage."""

_CHILDREN = "yarn.scheduler.capacity.{}.queues"


def path_of(cluster: Cluster, name: str) -> str | None:
    if name == ROOT or name.startswith("root."):
        return name if all(name.split(".")) and name.count(".") <= DEEPEST else None
    count, paths = cluster.derived.get("paths", (None, None))
    if count != len(cluster.queues):
        paths = _paths_by_name(cluster)
        cluster.derived["paths"] = len(cluster.queues), paths
    path: str | None = paths.get(name)
    return path


def _paths_by_name(cluster: Cluster) -> dict[str, str | None]:
    """A queue that a refresh has removed keeps its row, but yields its name to one that is configured."""
    configured = [path for path in cluster.queues if not _is_unlisted(cluster, path)]
    return _by_name(cluster.queues) | _by_name(configured)


def _by_name(paths: Iterable[str]) -> dict[str, str | None]:
    """From 3.3 two queues may have one name, which then means neither."""
    found: dict[str, str | None] = {}
    for path in paths:
        name = path.rpartition(".")[2]
        found[name] = None if name in found else path
    return found


def _is_unlisted(cluster: Cluster, path: str) -> bool:
    """The settings give the tree without this queue: it was removed, or a submission created it."""
    parent, _, name = path.rpartition(".")
    if not parent or _CHILDREN.format(ROOT) not in cluster.settings:
        return False
    siblings = cluster.settings.get(_CHILDREN.format(parent), "")
    return name not in siblings.replace(",", " ").split() or _is_unlisted(cluster, parent)


def path_at_rejection(cluster: Cluster, name: str) -> str:
    """Hadoop completes a name only if the queue exists. One that is unlisted does while it has applications."""
    path = path_of(cluster, name)
    queue = cluster.queues.get(path or "")
    if queue is None or (_is_unlisted(cluster, queue.id) and not queue.active_apps + queue.pending_apps):
        return name
    return queue.id


def place(cluster: Cluster, app: App, name: str | None, user: str | None) -> None:
    """Puts an application in the queue that a line names, as far as the name is understood."""
    if name:
        sightings.placement(cluster, app.id, name)
    path = (path_of(cluster, name) or _from_ancestors(cluster, app, name)) if name else app.queue
    if path is None and name and app.queue and app.queue.endswith(f".{name}"):
        path = app.queue
    is_new = path is not None and path not in cluster.queues
    waiting = cluster.inference.queue_names
    if path is not None:
        waiting.pop(app.id, None)
    elif name:
        waiting[app.id], app.asked_queue = name, None
    _move(cluster, app, path, user or app.user)
    if is_new:
        place_waiting(cluster)


def place_waiting(cluster: Cluster) -> None:
    waiting = cluster.inference.queue_names
    for app_id, name in list(waiting.items()):
        app, path = cluster.apps.get(app_id), path_of(cluster, name)
        if app is None or path is not None:
            del waiting[app_id]
        if app is not None and path is not None:
            _move(cluster, app, path, app.user)


def _move(cluster: Cluster, app: App, path: str | None, user: str | None) -> None:
    if path != app.queue and not app.books_known:  # It takes along containers that we have not seen.
        earlier_containers.invalidate_queues(cluster, keep_root=True)
    reassign(cluster, app, path, user)


def _from_ancestors(cluster: Cluster, app: App, name: str) -> str | None:
    """Before 3.3 no line has a leaf's path, but each of its ancestors says that it counts a new application."""
    chain = cluster.inference.ancestors
    if chain[:1] != [app.id] or chain[-1] != ROOT:
        return None
    parent = chain[1] if chain[1].startswith("root.") else ".".join(reversed(chain[1:]))
    return path_of(cluster, f"{parent}.{name}")
