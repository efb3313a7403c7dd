"""Plays a workload against the built-in RM."""

from collections.abc import Callable, Sequence

from clew.core.lifecycles import APP, ATTEMPT, CONTAINER
from clew.core.rm.dispatcher import Timed
from clew.core.scheduler.capacity.current_shares import config_of
from clew.core.state.cluster import Cluster
from clew.events.ids import app_id
from clew.events.shapes import Data
from clew.simulate.whatif.am_simulator import AMSimulator
from clew.simulate.whatif.metrics import AppMetrics
from clew.simulate.whatif.nm_simulator import NMSimulator
from clew.simulate.whatif.planning import TAKEN_AWAY
from clew.simulate.whatif.simulated_rm import Listener, SimulatedRM
from clew.simulate.whatif.workload import Job, Workload

OVERTIME_MS = 3_600_000
"""Applications that ended in reality get this long, or the workload's length if that is more, to end after it."""

_STEPS = 100


class Simulation:
    """`refusals` has one example of each kind of command that the RM refused, with how often it did."""

    def __init__(self, workload: Workload, cluster: Cluster, listener: Listener) -> None:
        self._workload, self._cluster = workload, cluster
        self._rm = SimulatedRM(cluster, _start_ms(workload))
        self._rm.listeners += [self._observe, listener]
        self._nodes = NMSimulator(self._rm, workload.heartbeats)
        self._metrics = AppMetrics()
        self._jobs: dict[str, Job] = {}
        self._unfinished = {job.id for job in workload.jobs if job.ends}
        self._ams: dict[str, AMSimulator] = {}
        self._plans_spent: dict[str, int] = {}
        self._last_change_ms = workload.start_ms
        self.refusals: dict[str, tuple[int, str]] = {}

    def run(self, progress: Callable[[float], None]) -> dict[str, Data]:
        """Each application's figures, by the id that it had in reality."""
        rm, start_ms, end_ms = self._rm, self._workload.start_ms, self._workload.end_ms
        self._schedule()
        for step in range(1, _STEPS + 1):
            until_ms = start_ms + (end_ms - start_ms) * step // _STEPS
            while rm.advance(until_ms):
                pass
            progress(step / _STEPS)
        while self._unfinished and rm.advance(end_ms + max(end_ms - start_ms, OVERTIME_MS)):
            pass
        rows = self._metrics.rows(max(end_ms, self._last_change_ms))
        return {job.id: rows[key] | {"id": key} for key, job in self._jobs.items()}

    def _schedule(self) -> None:
        rm, workload = self._rm, self._workload
        (_, settings), *later = workload.settings
        rm.send("start", {"conf": settings})
        for ms, changed in later:
            changes = {
                name: changed.get(name) for name in settings | changed if settings.get(name) != changed.get(name)
            }
            if changes:
                rm.at(ms, rm.send, "queues.refresh", {"conf": changes})
            settings = changed
        acts = {"node.register": self._nodes.register, "node.unregister": self._nodes.unregister}
        for ms, op, data in workload.commands:
            rm.at(ms, *((acts[op], data) if op in acts else (rm.send, op, data)))
        for job in workload.jobs:
            rm.at(job.submitted_ms, self._submit, job)

    def _submit(self, job: Job) -> None:
        key = app_id(self._cluster.cluster_ms or 0, self._cluster.rm.last_app + 1)
        self._jobs[key] = job
        if "error" in self._rm.send("app.submit", self._in_a_known_queue(job.submission)):
            self._unfinished.discard(self._jobs.pop(key).id)
            return
        for ms, op, data in job.commands:
            self._rm.at(ms, self._command, key, op, {"app": job.submission["app"], **data})

    def _command(self, key: str, op: str, data: Data) -> None:
        if key in self._cluster.rm.jobs and self._cluster.apps[key].state != "FINISHING":
            self._rm.send(op, self._in_a_known_queue(data))

    def _in_a_known_queue(self, data: Data) -> Data:
        """Other settings may keep a queue under another parent."""
        config, path = config_of(self._cluster), data.get("queue")
        if config and path and not config.find(path) and (moved := config.find(path.rpartition(".")[2])):
            return data | {"queue": moved.path}
        return data

    def _observe(self, events: Sequence[Timed]) -> None:
        if len(events) == 1:
            return
        for ms, kind, subject, data in events:
            self._metrics.observe(self._cluster, kind, subject or "")
            if kind == "container.state" and subject:
                self._container_moved(subject, data)
            elif kind == "attempt.state" and subject:
                self._attempt_moved(subject, data["new"])
            elif kind == "app.state" and subject and data["new"] in APP.final:
                self._unfinished.discard(self._jobs[subject].id)
                self._last_change_ms = ms
            elif kind == "command.refused":
                self.refusals[data["op"]] = self.refusals.get(data["op"], (0, ""))[0] + 1, data["message"]
        self._nodes.wake_if_pending()

    def _container_moved(self, key: str, data: Data) -> None:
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

    def _attempt_moved(self, key: str, state: str) -> None:
        attempt = self._cluster.attempts[key]
        job, spent = self._jobs[attempt.app], self._plans_spent.get(attempt.app, 0)
        if state in ("ALLOCATED", "LAUNCHED_UNMANAGED_SAVING"):
            plan = job.plans[min(spent, len(job.plans) - 1)]
            self._ams[key] = AMSimulator(self._rm, self._nodes, job.submission["app"], plan)
            self._ams[key].begin(self._cluster.containers.get(attempt.am_container or ""))
        elif state in ATTEMPT.final and (am := self._ams.pop(key, None)):
            am.is_over = True
            self._plans_spent[attempt.app] = spent + (
                am.am_container is None or am.am_container.cause not in TAKEN_AWAY
            )


def _start_ms(workload: Workload) -> int:
    """Ids hold the RM's start time, so where they can come out as they were, it starts when the real one did."""
    first = workload.jobs[0].id.split("_") if workload.jobs else None
    return int(first[1]) if first and int(first[2]) == 1 and int(first[1]) <= workload.start_ms else workload.start_ms
