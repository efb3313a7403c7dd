"""Every event model by its stored name, and the check that each event passes before it is appended."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from pydantic import TypeAdapter, ValidationError

import clew.events
from clew.events.errors import ClewError
from clew.events.model import MODELS, EventModel
from clew.events.shapes import Data


@cache
def models() -> dict[str, type[EventModel]]:
    for module in iter_modules(clew.events.__path__):
        import_module(f"clew.events.{module.name}")
    return dict(sorted(MODELS.items()))


def validate(events: Iterable[tuple[str, Data]]) -> None:
    """Checks pairs of type and data, a type at a time, since one call for each would cost twice as much."""
    by_type: defaultdict[str, list[Data]] = defaultdict(list)
    for name, data in events:
        by_type[name].append(data)
    for name, batch in by_type.items():
        try:
            _adapter(name).validate_python(batch)
        except ValidationError as invalid:
            problem = invalid.errors()[0]
            field = ".".join(map(str, problem["loc"][1:]))
            raise ClewError(f"a {name} event is invalid: {field}: {problem['msg']}") from None


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    if name not in models():
        raise ClewError(f"there is no event of type {name}")
    model: Any = models()[name]
    return TypeAdapter(list[model])
