"""Reservations. The CapacityScheduler logs neither their node nor their size, and ends one without naming it.

When several could be meant, the books drop the oldest, which gives the right sums, and all of them are `ambiguous`
until later lines show which it was.
"""

from clew.core.fold import containers as shared
from clew.core.fold.effects import inferred
from clew.core.fold.transitions import record_inferred
from clew.core.inference import container_updates, earlier_containers, temporary_containers
from clew.core.inference.hindsight import sightings
from clew.core.scheduler.resource_calculator import within
from clew.core.state.cluster import Cluster
from clew.core.state.entities import NOTHING, Container, Size
from clew.core.state.ledger import set_am, unbook
from clew.core.state.sizes import size_fields, stated_size
from clew.events import fields, log_facts
from clew.events.fields import NoFields
from clew.events.ids import owners_of_container


def begin(cluster: Cluster, container: Container) -> None:
    cluster.inference.reservations.setdefault(container.app, []).append(container.id)
    cluster.inference.unsized_reservation = container.id


def measure(cluster: Cluster, size: Size) -> None:
    """Gives the newest reservation its size. One that adds nothing to the default partition is in another."""
    container = cluster.containers.get(cluster.inference.unsized_reservation or "")
    cluster.inference.unsized_reservation = None
    if container is None or container.state != "RESERVED":
        return
    app = cluster.apps[container.app]
    if size == (0, 0) and cluster.partitions:
        shared.describe(cluster, container.id, {"partition": app.partition or next(iter(cluster.partitions))})
    elif within(NOTHING, size) and size != NOTHING:
        shared.describe(cluster, container.id, size_fields(size))
        cluster.inference.unchecked_reservation = container.id
        temporary_containers.recognise(cluster, container)
        if cluster.attempts[container.attempt].state == "SCHEDULED":
            set_am(cluster, app, size, app.partition)


def measure_again(cluster: Cluster, difference: Size) -> bool:
    """Whether the difference can be put down to a jump that was read while another thread released a container."""
    container = cluster.containers.get(cluster.inference.unchecked_reservation or "")
    cluster.inference.unchecked_reservation = None
    if container is None or container.state != "RESERVED" or (container.memory_mb or 0) + difference[0] <= 0:
        return False
    container_updates.adjust(cluster, container, difference)
    return True


@inferred.on(log_facts.RESERVATION_SIZED)
def take_size(cluster: Cluster, app_id: str, data: fields.Size) -> None:
    if cluster.inference.unsized_reservation in cluster.inference.reservations.get(app_id, ()):
        measure(cluster, stated_size(data))


@inferred.on(log_facts.RESERVATION_CHOSEN)
def choose(cluster: Cluster, container_id: str, data: NoFields) -> None:
    container = cluster.containers.get(container_id)
    if container is None or container.state in (None, "RESERVED", "UNRESERVED"):
        cluster.inference.chosen = container_id
    if container is not None and container.ambiguous:
        _revive(cluster, container)


@inferred.on(log_facts.RESERVATION_ENDED)
def end(cluster: Cluster, app_id: str, data: log_facts.ReservationEnded) -> None:
    chosen, cluster.inference.chosen = cluster.inference.chosen, None
    live = [one for one in _of(cluster, app_id) if one.state == "RESERVED"]
    is_fulfilled = chosen is not None and owners_of_container(chosen)[0] == app_id
    candidates = [one for one in live if one.id == chosen] if is_fulfilled else _candidates(live, data)
    is_named = is_fulfilled or any(one.node is not None for one in candidates)
    is_last = data.get("left_mb") == 0
    if candidates and not (is_named or is_last or cluster.apps[app_id].books_known):
        sightings.earlier_reservation(cluster, app_id)
        _mark_unknown(cluster, candidates)
    elif not candidates:
        sightings.earlier_reservation(cluster, app_id)
        earlier_containers.invalidate_queues(cluster)
    elif is_named or (len(candidates) == 1 and not candidates[0].ambiguous):
        if not is_fulfilled:
            _record_dropped(cluster, candidates[0])
        shared.move(cluster, candidates[0], "UNRESERVED", {"node": data["node"]})
        _unlist(cluster, candidates[0])
    else:
        _drop_one_of(cluster, candidates)
    if is_last and not cluster.partitions:
        for one in [one for one in _of(cluster, app_id) if one.unbooked]:
            shared.move(cluster, one, "UNRESERVED", {})
            _unlist(cluster, one)


def _drop_one_of(cluster: Cluster, candidates: list[Container]) -> None:
    for candidate in candidates:
        candidate.ambiguous = candidate.pinned = True
    shared.move(cluster, candidates[0], "UNRESERVED", {})
    _resolve_ambiguity(cluster, candidates[0].app)


def _mark_unknown(cluster: Cluster, candidates: list[Container]) -> None:
    """The one that ended may be older than the log, so there is no telling how many of these are left."""
    for one in candidates:
        unbook(cluster, one)
        one.state, one.unbooked = None, True
    earlier_containers.invalidate_queues(cluster)


def _candidates(live: list[Container], data: log_facts.ReservationEnded) -> list[Container]:
    if on_node := [one for one in live if one.node == data["node"]]:
        return on_node[:1]
    anywhere = [one for one in live if one.node is None]
    alike = [one for one in anywhere if bool(one.partition) == ("partition" in data)] or anywhere
    if "left_mb" not in data or any(one.memory_mb is None for one in alike):
        return alike
    freed_mb = sum(one.memory_mb or 0 for one in live if one.partition == alike[0].partition) if alike else 0
    return [one for one in alike if one.memory_mb == freed_mb - data["left_mb"]] or alike


def close(cluster: Cluster, container: Container) -> None:
    """If it is a reservation, a line names it as it leaves RESERVED, so it was alive until now."""
    cluster.inference.chosen = None
    if container.id in cluster.inference.reservations.get(container.app, ()):
        if container.ended != cluster.ms:  # Otherwise it is the one that was just unreserved.
            _revive(cluster, container)
        _unlist(cluster, container)


def _revive(cluster: Cluster, container: Container) -> None:
    """The books dropped the wrong one: another takes its place."""
    if container.state != "UNRESERVED":
        return
    others = [one for one in _of(cluster, container.app) if one.ambiguous and one.state == "RESERVED"]
    if other := min(others, key=lambda one: one.memory_mb != container.memory_mb, default=None):
        ended = container.ended
        shared.move(cluster, other, "UNRESERVED", {})
        shared.move(cluster, container, "RESERVED", {})
        other.ended = ended


def _unlist(cluster: Cluster, container: Container) -> None:
    container.ambiguous = container.pinned = False
    cluster.inference.reservations[container.app].remove(container.id)
    _resolve_ambiguity(cluster, container.app)


def _resolve_ambiguity(cluster: Cluster, app_id: str) -> None:
    """Nothing is ambiguous once the candidates are all alive or all dropped."""
    listed = cluster.inference.reservations[app_id]
    ambiguous = [one for one in _of(cluster, app_id) if one.ambiguous]
    if len({one.state for one in ambiguous}) == 1:
        for one in ambiguous:
            one.ambiguous = one.pinned = False
            if one.state == "UNRESERVED":
                listed.remove(one.id)
                _record_dropped(cluster, one)
    if not listed:
        del cluster.inference.reservations[app_id]


def _record_dropped(cluster: Cluster, container: Container) -> None:
    if container.stands_in_for is None:
        record_inferred(cluster, container, "UNRESERVED", old="RESERVED")


def forget(cluster: Cluster) -> None:
    """At a restart. An ambiguous one that the books had dropped keeps its unknown state."""
    for app_id in cluster.inference.reservations:
        for one in _of(cluster, app_id):
            one.pinned = False
            one.ambiguous = one.ambiguous and one.state == "UNRESERVED"
    cluster.inference.reservations.clear()
    cluster.inference.unsized_reservation = cluster.inference.chosen = None


def _of(cluster: Cluster, app_id: str) -> list[Container]:
    listed = cluster.inference.reservations.get(app_id, ())
    return [cluster.containers[key] for key in listed if key in cluster.containers]
