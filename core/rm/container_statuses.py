"""The containers that a heartbeat names."""

from clew.core.config.arithmetic import Size
from clew.core.rm.lookup import container_named
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Record
from clew.events.shapes import Data


class Report(Record):
    started: list[str]
    completed: dict[str, Data]
    increased: dict[str, Size]


NOTHING_NEW = Report([], {}, {})


def size_in(data: Data) -> Size:
    return data.get("memory_mb", 1024), data.get("vcores", 1)


def report_in(cluster: Cluster, data: Data) -> Report:
    """Raises Refusal for a name that leads nowhere."""
    if len(data) == 1:
        return NOTHING_NEW
    report = Report([], {}, {})
    if "started" in data:
        for name in data["started"]:
            report.started.append(container_named(cluster, name))
    if "completed" in data:
        for entry in data["completed"]:
            report.completed.setdefault(container_named(cluster, entry["container"]), entry)
    if "increased" in data:
        report.increased = {container_named(cluster, entry["container"]): size_in(entry) for entry in data["increased"]}
    return report
