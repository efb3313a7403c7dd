"""What a first poll proves of the past: whatever it lists, and the log did not see begin, was there all along."""

from clew.core.config.arithmetic import add_up
from clew.core.inference.hindsight import sightings
from clew.core.lifecycles import APP
from clew.core.observations.checking import RACE_MS
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Container, Size
from clew.core.state.hindsight import EarlierApp, EarlierAttempt, EarlierContainer, EarlierNode, Sightings

_NEVER = 2**62


def begin(cluster: Cluster) -> None:
    """A log that stopped before the poll may have missed anything, so then the poll says nothing of its time."""
    if cluster.sightings is not None and not cluster.polls.logged:
        sightings.finish(cluster)


def note_container(cluster: Cluster, container: Container) -> None:
    """For one that was not in the books."""
    seen, size = cluster.sightings, size_of(container)
    is_new = cluster.apps[container.app].from_birth or (container.started or 0) >= cluster.polls.asked_ms - RACE_MS
    if seen is not None and not is_new:
        earlier = seen.containers.setdefault(container.id, EarlierContainer())
        earlier.state, earlier.node, earlier.size = earlier.state or "RUNNING", container.node, size
        seen.attempts.setdefault(container.attempt, EarlierAttempt())
        seen.apps.setdefault(container.app, EarlierApp())


def note_settings(cluster: Cluster) -> bool:
    """Whether those of now have held since the log began. Ask before the poll's own are taken."""
    seen = cluster.sightings
    return seen is not None and not seen.refreshed and cluster.inference.allocations_reloaded is None


def end(cluster: Cluster, has_same_settings: bool) -> None:
    """From a whole poll on, the RM's own word says what the cluster holds, so the looking ahead ends there."""
    seen, polls = cluster.sightings, cluster.polls
    if seen is None or not {"apps", "nodes"} <= set(polls.lists):
        return
    seen.is_polled = True
    if has_same_settings:
        seen.settings = dict(cluster.settings)
    live = [app for key in polls.apps if (app := cluster.apps.get(key)) and app.state not in APP.final]
    for app in live:
        if not app.from_birth and (app.submitted or _NEVER) < polls.asked_ms - RACE_MS:
            _note_app(cluster, seen, app)
    _note_nodes(cluster, seen)
    if all(app.books_known for app in live):
        rest = [app.untracked.allocated for app in live if app.untracked]
        sightings.root_total(cluster, add_up([*rest, *(one.size or NOTHING for one in _alive(seen))]))
    sightings.finish(cluster)


def _note_app(cluster: Cluster, seen: Sightings, app: App) -> None:
    earlier = seen.apps.setdefault(app.id, EarlierApp())
    earlier.state = earlier.state or app.state
    attempt = cluster.attempts.get(app.attempt or "")
    if attempt is not None and attempt.id in cluster.polls.adopted:
        own = seen.attempts.setdefault(attempt.id, EarlierAttempt())
        own.state, own.am_container = own.state or attempt.state, own.am_container or attempt.am_container
    if earlier.change is None and app.activation == "pending":
        earlier.change = _NEVER, "activated"
    earlier.served |= earlier.change is None and app.activation == "active"


def _note_nodes(cluster: Cluster, seen: Sightings) -> None:
    held: dict[str | None, list[Size]] = {}
    for container in _alive(seen):
        held.setdefault(container.node, []).append(container.size or NOTHING)
    for key in cluster.polls.nodes:
        node = cluster.nodes.get(key)
        if node is None or key in seen.renewed or key.rpartition(":")[0] in seen.renewed:
            continue
        earlier = seen.nodes.setdefault(key, EarlierNode())
        earlier.state = earlier.state or node.state
        earlier.size = earlier.size or node.size
        if node.scheduled and (node.books_known or node.untracked) and key not in cluster.polls.unsettled:
            sightings.node_total(cluster, node, add_up([*held.get(key, ()), node.untracked or NOTHING]))
    seen.has_partitions |= bool(cluster.partitions)
    if seen.cluster_size is None and not seen.nodes_changed and ROOT in cluster.queues:
        seen.cluster_size = cluster.totals.get("")


def _alive(seen: Sightings) -> list[EarlierContainer]:
    return [
        one for one in seen.containers.values() if one.ended is None and one.freed is None and one.node and one.size
    ]
