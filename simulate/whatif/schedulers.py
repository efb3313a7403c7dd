"""A what-if under the FairScheduler, and one that moves a workload from one scheduler to the other."""

from collections.abc import Mapping
from dataclasses import replace
from math import gcd

from clew.core.config.capacity.reading import read_config
from clew.core.config.fair.names import ALLOCATIONS, FAIR, SCHEDULER_CLASS, WHOLE_FILE, is_fair
from clew.core.config.properties import CS
from clew.core.rm.container_statuses import size_in
from clew.simulate.workload.model import Job, Workload

CAPACITY_QUEUES = CS + "root.queues"

_CLASS = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"
_RULES = ALLOCATIONS + "rule."
_AS_PLACED = {FAIR + "allow-undeclared-pools": "true", FAIR + "user-as-default-queue": "false"}

Settings = dict[str, str]


def under(fair: bool, settings: Mapping[str, str]) -> Settings:
    """The settings, made to choose this scheduler."""
    if fair:
        return {**settings, SCHEDULER_CLASS: _CLASS}
    return {name: value for name, value in settings.items() if name != SCHEDULER_CLASS}


def chosen_by(conf: Mapping[str, str], was_fair: bool) -> bool:
    """Whether the what-if runs the FairScheduler. A file of the other scheduler's queues moves the workload to it."""
    if (WHOLE_FILE in conf) != (CAPACITY_QUEUES in conf):
        return WHOLE_FILE in conf
    return is_fair(conf) if SCHEDULER_CLASS in conf else was_fair


def never_printed(settings: Mapping[str, str]) -> Settings:
    """Those that no log shows: yarn-site.xml's, the scheduler's own, and a few of a leaf queue's."""
    return {
        name: value
        for name, value in settings.items()
        if not name.startswith((CS + "root.", ALLOCATIONS)) or ".ordering-policy" in name or ".user-settings." in name
    }


def as_placed(settings: Mapping[str, str]) -> Settings:
    """A log has the queue that each application was given, so no rule may send it elsewhere."""
    return {name: value for name, value in settings.items() if not name.startswith(_RULES)} | _AS_PLACED


def sizes_shown(workload: Workload) -> Settings:
    """Bounds and steps under which every container keeps the size that it had."""
    sizes = {size_in(job.submission) for job in workload.jobs}
    plans = [plan for job in workload.jobs for plan in job.plans]
    sizes |= {task.kind.size for plan in plans for _, tasks in plan.asks for task in tasks}
    memories, vcores = zip(*(size[:2] for size in sizes), strict=True)
    return {
        "yarn.scheduler.minimum-allocation-mb": str(gcd(1024, *memories)),
        "yarn.scheduler.increment-allocation-mb": str(gcd(1024, *memories)),
        "yarn.scheduler.maximum-allocation-mb": str(max(8192, *memories)),
        "yarn.scheduler.maximum-allocation-vcores": str(max(4, *vcores)),
    }


def migrated(jobs: list[Job], settings: Mapping[str, str], notes: list[str]) -> list[Job]:
    """Each goes to the queue that it had, if the other scheduler has one of that name, and otherwise to `default`."""
    config = None if is_fair(settings) else read_config(settings)
    moved, strays = [], []
    for job in jobs:
        path = job.queue or job.submission["queue"]
        if config and job.queue:
            found = config.find(path) or config.find(path.rpartition(".")[2])
            strays += [path] * (found is None)
            path = found.path if found else "default"
        moved.append(replace(job, submission=job.submission | {"queue": path}))
    if strays:
        notes.append(
            f"the new settings lack {', '.join(sorted(set(strays))[:5])}; "
            f"applications from there ask for default, and the mappings decide: {len(strays):,}"
        )
    return moved
