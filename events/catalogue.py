"""Every type of event by its stored name, and the check that each event passes before it is appended."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from clew.events import checkpoint_facts, commands, facts, log_facts, rm_facts  # noqa: F401  They fill DEFINED.
from clew.events.definition import DEFINED
from clew.events.errors import ClewError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

CATALOGUE = dict(sorted(DEFINED.items()))


def models() -> dict[str, Any]:
    return {
        name: SimpleNamespace(stored_version=each.version, model_fields=each.data.__annotations__)
        for name, each in CATALOGUE.items()
    }


def validate(events: Iterable[tuple[Any, ...]]) -> None:
    """Checks type, subject and data. Nothing is converted, so what passes can be stored as it is.

    It takes a type at a time, since one call for each event would cost twice as much.
    """
    from pydantic import ValidationError

    subjects: defaultdict[str, set[str | None]] = defaultdict(set)
    data: defaultdict[str, list[object]] = defaultdict(list)
    for name, *subject, fields in events:
        subjects[name].update(subject)
        data[name].append(fields)
    for name in data:
        if name not in CATALOGUE:
            raise ClewError(f"there is no event of type {name}")
        try:
            _batch_adapter(name).validate_python((subjects[name], data[name]))
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            field = ".".join(map(str, problem["loc"][2:])) if problem["loc"][0] else "subject"
            raise ClewError(f"a {name} event is invalid: {field}: {problem['msg']}") from None


@cache
def adapter(name: str) -> "TypeAdapter[Any]":
    """Validates the data of one event, and raises pydantic's own error."""
    return _strict(CATALOGUE[name].data)


@cache
def _batch_adapter(name: str) -> "TypeAdapter[Any]":
    subject, data = CATALOGUE[name].subject, CATALOGUE[name].data
    return _strict(tuple[set[subject], list[data]])  # type: ignore[valid-type]


def _strict(shape: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    # Pydantic takes no settings for a bare TypedDict, but one inside another type inherits them.
    return TypeAdapter(shape | None, config={"strict": True, "extra": "forbid"})
