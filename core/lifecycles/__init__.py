"""The four lifecycles, with Hadoop's names for states and triggers."""

from clew.core.lifecycles.app import APP
from clew.core.lifecycles.attempt import ATTEMPT
from clew.core.lifecycles.container import CONTAINER
from clew.core.lifecycles.machine import Condition, Lifecycle
from clew.core.lifecycles.node import NODE

__all__ = ["APP", "ATTEMPT", "CONTAINER", "NODE", "Condition", "Lifecycle"]
