"""The effects that an imported store adds to the plain ones, or puts in their place."""

from clew.core.inference import (
    activation,
    apps,
    containers,
    nodes,
    queue_dump,
    reservations,
    restarts,
    restating,
    settings,
    stand_ins,
    totals,
)
from clew.core.inference.state import Inference
from clew.core.state import Effect

STATE = Inference
EFFECTS: dict[str, Effect] = {
    **activation.EFFECTS,
    **apps.EFFECTS,
    **containers.EFFECTS,
    **nodes.EFFECTS,
    **queue_dump.EFFECTS,
    **reservations.EFFECTS,
    **restarts.EFFECTS,
    **restating.EFFECTS,
    **settings.EFFECTS,
    **stand_ins.EFFECTS,
    **totals.EFFECTS,
}
