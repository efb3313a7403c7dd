"""What a what-if changes, checked, and the workload with and without it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from os import PathLike
from typing import NamedTuple

from clew.core.config.catalogue import unknown_property, unmodelled
from clew.core.config.fair.names import SCHEDULER_CLASS, WHOLE_FILE, is_fair, overlaid
from clew.core.config.properties import CS, Properties
from clew.core.config.resource_manager import read_rm_config
from clew.core.rm.container_statuses import size_in
from clew.core.rm.restarts import check_settings
from clew.core.scheduler.resource_calculator import within
from clew.core.state.known import Known
from clew.core.state.sizes import Size, size_fields
from clew.events.commands import APP_PRIORITY, NODE_PARTITION, NODE_REGISTER, PARTITIONS_ADD
from clew.events.errors import ClewError
from clew.events.shapes import Timed
from clew.ingest.conf.files import as_text, read_settings
from clew.simulate.whatif import schedulers
from clew.simulate.whatif.heartbeats import Heartbeats
from clew.simulate.whatif.workload import Workload, command, of_type

MOST_ADDED_NODES = 20_000

_QUEUES = schedulers.CAPACITY_QUEUES
_AM_PERCENT = "maximum-am-resource-percent"
_RM = "yarn.resourcemanager."
_REPLAYED = {
    "yarn.nm.liveness-monitor.expiry-interval-ms": "2000000000",
    "yarn.am.liveness-monitor.expiry-interval-ms": "2000000000",
    _RM + "rm.container-allocation.expiry-interval-ms": "2000000000",
    _RM + "am.max-attempts": "1000",
    _RM + "am.global.max-attempts": "1000",
}
"""Expiries and failures are replayed as they happened, so the RM must not bring about its own."""
_UNUSED = re.compile(r".*(\.recovery\.|-recovery\.|heartbeat-interval-ms|store\.class).*")


class Changes(NamedTuple):
    settings: Mapping[str, str]
    conf: Mapping[str, str]
    add_nodes: Sequence[str]
    drop_nodes: Sequence[str]


def read_changes(
    settings: Mapping[str, object],
    conf: Sequence[str | PathLike[str]],
    add_nodes: int | str | Sequence[str],
    drop_nodes: str | Sequence[str],
) -> Changes:
    return Changes(
        {name.strip(): str(as_text(value)).strip() for name, value in settings.items()},
        read_settings(conf),
        [str(add_nodes)] if isinstance(add_nodes, int | str) else add_nodes,
        [drop_nodes] if isinstance(drop_nodes, str) else drop_nodes,
    )


def baseline_of(workload: Workload, changes: Changes, was_fair: bool, notes: list[str]) -> Workload:
    if was_fair:
        history = schedulers.fair_baseline(workload, changes.conf, notes)
        workload = replace(workload, settings=[(ms, _completed(conf, workload)) for ms, conf in history])
        notes += unmodelled(workload.settings[0][1])
        return workload
    settings = [(ms, schedulers.under(False, conf)) for ms, conf in workload.settings if _QUEUES in conf]
    if not settings or settings[0][0] > min((job.submitted_ms for job in workload.jobs), default=workload.end_ms):
        lack = "does not show the queues' settings at its start"
        if _QUEUES in changes.conf:
            notes.append(f"the log {lack}, so the baseline has the settings of --conf too")
            settings = [(workload.start_ms, schedulers.under(False, changes.conf))]
        elif settings:
            notes.append(f"the log {lack}, so the first that it shows are taken to hold from there")
        else:
            raise ClewError(f"the log {lack}, so whatif needs --conf with a capacity-scheduler.xml to run it under")
    workload = replace(workload, settings=[(ms, _completed(conf, workload)) for ms, conf in settings])
    try:
        check_settings(workload.settings[0][1])
    except ClewError as refusal:
        if _QUEUES not in changes.conf:
            raise ClewError(f"the log shows too little of the settings, so whatif needs --conf: {refusal}") from None
        if settings[0][1] == schedulers.under(False, changes.conf):
            raise
        return baseline_of(replace(workload, settings=[]), changes, was_fair, notes)
    notes += unmodelled(workload.settings[0][1])
    return workload


def changed(baseline: Workload, changes: Changes, notes: list[str]) -> Workload:
    history = baseline.settings[:1] if changes.conf.keys() & {_QUEUES, WHOLE_FILE} else baseline.settings
    settings = [(ms, _completed(_overlaid(conf, changes, baseline.known), baseline)) for ms, conf in history]
    _check(settings, changes)
    notes += [note for note in unmodelled(settings[0][1]) if note not in notes]
    if is_fair(settings[0][1]) != is_fair(baseline.settings[0][1]):
        notes.append(f"the what-if runs the {'Fair' if is_fair(settings[0][1]) else 'Capacity'}Scheduler instead")
        baseline = replace(baseline, jobs=schedulers.migrated(baseline.jobs, settings[0][1], notes))
    if CS + _AM_PERCENT in changes.settings and (own := _own_am_percents(baseline.settings[0][1], changes)):
        queues = ", ".join(name.removeprefix(CS).removesuffix(f".{_AM_PERCENT}") for name in own[:5])
        if not baseline.known.all_settings:
            notes.append(f"a log does not show which queues set their own {_AM_PERCENT}, so it is changed for all")
        else:
            notes.append(f"these queues set their own {_AM_PERCENT}, and keep it: {queues}")
    kept = [one for one in baseline.commands if one[3].get("node") not in changes.drop_nodes]
    added = _added_nodes(baseline, changes.add_nodes)
    sizes = {data["node"]: size_in(data) for _, data in of_type(NODE_REGISTER, added)}
    least = read_rm_config(Properties(settings[0][1])).minimum_allocation
    if not all(within(least, size) for size in sizes.values()):
        raise ClewError(f"--add-nodes: the RM turns away a node below the minimum allocation of {least[0]} MB")
    period_ms = baseline.heartbeat_ms
    heartbeats = {name: Heartbeats([period_ms * place // len(sizes)], period_ms) for place, name in enumerate(sizes)}
    commands = sorted(kept + added, key=itemgetter(0))
    return replace(baseline, settings=settings, commands=commands, heartbeats=baseline.heartbeats | heartbeats)


def _completed(settings: Mapping[str, str], workload: Workload) -> dict[str, str]:
    """With what the workload proves of the settings that a log does not print."""
    priorities = [job.submission.get("priority", 0) for job in workload.jobs]
    priorities += [data["priority"] for job in workload.jobs for _, data in of_type(APP_PRIORITY, job.commands)]
    implied = {"yarn.cluster.max-application-priority": str(max(priorities))} if any(priorities) else {}
    if of_type(PARTITIONS_ADD, workload.commands):
        implied["yarn.node-labels.enabled"] = "true"
    return implied | {name: value for name, value in settings.items() if not _UNUSED.fullmatch(name)} | _REPLAYED


def _overlaid(settings: dict[str, str], changes: Changes, known: Known) -> dict[str, str]:
    """A whole capacity-scheduler.xml or allocation file takes the place of the recorded one."""
    fair = schedulers.chosen_by(changes.conf, is_fair(settings))
    if _QUEUES in changes.conf:
        settings = {name: value for name, value in settings.items() if not name.startswith(CS)}
    elif not known.all_settings and CS + _AM_PERCENT in changes.settings:
        own = _own_am_percents(settings, changes)
        settings = {name: value for name, value in settings.items() if name not in own}
    settings = overlaid(settings, changes.conf)
    if fair and not known.requests:
        settings = schedulers.as_placed(settings)
    return schedulers.under(fair, settings | dict(changes.settings))


def _own_am_percents(settings: Mapping[str, str], changes: Changes) -> list[str]:
    pattern = re.compile(rf"{re.escape(CS)}root\..*\.{_AM_PERCENT}")
    return [name for name in settings if pattern.fullmatch(name) and name not in changes.settings]


def _check(history: list[tuple[int, dict[str, str]]], changes: Changes) -> None:
    """A queue that a later refresh added is a good name too. A misspelling is named before what it leads to."""
    for name in changes.settings:
        if name in _REPLAYED or _UNUSED.fullmatch(name):
            raise ClewError(f"{name}: a what-if replays heartbeats, expiries, failures and restarts as they happened")
        if name == SCHEDULER_CLASS:
            raise ClewError(f"{name}: to try the other scheduler, give the file of its queues with --conf")
    for name in changes.settings:
        if all(faults := [unknown_property(name, settings) for _, settings in history]):
            raise ClewError(faults[0])
    try:
        check_settings(history[0][1])
    except ClewError as refusal:
        raise ClewError(f"Hadoop would refuse these settings: {refusal}") from None


def _added_nodes(workload: Workload, specs: Sequence[str]) -> list[Timed]:
    """They are like the most common node unless a size is given, and join with the first."""
    joins = of_type(NODE_REGISTER, workload.commands)
    usual = Counter(size_in(data) for _, data in joins).most_common(1)
    partitions = {data["partition"]: ms for ms, data in reversed(of_type(PARTITIONS_ADD, workload.commands))}
    commands: list[Timed] = []
    number = 0
    for spec in specs:
        count, size, partition = _node_spec(spec, usual[0][0] if usual else None)
        if partition and partition not in partitions:
            raise ClewError(f"--add-nodes {spec}: there is no partition {partition}")
        if number + count > MOST_ADDED_NODES:
            raise ClewError(f"--add-nodes {spec}: more than the limit of {MOST_ADDED_NODES:,} nodes")
        ms = max(joins[0][0] if joins else workload.start_ms, partitions.get(partition, 0))
        for node in [f"added-{number + n}:8041" for n in range(1, count + 1)]:
            if partition:
                commands.append(command(ms, NODE_PARTITION, {"node": node, "partition": partition}))
            commands.append(command(ms, NODE_REGISTER, size_fields(size, node=node)))
        number += count
    return commands


def _node_spec(spec: str, usual: Size | None) -> tuple[int, Size, str]:
    """A node of a given size has no custom resources."""
    number = "([1-9][0-9]{0,8})"
    if not (match := re.fullmatch(f"{number}(?::{number}?(?::{number}?(?::(.+))?)?)?", spec.strip())):
        raise ClewError(f"--add-nodes {spec}: give COUNT or COUNT:MEMORY_MB:VCORES, such as 10 or 10:65536:32")
    if usual is None and not (match[2] and match[3]):
        raise ClewError(f"--add-nodes {spec}: the store shows no node to copy; give COUNT:MEMORY_MB:VCORES")
    size = usual or (0, 0)
    if match[2] or match[3]:
        size = int(match[2] or size[0]), int(match[3] or size[1])
    return int(match[1]), size, match[4] or ""
