"""Importing this registers every step of inference."""

from clew.core.inference import (  # noqa: F401
    activation,
    apps,
    checkpoints,
    containers,
    created_queues,
    debug,
    fair,
    node_managers,
    nodes,
    queue_dump,
    reservations,
    restarts,
    settings,
    temporary_containers,
    totals,
)
