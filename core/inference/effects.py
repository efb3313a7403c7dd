"""The effects that an imported store adds to the plain ones, or puts in their place."""

from clew.core.inference import (
    activation,
    apps,
    checkpoints,
    containers,
    nodes,
    queue_dump,
    reservations,
    restarts,
    settings,
    temporary_containers,
    totals,
)
from clew.core.state.cluster import Effect

EFFECTS: dict[str, Effect] = {
    **activation.EFFECTS,
    **apps.EFFECTS,
    **containers.EFFECTS,
    **nodes.EFFECTS,
    **queue_dump.EFFECTS,
    **reservations.EFFECTS,
    **restarts.EFFECTS,
    **checkpoints.EFFECTS,
    **settings.EFFECTS,
    **temporary_containers.EFFECTS,
    **totals.EFFECTS,
}
