"""What each application got. The same figures are taken of what happened and of each simulation."""

from collections import Counter
from typing import NotRequired, TypedDict

from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Container
from clew.core.state.ledger import HOLDING
from clew.events import checkpoint_facts, facts
from clew.simulate.workload.model import TAKEN_AWAY

_ABOUT_APPS = frozenset[str]({facts.APP_SUBMITTED, facts.APP_STATE, facts.APP_PLACED, checkpoint_facts.APP_RESTATED})
_ABOUT_CONTAINERS = frozenset[str]({facts.CONTAINER_STATE, checkpoint_facts.CONTAINER_RESTATED})


class AppResult(TypedDict):
    state: str | None
    wait_s: float | None
    waited_s: float | None  # The wait so far of one that never got its AM, and otherwise the same as `wait_s`.
    run_s: float | None
    memory_gb_s: float
    preempted: int
    containers: int  # Those that it was granted, and that the cluster did not take away.
    id: NotRequired[str]  # The one that it had in a simulation.


class AppMetrics:
    """It keeps hold of the state's own entities, which are final by the time that they leave it."""

    def __init__(self, start_ms: int) -> None:
        self._start_ms = start_ms
        self.earlier: dict[str, int | None] = {}
        """Those that were there at the start: since when each had waited, or None if it had had an AM."""
        self.assumed_mb: dict[str, int] = {}  # For containers whose size the events do not show.
        self.apps: dict[str, App] = {}
        self._times: dict[str, tuple[int | None, int | None]] = {}
        self._containers: dict[str, tuple[int, Container]] = {}

    def observe(self, cluster: Cluster, kind: str, subject: str) -> None:
        if kind in _ABOUT_CONTAINERS:
            container = cluster.containers.get(subject)
            if container and container.state in HOLDING:
                earlier = self._containers.get(subject)
                if earlier is None or earlier[1] is not container:
                    since_ms = (
                        container.started if subject in cluster.polls.adopted and cluster.polls.previous_ms else None
                    )
                    self._containers[subject] = earlier[0] if earlier else since_ms or cluster.ms, container
                    self.apps.setdefault(container.app, cluster.apps[container.app])
        elif kind in _ABOUT_APPS and (app := cluster.apps.get(subject)):
            before = self.apps.setdefault(subject, app)
            if before is not app and before.state == "FORGOTTEN":  # A restarted RM has recovered it.
                self._times.setdefault(subject, (before.submitted, before.am_granted))
                self.apps[subject] = app

    def submitted(self, app: App) -> int | None:
        return self._times[app.id][0] if app.id in self._times else app.submitted

    def rows(self, end_ms: int) -> dict[str, AppResult]:
        held, preempted, kept = Counter[str](), Counter[str](), Counter[str]()
        for started, one in self._containers.values():
            until = one.ended or (one.since if one.state == "FORGOTTEN" else None) or end_ms
            if one.stands_in_for is None:
                memory_mb = one.memory_mb or self.assumed_mb.get(one.id, 0)
                held[one.app] += memory_mb * max(0, until - max(started, self._start_ms))
                preempted[one.app] += one.cause == "preempted"
                kept[one.app] += one.cause not in TAKEN_AWAY
        return {key: self._row(app, end_ms, held[key], preempted[key], kept[key]) for key, app in self.apps.items()}

    def _row(self, app: App, end_ms: int, held_mb_ms: int, preempted: int, containers: int) -> AppResult:
        submitted, granted = self._times.get(app.id, (app.submitted, app.am_granted))
        granted = granted or app.am_granted
        if app.id in self.earlier:
            submitted = self.earlier[app.id]
            granted = granted if submitted else self._start_ms
        over = app.since if app.state == "FORGOTTEN" else app.ended
        return {
            "state": app.state,
            "wait_s": _seconds(submitted, granted),
            "waited_s": None if app.unmanaged else _seconds(submitted, granted or over or end_ms),
            "run_s": _seconds(granted, app.ended),
            "memory_gb_s": round(held_mb_ms / 1_024_000, 1),
            "preempted": preempted,
            "containers": containers,
        }


def _seconds(from_ms: int | None, to_ms: int | None) -> float | None:
    return None if from_ms is None or to_ms is None else max(0, to_ms - from_ms) / 1000
