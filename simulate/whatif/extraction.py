"""From a store's history to a workload, with a note for each thing that had to be assumed."""

from collections import Counter, defaultdict

from clew.core.config.arithmetic import Size
from clew.core.state.entities import App
from clew.events.shapes import Data
from clew.simulate.whatif.heartbeats import usual_gap
from clew.simulate.whatif.history import History, Life
from clew.simulate.whatif.planning import Planner, lost_its_master, master_of
from clew.simulate.whatif.workload import Job, Plan, Workload

_SMALLEST: Size = (1024, 1)
_USUAL_CALL_MS = 1000
_LONGEST_CALL_MS = 3500


def extract(history: History, notes: list[str]) -> Workload:
    heartbeats, heartbeat_ms = history.surroundings.heartbeats()
    is_run = history.cluster.source == "run"
    call_ms = usual_gap((life.calls for life in history.lives.values()), 0.5 if is_run else 0.25, _USUAL_CALL_MS)
    planner = Planner(history, heartbeats, heartbeat_ms, min(call_ms, _LONGEST_CALL_MS))
    lives = defaultdict[str, list[Life]](list)
    for _, life in sorted(history.lives.items()):
        lives[life.attempt.app].append(life)
    # One that a restarted RM recalls as having ended before the log began took no part.
    apps = [app for app in history.measures.apps.values() if lives[app.id] or (app.submitted and app.ended)]
    sizes = _master_sizes(apps, lives, notes)
    names = Counter(app.name for app in apps)
    jobs = [
        _job(
            history, app, _plans(planner, app, lives[app.id]), sizes[app.id], app.name if names[app.name] == 1 else None
        )
        for app in apps
    ]
    if earlier := sum(job.submitted_ms <= history.first_ms for job in jobs if not is_run):
        notes.append(f"applications from before the log's start: {earlier:,}; they are submitted as it starts")
    if history.cluster.started is None or any(queue.unseen for queue in history.cluster.queues.values()):
        notes.append("the log begins in mid-life, so the nodes and containers that it never names are missing")
    jobs.sort(key=lambda job: (job.submitted_ms, len(job.id), job.id))
    around = history.surroundings
    return Workload(
        history.first_ms, history.cluster.ms, around.settings, around.commands(), heartbeats, heartbeat_ms, jobs
    )


def _plans(planner: Planner, app: App, lives: list[Life]) -> list[Plan]:
    """An attempt whose AM the cluster took away did not get to show its work, and the next one stands for both."""
    shown = [life for life in lives if master_of(life) and not lost_its_master(life)]
    chosen = [life for life in lives if not lost_its_master(life)] if shown or not lives else lives[:1]
    return [planner.plan(app, life) for life in chosen] or [planner.unseen()]


def _master_sizes(apps: list[App], lives: dict[str, list[Life]], notes: list[str]) -> dict[str, Size]:
    """A log shows an AM's size only once it is granted."""
    sizes: dict[str, Size] = {}
    largest: dict[str | None, Size] = {}
    for app in apps:
        master = next(filter(None, map(master_of, lives[app.id])), None)
        if size := (app.am_mb, app.am_vcores or 1) if app.am_mb is not None else master and master.size:
            sizes[app.id] = size
            largest[app.queue] = max(size, largest.get(app.queue, size))
    if unsized := sum(
        app.id not in sizes and "SCHEDULED" in {life.attempt.state for life in lives[app.id]} for app in apps
    ):
        notes.append(
            f"applications that never got an AM: {unsized:,}; each is given the largest AM of its queue, and no work"
        )
    return {app.id: sizes.get(app.id) or largest.get(app.queue, _SMALLEST) for app in apps}


def _job(history: History, app: App, plans: list[Plan], size: Size, name: str | None) -> Job:
    failures = sum(_fails(plan) for plan in plans)
    submission: Data = {
        "user": app.user or "unknown",
        "queue": app.queue or app.asked_queue or "default",
        "memory_mb": size[0],
        "vcores": size[1],
        "type": app.type or "YARN",
        "unmanaged": bool(app.unmanaged),
        **({"partition": app.partition} if app.partition else {}),
        **history.submissions.get(app.id, {}),
        "app": name or app.id,
        "max_attempts": max(1, failures) if app.state == "FAILED" else max(2, failures + 1),
    }
    submission.pop("note", None)
    orders = list(history.orders[app.id])
    if app.state in ("KILLED", "FORGOTTEN"):
        orders.append((app.ended or app.since or 0, "app.kill", {"user": app.killed_by or "yarn"}))
    submitted_ms = max(history.measures.submitted(app) or 0, history.first_ms)
    return Job(app.id, submitted_ms, submission, plans, orders, ends=app.state in ("FINISHED", "FAILED"))


def _fails(plan: Plan) -> bool:
    return plan.launch_fails or plan.silence_ms is not None or (plan.ending is not None and plan.ending.status is None)
