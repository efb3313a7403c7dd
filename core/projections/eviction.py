"""What happens between seconds: usage is sampled, and things that ended a while ago leave the state for the tables.

Both depend on the events alone, so the result is the same wherever snapshots or commits fall.
"""

from bisect import bisect_left
from collections import Counter

from clew.core.lifecycles import APP, ATTEMPT, CONTAINER
from clew.core.projections import rows
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Container
from clew.core.state.ledger import HOLDING, unbook

LINGER_MS = 15_000
"""The lines about an ending come from several threads, and the last of them should still find its subject."""


def end_second(cluster: Cluster, now_ms: int) -> None:
    """Runs before the first event of a new second, and counts as part of that event's step."""
    settled = (cluster.step,)
    if cluster.keeps_rows:
        cluster.outbox["queue_usage"] += [row + settled for row in rows.queue_samples(cluster)]
        cluster.outbox["node_usage"] += [row + settled for row in rows.node_samples(cluster)]
    cluster.changed_queues.clear()
    cluster.changed_nodes.clear()
    cluster.polls.silence = cluster.step, now_ms - cluster.ms
    cluster.next_second_ms = now_ms - now_ms % 1000 + 1000
    if due := bisect_left(cluster.ended, (now_ms - LINGER_MS,)):
        _evict(cluster, due, now_ms)


def _evict(cluster: Cluster, due: int, now_ms: int) -> None:
    waiting: dict[str, dict[str, None]] = {"containers": {}, "attempts": {}, "apps": {}}
    for _, table, key in cluster.ended[:due]:
        waiting[table][key] = None
    del cluster.ended[:due]
    kept = [("containers", key) for key in waiting["containers"] if not _evict_container(cluster, key)]
    kept += [("attempts", key) for key in waiting["attempts"] if not _evict_attempt(cluster, key)]
    if waiting["apps"]:
        attempts = Counter(attempt.app for attempt in cluster.attempts.values())
        kept += [("apps", key) for key in waiting["apps"] if not _evict_app(cluster, key, attempts[key])]
    cluster.ended += [(now_ms, table, key) for table, key in kept]


def evict_unknown(cluster: Cluster) -> None:
    """After a gap: what no later line names may have ended in it, and would otherwise stay for ever."""
    for container in [one for one in cluster.containers.values() if one.state is None and one.ended is None]:
        _drop_container(cluster, container)
    for key in [key for key, attempt in cluster.attempts.items() if attempt.state is None]:
        _evict_attempt(cluster, key)
    with_attempts = {attempt.app for attempt in cluster.attempts.values()}
    for app in [app for key, app in cluster.apps.items() if app.state is None and key not in with_attempts]:
        _drop_app(cluster, app)


def _evict_container(cluster: Cluster, key: str) -> bool:
    """Like its two siblings, this is false if the thing has to wait longer."""
    container = cluster.containers.get(key)
    if container is None or (container.state not in CONTAINER.final and container.ended is None):
        return True
    if container.pinned or container.node_holds:
        return False
    _drop_container(cluster, container)
    return True


def _drop_container(cluster: Cluster, container: Container) -> None:
    key = container.id
    if container.state in HOLDING or container.node_holds:  # Only events that contradict each other leave it so.
        unbook(cluster, container)
    if container.stands_in_for is None and cluster.keeps_rows:
        cluster.outbox["containers"].append(rows.container_row(container) + (cluster.step,))  # noqa: RUF005  No list.
    for resize in cluster.resizes.pop(key, ()):
        cluster.outbox["resizes"].append((*rows.resize_row(resize), cluster.step))
    del cluster.containers[key]
    cluster.attempts[container.attempt].containers -= 1


def _evict_attempt(cluster: Cluster, key: str) -> bool:
    attempt = cluster.attempts.get(key)
    if attempt is None or (attempt.state is not None and attempt.state not in ATTEMPT.final):
        return True
    if attempt.containers:
        return False
    cluster.outbox["attempts"].append((*rows.attempt_row(attempt), cluster.step))
    del cluster.attempts[key]
    return True


def _evict_app(cluster: Cluster, key: str, attempts: int) -> bool:
    app = cluster.apps.get(key)
    if app is None or (app.state is not None and app.state not in APP.final):
        return True
    if app.activation or attempts or any(usage.pending_mb for usage in app.usage.values()):
        return False
    _drop_app(cluster, app)
    return True


def _drop_app(cluster: Cluster, app: App) -> None:
    key = app.id
    cluster.outbox["apps"].append((*rows.app_row(cluster, app), cluster.step))
    del cluster.apps[key]
    cluster.known.apps_with_asks.pop(key, None)
    cluster.usage_cache.pop(key, None)
