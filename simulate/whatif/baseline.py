"""A store's workload under the settings that really held, and what really became of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from clew.core.config.capacity.reading import CALCULATOR
from clew.core.config.catalogue import unmodelled
from clew.core.config.fair.names import WHOLE_FILE
from clew.core.config.properties import CS
from clew.core.rm.restarts import check_settings
from clew.core.state.entities import App
from clew.events.commands import APP_PRIORITY, NODE_REGISTER, PARTITIONS_ADD
from clew.events.errors import ClewError
from clew.replay.when import local_text
from clew.simulate.whatif import schedulers
from clew.simulate.whatif.schedulers import CAPACITY_QUEUES, Settings
from clew.simulate.workload.extraction import extract
from clew.simulate.workload.history import History
from clew.simulate.workload.implied_settings import needed_to_replay, shown_by_work
from clew.simulate.workload.metrics import AppResult
from clew.simulate.workload.model import Workload, of_type
from clew.simulate.workload.period import Period
from clew.store.reader import Reader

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


class UnknownSettings(ClewError):
    """`file` is the one that would tell, and `shown_from` the local time from which the store does."""

    def __init__(self, lack: str, file: str, shown_from: str | None = None, flag: str = "--baseline-conf") -> None:
        later = f", or begin where it does, with --from '{shown_from}'" if shown_from else ""
        super().__init__(f"{lack}; give the {file} that held then with {flag}{later}")
        self.lack, self.file, self.shown_from = lack, file, shown_from


@dataclass
class Recorded:
    """What one pass over the store gives. Every simulation starts from it."""

    workload: Workload
    apps: dict[str, App]
    actual: dict[str, AppResult]
    was_fair: bool
    orderings: dict[str, str | None]  # For want of the settings, each leaf's ordering-policy, if a DEBUG log shows it.
    implied: Settings  # What the work shows of yarn-site.xml, for want of that.
    zone: str

    def clock(self, ms: int) -> str:
        return local_text(ms, self.zone)[:19]


def read_recorded(reader: Reader, period: Period, notes: list[str], held: Mapping[str, str]) -> Recorded:
    """`held` are the settings at the start, for whatever the store does not show."""
    notes += filter(None, [period.note])
    history = History(reader, period, held)
    workload = extract(history, notes)
    if not workload.jobs:
        raise ClewError(f"{reader.path} shows no application at work then, so there is no workload to run")
    if reload := reader.event(history.cluster.inference.allocations_reloaded or 0):
        when = local_text(reload.ms, reader.zone)[:19]
        notes.append(
            f"the RM loaded its allocation file again at {when}, and the log does not show what changed; "
            "one file is taken to have held throughout, so give --to or --from for the time in which it did"
        )
    if not of_type(NODE_REGISTER, workload.commands):
        raise ClewError(
            f"{reader.path} shows the size of no node; import the log from the RM's start, "
            "or its page /ws/v1/cluster/nodes as saved with curl"
        )
    apps = {job.id: history.metrics.apps[job.id] for job in workload.jobs}
    was_fair = history.cluster.scheduler == "fair"
    is_told = was_fair or workload.known.all_settings or history.cluster.inference.settings_were_given
    leaves = [] if is_told else sorted({job.queue for job in workload.jobs if job.queue})
    orderings = {path: history.offer_order.policy(path) for path in leaves}
    implied = shown_by_work(history.work.values(), was_fair)
    return Recorded(workload, apps, history.metrics.rows(workload.end_ms), was_fair, orderings, implied, reader.zone)


def baseline_of(recorded: Recorded, held: Mapping[str, str], notes: list[str]) -> Workload:
    history = _fair_history(recorded, held) if recorded.was_fair else _capacity_history(recorded, held, notes)
    if not recorded.workload.known.all_settings:
        if assumed := [name for name in recorded.implied if name not in history[0][1]]:
            notes.append(f"the log shows {' and '.join(assumed)} at work; for the details, give yarn-site.xml too")
        unsaid = schedulers.sizes_shown(recorded.workload) | recorded.implied
        history = [(ms, unsaid | conf) for ms, conf in history]
    workload = replace(recorded.workload, settings=[(ms, completed(conf, recorded.workload)) for ms, conf in history])
    try:
        check_settings(workload.settings[0][1])
    except ClewError as refusal:
        if recorded.was_fair or (CAPACITY_QUEUES in held and not recorded.workload.settings):
            raise
        if CAPACITY_QUEUES not in held:
            lack = f"the log shows too little of the settings ({refusal})"
            raise UnknownSettings(lack, "capacity-scheduler.xml") from None
        return baseline_of(replace(recorded, workload=replace(recorded.workload, settings=[])), held, notes)
    notes += unmodelled(workload.settings[0][1])
    if CAPACITY_QUEUES not in held and not workload.known.polls:
        workload.unknown_orderings = tuple(path for path, policy in recorded.orderings.items() if policy is None)
    return workload


def _capacity_history(recorded: Recorded, held: Mapping[str, str], notes: list[str]) -> list[tuple[int, Settings]]:
    workload = recorded.workload
    beside = {} if workload.known.all_settings else schedulers.never_printed(held)
    fair = [path for path, policy in recorded.orderings.items() if policy == "fair"]
    if fair and CAPACITY_QUEUES not in held:
        beside = {f"{CS}{path}.ordering-policy": "fair" for path in fair} | beside
        notes.append(f"the order of the offers shows the ordering-policy fair in {', '.join(fair)}")
    history = [(ms, beside | conf) for ms, conf in workload.settings if CAPACITY_QUEUES in conf]
    if not history or history[0][0] > min(job.submitted_ms for job in workload.jobs):
        lack = "the log does not show the queues' settings at its start"
        if CAPACITY_QUEUES in held:
            shown = [conf for _, conf in workload.settings[:1] + history[:1]]
            of_site = {
                name: value
                for conf in shown
                for name, value in conf.items()
                if not name.startswith(CS) or name == CALCULATOR
            }
            history.insert(0, (workload.start_ms, of_site | dict(held)))
        elif history and workload.known.polls:
            notes.append(f"{lack}, so those of the first poll are taken to hold from there")
        else:
            shown_from = recorded.clock(history[0][0] + 1000) if history else None
            raise UnknownSettings(lack, "capacity-scheduler.xml", shown_from)
    return [(ms, schedulers.under(False, conf)) for ms, conf in history]


def _fair_history(recorded: Recorded, held: Mapping[str, str]) -> list[tuple[int, Settings]]:
    """Its log prints no settings, so they come from the import's `--conf`, from polls or from `held`."""
    workload = recorded.workload
    if workload.known.all_settings:
        return [(ms, schedulers.under(True, conf)) for ms, conf in workload.settings]
    beside = schedulers.never_printed(held)
    history = [(ms, beside | conf) for ms, conf in workload.settings if WHOLE_FILE in conf]
    if not history:
        if WHOLE_FILE not in held:
            raise UnknownSettings("the FairScheduler's log does not show its settings", "fair-scheduler.xml")
        history = [(workload.start_ms, (workload.settings[-1][1] if workload.settings else {}) | dict(held))]
    return [(ms, schedulers.under(True, schedulers.as_placed(conf))) for ms, conf in history]


def completed(settings: Mapping[str, str], workload: Workload) -> Settings:
    """With what the workload proves of the settings that a log does not print."""
    priorities = [job.submission.get("priority", 0) for job in workload.jobs]
    priorities += [data["priority"] for job in workload.jobs for _, data in of_type(APP_PRIORITY, job.commands)]
    implied = {"yarn.cluster.max-application-priority": str(max(priorities))} if any(priorities) else {}
    if of_type(PARTITIONS_ADD, workload.commands):
        implied["yarn.node-labels.enabled"] = "true"
    used = {name: value for name, value in settings.items() if not _UNUSED.fullmatch(name)}
    return implied | used | needed_to_replay(settings, workload) | _REPLAYED


def is_replayed(name: str) -> bool:
    """Whether the property is about something that a simulation takes from the record."""
    return name in _REPLAYED or bool(_UNUSED.fullmatch(name))
