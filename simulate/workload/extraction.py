"""From a store's history to a workload, with a note for each thing that had to be assumed."""

import re
from collections import Counter, defaultdict

from clew.core.state.entities import App, Size
from clew.core.state.sizes import resources_in
from clew.events import commands
from clew.simulate.workload.attempts import AttemptHistory
from clew.simulate.workload.heartbeats import usual_gap
from clew.simulate.workload.history import History
from clew.simulate.workload.implied_settings import come_in_bursts
from clew.simulate.workload.model import Job, Plan, Running, Workload, command
from clew.simulate.workload.planning import Planner, am_of, lost_its_am

_SMALLEST: Size = (1024, 1)
_USUAL_CALL_MS = 1000
_LONGEST_CALL_MS = 3500
_BY_RULE = re.compile("placement|mapping|permission|cannot submit applications to queue", re.IGNORECASE)
"""Rejections that a simulation would not repeat, since it applies no rules or ACLs to what a log has placed."""


def extract(history: History, notes: list[str]) -> Workload:
    heartbeats, heartbeat_ms = history.cluster_changes.heartbeats(history.work.values())
    known = history.cluster.known
    call_ms = usual_gap(
        (past.calls for past in history.attempts.values()),
        0.5 if known.heartbeats or history.cluster.debug.heard else 0.25,
        _USUAL_CALL_MS,
    )
    planner = Planner(history, heartbeats, heartbeat_ms, min(call_ms, _LONGEST_CALL_MS))
    attempts = defaultdict[str, list[AttemptHistory]](list)
    for _, past in sorted(history.attempts.items()):
        attempts[past.attempt.app].append(past)
    # One that a restarted RM recalls as having ended before the log began took no part.
    apps = [app for app in history.metrics.apps.values() if attempts[app.id] or (app.submitted and app.ended)]
    apps = [app for app in apps if attempts[app.id] or known.requests or not _BY_RULE.search(app.diagnostics or "")]
    sizes = _am_sizes(apps, attempts, history.am_asks, notes)
    names = Counter(app.name for app in apps)
    jobs = [_job(history, app, _plans(planner, app, attempts[app.id]), sizes[app.id], names) for app in apps]
    for job, app in zip(jobs, apps, strict=True):
        job.running = _running(planner, app, attempts[app.id])
        job.first_try = _first_try(planner, app, attempts[app.id])
    jobs.sort(key=lambda job: (job.submitted_ms, len(job.id), job.id))
    settings, changes = history.cluster_changes.settings, history.cluster_changes.as_commands()
    start_ms, end_ms = history.period.start_ms, max(history.period.end_ms, history.cluster.ms)
    carried, observed = history.metrics.earlier, any(past.asks_seen_ms for past in history.attempts.values())
    workload = Workload(start_ms, end_ms, settings, changes, heartbeats, heartbeat_ms, jobs, known, carried, observed)
    workload.has_bursts = not (known.scheduler or history.cluster.scheduler == "fair") and come_in_bursts(
        history.work.values()
    )
    if guessed := history.opening.guessed:
        notes.append(f"containers from before the start whose size or node had to be assumed: {guessed:,}")
    if history.unsized_nodes:
        notes.append(f"nodes whose size the log does not show: {history.unsized_nodes:,}; each has the most common")
    if earlier := sum(map(workload.began_earlier, jobs)):
        notes.append(f"applications from before the log's start: {earlier:,}; they are submitted as it starts")
    if known.polls and not history.cluster.polls.logged:
        notes.append("polls miss the containers that lived between two of them, and how the others ended")
    elif missing_mb := history.opening.missing_mb:
        notes.append(f"at the start {missing_mb:,} MB were held by containers that no line names; they are missing")
    elif history.cluster.started is None and not (known.all_scheduled_nodes and known.all_containers):
        notes.append("the log begins in mid-life, so the nodes and containers that it never names are missing")
    if history.cluster.inference.may_be_refreshed and not known.polls:
        notes.append("the queues are taken to be as before the gap, though they may have been refreshed in it")
    return workload


def _plans(planner: Planner, app: App, attempts: list[AttemptHistory]) -> list[Plan]:
    """An attempt whose AM the cluster took away did not get to show its work, and the next one stands for both."""
    for past in attempts[:-1]:  # Polls can miss the end of an attempt, but not that of its AM's container.
        if (am := am_of(past)) and am.container and am.container.ended:
            past.reached.setdefault("ending", am.container.ended)
    shown = [past for past in attempts if am_of(past) and not lost_its_am(past)]
    chosen = [past for past in attempts if not lost_its_am(past)] if shown or not attempts else attempts[:1]
    return [planner.plan(app, past) for past in chosen] or [planner.assumed()]


def _first_try(planner: Planner, app: App, attempts: list[AttemptHistory]) -> Plan | None:
    """The last attempt cannot stand for a lost attempt that had gone on for longer."""
    if attempts[1:] and lost_its_am(first := attempts[0]) and not first.state_at_start:
        return planner.plan(app, first) if planner.lasted_ms(first) > planner.lasted_ms(attempts[-1]) else None
    return None


def _running(planner: Planner, app: App, attempts: list[AttemptHistory]) -> Running | None:
    for past in attempts:
        if past.state_at_start and (past.work or "registered" in past.reached):
            am, is_registered = am_of(past), past.reached.get("registered") == past.first_ms
            if is_registered or (am and am.held_on):
                return Running(planner.plan(app, past), am.held_on if am else None, is_registered)
    return None


def _am_sizes(
    apps: list[App], attempts: dict[str, list[AttemptHistory]], asks: dict[str, Size], notes: list[str]
) -> dict[str, Size]:
    """An INFO log shows an AM's size only once it is granted."""
    sizes: dict[str, Size] = {}
    largest: dict[str | None, Size] = {}
    for app in apps:
        am = next(filter(None, map(am_of, attempts[app.id])), None)
        if size := app.am_ask if app.am_mb is not None else (am and am.size) or asks.get(app.id):
            sizes[app.id] = size
            largest[app.queue] = max(size, largest.get(app.queue, size))
    if unsized := sum(
        app.id not in sizes and "SCHEDULED" in {past.attempt.state for past in attempts[app.id]} for app in apps
    ):
        notes.append(
            f"applications that never got an AM: {unsized:,}; each is given the largest AM of its queue, and no work"
        )
    return {app.id: sizes.get(app.id) or largest.get(app.queue, _SMALLEST) for app in apps}


def _job(history: History, app: App, plans: list[Plan], size: Size, names: Counter[str | None]) -> Job:
    failures = sum(_fails(plan) for plan in plans)
    submission = commands.AppSubmit(
        app=app.id,
        user=app.user or "unknown",
        queue=app.queue or app.asked_queue or commands.DEFAULT_QUEUE,
        memory_mb=size[0],
        vcores=size[1],
        type=app.type or commands.DEFAULT_APP_TYPE,
        unmanaged=bool(app.unmanaged),
    )
    if resources := resources_in(size):
        submission["resources"] = resources
    if app.partition:
        submission["partition"] = app.partition
    if app.id in history.submissions:
        submission |= history.submissions[app.id]
        submission.pop("note", None)
    elif app.id in history.placements:
        submission["queue"], submission["priority"] = history.placements[app.id]
    submission["app"] = app.name if app.name and names[app.name] == 1 else app.id
    submission["max_attempts"] = max(1, failures) if app.state == "FAILED" else max(2, failures + 1)
    later = list(history.commands[app.id])
    if app.state in ("KILLED", "FORGOTTEN"):
        kill = commands.AppKill(app=app.id, user=app.killed_by or commands.DEFAULT_USER)
        later.append(command(app.ended or app.since or 0, commands.APP_KILL, kill))
    submitted_ms = max(history.metrics.submitted(app) or 0, history.first_ms)
    return Job(app.id, submitted_ms, submission, plans, later, app.state in ("FINISHED", "FAILED"), app.queue)


def _fails(plan: Plan) -> bool:
    return plan.launch_fails or plan.silence_ms is not None or (plan.ending is not None and plan.ending.status is None)
