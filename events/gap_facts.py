"""What a reader of logs or replies knows about its own work."""

from typing_extensions import TypedDict

from clew.events.definition import fact


class LogGap(TypedDict):
    reason: str


LOG_GAP = fact("log.gap", None, LogGap)
"""No subject. What the RM did from now until its next event is missing, for the reason given."""
