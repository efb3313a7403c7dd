"""Whether a reply can be held against the state, and what follows if the two differ."""

from clew.core.state.cluster import Cluster
from clew.core.state.entities import Attempt, Container, Entity
from clew.core.state.polls import Busy
from clew.events.text.times import utc_text

RACE_MS = 250
"""A line is stamped a little before or after the change that it tells of."""


def busy_since(cluster: Cluster, since_ms: int) -> Busy:
    """Reads only the newest containers and the latest endings, since both are kept in order of time."""
    busy, adopted = Busy(), cluster.polls.adopted
    changed: list[Container] = []
    for container in reversed(cluster.containers.values()):
        if container.id not in adopted:
            if (container.since or 0) < since_ms:
                break
            if (container.started or container.since or 0) >= since_ms:
                changed.append(container)
    for ms, table, key in reversed(cluster.ended):
        if ms < since_ms:
            break
        if table == "containers" and key not in adopted and key in cluster.containers:
            changed.append(cluster.containers[key])
    for container in changed:
        busy.apps[container.app] = busy.nodes[container.node or ""] = None
    for app_id in busy.apps:
        busy.queues |= dict.fromkeys(queue.id for queue in cluster.lineage(cluster.apps[app_id].queue))
    return busy


def has_just_moved(cluster: Cluster, entity: Entity | None) -> bool:
    """Whether the log changed its state while the poll was under way."""
    if entity is None or entity.since is None or entity.id in cluster.polls.adopted:
        return False
    return entity.since >= cluster.polls.asked_ms - RACE_MS


def record_change(cluster: Cluster, entity: Entity, new: str, ms: int | None = None, old: str | None = None) -> None:
    """Adds a change that only polls saw to `transitions`. It has the poll's time, unless the RM gave the true one."""
    polls = cluster.polls
    owner = entity.app if isinstance(entity, Attempt | Container) else entity.id
    time = utc_text(min(ms or cluster.ms, cluster.ms))
    row = polls.events.get(owner, cluster.seq), time, entity.id, old or entity.state or "NEW", new, cluster.step
    cluster.outbox["inferred_transitions"].append(row)
    polls.adopted[entity.id] = None


def overrules_log(cluster: Cluster, subject: str, difference: str) -> bool:
    """For a reply that contradicts what is known. Beside a running log it is believed only when it has lasted."""
    polls = cluster.polls
    earlier = polls.differences.pop(subject, None)
    if not polls.logged:
        return True
    if earlier != difference:
        polls.differences[subject] = difference
        polls.unsettled[subject] = None
        return False
    cluster.record_finding("accounting-mismatch", subject, f"The RM says of {subject} that {difference}")
    return True
