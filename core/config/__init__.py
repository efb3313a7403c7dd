"""Hadoop's properties as an immutable Config, and what follows from them: shares, placement and refusals."""

from clew.core.config.catalogue import unknown_property, unmodelled
from clew.core.config.effective import NO_SHARE, Shares, application_limits, shares
from clew.core.config.model import Allotment, Config, Preemption, QueueConfig, Share
from clew.core.config.placement import PlacementError, mapped_queue, place
from clew.core.config.reading import in_force, read_config
from clew.core.config.validation import check_refresh

__all__ = [
    "NO_SHARE",
    "Allotment",
    "Config",
    "PlacementError",
    "Preemption",
    "QueueConfig",
    "Share",
    "Shares",
    "application_limits",
    "check_refresh",
    "in_force",
    "mapped_queue",
    "place",
    "read_config",
    "shares",
    "unknown_property",
    "unmodelled",
]
