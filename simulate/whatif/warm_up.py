"""What it takes to put running applications back in place before a simulation begins.

It is done with ordinary commands, so a store from `--out` verifies like any run. The RM starts without limits, since
what runs goes on running under any new settings, and a refresh brings the limits in as the workload begins.
"""

from collections.abc import Mapping

from clew.core.config.fair.names import ALLOCATIONS, is_fair
from clew.core.config.fair.reading import read_fair_config
from clew.core.config.properties import CS
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Size
from clew.simulate.workload.model import Job, Workload

_CAPACITY_LIMITS = (
    ".maximum-capacity",
    ".maximum-am-resource-percent",
    ".user-limit-factor",
    ".minimum-user-limit-percent",
    ".max-parallel-apps",
    ".state",
)
_FAIR_LIMITS = ("Resources", "ResourcesDefault", "RunningApps", "AppsDefault", "AMShare", "PreemptionTimeout")


def without_limits(settings: Mapping[str, str]) -> dict[str, str]:
    if is_fair(settings):
        prefix, limits, lifted = ALLOCATIONS, _FAIR_LIMITS, {ALLOCATIONS + "queueMaxAMShareDefault": "-1"}
    else:
        prefix, limits = CS, _CAPACITY_LIMITS
        lifted = {CS + "maximum-am-resource-percent": "1", CS + "user-limit-factor": "-1"}
    kept = {name: value for name, value in settings.items() if not (name.startswith(prefix) and name.endswith(limits))}
    return kept | lifted


class WarmUp:
    """The FairScheduler notices an ask only at its next update, so under it each step takes `step_ms`."""

    def __init__(self, workload: Workload) -> None:
        self.jobs = [job for job in workload.jobs if job.running]
        settings = workload.settings[0][1]
        self.step_ms = read_fair_config(settings).update_interval_ms if self.jobs and is_fair(settings) else 0
        plans = [job.running.plan for job in self.jobs if job.running]
        kinds = sum(len({task.kind for _, tasks in plan.asks for task in tasks if task.held_on}) for plan in plans)
        self.length_ms = 1 + self.step_ms * (len(self.jobs) + kinds)

    @staticmethod
    def nodes_for_am(cluster: Cluster, job: Job, size: Size) -> list[str]:
        """Where its AM ran, if there is room. If the events do not show that, any node with room, emptiest first."""
        named = job.running.am_node if job.running else None
        nodes = filter(None, [cluster.nodes.get(named)]) if named else cluster.nodes.values()
        free_mb = {node.id: (node.memory_mb or 0) - node.usage.allocated_mb for node in nodes if node.scheduled}
        roomy = (node for node, mb in free_mb.items() if mb >= size[0] or job.submission["unmanaged"])
        return sorted(roomy, key=lambda node: -free_mb[node])
