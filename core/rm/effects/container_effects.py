"""What the facts of a run do to containers and their changes of size."""

from clew.core.fold import containers as shared
from clew.core.rm.state import Launch
from clew.core.scheduler import resource_requests
from clew.core.scheduler.capacity import container_accounting
from clew.core.scheduler.capacity.container_allocator import size_of
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.state import Claim
from clew.core.state.cluster import Cluster, Effect
from clew.core.state.entities import Container
from clew.events.ids import owners_of_container
from clew.events.shapes import Data


def change_state(cluster: Cluster, subject: str, data: Data) -> None:
    shared.change_state(cluster, subject, data)
    rm, container, old, new = cluster.rm, cluster.containers[subject], data["old"], data["new"]
    claim = rm.scheduler.claims[container.app]
    if new == "ACQUIRED":
        del claim.unclaimed[subject]
        rm.timers["timer.tokens"].watched[subject] = cluster.ms
    elif new == "RUNNING" and old == "ACQUIRED":
        rm.timers["timer.tokens"].watched.pop(subject, None)
        rm.links[container.node or ""].unseen.pop(subject, None)
    elif new == "RUNNING":
        _recover(cluster, claim, container)
    elif new == "ALLOCATED":
        container_accounting.allocate(cluster, cluster.apps[container.app], claim, container, old == "RESERVED")
    elif new == "RESERVED":
        container_accounting.reserve(cluster, cluster.apps[container.app], claim, container)
    else:
        _end(cluster, claim, container, old)


def _recover(cluster: Cluster, claim: Claim, container: Container) -> None:
    container_accounting.hold(claim, container, cluster.rm.links[container.node or ""].running[container.id].partition)
    container_accounting.charge(
        cluster, cluster.apps[container.app], container.partition, size_of(container), unsorts=False
    )


def _end(cluster: Cluster, claim: Claim, container: Container, old: str) -> None:
    rm, job = cluster.rm, cluster.rm.jobs[container.app]
    if container.state != "COMPLETED" and old in ("ACQUIRED", "RUNNING"):
        rm.links[container.node or ""].stop[container.id] = None
        if old == "ACQUIRED":
            job.unstarted[container.id] = launch_of(claim, container)
    if container.exit_status is not None and container.attempt == job.attempt:
        job.finished.append((container.id, container.exit_status))
    rm.timers["timer.tokens"].watched.pop(container.id, None)
    rm.scheduler.warned.pop(container.id, None)
    container_accounting.release(cluster, cluster.apps[container.app], claim, container)


def launch_of(claim: Claim, container: Container) -> Launch:
    return Launch(size_of(container), container.priority or 0, claim.containers[container.id])


def resize(cluster: Cluster, subject: str, data: Data) -> None:
    container = cluster.containers[subject]
    before = size_of(container)
    _claim(cluster, subject).confirmed.setdefault(subject, before)
    shared.describe(cluster, subject, data)
    container_accounting.charge(
        cluster, cluster.apps[container.app], container.partition, minus(size_of(container), before)
    )


def merge_increase(cluster: Cluster, subject: str, data: Data) -> None:
    """The stand-in hands what it holds to its container, and is left to end with nothing."""
    stand_in = cluster.containers[subject]
    container = cluster.containers[stand_in.stands_in_for or ""]
    memory_mb, vcores = plus(size_of(container), size_of(stand_in))
    _claim(cluster, subject).confirmed.setdefault(container.id, size_of(container))
    shared.describe(cluster, subject, {"memory_mb": 0, "vcores": 0})
    shared.describe(cluster, container.id, {"memory_mb": memory_mb, "vcores": vcores})


def serve_locally(cluster: Cluster, subject: str, data: Data) -> None:
    app, claim = cluster.apps[owners_of_container(subject)[0]], _claim(cluster, subject)
    claim.unclaimed[subject] = {
        location: resource_requests.use_up(cluster, app, claim, data["key"], location) for location in data["locations"]
    }


def defer_release(cluster: Cluster, subject: str, data: Data) -> None:
    _claim(cluster, subject).released_early[subject] = None


def withdraw_increase(cluster: Cluster, subject: str, data: Data) -> None:
    resource_requests.withdraw(
        cluster, cluster.apps[cluster.containers[subject].app], _claim(cluster, subject), subject
    )


def queue_decrease(cluster: Cluster, subject: str, data: Data) -> None:
    """Hadoop carries a decrease in a stand-in, which uses up an id."""
    claim = _claim(cluster, subject)
    claim.last_container += 1
    claim.decreases[subject] = (data["memory_mb"], data["vcores"]), "rollback" in data


def issue_resize(cluster: Cluster, subject: str, data: Data) -> None:
    container = cluster.containers[subject]
    if data["by"] == "token":
        cluster.rm.timers["timer.tokens"].watched[subject] = cluster.ms
    else:
        cluster.rm.links[container.node or ""].resize[subject] = size_of(container)


def report_resize(cluster: Cluster, subject: str, data: Data) -> None:
    _claim(cluster, subject).confirmed[subject] = data["memory_mb"], data["vcores"]
    if data["settled"]:
        cluster.rm.timers["timer.tokens"].watched.pop(subject, None)


def expire_token(cluster: Cluster, subject: str, data: Data) -> None:
    shared.expire_token(cluster, subject, data)
    del cluster.rm.timers["timer.tokens"].watched[subject]


def warn(cluster: Cluster, subject: str, data: Data) -> None:
    cluster.rm.scheduler.warned[subject] = cluster.ms
    _claim(cluster, subject).warnings[subject] = None


def _claim(cluster: Cluster, container_id: str) -> Claim:
    return cluster.rm.scheduler.claims[owners_of_container(container_id)[0]]


EFFECTS: dict[str, Effect] = {
    "container.state": change_state,
    "container.resized": resize,
    "increase.merged": merge_increase,
    "ask.served_locally": serve_locally,
    "release.deferred": defer_release,
    "increase.withdrawn": withdraw_increase,
    "decrease.queued": queue_decrease,
    "resize.issued": issue_resize,
    "resize.reported": report_resize,
    "token.expired": expire_token,
    "preemption.warned": warn,
}
