"""How a type of event is defined: a TypedDict for its data, and a constant that ties that to its stored name.

The constant also has the type of the event's subject. Its docstring starts with what that subject is, and goes into
docs/reference/events.md.
"""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, Never, TypeAlias, TypeVar, cast

D = TypeVar("D")


class EventType(str, Generic[D]):
    """A stored name, whose data mypy knows to be a D. At run time it is a plain str, which SQLite and msgspec take."""


DataOf: TypeAlias = D | Callable[[D], Never]
"""A parameter that takes a D, beside one that takes an `EventType[D]`.

No function is ever passed. Allowing one makes mypy settle D from the event's type first, and then hold a dict
display against it; with a bare D it gives up.
"""


class Definition(NamedTuple):
    """The name and the version are stored, so neither may change its meaning."""

    is_command: bool
    subject: Any
    data: Any
    version: int


DEFINED: dict[str, Definition] = {}
"""Only those whose module has been imported. The catalogue has them all."""


def command(name: str, subject: object, data: type[D], version: int = 1) -> EventType[D]:
    """What the built-in RM is told."""
    return _define(name, Definition(True, subject, data, version))


def fact(name: str, subject: object, data: type[D], version: int = 1) -> EventType[D]:
    """What happened, as a log says or as the built-in RM decided."""
    return _define(name, Definition(False, subject, data, version))


def _define(name: str, definition: Definition) -> EventType[Any]:
    if DEFINED.setdefault(name, definition) is not definition:
        raise TypeError(f"two types of event are named {name}")
    return cast("EventType[Any]", name)
