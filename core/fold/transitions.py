"""Changes of state. A log is never wrong, only surprising: an illegal move is a finding, and its state is adopted."""

from collections.abc import Mapping

from clew.core.lifecycles import Lifecycle
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Entity
from clew.events import facts
from clew.events.text.times import utc_text

StateChange = facts.ContainerState | facts.AttemptState | facts.AppState | facts.NodeState


def check_move(cluster: Cluster, lifecycle: Lifecycle, entity: Entity, data: StateChange) -> None:
    """Holds a stated change against the machine, and against the state that we had.

    What was forgotten may go on: the RM that had it can outlive the start of another.
    """
    old, new, trigger = data["old"], data["new"], data.get("trigger")
    if (old, new, trigger) not in lifecycle.edges:
        on = f" on {trigger}" if trigger else ""
        summary = f"{entity.id} went from {old} to {new}{on}, which no {lifecycle.kind} does"
        cluster.record_finding("illegal-transition", entity.id, summary)
    elif entity.state != old and is_out_of_step(lifecycle, entity, old) and not cluster.known.filtered:
        summary = f"{entity.id} went from {old} to {new}, but was last seen {entity.state}"
        cluster.record_finding("illegal-transition", entity.id, summary)


def is_out_of_step(lifecycle: Lifecycle, entity: Entity, old: str) -> bool:
    return entity.state not in (old, None, "FORGOTTEN") and not (old == "NEW" and entity.state in lifecycle.final)


def enter(cluster: Cluster, entity: Entity, state: str) -> None:
    entity.state = state
    entity.since = cluster.ms
    entity.state_seq = cluster.seq


def record_inferred(cluster: Cluster, entity: Entity, new: str, old: str | None = None) -> None:
    """Adds a change that no event states to the `transitions` table. Without `old`, call it before the change."""
    row = (cluster.seq, utc_text(cluster.ms), entity.id, old or entity.state, new, cluster.step)
    cluster.outbox["inferred_transitions"].append(row)


def copy_fields(entity: object, data: Mapping[str, object], names: tuple[str, ...]) -> None:
    for name in names:
        if (value := data.get(name)) is not None:
            setattr(entity, name, value)
