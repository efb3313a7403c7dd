"""Importing this registers the steps of inference that any RM's log needs."""

from clew.core.inference import (  # noqa: F401
    apps,
    containers,
    nodes,
    reservations,
    restarts,
    settings,
    temporary_containers,
    totals,
)
from clew.core.inference.queues import activation, created_queues, fair, queue_dump  # noqa: F401
from clew.events import facts, log_facts

USUAL_TYPES = {value for value in [*vars(facts).values(), *vars(log_facts).values()] if isinstance(value, str)}
"""No other module has a step of inference for these."""


def load_the_rest() -> None:
    """Those for checkpoints, DEBUG lines and NodeManagers' logs, which most stores do not have."""
    from clew.core.inference import checkpoints, debug, node_managers  # noqa: F401
