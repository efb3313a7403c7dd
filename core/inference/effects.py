"""Importing this registers the steps of inference that any RM's log needs."""

from clew.events import facts, log_facts

USUAL_TYPES = {value for value in [*vars(facts).values(), *vars(log_facts).values()] if isinstance(value, str)}
"""No other module has a step of inference for these."""


def load_the_rest() -> None:
    """Those for checkpoints, DEBUG lines and NodeManagers' logs, which most stores do not have."""
    from clew.core.inference import checkpoints, debug, node_managers  # noqa: F401
