"""What holds of the built-in RM's own state between two commands, beside `core.invariants`."""

from collections import Counter
from collections.abc import Iterator

from clew.core.lifecycles import APP
from clew.core.scheduler.resource_requests import key_of
from clew.core.scheduler.state import ANYWHERE
from clew.core.state.cluster import Cluster
from clew.core.state.invariants import INVARIANTS as SHARED
from clew.core.state.invariants import Invariant
from clew.core.state.ledger import HOLDING


def pending_is_the_asks(cluster: Cluster) -> Iterator[str]:
    for app in cluster.apps.values():
        claim, asked = cluster.rm.scheduler.claims.get(app.id), Counter[str]()
        for demand in claim.demands.values() if claim else ():
            if ask := demand.asks.get(ANYWHERE):
                asked[demand.partition] += ask.count * ask.size[0]
        booked = {partition: page.pending_mb for partition, page in app.usage.items() if page.pending_mb}
        if booked != dict(+asked):
            yield f"{app.id} has {booked} MB pending in the books, but asks for {dict(asked)}"


def served_keys_are_the_open_asks(cluster: Cluster) -> Iterator[str]:
    for app, claim in cluster.rm.scheduler.claims.items():
        still_open = [key for key, demand in claim.demands.items() if ANYWHERE in demand.asks]
        if sorted(claim.keys) != sorted(still_open):
            yield f"{app} is served for {claim.keys}, but asks for {still_open}"


def claims_hold_the_live_containers(cluster: Cluster) -> Iterator[str]:
    claims = cluster.rm.scheduler.claims.values()
    held = {container for claim in claims for container in claim.containers}
    live = {container.id for container in cluster.containers.values() if container.state in HOLDING}
    for container in sorted(held ^ live):
        yield f"{container} is {'live but held by no attempt' if container in live else 'held but not live'}"


def a_node_has_one_reservation(cluster: Cluster) -> Iterator[str]:
    for container in cluster.containers.values():
        if container.state == "RESERVED":
            claim, node = cluster.rm.scheduler.claims.get(container.app), cluster.nodes[container.node or ""]
            claimed = claim.reservations.get(key_of(container), {}).get(node.id) if claim else None
            if not container.id == node.reservation == claimed:
                yield f"{container.id} reserves {node.id}, which has {node.reservation}; its attempt has {claimed}"


def only_scheduled_nodes_hold_containers(cluster: Cluster) -> Iterator[str]:
    for node in cluster.nodes.values():
        if not node.scheduled and (node.containers or node.reservation):
            yield f"{node.id} is {node.state}, but holds {len(node.containers)} containers and {node.reservation}"
    if (count := sum(node.scheduled for node in cluster.nodes.values())) != cluster.rm.scheduler.nodes:
        yield f"the scheduler counts {cluster.rm.scheduler.nodes} nodes, but there are {count}"


def queued_apps_are_on_their_queues_lists(cluster: Cluster) -> Iterator[str]:
    leaves = cluster.rm.scheduler.leaves
    listed = {(path, app, "pending") for path, leaf in leaves.items() for app in leaf.waiting}
    listed |= {(path, app, "active") for path, leaf in leaves.items() for app in leaf.active if app not in leaf.waiting}
    queued = {(app.queue or "", app.id, app.activation) for app in cluster.apps.values() if app.activation}
    for path, app, activation in sorted(listed ^ queued):
        yield f"{app} is {activation} in {path} by either its queue's lists or the books, but not by both"


def jobs_are_the_unfinished_apps(cluster: Cluster) -> Iterator[str]:
    unfinished = {app.id for app in cluster.apps.values() if app.state not in APP.final}
    for app in sorted(unfinished ^ cluster.rm.jobs.keys()):
        yield f"{app} is {'unfinished but forgotten' if app in unfinished else 'finished but still under way'}"


def unstarted_containers_are_tracked(cluster: Cluster) -> Iterator[str]:
    """Otherwise one would hold its memory for ever."""
    for container in cluster.containers.values():
        if container.state == "ACQUIRED" and container.id not in cluster.rm.timers["timer.tokens"].watched:
            yield f"{container.id} has not started, and its token cannot expire"
        if container.state == "ALLOCATED" and container.id not in cluster.rm.scheduler.claims[container.app].unclaimed:
            yield f"{container.id} is allocated, and its AM will never be told"


INVARIANTS: tuple[Invariant, ...] = (
    *SHARED,
    pending_is_the_asks,
    served_keys_are_the_open_asks,
    claims_hold_the_live_containers,
    a_node_has_one_reservation,
    only_scheduled_nodes_hold_containers,
    queued_apps_are_on_their_queues_lists,
    jobs_are_the_unfinished_apps,
    unstarted_containers_are_tracked,
)
