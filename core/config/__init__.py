"""Hadoop's properties as an immutable CapacityConfig, and what follows from them: shares, placement and refusals."""

from clew.core.config.capacity.effective import NO_SHARE, Shares, application_limits, shares
from clew.core.config.capacity.model import CapacityConfig, Preemption, QueueCapacities, QueueConfig, Share
from clew.core.config.capacity.placement import PlacementError, place
from clew.core.config.capacity.reading import in_force, read_config
from clew.core.config.capacity.validation import check_refresh
from clew.core.config.catalogue import unknown_property, unmodelled

__all__ = [
    "NO_SHARE",
    "CapacityConfig",
    "PlacementError",
    "Preemption",
    "QueueCapacities",
    "QueueConfig",
    "Share",
    "Shares",
    "application_limits",
    "check_refresh",
    "in_force",
    "place",
    "read_config",
    "shares",
    "unknown_property",
    "unmodelled",
]
