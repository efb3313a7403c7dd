"""What holds of the built-in RM's own state between two commands, beside the shared invariants."""

from collections import Counter
from collections.abc import Iterator

from clew.core.lifecycles import APP
from clew.core.scheduler.state import key_of
from clew.core.state.cluster import Cluster
from clew.core.state.entities import ANYWHERE
from clew.core.state.invariants import INVARIANTS as SHARED
from clew.core.state.invariants import Invariant
from clew.core.state.ledger import HOLDING
from clew.events import commands


def pending_is_the_asks(cluster: Cluster) -> Iterator[str]:
    for app in cluster.apps.values():
        asked = Counter[str]()
        for demand in app.demands.values():
            if ask := demand.asks.get(ANYWHERE):
                asked[demand.partition] += ask.count * ask.size[0]
        booked = {partition: usage.pending_mb for partition, usage in app.usage.items() if usage.pending_mb}
        if booked != dict(+asked):
            yield f"{app.id} has {booked} MB pending in the books, but asks for {dict(asked)}"


def served_keys_are_the_open_asks(cluster: Cluster) -> Iterator[str]:
    for app, attempt in cluster.rm.scheduler.attempts.items():
        still_open = [key for key, demand in cluster.apps[app].demands.items() if ANYWHERE in demand.asks]
        if sorted(attempt.keys) != sorted(still_open):
            yield f"{app} is served for {attempt.keys}, but asks for {still_open}"


def attempts_hold_the_live_containers(cluster: Cluster) -> Iterator[str]:
    attempts = cluster.rm.scheduler.attempts.values()
    held = {container for attempt in attempts for container in attempt.containers}
    live = {container.id for container in cluster.containers.values() if container.state in HOLDING}
    for container in sorted(held ^ live):
        yield f"{container} is {'live but held by no attempt' if container in live else 'held but not live'}"


def a_node_has_one_reservation(cluster: Cluster) -> Iterator[str]:
    for container in cluster.containers.values():
        if container.state == "RESERVED":
            attempt, node = cluster.rm.scheduler.attempts.get(container.app), cluster.nodes[container.node or ""]
            claimed = attempt.reservations.get(key_of(container), {}).get(node.id) if attempt else None
            if not container.id == node.reservation == claimed:
                yield f"{container.id} reserves {node.id}, which has {node.reservation}; its attempt has {claimed}"


def only_scheduled_nodes_hold_containers(cluster: Cluster) -> Iterator[str]:
    for node in cluster.nodes.values():
        if not node.scheduled and (node.containers or node.reservation):
            yield f"{node.id} is {node.state}, but holds {len(node.containers)} containers and {node.reservation}"
    if (count := sum(node.scheduled for node in cluster.nodes.values())) != cluster.rm.scheduler.nodes:
        yield f"the scheduler counts {cluster.rm.scheduler.nodes} nodes, but there are {count}"


def queued_apps_are_on_their_queues_lists(cluster: Cluster) -> Iterator[str]:
    leaves = cluster.rm.scheduler.capacity.leaves
    listed = {(path, app, "pending") for path, leaf in leaves.items() for app in leaf.waiting}
    listed |= {(path, app, "active") for path, leaf in leaves.items() for app in leaf.active if app not in leaf.waiting}
    queued = {(app.queue or "", app.id, app.activation) for app in cluster.apps.values() if app.activation}
    if cluster.scheduler == "fair":
        listed = {
            (cluster.apps[app].queue, app, cluster.apps[app].activation) for app in cluster.rm.scheduler.fair.apps
        }
    for path, app, status in sorted(listed ^ queued):
        yield f"{app} is {status} in {path} by either its queue's lists or the books, but not by both"


def fair_running_counts_are_the_runnable_apps(cluster: Cluster) -> Iterator[str]:
    state = cluster.rm.scheduler.fair
    runnable = [cluster.apps[app] for app in state.apps if app not in state.held_back]
    counted = Counter(queue.id for app in runnable for queue in cluster.lineage(app.queue))
    for path, queue in state.queues.items():
        if queue.running != counted[path]:
            yield f"{path} counts {queue.running} running applications, but has {counted[path]}"
    if (by_user := Counter(app.user for app in runnable)) != state.running_by_user:
        yield f"the users count {state.running_by_user} running applications, but have {dict(by_user)}"


def live_apps_are_the_unfinished_ones(cluster: Cluster) -> Iterator[str]:
    unfinished = {app.id for app in cluster.apps.values() if app.state not in APP.final}
    for app in sorted(unfinished ^ cluster.rm.apps.keys()):
        yield f"{app} is {'unfinished but forgotten' if app in unfinished else 'finished but still under way'}"


def unstarted_containers_are_tracked(cluster: Cluster) -> Iterator[str]:
    """Otherwise one would hold its memory for ever."""
    for container in cluster.containers.values():
        if container.state == "ACQUIRED" and container.id not in cluster.rm.timers[commands.TIMER_TOKENS].watched:
            yield f"{container.id} has not started, and its token cannot expire"
        if (
            container.state == "ALLOCATED"
            and container.id not in cluster.rm.scheduler.attempts[container.app].newly_allocated
        ):
            yield f"{container.id} is allocated, and its AM will never be told"


INVARIANTS: tuple[Invariant, ...] = (
    *SHARED,
    pending_is_the_asks,
    served_keys_are_the_open_asks,
    attempts_hold_the_live_containers,
    a_node_has_one_reservation,
    only_scheduled_nodes_hold_containers,
    queued_apps_are_on_their_queues_lists,
    fair_running_counts_are_the_runnable_apps,
    live_apps_are_the_unfinished_ones,
    unstarted_containers_are_tracked,
)
