"""What a what-if changes, checked, and the workload with it."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from os import PathLike
from typing import NamedTuple

from clew.core.config.catalogue import full_name, unknown_property, unmodelled
from clew.core.config.fair.names import SCHEDULER_CLASS, WHOLE_FILE, is_fair, overlaid
from clew.core.config.properties import CS, Properties
from clew.core.config.resource_manager import read_rm_config
from clew.core.rm.container_statuses import size_in
from clew.core.rm.restarts import check_settings
from clew.core.scheduler.resource_calculator import within
from clew.core.state.sizes import Size, size_fields
from clew.events.commands import NODE_PARTITION, NODE_REGISTER, PARTITIONS_ADD
from clew.events.errors import ClewError
from clew.events.shapes import Timed
from clew.ingest.conf.files import as_text, read_settings
from clew.simulate.whatif import schedulers
from clew.simulate.whatif.baseline import completed, is_replayed
from clew.simulate.whatif.growth import read_factor, scaled
from clew.simulate.whatif.schedulers import Settings
from clew.simulate.workload.heartbeats import Heartbeats
from clew.simulate.workload.model import Workload, command, of_type

MOST_ADDED_NODES = 20_000

_QUEUES = schedulers.CAPACITY_QUEUES
_AM_PERCENT = "maximum-am-resource-percent"


class Changes(NamedTuple):
    """`baseline_conf` is no change: it has the settings that held, for a store that does not show them."""

    settings: Mapping[str, str] = {}
    conf: Mapping[str, str] = {}
    add_nodes: Sequence[str] = ()
    drop_nodes: Sequence[str] = ()
    scale: Mapping[str, float] = {}
    baseline_conf: Mapping[str, str] = {}


def read_changes(
    settings: Mapping[str, object],
    conf: Sequence[str | PathLike[str]],
    add_nodes: int | str | Sequence[str],
    drop_nodes: str | Sequence[str],
    scale: Mapping[str, object],
    baseline_conf: Sequence[str | PathLike[str]],
) -> Changes:
    return Changes(
        {full_name(name.strip()): str(as_text(value)).strip() for name, value in settings.items()},
        read_settings(conf),
        [str(add_nodes)] if isinstance(add_nodes, int | str) else add_nodes,
        [drop_nodes] if isinstance(drop_nodes, str) else drop_nodes,
        {queue.strip(): read_factor(queue, factor) for queue, factor in scale.items()},
        read_settings(baseline_conf),
    )


def changed(baseline: Workload, changes: Changes, notes: list[str], clock: Callable[[int], str]) -> Workload:
    _check(baseline, changes)
    settings = _settings_over_time(baseline, changes, notes, clock)
    notes += [note for note in unmodelled(settings[0][1]) if note not in notes]
    if _QUEUES in changes.conf:
        baseline = replace(baseline, unknown_orderings=())
    if changes.scale:
        baseline = scaled(baseline, changes.scale, notes)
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


def _settings_over_time(
    baseline: Workload, changes: Changes, notes: list[str], clock: Callable[[int], str]
) -> list[tuple[int, Settings]]:
    """A `--set` holds until a real refresh changes that property, or leaves no valid settings with it."""
    (first_ms, first), *later = baseline.settings
    history = [(first_ms, _overlaid(first, changes, baseline))]
    if changes.conf.keys() & {_QUEUES, WHOLE_FILE}:
        if real := [ms for (_, before), (ms, after) in pairwise(baseline.settings) if before != after]:
            notes.append(f"the what-if keeps --conf throughout, without the refresh at {clock(real[0])} or later ones")
        return history
    for (_, before), (ms, after) in zip(baseline.settings, later, strict=False):
        kept = {name: value for name, value in changes.settings.items() if not is_refreshed(name, before, after)}
        if kept and _refusal(_overlaid(after, changes._replace(settings=kept), baseline)):
            kept = {}
        if ended := [name for name in changes.settings if name not in kept]:
            notes.append(
                f"the real refresh at {clock(ms)} takes over from --set {', '.join(ended)}; "
                "to go against that refresh, give a --from after it"
            )
        changes = changes._replace(settings=kept)
        history.append((ms, _overlaid(after, changes, baseline)))
    return history


def is_refreshed(name: str, before: Settings, after: Settings) -> bool:
    """A log's AM percent moves between the queues and the cluster, by whether all queues agree."""
    default = CS + _AM_PERCENT
    if name.endswith(_AM_PERCENT):
        is_same = before.get(name, before.get(default)) == after.get(name, after.get(default))
    else:
        is_same = before.get(name) == after.get(name)
    return not is_same and unknown_property(name, before) is None


def _refusal(settings: Settings) -> ClewError | None:
    try:
        check_settings(settings)
    except ClewError as refusal:
        return refusal
    return None


def _overlaid(settings: Settings, changes: Changes, baseline: Workload) -> Settings:
    """A whole capacity-scheduler.xml or allocation file takes the place of the recorded one."""
    fair, known = schedulers.chosen_by(changes.conf, is_fair(settings)), baseline.known
    if _QUEUES in changes.conf:
        settings = {name: value for name, value in settings.items() if not name.startswith(CS)}
    elif not known.all_settings and CS + _AM_PERCENT in changes.settings:
        own = _own_am_percents(settings, changes)
        settings = {name: value for name, value in settings.items() if name not in own}
    settings = overlaid(settings, changes.conf)
    if fair and not known.requests:
        settings = schedulers.as_placed(settings)
    return completed(schedulers.under(fair, settings | dict(changes.settings)), baseline)


def _own_am_percents(settings: Mapping[str, str], changes: Changes) -> list[str]:
    pattern = re.compile(rf"{re.escape(CS)}root\..*\.{_AM_PERCENT}")
    return [name for name in settings if pattern.fullmatch(name) and name not in changes.settings]


def _check(baseline: Workload, changes: Changes) -> None:
    """A queue that a later refresh added is a good name too. A misspelling is named before what it leads to."""
    for name in changes.settings:
        if is_replayed(name):
            raise ClewError(f"{name}: a what-if replays heartbeats, expiries, failures and restarts as they happened")
        if name == SCHEDULER_CLASS:
            raise ClewError(f"{name}: to try the other scheduler, give the file of its queues with --conf")
    history = [_overlaid(settings, changes, baseline) for _, settings in baseline.settings]
    for name in changes.settings:
        if all(faults := [unknown_property(name, settings) for settings in history]):
            raise ClewError(faults[0])
    if refusal := _refusal(history[0]):
        raise ClewError(f"Hadoop would refuse these settings: {refusal}")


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
