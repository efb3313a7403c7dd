"""The forms in which an event travels. Those on its way into the log are bare tuples, for speed."""

from typing import Any, Generic, NamedTuple, NewType, TypeGuard

from typing_extensions import TypeVar

from clew.events.definition import D, DataOf, EventType

Data = dict[str, Any]
"""The fields of an event of any type, as JSON values. A field that is unknown is left out."""

_Fields = TypeVar("_Fields", default=Data)
_Stored = TypeVar("_Stored", default=str)

Draft = NewType("Draft", tuple[str, str | None, Data])
"""Type, subject and data: an event before it has a time. Only `draft` makes one, so mypy has checked it."""

Timed = tuple[int, str, str | None, Data]
"""Time, type, subject and data: an event before it has a place in the log."""

LogRow = tuple[int, int, str, str | None, _Stored, int | None, int | None]
"""Ordering time, how much earlier it was printed, type, subject, data, cause and line.

The data is JSON text, or in a `LogRow[Data]` has yet to be validated and encoded.
"""


class Event(NamedTuple, Generic[_Fields]):
    """A stored event. `ms` is its ordering time, in milliseconds since 1970 UTC."""

    seq: int
    ms: int
    type: str
    subject: str | None
    data: _Fields
    cause: int | None


AnyEvent = Event[Any]
"""One that is only cited or placed in time. To mypy an `Event[NodeState]` is no `Event[Data]`."""


def draft(kind: EventType[D], subject: str | None, data: DataOf[D]) -> Draft:
    return kind, subject, data  # type: ignore[return-value]


def is_a(event: AnyEvent, kind: EventType[D]) -> TypeGuard[Event[D]]:
    return event.type == kind
