"""Tables from a type of event to the method that takes note of it."""

from collections.abc import Callable
from typing import Any

from clew.events.definition import D, EventType

Observers = dict[str, Callable[[str, Any], None]]
"""Each is given the event's subject, or the empty string, and its data, after the event has been applied."""


def on(kind: EventType[D], observe: Callable[[str, D], None]) -> Observers:
    """An entry for such a table, in which mypy has checked the method against the type."""
    return {kind: observe}
