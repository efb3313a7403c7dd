"""An application's containers: those that a poll lists, and the rest of its total, which is booked as one sum."""

from clew.core.fold import containers as shared
from clew.core.fold.effects import observed
from clew.core.inference import earlier_containers, grants
from clew.core.inference.queues import queue_names
from clew.core.observations import hindsight
from clew.core.observations.checking import RACE_MS, record_change
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Container, Usage
from clew.core.state.ledger import HOLDING, book, set_untracked, total, unbook
from clew.core.state.sizes import added, listed_size, mapped, size_fields, stated_size
from clew.events import observations
from clew.events.states import Cause


@observed.on(observations.CONTAINERS_POLLED)
def take_list(cluster: Cluster, subject: str, data: observations.ContainersPolled) -> None:
    """A list names each container, so unlike a total it can be adopted while the log is busy with the application."""
    polls = cluster.polls
    listed = polls.containers.setdefault(subject, {})
    if data["full"]:
        listed.clear()
    for key in data["removed"]:
        listed.pop(key, None)
    listed |= dict.fromkeys(one["id"] for one in data["added"])
    app = cluster.app(subject)
    if app.ended is not None:
        return
    grants.stop_waiting(cluster)
    if app.queue is None and (said := polls.apps.get(subject)) and said["state"] in ("ACCEPTED", "RUNNING"):
        queue_names.place(cluster, app, said.get("queue"), said.get("user"))  # Later, it would search all containers.
    for one in data["added"]:
        _adopt(cluster, app, one)
    candidates = live_containers(cluster, app) if data["full"] else map(cluster.containers.get, data["removed"])
    for container in candidates:
        if container and container.id not in listed and not _is_newer_than_poll(cluster, container):
            end(cluster, container)
    reserved = app.untracked or Usage()
    set_untracked(cluster, app, _only_reservations(reserved))
    app.books_known = True
    polls.unsettled[subject] = None


def _only_reservations(usage: Usage) -> Usage:
    return Usage(
        reserved_mb=usage.reserved_mb,
        reserved_vcores=usage.reserved_vcores,
        reservations=usage.reservations,
        reserved_custom=usage.reserved_custom,
    )


def _is_newer_than_poll(cluster: Cluster, container: Container) -> bool:
    return container.id not in cluster.polls.adopted and (container.since or 0) >= cluster.polls.asked_ms - RACE_MS


def live_containers(cluster: Cluster, app: App) -> list[Container]:
    return list(filter(_is_live, _containers_of(cluster, app)))


def _containers_of(cluster: Cluster, app: App) -> list[Container]:
    """One pass over the containers serves all the applications of a poll."""
    step, by_app = cluster.derived.get("live containers", (None, {}))
    if step != cluster.polls.last_step:
        by_app = {}
        for container in cluster.containers.values():
            by_app.setdefault(container.app, []).append(container)
        cluster.derived["live containers"] = cluster.polls.last_step, by_app
    return list(by_app.get(app.id, ()))


def _is_live(container: Container) -> bool:
    return container.ended is None and container.state in (*HOLDING, None)


def _adopt(cluster: Cluster, app: App, said: observations.ContainerPolled) -> None:
    known = cluster.containers.get(said["id"])
    if known and (known.ended is not None or known.stands_in_for is not None):
        return
    container = known or cluster.container(said["id"])
    size = stated_size(said)
    is_booked = container.state in HOLDING and not container.unbooked and container.node is not None
    if is_booked and (container.size == size or app.id in cluster.inference.resizing):
        return
    node = cluster.node(said["node"])
    was_booked = known is not None and not known.unbooked
    unbook(cluster, container)
    container.unbooked = container.is_untracked = False
    container.node, container.partition, container.priority = node.id, node.partition, said.get("priority")
    container.set_size(size)
    container.started = container.started or said.get("started")
    if container.state not in HOLDING:
        container.state, container.since, container.state_seq = "RUNNING", container.started, cluster.seq
        cluster.polls.adopted[container.id] = None
    book(cluster, container)
    _recount(cluster, container)
    if not was_booked:
        hindsight.note_container(cluster, container)


def end(cluster: Cluster, container: Container) -> None:
    """It ended since the last poll. A list does not say how, so its state is unknown unless its node tells."""
    if not _is_live(container):
        return
    node = cluster.polls.nodes.get(container.node or "")
    cause = _NODE_CAUSES.get(node["state"]) if node else None
    cluster.polls.adopted[container.id] = None
    _recount(cluster, container)
    if cause:
        record_change(cluster, container, "KILLED")
        shared.move(cluster, container, "KILLED", {"cause": cause, "exit_status": -100})
        return
    unbook(cluster, container)
    container.state, container.since, container.state_seq, container.ended = None, cluster.ms, cluster.seq, cluster.ms
    cluster.ended.append((cluster.ms, "containers", container.id))


_NODE_CAUSES: dict[str, Cause] = {
    "LOST": "node-lost",
    "UNHEALTHY": "node-unhealthy",
    "DECOMMISSIONED": "node-decommissioned",
}


def _recount(cluster: Cluster, container: Container) -> None:
    """What is untracked on its node and in its queues was worked out from books that have now changed."""
    if container.node:
        earlier_containers.invalidate_nodes(cluster, container.node)
        cluster.polls.unsettled[container.node] = None
    if cluster.inference.untracked_queues:
        earlier_containers.invalidate_queues(cluster)


def size_reservations(cluster: Cluster, app: App, said: observations.AppPolled) -> None:
    """The FairScheduler logs no reservation's size. The total gives it if there is one, or all asks are alike."""
    usage = total(app.usage.values())
    if not usage.unsized_reservations or "reserved" not in said:
        return
    memory_mb, rest = divmod(said["reserved"][0] - usage.reserved_mb, usage.unsized_reservations)
    vcores = (said["reserved"][1] - usage.reserved_vcores) // usage.unsized_reservations
    unsized = added(listed_size(said["reserved"])[2:], usage.reserved_custom, -1)
    custom = mapped(lambda amount: amount // usage.unsized_reservations, unsized)
    is_sure = usage.unsized_reservations == 1 or {ask["memory_mb"] for ask in said.get("asks", ())} == {memory_mb}
    if is_sure and memory_mb > 0 and not rest:
        for container in _containers_of(cluster, app):
            if container.state == "RESERVED" and container.memory_mb is None:
                shared.describe(cluster, container.id, size_fields((memory_mb, vcores, *custom)))


def beyond_books(app: App, said: observations.AppPolled) -> Usage | None:
    """The part of the RM's totals that no known container explains. None if some container's size is unknown."""
    booked, before = total(app.usage.values()), app.untracked or Usage()
    if booked.unsized_containers > before.unsized_containers:
        return None
    size = plus(minus(listed_size(said["allocated"]), booked.allocated), before.allocated)
    beyond = Usage(
        allocated_mb=size[0],
        allocated_vcores=size[1],
        allocated_custom=size[2:],
        containers=said["containers"] - booked.containers + before.containers,
    )
    if "reserved" in said and not booked.unsized_reservations:
        size = plus(minus(listed_size(said["reserved"]), booked.reserved), before.reserved)
        beyond.reserved_mb, beyond.reserved_vcores, beyond.reserved_custom = size[0], size[1], size[2:]
    return beyond
