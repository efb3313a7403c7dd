"""The start of a ResourceManager, which knows nothing of what the last one held."""

from clew.core.fold import apps, containers, nodes
from clew.core.fold.effects import shared
from clew.core.fold.transitions import copy_fields, enter, record_inferred
from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE
from clew.core.state.cluster import Cluster
from clew.core.state.ledger import add_pending, set_activation
from clew.events import facts

FORGOTTEN = "FORGOTTEN"


@shared.on(facts.RM_STARTED)
def start(cluster: Cluster, subject: None, data: facts.RmStarted) -> None:
    _forget_containers(cluster)
    _forget_apps(cluster)
    _forget_nodes(cluster)
    forget_asks(cluster)
    for queue in cluster.queues.values():
        queue.books_known, queue.printed_guarantee = not cluster.known.filtered, None
        queue.created = queue.unfunded = None
    cluster.started = cluster.ms
    cluster.known.all_nodes = cluster.known.all_apps = not cluster.known.filtered
    cluster.forget_derived()
    copy_fields(cluster, data, ("version", "scheduler", "cluster_ms", "epoch"))


def forget_asks(cluster: Cluster) -> None:
    """With the blacklists, and the limits that the RM has stated."""
    cluster.known.apps_with_asks.clear()
    for app in cluster.apps.values():
        for partition, usage in app.usage.items():
            add_pending(cluster, app.id, partition, usage.pending, -1)
        app.demands, app.blacklist, app.am_blacklist = {}, {}, {}
    for queue in cluster.queues.values():
        queue.stated_am_limit.clear()
        for user in queue.users.values():
            user.stated_limit.clear()


def _forget_containers(cluster: Cluster) -> None:
    for container in cluster.containers.values():
        containers.free(cluster, container.id, {})
        if container.state not in CONTAINER.final:
            if container.stands_in_for is None:
                record_inferred(cluster, container, FORGOTTEN)
            containers.move(cluster, container, FORGOTTEN, {})


def _forget_apps(cluster: Cluster) -> None:
    for attempt in cluster.attempts.values():
        if attempt.state not in ATTEMPT.final:
            record_inferred(cluster, attempt, FORGOTTEN)
            apps.move_attempt(cluster, attempt, FORGOTTEN)
    for app in cluster.apps.values():
        set_activation(cluster, app, None)
        app.books_known = not cluster.known.filtered
        if app.state not in APP.final:
            record_inferred(cluster, app, FORGOTTEN)
            apps.move_app(cluster, app, FORGOTTEN)


def _forget_nodes(cluster: Cluster) -> None:
    for node in cluster.nodes.values():
        nodes.set_scheduled(cluster, node, False)
        if node.state not in NODE.final:
            record_inferred(cluster, node, FORGOTTEN)
            enter(cluster, node, FORGOTTEN)
