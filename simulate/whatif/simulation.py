"""Plays a workload against the built-in RM."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from clew.core.config.names_read import only_read
from clew.core.lifecycles import APP, ATTEMPT, CONTAINER
from clew.core.rm.container_statuses import size_in
from clew.core.scheduler.registry import limits_of
from clew.core.state.cluster import Cluster
from clew.events import commands, facts, rm_facts
from clew.events.fair_facts import TIMER_UPDATE
from clew.events.ids import app_id
from clew.events.shapes import Timed
from clew.simulate.whatif.am_simulator import AMSimulator
from clew.simulate.whatif.nm_simulator import NMSimulator
from clew.simulate.whatif.simulated_rm import Listener, SimulatedRM
from clew.simulate.whatif.variation import Variation
from clew.simulate.whatif.warm_up import WarmUp, without_limits
from clew.simulate.workload.metrics import AppMetrics, AppResult
from clew.simulate.workload.model import TAKEN_AWAY, Job, Running, Workload, command
from clew.simulate.workload.observers import Observers, on

OVERTIME_MS = 3_600_000
"""Applications that ended in reality get this long, or the workload's length if that is more, to end after it."""

_STEPS = 100


class Simulation:
    """`refusals` has one example of each kind of command that the RM refused, with how often it did."""

    def __init__(self, workload: Workload, cluster: Cluster, listener: Listener, variation: Variation) -> None:
        self._workload, self._cluster, self._variation = workload, cluster, variation
        self._warm_up = WarmUp(workload)
        start_ms = workload.start_ms - self._warm_up.length_ms if self._warm_up.jobs else _start_ms(workload)
        self._rm = SimulatedRM(cluster, start_ms, workload.start_ms if self._warm_up.jobs else start_ms)
        self._rm.listeners += [self._observe, listener]
        self._nodes = NMSimulator(self._rm, variation.of_nodes(workload.heartbeats))
        self._metrics = AppMetrics(workload.start_ms)
        self._jobs: dict[str, Job] = {}
        self._unfinished = {job.id for job in workload.jobs if job.ends}
        self._ams: dict[str, AMSimulator] = {}
        self._resuming: Running | None = None
        self._plans_spent: dict[str, int] = {}
        self._last_change_ms = workload.start_ms
        self.refusals: dict[str, tuple[int, str]] = {}
        self._observers: Observers = {
            **on(facts.CONTAINER_STATE, self._container_moved),
            **on(facts.ATTEMPT_STATE, self._attempt_moved),
            **on(facts.APP_STATE, self._app_moved),
            **on(rm_facts.COMMAND_REFUSED, self._refused),
        }

    def run(self, progress: Callable[[float], None]) -> dict[str, AppResult]:
        """Each application's figures, by the id that it had in reality."""
        rm, start_ms, end_ms = self._rm, self._workload.start_ms, self._workload.end_ms
        self._schedule()
        for step in range(1, _STEPS + 1):
            until_ms = start_ms + (end_ms - start_ms) * step // _STEPS
            while rm.advance(until_ms):
                pass
            progress(step / _STEPS)
        in_time = rows = self._metrics.rows(end_ms)
        if self._unfinished:
            while self._unfinished and rm.advance(end_ms + max(end_ms - start_ms, OVERTIME_MS)):
                pass
            rows = self._metrics.rows(max(end_ms, self._last_change_ms))
        # The real figures of one that had not ended stop at the end, so these do too.
        return {
            job.id: (rows[key] if job.ends else in_time.get(key, rows[key])) | {"id": key}
            for key, job in self._jobs.items()
        }

    def _schedule(self) -> None:
        rm, workload = self._rm, self._workload
        guessed = self._variation.of_settings(workload)
        (_, settings), *later = [(ms, only_read(guessed | given)) for ms, given in workload.settings]
        if self._warm_up.jobs:
            later.insert(0, (workload.start_ms, settings))
            settings = without_limits(settings)
        rm.send(commands.START, {"conf": settings})
        for ms, changed in later:
            changes = {
                name: changed.get(name) for name in settings | changed if settings.get(name) != changed.get(name)
            }
            if changes:
                rm.at(ms, rm.execute, command(ms, commands.QUEUES_REFRESH, {"conf": changes}))
            settings = changed
        through_nodes: dict[str, Callable[[Any], None]] = {
            commands.NODE_REGISTER: self._nodes.register,
            commands.NODE_UNREGISTER: self._nodes.unregister,
        }
        for ms, op, subject, data in workload.commands:
            send = (
                partial(through_nodes[op], data)
                if op in through_nodes
                else partial(rm.execute, (ms, op, subject, data))
            )
            if self._warm_up.jobs and ms <= workload.start_ms:
                send()
            else:
                rm.at(ms, send)
        resumed = {job.id for job in self._warm_up.jobs if self._resume(job)}
        if self._warm_up.jobs:
            rm.idle(workload.start_ms)
        for job in workload.jobs:
            if job.id not in resumed:
                rm.at(job.submitted_ms, self._submit, job)

    def _resume(self, job: Job) -> bool:
        """Puts a job back where it ran. One whose AM's node is missing begins again, and then this gives False."""
        running, size = job.running, size_in(job.submission)
        if running is None or not (nodes := self._warm_up.nodes_for_am(self._cluster, job, size)):
            return False
        self._resuming = running
        self._submit(job)
        self._notice_asks()
        if not job.submission["unmanaged"]:
            any(self._nodes.offer(node, size) for node in nodes)
        app = self._cluster.apps.get(self._cluster.rm.names.get(job.submission["app"], ""))
        attempt = self._cluster.attempts.get(app.attempt or "") if app else None
        self._resuming = None
        if attempt and running.is_registered and (am := self._ams.get(attempt.id)):
            am.resume(self._cluster.containers.get(attempt.am_container or ""), self._notice_asks)
        return True

    def _notice_asks(self) -> None:
        self._rm.idle(self._rm.now + self._warm_up.step_ms)

    def _submit(self, job: Job) -> None:
        key = app_id(self._cluster.cluster_ms or 0, self._cluster.rm.last_app + 1)
        self._jobs[key] = job
        if job.id in self._workload.earlier:
            self._metrics.earlier[key] = self._workload.earlier[job.id]
        submission = job.submission | {"queue": self._queue_now(job.submission["queue"])}
        if "error" in self._rm.send(commands.APP_SUBMIT, submission):
            self._unfinished.discard(self._jobs.pop(key).id)
            return
        for later in job.commands:
            self._rm.at(later[0], self._send_if_alive, key, later)

    def _send_if_alive(self, key: str, later: Timed) -> None:
        ms, op, subject, data = later
        if key in self._cluster.rm.apps and self._cluster.apps[key].state != "FINISHING":
            queue = {"queue": self._queue_now(data["queue"])} if op == commands.APP_MOVE else {}
            self._rm.execute((ms, op, subject, data | {"app": self._jobs[key].submission["app"]} | queue))

    def _queue_now(self, path: str) -> str:
        """Other settings may keep a queue under another parent."""
        find = partial(limits_of(self._cluster).find_queue, self._cluster)
        if path and not find(path) and (moved := find(path.rpartition(".")[2])):
            return moved.path
        return path

    def _observe(self, events: Sequence[Timed]) -> None:
        # The FairScheduler's update is a lone event, and yet only after it can a node serve a new ask.
        if len(events) == 1 and events[0][1] != TIMER_UPDATE:
            return
        for _, kind, subject, data in events:
            self._metrics.observe(self._cluster, kind, subject or "")
            if observe := self._observers.get(kind):
                observe(subject or "", data)
        self._nodes.wake_if_pending()

    def _refused(self, subject: str, data: rm_facts.CommandRefused) -> None:
        self.refusals[data["op"]] = self.refusals.get(data["op"], (0, ""))[0] + 1, data["message"]

    def _app_moved(self, key: str, data: facts.AppState) -> None:
        if data["new"] in APP.final:
            self._unfinished.discard(self._jobs[key].id)
            self._last_change_ms = self._rm.now

    def _container_moved(self, key: str, data: facts.ContainerState) -> None:
        container = self._cluster.containers[key]
        if container.node_holds:
            self._nodes.collect_stops(container.node or "")
        am = self._ams.get(container.attempt)
        if am is None or am.am_container is container:
            return
        if data["new"] == "ALLOCATED" and container.stands_in_for:
            am.call_soon()
        elif data["new"] == "ALLOCATED":
            am.granted(container)
        elif data["new"] in CONTAINER.final:
            am.ended(container)

    def _attempt_moved(self, key: str, data: facts.AttemptState) -> None:
        attempt, state = self._cluster.attempts[key], data["new"]
        job, spent = self._jobs[attempt.app], self._plans_spent.get(attempt.app, 0)
        if state in ("ALLOCATED", "LAUNCHED_UNMANAGED_SAVING"):
            running = self._resuming if self._resuming is job.running else None
            first_try = job.first_try if key.endswith("_000001") else None
            plan = running.plan if running else first_try or job.plans[min(spent, len(job.plans) - 1)]
            variation = self._variation.of_am(job.id)
            self._ams[key] = AMSimulator(self._rm, self._nodes, job.submission["app"], plan, variation)
            if not (running and running.is_registered):
                self._ams[key].begin(self._cluster.containers.get(attempt.am_container or ""))
        elif state in ATTEMPT.final and (am := self._ams.pop(key, None)):
            am.is_over = True
            if am.am_container is None or am.am_container.cause not in TAKEN_AWAY:
                self._plans_spent[attempt.app] = spent + 1


def _start_ms(workload: Workload) -> int:
    """Ids hold the RM's start time, so where they can come out as they were, it starts when the real one did."""
    first = workload.jobs[0].id.split("_") if workload.jobs else None
    return int(first[1]) if first and int(first[2]) == 1 and int(first[1]) <= workload.start_ms else workload.start_ms
