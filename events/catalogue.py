"""Every type of event by its stored name, and the check that each event passes before it is appended."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from clew.events import (  # noqa: F401  They fill DEFINED.
    checkpoint_facts,
    commands,
    debug_facts,
    facts,
    fair_facts,
    gap_facts,
    log_facts,
    nm_facts,
    observations,
    rm_facts,
)
from clew.events.definition import DEFINED
from clew.events.errors import ClewError

if TYPE_CHECKING:
    from pydantic import ConfigDict, TypeAdapter

CATALOGUE = dict(sorted(DEFINED.items()))
_STRICT: "ConfigDict" = {"strict": True, "extra": "forbid"}
_TEXTS_AT_ONCE = 500
"""pydantic builds all that one call checks, which for a large cluster's poll would be 50 MB."""


def validate(events: Iterable[tuple[str, str | None, object]]) -> None:
    """Checks type, subject and data, as they would be stored."""
    validate_encoded((name, subject, msgspec.json.encode(data).decode()) for name, subject, data in events)


def validate_encoded(events: Iterable[tuple[str, str | None, str]]) -> None:
    """Checks the very text that is stored, so pydantic can neither convert a value nor reorder the fields.

    Most events repeat another's subject or data. Each is checked once, with others of its type.
    """
    from pydantic import ValidationError

    by_type = defaultdict[str, tuple[set[str | None], set[str]]](lambda: (set(), set()))
    for name, subject, text in events:
        subjects, texts = by_type[name]
        subjects.add(subject)
        texts.add(text)
    checked = defaultdict[object, set[str | None]](set)  # Subjects, by what they have to be.
    for name, (subjects, texts) in by_type.items():
        if name not in CATALOGUE:
            raise ClewError(f"there is no event of type {name}")
        definition = CATALOGUE[name]
        subjects -= checked[definition.subject]
        checked[definition.subject] |= subjects
        try:
            _many(definition.subject).validate_python(list(subjects))
            listed = list(texts)
            for at in range(0, len(listed), _TEXTS_AT_ONCE):
                _many(definition.data).validate_json(f"[{','.join(listed[at : at + _TEXTS_AT_ONCE])}]")
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            field = ".".join(map(str, problem["loc"][1:])) or "subject"
            raise ClewError(f"a {name} event is invalid: {field}: {problem['msg']}") from None


@cache
def adapter(name: str) -> "TypeAdapter[Any]":
    """Validates the data of one event, and raises pydantic's own error."""
    from pydantic import TypeAdapter, with_config

    return TypeAdapter(with_config(_STRICT)(CATALOGUE[name].data))


@cache
def _many(shape: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(list[shape], config=_STRICT)
