"""Takes note of the signs that lines are missing. `replay.hindsight.breaks` decides where, and why."""

from functools import cache

from clew.core.fold.effects import inferred
from clew.core.fold.transitions import StateChange, is_out_of_step
from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE, Lifecycle
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Container, Entity
from clew.core.state.hindsight import Proof
from clew.events import facts, log_facts
from clew.events.gap_facts import LOG_GAP, LogGap
from clew.events.ids import app_of_attempt

_MOST_PROOFS = 5000
_MOST_IN_A_BURST, _BURST_MS = 30, 60_000
_ID_JUMP = 3
"""A client can take an id and never submit, so a smaller jump is common."""


def _note(cluster: Cluster, proof: Proof) -> None:
    if cluster.lookahead is None:
        return
    proofs = cluster.lookahead.proofs
    is_flood = len(proofs) >= _MOST_IN_A_BURST and abs(proof.to_ms - proofs[-_MOST_IN_A_BURST].to_ms) < _BURST_MS
    if proof.kind == "stated" or not (is_flood or len(proofs) >= _MOST_PROOFS):
        proofs.append(proof)


def _unborn(cluster: Cluster, subject: str, from_ms: int | None) -> None:
    if from_ms is not None:
        _note(cluster, Proof("unborn", cluster.step, cluster.seq, subject, from_ms, cluster.ms))


def hint(cluster: Cluster, subject: str, from_ms: int = 0) -> None:
    _note(cluster, Proof("hint", cluster.step, cluster.seq, subject, from_ms, cluster.ms))


def _check_step(cluster: Cluster, lifecycle: Lifecycle, entity: Entity, data: StateChange) -> None:
    if not is_out_of_step(lifecycle, entity, data["old"]):
        return
    from_ms = entity.since or 0
    if data.get("trigger") == "RECOVER":
        _note(cluster, Proof("recovered", cluster.step, cluster.seq, entity.id, from_ms, cluster.ms))
    elif (data["old"], data["new"]) == ("NEW", "RUNNING") and lifecycle is CONTAINER:
        _note(cluster, Proof("skipped", cluster.step, cluster.seq, entity.id, from_ms, cluster.ms))
    elif (entity.state, data["old"]) in _paths(lifecycle.edges):
        _note(cluster, Proof("skipped", cluster.step, cluster.seq, entity.id, from_ms, cluster.ms, data["old"]))


@cache
def _paths(edges: frozenset[tuple[str, str, str | None]]) -> set[tuple[str, str]]:
    """Each state, with each that it can reach without a restart."""
    paths = {(old, new) for old, new, _ in edges if "FORGOTTEN" not in (old, new)}
    while longer := {(old, new) for old, middle in paths for other, new in paths if other == middle} - paths:
        paths |= longer
    return paths


def container_state(cluster: Cluster, container: Container, data: facts.ContainerState) -> None:
    if cluster.lookahead is None:
        return
    if container.state is not None:
        _check_step(cluster, CONTAINER, container, data)
    elif container.unbooked and container.ended is None:
        born_after = cluster.attempts[container.attempt].started or _born_after(cluster, container.app)
        _unborn(cluster, container.id, born_after or _lower_id_granted(cluster, container))


@inferred.on(log_facts.CONTAINER_REPORTED)
def _container_recovered(cluster: Cluster, subject: str, data: object) -> None:
    if subject not in cluster.containers:
        _note(cluster, Proof("restored", cluster.step, cluster.seq, subject, 0, cluster.ms))


@inferred.before(log_facts.APP_SUMMARIZED)
def _ending_recovered(cluster: Cluster, subject: str, data: object) -> None:
    app = cluster.apps.get(subject)
    if app is not None and app.ended is None and app.state in APP.final and app.from_birth:
        _note(cluster, Proof("restored", cluster.step, cluster.seq, subject, 0, cluster.ms))


def _lower_id_granted(cluster: Cluster, container: Container) -> int | None:
    """An attempt numbers its containers upwards, but a reservation keeps its number until it is fulfilled."""
    earlier = cluster.sightings and cluster.sightings.attempts.get(container.attempt)
    if not (cluster.sightings and earlier) or cluster.sightings.apps[container.app].reserved:
        return None
    grants = filter(None, (earlier.last_grant, earlier.first_grant))
    return next((ms for key, ms in grants if (len(key), key) < (len(container.id), container.id)), None)


def _born_after(cluster: Cluster, app_id: str) -> int | None:
    app = cluster.apps.get(app_id)
    return app.submitted if app is not None and app.from_birth else cluster.started


def submitted(cluster: Cluster, app: App) -> None:
    """Its summary gives the time of a submission that was not seen."""
    if app.submitted is not None and not app.from_birth:
        _note(cluster, Proof("unborn", cluster.step, cluster.seq, app.id, app.submitted, app.submitted))


@inferred.before(facts.APP_STATE)
def _app_state(cluster: Cluster, subject: str, data: facts.AppState) -> None:
    if (lookahead := cluster.lookahead) is None:
        return
    app, newest = cluster.apps.get(subject), lookahead.newest_app
    ahead = _distance(newest[0], subject) if newest else 1
    if app is not None and app.state is not None:
        _check_step(cluster, APP, app, data)
    elif data["old"] != "NEW":
        _unborn(cluster, subject, cluster.started)
    if data.get("trigger") != "RECOVER" and ahead > 0:
        if newest and (ahead > _ID_JUMP or data["old"] != "NEW"):
            hint(cluster, subject, newest[1])
        if newest or data["old"] == "NEW":
            lookahead.newest_app = subject, cluster.ms


def _distance(one: str, other: str) -> int:
    """How many ids later the other was given. Each RM counts from 1."""
    (started, number), (other_started, other_number) = (map(int, key.split("_")[1:]) for key in (one, other))
    return other_number - number if started == other_started else 1 if other_started > started else 0


@inferred.before(facts.ATTEMPT_STATE)
def _attempt_state(cluster: Cluster, subject: str, data: facts.AttemptState) -> None:
    attempt = cluster.attempts.get(subject)
    if attempt is not None and attempt.state is not None:
        _check_step(cluster, ATTEMPT, attempt, data)
    elif data["old"] != "NEW":
        _unborn(cluster, subject, _born_after(cluster, app_of_attempt(subject)))


@inferred.before(facts.NODE_STATE)
def _node_state(cluster: Cluster, subject: str, data: facts.NodeState) -> None:
    node = cluster.nodes.get(subject)
    if data["old"] == "NEW":
        return
    if node is not None and node.state is not None:
        _check_step(cluster, NODE, node, data)
    else:
        _unborn(cluster, subject, cluster.started)


@inferred.on(LOG_GAP)
def _stated(cluster: Cluster, subject: None, data: LogGap) -> None:
    _note(cluster, Proof("stated", cluster.step, cluster.seq, None, cluster.ms, cluster.ms))
