"""The plain forms in which events travel once they are valid. Importing this does not load pydantic."""

from typing import Any, NamedTuple

Data = dict[str, Any]
"""An event's fields as JSON values. A field that is unknown is left out."""

Draft = tuple[str, str | None, Data]
"""Type, subject and data: an event before it has a time and a place in the log."""


class Event(NamedTuple):
    """A stored event. `ms` is its ordering time, in milliseconds since 1970 UTC."""

    seq: int
    ms: int
    type: str
    subject: str | None
    data: Data
    cause: int | None
