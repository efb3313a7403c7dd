"""The containers that a heartbeat names."""

from clew.core.rm.lookup import container_named
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Record, Size
from clew.core.state.sizes import size_with
from clew.events import commands
from clew.events.fields import OptionalSize


class ContainerStatuses(Record):
    started: list[str]
    completed: dict[str, commands.Completion]
    increased: dict[str, Size]


NOTHING_NEW = ContainerStatuses([], {}, {})


def size_in(data: OptionalSize) -> Size:
    memory_mb, vcores = data.get("memory_mb", commands.DEFAULT_MEMORY_MB), data.get("vcores", commands.DEFAULT_VCORES)
    return size_with(memory_mb, vcores, data.get("resources"))


def statuses_in(cluster: Cluster, data: commands.NodeHeartbeat) -> ContainerStatuses:
    """Raises Refusal for a name that leads nowhere."""
    if len(data) == 1:
        return NOTHING_NEW
    report = ContainerStatuses([], {}, {})
    if "started" in data:
        for name in data["started"]:
            report.started.append(container_named(cluster, name))
    if "completed" in data:
        for entry in data["completed"]:
            report.completed.setdefault(container_named(cluster, entry["container"]), entry)
    if "increased" in data:
        report.increased = {container_named(cluster, entry["container"]): size_in(entry) for entry in data["increased"]}
    return report
