"""From the notes on a stretch to what the cluster held when it began. What they do not prove is left unknown.

A later change of state names the state that a thing had. A size holds back to the start unless there was a resize,
and a queue unless there was a move. An application's usage is known if its attempts end in the stretch, so that all
its containers are seen, or if root's total leaves no room for others. A total that is printed as a part of the
guarantee gives the guarantee, until the cluster's size or the queues change.
"""

from collections import defaultdict
from collections.abc import Iterable

from clew.core.inference.hindsight.node_usage import NodeUsage
from clew.core.inference.hindsight.sightings import SCHEDULED
from clew.core.inference.queues.queue_names import path_of
from clew.core.lifecycles import ATTEMPT
from clew.core.scheduler.resource_calculator import minus, within
from clew.core.state.cluster import Cluster
from clew.core.state.entities import NOTHING, App, Attempt, Container, Node, Size
from clew.core.state.hindsight import EarlierApp, EarlierAttempt, EarlierContainer, Opening, Sightings
from clew.core.state.ledger import HOLDING
from clew.events.ids import app_of_attempt, owners_of_container

_FOLLOWS_WITHIN_MS = 2000
"""A line that another one causes comes within this time, so only a log that goes on for longer shows its absence."""

_WITHOUT_AM = frozenset({"SUBMITTED", "SCHEDULED"})
_WITH_AM = frozenset({"ALLOCATED_SAVING", "ALLOCATED", "LAUNCHED", "RUNNING", "FINISHING"})
_APP_STATES = dict.fromkeys([*_WITHOUT_AM, "ALLOCATED_SAVING", "ALLOCATED", "LAUNCHED"], "ACCEPTED")
_APP_STATES["RUNNING"] = "RUNNING"


def opening_of(cluster: Cluster, seen: Sightings) -> Opening:
    """`cluster` is the state at the log's end, which has the paths of queues. This changes `seen`."""
    if not (seen.grants or seen.submissions or seen.has_counts or seen.is_polled):
        return Opening()  # A filter may have dropped every beginning, so the lack of one proves nothing.
    for key, earlier in seen.containers.items():
        app = seen.apps.get(owners_of_container(key)[0])
        if earlier.resized or app is None or app.resized:
            earlier.size = None
    held = {key: one for key, one in seen.containers.items() if one.state in HOLDING and _is_of_earlier_app(seen, key)}
    by_attempt = _grouped((owners_of_container(key)[1], key) for key in held)
    attempts = {key: _attempt(seen, key, earlier, by_attempt[key]) for key, earlier in seen.attempts.items()}
    by_app = _grouped((attempt.app, key) for key, attempt in attempts.items())
    apps = {
        key: _app(cluster, seen, key, earlier, [attempts[one] for one in by_app[key]], by_attempt)
        for key, earlier in seen.apps.items()
    }
    untracked = _untracked(seen, held)
    if untracked is not None and not within(NOTHING, untracked):
        return Opening()  # They cannot all have been running, so lines are missing somewhere.
    nodes = NodeUsage(seen, held)
    return Opening(
        containers=[_container(key, earlier) for key, earlier in held.items()],
        attempts=[attempt for key, attempt in attempts.items() if attempt.state or by_attempt[key]],
        apps=[app for key, app in apps.items() if app.state or any(by_attempt[one] for one in by_app[key])],
        nodes=[_node(seen, key, nodes) for key, earlier in seen.nodes.items() if earlier.state],
        queues=list(seen.queues),
        guarantees={path: part for name, part in seen.guarantees.items() if (path := path_of(cluster, name))},
        untracked=untracked,
        untracked_apps=_untracked_apps(seen, apps),
        steady=nodes.steady(),
        cluster_size=None if seen.has_partitions else seen.cluster_size,
        scheduler=seen.scheduler,
        settings=seen.settings,
        all_apps=seen.is_polled or _are_all(seen, apps),
        has_partitions=seen.has_partitions,
        all_on_nodes=_last_freed(seen, held),
    )


def _is_of_earlier_app(seen: Sightings, container_id: str) -> bool:
    return owners_of_container(container_id)[1] in seen.attempts


def _grouped(pairs: Iterable[tuple[str, str]]) -> defaultdict[str, list[str]]:
    groups = defaultdict[str, list[str]](list)
    for key, member in pairs:
        groups[key].append(member)
    return groups


def _container(key: str, earlier: EarlierContainer) -> Container:
    container = Container(key, earlier.state, node=earlier.node)
    container.set_size(earlier.size)
    return container


def _is_settled(seen: Sightings, ms: int | None) -> bool:
    return ms is not None and seen.last_ms - ms >= _FOLLOWS_WITHIN_MS


def _attempt(seen: Sightings, key: str, earlier: EarlierAttempt, containers: list[str]) -> Attempt:
    """One that is granted a container and never changes state has its AM already, and that AM has registered."""
    attempt = Attempt(key, earlier.state, app=app_of_attempt(key))
    if attempt.state is None and earlier.first_grant and _is_settled(seen, earlier.first_grant[1]):
        attempt.state = "RUNNING"
    if attempt.state in _WITH_AM and not seen.apps[attempt.app].unmanaged:
        attempt.am_container = earlier.am_container or _am_among(seen, earlier, containers)
    return attempt


def _am_among(seen: Sightings, earlier: EarlierAttempt, containers: list[str]) -> str | None:
    """The first that an attempt gets. Each RM numbers from 1 again, so after a restart all must have been seen."""
    first = min(containers, key=lambda key: (len(key), key), default="")
    is_oldest = _is_settled(seen, earlier.done_ms) or not first.startswith("container_e")
    return first if is_oldest and first.endswith("_000001") else None


def _app(
    cluster: Cluster,
    seen: Sightings,
    key: str,
    earlier: EarlierApp,
    attempts: list[Attempt],
    by_attempt: dict[str, list[str]],
) -> App:
    app = App(key, earlier.state, user=earlier.user, submitted=earlier.submitted)
    app.queue = path_of(cluster, earlier.queue) if earlier.queue else None
    current = max((one for one in attempts if one.state), key=lambda one: one.id, default=None)
    state = current.state if current else None
    app.state = app.state or _APP_STATES.get(state or "")
    containers = [seen.containers[one] for attempt in attempts for one in by_attempt[attempt.id]]
    am = seen.containers.get(current.am_container or "") if current else None
    if size := earlier.am_size or (am and am.size):
        app.am_mb, app.am_vcores, app.am_custom = size[0], size[1], size[2:]
    if app.state and app.queue and seen.scheduler == "capacity":
        app.activation = _activation(earlier, state, bool(containers))
    elif app.state and app.queue and seen.scheduler == "fair" and state not in ATTEMPT.final:
        app.activation = "active" if containers or state in _WITH_AM else "pending" if state in _WITHOUT_AM else None
    is_over = bool(attempts) and all(_is_settled(seen, seen.attempts[one.id].done_ms) for one in attempts)
    has_had_none = current is not None and state in _WITHOUT_AM and current.id.endswith("_000001")
    is_sized = not (earlier.reserved or earlier.resized) and all(one.size for one in containers)
    app.books_known = is_sized and (is_over or has_had_none or app.state in ("NEW_SAVING", "SUBMITTED"))
    return app


def _activation(earlier: EarlierApp, attempt_state: str | None, has_containers: bool) -> str | None:
    change = earlier.change[1] if earlier.change else None
    if change == "activated":
        return "pending"
    is_served = earlier.served or attempt_state in _WITH_AM or (has_containers and change == "dequeued")
    return "active" if is_served and change != "enqueued" and (change or attempt_state not in ATTEMPT.final) else None


def _untracked(seen: Sightings, held: dict[str, EarlierContainer]) -> Size | None:
    """What root held beyond these containers. Its first total tells, if all that changed until then is known."""
    if seen.root_total is None or seen.has_partitions:
        return None
    step, rest = seen.root_total
    if seen.disturbed is not None and seen.disturbed < step:
        return None
    for key, earlier in seen.containers.items():
        size = earlier.size if key in held else None
        if earlier.ended is not None and earlier.ended < step:
            if size is None:
                return None
        elif size is not None:
            rest = minus(rest, size)
    return rest


def _untracked_apps(seen: Sightings, apps: dict[str, App]) -> dict[str, tuple[int, int]]:
    """The same for each leaf's active and pending applications."""
    found = {path: (active, pending) for path, (_, active, pending) in seen.counts.items()}
    for key, app in apps.items():
        step, change = seen.apps[key].change or (None, None)
        for path in [path for path in found if app.queue in (None, path)]:
            has_changed = step is not None and step < seen.counts[path][0]
            if app.activation and not has_changed:
                active, pending = found[path]
                found[path] = active - (app.activation == "active"), pending - (app.activation == "pending")
            elif has_changed and not app.activation and change != "enqueued":
                del found[path]
    return {path: counts for path, counts in found.items() if min(counts) >= 0}


def _are_all(seen: Sightings, apps: dict[str, App]) -> bool:
    """Whether one of the scheduler's counts leaves no room for an application that no line names."""
    if any(app.state is None and seen.apps[key].change for key, app in apps.items()):
        return False
    stated = [seen.apps[key].stated for key, app in apps.items() if app.state in SCHEDULED]
    return any(beyond == sum(one is None or one > step for one in stated) for step, beyond in seen.app_counts)


def _last_freed(seen: Sightings, held: dict[str, EarlierContainer]) -> int | None:
    freed = [
        one.freed for key, one in seen.containers.items() if not (key in held and one.node) and (one.state or one.freed)
    ]
    return None if None in freed else max(filter(None, freed), default=0)


def _node(seen: Sightings, key: str, usage: NodeUsage) -> Node:
    earlier = seen.nodes[key]
    scheduled = earlier.state in ("RUNNING", "DECOMMISSIONING")
    node = Node(key, earlier.state, scheduled=scheduled, untracked=usage.first(key))
    node.set_size(earlier.size)
    return node
